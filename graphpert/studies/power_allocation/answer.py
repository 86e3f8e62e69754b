"""The finding of a `power-allocation` run."""

from typing import TYPE_CHECKING

import pyarrow as pa

from graphpert.engine.cells import describe
from graphpert.engine.study import Answer
from graphpert.report.text import format_estimate, format_value
from graphpert.studies.power_allocation.curves import Row, curves_by_setting, power_ratios

if TYPE_CHECKING:
    from graphpert.engine.results import Run

_NAMES = {"safe": "the safe allocation", "first-order": "the first-order optimum", "equal": "equal power"}
_SHOWN = ("total_power", "predicted_loss", "loss", "p_disconnected")


def answer(run: "Run") -> Answer:
    rows, comparison = run.summary.to_pylist(), run.result("comparison")
    shown = [name + suffix for name in _SHOWN for suffix in ("", "_se")]
    if len(rows) == 1:
        tables = {"Allocations of this budget": comparison.select(["allocation", *shown])}
        return Answer(_finding(rows[0], run.cells[0].params.target_loss), tables, _notes(run, rows))
    place = min(
        range(len(rows)),
        key=lambda place: (rows[place]["method"] != "safe", abs(rows[place]["equal_true_loss"] - 0.6)),
    )
    cell = run.cells[place]
    headline = f"At {describe(cell.varying)}: {_finding(rows[place], cell.params.target_loss)}"
    beside = ("first_order_true_loss", "first_order_true_loss_se", "equal_true_loss", "equal_true_loss_se")
    tables = {
        "Each cell's allocation": run.summary.select(list(dict.fromkeys([*run.varying, *shown, *beside])))
    }
    if savings := _savings(run):
        tables = {
            "How many times more power equal shares need for the same loss": pa.Table.from_pylist(savings)
        } | tables
    return Answer(headline, tables, _notes(run, rows))


def _percent(row: Row, name: str) -> str:
    error = row.get(f"{name}_se")
    return f"{format_estimate(100 * row[name], 100 * error) if error and error > 1e-12 else f'{100 * row[name]:.3g}'}%"


def _finding(row: Row, target: float | None) -> str:
    method, power = row["method"], format_value(row["total_power"])
    opening = f"With a total power of {power},"
    if target is not None:
        opening = f"A loss of at most {100 * target:g}% needs a total power of {power}. With that,"
    splits = (
        f"splits {_percent(row, 'p_disconnected')} of the time"
        if row["p_disconnected"]
        else "splits in no draw"
    )
    others = [
        f"{_NAMES[other]} loses {_percent(row, other.replace('-', '_') + '_true_loss')}"
        for other in ("equal", "first-order")
        if other != method
    ]
    return (
        f"{opening} {_NAMES[method]} loses {_percent(row, 'loss')} of λ₂, and the network {splits}. "
        f"By comparison {' and '.join(others)}; "
        f"no allocation can lose less than {100 * row['lower_bound']:.3g}%."
    )


def _savings(run: "Run") -> list[Row]:
    rows = []
    for setting, curves in curves_by_setting(run).items():
        for allocation, column, kind in (
            ("first-order", "predicted_loss", "predicted"),
            ("safe", "loss", "true"),
        ):
            if ratios := power_ratios(curves, allocation, column):
                found = {
                    "than": allocation,
                    "loss": kind,
                    "from": round(min(ratios), 1),
                    "to": round(max(ratios), 1),
                }
                rows.append({"setting": setting or None} | found)
    return rows


def _notes(run: "Run", rows: list[Row]) -> list[str]:
    notes = ["Losses are shares of λ₂. Each link's power and outage are in the table `links`."]
    if off := max(row["links_off"] for row in rows):
        notes.append(
            f"{'Up to ' * (len(rows) > 1)}{100 * off:.2g}% of the links get no power, because it does more good "
            "elsewhere. An outage ceiling (max_outage) keeps every link on."
        )
    if any(row["total_power"] < 0.999 * row["budget"] for row in rows):
        notes.append("Part of the budget is unspent, because no link that needs power may take more.")
    if any(row["loss"] < row["lower_bound"] for row in rows):
        notes.append(
            "A simulated loss is below its bound: the failures that matter are too rare for so few replicates."
        )
    if any(row["method"] == "first-order" and row["loss"] > row["equal_true_loss"] for row in rows):
        notes.append(
            "The first-order optimum starves links that only matter once others fail. The safe method does not."
        )
    limits = ("max_power", "max_outage", "node_budget")
    if any(getattr(cell.params, limit) is not None for cell in run.cells for limit in limits):
        gap = max(row["optimality_gap"] for row in rows)
        notes.append(
            f"Within the limits, the convex programme is solved to a relative optimality gap of {gap:.1g}."
        )
    return notes
