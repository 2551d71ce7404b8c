"""What all figures share: their look, text that stays as typed, and saving."""

import io
import textwrap
import warnings

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.scale import SymmetricalLogScale
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter, FuncFormatter, NullFormatter

DPI = 120
_ENGINEERING = EngFormatter(sep="")


def wrapped(words: str, width: int) -> str:
    return textwrap.fill("".join(each if each.isprintable() else "?" for each in words), width)


def set_plain_text(text: Text, words: str, width: int) -> None:
    """Matplotlib would read $ as the start of a formula."""
    text.set(text=wrapped(words, width), parse_math=False, usetex=False)


def tidy(axes: Axes) -> None:
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    for axis in (axes.xaxis, axes.yaxis):
        _shorten_numbers(axis)


def span_decades(axis: Axis) -> None:
    """A log scale that has room for 0, unless the values are too small to need one."""
    name, most = axis.axis_name, max(axis.get_data_interval()[1], 1)  # type: ignore[attr-defined]
    if most > 20:
        scale = SymmetricalLogScale(axis, linthresh=1, linscale=0.5)
        axis.axes.set(**{f"{name}scale": scale, f"{name}lim": (-0.1, 1.5 * most)})
    else:
        axis.axes.set(**{f"{name}lim": (-0.02 * most, 1.05 * most)})


def encode(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it shows as a box, which says so
        figure.savefig(buffer, format=file_format, dpi=DPI)
    return buffer.getvalue()


def _shorten_numbers(axis: Axis) -> None:
    def short(value: float, _: object = None) -> str:
        return _ENGINEERING(value) if 1e3 <= abs(value) < 1e12 else f"{value:g}"

    axis.set_major_formatter(FuncFormatter(short))
    low, high = axis.get_view_interval()
    if axis.get_scale() == "log" and high < 30 * low:  # too few powers of ten to read it by
        digits = "123456789" if high < 5 * low else "25"
        axis.set_minor_formatter(lambda value, _: short(value) * (f"{value:e}"[0] in digits))
    else:
        axis.set_minor_formatter(NullFormatter())
