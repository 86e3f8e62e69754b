"""Running the method and its baselines on one instance, and scoring their clusters."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.diffusion.attributes import Matrix
from graphpert.diffusion.basin import Nodes
from graphpert.diffusion.classifier import class_probabilities
from graphpert.diffusion.clusterer import Finder, Request, prepare
from graphpert.diffusion.contextual import eta, false_positive_bound
from graphpert.diffusion.search import Found
from graphpert.engine.study import Prepared
from graphpert.errors import GraphpertError
from graphpert.graph.core import Floats
from graphpert.graph.ids import id_array
from graphpert.studies.graphs import BlockModel
from graphpert.studies.local_clustering.instances import Instance, Query
from graphpert.studies.local_clustering.params import AttributeModel
from graphpert.studies.local_clustering.spectral import spectral_labels
from graphpert.studies.local_clustering.tables import DIFFUSION, OK

_PICTURED_NODES, _PICTURED_EDGES = 3000, 20_000


class Outcome(NamedTuple):
    """One method's cluster: its row of `clusters`, and its members in order."""

    row: dict[str, Any]
    nodes: Nodes
    scores: Floats


class Methods:
    """`prepared` holds what steps have done already. Anything else is computed here."""

    def __init__(self, instance: Instance, prepared: Prepared) -> None:
        self.instance, self._prepared = instance, prepared
        params, graph = instance.params, instance.graph
        self._finder = Finder(graph, self._values(), params.gamma, params.recipe)
        self._plain = Finder(graph, None, None, params.recipe)
        self._degree = np.diff(graph.adjacency.indptr)

    def _values(self) -> Matrix | None:
        if "attributes" in self._prepared:
            return self._prepared["attributes"]["values"]
        instance, params = self.instance, self.instance.params
        if instance.attributes is None:
            return None
        return prepare(instance.graph, instance.attributes, params.gamma, params.recipe)

    @cached_property
    def _spectral(self) -> NDArray[np.int64]:
        if "spectral" in self._prepared:
            return self._prepared["spectral"]["labels"]
        return spectral_labels(self.instance.graph, len(self.instance.classes[0]))

    def run(self, query: Query) -> list[Outcome]:
        """An outcome for each method. If the seed fails, they have no members and the status says why."""
        instance, params = self.instance, self.instance.params
        shared = {"replicate": instance.replicate if params.simulated else None, "seed_node": query.name}
        if not len(query.seeds):
            status = f"node {query.name} is not in the graph"
            if instance.graph.ids.type == pa.int64():
                shared["seed_node"] = _as_integer(query.name)
        else:
            try:
                return [outcome._replace(row=shared | outcome.row) for outcome in self._outcomes(query.seeds)]
            except GraphpertError as error:
                status = str(error)
        return [
            Outcome(shared | {"method": method, "status": status}, np.empty(0, np.int64), np.empty(0))
            for method in dict.fromkeys((DIFFUSION, *params.baselines))
        ]

    def _outcomes(self, seeds: Nodes) -> Iterator[Outcome]:
        instance, params = self.instance, self.instance.params
        request, own_class = params.request(1, 1), None
        if instance.labels is not None:
            own_class = int(instance.classes[1][seeds[0]])
            request = params.request(*(sizes[own_class].item() for sizes in instance.class_sizes))
        found = self._finder.find(seeds, request)
        for method in dict.fromkeys((DIFFUSION, *params.baselines)):
            nodes, scores, mass = self._members(method, seeds, request, found)
            used = method == "classifier" or (
                method in (DIFFUSION, "pagerank") and self._finder.uses_attributes
            )
            row = {
                "method": method,
                "status": OK,
                "size": len(nodes),
                "volume": int(self._degree[nodes].sum()),
                "conductance": self._finder.conductance(nodes),
                "mass": mass,
                "attributes_used": used,
                "first_members": instance.graph.ids.take(nodes[:10]).to_pylist(),
            }
            if own_class is not None:
                row |= self._scores(nodes, own_class) | self._theory(method, own_class)
            yield Outcome(row, nodes, scores)

    def _members(
        self, method: str, seeds: Nodes, request: Request, found: Found
    ) -> tuple[Nodes, Floats, float]:
        if method == "spectral":
            nodes = np.flatnonzero(np.isin(self._spectral, self._spectral[seeds]))
            return np.concatenate((seeds, np.setdiff1d(nodes, seeds))), np.full(len(nodes), np.nan), np.nan
        if method == "classifier":
            return *self._classified(seeds, request), np.nan
        if method == "no-attributes":
            found = self._plain.find(seeds, request)
        elif method == "pagerank":
            found = self._finder.pagerank(seeds, request, found)
        return found.nodes, found.score[found.members], found.mass

    def _classified(self, seeds: Nodes, request: Request) -> tuple[Nodes, Floats]:
        instance = self.instance
        classes, random = instance.classes[1], instance.random("examples", seeds)
        chance = class_probabilities(instance.attributes, classes == classes[seeds[0]], random)
        chance[seeds] = 1
        order = np.lexsort((~np.isin(np.arange(len(chance)), seeds), -chance))
        count = (
            request.target.count(self._degree[order]) if request.target else np.count_nonzero(chance > 0.5)
        )
        return order[:count], chance[order[:count]]

    def _scores(self, nodes: Nodes, own_class: int) -> dict[str, Any]:
        names, classes = self.instance.classes
        hits, size = np.count_nonzero(classes[nodes] == own_class), self.instance.class_sizes[0][own_class]
        return {
            "label": str(names[own_class]),
            "precision": hits / len(nodes),
            "recall": hits / size,
            "f1": 2 * hits / (len(nodes) + size),
            "false_positives": float(len(nodes) - hits),
        }

    def _theory(self, method: str, own_class: int) -> dict[str, float]:
        """η and its bound, where the edge probabilities and the effect of the weights are known."""
        params, sizes = self.instance.params, self.instance.class_sizes[0]
        gamma = separation = 0.0
        if method == DIFFUSION and params.attributes is not None:
            if (
                not isinstance(params.attributes, AttributeModel)
                or params.gamma is None
                or params.recipe != "auto"
            ):
                return {}
            gamma, separation = params.gamma, params.attributes.distance(sizes.sum())
        elif method not in (DIFFUSION, "no-attributes"):
            return {}
        if params.planted and params.planted.size and own_class == 1:
            chances = np.array([params.planted.q, params.planted.p])
        elif isinstance(params.graph, BlockModel) and not (params.planted or params.labels):
            p = np.array(params.graph.p)
            chances = (
                p[own_class]
                if p.ndim == 2
                else np.where(np.arange(len(sizes)) == own_class, p, params.graph.q)
            )
        else:
            return {}
        degrees = chances * sizes
        value = eta(degrees[own_class], degrees.sum() - degrees[own_class], gamma, separation)
        return {"eta": value, "false_positive_bound": false_positive_bound(value, sizes[own_class])}

    def surroundings(self, query: Query, outcomes: list[Outcome]) -> dict[str, Any]:
        """The whole of a small graph with positions. Otherwise the leading members and their neighbours."""
        instance, graph = self.instance, self.instance.graph
        position = graph.node_data.get("position")
        if position is not None and graph.n_nodes <= _PICTURED_NODES:
            nodes = np.arange(graph.n_nodes)
        else:
            members = outcomes[0].nodes
            shown = members[: 2 * _PICTURED_NODES // 3]
            around, links = np.unique(graph.adjacency[shown].indices, return_counts=True)
            outside = ~np.isin(around, members)
            nearest = around[outside][np.argsort(-links[outside], kind="stable")]
            nodes = np.concatenate((shown, nearest[: min(max(len(shown), 100), _PICTURED_NODES // 3)]))
        among = graph.adjacency[nodes][:, nodes].tocoo()
        edges = np.flatnonzero(among.row < among.col)
        edges = edges[:: 1 + len(edges) // _PICTURED_EDGES]
        starts = np.searchsorted(among.row[edges], np.arange(len(nodes) + 1)).astype(np.int32)
        has = {outcome.row["method"]: np.isin(nodes, outcome.nodes) for outcome in outcomes}
        columns = {
            "node": graph.ids.take(nodes),
            "neighbours": pa.ListArray.from_arrays(starts, graph.ids.take(nodes[among.col[edges]])),
            "is_seed": np.isin(nodes, query.seeds),
            "found_by": [[method for method in has if has[method][k]] for k in range(len(nodes))],
        }
        if position is not None:
            columns |= {"x": position[nodes, 0], "y": position[nodes, 1]}
        if instance.labels is not None:
            columns["in_class"] = instance.labels[nodes] == instance.labels[query.seeds[0]]
        return columns


def _as_integer(text: str) -> int | None:
    """What a column of integer ids can say of an unknown one."""
    ids = id_array([text])
    return ids[0].as_py() if ids.type == pa.int64() else None
