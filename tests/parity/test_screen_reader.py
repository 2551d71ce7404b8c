"""The quick way of reading the real game's screen, against its own `render()`."""

import numpy as np
import pytest

from actors.envs.flappy.real import ScreenReader, make_env
from common.config import EnvConfig


@pytest.mark.parametrize("pipe_color", ["green", "red"])
@pytest.mark.parametrize("background", ["day", "night", "none"])
def test_it_gives_the_pixels_of_an_untouched_game(background, pipe_color):
    config = EnvConfig(background=background, pipe_color=pipe_color, crop=(0, 512, 0, 288))
    reader, read, rendered = ScreenReader(config), make_env(config), make_env(config)
    read.reset(seed=0), rendered.reset(seed=0)
    for frame in range(54):
        for env in (read, rendered):
            env.step(frame % 18 == 17)
        assert frame % 13 or np.array_equal(reader.read(read), rendered.render())
