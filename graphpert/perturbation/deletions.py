"""The few deletions that together do most harm."""

import math
from dataclasses import dataclass
from itertools import chain, combinations
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.arguments import check_count
from graphpert.graph.core import Floats, Graph
from graphpert.graph.read import read_graph
from graphpert.perturbation.bridges import nodes_cut_off
from graphpert.perturbation.cuts import sweep
from graphpert.perturbation.edits import circuits_of, find_edges, subgraph, with_circuits
from graphpert.perturbation.failures.draws import largest_parts
from graphpert.perturbation.flow_cuts import flow_cuts
from graphpert.perturbation.scores import exact_losses
from graphpert.perturbation.spectrum import lowest_eigenpairs

Plan = tuple[int, ...]
"""Edges in the order of their deletion. Each mention takes the edge's strongest remaining circuit."""

_SWEPT_VECTORS = 12
_BEAM_WORK = 60_000  # edges scored in all, which sets how many plans are followed at once
_ALL_WORK = 10_000_000  # sets × circuits, up to which every set of deletions is tried
_CUT_WORK = 30_000_000  # steps of the searches by flow, in all
_FLOW_SLACK = 6  # those seek cuts of at most so many circuits more than the lightest node has


def worst_deletions(graph: Any, k: int, *, keep_connected: bool = False) -> pa.Table:
    """`k` circuits of the largest component whose loss together does most harm.

    Harm is the number of nodes cut off, if `k` deletions can cut off any. Otherwise, and always with
    `keep_connected`, it is the fall of λ₂. If `k` deletions can split the component, the plan does. In a small
    graph every set is tried. Beyond that the search is a heuristic, and the figures of what it finds are exact. It
    takes cuts from the bridges, sweeps over the low eigenvectors and maximum flows. For λ₂ it follows the exact
    losses in a beam search, which also starts from nearly severed cuts. There are fewer than `k` rows if no
    further deletion is found to do harm.

    The columns are `step`, `source`, `target` and `weight`, and after that step `lambda2` (0 once the component
    is in pieces), `nodes_cut_off` and `lambda2_largest` (of the largest piece).

    Raises:
        InputError: `k` is below 1, or the graph has no edges.
    """
    network = read_graph(graph).largest_component()
    k = min(check_count("k", k), len(network.circuit_weight))
    vectors = lowest_eigenpairs(network, _SWEPT_VECTORS + 1, whole=False).vectors[:, 1:]
    plan = (_weaken if keep_connected else _sever)(network, vectors, k)
    plan = _best_of_all(network, plan, k, keep_connected)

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
    runner_up: int
    """The nodes of the next largest piece."""

    def plan(self, edges: Any) -> Plan:
        return tuple(self.edges[np.asarray(edges, np.int64)].tolist())


def _left(network: Graph, plan: Plan) -> _Part:
    up = np.ones(len(network.circuit_weight), bool)
    up[circuits_of(network, np.array(plan, np.int64))] = False
    changed = with_circuits(network, up)
    inside = changed.component == 0
    part, nodes = subgraph(changed, inside), np.flatnonzero(inside)
    edges = find_edges(network, nodes[part.source], nodes[part.target])
    return _Part(part, inside, edges, int(np.count_nonzero(changed.component == 1)))


def _lambda2(graph: Graph) -> float:
    return float(lowest_eigenpairs(graph, 2, whole=False).values[1]) if graph.n_edges else 0.0


def _best_of_all(network: Graph, plan: Plan, k: int, keep_connected: bool) -> Plan:
    """A more harmful plan than this, where there are few enough to try them all; otherwise the same."""
    n, weight = network.n_nodes, network.circuit_weight
    if k < 2 or (count := math.comb(len(weight), k)) * len(weight) > _ALL_WORK:
        return plan
    gone = np.fromiter(chain.from_iterable(combinations(range(len(weight)), k)), np.int64).reshape(-1, k)
    up = np.ones((count, len(weight)), bool)
    np.put_along_axis(up, gone, False, axis=1)
    source, target = network.source[network.circuit_edge], network.target[network.circuit_edge]
    size, found = largest_parts(n, source, target, up)[1], _left(network, plan).graph
    if size.min() < n and not keep_connected:
        return (
            tuple(network.circuit_edge[gone[size.argmin()]].tolist()) if size.min() < found.n_nodes else plan
        )
    gone = gone[size == n]
    if not len(gone) or len(gone) * n**2 > _ALL_WORK / 4:
        return plan
    incidence = np.eye(n)[source[gone]] - np.eye(n)[target[gone]]
    lost = (incidence * weight[gone, None]).transpose(0, 2, 1) @ incidence
    lowest = np.linalg.eigvalsh(network.laplacian.toarray() - lost)[:, 1].argmin()
    other = tuple(network.circuit_edge[gone[lowest]].tolist())
    return other if _lambda2(_left(network, other).graph) < _lambda2(found) * (1 - 1e-8) else plan


def _sever(network: Graph, vectors: Floats, k: int) -> Plan:
    """Cuts in turn, and then what weakens the rest most.

    For each number of deletions, the plans that leave the fewest nodes are extended by a cut of every size. Then,
    as far as the graph's size allows, each deletion of the best full plans is taken back and chosen again.
    """
    effort = _BEAM_WORK // (k * (network.n_edges + 200))
    left: dict[Plan, int] = {(): network.n_nodes}
    revised: set[Plan] = set()

    def leaders(length: int) -> list[Plan]:
        return sorted((plan for plan in left if len(plan) == length), key=left.__getitem__)

    def extend(plan: Plan) -> None:
        if (part := _left(network, plan)).graph.n_edges:
            for nodes, edges in _small_cuts(part.graph, vectors[part.inside], k - len(plan), _CUT_WORK // k):
                left[plan + part.plan(edges)] = max(part.graph.n_nodes - nodes, part.runner_up)

    for length in range(k):
        for plan in leaders(length)[: np.clip(effort, 1, 4)]:
            extend(plan)
    for _ in range(min(effort, 8)):
        for plan in [plan for plan in leaders(k) if plan not in revised][:1]:
            revised.add(plan)
            for step in range(k - 1):
                extend(plan[:step] + plan[step + 1 :])

    plan = min(left, key=lambda plan: (left[plan], len(plan)))
    if len(plan) < k and (part := _left(network, plan)).graph.n_edges:
        plan += part.plan(_weaken(part.graph, vectors[part.inside], k - len(plan)))
    return plan


def _small_cuts(graph: Graph, vectors: Floats, most: int, work: int) -> list[tuple[int, NDArray[np.int64]]]:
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
    for size, side in enumerate(flow_cuts(graph, min(most, int(degree.min()) + _FLOW_SLACK), work)):
        offer(size, min(side.sum(), n - side.sum()), side[graph.source] != side[graph.target])
    return list(found.values())


def _weaken(network: Graph, vectors: Floats, k: int) -> Plan:
    """Up to `k` deletions that leave the network connected, with λ₂ as low as a beam search finds."""
    k = min(k, len(network.circuit_weight) - network.n_nodes + 1)
    width = int(np.clip(_BEAM_WORK / (max(k, 1) * (network.n_edges + 200)), 1, 32))
    starts = _nearly_severed(network, vectors, k, width) if k > 1 else []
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


def _nearly_severed(network: Graph, vectors: Floats, k: int, width: int) -> list[tuple[float, Plan]]:
    """Plans that take a cut down to its weakest circuits, with their λ₂.

    Their first deletions may cost nothing, so a search by single losses would not set out on them. The cuts are
    the small ones, and those around single nodes and along sweeps that would keep least weight for each node.
    """
    n, weight = network.n_nodes, network.circuit_weight
    source, target = network.source[network.circuit_edge], network.target[network.circuit_edge]

    def strongest(circuits: NDArray[np.int64]) -> NDArray[np.int64]:
        return circuits[np.argsort(-weight[circuits], kind="stable")[: min(k, len(circuits) - 1)]]

    def kept(side: NDArray[np.bool_]) -> tuple[float, Plan]:
        circuits, size = np.flatnonzero(side[source] != side[target]), side.sum()
        gone = strongest(circuits)
        level = (weight[circuits].sum() - weight[gone].sum()) / (size * (n - size))
        return level, tuple(network.circuit_edge[gone].tolist())

    small = sorted(_small_cuts(network, vectors, k + 2, _CUT_WORK // k), key=lambda cut: -cut[0])[:4]
    plans = [
        tuple(network.circuit_edge[strongest(circuits_of(network, edges))].tolist()) for _, edges in small
    ]
    sides = [np.arange(n) == node for node in _loosest_nodes(network, k)[:width]]
    for vector in vectors.T[: width // 2]:
        rank, boundary = sweep(network, vector, network.circuits)
        size = np.arange(1, n)
        sides += [rank <= place for place in np.argsort((boundary - k).clip(1) / (size * (n - size)))[:width]]
    plans += list(dict.fromkeys(plan for _, plan in sorted(map(kept, sides))))[:width]
    parts = ((plan, _left(network, plan)) for plan in dict.fromkeys(plans) if plan)
    return [(_lambda2(part.graph), plan) for plan, part in parts if part.inside.all()]


def _loosest_nodes(network: Graph, k: int) -> NDArray[np.int64]:
    """The nodes by the weight that holds them once up to `k` of their strongest circuits are gone, least first."""
    ends = np.concatenate((network.source[network.circuit_edge], network.target[network.circuit_edge]))
    weight = np.tile(network.circuit_weight, 2)
    order = np.lexsort((-weight, ends))
    degree = np.bincount(ends)
    first_kept = np.cumsum(degree) - degree + np.minimum(k, degree - 1)
    kept = order[np.arange(len(order)) >= first_kept[ends[order]]]
    return np.argsort(np.bincount(ends[kept], weight[kept]), kind="stable")
