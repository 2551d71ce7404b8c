"""Where the drawn frames go."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Protocol

import pygame

from common.extras import require
from common.storage import whole_file
from deploy.show.window import Window, require_display

SUFFIXES = (".gif", ".mp4")


class Outlet(Protocol):
    def add(self, picture: pygame.Surface) -> None: ...

    def close(self) -> None: ...


Opener = Callable[[tuple[int, int], float], AbstractContextManager[Outlet]]
"""Takes the pictures' width and height, and the frames per second."""


def to_window(title: str) -> Opener:
    require_display()
    return lambda size, rate: closing(Window(title, size, rate))


def to_file(path: Path) -> Opener:
    os.environ["SDL_VIDEODRIVER"] = "dummy"  # many environments start pygame's display to render
    recorder: Callable[[Path, tuple[int, int], float], Outlet]
    if path.suffix.lower() == ".mp4":
        require("av", "video")
        from deploy.show.mp4 import Mp4Recorder as recorder
    else:
        from deploy.show.gif import GifRecorder as recorder

    @contextmanager
    def record(size: tuple[int, int], rate: float) -> Iterator[Outlet]:
        with whole_file(path) as partial, closing(recorder(partial, size, rate)) as outlet:
            yield outlet

    return record
