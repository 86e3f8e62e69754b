"""The figures of `local-clustering`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphpert.engine.cells import describe
from graphpert.engine.study import Cell
from graphpert.report.network import draw_network
from graphpert.report.plots import (
    BLACK,
    BLUE,
    COLORS,
    GREY,
    MARKERS,
    ORANGE,
    VERMILION,
    Plot,
    band,
    new_plot,
    sweep,
)
from graphpert.studies.local_clustering.answer import METHOD_NAMES, overall
from graphpert.studies.local_clustering.tables import DIFFUSION

if TYPE_CHECKING:
    from graphpert.engine.results import Run

_AXIS_NAMES = {
    "attributes.strength": "attribute strength a, where μ̂ = a·√(ln n)",
    "attributes.separation": "distance μ̂ between the classes' means",
    "alpha": "mass α, in multiples of the target's capacity",
}
_MOST_CLASSES, _MOST_POINTS = 40, 5000


def figures(run: "Run") -> Iterator[Plot]:
    totals, cell = overall(run), run.cells[-1]
    scored = totals["f1"].null_count < len(totals)
    if len(run.cells) > 1 or (len(totals) > 1 and totals["f1_se"].null_count < len(totals)):
        yield _against_parameters(run, totals, scored)
    if len(run.cells) == 1 and scored and not cell.params.simulated:
        yield from _by_class(run.summary.filter(pc.field("label").is_valid()))
    yield from _false_positives(totals)
    if len(run.cells) == 1 and totals["clusters"][0].as_py() > 4:
        yield _profile(run, cell)
    yield from _pictures(run, cell)


def _against_parameters(run: "Run", totals: pa.Table, scored: bool) -> Plot:
    what = "F1 against the seed's class" if scored else "conductance"
    plot, axes = new_plot("recovery", f"Mean {what}, with two standard errors.", ylabel=f"mean {what}")
    along = sweep(axes, totals, "f1" if scored else "conductance", run.varying, by=["method"])
    if along:
        axes.set(xlabel=_AXIS_NAMES.get(along, along), ylim=(-0.02, 1.02))
    return plot


def _by_class(classes: pa.Table) -> Iterator[Plot]:
    rows = classes.to_pylist()
    labels = list(dict.fromkeys(row["label"] for row in rows))
    if len(labels) < 2:
        return
    shown, methods = labels[:_MOST_CLASSES], list(dict.fromkeys(row["method"] for row in rows))
    caption = "Mean F1 over each class's seeds, with two standard errors."
    if len(shown) < len(labels):
        caption += f" The first {len(shown)} of {len(labels):,} classes are shown."
    plot, axes = new_plot("classes", caption, "class", "mean F1")
    for number, method in enumerate(methods):
        own = [row for row in rows if row["method"] == method and row["label"] in shown]
        x = [shown.index(row["label"]) + 0.12 * (number - (len(methods) - 1) / 2) for row in own]
        errors = [2 * (row["f1_se"] or 0) for row in own]
        style = {"fmt": MARKERS[number], "color": COLORS[number], "markersize": 4, "label": method}
        axes.errorbar(x, [row["f1"] for row in own], errors, **style)
    upright = sum(map(len, shown)) > 45
    axes.set_xticks(range(len(shown)), [label[:16] for label in shown], rotation=90 * upright)
    axes.set_ylim(-0.02, 1.02)
    if len(methods) > 1:
        plot.figure.legend(loc="outside upper center", ncols=len(methods), columnspacing=0.6, handletextpad=0)
    yield plot


def _false_positives(totals: pa.Table) -> Iterator[Plot]:
    rows = totals.filter((pc.field("method") == DIFFUSION) & (pc.field("eta") > 0)).sort_by("eta").to_pydict()
    if len(set(rows["eta"])) < 2:
        return
    plot, axes = new_plot(
        "false_positives",
        "Members outside the target K, beside the paper's bound. The bound is for a mass that just recovers K.",
        "η, the share of a target node's weight that stays in the target",
        "false positives",
    )
    axes.plot(rows["eta"], rows["false_positive_bound"], "--", color=GREY, label="(1/η² − 1)·|K|")
    band(axes, rows["eta"], rows["false_positives"], rows["false_positives_se"], "simulated", color=BLUE)
    axes.set_yscale("symlog", linthresh=1)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.legend()
    yield plot


def _profile(run: "Run", cell: Cell[Any]) -> Plot:
    batch = next(run.rows(cell).batches("clusters", ["method", "size", "conductance"]))
    rows = batch.filter(pc.field("method") == DIFFUSION).drop_null().slice(0, _MOST_POINTS)
    caption = f"The clusters of {len(rows):,} seeds. Those of low conductance are well cut off from the rest."
    plot, axes = new_plot("profile", caption, "members", "conductance")
    axes.scatter(rows["size"], rows["conductance"], s=16, alpha=0.5, linewidths=0)
    axes.set(xscale="log", ylim=(-0.02, 1.02))
    return plot


def _pictures(run: "Run", cell: Cell[Any]) -> Iterator[Plot]:
    table = run.rows(cell).read("surroundings").combine_chunks()
    if not len(table):
        return
    nodes, neighbours = table["node"], table["neighbours"]
    source = pc.list_parent_indices(neighbours).to_numpy()
    target = pc.index_in(pc.list_flatten(neighbours), nodes).to_numpy()
    positions = None if table["x"].null_count else np.column_stack((table["x"], table["y"]))
    is_seed, found_by = table["is_seed"].to_numpy(), table["found_by"].to_pylist()
    compared = positions is not None and "no-attributes" in cell.params.baselines
    for method in (DIFFUSION, "no-attributes")[: 1 + compared]:
        member = np.array([method in methods for methods in found_by])
        groups = {"member": member}
        if not table["in_class"].null_count:
            inside = table["in_class"].to_numpy()
            groups = {"member, in the class": member & inside, "member, not in it": member & ~inside}
            groups["missed"] = ~member & inside
        caption = f"What {METHOD_NAMES[method]} finds around node {nodes[int(is_seed.argmax())]}"
        caption += f" ({describe(cell.varying)})" if cell.varying else ""
        plot, axes = new_plot(
            "cluster" if method == DIFFUSION else "cluster_without_attributes",
            f"{caption}. Other nodes are grey. Of a large cluster, only the leading members are drawn.",
        )
        x, y = draw_network(axes, len(table), source, target, positions=positions).T
        area = float(np.clip(12_000 / len(table), 6, 50))
        for (name, shown), color, marker in zip(
            groups.items(), (BLUE, VERMILION, ORANGE), "osD", strict=False
        ):
            if shown.any():
                axes.scatter(
                    x[shown], y[shown], s=area, color=color, marker=marker, linewidths=0, zorder=4, label=name
                )
        axes.scatter(
            x[is_seed], y[is_seed], s=160, color=BLACK, marker="*", edgecolors="white", zorder=5, label="seed"
        )
        plot.figure.legend(loc="outside upper center", ncols=4, frameon=False, handletextpad=0)
        yield plot
