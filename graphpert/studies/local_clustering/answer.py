"""The finding of a `local-clustering` run."""

from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from graphpert.diffusion.clusterer import IGNORED_ATTRIBUTES
from graphpert.engine.cells import describe
from graphpert.engine.study import Answer
from graphpert.studies.local_clustering.tables import DIFFUSION, OK

if TYPE_CHECKING:
    from graphpert.engine.results import Run

METHOD_NAMES = {
    DIFFUSION: "flow diffusion",
    "no-attributes": "diffusion without attributes",
    "pagerank": "local PageRank",
    "spectral": "spectral clustering",
    "classifier": "a classifier on the attributes",
}
_RECOVERY = ["precision", "precision_se", "recall", "recall_se", "f1", "f1_se"]
_SHAPE = ["size", "size_se", "conductance", "conductance_se"]


def overall(run: "Run") -> pa.Table:
    """The summary's rows for all seeds."""
    return run.summary.filter(pc.field("label").is_null())


def answer(run: "Run") -> Answer:
    totals = overall(run)
    own = totals.filter(pc.field("method") == DIFFUSION).to_pylist()
    scored = any(row["f1"] is not None for row in own)
    measures = [*_RECOVERY, *_SHAPE[:2]] if scored else _SHAPE
    if any(row["eta"] is not None for row in own):
        measures = ["f1", "f1_se", "false_positives", "false_positives_se", "eta", "false_positive_bound"]
    tables = {}
    if len(totals) > 1 or own[0]["clusters"] > (1 if scored else 10):
        tables["Mean over the seeds"] = totals.select([*run.varying, "method", *measures])
    if len(own) > 1:
        return Answer(_across_cells(run, own, scored), tables, _notes(run, own))
    first = run.result("first_clusters")
    classes = run.summary.filter((pc.field("method") == DIFFUSION) & pc.field("label").is_valid())
    params = run.cells[0].params
    if params.nodes or params.nodes_from:
        shown = [
            "seed_node",
            "size",
            "conductance",
            "f1",
            "first_members",
            *["status"] * bool(own[0]["failed"]),
        ]
        tables["Clusters"] = first.select(shown)
    if len(classes) > 1 and not params.simulated:
        tables["By class"] = classes.select(["label", "clusters", *_RECOVERY])
    headline = _one_cell(own[0], first.filter(pc.field("status") == OK).to_pylist(), params.together)
    others = [
        f"{METHOD_NAMES[row['method']]} {_f1(row)}" for row in totals.to_pylist()[1:] if row["f1"] is not None
    ]
    if others:
        headline += f" For comparison: {'; '.join(others)}."
    return Answer(headline, tables, _notes(run, own))


def _f1(row: dict[str, Any]) -> str:
    return f"{row['f1']:.3f}" + (f" ± {row['f1_se']:.3f}" if row.get("f1_se") is not None else "")


def _one_cell(total: dict[str, Any], first: list[dict[str, Any]], together: bool) -> str:
    if not first:
        return "No seed has a cluster."
    if total["clusters"] == 1:
        around = f"node {first[0]['seed_node']}" + " and the other seeds" * together
        size = f"{first[0]['size']:,} node" + "s" * (first[0]["size"] != 1)
        text = f"The cluster of {around} has {size} and conductance {total['conductance']:.3g}."
        return text if total["f1"] is None else f"{text} Against the seed's class, its F1 is {_f1(total)}."
    text = (
        f"The {total['clusters']:,} clusters have {total['size']:,.0f} nodes and "
        f"conductance {total['conductance']:.3g} on average."
    )
    return (
        text if total["f1"] is None else f"{text} Against their seeds' classes, the mean F1 is {_f1(total)}."
    )


def _across_cells(run: "Run", own: list[dict[str, Any]], scored: bool) -> str:
    name, measure = ("F1", "f1") if scored else ("conductance", "conductance")
    rows = sorted((row for row in own if row[measure] is not None), key=lambda row: row[measure])
    if not rows:
        return "No seed has a cluster."
    low, high = (
        f"{row[measure]:.3f} ({describe({key: row[key] for key in run.varying if row[key] is not None})})"
        for row in (rows[0], rows[-1])
    )
    return f"Flow diffusion's mean {name} " + (
        f"ranges from {low} to {high}." if low != high else f"is {low}."
    )


def _notes(run: "Run", own: list[dict[str, Any]]) -> list[str]:
    notes = []
    if failed := sum(row["failed"] for row in own):
        notes.append(
            f"Seeds without a cluster: {failed:,}. The `status` column of the `clusters` table says why."
        )
    with_attributes = {cell.id for cell in run.cells if cell.params.attributes}
    shares = [row["attributes_used"] for row in own if row["cell"] in with_attributes and row["clusters"]]
    if shares and min(shares) < 1:
        notes.append(IGNORED_ATTRIBUTES if max(shares) == 0 else f"In some draws: {IGNORED_ATTRIBUTES}")
    if any(row["eta"] is not None for row in own):
        notes.append(
            "η is the share of a target node's expected weight that stays in the target K. "
            "The paper bounds the false positives by a constant times (1/η² − 1)·|K|; here the constant is 1."
        )
    if not run.cells[0].params.simulated:
        notes.append("The `members` table lists every cluster's members, by rank.")
    return notes
