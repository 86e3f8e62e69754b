"""Which links matter most? Every edge's centrality, first-order loss and exact loss of λ₂."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.arguments import check_count
from graphpert.graph.core import Floats, Graph
from graphpert.graph.read import read_graph
from graphpert.limits import require_memory
from graphpert.perturbation.bridges import nodes_cut_off
from graphpert.perturbation.first_order import (
    centrality_shares,
    lambda2_shares,
    scores_from,
    widest_gaps,
)
from graphpert.perturbation.losses import Losses, LossProblem, factors_are_affordable
from graphpert.perturbation.refine import PAIRS, find_poles, with_rounding
from graphpert.perturbation.search import DENSE_NODES, DENSE_RANGE, EigenSearch, dense_eigenpairs
from graphpert.perturbation.secular import Poles, secular_roots, weighted_squares
from graphpert.perturbation.sparse.lanczos import TOLERANCE
from graphpert.perturbation.spectrum import rescaled

Columns = dict[str, NDArray[Any]]

EDGE_SCORES = ("centrality", "first_order_loss", "loss", "loss_error")
COMPONENT_FACTS = {
    "lambda2": float,
    "multiplicity": np.int64,
    "clusters": np.int64,
    "suggested_clusters": np.int64,
}

_BATCH_ENTRIES = 1 << 21


@dataclass(frozen=True)
class Options:
    """The options of `edge_scores`."""

    clusters: int = 2
    exact: bool = True
    top: int = 1000

    def __post_init__(self) -> None:
        check_count("clusters", self.clusters, 2)
        check_count("top", self.top, 1)

    def memory(self, nodes: float, edges: float) -> float:
        """About the most bytes that scoring a graph of this size needs."""
        pairs = max(PAIRS * self.exact, self.clusters)
        return (400 if self.exact else 120) * edges + 48 * nodes * min(pairs + 7, nodes)

    def seconds(self, nodes: float, edges: float) -> float:
        """A rough time. With many edges to a node, a factor is unlikely to be sparse."""
        dense = edges > 2.2 * nodes
        first_order = 1e-3 + (2 + min(self.clusters, nodes)) * (6e-7 if dense else 3e-7) * edges
        if not self.exact:
            return first_order
        return first_order + 3e-6 * edges + dense * min(1e-4 * edges, 1e-11 * nodes**3)


def edge_scores(graph: Any, *, clusters: int = 2, exact: bool = True, top: int = 1000) -> pa.Table:
    """Score every edge by what its deletion does to the low end of the Laplacian spectrum.

    With zₖ = uₖ(a) − uₖ(b) for an edge (a, b) of weight w, the table has

    - `centrality`: p_K = Σₖ₌₂..K w·zₖ², the perturbation centrality of Ceci and Barbarossa;
    - `first_order_loss`: w·z₂², the tangent's prediction of the fall in λ₂;
    - `loss` and `loss_error`: the true fall in λ₂, and a bound on its error;
    - `bridge` and `nodes_cut_off`: whether the deletion splits the component, and the smaller side's size.

    Each component is a network of its own, with its λ₂ in `lambda2`. Rows go by component, largest first,
    and then by node ids. The losses concern an edge's strongest circuit, so a double line is no bridge.
    Repeated eigenvalues count by their whole eigenspace, so nothing depends on a choice of basis.

    Args:
        clusters: K. `suggest_clusters` proposes one.
        exact: if False, `loss` and `loss_error` are null, which is far quicker on very large graphs.
        top: every `loss_error` is below 1e-6·λ₂ where that is affordable. On large social graphs and
            expanders, at least this many of the highest losses meet it.

    Raises:
        InputError: an option or the graph is invalid, or the work does not fit in memory.
        ConvergenceError: a solver did not reach its tolerance.
    """
    options, graph = Options(clusters, exact, top), read_graph(graph)
    require_memory(options.memory(graph.n_nodes, graph.n_edges), "scoring the edges")
    layout = Layout(graph)
    return layout.table(0, layout.score(0, layout.count, options)[0])


class Layout:
    """A graph's edges in the order of the results, and its components as networks of their own."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes = np.bincount(graph.component)
        """The size of each component."""
        self.component = graph.component[graph.source]
        self.edges = np.argsort(self.component, kind="stable")
        """The edge of each row."""
        self.component = self.component[self.edges]
        """The component of each row."""
        self.count = int(np.count_nonzero(self.nodes > 1))
        self.first_row = np.searchsorted(self.component, np.arange(self.count + 1, dtype=np.int32))

    @cached_property
    def cut_off(self) -> NDArray[np.int64]:
        """For each row."""
        return nodes_cut_off(self.graph)[self.edges]

    @cached_property
    def _members(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The nodes by component, and where each component starts among them."""
        return np.argsort(self.graph.component, kind="stable"), np.cumsum(self.nodes) - self.nodes

    @cached_property
    def _local(self) -> NDArray[np.int32]:
        """Each node's number within its component."""
        (order, start), local = self._members, np.empty(self.graph.n_nodes, np.int32)
        local[order] = np.arange(len(order)) - np.repeat(start, self.nodes)
        return local

    def rows(self, first: int, last: int) -> slice:
        """The rows of the components from `first` up to `last`."""
        return slice(self.first_row[first], self.first_row[last])

    def network(self, number: int) -> "Network":
        rows, graph = self.rows(number, number + 1), self.graph
        if len(self.nodes) > 1:
            order, start = self._members
            graph = graph.part(order[start[number] : start[number] + self.nodes[number]], self.edges[rows])
        return Network(graph, self.cut_off[rows] > 0)

    def score(self, first: int, last: int, options: Options) -> tuple[Columns, Columns]:
        """The scores of the edges of these components, with their λ₂; and the facts of each component."""
        offset = self.first_row[first]
        scores = {name: np.full(self.first_row[last] - offset, np.nan) for name in EDGE_SCORES}
        facts: Columns = {name: np.zeros(last - first, kind) for name, kind in COMPONENT_FACTS.items()}

        def keep(start: int, stop: int, found: Mapping[str, Any]) -> None:
            for name, values in found.items():
                if name in facts:
                    facts[name][start - first : stop - first] = values
                else:
                    scores[name][self.first_row[start] - offset : self.first_row[stop] - offset] = values

        for start, stop in self._batches(first, last):
            alone: Any = range(start, stop)
            if self.nodes[start] <= DENSE_NODES:
                found, accurate = self._score_small(start, stop, options)
                keep(start, stop, found)
                alone = start + np.flatnonzero(~accurate)
            for number in alone:
                keep(number, number + 1, self.network(number).score(options))
        scores["lambda2"] = facts["lambda2"][self.component[self.rows(first, last)] - first]
        return scores, facts

    def table(self, start: int, scores: Mapping[str, Floats]) -> pa.Table:
        """The result's rows from `start` on, which have these scores."""
        rows = slice(start, start + len(scores["centrality"]))
        graph, edges, cut_off = self.graph, self.edges[rows], self.cut_off[rows]
        columns = {
            "weight": graph.weight[edges],
            "circuits": graph.circuits[edges],
            "component": self.component[rows].astype(np.int64),
            **{name: scores[name] for name in EDGE_SCORES},
            "bridge": cut_off > 0,
            "nodes_cut_off": cut_off,
            "lambda2": scores["lambda2"],
        }
        arrays = {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
        return pa.table(graph.endpoints(edges) | arrays)

    def _batches(self, first: int, last: int) -> Iterator[tuple[int, int]]:
        """Runs of components of one size, whose dense matrices fit in a few megabytes."""
        falling = -self.nodes
        while first < last:
            end = np.searchsorted(falling, falling[first], "right")
            stop = min(last, int(end), first + max(1, _BATCH_ENTRIES // int(self.nodes[first]) ** 2))
            yield first, stop
            first = stop

    def _score_small(self, first: int, last: int, options: Options) -> tuple[Columns, NDArray[np.bool_]]:
        """Score equal-sized components together from all their eigenpairs, and say for which that is accurate."""
        graph, rows, size = self.graph, self.rows(first, last), int(self.nodes[first])
        edges, owner = self.edges[rows], self.component[rows] - first
        source, target = (owner * size + self._local[end[edges]] for end in (graph.source, graph.target))
        weight, strongest = graph.weight[edges], graph.strongest[edges]
        values, vectors = dense_eigenpairs(last - first, size, source, target, weight)
        accurate = values[:, -1] / DENSE_RANGE <= values[:, 1]
        values[~accurate] = np.arange(size)  # harmless stand-ins: these components are scored again

        suggested = widest_gaps(values)
        clusters = np.full(last - first, min(options.clusters, size))
        lowest = lambda2_shares(values)
        found = {
            "lambda2": values[:, 1],
            "multiplicity": lowest.sum(axis=1),
            "clusters": clusters,
            "suggested_clusters": suggested,
            "centrality": weight
            * weighted_squares(centrality_shares(values, clusters), vectors, source, target),
            "first_order_loss": strongest * weighted_squares(lowest, vectors, source, target),
        }
        if options.exact:
            no_tail = np.empty((len(edges), 0, 3))
            low, high = secular_roots(values, vectors, np.inf, source, target, -strongest, no_tail)
            found["loss"] = np.where(self.cut_off[rows] > 0, values[owner, 1], high)
            found["loss_error"] = high - low + 1e-15 * (size + 16) * values[owner, -1]
        return found, accurate


class Network:
    """One connected component, scored by sparse solvers. `score` is all of it; a study runs the stages apart."""

    def __init__(self, graph: Graph, bridge: NDArray[np.bool_]) -> None:
        self.graph, self.scale = rescaled(graph)
        self.bridge = bridge
        self.search = EigenSearch(self.graph, tolerance=TOLERANCE)

    def score(self, options: Options) -> dict[str, Any]:
        found, poles = self.first_order(options)
        if poles is None:
            return found
        return found | self.loss_columns(self.problem(poles, options, self.is_direct()).solve(), poles)

    def first_order(self, options: Options) -> tuple[dict[str, Any], Poles | None]:
        """The first-order scores and the component's facts; and the eigenpairs, if exact losses are wanted."""
        search, suggested = self.search, 0
        if options.exact:
            search.find(max(PAIRS, options.clusters))
            suggested = int(widest_gaps(search.values[None])[0])
        clusters = min(options.clusters, self.graph.n_nodes)
        scores = scores_from(search, clusters)
        found = {
            "lambda2": scores.lambda2 * self.scale,
            "multiplicity": scores.multiplicity,
            "clusters": clusters,
            "suggested_clusters": suggested,
            "centrality": scores.centrality * self.scale,
            "first_order_loss": self.graph.strongest * scores.slope * self.scale,
        }
        return found, find_poles(search) if options.exact else None

    def is_direct(self) -> bool:
        return factors_are_affordable(self.search.solver)

    def problem(self, poles: Poles, options: Options, direct: bool) -> LossProblem:
        return LossProblem(self.search.solver, poles, self.bridge, options.top, direct)

    def loss_columns(self, losses: Losses, poles: Poles) -> Columns:
        error = with_rounding(losses.loss * ~self.bridge, losses.error, poles)
        return {"loss": losses.loss * self.scale, "loss_error": error * self.scale}


def exact_losses(graph: Graph) -> Losses:
    """The exact losses of a connected graph's edges, in the graph's order."""
    scores = Layout(graph).score(0, 1, Options())[0]
    return Losses(scores["loss"], scores["loss_error"])
