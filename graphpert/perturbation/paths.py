"""Kernels for shortest-path betweenness (Brandes 2001).

A search lists the arcs that lie on shortest paths, so that every arc into a node comes before every arc out of
it. Paths are then counted in one pass over that list, and shared out in one pass back. The searches write every
candidate and advance only past the real ones, because a mispredicted branch costs more than the rest of a step.
"""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats
from graphpert.jit import kernel

# Unsigned, so that indexing needs no test for negative positions.
Numbers = NDArray[np.uint32]

_TIE = 1e-11
_ONE = np.uint64(1)
_UNSEEN = np.uint32(2**32 - 1)
_MOST_PATHS = 1e250


@kernel
def path_flows(
    start: Numbers, tail: Numbers, head: Numbers, length: Floats, mass: Floats, roots: Numbers, sampled: bool
) -> tuple[Floats, Floats]:
    """For each arc, the sums over `roots` of the flow from a root, and if `sampled` of its square.

    The arcs `tail` → `head` are grouped by tail at `start`, and `length` is empty where all are equal. A root
    sends `mass[t]` to every node t, times its own mass unless `sampled`.

    Each direction of a pair counts for a half. A sampled root's arcs instead count in proportion to how far along
    the path they lie (Geisberger, Sanders and Schultes 2008), the first for nothing and the last in full, so
    that no estimate hangs on drawing one of the few roots next to the arc.
    """
    n, room = len(mass), len(head) // 2 + 1
    totals, squares = np.zeros(len(head)), np.zeros(len(head))
    distance, paths, onward = np.full(n, np.inf), np.zeros(n), np.zeros(n)
    level, reached, arcs = np.full(n, _UNSEEN), np.empty(n + 1, np.uint32), np.empty(room, np.uint32)
    keys, heap = np.full(len(length) + 4, np.inf), np.empty(len(length) + 4, np.uint32)
    for root in roots:
        if len(length):
            nodes, count = _search_by_length(
                start, tail, head, length, root, level, distance, reached, arcs, keys, heap
            )
        else:
            nodes, count = _search_by_hops(start, head, root, level, distance, reached, arcs)
        paths[root] = 1.0
        for index in range(count):
            paths[head[arcs[index]]] += paths[tail[arcs[index]]]
        overflow, weight = False, 0.5 * mass[root]
        for index in range(nodes):
            node = reached[index]
            onward[node] = 0.0 if sampled else weight * mass[node] / paths[node]
            overflow |= paths[node] > _MOST_PATHS
        if overflow:
            _count_by_logarithms(tail, head, arcs, count, root, paths)
            for index in range(nodes):
                onward[reached[index]] = 0.0
        if sampled or overflow:
            for index in range(count - 1, -1, -1):
                arc = arcs[index]
                near, far = tail[arc], head[arc]
                share = np.exp(paths[near] - paths[far]) if overflow else paths[near] / paths[far]
                if sampled:
                    onward[near] += share * (onward[far] + mass[far] / distance[far])
                    beyond = onward[far] * 0.5 * (distance[near] + distance[far])
                    flow = share * (0.5 * mass[far] if near == root else mass[far] + beyond)
                else:
                    flow = share * (onward[far] + weight * mass[far])
                    onward[near] += flow
                totals[arc] += flow
                squares[arc] += flow * flow
        else:
            for index in range(count - 1, -1, -1):
                arc = arcs[index]
                near, each = tail[arc], onward[head[arc]]
                onward[near] += each
                totals[arc] += each * paths[near]
        for index in range(nodes):
            node = reached[index]
            level[node], distance[node], paths[node] = _UNSEEN, np.inf, 0.0
    return totals, squares


@kernel
def _search_by_hops(
    start: Numbers,
    head: Numbers,
    root: int,
    level: Numbers,
    distance: Floats,
    reached: Numbers,
    arcs: Numbers,
) -> tuple[int, int]:
    """Breadth-first search. Returns the numbers of nodes and arcs listed."""
    reached[0], level[root] = root, 0
    done, nodes, count = np.uint64(0), _ONE, np.uint64(0)
    while done < nodes:
        node = reached[done]
        done += _ONE
        distance[node] = level[node]
        following = np.uint32(level[node] + 1)
        arc, stop = np.uint64(start[node]), np.uint64(start[node + _ONE])
        while arc < stop:
            other = head[arc]
            seen = level[other]
            level[other] = min(seen, following)
            reached[nodes], arcs[count] = other, arc
            nodes += np.uint64(seen > following)
            count += np.uint64(seen >= following)
            arc += _ONE
    return np.int64(nodes), np.int64(count)


@kernel
def _search_by_length(
    start: Numbers,
    tail: Numbers,
    head: Numbers,
    length: Floats,
    root: int,
    level: Numbers,
    distance: Floats,
    reached: Numbers,
    arcs: Numbers,
    keys: Floats,
    heap: Numbers,
) -> tuple[int, int]:
    """Dijkstra's search, with `level` marking the settled nodes. Lengths that differ by rounding alone tie."""
    keys[0], keys[1], heap[1], distance[root] = -1.0, 0.0, root, 0.0
    size, nodes, count = _ONE, 0, np.uint64(0)
    while size:
        node, here = heap[1], keys[1]
        hole = _ONE
        while hole + hole < size:  # the hole sinks to a leaf, and the last entry rises from there
            child = hole + hole + np.uint64(keys[hole + hole + _ONE] < keys[hole + hole])
            keys[hole], heap[hole] = keys[child], heap[child]
            hole = child
        if hole < size:
            _rise(keys, heap, hole, keys[size], heap[size])
        size -= _ONE
        if not level[node]:
            continue
        level[node], reached[nodes] = 0, node
        nodes += 1
        arc, stop, last = np.uint64(start[node]), np.uint64(start[node + _ONE]), size
        while arc < stop:
            other, there = head[arc], here + length[arc]
            best = distance[other]
            distance[other] = min(best, there)
            arcs[count], keys[last + _ONE], heap[last + _ONE] = arc, there, other
            count += np.uint64((there <= best * (1 + _TIE)) & (level[other] != 0))
            last += np.uint64(there < best)
            arc += _ONE
        while size < last:
            size += _ONE
            _rise(keys, heap, size, keys[size], heap[size])
    kept = 0
    for index in range(np.int64(count)):  # some arcs were beaten after they were listed
        arcs[kept] = step = arcs[index]
        kept += distance[tail[step]] + length[step] <= distance[head[step]] * (1 + _TIE)
    return nodes, kept


@kernel(inline=True)
def _rise(keys: Floats, heap: Numbers, hole: np.uint64, key: float, node: int) -> None:
    while keys[hole >> _ONE] > key:
        keys[hole], heap[hole] = keys[hole >> _ONE], heap[hole >> _ONE]
        hole >>= _ONE
    keys[hole], heap[hole] = key, node


@kernel
def _count_by_logarithms(
    tail: Numbers, head: Numbers, arcs: Numbers, count: int, root: int, paths: Floats
) -> None:
    """The logarithm of each node's number of paths, where a float cannot hold the number, as in a large mesh."""
    for index in range(count):
        paths[head[arcs[index]]] = -np.inf
    paths[root] = 0.0
    for index in range(count):
        far = head[arcs[index]]
        paths[far] = np.logaddexp(paths[far], paths[tail[arcs[index]]])
