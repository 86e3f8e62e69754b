"""The finding of a `power-allocation` run."""

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from graphpert.engine.cells import describe
from graphpert.engine.study import Answer
from graphpert.report.text import format_estimate, format_value
from graphpert.studies.power_allocation.curves import Row, curves_by_setting, power_ratios
from graphpert.studies.power_allocation.params import AllocationParams

if TYPE_CHECKING:
    from graphpert.engine.results import Run

_NAMES = {"safe": "the safe allocation", "first-order": "the first-order optimum", "equal": "equal power"}
_SHOWN = ("total_power", "predicted_loss", "loss", "p_disconnected")
_LINKS_SHOWN = 5


def answer(run: "Run") -> Answer:
    rows, comparison = run.summary.to_pylist(), run.result("comparison")
    shown = [name + suffix for name in _SHOWN for suffix in ("", "_se")]
    if len(rows) == 1:
        tables = {"Allocations of this budget": comparison.select(["allocation", *shown])}
        cell = run.cells[0]
        if not cell.params.redraws:
            links = run.rows(cell).read("links", ["source", "target", "length", "power", "outage"])
            order = pc.sort_indices(links, [("power", "descending")])
            tables["The links that get the most power"] = links.take(order[:_LINKS_SHOWN])
        return Answer(_finding(rows[0], cell.params), tables, _notes(run, rows))
    place = min(
        range(len(rows)),
        key=lambda place: (rows[place]["method"] != "safe", abs(rows[place]["equal_true_loss"] - 0.6)),
    )
    cell = run.cells[place]
    headline = f"At {describe(cell.varying)}: {_finding(rows[place], cell.params)}"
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


def _finding(row: Row, params: AllocationParams) -> str:
    method, power = row["method"], format_value(row["total_power"])
    opening = f"With a total power of {power},"
    if params.target_loss is not None:
        loss, truly = (
            ("predicted loss", ", in simulation") if params.criterion == "predicted" else ("loss", "")
        )
        opening = f"A {loss} of at most {100 * params.target_loss:g}% needs a total power of {power}. With that{truly},"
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
                    "compared_with": allocation,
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
            f"{'Up to ' * (len(rows) > 1)}{100 * off:.3g}% of the links are switched off, with power 0 and "
            "outage 1, because power does more good elsewhere. An outage ceiling (max_outage) keeps every link on."
        )
    if any(run.prepared(cell)["allocation"]["components"][0] > 1 for cell in run.cells):
        notes.append(
            "The network is in pieces even when every link works. Each component with links counts as a network "
            "of its own, weighted by its nodes; a split is the split of one of them."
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
