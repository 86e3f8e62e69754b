"""Where the draws of one network keep their numbers. Failures only remove entries, so one layout serves all."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Graph, Indices
from graphpert.jit import kernel
from graphpert.perturbation.sparse.pattern import Panels, analyse, find_row

Unsigned = NDArray[np.uint32]

_DENSE_NODES = 24
_MOST_ENTRIES = 1 << 24  # of a factor: 1 GB in lanes
_PASSES = 40  # over a factor, in the solves of one draw


class Layout(NamedTuple):
    """A strictly lower triangle by columns, with ascending rows, that has an entry for every edge."""

    start: Unsigned
    row: Unsigned
    place: Unsigned
    """Each node's row and column."""
    slot: Unsigned
    """Each circuit's entry in the factor."""
    filled: bool
    """Whether these are the entries of the factor. If not, each circuit has one of its own, in order."""


def factor_layout(graph: Graph, work: float) -> Layout | None:
    """The factor's layout, or None if it is too large or a draw would take more than `work` operations."""
    n, entries = graph.n_nodes, min(_MOST_ENTRIES, work / _PASSES)
    if n <= _DENSE_NODES or (2 * graph.n_edges == n * (n - 1) and n**3 / 6 <= work and n**2 / 2 <= entries):
        place = np.arange(n, dtype=np.int32)
        panels = Panels.of(np.array([0, n], np.int32), np.arange(2), np.array([n], np.int32))
    elif pattern := analyse(n, graph.source, graph.target, 2 * work, entries):
        place, panels = pattern.place, pattern.panels
    else:
        return None
    start, row, slot = _columns(panels, place, graph.source, graph.target)
    return Layout(start, row.view(np.uint32), place.astype(np.uint32), slot[graph.circuit_edge], True)


def edge_layout(graph: Graph) -> Layout:
    nodes = np.arange(graph.n_nodes + 1)
    first = graph.circuit_start[np.searchsorted(graph.source, nodes)]
    arrays = first, graph.target[graph.circuit_edge], nodes[:-1], nodes[:0]
    start, row, place, slot = (array.astype(np.uint32) for array in arrays)
    return Layout(start, row, place, slot, False)


@kernel
def _columns(
    panels: Panels, place: Indices, source: Indices, target: Indices
) -> tuple[Unsigned, Indices, Unsigned]:
    """The panels' columns one by one, without the ground; and each edge's entry."""
    start, row = np.zeros(len(place) + 1, np.uint32), np.empty(panels.value_start[-1], np.int32)
    count = 0
    for panel in range(len(panels.first) - 1):
        for column in range(panels.first[panel], panels.first[panel + 1]):
            for later in range(column + 1, panels.first[panel + 1]):
                row[count] = later
                count += 1
            for position in range(panels.row_start[panel], panels.row_start[panel + 1] - 1):
                row[count] = panels.rows[position]
                count += 1
            start[column + 1] = count
    slot = np.empty(len(source), np.uint32)
    for edge in range(len(source)):
        a, b = np.int64(place[source[edge]]), np.int64(place[target[edge]])
        slot[edge] = find_row(row, np.int64(start[min(a, b)]), np.int64(start[min(a, b) + 1]), max(a, b))
    return start, row[:count], slot
