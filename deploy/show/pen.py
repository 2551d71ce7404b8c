"""The colours and lettering of what is drawn beside the game."""

from functools import lru_cache

import pygame

BACKGROUND, TRACK = (24, 28, 36), (48, 54, 66)
BRIGHT, DIM = (232, 236, 240), (140, 150, 165)
SEEN, CHOSEN = (84, 192, 202), (250, 200, 60)
LINE = 18  # pixels from one line of text to the next

Color = tuple[int, int, int]


class Pen:
    def __init__(self) -> None:
        pygame.font.init()
        self._render = lru_cache(256)(pygame.font.Font(None, 19).render)

    def write(self, surface: pygame.Surface, text: str, color: Color, **anchor: object) -> None:
        """The anchor is an attribute of the text's rectangle, such as topright=(x, y)."""
        letters = self._render(text, True, color, BACKGROUND)
        surface.blit(letters, letters.get_rect(**anchor))


def draw_bar(
    surface: pygame.Surface, track: pygame.Rect, start: float, end: float, color: Color
) -> None:
    """Start and end are shares of the track's width, in either order."""
    left, right = sorted(round(track.width * min(1, max(0, share))) for share in (start, end))
    surface.fill(TRACK, track)
    surface.fill(color, (track.left + left, track.top, right - left, track.height))
