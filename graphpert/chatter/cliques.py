"""Counting cliques by the colours of their edges."""

import functools
import itertools
import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphpert.chatter.colored import ColoredGraph, read_colored
from graphpert.chatter.counting import (
    TILE_WORDS,
    list_triangles,
    orient,
    planes_are_quicker,
    sort_edges,
    tally,
)
from graphpert.chatter.enumeration import enumerate_cliques
from graphpert.errors import InputError
from graphpert.lanes import aligned_words
from graphpert.limits import require_memory

_MOST_COLORS_TO_LIST_CLASSES = 40


def clique_counts(graph: Any, *, q: int = 3, **options: Any) -> Counter[tuple[int, ...]]:
    """The number of q-cliques with c₁ edges of the first colour, c₂ of the second and so on.

    `graph` is a coloured graph, or a NetworkX graph, table or file with a `color` for each edge; `options` say
    how to read it, such as `color="topic"`. Loops are dropped, and a pair with several rows takes its most
    frequent colour. q is 2 (edges), 3 (triangles) or 4.

    Returns {(c₁, …, c_K): count}, with the colours in sorted order, by value if all are numbers. Classes that
    do not occur are left out, and looking one up gives 0.

    Raises:
        InputError: for another q, or a graph that cannot be read.
    """
    if q not in (2, 3, 4):
        raise InputError(f"q must be 2, 3 or 4, not {q!r}")
    colored = read_colored(graph, **options)
    edge_colors, counts = _count(colored, int(q))
    require_memory(16 * len(counts) * colored.n_colors, f"a key for each of {len(counts):,} clique classes")
    keys = map(tuple, _color_counts(edge_colors, colored.n_colors).tolist())
    return Counter(dict(sorted(zip(keys, counts.tolist(), strict=True), reverse=True)))


def _count(graph: ColoredGraph, q: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The classes that occur, each as its edges' colours, and their counts."""
    n_colors = graph.n_colors
    if q == 2:
        classes, counts = np.arange(n_colors)[:, None], np.bincount(graph.color, minlength=n_colors)
    elif q == 3 and n_colors <= _MOST_COLORS_TO_LIST_CLASSES:
        classes, counts = _edge_colors(n_colors, 3), _triangles_by_class(graph)
    else:
        classes, counts = enumerate_cliques(graph, q)
    return classes[counts > 0], counts[counts > 0]


def _triangles_by_class(graph: ColoredGraph) -> NDArray[np.int64]:
    n, n_colors, rows = graph.n_nodes, graph.n_colors, (graph.source, graph.target, graph.color)
    if planes_are_quicker(n, n_colors, graph.n_edges):
        return tally(n, n_colors, *rows)[0]
    # `tally` would also fill arrays by vertex and colour, which can outweigh a sparse graph.
    counts, unwanted = np.zeros(math.comb(n_colors + 2, 3), np.int64), np.empty((0, 0), np.int64)
    edges, start = sort_edges(n, orient(n, *rows)[0], graph.n_edges)
    list_triangles(n, n_colors, edges, start, aligned_words(n * TILE_WORDS), counts, unwanted)
    return counts


def clique_classes(n_colors: int, q: int) -> NDArray[np.int64]:
    """Every class of q-clique as a row (c₁, …, c_K), in the order that lists of counts and weights have.

    For triangles of two colours that is (3, 0), (2, 1), (1, 2), (0, 3).
    """
    return _color_counts(_edge_colors(n_colors, math.comb(q, 2)), n_colors)


def _edge_colors(n_colors: int, n_edges: int) -> NDArray[np.int64]:
    classes = list(itertools.combinations_with_replacement(range(n_colors), n_edges))
    return np.array(classes, np.int64).reshape(-1, n_edges)


def _color_counts(edge_colors: NDArray[np.int64], n_colors: int) -> NDArray[np.int64]:
    counts = np.zeros((len(edge_colors), n_colors), np.int64)
    for colors in edge_colors.T:
        counts[np.arange(len(counts)), colors] += 1
    return counts


@functools.lru_cache(4)
def triangle_class_of_colors(n_colors: int) -> NDArray[np.int64]:
    """[a, b, c]: the place in `clique_classes` of a triangle whose edges have these colours."""
    classes = _edge_colors(n_colors, 3)
    places = np.empty((n_colors,) * 3, np.int64)
    for a, b, c in itertools.permutations(classes.T):
        places[a, b, c] = np.arange(len(classes))
    places.flags.writeable = False
    return places
