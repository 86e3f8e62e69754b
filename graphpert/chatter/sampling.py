"""Kernels that draw coloured graphs in the forms that `counting` reads.

In every model the pair u < v has colour c with probability factors[0, c, u]·factors[1, c, v]. The last
m vertices are the chatterers.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphpert.chatter.counting import TILE, TILE_WORDS, Edges, Integers, Words, tile_count
from graphpert.chatter.lanes import aligned_words, below, load, lowest_bit, popcount, repeat, uniforms
from graphpert.chatter.variates import draw_dirichlet, next_exponential
from graphpert.graph.core import Floats
from graphpert.jit import kernel
from graphpert.streams import Stream, next_bits

Factors = NDArray[np.float32]

PAIRS = 32
"""How many pairs the dense sampler decides at once. Factors are padded with zeros to a multiple of it."""

_GENERATORS = PAIRS // 2
_SLOTS_PER_VERTEX = 7.99
_CERTAIN = 40.0  # the hazard whose chance of no event is below the resolution of a float


@kernel
def draw_latents(stream: Stream, parameters: Floats, first: int, stop: int, factors: Factors) -> None:
    """Give these vertices Dirichlet latent positions."""
    latents = draw_dirichlet(stream, parameters, stop - first)
    for c in range(factors.shape[1]):
        left, right = factors[0, c, first:stop], factors[1, c, first:stop]
        for vertex in range(stop - first):
            value = latents[c + 1, vertex]
            left[vertex] = right[vertex] = value if value > 1e-18 else 0.0  # subnormal products are slow


@kernel(inline=True)
def _advance(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, ...]:
    """One step of xoshiro256++ in every lane: the random bits, then the new state."""
    mixed, c, d = a + d, c ^ a, d ^ b
    return (mixed << 23 | mixed >> 41) + a, a ^ d, b ^ c, c ^ b << 17, d << 45 | d >> 19


@kernel
def draw_planes(stream: Stream, n: int, factors: Factors, planes: Words) -> None:
    """Decide every pair with one uniform number, in `planes` that hold zeros or an earlier draw."""
    _, n_colors, padded = factors.shape
    seeds = np.empty(4 * _GENERATORS, np.uint64)
    for index in range(len(seeds)):
        seeds[index] = next_bits(stream)
    s0, s1 = load(seeds, 0, _GENERATORS), load(seeds, _GENERATORS, _GENERATORS)
    s2, s3 = load(seeds, 2 * _GENERATORS, _GENERATORS), load(seeds, 3 * _GENERATORS, _GENERATORS)
    halves, per_row = planes.view(np.uint32), TILE // PAIRS
    for tile in range(tile_count(n)):
        stop = min(padded, (tile + 1) * TILE)
        for u in range(min(n, stop) - 1):
            first = max(tile * TILE, (u + 1) // PAIRS * PAIRS)
            higher = np.uint32(-1 << max(u + 1 - first, 0))
            for v in range(first, stop, PAIRS):
                bits, s0, s1, s2, s3 = _advance(s0, s1, s2, s3)
                draw, threshold = uniforms(bits), repeat(np.float32(0), PAIRS)
                place = (tile * n_colors * n + u) * per_row + (v & (TILE - 1)) // PAIRS
                undecided, higher = higher, np.uint32(-1)
                for c in range(n_colors):
                    left = factors[0, c, u] * np.float32(2**31)
                    threshold = threshold + load(factors, (n_colors + c) * padded + v, PAIRS) * left
                    hits = np.uint32(below(draw, threshold) & undecided)
                    halves[np.uint64(place + c * n * per_row)] = hits
                    undecided = np.uint32(undecided ^ hits)


@kernel
def list_planes(n: int, n_colors: int, planes: Words, edges: Edges, start: Integers) -> int:
    """List the edges of `planes`, grouped for the plane method. Returns their number, or −1 if out of room."""
    tiles, count = tile_count(n), 0
    for c in range(n_colors):
        for tile in range(tiles):
            first = start[c * tiles + tile] = count
            stop = min(n, (tile + 1) * TILE)
            at, words = (tile * n_colors + c) * n * TILE_WORDS, (stop - tile * TILE + 63) >> 6
            for u in range(stop - 1):
                if count + TILE + 4 > edges.shape[1]:
                    return -1
                for word in range(max(u + 1 - tile * TILE, 0) >> 6, words):
                    bits = planes[np.uint64(at + u * TILE_WORDS + word)]
                    place, count = count, count + popcount(bits)
                    while True:
                        for _ in range(4):  # writing too many and keeping some is quicker than branching
                            edges[0, np.uint64(place)] = u
                            edges[1, np.uint64(place)] = tile * TILE + word * 64 + lowest_bit(bits)
                            bits &= bits - np.uint64(1)
                            place += 1
                        if bits == 0:
                            break
            for edge in range(np.uint64(first), np.uint64(count)):
                edges[2, edge] = c
    start[n_colors * tiles] = count
    return count


@kernel(inline=True)
def _hazard_above(probability: float) -> float:
    """At least −log(1 − probability)."""
    return min(probability / max(1 - probability, 1e-9) * 1.000001, _CERTAIN)


@kernel
def bound_hazards(n: int, factors: Factors, is_dot_product: bool, out: Floats) -> None:
    """Set `out` so that the pair u < v is joined with probability at most 1 − exp(−out[0, u]·out[1, v]).

    For a dot product this is the Cauchy–Schwarz inequality, applied to the series of −log(1 − x·y).
    Otherwise every right factor is 1.
    """
    for vertex in range(n):
        out[0, vertex] = 0.0
    for c in range(factors.shape[1]):
        for vertex in range(n):
            out[0, vertex] += np.float64(factors[0, c, vertex]) * factors[1, c, vertex]
    for vertex in range(n):
        hazard = _hazard_above(out[0, vertex])
        out[0, vertex] = math.sqrt(hazard) if is_dot_product else hazard
        out[1, vertex] = out[0, vertex] if is_dot_product else 1.0


@kernel
def draw_lists(
    stream: Stream, n: int, factors: Factors, hazards: Floats, owner: Edges, edges: Edges, start: Integers
) -> int:
    """Draw edges for the list method, in time proportional to their number. Returns it, or −1 if out of room.

    Each vertex owns slots on a line in proportion to its hazard. For each row, a Poisson process visits the
    slots of the higher vertices. The hazard that passes inside a vertex before its first visit is exponential,
    which makes it the pair's uniform number. `owner` is room for `slot_room(n)` slots.
    """
    n_colors, unit = factors.shape[1], 1e-300
    for vertex in range(n):
        unit += hazards[1, vertex]
    unit /= n * _SLOTS_PER_VERTEX
    slots, per_unit = 0, 1 / unit
    for vertex in range(n):  # until row u is drawn, start[u] is the first slot of u
        start[vertex] = place = slots
        slots += math.ceil(hazards[1, vertex] * per_unit)
        while place < slots:
            for _ in range(16):
                owner[np.uint64(place)] = vertex
                place += 1
    start[n], count = slots, 0
    for u in range(n):
        rate = hazards[0, u] * unit
        start[u], position, previous = count, float(start[u + 1]), u
        if rate < 1e-100:
            continue
        spacing = 1 / rate
        while True:
            position += next_exponential(stream) * spacing
            if position >= slots:
                break
            v = owner[np.uint64(np.int64(position))]
            if v == previous:
                continue
            if count == edges.shape[1]:
                return -1
            previous = v
            passed = (position - start[v]) * rate
            if passed < 1 / 32:
                uniform = passed * (1 - passed * (1 / 2 - passed * (1 / 6 - passed * (1 / 24))))
            else:
                uniform, position = -math.expm1(-passed), float(start[v + 1])
            color, threshold = 0, 0.0
            for c in range(n_colors):
                threshold += np.float64(factors[0, c, u]) * factors[1, c, v]
                color += uniform >= threshold
            edge = np.uint64(count)
            edges[0, edge], edges[1, edge], edges[2, edge] = u, v, color
            count += color < n_colors
    start[n] = count
    return count


def slot_room(n: int) -> int:
    return math.ceil(n * (_SLOTS_PER_VERTEX + 1)) + 16


def empty_planes(n: int, n_colors: int) -> Words:
    return aligned_words(-(-n // TILE) * n_colors * n * TILE_WORDS)
