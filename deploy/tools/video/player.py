"""Plays, draws and outputs frames until a limit is reached or the viewer stops it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, repeat, takewhile
from math import inf
from pathlib import Path
from typing import NamedTuple

from actors.agent import Agent
from deploy.driver.signals import StopSignal
from deploy.tools.playthrough import PlayFrame, open_env, play
from deploy.tools.video.scene import Scene
from deploy.tools.video.sinks import SinkOpener, WindowClosed

USUAL_RATE = 30  # This frame rate is used for an environment that states none.
PAUSE_SECONDS = 0.5  # An episode's last frame is held, so that the viewer sees how it ended.


class PlayLimits(NamedTuple):
    seconds: float | None
    episodes: int | None
    every: int
    """Only one frame in this many is shown."""


@dataclass
class PlayStats:
    measure: str
    """Either "score" or "reward". A reward can fall, so it counts only at its episode's end."""
    seconds: float = 0
    episodes: int = 0
    score: float = 0
    interrupted: bool = False
    file: Path | None = None
    ended_by_default: bool = False
    """Whether a recording ended at the default time limit."""
    _best: float = -inf

    @property
    def best(self) -> float:
        return self.score if self._best == -inf else self._best

    def add(self, frame: PlayFrame, seconds: float) -> None:
        self.seconds, self.episodes, self.score = seconds, frame.episode, frame.score
        if frame.last or self.measure == "score":
            self._best = max(self._best, frame.score)


def _with_pauses(frames: Iterator[PlayFrame], rate: float) -> Iterator[PlayFrame]:
    for frame in frames:
        yield from repeat(frame, max(1, round(PAUSE_SECONDS * rate)) if frame.last else 1)


def show(
    agent: Agent,
    open_sink: SinkOpener,
    limits: PlayLimits,
    seed: int,
    with_panel: bool,
    stop: StopSignal,
    on_progress: Callable[[str], None],
) -> PlayStats:
    seconds, episodes, every = limits
    stats = PlayStats(agent.task.metric.episode_field)
    with open_env(agent, render=True) as env:
        rate = env.metadata.get("render_fps") or USUAL_RATE
        frames = _with_pauses(play(agent, env, seed), rate)
        if episodes:
            frames = takewhile(lambda frame: frame.episode <= episodes, frames)
        if seconds:
            frames = islice(frames, max(1, round(seconds * rate)))
        first = next(frames)
        scene = Scene(agent, first, with_panel)
        with open_sink(scene.surface.get_size(), rate / every) as sink, suppress(WindowClosed):
            for index, frame in enumerate(chain([first], frames)):
                stats.add(frame, (index + 1) / rate)
                if index % every == 0:
                    sink.add(scene.draw(frame))
                if index % max(1, round(rate)) == 0:
                    limit = f" of {seconds:g}" if seconds else ""
                    on_progress(f"{stats.seconds:.0f}{limit} s, {stats.measure} {stats.score:,g}")
                if stop.requested:
                    break
    stats.interrupted = stop.requested
    return stats
