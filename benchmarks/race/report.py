"""The race's results as Markdown tables and a plot."""

from collections.abc import Iterable
from pathlib import Path
from statistics import median, median_low
from typing import Any

from actors.envs.flappy.scoring import PipesPerDeath
from benchmarks.race.curves import GOOD, GREAT, Point, arrival, updates_per_second

Run = dict[str, Any]
Results = dict[str, dict[str, list[Run]]]
"""By task and name, a run for each seed."""

RACES, SAME_WORK = ("pixels", "state"), ("nature", "wide")


def _points(run: Run) -> list[Point]:
    return [Point(*point) for point in run["points"]]


def _table(header: str, rows: Iterable[Iterable[str]]) -> str:
    lines = [header.split("|"), ["---"] * (header.count("|") + 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _arrival(run: Run, goal: int, from_command: bool) -> tuple[bool, float]:
    """Returns whether the run missed the goal, and the seconds until it arrived or else ended."""
    seconds = arrival(points := _points(run), goal)
    return seconds is None, (seconds or points[-1].seconds) + from_command * run["startup"]


def _median_and_worst(texts_from_best: list[str]) -> str:
    middle = texts_from_best[len(texts_from_best) // 2]
    return f"{middle} ({texts_from_best[-1]})" if len(texts_from_best) > 1 else middle


def _times(runs: list[Run], ours: list[Run], goal: int, from_command: bool) -> str:
    theirs, own = (
        sorted(_arrival(run, goal, from_command) for run in each) for each in (runs, ours)
    )
    text = _median_and_worst([f"{'over ' * missed}{seconds:,.1f}" for missed, seconds in theirs])
    (missed, seconds), (we_missed, our_seconds) = theirs[len(theirs) // 2], own[len(own) // 2]
    if runs is ours or we_missed:
        return text
    return f"{text}: {'over ' * missed}{seconds / our_seconds:.1f}x"


def _skills(runs: list[Run]) -> str:
    skills = [PipesPerDeath(*run["final"]) for run in runs if run.get("final")]
    skills.sort(key=lambda skill: skill.deaths / max(skill.pipes, 1))
    texts = [f"{s.deaths} in {s.pipes:,}" for s in skills]
    return _median_and_worst(texts) if texts else ""


def _speed(runs: list[Run]) -> float:
    return median_low(updates_per_second(_points(run)) for run in runs)


def _race_row(task: str, name: str, runs: list[Run], ours: list[Run]) -> list[str]:
    times = [_times(runs, ours, GOOD, from_command) for from_command in (True, False)]
    is_scored_far = runs[0]["goal"] == GREAT
    times.append(_times(runs, ours, GREAT, True) if is_scored_far else "")
    startup = median(run["startup"] for run in runs)
    return [task, name, str(len(runs)), *times, _skills(runs) * is_scored_far, f"{startup:.1f}"]


def _own_row(task: str, runs: list[Run]) -> list[str]:
    shares = [
        median(_speed([run]) / run["alone"][part] for run in runs) for part in ("whole", "gradient")
    ]
    waiting = max(run["waiting"] for run in runs)
    real = PipesPerDeath(*map(sum, zip(*(run["real"] for run in runs), strict=True)))
    cells = [f"{_speed(runs):,.0f}", *(f"{share:.0%}" for share in shares), f"{waiting:.1%}"]
    return [task, *cells, f"{real.pipes:,} pipes, {real.deaths} deaths"]


def tables(results: Results) -> str:
    ours = {task: field["flapx"] for task, field in results.items() if "flapx" in field}
    races, same_work = ([task for task in tasks if task in ours] for tasks in (RACES, SAME_WORK))
    race = _table(
        "task|who|seeds|command to 100|training to 100|command to 10,000|"
        "deaths in pipes, at the end|start-up, s",
        (_race_row(t, name, runs, ours[t]) for t in races for name, runs in results[t].items()),
    )
    speed = _table(
        "task|who|updates/s|our lead",
        (
            [task, name, f"{_speed(runs):,.0f}", f"{_speed(ours[task]) / _speed(runs):.1f}x"]
            for task in same_work
            for name, runs in results[task].items()
        ),
    )
    own = _table(
        "task|updates/s|of the update alone|of its gradient step alone|learner waits|real game",
        (_own_row(task, ours[task]) for task in races),
    )
    return "\n\n".join([race, speed, own])


def plot(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    figure = Figure(figsize=(11, 4.4), layout="constrained")
    names = dict.fromkeys(name for task in RACES for name in results.get(task, {}))
    colors = {name: f"C{number}" for number, name in enumerate(names)}
    lines = {}
    for axes, task in zip(figure.subplots(1, 2, sharey=True), RACES, strict=True):
        for name, runs in results.get(task, {}).items():
            style = {"color": colors[name], "zorder": 3 if name == "flapx" else 2}
            for run in runs:
                points = _points(run)
                curve = [(run["startup"] + p.seconds, max(p.skill.value, 0.3)) for p in points]
                (lines[name],) = axes.plot(*zip(*curve, strict=True), lw=1, alpha=0.8, **style)
                for (seconds, skill), point in zip(curve, points, strict=True):
                    if not point.deaths:
                        axes.plot(seconds, skill, "^", markersize=4, **style)
        axes.axhline(GOOD, color="gray", linestyle=":", linewidth=1)
        axes.set(
            title=f"from {task}", xscale="log", yscale="log", xlabel="seconds from the command"
        )
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
    figure.axes[0].set_ylabel("pipes per death (▲ no death in so many)")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=100)
