"""What the optional analyses add to the answer and to the figures."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from graphpert.engine.study import Answer
from graphpert.report.text import format_value
from graphpert.studies.edge_analyses.tables import RESULTS
from graphpert.studies.graphs import is_random

if TYPE_CHECKING:
    from graphpert.engine.results import Run
    from graphpert.report.plots import Plot

Finding = tuple[str, dict[str, pa.Table]]

_TOPS = (1, 2, 5, 10, 20, 50)
_SHOWN = 10


def extend_answer(answer: Answer, run: "Run") -> Answer:
    """`answer` with a sentence and a table for each analysis of the first cell."""
    params = run.cells[0].params
    asked = (
        (params.betweenness, _agreement),
        (params.partition, _partition),
        (params.cut, _cut),
        (params.add or params.candidates, _additions),
        (params.remove, _deletions),
        (any(params.edits), _changes),
    )
    findings = [describe(run, params) for wanted, describe in asked if wanted]
    if not findings:
        return answer
    notes = list(answer.notes)
    if len(run.cells) > 1:
        notes.append("The further analyses shown are the first cell's; the result tables hold every cell's.")
    if is_random(params.graph):
        notes.append(
            "Agreement is averaged over the model's first draws; other analyses show the first draw."
        )
    tables = {title: table for _, found in findings for title, table in found.items() if len(table)}
    headline = " ".join([answer.headline, *(sentence for sentence, _ in findings if sentence)])
    return Answer(headline, {**tables, **answer.tables}, notes)


def _first(run: "Run", name: str) -> pa.Table:
    """The first cell's rows of a result, and of those the first draw's."""
    table, cell = run.result(name), run.cells[0]
    table = table.filter(pc.equal(table["cell"], cell.id))
    for key in cell.varying:  # cells that differ only in these analyses share their id
        if key.split(".")[0] in cell.params.reduce_only:
            first = run.summary[key][0]
            table = table.filter(pa.array([value == first for value in table[key]], pa.bool_()))
    table = table.select(RESULTS[name].names)
    if "replicate" not in table.column_names:
        return table
    return table.filter(pc.equal(table["replicate"], 0)).drop_columns("replicate")


def _agreement(run: "Run", params: Any) -> Finding:
    table = _first(run, "agreement")
    if not len(table):
        return "", {}
    curves: dict[int, dict[str, Any]] = {}
    for row in table.to_pylist():
        curves.setdefault(row["top"], {"top": row["top"]}).update(
            {row["measure"]: row["rho"], f"{row['measure']}_se": row["rho_se"] or None}
        )
    row = curves[min(20, max(curves))]
    sentence = (
        f"Over the top {row['top']} edges, centrality agrees with current-flow betweenness at "
        f"ρ = {row['current-flow']:.3f} and with shortest-path betweenness at {row['shortest-path']:.3f}."
    )
    shown = [row for top, row in curves.items() if top in (*_TOPS[2:], 500, max(curves))]
    return sentence, {"Agreement ρ with betweenness": pa.Table.from_pylist(shown)}


def _partition(run: "Run", params: Any) -> Finding:
    table = _first(run, "partition")
    if not len(table):
        return "", {}
    row = {name: format_value(value) for name, value in table.to_pylist()[0].items()}
    sentence = (
        f"The spectral clusters have {row['sizes']} nodes and a RatioCut of {row['ratio_cut']} (no partition has "
        f"less than {row['ratio_cut_bound']}). Conductance is between {row['conductance_lower']} and "
        f"{row['conductance_upper']}."
    )
    return sentence, {}


def _cut(run: "Run", params: Any) -> Finding:
    table, (source, target) = _first(run, "cut"), params.cut
    if not len(table):
        return f"No path joins {source} and {target}, so the maximum flow is 0.", {}
    flow = format_value(float(table["weight"].to_numpy().sum()))
    sentence = f"The maximum flow from {source} to {target} is {flow}, through a cut of {_edges(len(table))}."
    return sentence, {"Minimum cut": table}


def _additions(run: "Run", params: Any) -> Finding:
    gains, plan = _first(run, "gains").drop_columns("gain_error"), _first(run, "additions")
    tables = {"Edges to build, in turn": plan, "Best candidates, each built alone": gains.slice(0, _SHOWN)}
    if not len(gains):
        return "No edge is absent, so there is none to add.", {}
    if not len(plan):
        best = gains.slice(0, 1).to_pylist()[0]
        return (
            f"The best candidate, {best['source']}–{best['target']}, raises λ₂ by {format_value(best['gain'])}.",
            tables,
        )
    levels = plan["lambda2"].to_numpy()
    before, after = format_value(float(levels[0] - plan["gain"][0].as_py())), format_value(float(levels[-1]))
    return f"Building {_edges(len(plan))} takes λ₂ from {before} to {after}.", tables


def _deletions(run: "Run", params: Any) -> Finding:
    table = _first(run, "deletions")
    free, connected = (
        table.filter(pc.equal(table["keep_connected"], keep)).drop_columns("keep_connected")
        for keep in (False, True)
    )
    sentences, tables = [], {}
    if len(free) and (cut_off := free["nodes_cut_off"][-1].as_py()):
        sentences.append(f"Deleting {_edges(len(free))} can cut off {cut_off:,} node{'s' * (cut_off > 1)}.")
        tables["Worst deletions"] = free.drop_columns("lambda2")
    if len(connected):
        level = format_value(connected["lambda2"][-1].as_py())
        sentences.append(
            f"Without disconnecting anything, deleting {_edges(len(connected))} can lower λ₂ to {level}."
        )
        tables["Worst deletions that keep it connected"] = connected.drop_columns(
            ["nodes_cut_off", "lambda2_largest"]
        )
    return " ".join(sentences), tables


def _changes(run: "Run", params: Any) -> Finding:
    table = _first(run, "changes")
    tables = {"Eigenvalues under the listed changes": table}
    moved = table.filter((pc.field("before") > 0) | (pc.field("exact") > 0))
    if not len(moved):
        return "", tables
    row = {name: format_value(value) for name, value in moved.to_pylist()[0].items()}
    name = "λ" + row["index"].translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))
    sentence = f"The changes take {name} from {row['before']} to {row['exact']}; first order says {row['first_order']}."
    return sentence, tables


def _edges(count: int) -> str:
    return f"{count:,} edge{'s' * (count != 1)}"


def figures(run: "Run") -> Iterator["Plot"]:
    from graphpert.report.plots import band, new_plot

    params = run.cells[0].params
    if params.betweenness and len(table := _first(run, "agreement")):
        caption = (
            "Agreement of perturbation centrality with betweenness, over the edges of highest centrality."
        )
        plot, axes = new_plot("agreement", caption, "Number of top edges", "Agreement ρ")
        for measure, style in (("current-flow", "-"), ("shortest-path", "--")):
            curve = table.filter(pc.equal(table["measure"], measure))
            top, rho, error = (curve[name].to_numpy() for name in ("top", "rho", "rho_se"))
            band(axes, top, rho, error, f"{measure} betweenness", linestyle=style)
        axes.set(xscale="log", ylim=(0, 1.03))
        axes.legend(loc="lower left")
        yield plot

    added = _first(run, "additions").to_pydict() if params.add else {}
    deleted = _first(run, "deletions").filter(pc.field("keep_connected")).to_pydict() if params.remove else {}
    if len(added.get("step", ())) > 1 or len(deleted.get("step", ())) > 1:
        caption = (
            "λ₂ after each of the best additions, and of the worst deletions that keep the network connected."
        )
        plot, axes = new_plot("plans", caption, "Edges changed", "λ₂")
        for label, plan in (("added", added), ("deleted", deleted)):
            if plan.get("step"):
                band(axes, plan["step"], plan["lambda2"], label=label)
        axes.set_ylim(0)
        axes.locator_params(axis="x", integer=True)
        axes.legend()
        yield plot
