"""A run's losses as curves against total power."""

from typing import TYPE_CHECKING, Any

import numpy as np

from graphpert.report.text import format_value

if TYPE_CHECKING:
    from graphpert.engine.results import Run

Row = dict[str, Any]
Curves = dict[str, list[Row]]
"""Rows of the comparison by allocation, in order of total power."""

_ALONG_A_CURVE = {"budget", "relative_budget", "target_loss", "method"}


def curves_by_setting(run: "Run") -> dict[str, Curves]:
    """The curves of each combination of the parameters that are not about the budget, by its label."""
    settings = {
        cell.id: ", ".join(
            f"{key} = {format_value(value)}"
            for key, value in cell.varying.items()
            if key not in _ALONG_A_CURVE
        )
        for cell in run.cells
    }
    points: dict[str, dict[str, dict[float, Row]]] = {}
    for row in run.result("comparison").to_pylist():
        points.setdefault(settings[row["cell"]], {}).setdefault(row["allocation"], {})[row["total_power"]] = (
            row
        )
    return {
        setting: {name: [rows[power] for power in sorted(rows)] for name, rows in curves.items()}
        for setting, curves in points.items()
    }


def power_ratios(curves: Curves, allocation: str, column: str) -> list[float]:
    """How many times more power `equal` needs than `allocation`, at the losses that both curves reach.

    Curves are interpolated on logarithmic axes. Losses near 1 are left out, as they hardly respond to power,
    and so are those that simulation does not pin down.
    """

    def usable(name: str) -> np.ndarray:
        points = [
            (row[column], row["total_power"])
            for row in curves.get(name, ())
            if 0 < row[column] < 0.7
            and row["total_power"]
            and (row.get(f"{column}_se") or 0) < 0.1 * row[column]
        ]
        return np.log(sorted(points)).reshape(-1, 2).T

    own, equal = usable(allocation), usable("equal")
    if min(own.shape[1], equal.shape[1]) < 2:
        return []
    losses = np.concatenate([own[0], equal[0]])
    losses = losses[(losses >= max(own[0, 0], equal[0, 0])) & (losses <= min(own[0, -1], equal[0, -1]))]
    return np.exp(np.interp(losses, *equal) - np.interp(losses, *own)).tolist()
