"""Kernels that count coloured triangles, degrees and the edges inside neighbourhoods.

`tally` takes any edge list. The others take `edges`, a uint32 array whose rows are each edge's lower vertex,
its higher vertex, its colour and a spare, and `start`, which marks where each group of edges begins.

- Planes, for dense graphs. Bit v of plane c, row u, says that u < v are joined in colour c. The columns are cut
  into tiles of 512, and `planes` is a flat array indexed [tile, colour, row, word]. Edges are grouped by
  colour and then by their higher vertex's tile.
- Lists, for sparse graphs or many colours. Edges are sorted, and grouped by their lower vertex.
"""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Indices
from graphpert.jit import kernel
from graphpert.lanes import aligned_words, load, lowest_bit, pack, popcount, repeat, store, total

Integers = NDArray[np.int64]
Words = NDArray[np.uint64]
Edges = NDArray[np.uint32]

TILE = 512
TILE_WORDS = 8

_BLOCK = 16
_SPAN = 2 * _BLOCK
_BATCH = 256
_EDGES_PER_SIGNATURE = 8
_PAIRS_PER_TILED_EDGE = 500
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SHIFTS = np.arange(16, 64, 6, dtype=np.uint64)


@kernel(inline=True)
def triangle_class(n_colors: int, a: int, b: int, c: int) -> int:
    """The place of three colours among all sorted triples, in lexicographic order."""
    low, high = min(a, min(b, c)), max(a, max(b, c))
    x, y = n_colors - 1 - low, n_colors - 1 - (a + b + c - low - high)
    classes = n_colors * (n_colors + 1) * (n_colors + 2) // 6
    later = np.int64(np.uint64(x * (x + 1) * (x + 2)) // np.uint64(6))  # unsigned division is the quicker
    return classes - int(later) - (y * (y + 1) >> 1) - (n_colors - high)


@kernel(inline=True)
def tile_count(n: int) -> int:
    return (n + TILE - 1) // TILE


def counting_times(n: int, n_colors: int, n_edges: float) -> tuple[float, float]:
    """Rough nanoseconds to count the triangles by planes, and by lists."""
    degree = 2 * n_edges / max(n, 1)
    closing = degree * degree / (3 * max(n, 1))  # the triangles on an edge
    by_planes = n_edges * (0.7 + n / 1500) * n_colors * n_colors * 0.45 + n_colors * n * (n / 100)
    by_merging, by_tiles = 3 + 0.1 * degree + min(closing, 1.0) * 0.4 * degree, 4 + n / 1500
    return by_planes, n_edges * (min(by_merging, by_tiles) + 6 * min(closing, 1.0) + 7 * closing)


_counting_times = kernel(counting_times)


@kernel(inline=True)
def planes_are_quicker(n: int, n_colors: int, n_edges: int) -> bool:
    """Both methods give the same counts."""
    by_planes, by_lists = _counting_times(n, n_colors, n_edges)
    return by_planes < by_lists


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


@kernel
def group_edges(edges: Edges, group: Edges, n_groups: int) -> tuple[Edges, Integers]:
    """The first len(group) edges in order of their groups, and where each group starts."""
    start = np.zeros(n_groups + 2, np.int64)
    for edge in range(len(group)):
        start[np.uint64(group[edge] + 2)] += 1
    for index in range(n_groups):
        start[index + 2] += start[index + 1]
    grouped = np.empty((4, len(group) + _BLOCK), np.uint32)
    for edge in range(len(group)):
        following = np.uint64(group[edge] + 1)
        place = np.uint64(start[following])
        start[following] += 1
        for row in range(3):
            grouped[row, place] = edges[row, edge]
    return grouped, start[: n_groups + 1]


@kernel
def sort_edges(n: int, edges: Edges, n_edges: int) -> tuple[Edges, Integers]:
    """The edges in the order of the list method, and where each vertex's start."""
    edges, _ = group_edges(edges, edges[1][:n_edges], n)
    return group_edges(edges, edges[0][:n_edges], n)


@kernel
def _add_triangles(
    n_colors: int, edges: Edges, sides: Edges, count: int, out: Integers, inside: Integers
) -> None:
    """Each of the first `count` rows of `sides` has a triangle's edges uv, uw and vw. Batches save calls."""
    for row in range(count):
        uv, uw, vw = sides[row, 0], sides[row, 1], sides[row, 2]
        a, b, c = edges[2, uv], edges[2, uw], edges[2, vw]
        if len(out):
            out[np.uint64(triangle_class(n_colors, np.int64(a), np.int64(b), np.int64(c)))] += 1
        if len(inside):
            inside[edges[0, uv], c] += 1
            inside[edges[1, uv], b] += 1
            inside[edges[1, vw], a] += 1


@kernel
def _tile_triangles(
    n: int, n_colors: int, edges: Edges, start: Integers, rows: Words, out: Integers, inside: Integers
) -> None:
    """Find the triangles u < v < w of each tile of lowest vertices u, in one plane that stays in the cache.

    Row v has a bit for each lower neighbour in the tile. `first_edge` says where u's edges into each span of
    vertices begin, so one comparison leads from a bit back to its edge, and so to its colour.
    """
    lower, higher, candidates, spans = edges[0], edges[1], edges[3], n // _SPAN + 1
    first_edge = np.empty((TILE, spans), np.uint32)
    sides, found = np.empty((_BATCH + TILE, 3), np.uint32), 0
    for base in range(0, n, TILE):
        first, stop = start[base], start[min(base + TILE, n)]
        for word in range(np.uint64(base * TILE_WORDS), np.uint64(n * TILE_WORDS)):
            rows[word] = 0
        for back in range(stop - first):
            uv = np.uint64(stop - 1 - back)
            column, v = np.int64(lower[uv]) % TILE, np.int64(higher[uv])
            _set_bit(rows, v * TILE_WORDS, column)
            first_edge[column, v // _SPAN] = uv
        closed = 0
        for edge in range(np.uint64(first), np.uint64(start[n])):
            v, w = np.int64(lower[edge]) * TILE_WORDS, np.int64(higher[edge]) * TILE_WORDS
            candidates[np.uint64(closed)] = edge
            closed += pack(load(rows, v, TILE_WORDS) & load(rows, w, TILE_WORDS) > 0) != 0
        for place in range(closed):
            vw = np.uint64(candidates[place])
            v, w = np.int64(lower[vw]), np.int64(higher[vw])
            of_v, of_w = v * TILE_WORDS, w * TILE_WORDS
            words = pack(load(rows, of_v, TILE_WORDS) & load(rows, of_w, TILE_WORDS) > 0)
            while words:
                word, words = lowest_bit(words), words & words - 1
                common = rows[np.uint64(of_v + word)] & rows[np.uint64(of_w + word)]
                while common:
                    u, common = np.uint64(word * 64 + lowest_bit(common)), common & common - np.uint64(1)
                    near, far = first_edge[u, v // _SPAN], first_edge[u, w // _SPAN]
                    sides[found, 0] = near + lowest_bit(pack(load(higher, near, _SPAN) == v))
                    sides[found, 1] = far + lowest_bit(pack(load(higher, far, _SPAN) == w))
                    sides[found, 2] = vw
                    found += 1
            if found >= _BATCH:
                _add_triangles(n_colors, edges, sides, found, out, inside)
                found = 0
    _add_triangles(n_colors, edges, sides, found, out, inside)


@kernel
def _find_suspects(n: int, edges: Edges, n_edges: int, signatures: Words) -> int:
    """List in the spare row of `edges` those that may be a triangle's lowest, and return their number.

    Each vertex's signature is a Bloom filter of its higher neighbours, which set one bit in each of its eight
    words. One AND then clears most edges of a sparse graph. Taken backwards, the edge uv finds every neighbour
    of v in place, and those of u that are higher than v. Higher degrees are split over several passes.
    """
    passes, suspects = 1 + n_edges // (_EDGES_PER_SIGNATURE * n + 1), edges[3]
    if passes > 8:  # too few edges would be cleared
        passes = 0
    for edge in range(n_edges):
        suspects[edge] = passes == 0
    for part in range(passes):
        for word in range(n * TILE_WORDS):
            signatures[word] = 0
        of_u, previous = repeat(np.uint64(0), TILE_WORDS), np.uint32(0)
        for back in range(n_edges):
            uv = np.uint64(n_edges - 1 - back)
            u, v = edges[0, uv], edges[1, uv]
            of_u, previous = of_u & -np.int64(u == previous), u
            suspects[uv] |= pack(of_u & load(signatures, v * TILE_WORDS, TILE_WORDS) == 0) == 0
            mixed = np.uint64(v) * _MIXER
            mixed ^= mixed >> np.uint64(29)
            is_in_part = (np.int64(mixed) & 0xFFFF) * passes >> 16 == part
            of_u |= np.uint64(is_in_part) << (mixed >> load(_SHIFTS, 0, TILE_WORDS) & 63)
            store(signatures, u * TILE_WORDS, of_u)
    count = 0
    for edge in range(n_edges):
        is_suspect, suspects[np.uint64(count)] = suspects[edge], edge
        count += is_suspect
    return count


@kernel
def list_triangles(
    n: int, n_colors: int, edges: Edges, start: Integers, signatures: Words, out: Integers, inside: Integers
) -> None:
    """Add each triangle to its class in `out`, and to inside[v, c] where v faces its edge of colour c.

    Either may be empty. Where the edges are too few to pay for tiles, two sorted lists are merged in blocks,
    comparing all pairs of two blocks at once.
    """
    if start[n] > n * (3 + n / _PAIRS_PER_TILED_EDGE):
        _tile_triangles(n, n_colors, edges, start, signatures, out, inside)
        return
    higher, sides, found = edges[1], np.empty((_BATCH + _BLOCK, 3), np.uint32), 0
    for suspect in range(_find_suspects(n, edges, start[n], signatures)):
        edge = edges[3, suspect]
        u, v = edges[0, edge], higher[edge]
        near, near_stop, far, far_stop = edge + 1, start[u + 1], start[v], start[v + 1]
        while near < near_stop and far < far_stop:
            of_u, of_v = load(higher, near, _BLOCK), load(higher, far, _BLOCK)
            shared = of_v == higher[np.uint64(near)]
            for lane in range(1, _BLOCK):
                shared |= of_v == higher[np.uint64(near + lane)]
            matches = pack(shared) & (1 << min(far_stop - far, _BLOCK)) - 1
            while matches:
                vw = np.uint64(far + lowest_bit(matches))
                uw, matches = near + lowest_bit(pack(of_u == higher[vw])), matches & matches - 1
                sides[found, 0], sides[found, 1], sides[found, 2] = edge, uw, vw
                found += uw < near_stop
            if found >= _BATCH:
                _add_triangles(n_colors, edges, sides, found, out, inside)
                found = 0
            last_of_u = higher[np.uint64(min(near + _BLOCK, near_stop) - 1)]
            last_of_v = higher[np.uint64(min(far + _BLOCK, far_stop) - 1)]
            near, far = near + _BLOCK * (last_of_u <= last_of_v), far + _BLOCK * (last_of_v <= last_of_u)
    _add_triangles(n_colors, edges, sides, found, out, inside)


@kernel
def add_degrees(edges: Edges, n_edges: int, out: Integers) -> None:
    for edge in range(n_edges):
        out[edges[0, edge], edges[2, edge]] += 1
        out[edges[1, edge], edges[2, edge]] += 1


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
        edges, start = sort_edges(n, edges, n_edges)
        signatures = aligned_words(n * TILE_WORDS)
        list_triangles(n, n_colors, edges, start, signatures, triangles, inside)
    degrees, neighborhoods = np.zeros((n, n_colors), np.int64), np.zeros((n, n_colors), np.int64)
    for edge in range(n_edges):
        degrees[source[edge], color[edge]] += 1
        degrees[target[edge], color[edge]] += 1
    for vertex in range(n):
        for each in range(n_colors):
            neighborhoods[vertex, each] = degrees[vertex, each] + inside[number[vertex], each]
    return triangles, degrees, neighborhoods
