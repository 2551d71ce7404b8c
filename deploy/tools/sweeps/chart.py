"""Draws a sweep's ranking as a chart of each seed's score and each variant's median."""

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
    for row, result in enumerate(ranking):
        for skill in result.skills:
            marker = ">" if skill.is_lower_bound else "o"
            axes.plot(skill.value, row, marker, color="C0", alpha=0.55)
        if result.rank and result.median is not None:
            axes.plot(result.median, row, "|", color="black", markersize=18, markeredgewidth=2)
    if ranking[0].task.metric.log_scale:
        figure.span_decades(axes.xaxis)
    figure.tidy(axes)
    key = "● a seed    | the median"
    if any(skill.is_lower_bound for result in ranking for skill in result.skills):
        key += "    ▶ never failed, so it may be far better"
    axes.set(xlabel=key, ylim=(len(ranking) - 0.5, -0.5))
    title = axes.set_title("", loc="left", fontsize="medium", fontweight="bold")
    figure.set_plain_text(title, f"Greedy play on fresh seeds: {ranking[0].measure}", 80)
    labels = [figure.wrapped(_label(result), LABEL_LETTERS) for result in ranking]
    axes.set_yticks(range(len(ranking)), labels, parse_math=False, fontsize="small")


def _label(result: VariantResult) -> str:
    states = result.states
    lacking = ", ".join(f"{states[state]} {state}" for state in STATES[1:] if states[state])
    return result.variant.label + f" ({lacking})" * bool(lacking)
