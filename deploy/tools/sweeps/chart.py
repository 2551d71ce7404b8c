"""Draws a ranking: each seed's score, and their median."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deploy.tools.plots import figure
from deploy.tools.sweeps.ranking import MOST_LINES, STATES, VariantResult

ROW_INCHES, MARGIN_INCHES, LABEL_LETTERS = 0.42, 1.1, 64


def draw_ranking(rankings: Sequence[Sequence[VariantResult]]) -> Figure:
    shown = [ranking[:MOST_LINES] for ranking in rankings]
    heights = [MARGIN_INCHES + ROW_INCHES * len(ranking) for ranking in shown]
    figure = Figure(figsize=(11, sum(heights)), layout="constrained")
    cells = figure.add_gridspec(len(shown), height_ratios=heights)
    for number, ranking in enumerate(shown):
        _draw_ranking(figure.add_subplot(cells[number]), ranking)
    return figure


def _draw_ranking(axes: Axes, ranking: Sequence[VariantResult]) -> None:
    for row, ranked in enumerate(ranking):
        for skill in ranked.skills:
            marker = ">" if skill.is_lower_bound else "o"
            axes.plot(skill.value, row, marker, color="C0", alpha=0.55)
        if ranked.rank and ranked.median is not None:
            axes.plot(ranked.median, row, "|", color="black", markersize=18, markeredgewidth=2)
    if ranking[0].task.metric.log_scale:
        figure.span_decades(axes.xaxis)
    figure.tidy(axes)
    key = "● a seed    | the median"
    if any(skill.is_lower_bound for ranked in ranking for skill in ranked.skills):
        key += "    ▶ never failed, so it may be far better"
    axes.set(xlabel=key, ylim=(len(ranking) - 0.5, -0.5))
    title = axes.set_title("", loc="left", fontsize="medium", fontweight="bold")
    figure.set_plain_text(title, f"Greedy play on fresh seeds: {ranking[0].measure}", 80)
    labels = [figure.wrapped(_label(ranked), LABEL_LETTERS) for ranked in ranking]
    axes.set_yticks(range(len(ranking)), labels, parse_math=False, fontsize="small")


def _label(ranked: VariantResult) -> str:
    states = ranked.states
    lacking = ", ".join(f"{states[state]} {state}" for state in STATES[1:] if states[state])
    return ranked.variant.label + f" ({lacking})" * bool(lacking)
