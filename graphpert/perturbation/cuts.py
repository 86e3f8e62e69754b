"""Bottlenecks: bounds on the conductance, and the minimum cut between two nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from graphpert.errors import ConvergenceError, InputError
from graphpert.graph.core import Floats, Graph
from graphpert.graph.nodes import find_nodes
from graphpert.graph.read import read_graph
from graphpert.perturbation.eigenspaces import TIE_ROOM, pivot_rotation, whole_spectrum

Mask = NDArray[np.bool_]

_FLOW_BITS = 29  # SciPy's capacities are int32, and an arc's residual can be twice its capacity
_FLOW_TOLERANCE = 1e-13
_FLOW_ROUNDS = 1000  # each gains several binary digits, and floats span about 2,000


@dataclass(frozen=True, eq=False)
class Conductance:
    """Bounds on the least |∂S|/|S| over the sets S of at most half the nodes."""

    lower: float
    upper: float
    nodes: pa.Array
    """A set S that attains `upper`."""
    edges: pa.Table
    """Its boundary ∂S: `source`, `target` and `weight`."""


@dataclass(frozen=True, eq=False)
class MinimumCut:
    """The lightest set of edges that separates two nodes, and a flow that fills them."""

    value: float
    """The cut's weight, which is also the maximum flow."""
    nodes: pa.Array
    """The nodes on the source's side."""
    edges: pa.Table
    """The cut: `source`, `target` and `weight`."""
    flows: pa.Table
    """Every edge's `source`, `target` and `flow`, which is negative where it runs from target to source."""


def conductance_bounds(graph: Any) -> Conductance:
    """Bound the whole graph's conductance, the least |∂S|/|S| over 1 ≤ |S| ≤ n/2, from both sides.

    |∂S| is the weight that leaves S. The lower bound is λ₂/2. The upper one is the best cut of the nodes in the
    order of u₂, or of several vectors of its eigenspace where λ₂ repeats. Both are 0 if the graph is in pieces.

    Raises:
        InputError: the graph has fewer than two nodes.
    """
    graph = read_graph(graph)
    n = graph.n_nodes
    if n < 2:
        raise InputError("conductance needs a graph of at least two nodes")
    if graph.component.any():
        lambda2, inside = 0.0, graph.component == 1
    else:
        pairs = whole_spectrum(graph, 2, room=TIE_ROOM)
        lambda2, space = float(pairs.values[1]), pairs.vectors[:, 1:]
        least, smaller = np.inf, np.minimum(np.arange(1, n), np.arange(n - 1, 0, -1))
        for vector in _sweep_directions(graph, space).T:
            rank, boundary = sweep(graph, vector, graph.weight)
            best = np.argmin(boundary / smaller)
            if (ratio := boundary[best] / smaller[best]) < least * (1 - 1e-9):
                least, inside = ratio, (rank <= best) == (2 * (best + 1) <= n)
    edges = _boundary(graph, inside)
    upper = float(edges["weight"].to_numpy().sum() / inside.sum())
    return Conductance(min(lambda2 / 2, upper), upper, graph.ids.filter(inside), edges)


def _sweep_directions(graph: Graph, space: Floats) -> Floats:
    """Vectors of an eigenspace that no basis decides: some peaked at a node, and some steepest on an edge."""
    count = min(space.shape[1], 4)
    rotations = [pivot_rotation(space, count)]
    if count > 1:  # in a square mesh the first kind cut diagonally, and these along the axes
        rotations.append(pivot_rotation(space[graph.source] - space[graph.target], count))
    return space @ np.hstack(rotations)


def sweep(graph: Graph, vector: Floats, weight: NDArray[Any]) -> tuple[NDArray[np.int64], Floats]:
    """Each node's rank in `vector`, and for each r < n − 1 the `weight` that leaves the ranks up to r."""
    n = graph.n_nodes
    rank = np.empty(n, np.int64)
    rank[np.argsort(np.round(vector / np.abs(vector).max(), 8), kind="stable")] = np.arange(n)
    first, second = rank[graph.source], rank[graph.target]
    steps = np.bincount(np.minimum(first, second), weight, n) - np.bincount(
        np.maximum(first, second), weight, n
    )
    return rank, np.cumsum(steps)[:-1]


def minimum_cut(graph: Any, source: Any, target: Any) -> MinimumCut:
    """The maximum flow from node `source` to node `target`, and the minimum cut, with weights as capacities.

    Of equally light cuts, this is the one nearest to `source`. Nodes in different components have flow 0.

    Raises:
        InputError: a node is unknown, or both are the same.
    """
    graph = read_graph(graph)
    first, second = cut_ends(graph, source, target)
    flow, inside = _maximum_flow(graph, first, second)
    edges = _boundary(graph, inside)
    flows = pa.table({**graph.endpoints(), "flow": np.where(graph.flipped, -flow, flow) + 0.0})
    return MinimumCut(float(edges["weight"].to_numpy().sum()), graph.ids.filter(inside), edges, flows)


def cut_ends(graph: Graph, source: Any, target: Any) -> tuple[int, int]:
    """The numbers of two different nodes."""
    first, second = (int(find_nodes(graph.ids, [node])[0]) for node in (source, target))
    if first == second:
        raise InputError(f"a cut needs two different nodes, but both are {source!r}")
    return first, second


def _maximum_flow(graph: Graph, source: int, target: int) -> tuple[Floats, Mask]:
    """Each edge's flow towards its higher node, and the source's side of the cut.

    SciPy solves in integers. So each round solves for the remaining capacities rounded down, on a scale set by
    what the last cut could still carry, until that is nothing or negligible.
    """
    adjacency = graph.adjacency
    start, head, weight = adjacency.indptr, adjacency.indices, adjacency.data
    spare, flow, degree = weight.copy(), np.zeros(len(weight)), np.diff(start)
    room = min(weight[start[end] : start[end + 1]].sum() for end in (source, target))
    for _ in range(_FLOW_ROUNDS):
        unit = np.ldexp(1.0, np.frexp(room)[1] - _FLOW_BITS)
        capacity = (np.minimum(spare, unit * (2**_FLOW_BITS + 1)) / unit).astype(np.int32)
        # The solution has the same entries in the same order, because every arc has its reverse, zeros included.
        sent = maximum_flow(sp.csr_array((capacity, head, start), adjacency.shape), source, target).flow.data
        spare -= sent * unit
        flow += sent * unit
        residual = sp.csr_array(((capacity > sent) * 1.0, head.copy(), start.copy()), adjacency.shape)
        residual.eliminate_zeros()
        inside = np.zeros(graph.n_nodes, bool)
        inside[breadth_first_order(residual, source, return_predecessors=False)] = True
        leaving = np.repeat(inside, degree) & ~inside[head]
        room = spare[leaving].sum()
        if room <= _FLOW_TOLERANCE * weight[leaving].sum():
            return flow[np.repeat(np.arange(graph.n_nodes), degree) < head], inside
    raise ConvergenceError("the maximum flow did not reach its cut's capacity")


def _boundary(graph: Graph, inside: Mask) -> pa.Table:
    edges = np.flatnonzero(inside[graph.source] != inside[graph.target])
    return pa.table({**graph.endpoints(edges), "weight": graph.weight[edges]})
