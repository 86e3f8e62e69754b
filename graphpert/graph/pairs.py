"""Kernels that list pairs of nodes, in time proportional to the pairs listed.

Pairs go into the rows of an int32 array with two columns. A kernel takes that array and the number of rows in
use, and returns both, with a larger array if it ran out of room.
"""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel
from graphpert.streams import Stream, next_gap, next_uniform


@kernel
def _with_room(pairs: Indices, count: int, more: int) -> Indices:
    if count + more <= len(pairs):
        return pairs
    larger = np.empty((count + more + count // 2, 2), np.int32)
    for row in range(count):
        larger[row, 0], larger[row, 1] = pairs[row, 0], pairs[row, 1]
    return larger


@kernel
def sample_pairs(
    stream: Stream, p: float, low: int, low_stop: int, high: int, high_stop: int, pairs: Indices, count: int
) -> tuple[Indices, int]:
    """Append each pair a < b of two node ranges with probability p, in ascending order.

    The ranges are the same one, or the second lies wholly after the first. The gaps between chosen pairs
    are geometric (Batagelj and Brandes 2005), so a pair that is left out costs nothing.
    """
    if p <= 0 or high >= high_stop:
        return pairs, count
    log_miss = np.log1p(-p)
    within = low == high
    a, b = low, high if within else high - 1
    while a < low_stop:
        pairs = _with_room(pairs, count, 64)
        for _ in range(len(pairs) - count):
            b += 1 + next_gap(stream, log_miss)
            if within:
                while b >= high_stop and a < low_stop:
                    a += 1
                    b += a + 1 - high_stop
            elif b >= high_stop:
                rows = (b - high) // (high_stop - high)
                a += rows
                b -= rows * (high_stop - high)
            if a >= low_stop:
                break
            pairs[count, 0], pairs[count, 1] = a, b
            count += 1
    return pairs, count


@kernel
def sample_rectangles(stream: Stream, ranges: NDArray[np.int64], p: Floats, room: int) -> Indices:
    """`sample_pairs` for each row of `ranges` in turn."""
    pairs, count = np.empty((room, 2), np.int32), np.int64(0)
    for i in range(len(p)):
        low, low_stop, high, high_stop = ranges[i, 0], ranges[i, 1], ranges[i, 2], ranges[i, 3]
        pairs, count = sample_pairs(stream, p[i], low, low_stop, high, high_stop, pairs, count)
    return pairs[:count]


@kernel
def group_by_first(pairs: Indices, nodes: int) -> tuple[Indices, Indices]:
    """The two columns, after a stable sort on the first."""
    place = np.zeros(nodes + 1, np.int64)
    for row in range(len(pairs)):
        place[pairs[row, 0] + 1] += 1
    for node in range(nodes):
        place[node + 1] += place[node]
    first, second = np.empty(len(pairs), np.int32), np.empty(len(pairs), np.int32)
    for row in range(len(pairs)):
        node = pairs[row, 0]
        first[place[node]], second[place[node]] = node, pairs[row, 1]
        place[node] += 1
    return first, second


@kernel
def scatter_points(stream: Stream, points: Floats) -> None:
    """Fill `points` with independent uniform points of the unit square, in ascending order of y."""
    height = 0.0
    for i in range(len(points)):  # sums of exponential gaps, rescaled, are sorted uniform numbers
        height -= np.log(next_uniform(stream))
        points[i, 0], points[i, 1] = next_uniform(stream), height
    height -= np.log(next_uniform(stream))
    for i in range(len(points)):
        points[i, 1] /= height


@kernel
def close_pairs(
    points: Floats, offset: int, radius: float, pairs: Indices, count: int
) -> tuple[Indices, int]:
    """Append the pairs of `scatter_points` at most `radius` apart, numbered from `offset`.

    The square is cut into upright strips. A point's earlier neighbours are a run of each of three strips.
    """
    n = len(points)
    strips = max(1, int(min(n, 1 / radius)))
    links = np.empty((n, 2), np.int32)
    for i in range(n):
        links[i, 0], links[i, 1] = int(points[i, 0] * strips), i
    strip_of, member = group_by_first(links, strips)
    x, y = np.empty(n), np.empty(n)
    begin, end = np.zeros(strips + 2, np.int64), np.zeros(strips + 2, np.int64)
    for at in range(n - 1, -1, -1):
        x[at], y[at] = points[member[at], 0], points[member[at], 1]
        begin[strip_of[at] + 1] = end[strip_of[at] + 1] = at
    # The pairs are found from their higher end, so that `group_by_first` leaves both columns in order.
    for i in range(n):
        own = links[i, 0] + 1
        if count + i > len(pairs):
            waiting = end[own - 1] + end[own] + end[own + 1] - begin[own - 1] - begin[own] - begin[own + 1]
            pairs = _with_room(pairs, count, waiting)
        here_x, here_y = points[i, 0], points[i, 1]
        for strip in range(own - 1, own + 2):
            while begin[strip] < end[strip] and here_y - y[begin[strip]] > radius:
                begin[strip] += 1
            for at in range(begin[strip], end[strip]):
                pairs[count, 0], pairs[count, 1] = offset + member[at], offset + i
                count += (x[at] - here_x) ** 2 + (y[at] - here_y) ** 2 <= radius * radius
        end[own] += 1
    return pairs, count
