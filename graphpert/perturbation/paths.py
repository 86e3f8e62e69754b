"""Kernels for shortest-path betweenness (Brandes 2001).

A search lists the arcs that lie on shortest paths, so that every arc into a node comes before every arc out of
it. Paths are then counted in one pass over that list, and shared out in one pass back. The searches write every
candidate and advance only past the real ones, because a mispredicted branch costs more than the rest of a step.
"""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel

# Unsigned, so that indexing needs no test for negative positions.
Numbers = NDArray[np.uint32]
Counts = tuple[np.int64, np.int64]

_TIE = 1e-11
_ONE = np.uint64(1)
_UNSEEN = np.uint32(2**32 - 1)
_MOST_PATHS = 1e250


@kernel
def path_flows(
    start: Numbers, tail: Numbers, head: Numbers, length: Floats, mass: Floats, roots: Numbers, sampled: bool
) -> tuple[Floats, Floats, Floats]:
    """For each arc, sums over `roots`: of the flow, and if `sampled` of its square and of its mirror.

    The arcs `tail` → `head` are grouped by tail at `start`, and `length` is empty where all are equal. A root
    sends `mass[t]` to every node t, times its own mass unless `sampled`.

    Each direction of a pair counts for a half. A sampled root's arcs instead count for 3x² − 2x³, where x is
    how far along the path they lie (after Geisberger, Sanders and Schultes 2008), the first for nothing and the
    last in full, so that no estimate hangs on drawing one of the few roots next to the arc. The mirror is what
    the same paths count from their other ends, up to the flow itself: the part that does hang on nearer roots.
    """
    n, room = len(mass), len(head) // 2 + 1
    totals, squares, mirrors = np.zeros(len(head)), np.zeros(len(head)), np.zeros(len(head))
    distance, paths, onward, moments = np.full(n, np.inf), np.zeros(n), np.zeros(n), np.zeros((n, 3))
    level, reached, arcs = np.full(n, _UNSEEN), np.empty(n + 1, np.uint32), np.empty(room, np.uint32)
    marks, front, tight = np.zeros(n, np.uint32), np.empty(n + 1, np.uint32), np.empty(len(length), np.uint32)
    lattice = not len(length) and _is_lattice(start, head)
    for root in roots:
        paths[root] = 1.0
        if len(length):
            span = _measure(start, head, length, root, distance, marks, front, reached)
            nodes, count = _list_shortest_arcs(
                start, tail, head, length, root, span, distance, marks, tight, reached, arcs
            )
        else:
            nodes, count = _search_by_hops(start, head, root, lattice, level, paths, reached, arcs)
            for index in range(nodes if sampled else 0):
                distance[reached[index]] = level[reached[index]]
        for index in range(0 if lattice else count):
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
                    # The masses beyond a node, summed as they are and times x² and x³ at that node.
                    plain, square, cube = moments[far, 0], moments[far, 1], moments[far, 2]
                    ratio = distance[near] / distance[far]
                    moments[near, 0] += share * (plain + mass[far])
                    moments[near, 1] += share * (square + mass[far]) * ratio**2
                    moments[near, 2] += share * (cube + mass[far]) * ratio**3
                    beyond = (1 + ratio) ** 2 * (3 * square - (1 + ratio) * cube) / 4
                    flow = share * (0.5 * mass[far] if near == root else mass[far] + beyond)
                    mirrors[arc] += min(flow, share * (plain + mass[far]) - flow)
                else:
                    flow = share * (onward[far] + weight * mass[far])
                    onward[near] += flow
                totals[arc] += flow
                squares[arc] += flow * flow
            for index in range(nodes):
                node = reached[index]
                moments[node, 0] = moments[node, 1] = moments[node, 2] = 0.0
        else:
            for index in range(count - 1, -1, -1):
                arc = arcs[np.uint64(index)]
                near, each = tail[arc], onward[head[arc]]
                onward[near] += each
                totals[arc] += each * paths[near]
        for index in range(nodes):
            node = reached[index]
            level[node], distance[node], paths[node] = _UNSEEN, np.inf, 0.0
    return totals, squares, mirrors


@kernel
def number_by_search(
    start: NDArray[np.int64], neighbour: Indices, seeds: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each node's place in breadth-first searches from `seeds`, which puts neighbours close, and its component."""
    place, piece, queue = np.full(len(seeds), -1), np.empty_like(seeds), np.empty_like(seeds)
    done = reached = pieces = 0
    for seed in seeds:
        if place[seed] >= 0:
            continue
        place[seed], queue[reached] = reached, seed
        reached += 1
        while done < reached:
            node = queue[done]
            piece[node] = pieces
            done += 1
            for arc in range(start[node], start[node + 1]):
                if place[neighbour[arc]] < 0:
                    place[neighbour[arc]], queue[reached] = reached, neighbour[arc]
                    reached += 1
        pieces += 1
    return place, piece


@kernel
def _is_lattice(start: Numbers, head: Numbers) -> bool:
    """Whether most nodes' neighbours are those of the node before, moved on by one."""
    alike = 0
    for node in range(1, len(start) - 1):
        degree = np.int64(start[node]) - start[node - 1]
        for arc in range(start[node], start[node + 1]):
            alike += head[arc] == head[arc - degree] + 1
    return alike > 0.7 * len(head)


@kernel
def _search_by_hops(
    start: Numbers,
    head: Numbers,
    root: int,
    lattice: bool,
    level: Numbers,
    paths: Floats,
    reached: Numbers,
    arcs: Numbers,
) -> Counts:
    """Breadth-first search. Returns the numbers of nodes and arcs listed."""
    reached[0], level[root] = root, 0
    done, nodes, count = np.uint64(0), _ONE, np.uint64(0)
    while done < nodes:
        node = reached[done]
        done += _ONE
        following, here = np.uint32(level[node] + 1), paths[node]
        arc, stop = np.uint64(start[node]), np.uint64(start[node + _ONE])
        while arc < stop:
            other = head[arc]
            seen = level[other]
            if not lattice:
                level[other], reached[nodes], arcs[count] = min(seen, following), other, arc
                count += np.uint64(seen >= following)
            elif seen >= following:  # on a lattice the branch is predictable, and so the quicker way
                level[other], reached[nodes], arcs[count] = following, other, arc
                count += _ONE
                paths[other] += here
            nodes += np.uint64(seen > following)
            arc += _ONE
    return np.int64(nodes), np.int64(count)


@kernel(inline=True)
def _further(distance: float, length: float) -> float:
    """No arc is shorter than a tie, or shortest paths could run in circles."""
    return max(distance + length, distance * (1 + 4 * _TIE))


@kernel
def _measure(
    start: Numbers,
    head: Numbers,
    length: Floats,
    root: int,
    distance: Floats,
    queued: Numbers,
    front: Numbers,
    near: Numbers,
) -> tuple[int, int]:
    """Distances from `root`. Returns the lowest and the highest node reached.

    Each round expands about the nearest fifth of the frontier, unsorted, so that a few nodes are improved and
    expanded again. That is several times quicker than keeping a heap in order.
    """
    front[0], distance[root], size = root, 0.0, _ONE
    lowest = highest = root
    while size:
        stride = max(size >> np.uint64(2), _ONE)
        limit = np.inf
        for index in range(stride >> _ONE, size, stride):
            limit = min(limit, distance[front[index]])
        taken = kept = np.uint64(0)
        for index in range(size):
            near[taken] = front[kept] = node = front[index]
            close = np.uint64(distance[node] <= limit)
            taken, kept = taken + close, kept + _ONE - close
        size = kept
        for index in range(taken):
            node = near[index]
            here, queued[node], lowest, highest = distance[node], 0, min(lowest, node), max(highest, node)
            arc, stop = np.uint64(start[node]), np.uint64(start[node + _ONE])
            while arc < stop:
                other, there = head[arc], _further(here, length[arc])
                better, waiting = np.uint32(there < distance[other]), queued[other]
                distance[other], queued[other], front[size] = (
                    min(distance[other], there),
                    waiting | better,
                    other,
                )
                size += np.uint64(better > waiting)
                arc += _ONE
    return lowest, highest


@kernel
def _list_shortest_arcs(
    start: Numbers,
    tail: Numbers,
    head: Numbers,
    length: Floats,
    root: int,
    span: tuple[int, int],
    distance: Floats,
    pending: Numbers,
    tight: Numbers,
    reached: Numbers,
    arcs: Numbers,
) -> Counts:
    """List nodes once all the shortest arcs into them are listed. Lengths that differ only by rounding tie."""
    for step in range(np.uint64(start[span[0]]), np.uint64(start[span[1] + _ONE])):
        tight[step] = _further(distance[tail[step]], length[step]) < distance[head[step]] * (1 + _TIE)
        pending[head[step]] += tight[step]
    reached[0] = root
    done, nodes, count = np.uint64(0), _ONE, np.uint64(0)
    while done < nodes:
        arc, stop = np.uint64(start[reached[done]]), np.uint64(start[reached[done] + _ONE])
        done += _ONE
        while arc < stop:
            other, used = head[arc], tight[arc]
            left = pending[other] - used
            pending[other], reached[nodes], arcs[count] = left, other, arc
            nodes += np.uint64(left < used)
            count += used
            arc += _ONE
    return np.int64(nodes), np.int64(count)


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
