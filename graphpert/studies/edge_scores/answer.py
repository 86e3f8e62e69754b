"""The finding of `edge-scores`, in words and short tables."""

from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from graphpert.engine.study import Answer
from graphpert.report.text import format_estimate
from graphpert.studies.graphs import is_random

if TYPE_CHECKING:
    from graphpert.engine.results import Run

_MEANS = ("lambda2", "bridges", "highest_centrality", "highest_loss", "highest_first_order_loss")


def answer(run: "Run") -> Answer:
    cell, summary = run.cells[0], run.summary
    params, row, random = cell.params, summary.slice(0, 1).to_pylist()[0], is_random(cell.params.graph)
    worst = run.result("worst")
    worst = worst.filter(pc.equal(worst["cell"], cell.id))
    leaders = {
        name: worst.filter(pc.equal(worst["ranking"], name)) for name in ("bridges", "others", "centrality")
    }

    tables, notes = {}, []
    if random or len(summary) > 1:
        means = [name + end for name in _MEANS for end in ("", "_se")]
        tables["The largest component" + ", on average" * random] = summary.select([*run.varying, *means])
        notes.append("The highest losses are fractions of λ₂, and leave out the bridges.")
    where = " of the first draw" if random else " of the first cell" if len(summary) > 1 else ""
    ends = (
        ["component", "source", "target"]
        if pc.any(pc.greater(worst["component"], 0)).as_py()
        else ["source", "target"]
    )
    others = leaders["others"].append_column("share_of_lambda2", _share(leaders["others"], params.exact))
    tables |= {
        f"Worst bridges{where}": leaders["bridges"].select(
            [*ends, "nodes_cut_off", "loss", "first_order_loss"]
        ),
        f"Worst other links{where}": others.select(
            [*ends, "loss", "share_of_lambda2", "first_order_loss", "centrality"]
        ),
    }
    if params.clusters != 2:
        tables[f"Highest centrality{where}"] = leaders["centrality"].select(
            [*ends, "centrality", "loss", "bridge"]
        )

    if row["lambda2"] is None:
        headline = "No draw has any edges."
    else:
        headline = _of_draws(row) if random else _of_graph(row, leaders, params.exact)
    if len(summary) > 1:
        headline = f"In the first of {len(summary):,} cells: {headline[0].lower()}{headline[1:]}"
    return Answer(headline, tables, notes + _notes(row, summary, params))


def _share(edges: pa.Table, exact: bool) -> pa.ChunkedArray:
    return pc.divide(edges["loss" if exact else "first_order_loss"], edges["lambda2"])


def _of_graph(row: dict[str, Any], leaders: dict[str, pa.Table], exact: bool) -> str:
    bridge, other = (
        next((edge for edge in leaders[name].to_pylist() if edge["component"] == 0), None)
        for name in ("bridges", "others")
    )
    subject = (
        "The network"
        if row["components"] == 1
        else f"The largest of {row['components']:,.0f} components with edges"
    )
    text = f"{subject} has λ₂ = {row['lambda2']:.6g} and {_count(row['bridges'], 'bridge')}."
    if bridge:
        text += f" Losing the bridge {_name(bridge)} cuts off {_count(bridge['nodes_cut_off'], 'node')}."
    if other:
        predicted = _percent(other["first_order_loss"] / other["lambda2"])
        text += f" The worst {'other ' * bool(bridge)}link is {_name(other)}: without "
        text += "it" if other["circuits"] == 1 else "its strongest circuit"
        if exact:
            text += f" λ₂ falls by {_percent(other['loss'] / other['lambda2'])}, where first order says {predicted}."
        else:
            text += f" λ₂ falls by {predicted} to first order."
    return text


def _of_draws(row: dict[str, Any]) -> str:
    lambda2, bridges = (format_estimate(row[name], row[f"{name}_se"]) for name in ("lambda2", "bridges"))
    text = (
        f"Over {_count(row['replicates'], 'draw')}, the largest component has on average λ₂ = {lambda2} and "
    )
    text += f"{bridges} bridges." if row["bridges"] else "no bridges."
    exact, predicted = row["highest_loss"], row["highest_first_order_loss"]
    if predicted is None:
        return text
    text += f" Its worst {'other ' * bool(row['bridges'])}link carries "
    if exact is None:
        return f"{text}{_percent(predicted)} of λ₂ to first order."
    return f"{text}{_percent(exact)} of λ₂, where first order's worst carries {_percent(predicted)}."


def _notes(row: dict[str, Any], summary: pa.Table, params: Any) -> list[str]:
    notes = []
    if row["suggested_clusters"] not in (None, params.clusters):
        notes.append(
            f"The eigengap suggests {row['suggested_clusters']} clusters; the centrality is for {params.clusters}."
        )
    if loose := pc.sum(summary["loose_edges"]).as_py():
        notes.append(
            f"For {_count(loose, 'edge')}, `loss_error` is above 1e-6·λ₂. The {params.top:,} highest losses were "
            "refined first; raise `top` to refine more."
        )
    if not params.exact:
        notes.append(
            "First order understates losses, most of all in sparse networks; the exact ones were not asked for."
        )
    return notes


def _name(edge: dict[str, Any]) -> str:
    return f"{edge['source']}–{edge['target']}"


def _count(number: float, noun: str) -> str:
    return f"no {noun}s" if not number else f"{number:,.0f} {noun}{'s' * (number != 1)}"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
