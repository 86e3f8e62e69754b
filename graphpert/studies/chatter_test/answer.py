"""A `chatter-test` run's finding, in words."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphpert.engine.study import Answer
from graphpert.graph.io.edges import counted
from graphpert.report.text import format_value
from graphpert.studies.chatter_test.params import ChatterTestParams

if TYPE_CHECKING:
    from graphpert.engine.results import Run

_SCORE_NOTE = (
    "A score says by how many standard deviations the window's most unusual vertex outdid those of the previous "
    "windows. It ranks what to look at. It is no p-value and no sign of wrongdoing: announcements, newcomers and "
    "chance score highly too. An alarm that does not survive a shift depends on where the windows happen to be cut."
)
_NULL_NAMES = {
    "degrees": "With every degree kept",
    "fitted": "Under a fitted Dirichlet null",
    "given": "Under the given null",
}


def answer(run: "Run") -> Answer:
    rows = run.summary.to_pylist()
    if len(rows) > 1:
        return _of_many(run, rows)
    row, params = rows[0], run.cells[0].params
    notes = row["notes"]
    if row["mixed_pairs"]:
        where = "" if params.window is None else ", counted in each window"
        notes.append(
            f"Pairs with several colours, which took their most frequent{where}: {row['mixed_pairs']:,}."
        )
    return (_of_graph if params.window is None else _of_log)(run, params, row, notes)


def _of_graph(run: "Run", params: ChatterTestParams, row: dict[str, Any], notes: list[str]) -> Answer:
    pvalue, least = f"p = {row['pvalue']:.3g}", 1 / (1 + row["draws"])
    colour = "" if row["color"] is None else f" in colour {row['color']}"
    who = f" Most responsible: {_some(row['nodes'])}." if row["nodes"] else ""
    if least > params.alpha:
        headline = (
            f"{row['draws']:,} draws are too few to reach the level {params.alpha:g} ({pvalue}); draw more."
        )
    elif row["null"] == "given":
        headline = f"No evidence of chatter: the graph is no busier than the given null allows ({pvalue})."
        if row["pvalue"] <= params.alpha:
            headline = (
                f"The graph departs from the given null ({pvalue}), most in {row['statistic']}{colour}.{who}"
            )
    elif row["pvalue"] <= params.alpha:
        headline = (
            f"A group talks among itself{colour} more than its members' degrees explain ({pvalue}).{who}"
        )
        notes.append(
            "Teams and circles of friends are such groups too, so most social networks hold some. "
            "To ask whether a group is new, scan a log with --time and --window."
        )
    else:
        headline = f"No evidence of a group that talks among itself more than its degrees explain ({pvalue})."
        if (row["fitted_pvalue"] or 1) <= params.alpha:
            headline += (
                f" Some vertices are busier than a fitted Dirichlet null allows (p = {row['fitted_pvalue']:.3g}), "
                "which may be chatter or just hubs."
            )
    if row["pvalue"] <= least <= params.alpha:
        notes.append(f"With {row['draws']:,} draws, no p-value can be below {least:.3g}.")

    nulls = run.result("nulls")
    meanings = [
        f"{_NULL_NAMES[null['null']]}, the test detects {null['detects']}." for null in nulls.to_pylist()
    ]
    verdicts = nulls.select(["null", "pvalue", "pvalue_se", "statistic", "color"])
    statistics = run.result("statistics")
    own, observed, mean, sd = (
        statistics[name].to_numpy() for name in ("pvalue", "observed", "null_mean", "null_sd")
    )
    statistics = statistics.take(np.lexsort(((mean - observed) / np.fmax(sd, 1), own)))
    shown = pa.concat_tables(
        statistics.filter(pc.equal(statistics["null"], name))[:6] for name in nulls["null"].to_pylist()
    )
    tables = {
        "Verdict of each null": verdicts.append_column("nodes", _blamed(nulls, [params.alpha] * len(nulls))),
        "Strongest statistics, each alone": shown.select(
            ["null", "statistic", "color", "observed", "null_mean", "null_sd", "pvalue"]
        ),
    }
    return Answer(headline, tables, [" ".join(meanings), *notes])


def _of_log(run: "Run", params: ChatterTestParams, row: dict[str, Any], notes: list[str]) -> Answer:
    alarms = run.result("alarms")
    scope = f"{counted(row['windows'], 'scored window')} of {params.window}"
    scope += f" since {params.since}" if params.since else ""
    if not row["windows"]:
        since = f" since {params.since}" if params.since else ""
        return Answer(
            f"No complete window has been scored{since}, so there is nothing to report yet.", {}, notes
        )
    if not len(alarms):
        return Answer(
            f"No alarms in {scope}, at a threshold of {params.threshold:g}.", {}, [*notes, _SCORE_NOTE]
        )
    top = alarms[:1].to_pylist()[0]
    arcs = "arcs" if params.directed else "edges"
    if top["color"] is not None:
        arcs += f" of colour {top['color']}"
    elif params.weights:
        arcs = f"weighted {arcs}"
    reach = ("of its own", "among itself and its neighbours", "within two steps")[top["order"]]
    survival = {
        True: ", and it survives a shifted origin",
        False: ", but it does not survive a shifted origin",
        None: "",
    }
    headline = (
        f"{counted(len(alarms), 'alarm')} in {scope}. The highest, in the window from {format_value(top['start'])}, "
        f"scores {top['score']:.1f}{survival[top['survives_shift']]}: vertex {top['node']} has "
        f"{format_value(top['count'])} {arcs} {reach}, against a usual {top['usual']:,.1f}."
    )
    shown = alarms.select(
        ["start", "score", "order", "color", "node", "count", "usual", "survives_shift", "colors", "nodes"]
    )
    return Answer(headline, {"Alarms": shown}, [_SCORE_NOTE, *notes])


def _of_many(run: "Run", rows: list[dict[str, Any]]) -> Answer:
    graphs = [(row, cell) for row, cell in zip(rows, run.cells, strict=True) if cell.params.window is None]
    logs = [row for row in rows if row["alarms"] is not None]
    findings = []
    if graphs:
        rejected = sum(row["pvalue"] <= cell.params.alpha for row, cell in graphs)
        findings.append(f"Chatter is found in {rejected:,} of {counted(len(graphs), 'test')} of a graph.")
    if logs:
        alarmed = sum(row["alarms"] > 0 for row in logs)
        findings.append(f"There are alarms in {alarmed:,} of {counted(len(logs), 'scan')} of a log.")
    columns = ["pvalue", "pvalue_se", "fitted_pvalue", "fitted_pvalue_se", "alarms", "start", "score"]
    levels = [cell.params.alpha for cell in run.cells]
    table = run.summary.select([*run.varying, *columns]).append_column("nodes", _blamed(run.summary, levels))
    notes = ["Each p-value stands alone, with no allowance for the other tests."] * (len(graphs) > 1)
    notes += [_SCORE_NOTE] * bool(logs)
    return Answer(" ".join(findings), {"Summary": table}, notes)


def _blamed(table: pa.Table, levels: list[float]) -> pa.Array:
    """The column `nodes`, except where a p-value is too large to point at anyone."""
    return pc.if_else(table["pvalue"].to_numpy() > levels, None, table["nodes"])


def _some(nodes: list[Any]) -> str:
    return f"{'vertex' if len(nodes) == 1 else 'vertices'} {format_value(nodes)}"
