"""The figures of `signal-recovery`. All but the gains show the first cell."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphpert.perturbation.signals.trials import ESTIMATORS
from graphpert.report.network import draw_network
from graphpert.report.plots import BLACK, BLUE, ORANGE, VERMILION, Plot, new_plot, sweep
from graphpert.studies.stored import unpack_tables

if TYPE_CHECKING:
    from graphpert.engine.results import Run

_FREQUENCIES = 40


def figures(run: "Run") -> Iterator[Plot]:
    cell, prepared = run.cells[0], run.prepared(run.cells[0])
    applied, drawing = unpack_tables(prepared["applied"]), prepared["drawing"]
    nodes, shown = applied["nodes"], max(_FREQUENCIES, 3 * cell.params.bandwidth)
    which = " (first cell)" * (len(run.cells) > 1)

    yield from _gains(run)

    # The deleted edges are drawn once more, after all the others, and marked.
    source, target = (np.append(drawing[end], applied["deleted"][end]) for end in ("source", "target"))
    deleted = {f"deleted ({len(applied['deleted']):,})": np.arange(len(drawing["source"]), len(source))}
    plot, axes = new_plot("signal", f"The first signal on the graph, and the deleted edges{which}.")
    positions = draw_network(
        axes,
        len(nodes),
        source,
        target,
        positions=drawing.get("positions"),
        node_values=applied["first_signal"]["value"].to_numpy(),
        marked_edges=deleted,
        label="Signal",
    )
    yield plot
    yield _spectrum(applied["spectrum"], shown, which)
    yield _masks(applied["filter"].slice(0, shown), which)

    caption = (
        f"How often each node stays in its cluster under failures{which}. Marked edges join two clusters."
    )
    plot, axes = new_plot("stability", caption)
    cluster = nodes["cluster"].fill_null(-1).to_numpy()
    draw_network(
        axes,
        len(nodes),
        drawing["source"],
        drawing["target"],
        positions=positions,
        node_values=nodes["stability"].to_numpy(),
        marked_edges={"between clusters": cluster[drawing["source"]] != cluster[drawing["target"]]},
        label="Stability",
    )
    if "positions" not in drawing:
        axes.set_axis_off()
    yield plot


def _gains(run: "Run") -> Iterator[Plot]:
    """One figure, or one for each estimator where several parameters vary."""
    summary = run.summary
    parts = {"gains": summary}
    if len(run.varying) > 1:
        parts = {f"{name}_gain": summary.filter(pc.field("estimator") == name) for name in ESTIMATORS}
    for name, table in parts.items():
        subject = "each robust estimator" if len(parts) == 1 else f"the robust {name.removesuffix('_gain')}"
        caption = f"The share of the nominal error that {subject} saves, with two standard errors."
        plot, axes = new_plot(
            name, caption, ylabel=f"{name.replace('_', ' ').capitalize()}: 1 − robust / nominal error"
        )
        curves = sweep(axes, table, "gain", run.varying, by=["estimator"] if len(parts) == 1 else [])
        (axes.axhline if curves else axes.axvline)(0, color=BLACK, linewidth=0.6)
        yield plot


def _spectrum(table: pa.Table, shown: int, which: str) -> Plot:
    first = table.slice(0, min(shown, table["index"].to_numpy().max()))
    index = first["index"].to_numpy()
    before, predicted, exact = (
        np.abs(first[f"{name}coefficient"]) for name in ("", "first_order_", "exact_")
    )
    caption = f"That signal's Fourier coefficients on the intact graph and after the deletions{which}."
    plot, upper = new_plot("spectrum", caption)
    plot.figure.delaxes(upper)
    upper, lower = plot.figure.subplots(2)
    upper.bar(index, before, color=BLUE, label="intact graph")
    lower.bar(index, exact, color=ORANGE, label="after the deletions, exact")
    lower.plot(index, predicted, "x", color=BLACK, markersize=4, label="first order")
    constant = int(
        before[0] > 3 * before[1:].max(initial=0) > 1e-9 * before[0]
    )  # a large mean hides the rest
    top = 1.15 * max(before[constant:].max(), exact[constant:].max()) or 1
    for axes in (upper, lower):
        axes.set(xlabel="Frequency index", ylabel="|Coefficient|", xlim=(0, len(index) + 1), ylim=(0, top))
        axes.locator_params(axis="x", integer=True)
        axes.legend(loc="upper right")
    return plot


def _masks(table: pa.Table, which: str) -> Plot:
    caption = (
        f"The low-pass filter's masks{which}. Failures blur the band's edge, and the robust mask follows."
    )
    plot, axes = new_plot("filter", caption, "Frequency index", "Gain of the filter")
    axes.step(table["index"], table["mask_nominal"], where="mid", color=BLUE, label="nominal")
    axes.plot(table["index"], table["mask"], "o", color=VERMILION, markersize=4, label="robust")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    return plot
