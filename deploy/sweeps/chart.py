"""Draws a ranking: each seed's score, and their median."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deploy.plots import canvas
from deploy.sweeps.ranking import STATES, Standing, is_lower_bound
from deploy.sweeps.tables import MOST_LINES

ROW_INCHES, MARGIN_INCHES, LABEL_LETTERS = 0.42, 1.1, 64


def draw_ranking(leagues: Sequence[Sequence[Standing]]) -> Figure:
    shown = [league[:MOST_LINES] for league in leagues]
    heights = [MARGIN_INCHES + ROW_INCHES * len(league) for league in shown]
    figure = Figure(figsize=(11, sum(heights)), layout="constrained")
    cells = figure.add_gridspec(len(shown), height_ratios=heights)
    for number, league in enumerate(shown):
        _draw_league(figure.add_subplot(cells[number]), league)
    return figure


def _draw_league(axes: Axes, league: Sequence[Standing]) -> None:
    for row, standing in enumerate(league):
        for _, outcome in standing.seeds:
            if outcome and outcome.skill:
                marker = ">" if is_lower_bound(outcome) else "o"
                axes.plot(outcome.skill.value, row, marker, color="C0", alpha=0.55)
        if standing.rank and standing.median is not None:
            axes.plot(standing.median, row, "|", color="black", markersize=18, markeredgewidth=2)
    if league[0].variant.config.env.is_flappy:
        canvas.span_decades(axes.xaxis)
    canvas.tidy(axes)
    key = "● a seed    | the median"
    if any(is_lower_bound(outcome) for standing in league for _, outcome in standing.seeds):
        key += "    ▶ no death in so many pipes"
    axes.set(xlabel=key, ylim=(len(league) - 0.5, -0.5))
    title = axes.set_title("", loc="left", fontsize="medium", fontweight="bold")
    canvas.set_plain_text(title, f"Greedy play on fresh seeds: {league[0].measure}", 80)
    labels = [canvas.wrapped(_label(standing), LABEL_LETTERS) for standing in league]
    axes.set_yticks(range(len(league)), labels, parse_math=False, fontsize="small")


def _label(standing: Standing) -> str:
    states = standing.states
    lacking = ", ".join(f"{states[state]} {state}" for state in STATES[1:] if states[state])
    return standing.variant.label + f" ({lacking})" * bool(lacking)
