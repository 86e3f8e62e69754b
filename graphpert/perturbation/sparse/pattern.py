"""Where the factor of a Laplacian has entries: worked out once, and shared by every shift."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import uintp

from graphpert.graph.core import Indices, for_kernel
from graphpert.jit import kernel
from graphpert.perturbation.sparse.ordering import Offsets, elimination_groups

PANEL_WIDTH = 48
_SHORT = 8  # columns of up to this many rows never share a panel


class Panels(NamedTuple):
    """Runs of columns that share their rows. Columns and rows are places in the elimination order.

    Panel s has the columns from first[s] and the ascending rows from rows[row_start[s]], of which the last
    is n, the ground. From value_start[s] on, each column holds an entry for every column and row of the panel.
    """

    first: Indices
    row_start: Offsets
    rows: Indices
    value_start: Offsets

    @classmethod
    def of(cls, first: Indices, row_start: Offsets, rows: Indices) -> "Panels":
        width = np.diff(first)
        return cls(first, row_start, rows, _offsets(width * (width + np.diff(row_start))))


@dataclass(frozen=True, eq=False)
class Pattern:
    """The symbolic factor of a connected graph."""

    place: Indices
    """Each node's place in the elimination order."""
    panels: Panels
    owner: Indices
    """Each column's panel."""
    slot: Offsets
    """Where each edge is among the factor's values."""
    flops: float


def analyse(n: int, source: Indices, target: Indices, flops: float, entries: float) -> Pattern | None:
    """The pattern of a connected graph's factor, or None if it needs more operations or entries than these."""
    source, target = for_kernel(source), for_kernel(target)
    start, neighbour = neighbour_lists(n, source, target)
    group = elimination_groups(start, neighbour, flops)
    if group is None:
        return None
    width = np.bincount(group)
    place = _number(group, _offsets(width))
    height, nowhere = np.zeros(len(width), np.int64), np.empty(0, np.int32)
    parent = _trace_rows(*_earlier_neighbours(source, target, place, group), height, nowhere)
    needed = float(width @ ((height + width / 2) ** 2 + width**2 / 12))
    if needed > flops or width @ (height + width / 2 + 2) > entries:
        return None

    group_start, first = _arrange(parent, width, height)
    place = _number(group, group_start)
    owner = np.repeat(np.arange(len(first) - 1, dtype=np.int32), np.diff(first))
    earlier = _earlier_neighbours(source, target, place, owner[place])
    height = np.ones(len(first) - 1, np.int64)
    _trace_rows(*earlier, height, nowhere)
    row_start = _offsets(height)
    rows = np.full(row_start[-1], n, np.int32)
    _trace_rows(*earlier, row_start[:-1].copy(), rows)
    panels = Panels.of(first, row_start, rows)
    return Pattern(place, panels, owner, _edge_slots(panels, owner, place[source], place[target]), needed)


@kernel
def neighbour_lists(n: int, source: Indices, target: Indices) -> tuple[Offsets, Indices]:
    """Where each node's neighbours start, and the neighbours."""
    start, neighbour = np.zeros(n + 2, np.int64), np.empty(2 * len(source), np.int32)
    for edge in range(len(source)):
        start[source[edge] + 2] += 1
        start[target[edge] + 2] += 1
    for node in range(n):
        start[node + 2] += start[node + 1]
    for edge in range(len(source)):
        a, b = source[edge], target[edge]
        neighbour[start[a + 1]], neighbour[start[b + 1]] = b, a
        start[a + 1] += 1
        start[b + 1] += 1
    return start[: n + 1], neighbour


def _offsets(counts: Offsets) -> Offsets:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


@kernel
def _number(group: Indices, free: Offsets) -> Indices:
    """Places for the nodes of each group, from its entry of `free` on."""
    place = np.empty(len(group), np.int32)
    for node in range(len(group)):
        place[node] = free[group[node]]
        free[group[node]] += 1
    return place


@kernel
def _earlier_neighbours(
    source: Indices, target: Indices, place: Indices, group: Indices
) -> tuple[Offsets, Indices, Indices]:
    """For each place, the groups of the neighbours that come before it, as lists; and its own group."""
    n = len(place)
    start, earlier, own = np.zeros(n + 2, np.int64), np.empty(len(source), np.int32), np.empty(n, np.int32)
    for edge in range(len(source)):
        start[max(place[source[edge]], place[target[edge]]) + 2] += 1
    for node in range(n):
        own[place[node]] = group[node]
        start[node + 2] += start[node + 1]
    for edge in range(len(source)):
        a, b = place[source[edge]], place[target[edge]]
        earlier[start[max(a, b) + 1]] = own[min(a, b)]
        start[max(a, b) + 1] += 1
    return start, earlier, own


@kernel
def _trace_rows(start: Offsets, earlier: Indices, own: Indices, cursor: Offsets, rows: Indices) -> Indices:
    """Advance each group's cursor over its rows, writing them unless `rows` is empty. Return the parents."""
    parent, reached = np.empty(len(cursor), np.int32), np.empty(len(cursor), np.int32)
    for row in range(len(own)):
        parent[own[row]], reached[own[row]] = -1, row
        for position in range(start[row], start[row + 1]):
            group = np.uint32(earlier[uintp(position)])
            while reached[group] != row:
                reached[group] = row
                if len(rows):
                    rows[uintp(cursor[group])] = row
                cursor[group] += 1
                if parent[group] < 0:
                    parent[group] = own[row]
                group = np.uint32(parent[group])
    return parent


@kernel
def _arrange(parent: Indices, width: Offsets, height: Offsets) -> tuple[Offsets, Indices]:
    """Each group's first place; and the first columns of the panels.

    Subtrees of short columns come first, in the order given, where like follows like and branches are easy
    to predict. In the rest every subtree is contiguous: a group's tallest child comes just before it, and
    shares its panel if that stores few extra zeros.
    """
    count = len(parent)
    below, start = np.zeros(count, np.int64), np.zeros(count, np.int64)
    free, tallest = np.zeros(count, np.int64), np.zeros(count, np.int64)  # children are numbered from 1
    run, zeros = np.zeros(count, np.int64), np.zeros(count, np.int64)
    n = early = 0
    for group in range(count):
        run[group] = width[group]
        n += width[group]
        if height[group] <= _SHORT and not below[group]:
            start[group] = early
            early += width[group]
            continue
        below[group] += width[group]
        child, above = tallest[group] - 1, parent[group]
        if child >= 0 and height[child] > _SHORT:
            extra = zeros[child] + run[child] * (width[group] + height[group] - height[child])
            if 8 * extra <= min(run[child] + width[group], PANEL_WIDTH) * height[child]:
                run[group], zeros[group], run[child] = run[group] + run[child], extra, 0
        if above >= 0:
            below[above] += below[group]
            if not tallest[above] or height[group] >= height[tallest[above] - 1]:
                tallest[above] = group + 1
    opens = np.zeros(n + 1, np.int32)
    for group in range(count - 1, -1, -1):
        above = parent[group]
        if not below[group]:
            end = start[group] + width[group]
        elif above < 0:
            end = n
        elif tallest[above] == group + 1:
            end = start[above]
        else:
            end = free[above]
            free[above] -= below[group]
        start[group] = end - width[group]
        free[group] = start[group] - (below[tallest[group] - 1] if tallest[group] else 0)
        pieces = (run[group] + PANEL_WIDTH - 1) // PANEL_WIDTH
        for piece in range(pieces):
            opens[end - run[group] + piece * run[group] // pieces] = 1
    opens[n], panels = 1, 0
    for column in range(n + 1):
        if opens[column]:
            opens[panels] = column
            panels += 1
    return start, opens[:panels]


@kernel(inline=True)
def find_row(rows: Indices, low: int, high: int, row: int) -> int:
    """The position of `row` in rows[low:high], which holds it."""
    if rows[uintp(low)] == row:
        return low
    while high - low > 1:
        middle = (low + high) >> 1
        if rows[uintp(middle)] <= row:
            low = middle
        else:
            high = middle
    return low


@kernel
def _edge_slots(panels: Panels, owner: Indices, one: Indices, other: Indices) -> Offsets:
    first, row_start, rows, value_start = panels
    slot = np.empty(len(one), np.int64)
    for edge in range(len(one)):
        column, row = min(one[edge], other[edge]), max(one[edge], other[edge])
        panel = owner[column]
        width, low, high = first[panel + 1] - first[panel], row_start[panel], row_start[panel + 1]
        offset = row - first[panel]
        if offset >= width:
            offset = width + find_row(rows, low, high, row) - low
        slot[edge] = value_start[panel] + (column - first[panel]) * (width + high - low) + offset
    return slot
