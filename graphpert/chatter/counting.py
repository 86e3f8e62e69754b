"""Kernels that count coloured triangles, degrees and the edges inside neighbourhoods.

`tally` takes any edge list. The others take `edges`, a uint32 array whose rows are each edge's lower vertex,
higher vertex and colour, with `start` marking where each group of edges begins. There are two methods:

- Planes, for dense graphs. Bit v of plane c, row u, says that u < v are joined in colour c. The columns are cut
  into tiles of 512, and `planes` is a flat array indexed [tile, colour, row, word]. Edges are grouped by
  colour and then by their higher vertex's tile.
- Lists, for sparse graphs or many colours. Edges are grouped by their lower vertex.
"""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Indices
from graphpert.jit import kernel
from graphpert.lanes import aligned_words, load, pack, popcount, repeat, store, total

Integers = NDArray[np.int64]
Words = NDArray[np.uint64]
Edges = NDArray[np.uint32]

TILE = 512
TILE_WORDS = 8

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SHIFTS = np.arange(16, 64, 6, dtype=np.uint64)


@kernel(inline=True)
def triangle_class(n_colors: int, a: int, b: int, c: int) -> int:
    """The place of three colours among all sorted triples, in lexicographic order."""
    low, high = min(a, min(b, c)), max(a, max(b, c))
    x, y = n_colors - 1 - low, n_colors - 1 - (a + b + c - low - high)
    classes = n_colors * (n_colors + 1) * (n_colors + 2) // 6
    return classes - x * (x + 1) * (x + 2) // 6 - y * (y + 1) // 2 - (n_colors - high)


@kernel(inline=True)
def tile_count(n: int) -> int:
    return (n + TILE - 1) // TILE


@kernel(inline=True)
def planes_are_quicker(n: int, n_colors: int, n_edges: int) -> bool:
    """Compare rough nanoseconds. Both methods give the same counts."""
    degree = 2.0 * n_edges / max(n, 1)
    by_planes = n_edges * (0.7 + n / 1500) * n_colors * n_colors * 0.4 + n_colors * n * (n / 100.0)
    return by_planes < n_edges * (4.0 + 0.3 * degree + 2.0 * degree * degree / max(n, 1))


@kernel(inline=True)
def _set_bit(words: Words, row: int, column: int) -> None:
    words[np.uint64(row + (column >> 6))] |= np.uint64(1) << np.uint64(column & 63)


@kernel
def plane_triangles(
    n: int, n_colors: int, planes: Words, edges: Edges, start: Integers, out: Integers
) -> None:
    """Add each triangle to its class in `out`, once, by the edge between its two lowest vertices."""
    tiles, plane = tile_count(n), n * TILE_WORDS
    for tile in range(tiles):
        for a in range(n_colors):
            # Edges whose higher vertex is in a later tile have no common neighbours in this one.
            first, stop = np.uint64(start[a * tiles]), np.uint64(start[a * tiles + tile + 1])
            for b in range(n_colors):
                for c in range(b, n_colors):
                    at_b, at_c = (tile * n_colors + b) * plane, (tile * n_colors + c) * plane
                    found = repeat(np.uint64(0), TILE_WORDS)
                    for edge in range(first, stop):
                        u, v = np.int64(edges[0, edge]) * TILE_WORDS, np.int64(edges[1, edge]) * TILE_WORDS
                        common = load(planes, at_b + u, TILE_WORDS) & load(planes, at_c + v, TILE_WORDS)
                        if b != c:
                            mirror = load(planes, at_c + u, TILE_WORDS) & load(planes, at_b + v, TILE_WORDS)
                            common = common | mirror
                        found = found + popcount(common)
                    out[triangle_class(n_colors, a, b, c)] += total(found)


@kernel
def plane_neighborhoods(n: int, planes: Words, edges: Edges, n_edges: int, out: Integers) -> None:
    """Add to out[v, c] the edges of colour c that join two neighbours of v."""
    n_colors, plane = out.shape[1], n * TILE_WORDS
    work = aligned_words((1 + n_colors) * plane)  # one tile of all neighbours, then each colour's lane sums
    for tile in range(tile_count(n)):
        for row in range(0, plane, TILE_WORDS):
            higher = repeat(np.uint64(0), TILE_WORDS)
            for c in range(n_colors):
                higher = higher | load(planes, (tile * n_colors + c) * plane + row, TILE_WORDS)
            store(work, row, higher)
        for edge in range(n_edges):
            if edges[0, edge] // TILE == tile:
                _set_bit(work, np.int64(edges[1, edge]) * TILE_WORDS, np.int64(edges[0, edge]) % TILE)
        for c in range(n_colors):
            at, sums = (tile * n_colors + c) * plane, (1 + c) * plane
            for edge in range(n_edges):
                u, v = np.int64(edges[0, edge]) * TILE_WORDS, np.int64(edges[1, edge]) * TILE_WORDS
                for _ in range(2):
                    inside = popcount(load(work, u, TILE_WORDS) & load(planes, at + v, TILE_WORDS))
                    store(work, sums + u, load(work, sums + u, TILE_WORDS) + inside)
                    u, v = v, u
    for vertex in range(n):
        for c in range(n_colors):
            out[vertex, c] += total(load(work, (1 + c) * plane + vertex * TILE_WORDS, TILE_WORDS))


@kernel(inline=True)
def signature_words(n: int, n_edges: int) -> int:
    """The words in each vertex's signature: a power of two that grows with the mean degree."""
    words = TILE_WORDS
    while words * n < n_edges * 1.2:
        words *= 2
    return words


@kernel
def list_triangles(
    n: int, n_colors: int, edges: Edges, start: Integers, work: Words, out: Integers, inside: Integers
) -> None:
    """Add each triangle to its class in `out`, and to inside[v, c] where v faces its edge of colour c.

    Either may be empty. Each vertex's signature is a blocked Bloom filter of its higher neighbours, each of
    which sets a bit in all eight words of one block. So one AND shows of most edges of a sparse graph that they
    close no triangle. `work` is room for the signatures and n more words.
    """
    n_edges = start[n]
    words = signature_words(n, n_edges)
    for index in range(n * (words + 1)):
        work[index] = 0
    for edge in range(n_edges):
        w = edges[1, edge]
        mixed = repeat(np.uint64(w * _MIXER) ^ np.uint64(w * _MIXER) >> np.uint64(29), TILE_WORDS)
        block = edges[0, edge] * words + (w * TILE_WORDS & words - 1)
        bits = 1 << (mixed >> load(_SHIFTS, 0, TILE_WORDS) & 63)
        store(work, block, load(work, block, TILE_WORDS) | bits)
    marks, marked = work[n * words :], -1  # marks[w] is 1 + the last edge that led to w
    for edge in range(n_edges):
        u, v, word = np.int64(edges[0, edge]), np.int64(edges[1, edge]), 0
        while pack((load(work, u * words + word, TILE_WORDS) & load(work, v * words + word, TILE_WORDS)) < 1):
            word += TILE_WORDS
            if word == words:
                break
        if word == words:
            continue
        first = np.uint64(start[u])
        if u != marked:
            marked = u
            for other in range(first, np.uint64(start[u + 1])):
                marks[edges[1, other]] = other + np.uint64(1)
        for far in range(np.uint64(start[v]), np.uint64(start[v + 1])):
            w = edges[1, far]
            if marks[w] > first:
                a, b, c = edges[2, edge], edges[2, marks[w] - np.uint64(1)], edges[2, far]
                if len(out):
                    out[triangle_class(n_colors, np.int64(a), np.int64(b), np.int64(c))] += 1
                if len(inside):
                    inside[u, c] += 1
                    inside[v, b] += 1
                    inside[w, a] += 1


@kernel
def add_degrees(edges: Edges, n_edges: int, out: Integers) -> None:
    for edge in range(n_edges):
        out[edges[0, edge], edges[2, edge]] += 1
        out[edges[1, edge], edges[2, edge]] += 1


@kernel
def group_edges(edges: Edges, group: Edges, n_groups: int) -> tuple[Edges, Integers]:
    """The first len(group) edges in order of their groups, and where each group starts."""
    start = np.zeros(n_groups + 2, np.int64)
    for edge in range(len(group)):
        start[group[edge] + 2] += 1
    for index in range(n_groups):
        start[index + 2] += start[index + 1]
    grouped = np.empty((3, len(group)), np.uint32)
    for edge in range(len(group)):
        place = np.uint64(start[group[edge] + 1])
        start[group[edge] + 1] += 1
        for row in range(3):
            grouped[row, place] = edges[row, edge]
    return grouped, start[: n_groups + 1]


@kernel
def orient(n: int, source: Indices, target: Indices, color: Indices) -> tuple[Edges, Integers]:
    """The edges with vertices renumbered by rising degree, which keeps hubs' lists short, and the new numbers."""
    number, place = np.zeros(n, np.int64), np.zeros(n + 1, np.int64)
    for edge in range(len(source)):
        number[source[edge]] += 1
        number[target[edge]] += 1
    for vertex in range(n):
        place[number[vertex] + 1] += 1
    for degree in range(n):
        place[degree + 1] += place[degree]
    for vertex in range(n):
        degree = number[vertex]
        number[vertex] = place[degree]
        place[degree] += 1
    edges = np.empty((3, len(source)), np.uint32)
    for edge in range(len(source)):
        u, v = number[source[edge]], number[target[edge]]
        edges[0, edge], edges[1, edge], edges[2, edge] = min(u, v), max(u, v), color[edge]
    return edges, number


@kernel
def tally(
    n: int, n_colors: int, source: Indices, target: Indices, color: Indices
) -> tuple[Integers, Integers, Integers]:
    """Count a simple graph whose int32 edges come in any order and direction.

    Returns the triangles by class, in the order of `cliques.clique_classes`; degrees[v, c]; and
    neighborhoods[v, c], the edges of colour c inside the closed neighbourhood of v.
    """
    n_edges = len(source)
    triangles = np.zeros(n_colors * (n_colors + 1) * (n_colors + 2) // 6, np.int64)
    inside = np.zeros((n, n_colors), np.int64)
    edges, number = orient(n, source, target, color)
    if planes_are_quicker(n, n_colors, n_edges):
        tiles = tile_count(n)
        planes, group = aligned_words(tiles * n_colors * n * TILE_WORDS), np.empty(n_edges, np.uint32)
        for edge in range(n_edges):
            u, v, c = np.int64(edges[0, edge]), np.int64(edges[1, edge]), np.int64(edges[2, edge])
            _set_bit(planes, ((v // TILE * n_colors + c) * n + u) * TILE_WORDS, v % TILE)
            group[edge] = c * tiles + v // TILE
        edges, start = group_edges(edges, group, n_colors * tiles)
        plane_triangles(n, n_colors, planes, edges, start, triangles)
        plane_neighborhoods(n, planes, edges, n_edges, inside)
    else:
        edges, start = group_edges(edges, edges[0], n)
        work = aligned_words(n * (signature_words(n, n_edges) + 1))
        list_triangles(n, n_colors, edges, start, work, triangles, inside)
    degrees, neighborhoods = np.zeros((n, n_colors), np.int64), np.zeros((n, n_colors), np.int64)
    for edge in range(n_edges):
        degrees[source[edge], color[edge]] += 1
        degrees[target[edge], color[edge]] += 1
    for vertex in range(n):
        for c in range(n_colors):
            neighborhoods[vertex, c] = degrees[vertex, c] + inside[number[vertex], c]
    return triangles, degrees, neighborhoods
