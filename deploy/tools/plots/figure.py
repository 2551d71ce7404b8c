"""Draws groups of runs in a grid of panels."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from math import ceil
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis as FigureAxis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.scale import SymmetricalLogScale
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter, FuncFormatter, NullFormatter

from deploy.tools.plots import Axis, curves
from deploy.tools.plots.curves import Timeline
from deploy.tools.plots.panels import Panel, Trace
from deploy.tools.plots.runs import Group

COLORS = 10
MOST_GROUPS = 2 * COLORS  # Each colour is used for a solid line, then for a dashed one.
PANEL_INCHES = 5.0, 3.3
LETTERS_PER_INCH = 12
FEW_POINTS = 30
TIME_UNITS = {"hours": 3600, "minutes": 60, "seconds": 1}
DPI = 120
_ENGINEERING = EngFormatter(sep="")


def draw(
    groups: Sequence[Group],
    panels: Sequence[Panel],
    axis: Axis,
    advance: Callable[[], object] = lambda: None,
) -> Figure:
    """Reads one history at a time, to save memory, and calls `advance` after each."""
    traces: list[list[list[Trace]]] = [[[] for _ in groups] for _ in panels]
    stride = 1
    for number, group in enumerate(groups):
        for run in group.runs:
            timeline = Timeline(run.history(), axis)
            stride = max(stride, timeline.stride("episodes"))
            for panel, by_group in zip(panels, traces, strict=True):
                if panel.suits(run.config) and len((trace := panel.trace(timeline)).line.x):
                    by_group[number].append(trace)
            advance()

    end = max((t.line.x[-1] for panel in traces for group in panel for t in group), default=0)
    x_label, unit = _x_unit(axis, end)
    figure, grid = _grid(len(panels))
    alone = sum(len(group.runs) for group in groups) == 1
    for axes, panel, by_group in zip(grid, panels, traces, strict=True):
        for number, seeds in enumerate(by_group):
            if seeds:
                _draw_group(axes, seeds, unit, _style(number), with_raw=alone)
        axes.set(xlabel=x_label, xlim=(0, 1.02 * end / unit or 1))
        _finish_panel(axes, panel, [trace for seeds in by_group for trace in seeds])

    notes = {
        "Line: the median over seeds. Band: lowest to highest.": any(g.runs[1:] for g in groups),
        "▲ The agent never failed, so it may be far better.": any(
            line.get_marker() == "^" for axes in grid for line in axes.lines
        ),
        f"Episodes are sampled, down to 1 in {stride:,}.": stride > 1,
    }
    _add_legend(figure, groups, "  ".join(note for note, applies in notes.items() if applies))
    return figure


def _x_unit(axis: Axis, end: float) -> tuple[str, int]:
    if axis != "time":
        return axis, 1
    name = next((name for name, seconds in TIME_UNITS.items() if end >= 3 * seconds), "seconds")
    return f"{name} of training", TIME_UNITS[name]


def _grid(count: int) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, 3)
    rows = ceil(count / columns)
    width, height = (1.5 * side if count == 1 else side for side in PANEL_INCHES)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    cells = figure.add_gridspec(rows, columns)
    return figure, [figure.add_subplot(cells[number]) for number in range(count)]


def _style(number: int) -> dict[str, Any]:
    return {"color": f"C{number % COLORS}", "linestyle": "-" if number < COLORS else "--"}


def _draw_group(
    axes: Axes, seeds: list[Trace], unit: int, style: dict[str, Any], with_raw: bool
) -> None:
    color, (x, y) = style["color"], seeds[0].line
    if seeds[1:]:
        x, low, y, high = curves.band([trace.line for trace in seeds])
        axes.fill_between(x / unit, low, high, color=color, alpha=0.18, linewidth=0)
    if with_raw and (raw := seeds[0].raw):
        axes.fill_between(raw.x / unit, raw.low, raw.high, color=color, alpha=0.15, linewidth=0.8)
    is_sparse = len(x) <= (1 if seeds[1:] else FEW_POINTS)
    axes.plot(x / unit, y, linewidth=1.5, marker="." if is_sparse else "", **style)
    for trace in seeds:
        if (bounds := trace.lower_bounds) and len(bounds.x):
            axes.plot(bounds.x / unit, bounds.y, "^", color=color, markersize=5)


def _finish_panel(axes: Axes, panel: Panel, traces: list[Trace]) -> None:
    axes.set_title(panel.title, loc="left", fontsize="medium", fontweight="bold")
    if not traces:
        axes.text(0.5, 0.5, "nothing recorded", color="gray", ha="center", transform=axes.transAxes)
        axes.set_yticks([])
    elif panel.scale == "log":
        axes.set_yscale("log")
    elif panel.scale == "symlog":
        span_decades(axes.yaxis)
    else:
        _fit_lines(axes, traces)
    tidy(axes)


def _fit_lines(axes: Axes, traces: list[Trace]) -> None:
    """Fits the y axis to 0 and the lines. Outliers are cut off, as they would flatten the mean."""
    low = min(0, *(trace.line.y.min() for trace in traces))
    high = max(0, *(trace.line.y.max() for trace in traces))
    room = high - low or 1
    bottom, top = max(axes.dataLim.y0, low - room), min(axes.dataLim.y1, high + room)
    axes.set_ylim(bottom - 0.05 * room if bottom < 0 else 0, max(top, 0) + 0.05 * room)


def _add_legend(figure: Figure, groups: Sequence[Group], note: str) -> None:
    labels = [label + f" ({len(runs)} runs)" * (len(runs) > 1) for label, runs in groups]
    letters = int(figure.get_figwidth() * LETTERS_PER_INCH)
    columns = max(1, min(len(labels), letters // (max(map(len, labels)) + 10)))
    handles = [Line2D([], [], linewidth=2, **_style(number)) for number in range(len(groups))]
    # The labels are set afterwards, since a legend leaves out those that start with "_".
    legend = figure.legend(
        handles, ["."] * len(handles), loc="outside lower center", ncols=columns, frameon=False
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        set_plain_text(text, label, letters - 10)
    legend.set_title(note)
    set_plain_text(legend.get_title(), note, letters)
    legend.get_title().set(color="dimgray", fontsize="small")
    inches = legend.get_window_extent().height / figure.dpi
    figure.set_figheight(figure.get_figheight() + inches)


def wrapped(words: str, width: int) -> str:
    return textwrap.fill("".join(each if each.isprintable() else "?" for each in words), width)


def set_plain_text(text: Text, words: str, width: int) -> None:
    """Sets wrapped text literally, since Matplotlib would read $ as the start of a formula."""
    text.set(text=wrapped(words, width), parse_math=False, usetex=False)


def tidy(axes: Axes) -> None:
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    for axis in (axes.xaxis, axes.yaxis):
        _shorten_numbers(axis)


def span_decades(axis: FigureAxis) -> None:
    """Sets a log scale that includes 0, unless the values are too small to need one."""
    name, most = axis.axis_name, max(axis.get_data_interval()[1], 1)  # type: ignore[attr-defined]
    if most > 20:
        scale = SymmetricalLogScale(axis, linthresh=1, linscale=0.5)
        axis.axes.set(**{f"{name}scale": scale, f"{name}lim": (-0.1, 1.5 * most)})
    else:
        axis.axes.set(**{f"{name}lim": (-0.02 * most, 1.05 * most)})


def encode(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The glyph visibly shows as a box.
        figure.savefig(buffer, format=file_format, dpi=DPI)
    return buffer.getvalue()


def _shorten_numbers(axis: FigureAxis) -> None:
    def short(value: float, _: object = None) -> str:
        return _ENGINEERING(value) if 1e3 <= abs(value) < 1e12 else f"{value:g}"

    axis.set_major_formatter(FuncFormatter(short))
    low, high = axis.get_view_interval()
    if axis.get_scale() == "log" and high < 30 * low:  # There are too few powers of ten to label.
        digits = "123456789" if high < 5 * low else "25"
        axis.set_minor_formatter(lambda value, _: short(value) * (f"{value:e}"[0] in digits))
    else:
        axis.set_minor_formatter(NullFormatter())
