"""Visiting every triangle or 4-clique, for when the classes are too many to list beforehand."""

import numpy as np
from numpy.typing import NDArray

from graphpert.chatter.colored import ColoredGraph
from graphpert.chatter.counting import Edges, Integers, Words, group_edges, orient
from graphpert.jit import kernel
from graphpert.limits import require_memory
from graphpert.streams import scramble

_HASH, _COUNT, _COLORS = 0, 1, 2  # the columns of the hash table of classes
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def enumerate_cliques(graph: ColoredGraph, q: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The classes of q-clique that occur, each as its edges' colours, and their counts."""
    edges, _ = orient(graph.n_nodes, graph.source, graph.target, graph.color)
    edges, start = group_edges(edges, edges[0], graph.n_nodes)
    rows = 1 << 12
    while not _visit(edges, start, graph.n_colors, q, table := np.zeros((rows, 8), np.uint64)):
        rows *= 8
        require_memory(64 * rows, f"counting more than {rows // 16:,} classes of clique")
    found = table[table[:, _COUNT] > 0].astype(np.int64)
    return found[:, _COLORS : _COLORS + q * (q - 1) // 2], found[:, _COUNT]


@kernel(inline=True)
def _count_one(table: Words, key: np.uint64, colors: tuple[int, ...]) -> bool:
    """Count a clique, and say whether its class is new."""
    mask = np.uint64(len(table) - 1)
    row = key & mask
    while table[row, _HASH] != key and table[row, _COUNT]:
        row = (row + np.uint64(1)) & mask
    table[row, _COUNT] += np.uint64(1)
    if table[row, _COUNT] > 1:
        return False
    table[row, _HASH] = key
    for place in range(len(colors)):
        table[row, _COLORS + place] = colors[place]
    return True


@kernel
def _gather_rim(
    edges: Edges, start: Integers, u: int, spoke: Integers, rim: Edges, rim_start: Integers
) -> None:
    """The edges among the higher neighbours of u, which are numbered from 0: their higher ends and colours.

    `spoke[w]` is 1 + the last edge that led to w, and the calls come in the order of u.
    """
    first, degree, count = start[u], start[u + 1] - start[u], 0
    for i in range(degree):
        spoke[edges[1, first + i]] = first + i + 1
    for i in range(degree):
        rim_start[i], v = count, edges[1, first + i]
        for edge in range(np.uint64(start[v]), np.uint64(start[v + 1])):
            j = spoke[edges[1, edge]] - first - 1
            rim[0, np.uint64(count)], rim[1, np.uint64(count)] = j, edges[2, edge]
            count += j >= 0
    rim_start[degree] = count


@kernel
def _visit(edges: Edges, start: Integers, n_colors: int, q: int, table: Words) -> bool:
    """Fill a hash table of classes, unless it is too small. A class's hash is the sum of its colours' hashes.

    The edges of a vertex's rim are the triangles on it, and the rim's triangles are the 4-cliques on it.
    """
    n, room = len(start) - 1, len(table) // 2
    hashes = np.empty(n_colors, np.uint64)
    for color in range(n_colors):
        hashes[color] = scramble(np.uint64(color + 1) * _MIXER)
    spoke, marks, rim_start = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n + 1, np.int64)
    rim, closing = np.empty((2, start[n] + 1), np.uint32), np.empty(n + 1, np.uint64)
    for u in range(n):
        _gather_rim(edges, start, u, spoke, rim, rim_start)
        first, degree = start[u], start[u + 1] - start[u]
        if rim_start[degree] == 0:
            continue
        for i in range(degree):
            marks[i] = -1
        for i in range(degree):
            low, high = rim_start[i], rim_start[i + 1]
            for ik in range(low, high):
                marks[rim[0, ik]] = ik
            for ij in range(low, high):
                j, count = rim[0, ij], 0
                a, b, c = edges[2, first + i], edges[2, first + j], rim[1, ij]
                triangle = hashes[a] + hashes[b] + hashes[c]
                if q == 3:
                    room -= _count_one(table, triangle, (a, b, c))
                else:
                    for jk in range(np.uint64(rim_start[j]), np.uint64(rim_start[j + 1])):
                        closing[np.uint64(count)] = jk
                        count += marks[rim[0, jk]] >= low
                while count and room >= 0:
                    count -= 1
                    k, f = rim[0, closing[np.uint64(count)]], rim[1, closing[np.uint64(count)]]
                    d, e = edges[2, np.uint64(first + k)], rim[1, np.uint64(marks[k])]
                    room -= _count_one(
                        table, triangle + hashes[d] + hashes[e] + hashes[f], (a, b, c, d, e, f)
                    )
                if room < 0:
                    return False
    return True
