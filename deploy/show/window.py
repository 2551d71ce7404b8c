"""A window of our own, since the game's swallows the request to close."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pygame

from common.errors import InputError
from deploy.show.pen import BACKGROUND

UNSEEN_DRIVERS = ("offscreen", "dummy")  # what SDL falls back to
CLOSING_KEYS = (pygame.K_ESCAPE, pygame.K_q)


class Dismissed(Exception):
    """The viewer asked the window to close."""


@contextmanager
def _muted_stderr() -> Iterator[None]:
    """The C libraries that SDL tries in turn each print their own complaint."""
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
    def __init__(self, title: str, size: tuple[int, int], rate: float) -> None:
        pygame.display.set_caption(title)
        self._window = pygame.display.set_mode(size, pygame.RESIZABLE)
        self._clock, self._rate = pygame.time.Clock(), rate

    def add(self, picture: pygame.Surface) -> None:
        """Shows it for one frame's time."""
        for event in pygame.event.get():
            pressed = event.type == pygame.KEYDOWN and event.key in CLOSING_KEYS
            if pressed or event.type == pygame.QUIT:
                raise Dismissed
        window = self._window
        place = picture.get_rect().fit(window.get_rect())
        window.fill(BACKGROUND)
        window.blit(pygame.transform.scale(picture, place.size), place)
        pygame.display.flip()
        self._clock.tick(self._rate)

    def close(self) -> None:
        pygame.display.quit()
