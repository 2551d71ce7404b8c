"""Defines what each panel shows, and how that is computed from a history."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from actors.envs import task_for
from common.config import Config
from common.errors import InputError
from common.metrics import Metric
from deploy.tools.plots import curves
from deploy.tools.plots.curves import Band, Curve, Timeline

READINGS = 5  # A running mean of the progress table covers this many one-second rows.

Scale = Literal["linear", "log", "symlog"]


class Trace(NamedTuple):
    """One run's data in one panel, thinned to few enough points to draw."""

    line: Curve
    raw: Band | None = None
    """The range of the values before smoothing."""
    lower_bounds: Curve | None = None


@dataclass(frozen=True)
class Panel:
    name: str
    title: str
    trace: Callable[[Timeline], Trace]
    scale: Scale = "linear"
    metrics: Collection[type[Metric]] | None = None
    """If given, the panel shows only the runs that are evaluated by one of these metrics."""

    def suits(self, config: Config) -> bool:
        return self.metrics is None or task_for(config.env).metric in self.metrics


def choose_panels(names: Sequence[str], window: int, configs: Sequence[Config]) -> list[Panel]:
    """Looks up panels by name. One name gives several if the runs use different metrics."""
    metrics = list(dict.fromkeys(task_for(config.env).metric for config in configs))
    suited = [panel for panel in _panels(window, metrics) if any(map(panel.suits, configs))]
    if "all" in names:
        return suited
    for name in names:
        if all(panel.name != name for panel in suited):
            raise InputError(f"the panel {name} is only for runs of Flappy Bird")
    return [panel for name in dict.fromkeys(names) for panel in suited if panel.name == name]


def _panels(window: int, metrics: Sequence[type[Metric]]) -> list[Panel]:
    def episodes(column: str) -> Callable[[Timeline], Trace]:
        return lambda timeline: _smoothed(timeline.column("episodes", column), window)

    def plain(table: str, column: str) -> Callable[[Timeline], Trace]:
        return lambda timeline: Trace(curves.thinned(curves.finite(timeline.column(table, column))))

    mean = f"{window:,}-episode mean"
    scored = [metric for metric in metrics if metric.episode_field == "score"]
    return [
        *map(_evaluation_panel, metrics),
        Panel("reward", f"Reward while exploring, {mean}", episodes("reward")),
        Panel("length", f"Episode length in frames, {mean}", episodes("length")),
        Panel("epsilon", "Epsilon", plain("progress", "epsilon")),
        Panel("loss", f"Loss, mean of {READINGS} readings", _loss, "log"),
        Panel("throughput", "Frames per second", partial(_rate, "frames")),
        Panel("pipes", f"Pipes per episode, {mean}", episodes("score"), metrics=scored),
        Panel("total-pipes", "Pipes passed in training", _total_score, metrics=scored),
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


def _evaluation_panel(metric: type[Metric]) -> Panel:
    def trace(timeline: Timeline) -> Trace:
        x = timeline.x("evaluations")
        values, is_bound = metric.from_history(timeline.rows("evaluations"))
        return Trace(
            curves.thinned(curves.finite(Curve(x, values))),
            lower_bounds=curves.thinned(Curve(x[is_bound], values[is_bound])),
        )

    scale: Scale = "symlog" if metric.log_scale else "linear"
    return Panel("evaluation", f"Greedy play: {metric.name}", trace, scale, [metric])


def _total_score(timeline: Timeline) -> Trace:
    """Sums the scores, counting each stored episode for the `stride` that it represents."""
    x, scores = timeline.column("episodes", "score")
    return Trace(curves.ends(Curve(x, scores.cumsum() * timeline.stride("episodes"))))


def _rate(column: str, timeline: Timeline) -> Trace:
    rows = timeline.rows("progress")
    done, seconds = (np.diff(rows[name], prepend=0) for name in (column, "seconds"))
    # Skip rows where a restart lowered the count, or that follow too soon to give a rate.
    valid = (done >= 0) & (seconds >= min(0.5, seconds.max(initial=0))) & (seconds > 0)
    return _smoothed(Curve(timeline.x("progress")[valid], done[valid] / seconds[valid]), READINGS)
