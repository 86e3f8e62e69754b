"""A power study's answer and figures."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from graphpert.engine.cells import describe
from graphpert.engine.study import Answer, Cell
from graphpert.studies.chatter_power.detectors import ROC_LEVELS, angle_detectors, judge
from graphpert.studies.chatter_power.params import PowerParams
from graphpert.studies.chatter_power.tables import read_batches

if TYPE_CHECKING:
    from graphpert.engine.results import Run
    from graphpert.report.plots import Plot

Row = dict[str, Any]
Cells = list[tuple[Cell[PowerParams], list[Row]]]

_USUAL_POWER = 0.8
_FEWEST_FALSE_ALARMS = 10
_NAMES = {
    "size": "size fusion",
    "triangles": "triangle fusion",
    "joint": "joint fusion",
    "max_degree": "the maximum degree",
    "scan": "the scan",
    "adaptive": "the adaptive test",
}


def _test(row: Row) -> tuple[str, str]:
    return row["statistic"], row["weights"]


def _name(row: Row) -> str:
    return _NAMES[row["statistic"]] + f" with {row['weights']} weights" * (row["statistic"] != "adaptive")


def _label(row: Row) -> str:
    return ", ".join(dict.fromkeys(_test(row)))


def _power(row: Row) -> str:
    return f"{row['power']:.3f} ± {max(row['power_se'], 0.001):.3f}"


def _by_cell(run: "Run", *columns: str) -> Cells:
    """Each cell with its rows of the summary. Cells that differ only in how they reduce share an id."""
    names = dict.fromkeys(["statistic", "weights", "power", "power_se", *columns])
    rows, found = iter(run.summary.select(list(names)).to_pylist()), []
    for cell in run.cells:
        found.append((cell, list(itertools.islice(rows, cell.params.test_count))))
    return found


def _featured(cells: Cells) -> int:
    """The cell where the tests differ visibly: its strongest is nearest the usual target."""
    return int(np.argmin([abs(max(row["power"] for row in rows) - _USUAL_POWER) for _, rows in cells]))


def answer(run: "Run") -> Answer:
    cells = _by_cell(run, "smallest_m")
    place = _featured(cells)
    cell, rows = cells[place]
    params, first = cell.params, sum(len(rows) for _, rows in cells[:place])
    top, *others = sorted(rows, key=lambda row: -row["power"])
    setting = describe({"n": params.n, "m": params.m} | dict(cell.varying))
    headline = (
        f"With {setting}, {_name(top)} detects chatter with power {_power(top)} at level {params.alpha:g}"
    )
    if others:
        last = others[-1]
        headline += f"; {_name(others[0])} has {others[0]['power']:.3f}"
        headline += f", and the weakest, {_name(last)}, {last['power']:.3f}" * (len(others) > 1)
    tables = {
        "Power": run.summary.select(
            [*run.varying, "statistic", "weights", "power", "power_se", "approximate_power"]
        )
    }
    details = run.summary.slice(first, len(rows))
    best = [row for row in details.to_pylist() if row["weights"] == "best"]
    if best:
        kept = [{key: row[key] for key in ("statistic", "weight_values", "angle")} for row in best]
        tables[f"Best weights with {setting}"] = pa.Table.from_pylist(kept)
    headline += "."
    if "m" in cell.varying or params.target_power:
        sentence, smallest = _smallest_m(cells, cell)
        headline += sentence
        if params.target_power:
            tables[f"Smallest m for power {params.target_power:g}"] = smallest
    notes = [
        "Each test breaks ties at random, so that its level is exact. ± is one Monte Carlo standard error."
    ]
    if best:
        notes.append(
            "Best weights and approximate power come from exact moments, and from none of the replicates."
        )
    alpha, units = min(each.params.alpha for each, _ in cells), min(run.planned_units.values())
    if alpha * units < _FEWEST_FALSE_ALARMS:
        notes.append(
            f"{units:,} null replicates place the critical value of level {alpha:g} too roughly, which understates "
            f"power. Use at least {math.ceil(_FEWEST_FALSE_ALARMS / alpha):,}."
        )
    return Answer(headline, tables, notes)


def _besides(key: str, cell: Cell[PowerParams]) -> Row:
    return {name: value for name, value in cell.varying.items() if name != key}


def _along(key: str, cells: Cells, featured: Cell[PowerParams]) -> Cells:
    """The cells that differ from the featured one only in this parameter."""
    return [(cell, rows) for cell, rows in cells if _besides(key, cell) == _besides(key, featured)]


def _smallest_m(cells: Cells, featured: Cell[PowerParams]) -> tuple[str, pa.Table]:
    target, by_test = featured.params.target_power or _USUAL_POWER, defaultdict(list)
    for cell, rows in _along("m", cells, featured):
        for row in rows:
            by_test[_test(row)].append(row | {"m": cell.params.m})
    table = [
        _besides("m", featured)
        | {
            "statistic": statistic,
            "weights": weights,
            "simulated_m": min((row["m"] for row in rows if row["power"] >= target), default=None),
            "approximate_m": rows[0]["smallest_m"],
        }
        for (statistic, weights), rows in by_test.items()
    ]
    sentence = f" No simulated m reaches power {target:g}."
    if reached := [row["simulated_m"] for row in table if row["simulated_m"] is not None]:
        sentence = f" The smallest simulated m that reaches power {target:g} is {min(reached)}."
    elif predicted := [row["approximate_m"] for row in table if row["approximate_m"] is not None]:
        sentence = f" Power {target:g} needs about m = {min(predicted)}."
    return sentence, pa.Table.from_pylist(table)


def figures(run: "Run") -> Iterator["Plot"]:
    cells = _by_cell(run, "angle")
    place = _featured(cells)
    cell, rows = cells[place]
    lines = sorted(((key, _along(key, cells, cell)) for key in cell.varying), key=lambda line: -len(line[1]))
    lines = [(key, line) for key, line in lines[:3] if len(line) > 1]
    for number, (key, line) in enumerate(lines):
        yield _power_plot(f"power-{key}" if number else "power", line, _besides(key, cell))
    if not lines:
        yield _power_plot("power", cells, {})
    where = _where(cell.varying)
    yield _roc_plot(run, sum(len(each) for _, each in cells[:place]), rows, cell.params.alpha, where)
    if cell.params.chatter.n_colors > 1 and {"size", "triangles"} & set(cell.params.statistics):
        yield _angle_plot(run, cells, place, where)


def _where(fixed: Mapping[str, Any]) -> str:
    return f" Here {describe(fixed)}." if fixed else ""


def _power_plot(name: str, cells: Cells, fixed: Row) -> "Plot":
    from graphpert.report.plots import new_plot, sweep

    varying = [key for key in cells[0][0].varying if key not in fixed]
    rows = [
        {key: cell.varying[key] for key in varying}
        | {"test": _label(row), "power": row["power"], "power_se": row["power_se"]}
        for cell, tests in cells
        for row in tests
    ]
    caption = (
        f"Each test's chance of detecting the chatter, with two standard errors either side.{_where(fixed)}"
    )
    plot, axes = new_plot(name, caption, ylabel="power")
    along = sweep(axes, pa.Table.from_pylist(rows), "power", varying, by=["test"])
    axes.set(**{"ylim" if along else "xlim": (0, 1.02)})
    if (legend := axes.get_legend()) and len(axes.lines) > 6:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), title=legend.get_title().get_text())
    return plot


def _roc_plot(run: "Run", first: int, rows: list[Row], alpha: float, where: str) -> "Plot":
    from graphpert.report.plots import COLORS, GREY, band, new_plot

    caption = f"ROC curves: power against the level. The vertical line is the job's level.{where}"
    plot, axes = new_plot("roc", caption, "chance of a false alarm", "power")
    table, points = run.result("roc"), len(ROC_LEVELS)
    for number, row in enumerate(rows):
        curve = table.slice((first + number) * points, points).to_pydict()
        x, y, error = [0, *curve["level"], 1], [0, *curve["power"], 1], [0, *curve["power_se"], 0]
        band(axes, x, y, error, _label(row), marker="", linestyle="--" if number >= len(COLORS) else "-")
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    axes.axvline(alpha, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    axes.legend(loc="lower right")
    return plot


def _angle_plot(run: "Run", cells: Cells, place: int, where: str) -> "Plot":
    from graphpert.report.plots import GREY, band, new_plot

    cell, rows = cells[place]
    params = cell.params
    best = next((row["angle"] for row in rows if _test(row) == ("size", "best")), None)
    if params.angles:
        first = sum(each.params.angle_count for each, _ in cells[:place])
        points = run.result("angles").slice(first, params.angle_count).to_pylist()
    else:  # a quick look, from the first replicates
        angles = (math.pi / 4 if best is None else best) + np.linspace(-math.pi / 2, math.pi / 2, 25)
        batch = next(read_batches(params, run.rows(cell)))
        few = {name: values[:8000] for name, values in batch.items()}
        points, _ = judge(list(angle_detectors(params, angles)), [few], params.alpha)
    rest = "the second" if params.chatter.n_colors == 2 else "every other"
    caption = (
        f"Power when the first colour weighs cos θ and {rest} sin θ; a triangle weighs the sum of its edges. "
        f"Dotted curves are the approximation from exact moments.{where}"
    )
    plot, axes = new_plot("weights", caption, "θ (radians)", "power")
    for statistic, group in itertools.groupby(points, lambda row: row["statistic"]):
        curve = pa.Table.from_pylist(list(group)).to_pydict()
        band(axes, curve["angle"], curve["power"], curve["power_se"], statistic, marker="")
        axes.plot(curve["angle"], curve["approximate_power"], ":", color=axes.lines[-1].get_color())
    if best is not None and points[0]["angle"] <= best <= points[-1]["angle"]:
        axes.axvline(best, color=GREY, linewidth=0.8, label=f"best size weights, θ = {best:.2f}")
    axes.legend()
    return plot
