"""The figures of `edge-scores`. Those of edges show the first cell's largest component, in its first draw."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from graphpert.engine.study import Arrays, Rows
from graphpert.report.network import draw_network
from graphpert.report.plots import BLUE, GREY, VERMILION, Plot, new_plot, sweep
from graphpert.studies.graphs import is_random

if TYPE_CHECKING:
    from graphpert.engine.results import Run

_COLUMNS = ("centrality", "first_order_loss", "loss", "bridge", "lambda2")
_MOST_DRAWN = 2_000_000
_SMALLEST = 1e-9  # of λ₂


def figures(run: "Run") -> Iterator[Plot]:
    cell = run.cells[0]
    if len(run.cells) > 1:
        yield from _sweeps(run)
    drawing = run.prepared(cell)["drawing"]
    edges = _first_rows(run.rows(cell), len(drawing["source"]))
    if not edges:
        return
    whole = run.summary["components"][0].as_py() == 1
    subject = "the network" if whole else "the largest component"
    subject += " in the first draw" * is_random(cell.params.graph) + " of the first cell" * (
        len(run.cells) > 1
    )
    yield from _maps(drawing, edges, subject, cell.params.clusters, cell.params.exact)
    if cell.params.exact:
        yield _against_first_order(edges, subject)


def _first_rows(rows: Rows, count: int) -> Arrays:
    """The first `count` rows, or nothing if an unfinished run lacks some."""
    batches, missing = [], count
    for batch in rows.batches("edges", _COLUMNS) if count else ():
        batches.append(batch.slice(0, missing))
        if not (missing := missing - len(batches[-1])):
            return {name: np.concatenate([part[name].to_numpy() for part in batches]) for name in _COLUMNS}
    return {}


def _maps(drawing: Arrays, edges: Arrays, subject: str, clusters: int, exact: bool) -> Iterator[Plot]:
    source, target, positions = drawing["source"], drawing["target"], drawing.get("positions")
    if len(source) > _MOST_DRAWN and positions is None:
        return
    maps = [("centrality-map", f"Perturbation centrality of each edge of {subject}.", edges["centrality"])]
    labels = [f"Centrality p_K, K = {clusters}"]
    if exact and not edges["bridge"].all():
        caption = f"The share of λ₂ that {subject} loses with each edge."
        caption += " Bridges, which lose all of it, are grey." * bool(edges["bridge"].any())
        maps.append(
            ("loss-map", caption, np.where(edges["bridge"], np.nan, edges["loss"] / edges["lambda2"]))
        )
        labels.append("Exact loss, as a fraction of λ₂")
    for (name, caption, values), label in zip(maps, labels, strict=True):
        plot, axes = new_plot(name, caption)
        nodes = int(target.max()) + 1
        # A wider scale would give the bulk of unimportant edges loud colours too.
        shown = np.maximum(values, np.nanmax(values) / 300)
        positions = draw_network(
            axes, nodes, source, target, positions=positions, edge_values=shown, label=label, log=True
        )
        if "positions" not in drawing:
            axes.set_axis_off()
        yield plot


def _against_first_order(edges: Arrays, subject: str) -> Plot:
    plot, axes = new_plot(
        "exact-against-first-order",
        f"Each edge of {subject}. The higher above the line, the more first order understates its loss. "
        "Losses below a billionth of λ₂ are drawn at that value.",
        "First-order loss, as a fraction of λ₂",
        "Exact loss, as a fraction of λ₂",
    )
    x, y = (np.maximum(edges[name] / edges["lambda2"], _SMALLEST) for name in ("first_order_loss", "loss"))
    low = min(x.min(), 0.1) / 2
    axes.plot([low, 1.5], [low, 1.5], color=GREY, linewidth=1, label="First order is exact")
    for label, among, colour, marker in (
        ("Other links", ~edges["bridge"], BLUE, "o"),
        ("Bridges", edges["bridge"], VERMILION, "^"),
    ):
        # Points that would coincide are drawn once.
        spot = (np.log(np.column_stack([x[among], y[among]])) * (400 / np.log(low))).astype(np.int64) @ (
            1000,
            1,
        )
        shown = np.flatnonzero(among)[np.unique(spot, return_index=True)[1]]
        if len(shown):
            size = float(np.clip(150 / len(x) ** 0.5, 2, 5))
            axes.plot(
                x[shown],
                y[shown],
                marker,
                color=colour,
                markersize=size,
                markeredgewidth=0,
                alpha=0.7,
                label=label,
            )
    axes.set(xscale="log", yscale="log")
    axes.legend(loc="lower right")
    return plot


def _sweeps(run: "Run") -> Iterator[Plot]:
    exact = run.summary["highest_loss"].null_count < len(run.summary)
    for name, label in (
        ("lambda2", "λ₂"),
        ("highest_loss" if exact else "highest_first_order_loss", "Highest loss, as a fraction of λ₂"),
    ):
        if run.summary[name].null_count < len(run.summary):
            caption = f"{label}, in each cell's largest component." + " Bridges are left out." * (
                name != "lambda2"
            )
            plot, axes = new_plot(name.replace("_", "-"), caption, ylabel=label)
            sweep(axes, run.summary, name, run.varying)
            yield plot
