"""The parameters and stages of `edge-scores`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from graphpert.engine.schema import Columns
from graphpert.engine.study import Answer, Cell, Prepared, Rows, Step, Study, Workload
from graphpert.errors import InputError
from graphpert.perturbation.scores import COMPONENT_FACTS, EDGE_SCORES, Layout, Options
from graphpert.studies import edge_analyses as analyses
from graphpert.studies.edge_scores import stages
from graphpert.studies.edge_scores.answer import answer
from graphpert.studies.edge_scores.summary import component_rows, summary_row, worst_edges
from graphpert.studies.edge_scores.tables import RESULTS, TABLES
from graphpert.studies.graphs import graph_of, is_random, size_of
from graphpert.studies.inputs import NodeFile

if TYPE_CHECKING:
    from graphpert.engine.results import Run
    from graphpert.report.plots import Plot

_EXAMPLE = """\
# Which links matter most? Every edge's centrality, first-order loss and exact loss of λ₂.
kind = "edge-scores"
seed = 1
replicates = 10             # draws of the model; a file is scored once

[params]
# graph = "grid.csv"        # or your own file
graph = { model = "clustered-geometric", n = 120, mean_degree = 10, bridges = 4 }
clusters = 2                # the K of the centrality p_K
# positions = "nodes.csv"   # draw the network on these coordinates
# betweenness = true        # compare p_K with betweenness
# add = 3                   # choose three links to build
"""


class EdgeScoreParams(analyses.AnalysisParams):
    exact: bool = Field(True, description="Find the exact losses; without them a huge graph is far quicker")
    top: int = Field(
        1000,
        ge=1,
        description="Where not all losses can be found to 1e-6·λ₂, at least this many of the highest are",
    )
    positions: NodeFile | None = Field(None, description="The nodes' coordinates, for drawing the network")

    reduce_only = analyses.AnalysisParams.reduce_only | {"positions"}

    @property
    def options(self) -> Options:
        return Options(self.clusters, self.exact, self.top)


class EdgeScores(Study[EdgeScoreParams]):
    """Which links matter most? The units are a fixed graph's edges, or a random model's draws."""

    kind = "edge-scores"
    params = EdgeScoreParams
    tables = TABLES
    results = RESULTS | analyses.RESULTS
    default_replicates = 20
    precision = "lambda2_se"
    example = _EXAMPLE

    def workload(self, cell: Cell[EdgeScoreParams]) -> Workload:
        params, random = cell.params, is_random(cell.params.graph)
        nodes, edges, text_ids = size_of(params.graph)
        if not edges and not random:
            raise InputError("the graph has no edges to score")
        if params.positions:
            stages.read_positions(graph_of(params.graph, cell.seed), params.positions)
        memory = max(params.options.memory(nodes, edges), analyses.check(cell))
        seconds = params.options.seconds(nodes, edges)
        if random:
            return Workload(seconds, 50 * edges + 100, memory)
        return Workload(seconds / edges, 50, memory, units=edges, text_ids=text_ids, min_block=20_000)

    def prepare(self, cell: Cell[EdgeScoreParams]) -> Mapping[str, Step]:
        params, random = cell.params, is_random(cell.params.graph)
        drawing = stages.drawing_step(params.graph, cell.seed if random else 0, params.positions)
        scoring = {} if random else stages.scoring_steps(params.graph, params.options)
        return {"drawing": drawing, **scoring, **analyses.steps(cell)}

    def block(
        self, cell: Cell[EdgeScoreParams], prepared: Prepared, start: int, stop: int
    ) -> Mapping[str, Columns]:
        params = cell.params
        if is_random(params.graph):
            layouts = ((draw, Layout(graph_of(params.graph, cell.seed, draw))) for draw in range(start, stop))
            parts = [
                _whole_components(layout, 0, layout.count, params.options, draw) for draw, layout in layouts
            ]
        else:
            # Any component that was not prepared comes whole, with the block that holds its first edge.
            layout, parts = stages.layout_of(graph_of(params.graph)), []
            first, last = np.searchsorted(layout.first_row[:-1], [start, stop]).tolist()
            if start < layout.first_row[1] and prepared["first_order"]:
                parts.append(_prepared_rows(layout, prepared, start, stop))
                first = 1
            parts.append(_whole_components(layout, first, last, params.options, 0))
        tables = {name: [part[name] for part in parts if name in part] for name in TABLES}
        return {name: pa.concat_tables(found) if found else {} for name, found in tables.items()}

    def summarise(self, cell: Cell[EdgeScoreParams], prepared: Prepared, rows: Rows) -> Mapping[str, Columns]:
        return {
            "summary": [summary_row(rows, is_random(cell.params.graph))],
            "worst": worst_edges(rows, cell.params.exact),
            **analyses.results(cell, prepared, rows.units),
        }

    def answer(self, run: "Run") -> Answer:
        return analyses.extend_answer(answer(run), run)

    def figures(self, run: "Run") -> Iterator["Plot"]:
        from graphpert.studies.edge_scores.figures import figures

        yield from figures(run)
        yield from analyses.figures(run)

    def replicate_graph(self, cell: Cell[EdgeScoreParams], prepared: Prepared, replicate: int) -> pa.Table:
        graph = graph_of(cell.params.graph, cell.seed, replicate)
        columns: dict[str, Any] = graph.endpoints(graph.circuit_edge)
        return pa.table(columns | {"weight": graph.circuit_weight})


def _whole_components(
    layout: Layout, first: int, last: int, options: Options, draw: int
) -> dict[str, pa.Table]:
    if first >= last:
        return {}
    scores, facts = layout.score(first, last, options)
    return {
        "edges": _numbered(layout.table(layout.first_row[first], scores), draw),
        "components": _components(component_rows(layout, first, scores, facts), draw),
    }


def _prepared_rows(layout: Layout, prepared: Prepared, start: int, stop: int) -> dict[str, pa.Table]:
    """The largest component's share of a block."""
    found, size = {**prepared["first_order"], **prepared.get("losses", {})}, layout.first_row[1]
    scores = {name: np.broadcast_to(found.get(name, np.nan), size) for name in (*EDGE_SCORES, "lambda2")}
    share = {name: np.ascontiguousarray(values[start:stop]) for name, values in scores.items()}
    rows = {"edges": _numbered(layout.table(start, share), 0)}
    if start == 0:
        facts = {name: np.full(1, found[name], kind) for name, kind in COMPONENT_FACTS.items()}
        rows["components"] = _components(component_rows(layout, 0, scores, facts), 0)
    return rows


def _components(columns: Mapping[str, Any], draw: int) -> pa.Table:
    return _numbered(
        pa.table({name: pa.array(values, from_pandas=True) for name, values in columns.items()}), draw
    )


def _numbered(table: pa.Table, draw: int) -> pa.Table:
    return table.append_column("replicate", pa.array(np.full(len(table), draw)))
