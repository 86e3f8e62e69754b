"""The few deletions that together do most harm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Graph
from graphpert.graph.read import read_graph
from graphpert.perturbation.arguments import check_count, largest_component
from graphpert.perturbation.bridges import nodes_cut_off
from graphpert.perturbation.cuts import sweep
from graphpert.perturbation.edits import circuits_of, find_edges, subgraph, with_circuits
from graphpert.perturbation.scores import exact_losses
from graphpert.perturbation.spectrum import lowest_eigenpairs

Plan = tuple[int, ...]
"""Edges in the order of their deletion. Each mention takes the edge's strongest remaining circuit."""

_SWEPT_VECTORS = 12
_BEAM_WORK = 60_000  # edges scored in all, which sets how many plans are followed at once


def worst_deletions(graph: Any, k: int, *, keep_connected: bool = False) -> pa.Table:
    """`k` circuits of the largest component whose loss together does most harm.

    Harm is the number of nodes cut off, if `k` deletions can cut off any. Otherwise, and always with
    `keep_connected`, it is the fall of λ₂. The search is a heuristic, and the figures of what it finds are exact.
    It takes cuts from the bridges, single nodes and sweeps over the low eigenvectors. For λ₂ it follows the
    exact losses in a beam search, which also starts from nearly severed cuts. There are fewer than `k` rows if
    nothing is left to delete.

    The columns are `step`, `source`, `target` and `weight`, and after that step `lambda2` (0 once the component
    is in pieces), `nodes_cut_off` and `lambda2_largest` (of the largest piece).

    Raises:
        InputError: `k` is below 1, or the graph has no edges.
    """
    network = largest_component(read_graph(graph))
    k = min(check_count("k", k), len(network.circuit_weight))
    vectors = lowest_eigenpairs(network, _SWEPT_VECTORS + 1, whole=False).vectors[:, 1:]
    if keep_connected:
        plan = _weaken(network, vectors, k)
    else:
        plans = [_sever(network, vectors, k, thrifty=True)]
        if k > 1 and _left(network, plans[0]).graph.n_nodes < network.n_nodes:
            plans.append(_sever(network, vectors, k, thrifty=False))
        plan = min(plans, key=lambda plan: _left(network, plan).graph.n_nodes)

    edges, lambda2, cut_off = np.array(plan, np.int64), np.zeros(len(plan)), np.zeros(len(plan), np.int64)
    for step in range(len(plan)):
        part = _left(network, plan[: step + 1]).graph
        lambda2[step], cut_off[step] = _lambda2(part), network.n_nodes - part.n_nodes
    columns = {
        "weight": network.circuit_weight[circuits_of(network, edges)],
        "lambda2": np.where(cut_off > 0, 0.0, lambda2),
        "nodes_cut_off": cut_off,
        "lambda2_largest": lambda2,
    }
    return pa.table({"step": np.arange(1, len(plan) + 1), **network.endpoints(edges), **columns})


@dataclass(frozen=True, eq=False)
class _Part:
    """The largest piece that a plan leaves, with its nodes and its edges' numbers in the intact network."""

    graph: Graph
    inside: NDArray[np.bool_]
    edges: NDArray[np.int64]

    def plan(self, edges: Any) -> Plan:
        return tuple(self.edges[np.asarray(edges, np.int64)].tolist())


def _left(network: Graph, plan: Plan) -> _Part:
    up = np.ones(len(network.circuit_weight), bool)
    up[circuits_of(network, np.array(plan, np.int64))] = False
    changed = with_circuits(network, up)
    inside = changed.component == 0
    part, nodes = subgraph(changed, inside), np.flatnonzero(inside)
    return _Part(part, inside, find_edges(network, nodes[part.source], nodes[part.target]))


def _lambda2(graph: Graph) -> float:
    return float(lowest_eigenpairs(graph, 2, whole=False).values[1]) if graph.n_edges else 0.0


def _sever(network: Graph, vectors: Floats, k: int, *, thrifty: bool) -> Plan:
    """Make cuts in turn: each the one with most nodes for a deletion if `thrifty`, or else with most nodes."""
    plan: Plan = ()
    weakening: Plan = ()
    while len(plan) < k and (part := _left(network, plan)).graph.n_edges:
        cuts = _small_cuts(part.graph, vectors[part.inside], k - len(plan))
        if cuts:
            _, edges = max(cuts, key=lambda cut: (cut[0] / len(cut[1]) ** thrifty, -len(cut[1])))
            plan, weakening = plan + part.plan(edges), ()
        else:  # weakening the network may yet expose a cut
            weakening = weakening or part.plan(_weaken(part.graph, vectors[part.inside], k - len(plan)))
            plan, weakening = plan + weakening[:1], weakening[1:]
    return plan


def _small_cuts(graph: Graph, vectors: Floats, most: int) -> list[tuple[int, NDArray[np.int64]]]:
    """Cuts of at most `most` circuits: the nodes that each cuts off, and its edges, once for each circuit."""
    n, circuits = graph.n_nodes, graph.circuits
    found: dict[int, tuple[int, NDArray[np.int64]]] = {}

    def offer(size: int, nodes: int, edges: Any) -> None:
        if size <= most and nodes > found.get(size, (0,))[0]:
            found[size] = nodes, np.repeat(np.arange(graph.n_edges)[edges], circuits[edges])

    cut_off = nodes_cut_off(graph, whole_edges=True)
    for size in np.unique(circuits[cut_off > 0]):
        edge = np.argmax(cut_off * (circuits == size))
        offer(size, cut_off[edge], [edge])
    degree = np.bincount(graph.source, circuits, n) + np.bincount(graph.target, circuits, n)
    offer(int(degree.min()), 1, (graph.source == degree.argmin()) | (graph.target == degree.argmin()))
    for vector in vectors.T:
        rank, boundary = sweep(graph, vector, circuits)
        for size in np.unique(boundary[boundary <= most]):
            places = np.flatnonzero(boundary == size)
            place = places[np.argmin(np.abs(2 * places + 2 - n))]
            offer(
                int(size),
                min(place + 1, n - place - 1),
                (rank[graph.source] <= place) != (rank[graph.target] <= place),
            )
    return list(found.values())


def _weaken(network: Graph, vectors: Floats, k: int) -> Plan:
    """Up to `k` deletions that leave the network connected, with λ₂ as low as a beam search finds."""
    k = min(k, len(network.circuit_weight) - network.n_nodes + 1)
    width = int(np.clip(_BEAM_WORK / (max(k, 1) * (network.n_edges + 200)), 1, 32))
    starts = _nearly_severed(network, vectors, k) if k > 1 else []
    beam: list[tuple[float, Plan]] = [(_lambda2(network), ())]
    for depth in range(1, k + 1):
        grown = [(level, plan) for level, plan in starts if len(plan) == depth]
        for level, plan in beam:
            part = _left(network, plan)
            loss, sound = exact_losses(part.graph).loss, np.flatnonzero(nodes_cut_off(part.graph) == 0)
            worst = sound[np.argsort(-np.round(loss[sound] / level, 8), kind="stable")[:width]]
            grown += [(level - loss[edge], plan + part.plan([edge])) for edge in worst]
        distinct = {tuple(sorted(plan)): (level, plan) for level, plan in reversed(grown)}
        scale = beam[0][0]
        beam = sorted(distinct.values(), key=lambda state: (round(state[0] / scale, 8), state[1]))[:width]
    return beam[0][1]


def _nearly_severed(network: Graph, vectors: Floats, k: int) -> list[tuple[float, Plan]]:
    """Plans that take a small cut down to its weakest circuits, with their λ₂.

    Their first deletions may cost nothing, so a search by single losses would not set out on them.
    """
    starts = []
    for _, edges in sorted(_small_cuts(network, vectors, k + 2), key=lambda cut: -cut[0])[:4]:
        strongest = np.argsort(-network.circuit_weight[circuits_of(network, edges)], kind="stable")
        plan = tuple(edges[strongest[: min(k, len(edges) - 1)]].tolist())
        if plan and (part := _left(network, plan)).inside.all():
            starts.append((_lambda2(part.graph), plan))
    return starts
