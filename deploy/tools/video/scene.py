"""Draws what the viewer sees on a separate surface, so that none of it reaches the agent."""

import pygame

from actors.agent import Agent
from deploy.tools.playthrough import PlayFrame
from deploy.tools.video import panel
from deploy.tools.video.panel import BACKGROUND, BRIGHT, LINE, TextWriter

ZOOM_UP_TO = 512  # A screen is enlarged by a whole factor, up to this many pixels.
SCORE_TOP = 20


def _canvas(width: int, height: int) -> pygame.Surface:
    """Makes a surface whose pixels are 0x00RRGGBB, a layout that the recorders rely on."""
    return pygame.Surface((width, height), 0, 32, (0xFF0000, 0xFF00, 0xFF, 0))


class Scene:
    def __init__(self, agent: Agent, first: PlayFrame, with_panel: bool) -> None:
        assert first.screen is not None
        height, width = first.screen.shape[:2]
        self._writer = TextWriter()
        self._digits = agent.task.score_digits()
        zoom = max(1, ZOOM_UP_TO // max(width, height))
        self._unzoomed = _canvas(width, height) if zoom > 1 else None
        game = pygame.Rect(0, 0 if self._digits else LINE + 8, width * zoom, height * zoom)

        width, height = game.bottomright
        if with_panel:
            width, height = width + panel.WIDTH, max(height, panel.LEAST_HEIGHT)
        self.surface = _canvas(width + width % 2, height + height % 2)  # H.264 needs even sides.
        self.surface.fill(BACKGROUND)
        self._game = self.surface.subsurface(game)
        self._header = self.surface.subsurface((0, 0, game.width, game.top))
        self._panel = None
        if with_panel:
            area = self.surface.subsurface((game.right, 0, panel.WIDTH, height))
            self._panel = panel.Panel(agent, self._writer, area)

    def draw(self, frame: PlayFrame) -> pygame.Surface:
        assert frame.screen is not None
        columns = frame.screen[..., :3].swapaxes(0, 1)
        pygame.surfarray.blit_array(self._unzoomed or self._game, columns)
        if self._unzoomed:
            pygame.transform.scale(self._unzoomed, self._game.get_size(), self._game)
        if self._digits:
            self._draw_digits([self._digits[int(digit)] for digit in str(int(frame.score))])
        else:
            text = f"episode {frame.episode:,}    reward {frame.score:,g}"
            self._header.fill(BACKGROUND)
            self._writer.write(
                self._header, text, BRIGHT, midleft=(8, self._header.get_height() // 2)
            )
        if self._panel:
            self._panel.draw(frame.decision)
        return self.surface

    def _draw_digits(self, digits: list[pygame.Surface]) -> None:
        left = (self._game.get_width() - sum(digit.get_width() for digit in digits)) // 2
        for digit in digits:
            self._game.blit(digit, (left, SCORE_TOP))
            left += digit.get_width()
