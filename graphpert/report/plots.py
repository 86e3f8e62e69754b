"""The look of every figure, and the shapes that several kinds share."""

import contextlib
import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pyarrow as pa
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from graphpert.report.text import format_value

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLORS = BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#000000",
)
GREY = "#999999"
COLORMAP = "viridis"
MARKERS = "os^Dv<>"

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name such as $a_{$ is text; write formulas in Unicode
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "image.cmap": COLORMAP,
    "font.size": 11,
    "legend.fontsize": 9,
    "legend.framealpha": 0.85,
    "legend.edgecolor": "none",
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Plot:
    """A figure, the stem of its file's name, and a caption that says how to read it."""

    name: str
    caption: str
    figure: Figure

    def png(self) -> bytes:
        buffer = io.BytesIO()
        with house_style():
            self.figure.savefig(buffer, format="png", dpi=130, pil_kwargs={"compress_level": 3})
        return buffer.getvalue()


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    """The engine enters this around `Study.figures`."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page's tables still show such names
        yield


def new_plot(name: str, caption: str, xlabel: str = "", ylabel: str = "") -> tuple[Plot, Axes]:
    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    return Plot(name, caption, figure), figure.add_subplot(xlabel=xlabel, ylabel=ylabel)


def finish(plot: Plot) -> Plot:
    """Relabel logarithmic axes, whose default labels need the formula parser that the house style turns off."""
    for axes in plot.figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(axis.get_major_formatter(), ticker.LogFormatterMathtext):
                axis.set_major_formatter(_power_label)
            if isinstance(axis.get_minor_formatter(), ticker.LogFormatterMathtext):
                low, high = sorted(axis.get_view_interval())
                narrow = low > 0 and high / low < 12
                axis.set_minor_formatter(_narrow_label(high / low) if narrow else ticker.NullFormatter())
    return plot


def _power_label(value: float, _position: object = None) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e4:
        return f"{value:g}"
    exponent = math.floor(math.log10(abs(value)) + 1e-9)
    mantissa = f"{value / 10.0**exponent:.3g}×".removeprefix("1×")
    return f"{mantissa}10{str(exponent).translate(_SUPERSCRIPTS)}"


def _narrow_label(span: float) -> ticker.FuncFormatter:
    digits = "123456789" if span < 3 else "235"
    return ticker.FuncFormatter(lambda value, _: _power_label(value) if f"{value:e}"[0] in digits else "")


def band(
    axes: Axes, x: ArrayLike, y: ArrayLike, se: ArrayLike | None = None, label: str = "", **style: Any
) -> None:
    """A curve with a band of two standard errors."""
    x, y = np.asarray(x), np.asarray(y, np.float64)
    style.setdefault("marker", "o" if len(x) <= 25 else "")
    (line,) = axes.plot(x, y, label=label, markersize=4, **style)
    if se is not None:
        margin = 2 * np.asarray(se, np.float64)
        if len(x) == 1:
            axes.errorbar(x, y, margin, color=line.get_color(), capsize=3)
        else:
            axes.fill_between(x, y - margin, y + margin, color=line.get_color(), alpha=0.2, linewidth=0)


def sweep(axes: Axes, table: pa.Table, y: str, varying: Sequence[str], by: Sequence[str] = ()) -> str:
    """Plot column `y`, with `<y>_se` if there is one, against the parameter in `varying` with most values.

    There is a curve for each combination of `by` and the other parameters; of very many, an even selection
    is drawn and the legend says so. With no parameter varying, each row is a point with an error bar.
    Returns the name of the column on the horizontal axis, or "".
    """
    se = f"{y}_se"
    names = list(dict.fromkeys([*varying, *by, y, *([se] if se in table.column_names else [])]))
    rows = [row for row in table.select(names).to_pylist() if row[y] is not None]

    def label(row: dict[str, Any], parameters: Sequence[str]) -> str:
        parts = [format_value(row[name]) for name in by]
        parts += [f"{name} = {format_value(row[name])}" for name in parameters if name not in by]
        return ", ".join(parts)

    levels = {name: len({repr(row[name]) for row in rows}) for name in varying}
    changing = [name for name in varying if levels[name] > 1]
    numeric = [name for name in changing if all(isinstance(row[name], int | float) for row in rows)]
    if not numeric:
        shown = _spread(rows, 24)
        errors = [2 * (row.get(se) or 0) for row in shown]
        axes.errorbar([row[y] for row in shown], range(len(shown)), xerr=errors, fmt="o", capsize=3)
        axes.set(xlabel=axes.get_ylabel() or y, ylabel=", ".join([*by, *changing]))
        axes.set_yticks(range(len(shown)), [_wrapped(label(row, changing)) for row in shown])
        axes.set_ylim(len(shown) - 0.5, -0.5)
        return ""
    x = max(numeric, key=levels.__getitem__)
    curves: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        curves.setdefault(label(row, [name for name in changing if name != x]), []).append(row)
    chosen = _spread(list(curves), 2 * len(COLORS))
    for number, name in enumerate(chosen):
        points = sorted(curves[name], key=lambda row: row[x])
        xs, ys, ses = (np.array([row.get(column) for row in points], float) for column in (x, y, se))
        lap, shade = divmod(number, len(COLORS))
        marker = MARKERS[shade] if len(points) <= 25 else ""
        band(
            axes, xs, ys, ses, _wrapped(name), color=COLORS[shade], linestyle=("-", "--")[lap], marker=marker
        )
    axes.set_xlabel(axes.get_xlabel() or x)
    if all(isinstance(row[x], int) for row in rows):
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    if any(chosen):
        title = f"{len(chosen)} of {len(curves):,} curves" if len(chosen) < len(curves) else None
        axes.legend(title=title, ncols=1 + (len(chosen) > 8), title_fontsize=9)
    return x


def _wrapped(label: str) -> str:
    return textwrap.fill(label, 44, max_lines=3, placeholder="…")


def _spread(items: list[Any], most: int) -> list[Any]:
    return [items[round(i)] for i in np.linspace(0, len(items) - 1, min(most, len(items)))]
