"""Cuts of few circuits, found by short augmenting paths.

The nodes take turns, and each sends flow to all those before it. Every cut separates some node from all the
earlier ones, so a pass finds a cut whenever a small enough one exists. In a random order an earlier
node is seldom far away, and a pass searches the graph about log n times for each unit of flow. A cut is then pushed
outwards, a further circuit at a time, to take more nodes with it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Graph, Indices, for_kernel
from graphpert.jit import kernel
from graphpert.perturbation.sparse.pattern import neighbour_lists

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Arcs = tuple[Numbers, Indices, Numbers]
"""Where each node's arcs start, and each arc's head and edge."""

_PASS_EDGES = 20_000  # a smaller graph gets several passes, in different orders
_MOST_PASSES = 40


def flow_cuts(graph: Graph, most: int, work: int) -> Mask:
    """Row c is one side of the most even cut found of c ≤ `most` circuits, or is empty.

    The search of a connected graph stops after about `work` steps, but never before it has found a cut.
    """
    n, random = graph.n_nodes, np.random.default_rng(0)
    start, head = neighbour_lists(n, for_kernel(graph.source), for_kernel(graph.target))
    edge = np.argsort(np.concatenate((graph.target, graph.source)), kind="stable") % graph.n_edges
    passes = int(np.clip(_PASS_EDGES / graph.n_edges, 1, _MOST_PASSES))
    orders = random.permuted(np.tile(np.arange(n), (passes, 1)), axis=1)
    sides = np.zeros((most + 1, n), bool)
    _search((start, head, edge), for_kernel(graph.circuits), orders, work, sides)
    return sides


@kernel
def _search(arcs: Arcs, capacity: Numbers, orders: Numbers, work: int, sides: Mask) -> None:
    """`region[:size]` is one side of a cut: it holds the flow's sources, and every arc out of it is full."""
    start, head, _ = arcs
    n, most = len(start) - 1, len(sides) - 1
    best, rank, region = np.zeros(most + 1, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    taken, found = np.zeros(n, np.bool_), False
    flow, owner = np.zeros(len(capacity), np.int64), np.zeros(len(capacity), np.int64)
    state = capacity, flow, owner, rank, region, taken, np.zeros(n, np.int64), np.zeros(n, np.int64)
    for number in range(len(orders)):
        for place in range(n):
            rank[orders[number, place]] = place
        for place in range(1, n):
            if found and work < 0:
                return
            seed, turn, value, size = orders[number, place], number * n + place, 0, 0
            while seed >= 0 and value <= most:
                end, steps = _reach(arcs, state, turn, seed, size, True)
                work -= steps
                if end == size:
                    value += 1
                    continue
                # Neighbours from which no flow gets through join for free. Another is the next source.
                found, size, seed, index, kept = True, end, -1, 0, end
                while index < size:
                    for arc in range(start[region[index]], start[region[index] + 1]):
                        other = np.int64(head[arc])
                        if taken[other] or rank[other] < place:
                            continue
                        end, steps = _reach(arcs, state, turn, other, size, False)
                        if end == size and (seed < 0 or rank[other] > rank[seed]):
                            seed = other
                        size, work, kept = end, work - steps, end if end + kept < n else kept
                    index += 1
                if min(kept, n - kept) > best[value]:
                    best[value] = min(kept, n - kept)
                    for node in range(n):
                        sides[value, node] = False
                    for index in range(kept):
                        sides[value, region[index]] = True
                if value == most:
                    break
            for index in range(size):
                taken[region[index]] = False


@kernel(inline=True)
def _reach(
    arcs: Arcs, state: tuple[Any, ...], turn: int, seed: int, size: int, send: bool
) -> tuple[int, int]:
    """Search from `seed` for an earlier node, and with `send` send it one unit. Returns a size and the steps taken.

    If there is no way through, all that was reached joins the region. An edge's `flow` runs towards its higher
    node, and counts only in the turn that is its `owner`.
    """
    start, head, edge = arcs
    capacity, flow, owner, rank, region, taken, parent, by_edge = state
    region[size], taken[seed] = seed, True
    done, end, steps, sink, place = size, size + 1, 0, -1, turn % len(rank)
    while done < end and sink < 0:
        node = region[done]
        done += 1
        for arc in range(start[node], start[node + 1]):
            other, link = head[arc], edge[arc]
            steps += 1
            if taken[other] or (owner[link] == turn and flow[link] * np.sign(other - node) == capacity[link]):
                continue
            parent[other], by_edge[other] = node, link
            if rank[other] < place:
                sink = other
                break
            region[end], taken[other] = other, True
            end += 1
    if sink < 0:
        return end, steps
    for index in range(size, end):
        taken[region[index]] = False
    while send and sink != seed:
        link = by_edge[sink]
        flow[link] = flow[link] * (owner[link] == turn) + np.sign(sink - parent[sink])
        owner[link], sink = turn, parent[sink]
    return size, steps
