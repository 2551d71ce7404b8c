"""The destinations of drawn frames: a window, a GIF file or an MP4 file."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Protocol

import numpy as np
import pygame

from common.errors import InputError
from common.plugins import require
from common.storage import whole_file
from deploy.tools.video.gif import GifRecorder
from deploy.tools.video.panel import BACKGROUND

SUFFIXES = (".gif", ".mp4")
UNSEEN_DRIVERS = ("offscreen", "dummy")  # SDL falls back to these when there is no display.
CLOSING_KEYS = (pygame.K_ESCAPE, pygame.K_q)


class FrameSink(Protocol):
    def add(self, picture: pygame.Surface) -> None: ...

    def close(self) -> None: ...


SinkOpener = Callable[[tuple[int, int], float], AbstractContextManager[FrameSink]]
"""Opens a sink, given the pictures' width and height and the frames per second."""


def to_window(title: str) -> SinkOpener:
    require_display()
    return lambda size, rate: closing(Window(title, size, rate))


def to_file(path: Path) -> SinkOpener:
    os.environ["SDL_VIDEODRIVER"] = "dummy"  # Many environments open pygame's display to render.
    recorder: Callable[[Path, tuple[int, int], float], FrameSink]
    if path.suffix.lower() == ".mp4":
        require("av", "video")
        recorder = Mp4Recorder
    else:
        recorder = GifRecorder

    @contextmanager
    def record(size: tuple[int, int], rate: float) -> Iterator[FrameSink]:
        with whole_file(path) as partial, closing(recorder(partial, size, rate)) as sink:
            yield sink

    return record


class WindowClosed(Exception):
    """The viewer asked the window to close."""


@contextmanager
def _muted_stderr() -> Iterator[None]:
    """Mutes file descriptor 2, where each C library that SDL tries prints its own complaint."""
    original = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


def require_display() -> None:
    refusal = InputError("there is no display to open a window on; use --record FILE.gif")
    try:
        with _muted_stderr():
            pygame.display.init()
    except pygame.error as error:
        raise refusal from error
    driver = pygame.display.get_driver()
    if driver in UNSEEN_DRIVERS and driver != os.environ.get("SDL_VIDEODRIVER"):
        raise refusal


class Window:
    """Shows frames in a separate window, since the game's own ignores requests to close."""

    def __init__(self, title: str, size: tuple[int, int], rate: float) -> None:
        pygame.display.set_caption(title)
        self._window = pygame.display.set_mode(size, pygame.RESIZABLE)
        self._clock, self._rate = pygame.time.Clock(), rate

    def add(self, picture: pygame.Surface) -> None:
        """Shows the picture for the duration of one frame."""
        for event in pygame.event.get():
            pressed = event.type == pygame.KEYDOWN and event.key in CLOSING_KEYS
            if pressed or event.type == pygame.QUIT:
                raise WindowClosed
        window = self._window
        place = picture.get_rect().fit(window.get_rect())
        window.fill(BACKGROUND)
        window.blit(pygame.transform.scale(picture, place.size), place)
        pygame.display.flip()
        self._clock.tick(self._rate)

    def close(self) -> None:
        pygame.display.quit()


class Mp4Recorder:
    """Writes H.264 frame by frame, with the FFmpeg that comes inside PyAV."""

    def __init__(self, path: Path, size: tuple[int, int], rate: float) -> None:
        self._av = require("av", "video")
        # With its index first, a browser can play the file before it has all of it.
        self._file = self._av.open(
            str(path.absolute()), "w", "mp4", options={"movflags": "faststart"}
        )
        self._stream = self._file.add_stream(
            "libx264", Fraction(rate).limit_denominator(1001), {"crf": "20", "preset": "veryfast"}
        )
        encoder = self._stream.codec_context
        encoder.width, encoder.height = size
        encoder.pix_fmt = "yuv420p"  # Every video player supports this pixel format.

    def add(self, picture: pygame.Surface) -> None:
        pixels = pygame.surfarray.pixels2d(picture).T[..., np.newaxis].view(np.uint8)
        self._file.mux(self._stream.encode(self._av.VideoFrame.from_ndarray(pixels, "bgra")))

    def close(self) -> None:
        with self._file:
            self._file.mux(self._stream.encode(None))  # the frames that the encoder held back
