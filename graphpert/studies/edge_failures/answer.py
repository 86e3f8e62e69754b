"""The finding of an `edge-failures` run, in words and short tables."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from graphpert.engine.study import Answer
from graphpert.studies.edge_failures.tables import WITH_QUANTILES
from graphpert.studies.graphs import is_random

if TYPE_CHECKING:
    from graphpert.engine.results import Run

Row = dict[str, Any]

_MAIN = ("disconnected", "nodes_cut_off", "lambda2_largest", "lambda2", "lambda2_first_order")
_MOVEMENT = ("drift", "clustering_change")


@dataclass(frozen=True)
class Limit:
    """Where first order stops being accurate, among cells that differ only in their probability."""

    others: Row
    """The other varying parameters."""
    tolerance: float
    accurate_at: float | None
    """The highest probability tried below the first inaccurate one."""
    inaccurate_at: float | None
    crossing: float | None = None
    """Interpolated between the two."""
    crossing_se: float | None = None

    def in_words(self) -> str:
        within = f"within {_percent(self.tolerance)} of λ₂"
        if self.inaccurate_at is None:
            return f"First order stays {within} at every failure rate tried, up to {self.accurate_at:g}."
        if self.crossing is None:
            return (
                f"First order is not {within} even at the lowest failure rate tried, {self.inaccurate_at:g}."
            )
        return f"First order stays {within} up to a failure rate of about {self.crossing:.2g}."


def largest_component(table: pa.Table) -> pa.Table:
    return table.filter(table["component"].to_numpy() == 0)


def accuracy_limits(run: "Run") -> list[Limit]:
    """One for each combination of the other parameters that has two or more probabilities."""
    params = {cell.id: cell.params for cell in run.cells}
    others = [name for name in run.varying if name not in ("probability", "tolerance")]
    curves: dict[tuple[str, float], list[Row]] = {}
    for row in largest_component(run.summary).to_pylist():
        cell = params[row["cell"]]
        if cell.number is not None and row["first_order_error"] is not None:
            key = repr([row[name] for name in others]), row.get("tolerance", cell.tolerance)
            curves.setdefault(key, []).append(row | {"probability": cell.number})
    return [
        _limit(rows, {name: rows[0][name] for name in others}, tolerance)
        for (_, tolerance), rows in curves.items()
        if len(rows) > 1
    ]


def _limit(rows: list[Row], others: Row, tolerance: float) -> Limit:
    rows = sorted(rows, key=lambda row: row["probability"])
    rate, error, se = (
        [row[name] for row in rows] for name in ("probability", "first_order_error", "first_order_error_se")
    )
    beyond = next((i for i, value in enumerate(error) if value > tolerance), None)
    if not beyond:
        return Limit(others, tolerance, *((rate[-1], None) if beyond is None else (None, rate[0])))
    around = slice(beyond - 1, beyond + 1)
    slope = (error[beyond] - error[beyond - 1]) / (rate[beyond] - rate[beyond - 1])
    crossing = rate[beyond - 1] + (tolerance - error[beyond - 1]) / slope
    crossing_se = None if None in se[around] else float(np.interp(crossing, rate[around], se[around])) / slope
    return Limit(others, tolerance, rate[beyond - 1], rate[beyond], crossing, crossing_se)


def answer(run: "Run") -> Answer:
    largest = largest_component(run.summary)
    rows = [row for row in largest.to_pylist() if row["replicates"]]
    if not rows:
        return Answer("No draw of the model has an edge, so there is nothing to fail.")
    several = len(run.summary) > len(largest)
    subject = "largest component" if several else "network"
    if len(largest) == 1:
        headline, tables = _one_cell(run, rows[0], subject)
    else:
        headline, tables = _many_cells(run, largest, rows, subject)
    if any(cell.params.clusters for cell in run.cells):
        if any(row[name] is not None for row in rows for name in _MOVEMENT):
            tables["Eigenvectors and clusters"] = _select(largest, *run.varying, *_MOVEMENT)
        eigenvalues = largest_component(run.result("eigenvalues"))
        tables["Eigenvalues"] = _select(
            eigenvalues, *run.varying, "index", "intact", "first_order", "simulated", "largest"
        )
    notes = [
        "λ₂ counts as 0 in a draw that is disconnected; lambda2_largest is that of the largest part left."
    ]
    if several:
        notes.append("Each component is a network of its own; the summary has them all.")
    if any(is_random(cell.params.graph) for cell in run.cells):
        notes.append("A model's estimates concern the largest component of each graph drawn.")
    if any(row["first_order_error"] is None for row in rows):
        notes.append("Where λ₂ repeats too often for its eigenvectors to be held, first order is left out.")
    return Answer(headline, tables, notes)


def _one_cell(run: "Run", row: Row, subject: str) -> tuple[str, dict[str, pa.Table]]:
    params = run.cells[0].params
    chance = f"probability {params.number:g}" if params.column is None else f"its own {params.column}"
    intact, draws = row["lambda2_intact"], f"{row['replicates']:,} draw{'s' * (row['replicates'] > 1)}"
    headline = f"When each circuit fails with {chance}, the {subject} "
    if row["disconnected"]:
        headline += (
            f"falls apart in {_percent(row['disconnected'])} of {draws}. The number of nodes cut off averages "
            f"{row['nodes_cut_off']:,.{3 if row['nodes_cut_off'] < 1 else 1}f}, and the largest part's λ₂ "
            f"{row['lambda2_largest']:.4g}, against {intact:.4g} intact."
        )
    else:
        headline += (
            f"stays connected in {draws}, and λ₂ goes from {intact:.4g} to {row['lambda2']:.4g} on average."
        )
    if row["first_order_error"] is not None:
        predicted, true = (
            _percent(max(1 - row[name] / intact, 0)) for name in ("lambda2_first_order", "lambda2")
        )
        headline += f" First order predicts that λ₂ loses {predicted}; it loses {true}."
    spread = [
        {"quantity": meaning.removeprefix("the number of "), "mean": row[name], "mean_se": row[f"{name}_se"]}
        | {
            title: row[f"{name}_{level}"]
            for title, level in (("5%", "q05"), ("median", "median"), ("95%", "q95"))
        }
        for name, meaning in WITH_QUANTILES.items()
    ]
    comparison = [
        {"λ₂": title, "mean": row[name], "mean_se": row[f"{name}_se"]}
        | {"sd": row[f"{name}_sd"], "sd_se": row[f"{name}_sd_se"]}
        for title, name in (("first order", "lambda2_first_order"), ("simulated", "lambda2"))
    ]
    tables = {
        "After the failures": pa.Table.from_pylist(spread),
        "First order beside the truth": pa.Table.from_pylist(comparison),
    }
    if len(run.summary) > 1:
        tables["Components"] = _select(run.summary.slice(0, 10), "component", "nodes", *_MAIN[:3])
    return headline, tables


def _many_cells(
    run: "Run", largest: pa.Table, rows: list[Row], subject: str
) -> tuple[str, dict[str, pa.Table]]:
    low, high = (_percent(pick(row["disconnected"] for row in rows)) for pick in (min, max))
    share = low if low == high else f"{low} to {high}"
    headline = f"Over {len(largest):,} settings, the {subject} falls apart in {share} of the draws."
    tables = {
        "After the failures": _select(largest, *run.varying, *_MAIN[:3]),
        "First order beside the truth": _select(largest, *run.varying, *_MAIN[3:], "first_order_error"),
    }
    limits = accuracy_limits(run)
    if limits:
        tables["The failure rate at which first order stops being accurate"] = pa.Table.from_pylist(
            [limit.others | {k: v for k, v in vars(limit).items() if k != "others"} for limit in limits]
        )
    if len(limits) == 1:
        return f"{limits[0].in_words()} {headline}", tables
    accurate = sum(bool(row["first_order_accurate"]) for row in rows)
    return f"{headline} First order is accurate in {accurate:,} of the settings.", tables


def _select(table: pa.Table, *names: str) -> pa.Table:
    """These columns, each with its standard error."""
    return table.select(
        [each for name in names for each in (name, f"{name}_se") if each in table.column_names]
    )


def _percent(share: float) -> str:
    """Three digits, or more where those would round to 100%."""
    return f"{100 * share:.{6 if 0.999 < share < 1 else 3}g}%" if share > 1e-6 else "0%"
