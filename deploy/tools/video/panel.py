"""The side panel, which draws the network's input above its Q-values."""

from functools import lru_cache
from math import ceil
from typing import Protocol

import numpy as np
import pygame

from actors.agent import Agent
from common.spec import MASKED
from deploy.tools.playthrough import Decision

BACKGROUND, TRACK = (24, 28, 36), (48, 54, 66)
BRIGHT, DIM = (232, 236, 240), (140, 150, 165)
SEEN, CHOSEN = (84, 192, 202), (250, 200, 60)
LINE = 18  # Lines of text are this many pixels apart.

Color = tuple[int, int, int]
GAP = 6  # Pictures are this many pixels apart.
MOST_CHANNELS = 16
MOST_BARS = 6
ROW = 2 * LINE
DECADES = 6  # A full bar means a risk of one in a million.

WIDTH, LEAST_HEIGHT = 288, 480
MARGIN = 12
HEADING = 2 * LINE + 6


class Panel:
    def __init__(self, agent: Agent, writer: TextWriter, surface: pygame.Surface) -> None:
        surface.fill(BACKGROUND)
        inner = surface.get_rect().inflate(-2 * MARGIN, -2 * MARGIN)
        self._bars = QBars(agent, writer)
        below = pygame.Rect(inner.left, 0, inner.width, self._bars.height)
        below.bottom = inner.bottom
        above = pygame.Rect(inner.left, inner.top + HEADING, inner.width, 0)
        above.height = below.top - HEADING - MARGIN - above.top
        self._input = input_view(agent, writer, above.height)
        for area, title, caption in (
            (above, "What the network sees", self._input.caption),
            (below, self._bars.title, self._bars.caption),
        ):
            writer.write(surface, title, BRIGHT, topleft=(area.left, area.top - HEADING))
            writer.write(surface, caption, DIM, topleft=(area.left, area.top - HEADING + LINE))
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


class TextWriter:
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
    """Draws a bar between `start` and `end`, shares of the track's width in either order."""
    left, right = sorted(round(track.width * min(1, max(0, share))) for share in (start, end))
    surface.fill(TRACK, track)
    surface.fill(color, (track.left + left, track.top, right - left, track.height))


class InputView(Protocol):
    caption: str

    def draw(self, surface: pygame.Surface, stack: np.ndarray) -> None: ...


class Pictures:
    """Shows the stacked frames, stretched back to the proportions that they had on the screen."""

    def __init__(self, agent: Agent) -> None:
        config, (height, width) = agent.config.env, agent.spec.shape
        order = ", oldest first" * (config.stack > 1)
        self.caption = f"{config.stack} of {height} x {width} pixels{order}"
        style = agent.task.input_style()
        self._gain = style.brightness
        height, width = style.picture_size or (height, width)
        self._proportions = pygame.Rect(0, 0, width, height)

    def draw(self, surface: pygame.Surface, stack: np.ndarray) -> None:
        grays = np.minimum(stack.T.astype(int) * self._gain, 255)
        for cell, gray in zip(self._cells(surface, len(grays)), grays, strict=True):
            picture = pygame.surfarray.make_surface(np.dstack([gray] * 3))
            surface.blit(pygame.transform.scale(picture, cell.size), cell)

    def _cells(self, surface: pygame.Surface, count: int) -> list[pygame.Rect]:
        """Returns the cells of the grid in which the pictures are largest."""

        def size_in(columns: int) -> tuple[int, int]:
            width = (surface.get_width() + GAP) // columns - GAP
            height = (surface.get_height() + GAP) // ceil(count / columns) - GAP
            return self._proportions.fit((0, 0, width, height)).size

        columns = max(range(1, count + 1), key=size_in)
        width, height = size_in(columns)
        return [
            pygame.Rect(column * (width + GAP), row * (height + GAP), width, height)
            for row, column in (divmod(index, columns) for index in range(count))
        ]


class Channels(Pictures):
    """Shows the channels of the newest frame's first grid, each stretched from black to white."""

    def __init__(self, agent: Agent) -> None:
        self._grid = agent.spec.grids[0]
        height, width, channels = self._grid.shape
        self.caption = (
            f"{min(channels, MOST_CHANNELS)} of {channels} channels of {height} x {width}"
        )
        self._gain, self._proportions = 1, pygame.Rect(0, 0, width, height)

    def draw(self, surface: pygame.Surface, stack: np.ndarray) -> None:
        grid = stack[: self._grid.size, -1].reshape(self._grid.shape)[..., :MOST_CHANNELS]
        levels = grid.astype(float) - grid.min((0, 1))
        super().draw(surface, 255 * levels / np.maximum(levels.max((0, 1)), 1e-30))


class Rays:
    """Shows lidar as a fan of rays, one for each degree from straight up to straight down."""

    caption = "180 rays"

    def draw(self, surface: pygame.Surface, stack: np.ndarray) -> None:
        reach = min(surface.get_width(), surface.get_height() // 2) - 1
        origin = np.array([(surface.get_width() - reach) // 2, reach])
        angles = np.radians(np.arange(len(stack)) - 90)
        rays = reach * np.column_stack([np.cos(angles), np.sin(angles)])
        for ends, color in ((rays, TRACK), (rays * stack[:, -1:], SEEN)):
            pygame.draw.polygon(surface, color, np.vstack([origin, origin + ends]).tolist())


class Values:
    """Shows the newest vector observation, with each bar scaled to its largest value so far."""

    def __init__(self, agent: Agent, writer: TextWriter, height: int) -> None:
        numbered = [f"value {index}" for index in range(agent.spec.shape[0])]
        names = agent.task.input_style().value_names or numbered
        self._writer, self._names = writer, names[: height // LINE]
        part = f"the first {len(self._names)} of " * (len(self._names) < len(names))
        newest = f", newest of {agent.config.env.stack}" * (agent.config.env.stack > 1)
        self.caption = f"{part}{len(names)} values{newest}"
        self._largest = np.full(len(names), 1e-9)

    def draw(self, surface: pygame.Surface, stack: np.ndarray) -> None:
        values, right = stack[:, -1], surface.get_width()
        self._largest = np.maximum(self._largest, np.abs(values))
        for row, name in enumerate(self._names):
            top, share = row * LINE, values[row] / self._largest[row]
            self._writer.write(surface, name, DIM, topleft=(0, top))
            self._writer.write(surface, _short(values[row]), BRIGHT, topright=(right - 50, top))
            draw_bar(surface, pygame.Rect(right - 44, top + 2, 44, 9), 0.5, (1 + share) / 2, SEEN)


def _short(value: float) -> str:
    return f"{value:.2f}" if abs(value) < 100 else f"{value:.3g}"


def input_view(agent: Agent, writer: TextWriter, height: int) -> InputView:
    if agent.spec.grids:
        return Channels(agent)
    if len(agent.spec.shape) > 1:
        return Pictures(agent)
    return Rays() if agent.task.input_style().as_rays else Values(agent, writer, height)


class QBars:
    def __init__(self, agent: Agent, writer: TextWriter) -> None:
        self._writer, self._names = writer, agent.task.action_names(agent.spec)
        self._chances = agent.network.head.q_is_risk
        self._lowest, self._highest = np.inf, -np.inf
        self.height = min(len(self._names), MOST_BARS) * ROW
        self.title = "Q-values" + f" of the best {MOST_BARS}" * (len(self._names) > MOST_BARS)
        self.caption = "minus the risk, on a log scale" if self._chances else "expected return"

    def draw(self, surface: pygame.Surface, q_values: np.ndarray) -> None:
        width, lengths = surface.get_width(), self.lengths(q_values)
        best_first = np.argsort(-q_values, kind="stable")[:MOST_BARS]
        for row, action in enumerate(sorted(best_first)):
            top, color = row * ROW, CHOSEN if action == best_first[0] else DIM
            number = f"{q_values[action]:#.4g}" if q_values[action] > MASKED else "ruled out"
            self._writer.write(surface, self._names[action], color, topleft=(0, top))
            self._writer.write(surface, number, color, topright=(width, top))
            draw_bar(surface, pygame.Rect(0, top + LINE - 2, width, 10), 0, lengths[action], color)

    def lengths(self, q_values: np.ndarray) -> np.ndarray:
        """Returns shares of a full bar. Expected returns are scaled to the range seen so far."""
        if self._chances:
            return -np.log10(np.maximum(-q_values, 10.0**-DECADES)) / DECADES
        self._lowest = min(self._lowest, q_values[q_values > MASKED].min())
        self._highest = max(self._highest, q_values.max())
        return (q_values - self._lowest) / (self._highest - self._lowest or 1)
