"""The graph, attributes, classes and seeds that a cell, or one replicate of it, works on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.diffusion.attributes import Matrix
from graphpert.diffusion.basin import Nodes
from graphpert.diffusion.contextual import draw_attributes, plant
from graphpert.engine.cache import per_worker
from graphpert.errors import InputError
from graphpert.graph.core import Graph
from graphpert.graph.ids import id_array, locate
from graphpert.graph.nodes import find_nodes
from graphpert.streams import derive_key, generator
from graphpert.studies.graphs import graph_of
from graphpert.studies.inputs import NodeFile
from graphpert.studies.local_clustering.params import AttributeModel, ClusteringParams


class Query(NamedTuple):
    name: Any
    """The id that its rows carry."""
    seeds: Nodes
    """Empty if the node is not in the graph."""


@dataclass(frozen=True, eq=False)
class Instance:
    """Draws depend on the job's seed and the replicate, so cells that differ in method share them."""

    params: ClusteringParams
    seed: int
    replicate: int
    graph: Graph
    labels: NDArray[Any] | None

    @cached_property
    def classes(self) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """The sorted labels, and each node's position among them."""
        assert self.labels is not None
        return np.unique(self.labels, return_inverse=True)

    @cached_property
    def class_sizes(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each class's number of nodes, and its volume."""
        return np.bincount(self.classes[1]), np.bincount(
            self.classes[1], np.diff(self.graph.adjacency.indptr)
        )

    @cached_property
    def attributes(self) -> Matrix | None:
        given = self.params.attributes
        if not isinstance(given, AttributeModel):
            return given and given.load(self.graph)
        classes, distance = self.classes[1], given.distance(self.graph.n_nodes)
        return draw_attributes(classes, given.dimensions, distance, given.model, self.random("attributes"))

    @cached_property
    def queries(self) -> list[Query]:
        params, ids = self.params, self.graph.ids
        if not (params.nodes or params.nodes_from):
            seeds = self._random_seeds()
            return list(map(Query, ids.take(seeds).to_pylist(), seeds[:, None]))
        wanted = (
            params.nodes_from.load_nodes(self.graph) if params.nodes_from else id_array(params.nodes).unique()
        )
        numbers = locate(ids, wanted)
        if params.together or (numbers < 0).all():
            find_nodes(ids, wanted)  # raises if any is unknown
        if params.together:
            return [Query(ids[int(numbers[0])].as_py(), np.sort(numbers))]
        names = wanted.cast(pa.string()).to_pylist()
        known = ids.take(np.maximum(numbers, 0)).to_pylist()
        return [
            Query(node, np.array([number])) if number >= 0 else Query(name, np.empty(0, np.int64))
            for number, node, name in zip(numbers, known, names, strict=True)
        ]

    def random(self, *purpose: object) -> np.random.Generator:
        return generator(derive_key(self.seed, *purpose), self.replicate)

    def _random_seeds(self) -> Nodes:
        random, count = self.random("seeds"), self.params.seeds_per_class
        if self.params.planted:
            pools = [np.flatnonzero(self.labels == 1)]
        elif count:
            pools = np.split(np.argsort(self.classes[1], kind="stable"), np.cumsum(self.class_sizes[0])[:-1])
        else:
            return random.integers(self.graph.n_nodes, size=1)
        # A small class repeats its nodes, so that every class weighs the same.
        return np.concatenate([np.resize(random.permutation(pool), count or 1) for pool in pools])


@per_worker()
def instance_of(params: ClusteringParams, seed: int, replicate: int = 0) -> Instance:
    graph, planted, labels = graph_of(params.graph, seed, replicate), params.planted, None
    if planted and planted.box:
        labels = _in_box(graph, planted.box).astype(np.int64)
    elif planted:
        assert planted.size and planted.p is not None and planted.q is not None
        graph, inside = plant(
            graph, planted.size, planted.p, planted.q, derive_key(seed, "target"), replicate
        )
        labels = inside.astype(np.int64)
    elif isinstance(params.labels, NodeFile):
        labels = params.labels.load_labels(graph)
    elif params.has_classes:
        labels = graph.node_data["block"]
    return Instance(params, seed, replicate, graph, labels)


def _in_box(graph: Graph, box: tuple[float, ...]) -> NDArray[np.bool_]:
    if "position" not in graph.node_data:
        raise InputError("planted.box: the graph has no positions")
    position = graph.node_data["position"][:, :2]
    inside = ((position >= box[:2]) & (position <= box[2:])).all(axis=1)
    if not inside.any():
        raise InputError("planted.box: no node is inside")
    return np.asarray(inside)
