"""The stages of `local-clustering`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from graphpert.diffusion.attributes import preparation_bytes
from graphpert.diffusion.basin import basin_of
from graphpert.diffusion.clusterer import Recipe, prepare
from graphpert.diffusion.recipes import mass_shares
from graphpert.diffusion.search import LAST_VOLUME
from graphpert.engine.schema import Columns
from graphpert.engine.study import Answer, Arrays, Cell, Prepared, Rows, Step, Study, Workload
from graphpert.errors import InputError
from graphpert.studies.graphs import BlockModel, GraphSource, graph_of, is_random, size_of
from graphpert.studies.inputs import NodeFile
from graphpert.studies.local_clustering.answer import answer
from graphpert.studies.local_clustering.instances import instance_of
from graphpert.studies.local_clustering.methods import Methods, Outcome
from graphpert.studies.local_clustering.params import AttributeModel, ClusteringParams
from graphpert.studies.local_clustering.spectral import spectral_labels
from graphpert.studies.local_clustering.summary import summarise
from graphpert.studies.local_clustering.tables import CLUSTERS, FIRST_CLUSTERS, MEMBERS, SUMMARY, SURROUNDINGS

if TYPE_CHECKING:
    from graphpert.engine.results import Run
    from graphpert.report.plots import Plot


class LocalClustering(Study[ClusteringParams]):
    kind = "local-clustering"
    params = ClusteringParams
    tables: ClassVar = {"clusters": CLUSTERS, "members": MEMBERS, "surroundings": SURROUNDINGS}
    results: ClassVar = {"summary": SUMMARY, "first_clusters": FIRST_CLUSTERS}
    default_replicates = 20
    precision = "f1_se"
    example = """\
# How strong must the attributes be to find a seed's block, where the edges alone do not show it?
kind = "local-clustering"
seed = 1
replicates = 10

[params]
graph = { model = "block", sizes = [60, 60, 60, 60, 60], p = 0.12, q = 0.03 }
attributes = { model = "gaussian", dimensions = 10 }
baselines = ["no-attributes"]  # also "pagerank", "spectral" and "classifier"
size = "class"                 # a hint; leave it out to have the size chosen too
# For your own data:
# graph = "links.csv"
# attributes = "profiles.csv"
# nodes = [17, 42]             # or labels = "classes.csv" with seeds_per_class = 25

[grid]
"attributes.strength" = [0, 0.5, 1, 2]
"""

    def workload(self, cell: Cell[ClusteringParams]) -> Workload:
        params = cell.params
        nodes, edges, text_ids = size_of(params.graph)
        if params.planted and params.planted.size:
            if params.planted.size >= nodes:
                raise InputError(f"planted.size: the graph has only {nodes:,} nodes")
            edges += round(params.planted.size * nodes * max(params.planted.p or 0, params.planted.q or 0))
        queries, width, values = _inspect(cell, nodes)
        request = params.request(nodes // 10 + 1, edges / 5)
        volume = request.mass or request.volume or (request.size or 0) * 2 * edges / nodes or LAST_VOLUME
        volume, methods = min(volume, edges) + 100, 1 + len(params.baselines)
        seconds, stored = methods * (1e-3 + 1e-6 * volume), methods * (100 + 6 * volume * nodes / (edges + 1))
        memory = 100 * (nodes + edges) + 400 * volume + preparation_bytes(nodes, width, values)
        if not params.simulated:
            return Workload(seconds, stored, memory, queries, text_ids)
        drawing = 2e-7 * (edges + values) + 1e-5 * edges * ("spectral" in params.baselines)
        return Workload(drawing + queries * seconds, queries * stored, memory, None, text_ids)

    def prepare(self, cell: Cell[ClusteringParams]) -> Mapping[str, Step]:
        params, steps = cell.params, {}
        if params.simulated:
            return {}
        if params.attributes and (params.gamma is None or params.recipe == "paper"):
            steps["attributes"] = Step(
                "attributes", _attributes, (params.graph, params.attributes, params.recipe)
            )
        if "spectral" in params.baselines:
            steps["spectral"] = Step("spectral", _spectral, (params.graph, params.labels))
        return steps

    def block(
        self, cell: Cell[ClusteringParams], prepared: Prepared, start: int, stop: int
    ) -> Mapping[str, Columns]:
        simulated = cell.params.simulated
        outcomes: list[Outcome] = []
        tables: dict[str, Columns] = {}
        for replicate in range(start, stop) if simulated else [0]:
            instance = instance_of(cell.params, cell.seed, replicate)
            methods = Methods(instance, prepared)
            pictured = next(query for query in instance.queries if len(query.seeds))
            for query in instance.queries if simulated else instance.queries[start:stop]:
                outcomes += (found := methods.run(query))
                if query is pictured and replicate == 0 and len(found[0].nodes):
                    tables["surroundings"] = methods.surroundings(query, found)
        rows = [outcome.row for outcome in outcomes]
        return tables | {"clusters": rows, "members": _members(outcomes, instance.graph.ids)}

    def summarise(
        self, cell: Cell[ClusteringParams], prepared: Prepared, rows: Rows
    ) -> Mapping[str, Columns]:
        return summarise(rows)

    def answer(self, run: "Run") -> Answer:
        return answer(run)

    def figures(self, run: "Run") -> Iterator["Plot"]:
        from graphpert.studies.local_clustering.figures import figures

        return figures(run)

    def replicate_graph(self, cell: Cell[ClusteringParams], prepared: Prepared, replicate: int) -> pa.Table:
        """The edges, with each end's class where there are classes."""
        if not cell.params.simulated:
            raise InputError("this job reads its graph, and draws none")
        instance = instance_of(cell.params, cell.seed, replicate)
        graph, labels = instance.graph, instance.labels
        columns: dict[str, Any] = graph.endpoints() | ({"weight": graph.weight} if graph.weighted else {})
        if labels is not None:
            low, high = labels[graph.source], labels[graph.target]
            columns["source_label"] = np.where(graph.flipped, high, low)
            columns["target_label"] = np.where(graph.flipped, low, high)
        return pa.table(columns)


def _inspect(cell: Cell[ClusteringParams], nodes: int) -> tuple[int, int, int]:
    """Check the files and seeds. Returns the number of queries, of attributes, and of their stored values."""
    params, model = cell.params, cell.params.attributes
    width = model.dimensions if isinstance(model, AttributeModel) else 0
    blocks = (
        len(params.graph.sizes)
        if isinstance(params.graph, BlockModel)
        else getattr(params.graph, "clusters", 1)
    )
    classes, files = 2 if params.planted else blocks, params.labels or isinstance(model, NodeFile)
    boxed = params.planted and params.planted.box
    if is_random(params.graph) and not (files or params.nodes or params.nodes_from or boxed):
        queries = (params.seeds_per_class or 0) * classes or 1  # nothing to check, so nothing is drawn
    else:
        instance = instance_of(params, cell.seed, 0)
        queries, classes = len(instance.queries), 1 if instance.labels is None else len(instance.classes[0])
        if queries == 1 and params.mass and not params.simulated:
            basin, seeds = basin_of(instance.graph, params.sink), instance.queries[0].seeds
            basin.require_room(seeds, params.mass * mass_shares(basin, seeds))
        if isinstance(model, NodeFile):
            values = model.load(instance.graph)
            return queries, values.shape[1], values.size
    if 0 < width < classes:
        raise InputError(f"attributes.dimensions: {classes:,} classes need at least as many dimensions")
    return queries, width, nodes * width


def _members(outcomes: list[Outcome], ids: pa.Array) -> Columns:
    sizes = np.array([len(outcome.nodes) for outcome in outcomes])
    owner = np.repeat(np.arange(len(sizes)), sizes)
    types = {"replicate": pa.int64(), "seed_node": ids.type, "method": pa.string()}
    return {
        name: pa.array([o.row[name] for o in outcomes], dtype).take(owner) for name, dtype in types.items()
    } | {
        "node": ids.take(np.concatenate([outcome.nodes for outcome in outcomes])),
        "rank": np.arange(1, len(owner) + 1) - (np.cumsum(sizes) - sizes)[owner],
        "score": np.concatenate([outcome.scores for outcome in outcomes]),
    }


def _attributes(source: GraphSource, attributes: NodeFile, recipe: Recipe) -> Arrays:
    graph = graph_of(source)
    return {"values": prepare(graph, attributes.load(graph), None, recipe)}


def _spectral(source: GraphSource, labels: NodeFile) -> Arrays:
    graph = graph_of(source)
    return {"labels": spectral_labels(graph, len(np.unique(labels.load_labels(graph))))}
