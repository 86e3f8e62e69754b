"""Solving with an LDLᵀ factor, for n × 4 arrays."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba import uintp

from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel
from graphpert.perturbation.sparse.pattern import Panels
from graphpert.perturbation.sparse.quads import load, spread, store


@dataclass(frozen=True, eq=False)
class Triangular:
    """A factor that can be solved with, exact or not."""

    place: Indices
    """Each node's place in the elimination order."""
    substitute: Callable[[Floats], None]
    """Solves in place, for rows in the elimination order."""

    def solve(self, right: Floats, out: Floats) -> None:
        """Solve for rows in the order of the nodes. `out` may be `right`."""
        work = np.empty_like(right)
        _move(self.place, right, work, True)
        self.substitute(work)
        _move(self.place, out, work, False)


@kernel
def _move(place: Indices, by_node: Floats, by_place: Floats, inwards: bool) -> None:
    for node in range(len(place)):
        if inwards:
            store(by_place, place[node], load(by_node, node))
        else:
            store(by_node, node, load(by_place, place[node]))


@kernel(reorder=True)
def substitute_panels(panels: Panels, values: Floats, x: Floats) -> None:
    first, row_start, rows, value_start = panels
    count = uintp(len(first) - 1)
    for panel in range(count):
        start, stop = first[uintp(panel)], first[uintp(panel + 1)]
        low, high, at = row_start[uintp(panel)], row_start[uintp(panel + 1)] - 1, value_start[uintp(panel)]
        for column in range(start, stop):
            at += column - start
            current = load(x, column)
            store(x, column, current * spread(values[uintp(at)]))
            for row in range(column + 1, stop):
                store(x, row, load(x, row) + current * spread(values[uintp(at + row - column)]))
            at += stop - column
            for position in range(low, high):
                row = rows[uintp(position)]
                store(x, row, load(x, row) + current * spread(values[uintp(at + position - low)]))
            at += high - low + 1
    for panel in range(len(first) - 2, -1, -1):
        start, stop = first[uintp(panel)], first[uintp(panel + 1)]
        low, high, at = (
            row_start[uintp(panel)],
            row_start[uintp(panel + 1)] - 1,
            value_start[uintp(panel + 1)],
        )
        for column in range(stop - 1, start - 1, -1):
            at -= high - low + 1
            even, odd = load(x, column), spread(0.0)  # two sums, so that additions overlap
            for position in range(low, high):
                even, odd = (
                    odd,
                    even + load(x, rows[uintp(position)]) * spread(values[uintp(at + position - low)]),
                )
            at -= stop - start
            for row in range(column + 1, stop):
                even, odd = odd, even + load(x, row) * spread(values[uintp(at + row - start)])
            store(x, column, even + odd)


@kernel(reorder=True)
def substitute_entries(pairs: Indices, shares: Floats, inverse_pivots: Floats, x: Floats) -> None:
    """From a flat list of (column, row) entries: short columns then cost no mispredicted branches."""
    for entry in range(len(shares)):
        column, row = pairs[entry, 0], pairs[entry, 1]
        store(x, row, load(x, row) + load(x, column) * spread(shares[entry]))
    for column in range(len(x)):
        store(x, column, load(x, column) * spread(inverse_pivots[column]))
    for entry in range(len(shares) - 1, -1, -1):
        column, row = pairs[uintp(entry), 0], pairs[uintp(entry), 1]
        store(x, column, load(x, column) + load(x, row) * spread(shares[uintp(entry)]))


@kernel
def list_entries(panels: Panels, values: Floats) -> tuple[Indices, Floats, Floats]:
    """The first arguments of `substitute_entries`."""
    first, row_start, rows, value_start = panels
    n, count = first[len(first) - 1], 0
    pairs, shares = np.empty((len(values) - 2 * n, 2), np.int32), np.empty(len(values) - 2 * n)
    inverse_pivots = np.empty(n)
    for panel in range(len(first) - 1):
        width, height = first[panel + 1] - first[panel], row_start[panel + 1] - row_start[panel]
        for j in range(width):
            at = value_start[panel] + j * (width + height)
            inverse_pivots[first[panel] + j] = values[at + j]
            for i in range(j + 1, width + height - 1):
                pairs[count, 0], shares[count] = first[panel] + j, values[at + i]
                pairs[count, 1] = first[panel] + i if i < width else rows[row_start[panel] + i - width]
                count += 1
    return pairs[:count], shares[:count], inverse_pivots
