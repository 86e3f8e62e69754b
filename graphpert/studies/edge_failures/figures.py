"""The figures of `edge-failures`. All concern the largest component."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from graphpert.engine.cells import describe
from graphpert.engine.study import Rows
from graphpert.graph.core import Floats
from graphpert.report.plots import BLACK, BLUE, GREEN, GREY, VERMILION, Plot, band, new_plot, sweep
from graphpert.studies.edge_failures.answer import accuracy_limits, largest_component

if TYPE_CHECKING:
    from graphpert.engine.results import Run

_MOST_DRAWS = 100_000
_CURVES = (
    ("lambda2", "simulated", BLUE, "-"),
    ("lambda2_largest", "simulated, largest part", GREEN, "-."),
    ("lambda2_first_order", "first order", VERMILION, "--"),
)
_BANDS = "Bands are two standard errors."


def figures(run: "Run") -> Iterator[Plot]:
    summary = largest_component(run.summary)
    if not (shown := [row for row in summary.to_pylist() if row["replicates"]]):
        return
    cell = run.find_cell(shown[len(shown) // 2]["cell"])
    where = f", for {describe(cell.varying)}" if len(shown) > 1 else ""
    draws = _first_draws(run.rows(cell))
    yield _distribution(draws, where)
    if draws["nodes_cut_off"].any():
        yield _cut_off(draws["nodes_cut_off"], where)
    if cell.params.clusters:
        eigenvalues = largest_component(run.result("eigenvalues"))
        yield _eigenvalues(
            eigenvalues.filter([each == cell.id for each in eigenvalues["cell"].to_pylist()]), where
        )
    if len(shown) > 1:
        yield from _sweeps(run, summary)


def _first_draws(rows: Rows) -> dict[str, Floats]:
    names = ["component", "nodes_cut_off", "lambda2_intact", *(curve[0] for curve in _CURVES)]
    batches = []
    for batch in rows.batches("replicates", names):
        batches.append(largest_component(batch))
        if sum(map(len, batches)) >= _MOST_DRAWS:
            break
    return {name: pa.concat_tables(batches)[name].to_numpy() for name in names}


def _distribution(draws: dict[str, Floats], where: str) -> Plot:
    caption = f"The distribution of λ₂ under failures{where}. A step at 0 is the share of disconnected draws."
    plot, axes = new_plot("lambda2-distribution", caption, "λ₂", "share of draws at or below")
    levels = np.linspace(0, 1, 1001)
    for name, label, color, style in _CURVES:
        values = draws[name][~np.isnan(draws[name])]
        if len(values) and (name != "lambda2_largest" or draws["nodes_cut_off"].any()):
            steps = np.quantile(values, levels, method="inverted_cdf")
            axes.plot(steps, levels, style, color=color, label=label)
    intact = draws["lambda2_intact"]
    axes.axvline(
        intact.mean(), color=GREY, linestyle=":", label="intact, mean" if np.ptp(intact) else "intact"
    )
    # A part that breaks away may have a far higher λ₂, which would squeeze the other curves.
    right = 1.2 * max(intact.max(), np.quantile(draws["lambda2_largest"], 0.75))
    if axes.get_xlim()[1] > right:
        axes.set_xlim(-0.04 * right, right)
    axes.locator_params(axis="x", nbins=6)
    axes.legend()
    return plot


def _cut_off(counts: Floats, where: str) -> Plot:
    caption = f"How often at least so many nodes are cut off from the largest part{where}."
    plot, axes = new_plot("nodes-cut-off", caption, "nodes cut off", "share of draws with at least so many")
    values, times = np.unique(counts, return_counts=True)
    tail = np.cumsum(times[::-1])[::-1] / len(counts)
    axes.step(values, tail, where="pre", marker="o" if len(values) <= 25 else "", markersize=4)
    axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return plot


def _eigenvalues(table: pa.Table, where: str) -> Plot:
    caption = f"The means of the lowest eigenvalues under failures{where}. {_BANDS}"
    plot, axes = new_plot("eigenvalues", caption, "index i", "λᵢ")
    band(
        axes, table["index"].to_numpy(), table["intact"].to_numpy(), label="intact", color=GREY, linestyle=":"
    )
    _beside(axes, table, "index", ("simulated", "largest", "first_order"))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return plot


def _beside(axes: Axes, table: pa.Table, x: str, names: tuple[str, ...]) -> None:
    """The truth, the largest part and first order, whose columns have these names."""
    table = table.sort_by(x)
    for name, (_, label, color, style) in zip(names, _CURVES, strict=True):
        y, se = table[name].to_numpy(), np.nan_to_num(table[f"{name}_se"].to_numpy())
        band(axes, table[x].to_numpy(), y, se, label, color=color, linestyle=style)
    axes.legend()


def _sweeps(run: "Run", summary: pa.Table) -> Iterator[Plot]:
    plot, axes = new_plot("lambda2-mean", f"The mean of λ₂ under failures. {_BANDS}", ylabel="mean λ₂")
    if run.varying == ["probability"] and pa.types.is_floating(summary["probability"].type):
        axes.set_xlabel("probability of failure")
        _beside(axes, summary, "probability", tuple(curve[0] for curve in _CURVES))
    else:
        sweep(axes, summary, "lambda2", run.varying)
    yield plot

    if summary["first_order_error"].null_count < len(summary):
        caption = f"How far first order overstates λ₂. It counts as accurate up to the dotted line. {_BANDS}"
        plot, axes = new_plot("first-order-error", caption, ylabel="mean error, as a share of the intact λ₂")
        x = sweep(axes, summary, "first_order_error", run.varying)
        for tolerance in {cell.params.tolerance for cell in run.cells}:
            (axes.axhline if x else axes.axvline)(tolerance, color=GREY, linestyle=":")
        for limit in accuracy_limits(run)[:14] if x == "probability" else ():
            axes.plot(limit.crossing or np.nan, limit.tolerance, "x", color=BLACK)
        yield plot

    for name, label in (
        ("disconnected", "probability of disconnection"),
        ("drift", "mean drift of the eigenvectors"),
        ("clustering_change", "mean share of nodes that change cluster"),
    ):
        if any(summary[name].to_pylist()):
            plot, axes = new_plot(name.replace("_", "-"), f"The {label}. {_BANDS}", ylabel=label)
            sweep(axes, summary, name, run.varying)
            yield plot
