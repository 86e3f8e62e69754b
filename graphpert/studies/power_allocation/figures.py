"""The figures of `power-allocation`."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from graphpert.engine.cells import describe
from graphpert.report.network import draw_network
from graphpert.report.plots import BLUE, COLORS, GREEN, GREY, VERMILION, Plot, band, new_plot, sweep
from graphpert.studies.power_allocation.curves import Curves, Row, curves_by_setting

if TYPE_CHECKING:
    from graphpert.engine.results import Run

_STYLES = {"safe": (GREEN, "o"), "first-order": (VERMILION, "s"), "equal": (BLUE, "^")}
_MOST_SETTINGS = 4
_LOSS = "Expected loss, as a share of λ₂"


def figures(run: "Run") -> Iterator[Plot]:
    settings, aside = curves_by_setting(run), ""
    if nearby := run.prepared(run.cells[0]).get("nearby"):
        aside = " The vertical line is this run's budget; the other points are rougher."
        curves = next(iter(settings.values()))
        for values in zip(*(column.tolist() for column in nearby.values()), strict=True):
            row = dict(zip(nearby, values, strict=True))
            curves[row["allocation"]] = sorted(
                [*curves[row["allocation"]], row], key=lambda row: row["total_power"]
            )
    along_power = {label: curves for label, curves in settings.items() if len(curves["equal"]) > 1}
    for number, (label, curves) in enumerate(islice(along_power.items(), _MOST_SETTINGS)):
        plot = _loss_against_power(curves, label, number, aside)
        if nearby:
            plot.figure.axes[0].axvline(run.summary["total_power"][0].as_py(), color=GREY, linewidth=0.8)
        yield plot
    if len(along_power) > 1:
        yield _predicted_loss(along_power)
    if not along_power:
        plot, axes = new_plot(
            "loss", "The true loss of each allocation, with two standard errors.", "", _LOSS
        )
        sweep(axes, run.result("comparison"), "loss", run.varying, ["allocation"])
        yield plot
    yield _network(run)


def _curve(axes: Axes, rows: list[Row], column: str, label: str, **style: object) -> None:
    """Zeros are left out, as the axes are logarithmic."""
    rows = [row for row in rows if row[column] > 0 and row["total_power"] > 0]
    if rows:
        errors = [min(row.get(f"{column}_se") or 0, 0.45 * row[column]) for row in rows]
        band(
            axes, [row["total_power"] for row in rows], [row[column] for row in rows], errors, label, **style
        )
        axes.set(xscale="log", yscale="log")


def _loss_against_power(curves: Curves, label: str, number: int, aside: str) -> Plot:
    plot, axes = new_plot(
        "loss-against-power" + f"-{number + 1}" * bool(number),
        f"The true loss of each allocation{f' at {label}' * bool(label)}, with two standard errors, beside what "
        f"first order predicts for its own optimum. No allocation can be below the bound.{aside}",
        "Total power",
        _LOSS,
    )
    for name, (color, marker) in _STYLES.items():
        _curve(axes, curves.get(name, []), "loss", name, color=color, marker=marker)
    optimum = curves["first-order"]
    _curve(
        axes,
        optimum,
        "predicted_loss",
        "first-order, as predicted",
        color=VERMILION,
        linestyle="--",
        marker="",
    )
    _curve(
        axes,
        curves.get("safe", optimum),
        "lower_bound",
        "lower bound",
        color="black",
        linestyle=":",
        marker="",
    )
    if axes.lines:
        axes.legend()
    return plot


def _predicted_loss(settings: dict[str, Curves]) -> Plot:
    plot, axes = new_plot(
        "predicted-loss",
        "Ceci and Barbarossa's comparison: the loss that first order predicts for its optimum (solid) and for "
        "equal power (dashed).",
        "Total power",
        "Predicted loss, as a share of λ₂",
    )
    for color, (label, curves) in zip(COLORS[:_MOST_SETTINGS], settings.items(), strict=False):
        for name, linestyle in (("first-order", "-"), ("equal", "--")):
            style = {"color": color, "linestyle": linestyle, "marker": _STYLES[name][1]}
            _curve(axes, curves[name], "predicted_loss", f"{name}, {label}", **style)
    if axes.lines:
        plot.figure.legend(loc="outside lower center", ncols=2)
    return plot


def _network(run: "Run") -> Plot:
    cell = run.cells[0]
    found = run.prepared(cell)["allocation"]
    power, positions = found["power"], found["positions"]
    linked, ends = np.unique(found["ends"], return_inverse=True)
    positions = positions[linked]
    if positions.shape[1] == 1:
        positions = np.column_stack([positions, np.zeros(len(positions))])
    where = (
        f" at {describe(cell.varying)}" * bool(cell.varying) + " on the first network" * cell.params.redraws
    )
    caption = f"Each link's power under the {cell.params.method} method{where}."
    plot, axes = new_plot("power-map", caption + " Grey links get none." * bool((power == 0).any()))
    draw_network(
        axes,
        len(linked),
        *ends.reshape(2, -1),
        positions=positions if positions.size and np.isfinite(positions).all() else None,
        edge_values=np.where(power > 0, power, np.nan),
        label="Power",
        log=True,
    )
    return plot
