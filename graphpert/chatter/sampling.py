"""Kernels that draw coloured graphs in the forms that `counting` reads.

The pair u < v has colour c with probability factors[c, u]·factors[c, v] in a dot product model, and otherwise
factors[c, u]. That serves the kidney-egg model: the chatterers come last, so a pair is inside the egg exactly
when u is. Zeros pad the factors to a multiple of WIDTH vertices.
"""

import math

import numpy as np

from graphpert.chatter.counting import TILE, TILE_WORDS, Edges, Integers, Words, tile_count
from graphpert.chatter.variates import (
    ALL,
    WIDTH,
    Generators,
    Singles,
    exponential_to_uniform,
    fill_dirichlet,
    fill_exponential,
    load_state,
    next_uniforms,
)
from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel
from graphpert.lanes import (
    aligned_words,
    convert,
    gather,
    load,
    lowest_bit,
    pack,
    popcount,
    repeat,
    store,
    view,
    where,
)

_LATENTS_AT_ONCE = 1024
_VISITS = 512
_ROW = 16
_SLOTS_PER_VERTEX = 7.99
_CERTAIN = 30.0  # a hazard that misses once in 10¹³ times


@kernel
def draw_latents(generators: Generators, parameters: Floats, start: int, stop: int, factors: Singles) -> None:
    """Give these vertices Dirichlet latent positions."""
    for first in range(start, stop, _LATENTS_AT_ONCE):
        count = min(_LATENTS_AT_ONCE, stop - first)
        latents = np.empty((len(parameters), (count + WIDTH - 1) // WIDTH * WIDTH), np.float32)
        fill_dirichlet(generators, parameters, latents)
        for c in range(len(factors)):
            for vertex in range(count):
                factors[c, np.uint64(first + vertex)] = latents[c + 1, vertex]


@kernel
def draw_planes(generators: Generators, n: int, factors: Singles, right: Singles, planes: Words) -> None:
    """Decide every pair with one uniform number, in `planes` that hold zeros or an earlier draw.

    `right` is the higher vertex's factors: `factors` itself, or ones.
    """
    n_colors, padded = factors.shape
    halves, per_row, state = planes.view(np.uint32), TILE // WIDTH, load_state(generators)
    for tile in range(tile_count(n)):
        stop = min(padded, (tile + 1) * TILE)
        for u in range(min(n, stop) - 1):
            v = max(tile * TILE, (u + 1) & -WIDTH)
            undecided = ALL << max(u + 1 - v, 0)
            place = (tile * n_colors * n + u) * per_row + (v & (TILE - 1)) // WIDTH
            while v < stop:
                uniform, state = next_uniforms(state)
                threshold = repeat(np.float32(0), WIDTH)
                for c in range(n_colors):
                    threshold = threshold + load(right, c * padded + v, WIDTH) * factors[c, np.uint64(u)]
                    hits = pack(uniform < threshold) & undecided
                    halves[np.uint64(place + c * n * per_row)] = hits
                    undecided ^= hits
                v, place, undecided = v + WIDTH, place + 1, ALL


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


@kernel
def assign_slots(
    factors: Singles, is_dot_product: bool, rates: Floats, first_slot: Indices, owner: Indices
) -> None:
    """Give each vertex v slots on a line, so that u < v are joined with a chance below 1 − exp(−rates[u]·slots).

    With h(p) = p/√(1 − p) ≥ −log(1 − p), a dot product has −log(1 − x·y) ≤ √h(x·x)·√h(y·y), by the Cauchy–Schwarz
    inequality on the logarithm's series. Otherwise each vertex has one slot. `owner` has `slot_room(n)` places.
    """
    n = len(rates)
    for vertex in range(n):
        rates[vertex] = 0.0
    for c in range(len(factors)):
        for vertex in range(n):
            rates[vertex] += np.float64(factors[c, vertex]) * (factors[c, vertex] if is_dot_product else 1)
    for vertex in range(n):
        hazard = min(rates[vertex] / math.sqrt(max(1 - rates[vertex], 1e-9)), _CERTAIN)
        rates[vertex] = math.sqrt(hazard) if is_dot_product else hazard
    unit, slots = 1.0, 0
    if is_dot_product:
        unit = 1e-100
        for vertex in range(n):
            unit += rates[vertex]
        unit /= n * _SLOTS_PER_VERTEX
    for vertex in range(n):
        first_slot[vertex + 1] = math.ceil(rates[vertex] / unit) if is_dot_product else 1
        rates[vertex] *= unit
    first_slot[0] = 0
    for vertex in range(n):
        place, slots = slots, slots + first_slot[vertex + 1]
        first_slot[vertex + 1] = slots
        while True:
            store(owner, place, repeat(np.int32(vertex), _ROW))
            place += _ROW
            if place >= slots:
                break


@kernel
def draw_lists(
    generators: Generators,
    factors: Singles,
    is_dot_product: bool,
    rates: Floats,
    first_slot: Indices,
    owner: Indices,
    edges: Edges,
    start: Integers,
) -> int:
    """Draw edges for the list method, in time proportional to their number. Returns it, or −1 if out of room.

    One Poisson process passes, for each vertex u in turn, over the slots of the higher vertices at `rates[u]`.
    Its visits are handled a batch at a time, in stages whose loops have no unpredictable branch.
    """
    n, end = len(rates), float(first_slot[len(rates)])
    gaps, times = np.empty(_VISITS, np.float32), np.full(_VISITS + _ROW, np.inf)
    position, rate = np.zeros(_VISITS + WIDTH), np.zeros(_VISITS + WIDTH, np.float32)
    pairs = np.zeros((3, _VISITS + WIDTH), np.int32)
    for vertex in range(n + 1):
        start[vertex] = 0
    u, row_began, count, last_pair = 0, 0.0, 0, -1
    while u < n:
        fill_exponential(generators, gaps)
        now = 0.0
        for visit in range(_VISITS):
            now += gaps[visit]
            times[visit] = now
        visits = 0
        while u < n:
            first, row_rate = float(first_slot[np.uint64(u + 1)]), rates[np.uint64(u)]
            row_ends, found = row_began + (end - first) * row_rate, _ROW
            while found == _ROW:
                upcoming = load(times, visits, _ROW)
                store(position, visits, (upcoming - row_began) * (1 / max(row_rate, 1e-200)) + first)
                store(rate, visits, repeat(np.float32(row_rate), _ROW))
                store(pairs, visits, repeat(np.int32(u), _ROW))
                found = popcount(pack(upcoming < row_ends))
                visits += found
            if visits == _VISITS:  # the row may go on in the next batch
                break
            u, row_began = u + 1, row_ends
        row_began -= now
        if count + visits > edges.shape[1]:
            return -1
        _color_visits(visits, position, rate, factors, is_dot_product, first_slot, owner, pairs)
        step = _VISITS if is_dot_product else _ROW  # a dot product drops too many visits to copy blocks
        for block in range(0, visits, step):
            stop = min(block + step, visits)
            if block > 0 and stop - block == _ROW and _are_all_edges(pairs, block, len(factors)):
                for row in range(3):
                    store(edges[row], count, view(load(pairs[row], block, _ROW), np.uint32))
                for lane in range(_ROW):
                    start[np.uint64(pairs[0, np.uint64(block + lane)] + 1)] = count + lane + 1
                count, last_pair = count + _ROW, np.int64(pairs[0, stop - 1]) << 32 | pairs[1, stop - 1]
                continue
            for visit in range(np.uint64(block), np.uint64(stop)):
                low, high, color, edge = pairs[0, visit], pairs[1, visit], pairs[2, visit], np.uint64(count)
                edges[0, edge], edges[1, edge], edges[2, edge] = low, high, color
                pair = np.int64(low) << 32 | high
                count += (color < len(factors)) & (pair != last_pair)
                start[np.uint64(low + 1)], last_pair = count, pair
    reached = 0
    for vertex in range(n + 1):
        start[vertex] = reached = max(reached, start[vertex])
    return count


@kernel(inline=True)
def _are_all_edges(pairs: Indices, first: int, n_colors: int) -> bool:
    """Whether each visit of a block has a colour, and another higher vertex than the visit before it."""
    repeated = load(pairs[1], first, _ROW) == load(pairs[1], first - 1, _ROW)
    return bool(pack(repeated | (load(pairs[2], first, _ROW) == n_colors)) == 0)


@kernel
def _color_visits(
    visits: int,
    position: Floats,
    rate: Singles,
    factors: Singles,
    is_dot_product: bool,
    first_slot: Indices,
    owner: Indices,
    pairs: Indices,
) -> None:
    """Given each visit's lower vertex in `pairs`, add its higher one and its colour, which is K for no edge.

    The hazard that passes inside a vertex's slots before their first visit is exponential, so it serves as the
    pair's random number. Later visits to the same pair are to be ignored.
    """
    (n_colors, padded), stride = factors.shape, pairs.shape[1]
    last = max(first_slot[len(first_slot) - 1] - 1e-6, 0.0)
    for first in range(0, visits, WIDTH):
        place = load(position, first, WIDTH)
        place = where(place < last, place, last)
        u, v = load(pairs, first, WIDTH), convert(place, np.int32)
        slot = v
        if is_dot_product:
            v = gather(owner, 0, slot)
            slot = gather(first_slot, 0, v)
        inside = convert(place - convert(slot, np.float64), np.float32)
        uniform = exponential_to_uniform(inside * load(rate, first, WIDTH))
        color, threshold = repeat(np.int32(0), WIDTH), repeat(np.float32(0), WIDTH)
        lowest, highest = pairs[0, first], pairs[0, min(first + WIDTH, visits) - 1]
        for c in range(n_colors):
            if is_dot_product:
                chance = gather(factors, c * padded, u) * gather(factors, c * padded, v)
            else:  # the chance changes only once, at the first chatterer
                chance = repeat(factors[c, lowest], WIDTH)
                if factors[c, lowest] != factors[c, highest]:
                    chance = gather(factors, c * padded, u)
            threshold = threshold + chance
            color = where(uniform < threshold, color, c + 1)
        store(pairs, stride + first, v)
        store(pairs, 2 * stride + first, color)


def slot_room(n: int) -> int:
    return math.ceil(n * (_SLOTS_PER_VERTEX + 1)) + 32


def empty_planes(n: int, n_colors: int) -> Words:
    return aligned_words(-(-n // TILE) * n_colors * n * TILE_WORDS)
