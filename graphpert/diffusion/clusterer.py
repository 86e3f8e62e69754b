"""The cluster around a node, from the graph and its attributes."""

import contextlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from graphpert.diffusion import recipes
from graphpert.diffusion.attributes import Matrix, embed, paper_attributes
from graphpert.diffusion.basin import Nodes, amount, basin_of
from graphpert.diffusion.search import GAMMA, PULL, Found, Search, Target, unit
from graphpert.diffusion.weights import UNWEIGHTED, Weighting
from graphpert.errors import InputError, suggest
from graphpert.graph.core import Floats, Graph
from graphpert.graph.nodes import find_nodes, read_node_matrix
from graphpert.graph.read import read_graph

log = logging.getLogger(__name__)

Recipe = Literal["auto", "paper"]
Rounding = Literal["sweep", "support"]
Sink = Literal["degree", "unit"]

IGNORED_ATTRIBUTES = "Neighbours' attributes are no more alike than by chance, so only the edges were used."


@dataclass(frozen=True, eq=False, repr=False)
class Cluster:
    """The members of a cluster, from the seeds to the least certain."""

    ids: pa.Array
    """`nodes`, as an Arrow array."""
    scores: Floats
    """What ranked the members: the potential or, with prepared attributes, the likeness to the cluster."""
    conductance: float
    """cut / min(volume, the other nodes' volume), on the graph's own weights; 0 if no edge leaves."""
    volume: int
    """The members' total number of neighbours."""
    mass: float
    """The mass of the diffusion that found it."""

    @property
    def nodes(self) -> list[Any]:
        """The members' ids."""
        return self.ids.to_pylist()

    @property
    def size(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Cluster({self.size:,} nodes, conductance {self.conductance:.3g})"


@dataclass(frozen=True)
class Request:
    """The options of `LocalClusterer.cluster`."""

    size: float | None = None
    volume: float | None = None
    mass: float | None = None
    sink: Sink = "degree"
    rounding: Rounding | None = None

    def check(self, recipe: Recipe) -> None:
        given = [name for name in ("size", "volume", "mass") if getattr(self, name) is not None]
        for name in given:
            amount(name, getattr(self, name), positive=True)
        _check_choice("sink", self.sink, Sink)
        _check_choice("rounding", "sweep" if self.rounding is None else self.rounding, Rounding)
        if len(given) > 1:
            raise InputError(f"give one of size, volume and mass, not {' and '.join(given)}")
        if self.sink != "degree" and self.mass is None:
            raise InputError("unit sinks need a mass")
        if recipe == "paper" and not given:
            raise InputError("the paper's recipe needs the cluster's volume or size, or a mass")

    @property
    def target(self) -> Target | None:
        hint = self.size or self.volume
        return None if hint is None else Target(hint, in_nodes=self.size is not None)


class LocalClusterer:
    """Finds the cluster around any node, by weighted flow diffusion.

    The attributes are prepared once, here. Each query is then local, and safe from any thread.

    Parameters
    ----------
    attributes
        Counts or continuous values: a table with a node column, or a dense or sparse matrix whose row i is
        node i. Only what neighbours have in common is used, so attributes that are noise do no harm.
    gamma
        Skip the preparation, and weigh each edge by exp(−γ‖Xᵢ − Xⱼ‖²) on the attributes as they are.
    recipe
        "paper" follows Yang and Fountoulakis: 128 principal components averaged over neighbourhoods,
        γ = 0.02 unless given, and the support of least weighted conductance after 50 sweeps of their
        solver, over masses of 1.5 to 5 times the volume.

    Raises
    ------
    InputError
        If a node has no attributes, or any that is not a finite number.

    Examples
    --------
    >>> triangles = {"source": [0, 0, 1, 2, 3, 3, 4], "target": [1, 2, 2, 3, 4, 5, 5]}
    >>> LocalClusterer(triangles).cluster(0).nodes
    [0, 1, 2]
    """

    def __init__(
        self, graph: Any, attributes: Any = None, *, gamma: float | None = None, recipe: Recipe = "auto"
    ) -> None:
        check_weighting(attributes is not None, gamma, recipe)
        graph = read_graph(graph)
        values = (
            None if attributes is None else prepare(graph, read_node_matrix(attributes, graph), gamma, recipe)
        )
        self._finder = Finder(graph, values, gamma, recipe)
        if attributes is not None and not self.uses_attributes:
            log.info(IGNORED_ATTRIBUTES)

    @property
    def uses_attributes(self) -> bool:
        """False without attributes, or if they are no more alike along edges than by chance."""
        return self._finder.uses_attributes

    def cluster(
        self,
        nodes: Any,
        *,
        size: int | None = None,
        volume: float | None = None,
        mass: float | None = None,
        sink: Sink = "degree",
        rounding: Rounding | None = None,
    ) -> Cluster:
        """The one cluster around a node, or around a list of them.

        Parameters
        ----------
        size, volume
            A hint: the cluster's number of nodes, or their total number of neighbours.
        mass, sink
            Run just one diffusion, of this mass, into "degree" or "unit" sinks.
        rounding
            "sweep" keeps the best prefix of the ranked support, and "support" all of it. The default is
            "sweep", but "support" in the paper's recipe.

        Raises
        ------
        InputError
            If a node is unknown, or its component cannot hold the given `mass`.
        """
        finder, request = self._finder, Request(size, volume, mass, sink, rounding)
        request.check(finder.recipe)
        return finder.describe(finder.find(self._seeds(nodes), request))

    def _seeds(self, nodes: Any) -> Nodes:
        ids = self._finder.graph.ids
        if isinstance(nodes, tuple):  # it may be one node, as in NetworkX's grids
            with contextlib.suppress(InputError):
                return find_nodes(ids, [nodes])
        nodes = nodes.tolist() if isinstance(nodes, np.ndarray) else nodes
        several = isinstance(nodes, Iterable) and not isinstance(nodes, str | bytes)
        if not (wanted := list(nodes) if several else [nodes]):
            raise InputError("give at least one node")
        return np.unique(basin_of(self._finder.graph, "degree").find(wanted))


def check_weighting(has_attributes: bool, gamma: float | None, recipe: Recipe) -> None:
    _check_choice("recipe", recipe, Recipe)
    if gamma is not None:
        amount("gamma", gamma)
        if not has_attributes:
            raise InputError("gamma needs attributes")


def _check_choice(name: str, value: Any, choices: Any) -> None:
    if not isinstance(value, str) or value not in get_args(choices):
        raise InputError(f"unknown {name} {value!r}; {suggest(str(value), get_args(choices))}")


def prepare(graph: Graph, attributes: Matrix, gamma: float | None, recipe: Recipe) -> Matrix:
    """The values that the edge weights come from."""
    if recipe == "auto" and gamma is not None:
        return attributes
    adjacency = basin_of(graph, "degree").adjacency
    if recipe == "paper":
        return paper_attributes(adjacency, attributes)
    return embed(adjacency, attributes)


class Finder:
    """`LocalClusterer` on node numbers and on attributes that have been through `prepare`."""

    def __init__(self, graph: Graph, values: Matrix | None, gamma: float | None, recipe: Recipe) -> None:
        self.graph, self.recipe = graph, recipe
        self._basin = basin_of(graph, "degree")
        self.uses_attributes = values is not None and values.shape[1] > 0
        self._steered = self.uses_attributes and recipe == "auto" and gamma is None
        usual = recipes.PAPER_GAMMA if recipe == "paper" else GAMMA
        self._weighting = UNWEIGHTED
        if self.uses_attributes:
            self._weighting = Weighting.gaussian(values, usual if gamma is None else gamma)

    @cached_property
    def _reweighted_total(self) -> float:
        return recipes.total_weight(self.graph, self._weighting)

    def find(self, seeds: Nodes, request: Request) -> Found:
        """`seeds` are distinct, and `request` has been checked."""
        basin, weighting, target = self._basin, self._weighting, request.target
        if self._steered:
            centre = unit(weighting.values.reshape(-1, weighting.width)[seeds].sum(axis=0))
            weighting = weighting._replace(centre=centre, pull=PULL)
        rounding = request.rounding or ("support" if self.recipe == "paper" else "sweep")
        if request.mass is not None:
            found = recipes.with_mass(basin_of(self.graph, request.sink), weighting, seeds, request.mass)
        elif self.recipe == "paper":
            assert target is not None
            mean_degree = len(basin.network.neighbour) / self.graph.n_nodes
            volume = min(target.amount * (mean_degree if target.in_nodes else 1), basin.capacity.sum())
            found = recipes.paper_recipe(basin, weighting, seeds, volume, self._reweighted_total)
        else:
            search = Search(basin, weighting, self._steered, seeds)
            found = search.without_hint() if target is None else search.to_target(target)
            if rounding == "sweep":
                return found
            found = recipes.support_for_volume(basin, found.weighting, seeds, found.volume)
        return self._swept(found) if rounding == "sweep" else found

    def pagerank(self, seeds: Nodes, request: Request, like: Found) -> Found:
        """What local PageRank finds on the weights, and at the scale, of another result."""
        found = recipes.pagerank(self._basin, like.weighting, seeds, request.volume or like.volume)
        if target := request.target:
            return found._replace(members=target.prefix(found.support, found.members))
        return self._swept(found)

    def _swept(self, found: Found) -> Found:
        support = found.support.without_pull(found.weighting)
        return found._replace(members=support.least_conductance(found.members, self._basin.total_weight))

    def describe(self, found: Found) -> Cluster:
        nodes = found.nodes
        ids = self.graph.ids.take(nodes)
        return Cluster(ids, found.score[found.members], self.conductance(nodes), found.volume, found.mass)

    def conductance(self, nodes: Nodes) -> float:
        edges: sp.csr_array = self._basin.adjacency[nodes]
        cut, volume = edges.data[~np.isin(edges.indices, nodes, kind="sort")].sum(), edges.data.sum()
        return float(cut and cut / min(volume, max(self._basin.total_weight - volume, cut)))
