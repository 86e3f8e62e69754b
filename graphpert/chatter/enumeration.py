"""Visiting every triangle or 4-clique, for when the classes are too many to list beforehand."""

import numpy as np
from numpy.typing import NDArray

from graphpert.chatter.colored import ColoredGraph
from graphpert.chatter.counting import Edges, Integers, Words, group_edges, orient
from graphpert.jit import kernel
from graphpert.limits import require_memory
from graphpert.streams import scramble

_COUNT, _COLORS = 1, 2  # the columns of a table's row, after the class's hash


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
def _count_one(table: Words, key: np.uint64) -> int:
    """Count a clique. Returns the row of its class if that is new, and otherwise −1."""
    mask = np.uint64(len(table) - 1)
    row = key & mask
    while table[row, 0] != key and table[row, _COUNT]:
        row = (row + np.uint64(1)) & mask
    table[row, 0] = key
    table[row, _COUNT] += np.uint64(1)
    return np.int64(row) if table[row, _COUNT] == 1 else -1


@kernel
def _visit(edges: Edges, start: Integers, n_colors: int, q: int, table: Words) -> bool:
    """Fill a hash table of classes, unless it is too small. A class's hash is the sum of its colours' hashes.

    For each vertex u, the edges among its higher neighbours are gathered into a small graph. Those edges are
    the triangles on u, and that graph's triangles are the 4-cliques on u.
    """
    n, room = len(start) - 1, len(table) // 2
    hashes = np.empty(n_colors, np.uint64)
    for c in range(n_colors):
        hashes[c] = scramble(np.uint64(c + 1) * np.uint64(0x9E3779B97F4A7C15))
    target, color = edges[1], edges[2]
    spoke = np.zeros(n, np.int64)  # 1 + the last edge that led to this vertex
    # An edge of the small graph is the triangle's own edge and the spoke that ends where it ends.
    rim, rim_spoke = np.empty(start[n] + 1, np.uint32), np.empty(start[n] + 1, np.uint32)
    rim_start, marks = np.empty(n + 1, np.int64), np.zeros(n, np.int64)
    found = np.empty(n + 1, np.int64)
    for u in range(n):
        first, degree, count = start[u], start[u + 1] - start[u], 0
        for i in range(degree):
            spoke[target[first + i]], marks[i] = first + i + 1, 0
        for i in range(degree):
            rim_start[i], v = count, target[first + i]
            for edge in range(np.uint64(start[v]), np.uint64(start[v + 1])):
                j = spoke[target[edge]] - first - 1
                rim[np.uint64(count)], rim_spoke[np.uint64(count)] = color[edge], j
                count += j >= 0
        rim_start[degree] = count
        for i in range(degree):
            low, high = rim_start[i], rim_start[i + 1]
            for edge in range(low, high):
                marks[rim_spoke[edge]] = edge + 1
            for edge in range(low, high):
                j = rim_spoke[edge]
                a, b, c = color[first + i], color[first + j], rim[edge]
                triangle, closing = hashes[a] + hashes[b] + hashes[c], 0
                if q == 3 and (row := _count_one(table, triangle)) >= 0:
                    table[row, _COLORS], table[row, _COLORS + 1], table[row, _COLORS + 2] = a, b, c
                    room -= 1
                for far in range(np.uint64(rim_start[j]), np.uint64(rim_start[j + (q == 4)])):
                    found[np.uint64(closing)] = far
                    closing += marks[rim_spoke[far]] > low
                for index in range(closing):
                    last = np.uint64(found[index])
                    k = rim_spoke[last]
                    d, e, f = color[np.uint64(first + k)], rim[np.uint64(marks[k] - 1)], rim[last]
                    if (row := _count_one(table, triangle + hashes[d] + hashes[e] + hashes[f])) >= 0:
                        for place, value in enumerate((a, b, c, d, e, f)):
                            table[row, _COLORS + place] = value
                        room -= 1
                        if room < 0:
                            return False
                if room < 0:
                    return False
    return True
