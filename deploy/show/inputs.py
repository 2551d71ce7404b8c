"""Draws what the network sees: pictures, lidar rays or values."""

from math import ceil
from typing import Protocol

import numpy as np
import pygame

from actors.agent import Agent
from actors.names import value_names
from deploy.show.pen import BRIGHT, DIM, LINE, SEEN, TRACK, Pen, draw_bar

GAP = 6  # pixels between pictures


class InputView(Protocol):
    caption: str

    def draw(self, surface: pygame.Surface, stack: np.ndarray) -> None: ...


class Pictures:
    """The whole stack, stretched back to the proportions that it had on the screen."""

    def __init__(self, agent: Agent) -> None:
        config, (height, width) = agent.config.env, agent.spec.shape
        order = ", oldest first" * (config.stack > 1)
        self.caption = f"{config.stack} of {height} x {width} pixels{order}"
        self._gain = 1
        if config.observation == "pixels":
            self._gain += config.subtract_background  # a difference is faint
            top, bottom, left, right = config.crop
            height, width = bottom - top, right - left
        self._proportions = pygame.Rect(0, 0, width, height)

    def draw(self, surface: pygame.Surface, stack: np.ndarray) -> None:
        grays = np.minimum(stack.T.astype(int) * self._gain, 255)
        for cell, gray in zip(self._cells(surface, len(grays)), grays, strict=True):
            picture = pygame.surfarray.make_surface(np.dstack([gray] * 3))
            surface.blit(pygame.transform.scale(picture, cell.size), cell)

    def _cells(self, surface: pygame.Surface, count: int) -> list[pygame.Rect]:
        """The grid in which the pictures come out largest."""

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


class Rays:
    """As the bird has them: a fan from straight above its beak to straight below."""

    caption = "180 rays, from the bird's beak"

    def draw(self, surface: pygame.Surface, stack: np.ndarray) -> None:
        reach = min(surface.get_width(), surface.get_height() // 2) - 1
        origin = np.array([(surface.get_width() - reach) // 2, reach])
        angles = np.radians(np.arange(len(stack)) - 90)
        rays = reach * np.column_stack([np.cos(angles), np.sin(angles)])
        for ends, color in ((rays, TRACK), (rays * stack[:, -1:], SEEN)):
            pygame.draw.polygon(surface, color, np.vstack([origin, origin + ends]).tolist())


class Values:
    """The newest values, each with a bar that spans what it has been so far."""

    def __init__(self, agent: Agent, pen: Pen, height: int) -> None:
        names = value_names(agent)
        self._pen, self._names = pen, names[: height // LINE]
        part = f"the first {len(self._names)} of " * (len(self._names) < len(names))
        newest = f", newest of {agent.config.env.stack}" * (agent.config.env.stack > 1)
        self.caption = f"{part}{len(names)} values{newest}"
        self._largest = np.full(len(names), 1e-9)

    def draw(self, surface: pygame.Surface, stack: np.ndarray) -> None:
        values, right = stack[:, -1], surface.get_width()
        self._largest = np.maximum(self._largest, np.abs(values))
        for row, name in enumerate(self._names):
            top, share = row * LINE, values[row] / self._largest[row]
            self._pen.write(surface, name, DIM, topleft=(0, top))
            self._pen.write(surface, _short(values[row]), BRIGHT, topright=(right - 50, top))
            draw_bar(surface, pygame.Rect(right - 44, top + 2, 44, 9), 0.5, (1 + share) / 2, SEEN)


def _short(value: float) -> str:
    return f"{value:.2f}" if abs(value) < 100 else f"{value:.3g}"


def input_view(agent: Agent, pen: Pen, height: int) -> InputView:
    if len(agent.spec.shape) > 1:
        return Pictures(agent)
    return Rays() if agent.config.env.observation == "lidar" else Values(agent, pen, height)
