"""The real game as its users see it: through `render()`."""

import gymnasium
import numpy as np

from actors.envs.flappy.real import RealFlappy


class RenderedGames(RealFlappy):
    def _screen(self, env: gymnasium.Env) -> np.ndarray:
        return env.render()
