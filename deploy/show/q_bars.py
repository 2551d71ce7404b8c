"""Draws each action's Q-value as a bar. Longer is better."""

import numpy as np
import pygame

from actors.agent import Agent
from actors.names import action_names
from deploy.show.pen import CHOSEN, DIM, LINE, Pen, draw_bar

MOST_BARS = 6
ROW = 2 * LINE
DECADES = 6  # a full bar is a chance of one in a million


class QBars:
    def __init__(self, agent: Agent, pen: Pen) -> None:
        self._pen, self._names = pen, action_names(agent)
        self._chances = agent.network.log_odds
        self._lowest, self._highest = np.inf, -np.inf
        self.height = min(len(self._names), MOST_BARS) * ROW
        self.title = "Q-values" + f" of the best {MOST_BARS}" * (len(self._names) > MOST_BARS)
        self.caption = "minus the risk, on a log scale" if self._chances else "expected return"

    def draw(self, surface: pygame.Surface, q_values: np.ndarray) -> None:
        width, lengths = surface.get_width(), self.lengths(q_values)
        best_first = np.argsort(-q_values, kind="stable")[:MOST_BARS]
        for row, action in enumerate(sorted(best_first)):
            top, color = row * ROW, CHOSEN if action == best_first[0] else DIM
            number = f"{q_values[action]:#.4g}"
            self._pen.write(surface, self._names[action], color, topleft=(0, top))
            self._pen.write(surface, number, color, topright=(width, top))
            draw_bar(surface, pygame.Rect(0, top + LINE - 2, width, 10), 0, lengths[action], color)

    def lengths(self, q_values: np.ndarray) -> np.ndarray:
        """As shares of a full bar. Returns are placed within the range of those seen so far."""
        if self._chances:
            return -np.log10(np.maximum(-q_values, 10.0**-DECADES)) / DECADES
        self._lowest = min(self._lowest, q_values.min())
        self._highest = max(self._highest, q_values.max())
        return (q_values - self._lowest) / (self._highest - self._lowest or 1)
