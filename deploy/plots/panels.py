"""What each panel shows, and how that comes from a history."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from common.config import Config
from common.errors import InputError
from common.skill import Skill
from deploy.plots import curves
from deploy.plots.curves import Band, Curve
from deploy.plots.timeline import Timeline

READINGS = 5  # in a running mean of the progress table, which has a row a second


class Trace(NamedTuple):
    """One run in one panel, in few enough points to draw."""

    line: Curve
    raw: Band | None = None
    """Before smoothing."""
    lower_bounds: Curve | None = None


@dataclass(frozen=True)
class Panel:
    name: str
    title: str
    trace: Callable[[Timeline], Trace]
    scale: Literal["linear", "log", "symlog"] = "linear"
    flappy: bool | None = None
    """Whether it is only for Flappy Bird, or only for other environments."""

    def suits(self, config: Config) -> bool:
        return self.flappy in (None, config.env.is_flappy)


def choose_panels(names: Sequence[str], window: int, configs: Sequence[Config]) -> list[Panel]:
    """A name gives two panels where the runs' environments are judged in different units."""
    suited = [panel for panel in _panels(window) if any(map(panel.suits, configs))]
    if "all" in names:
        return suited
    for name in names:
        if all(panel.name != name for panel in suited):
            raise InputError(f"the panel {name} is only for runs of Flappy Bird")
    return [panel for name in dict.fromkeys(names) for panel in suited if panel.name == name]


def _panels(window: int) -> list[Panel]:
    def episodes(column: str) -> Callable[[Timeline], Trace]:
        return lambda timeline: _smoothed(timeline.column("episodes", column), window)

    def plain(table: str, column: str) -> Callable[[Timeline], Trace]:
        return lambda timeline: Trace(curves.thinned(curves.finite(timeline.column(table, column))))

    mean = f"{window:,}-episode mean"
    greedy_reward = plain("evaluations", "reward")
    return [
        Panel("evaluation", "Greedy play: pipes per death", _skill, "symlog", flappy=True),
        Panel("evaluation", "Greedy play: mean reward", greedy_reward, flappy=False),
        Panel("reward", f"Reward while exploring, {mean}", episodes("reward")),
        Panel("length", f"Episode length in frames, {mean}", episodes("length")),
        Panel("epsilon", "Epsilon", plain("progress", "epsilon")),
        Panel("loss", f"Loss, mean of {READINGS} readings", _loss, "log"),
        Panel("throughput", "Frames per second", partial(_rate, "frames")),
        Panel("pipes", f"Pipes per episode, {mean}", episodes("score"), flappy=True),
        Panel("total-pipes", "Pipes passed in training", _total_pipes, flappy=True),
        Panel("q", "Mean Q-value", plain("progress", "q")),
        Panel("lr", "Learning rate", plain("progress", "lr"), "log"),
        Panel("update-rate", "Updates per second", partial(_rate, "updates")),
    ]


def _smoothed(curve: Curve, window: int) -> Trace:
    curve = curves.finite(curve)
    return Trace(curves.thinned(curves.running_mean(curve, window)), curves.outline(curve))


def _loss(timeline: Timeline) -> Trace:
    x, loss = timeline.column("progress", "loss")
    return _smoothed(Curve(x[loss > 0], loss[loss > 0]), READINGS)


def _skill(timeline: Timeline) -> Trace:
    rounds, x = timeline.rows("evaluations"), timeline.x("evaluations")
    tallies = rounds[["pipes", "deaths"]].tolist()
    skill = np.array([Skill(int(pipes), int(deaths)).value for pipes, deaths in tallies])
    unbeaten = rounds["deaths"] == 0
    return Trace(
        curves.thinned(Curve(x, skill)),
        lower_bounds=curves.thinned(Curve(x[unbeaten], skill[unbeaten])),
    )


def _total_pipes(timeline: Timeline) -> Trace:
    """Each stored episode stands for `stride` of them."""
    x, pipes = timeline.column("episodes", "score")
    return Trace(curves.ends(Curve(x, pipes.cumsum() * timeline.stride("episodes"))))


def _rate(column: str, timeline: Timeline) -> Trace:
    rows = timeline.rows("progress")
    done, seconds = (np.diff(rows[name], prepend=0) for name in (column, "seconds"))
    # A count goes back when its worker restarts, and a run's last row can follow within no time.
    sound = (done >= 0) & (seconds >= min(0.5, seconds.max(initial=0))) & (seconds > 0)
    return _smoothed(Curve(timeline.x("progress")[sound], done[sound] / seconds[sound]), READINGS)
