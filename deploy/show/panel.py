"""The side panel: the network's input above its Q-values."""

import pygame

from actors.agent import Agent
from actors.playthrough import Decision
from deploy.show.inputs import input_view
from deploy.show.pen import BACKGROUND, BRIGHT, DIM, LINE, Pen
from deploy.show.q_bars import QBars

WIDTH, LEAST_HEIGHT = 288, 480
MARGIN = 12
HEADING = 2 * LINE + 6


class Panel:
    def __init__(self, agent: Agent, pen: Pen, surface: pygame.Surface) -> None:
        surface.fill(BACKGROUND)
        inner = surface.get_rect().inflate(-2 * MARGIN, -2 * MARGIN)
        self._bars = QBars(agent, pen)
        below = pygame.Rect(inner.left, 0, inner.width, self._bars.height)
        below.bottom = inner.bottom
        above = pygame.Rect(inner.left, inner.top + HEADING, inner.width, 0)
        above.height = below.top - HEADING - MARGIN - above.top
        self._input = input_view(agent, pen, above.height)
        for area, title, caption in (
            (above, "What the network sees", self._input.caption),
            (below, self._bars.title, self._bars.caption),
        ):
            pen.write(surface, title, BRIGHT, topleft=(area.left, area.top - HEADING))
            pen.write(surface, caption, DIM, topleft=(area.left, area.top - HEADING + LINE))
        self._above, self._below = surface.subsurface(above), surface.subsurface(below)
        self._drawn: Decision | None = None

    def draw(self, decision: Decision) -> None:
        if decision is self._drawn:
            return
        self._drawn = decision
        self._above.fill(BACKGROUND)
        self._below.fill(BACKGROUND)
        self._input.draw(self._above, decision.stack)
        self._bars.draw(self._below, decision.q_values)
