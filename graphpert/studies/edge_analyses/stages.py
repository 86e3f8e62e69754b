"""The parameters and steps of the optional analyses."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from graphpert.arguments import check_count
from graphpert.engine.params import Params
from graphpert.engine.schema import Columns
from graphpert.engine.study import Arrays, Cell, Prepared, Step
from graphpert.estimates import Moments
from graphpert.graph.core import Graph
from graphpert.perturbation.additions import best_additions, edge_gains, read_candidates
from graphpert.perturbation.betweenness import Samples, agreement, both_measures
from graphpert.perturbation.changes import changes_of
from graphpert.perturbation.clustering import spectral_clustering
from graphpert.perturbation.cuts import conductance_bounds, cut_ends, minimum_cut
from graphpert.perturbation.deletions import worst_deletions
from graphpert.perturbation.edits import edit_graph, subgraph
from graphpert.studies.graphs import GraphSource, graph_of, is_random, size_of
from graphpert.studies.inputs import GraphFile
from graphpert.studies.stored import listed_edges, pack_tables, unpack_tables

Tables = dict[str, pa.Table]


class AnalysisParams(Params):
    graph: GraphSource = Field(description="A file, or a random model that each replicate draws anew")
    clusters: int = Field(2, ge=2, description="K, the number of clusters")
    betweenness: bool = Field(
        False, description="Compare p_K with current-flow and shortest-path betweenness"
    )
    samples: Annotated[int, Field(ge=8)] | Literal["auto", "exact"] = Field(
        "auto", description='Of betweenness: a number, "exact", or "auto" to sample only large graphs'
    )
    partition: bool = Field(False, description="Find K spectral clusters, and bound RatioCut and conductance")
    cut: tuple[int | str, int | str] | None = Field(
        None, description="Two nodes, to find the maximum flow and the minimum cut between them"
    )
    add: int | None = Field(None, ge=1, description="Choose this many edges to build")
    candidates: GraphFile | None = Field(
        None, description="The edges that could be built; by default the most promising of all absent ones"
    )
    add_weight: float | None = Field(
        None, gt=0, description="The weight of a candidate that has none; by default the median circuit's"
    )
    remove: int | None = Field(None, ge=1, description="Find this many deletions that together do most harm")
    if_deleted: GraphFile | None = Field(
        None, description="Show how deleting these circuits moves the spectrum"
    )
    if_added: GraphFile | None = Field(None, description="Likewise for adding these circuits")
    if_reweighted: GraphFile | None = Field(None, description="Likewise for giving these edges new weights")
    eigenpairs: int = Field(4, ge=1, description="The number of lowest eigenpairs that those changes report")
    analysed: int = Field(20, ge=1, description="The most draws of a random model that these analyses cover")

    reduce_only = frozenset(
        {"betweenness", "samples", "partition", "cut", "add", "candidates", "add_weight", "remove"}
        | {"if_deleted", "if_added", "if_reweighted", "eigenpairs", "analysed"}
    )

    @property
    def edits(self) -> tuple[GraphFile | None, ...]:
        return self.if_deleted, self.if_added, self.if_reweighted


def check(cell: Cell[Any]) -> float:
    """Refuse unknown nodes and faulty lists, and return the bytes that the analyses need."""
    params: AnalysisParams = cell.params
    if not _requests(cell):
        return 0
    if params.cut or params.candidates or any(params.edits):
        graph = graph_of(params.graph, cell.seed)
        if params.cut:
            cut_ends(graph, *params.cut)
        if params.candidates:
            read_candidates(graph, listed_edges(params.candidates), 1)
        if any(params.edits):
            edit_graph(graph, **_edit_lists(params.edits))
    nodes, edges, _ = size_of(params.graph)
    if params.partition:
        fixed = None if is_random(params.graph) else graph_of(params.graph).largest_component()
        check_count("clusters", params.clusters, 2, fixed.n_nodes if fixed else nodes)
    vectors = max(16, params.clusters, params.eigenpairs)
    exact = params.betweenness and params.samples == "exact"
    return 500 * edges + 100 * nodes * min(vectors, nodes) + 9 * nodes**2 * exact


def steps(cell: Cell[Any]) -> dict[str, Step]:
    source = cell.params.graph
    draws = cell.params.analysed if is_random(source) else 1
    seed = cell.seed if is_random(source) else 0
    return {
        f"{name}-{replicate}": Step(name, _analyse, (name, source, seed, replicate, options))
        for name, options in _requests(cell).items()
        for replicate in range(draws)
    }


def results(cell: Cell[Any], prepared: Prepared, units: int) -> Mapping[str, Columns]:
    draws = min(cell.params.analysed, units) if is_random(cell.params.graph) else 1
    found: dict[str, list[pa.Table]] = {}
    for name in _requests(cell):
        for replicate in range(draws):
            for result, table in unpack_tables(prepared[f"{name}-{replicate}"]).items():
                numbered = table.append_column("replicate", pa.array(np.full(len(table), replicate)))
                found.setdefault(result, []).append(numbered)
    agreements = found.pop("agreement", None)
    tables: dict[str, Columns] = {name: pa.concat_tables(parts) for name, parts in found.items()}
    return tables | ({"agreement": _mean_agreement(agreements)} if agreements else {})


def _mean_agreement(draws: list[pa.Table]) -> Columns:
    """Over several draws, at the numbers of top edges that all of them have."""
    if len(draws) == 1:
        return draws[0].drop_columns("replicate")
    values: dict[tuple[str, int], list[tuple[float, float]]] = {}
    for row in pa.concat_tables(draws).to_pylist():
        values.setdefault((row["measure"], row["top"]), []).append((row["rho"], row["overlap"]))
    shared = {key: Moments.of(pairs) for key, pairs in values.items() if len(pairs) == len(draws)}
    return [
        {
            "measure": measure,
            "top": top,
            "rho": m.mean[0],
            "rho_se": m.standard_error[0],
            "overlap": m.mean[1],
        }
        for (measure, top), m in shared.items()
    ]


def _requests(cell: Cell[Any]) -> dict[str, tuple[Any, ...]]:
    """The analyses asked for, each with the arguments of its function after the graph."""
    params: AnalysisParams = cell.params
    requests = {
        "betweenness": params.betweenness and (params.clusters, params.samples, cell.seed),
        "partition": params.partition and (params.clusters,),
        "cut": params.cut,
        "gains": (params.add or params.candidates) and (params.candidates, params.add_weight),
        "additions": params.add and (params.add, params.candidates, params.add_weight),
        "deletions": params.remove and (params.remove,),
        "changes": any(params.edits) and (params.edits, params.eigenpairs),
    }
    return {name: options for name, options in requests.items() if isinstance(options, tuple)}


def _analyse(name: str, source: GraphSource, seed: int, replicate: int, options: tuple[Any, ...]) -> Arrays:
    graph = graph_of(source, seed, replicate)
    return pack_tables(_ANALYSES[name](graph, *options) if graph.n_edges else {})


def _betweenness(graph: Graph, clusters: int, samples: Samples, seed: int) -> Tables:
    measures = both_measures(graph, samples, seed)
    columns: dict[str, Any] = graph.endpoints()
    for name, measure in measures.items():
        columns |= {name.replace("-", "_"): measure.value, f"{name.replace('-', '_')}_se": measure.error}
    return {"betweenness": pa.table(columns), "agreement": agreement(graph, clusters, measures)}


def _partition(graph: Graph, clusters: int) -> Tables:
    network = graph.largest_component()
    found, bounds = (
        spectral_clustering(network, clusters=min(clusters, network.n_nodes)),
        conductance_bounds(network),
    )
    row = {
        "sizes": np.bincount(found.labels).tolist(),
        "ratio_cut": found.ratio_cut,
        "ratio_cut_bound": found.lower_bound,
        "conductance_lower": bounds.lower,
        "conductance_upper": bounds.upper,
    }
    inside = pc.is_in(network.ids, bounds.nodes)
    return {
        "nodes": found.nodes.append_column("in_bottleneck", inside),
        "partition": pa.Table.from_pylist([row]),
    }


def _cut(graph: Graph, source: int | str, target: int | str) -> Tables:
    return {"cut": minimum_cut(graph, source, target).edges}


def _gains(graph: Graph, candidates: GraphFile | None, weight: float | None) -> Tables:
    return {"gains": edge_gains(graph, listed_edges(candidates), weight=weight)}


def _additions(graph: Graph, k: int, candidates: GraphFile | None, weight: float | None) -> Tables:
    return {"additions": best_additions(graph, k, candidates=listed_edges(candidates), weight=weight)}


def _deletions(graph: Graph, k: int) -> Tables:
    free = worst_deletions(graph, k)
    severs = free["nodes_cut_off"].to_numpy().any()
    plans = {False: free, True: worst_deletions(graph, k, keep_connected=True) if severs else free}
    tables = [
        plan.append_column("keep_connected", pa.array(np.full(len(plan), keep)))
        for keep, plan in plans.items()
    ]
    return {"deletions": pa.concat_tables(tables)}


def _changes(graph: Graph, edits: tuple[GraphFile | None, ...], k: int) -> Tables:
    edit = edit_graph(graph, **_edit_lists(edits))
    # Each other component would only add an eigenvalue 0, and a few of them would fill the table.
    ends = np.concatenate((edit.change.source, edit.change.target))
    inside = np.isin(graph.component, graph.component[ends] if len(ends) else 0)
    graph = subgraph(graph, inside)
    found = changes_of(graph, edit.within(inside), min(k, graph.n_nodes), exact=True)
    values = {
        "before": found.values,
        "first_order": found.values + found.value_changes,
        "exact": found.exact_values,
    }
    vectors = {
        "before": found.vectors,
        "first_order": found.vectors + found.vector_changes,
        "exact": found.exact_vectors,
    }
    index, node = np.divmod(np.arange(found.vectors.size), graph.n_nodes)
    entries = {name: np.ravel(np.asarray(matrix), "F") for name, matrix in vectors.items()}
    return {
        "changes": pa.table({"index": np.arange(len(found.values)) + 1, **values}),
        "vector_changes": pa.table({"index": index + 1, "node": graph.ids.take(node), **entries}),
    }


_ANALYSES: dict[str, Callable[..., Tables]] = {
    "betweenness": _betweenness,
    "partition": _partition,
    "cut": _cut,
    "gains": _gains,
    "additions": _additions,
    "deletions": _deletions,
    "changes": _changes,
}


def _edit_lists(files: tuple[GraphFile | None, ...]) -> dict[str, Any]:
    return dict(zip(("deleted", "added", "reweighted"), map(listed_edges, files), strict=True))
