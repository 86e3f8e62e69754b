"""Standardising each vertex's neighbourhood counts against its own previous windows."""

import numpy as np

from graphpert.chatter.logs import Arcs, Log
from graphpert.chatter.neighbourhoods import neighbourhood_counts, renumber
from graphpert.chatter.windows import Integers
from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel

FIELDS = 5
MAX_COUNT, PEAK, NODE, COUNT, USUAL = range(FIELDS)


@kernel(inline=True)
def _standardised(value: float, total: float, squares: float, history: int) -> float:
    """(value − mean) / max(1, sample standard deviation). Whole counts lose nothing in the subtractions."""
    variance = (history * squares - total * total) / (history * (history - 1))
    return (history * value - total) / history / np.sqrt(max(variance, 1.0))


def vertex_peaks(log: Log, arcs: Arcs, weight: Floats, end: Integers) -> Floats:
    """[window, order, field]: MAX_COUNT and, after `history` windows, the fields of the most unusual vertex.

    A vertex competes once it has been seen before the window's `end`, so that later arrivals cannot change an
    earlier peak. Only the counts of the vertices active in the last `history` + 1 windows are kept, in a ring.
    """
    n, first, history, directed = (
        len(log.ids),
        arcs.first,
        int(log.settings.history),
        bool(log.settings.directed),
    )
    active = np.append(np.zeros(history + 1, int), np.minimum(2 * np.diff(first), n).cumsum())
    capacity = max(1, int((active[history + 1 :] - active[: -history - 1]).max()))
    # NumPy, unlike a kernel, asks for huge pages, which makes scattered access much quicker.
    state = np.zeros((n, 3, 2)), np.zeros(n, np.int32), np.empty(capacity, np.int32), np.empty((capacity, 3))
    peaks = np.full((len(first) - 1, 3, FIELDS), np.nan)
    _fill_peaks(first, arcs.tail, arcs.head, weight, directed, history, log.debut, end, state, peaks)
    return peaks


@kernel
def _fill_peaks(
    first: Integers,
    tail: Indices,
    head: Indices,
    weight: Floats,
    directed: bool,
    history: int,
    debut: Integers,
    end: Integers,
    state: tuple[Floats, Indices, Indices, Floats],
    peaks: Floats,
) -> None:
    sums, local, kept_vertex, kept_counts = state  # sums[v, order] is Σx and Σx² over the history
    windows, capacity = len(peaks), len(kept_vertex)
    kept_first = np.zeros(windows + 1, np.int64)

    for window in range(windows):
        arcs = slice(first[window], first[window + 1])
        active, tails, heads = renumber(tail[arcs], head[arcs], local)
        counts = neighbourhood_counts(len(active), tails, heads, weight[arcs], directed)
        for order in range(3):
            peak, most = peaks[window, order], 0.0
            for i in range(len(active)):
                most = max(most, counts[i, order])
            peak[MAX_COUNT] = most
            if window >= history:
                _find_peak(order, active, counts, sums, local, debut, end[window], history, peak)

        kept_first[window + 1] = kept_first[window] + len(active)
        slot = kept_first[window] % capacity
        for i in range(len(active)):
            v, slot = active[i], slot + 1 if slot + 1 < capacity else 0
            local[v], kept_vertex[slot] = 0, v
            for order in range(3):
                kept_counts[slot, order] = counts[i, order]
                sums[v, order, 0] += counts[i, order]
                sums[v, order, 1] += counts[i, order] ** 2
        if window >= history:
            slot = kept_first[window - history] % capacity
            for _ in range(kept_first[window - history], kept_first[window - history + 1]):
                slot = slot + 1 if slot + 1 < capacity else 0
                for order in range(3):
                    sums[kept_vertex[slot], order, 0] -= kept_counts[slot, order]
                    sums[kept_vertex[slot], order, 1] -= kept_counts[slot, order] ** 2


@kernel
def _find_peak(
    order: int,
    active: Indices,
    counts: Floats,
    sums: Floats,
    local: Indices,
    debut: Integers,
    end: int,
    history: int,
    peak: Floats,
) -> None:
    best, node = -np.inf, 0
    for i in range(len(active)):
        if best <= 0 or counts[i, order] >= best:  # no value exceeds its count
            v = active[i]
            value = _standardised(counts[i, order], sums[v, order, 0], sums[v, order, 1], history)
            if value > best or (value == best and v < node):
                best, node = value, v
    if best <= 0:  # only then can a silent vertex lead
        first_zero = len(debut)  # ties at 0 go to the lowest id in the whole log
        for v in range(len(debut)):
            count = counts[local[v] - 1, order] if local[v] else 0.0
            value = _standardised(count, sums[v, order, 0], sums[v, order, 1], history)
            if value == 0:
                first_zero = min(first_zero, v)
            if debut[v] < end and (value > best or (value == best and v <= node)):
                best, node = value, v
            if best == 0 and first_zero <= v:
                node = first_zero
                break
    peak[PEAK], peak[NODE] = best, node
    peak[COUNT] = counts[local[node] - 1, order] if local[node] else 0.0
    peak[USUAL] = sums[node, order, 0] / history
