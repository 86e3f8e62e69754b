"""The kernel that draws and counts a range of replicates without returning to Python."""

from typing import NamedTuple

import numpy as np

from graphpert.chatter.counting import (
    Edges,
    Integers,
    Words,
    add_degrees,
    list_triangles,
    plane_neighborhoods,
    plane_triangles,
    planes_are_quicker,
    sort_edges,
    tile_count,
)
from graphpert.chatter.sampling import (
    assign_slots,
    draw_latents,
    draw_lists,
    draw_planes,
    list_planes,
)
from graphpert.chatter.variates import GENERATOR_WORDS, Singles, seed_generators
from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel
from graphpert.lanes import aligned_words


class Sampler(NamedTuple):
    """A model, and arrays that serve one replicate after another. Those that are not needed are empty."""

    n: int
    m: int
    is_dot_product: bool
    dirichlet: Floats
    """The parameters of ordinary vertices and of chatterers, as two rows."""
    factors: Singles
    right: Singles
    planes: Words
    rates: Floats
    first_slot: Indices
    owner: Indices
    edges: Edges
    start: Integers
    signatures: Words
    by_vertex: Integers
    """Degrees or neighbourhood counts, by vertex and colour."""


class Counts(NamedTuple):
    """The statistics of some graphs, one row each. Those not asked for have no columns."""

    size: Integers
    """Edges by colour."""
    triangles: Integers
    """Triangles by class, in the order of `cliques.clique_classes`."""
    max_degree: Floats
    """The largest weighted degree, for each weight vector."""
    scan: Floats
    """The largest weighted edge count of a closed neighbourhood, for each weight vector."""
    degrees: Indices
    """Degrees by vertex and colour."""


@kernel
def _occurrences(value: int, values: Edges, length: int) -> int:
    count = 0
    for index in range(length):
        count += values[index] == np.uint32(value)
    return count


@kernel
def _weighted_maxima(counts: Integers, weights: Floats, out: Floats) -> None:
    for which in range(len(weights)):
        largest = -np.inf
        for vertex in range(len(counts)):
            value = 0.0
            for c in range(weights.shape[1]):
                value += weights[which, c] * counts[vertex, c]
            largest = max(largest, value)
        out[which] = largest


@kernel
def run_replicates(
    sampler: Sampler,
    key: int,
    first: int,
    row: int,
    degree_weights: Floats,
    scan_weights: Floats,
    out: Counts,
) -> int:
    """Fill `out` from `row` on, where row i is graph `first` + i under `key`.

    Returns the number of rows filled, which falls short where a graph outgrows `sampler.edges`.
    """
    n, m, is_dot_product, dirichlet, factors, right, planes = sampler[:7]
    rates, first_slot, owner, edges, start, signatures, by_vertex = sampler[7:]
    size, triangles, max_degree, scan, degrees = out
    n_colors, tiles = len(factors), tile_count(n)
    inside, flat = by_vertex[: n if len(scan_weights) else 0], by_vertex.reshape(-1)
    generators = aligned_words(GENERATOR_WORDS)
    for index in range(row, len(size)):
        seed_generators(generators, key, first + index)
        for group in range(len(dirichlet)):
            draw_latents(generators, dirichlet[group], (n - m) * group, n - m + m * group, factors)
        if len(planes):
            draw_planes(generators, n, factors, right, planes)
            n_edges = list_planes(n, n_colors, planes, edges, start)
        else:
            if len(dirichlet) or index == row:
                assign_slots(factors, is_dot_product, rates, first_slot, owner)
            n_edges = draw_lists(generators, factors, is_dot_product, rates, first_slot, owner, edges, start)
        if n_edges < 0:
            return index
        for c in range(n_colors):
            size[index, c] = (
                start[(c + 1) * tiles] - start[c * tiles]
                if len(planes)
                else _occurrences(c, edges[2], n_edges)
            )
        if len(by_vertex):
            for place in range(len(flat)):
                flat[place] = 0
            add_degrees(edges, n_edges, by_vertex)
            _weighted_maxima(by_vertex, degree_weights, max_degree[index])
            for vertex in range(degrees.shape[1]):
                for c in range(n_colors):
                    degrees[index, vertex, c] = by_vertex[vertex, c]
        if len(planes) and planes_are_quicker(n, n_colors, n_edges):
            if triangles.shape[1]:
                plane_triangles(n, n_colors, planes, edges, start, triangles[index])
            if len(inside):
                plane_neighborhoods(n, planes, edges, n_edges, inside)
        elif triangles.shape[1] or len(inside):
            lists, list_start = sort_edges(n, edges, n_edges) if len(planes) else (edges, start)
            list_triangles(n, n_colors, lists, list_start, signatures, triangles[index], inside)
        if len(inside):
            _weighted_maxima(inside, scan_weights, scan[index])
    return len(size)
