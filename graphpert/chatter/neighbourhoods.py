"""Counting the arcs inside every vertex's closed neighbourhoods of 0, 1 and 2 steps.

Vertices are taken 64 at a time, and one word for each vertex says which of the 64 neighbourhoods hold it.
An arc lies in those that hold both its ends. Neighbours of the same hubs are taken together, so that what
the hubs reach is counted once for all of them: a star costs its size, not the square of it.
"""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel
from graphpert.lanes import lowest_bit

Words = NDArray[np.uint64]
Lists = tuple[Indices, Indices, Floats]
"""Where each vertex's list starts; the other ends; the weights."""

_HUB_DEGREE = 128
_SORTING_HUBS = 16
_EVERYONE = np.uint64(2**64 - 1)


@kernel
def neighbourhood_counts(n: int, tail: Indices, head: Indices, weight: Floats, directed: bool) -> Floats:
    """The weight of the arcs inside each closed k-step out-neighbourhood: n × 3, with the out-degree for k = 0.

    The arcs have no loops or repeats. An undirected edge is listed once.
    """
    counts = np.zeros((n, 3))
    degree = np.zeros(n, np.int32)
    for arc in range(len(tail)):
        degree[tail[arc]] += 1
        degree[head[arc]] += 1
        counts[tail[arc], 0] += weight[arc]
        if not directed:
            counts[head[arc], 0] += weight[arc]
    # Each arc is also filed under its end of lower degree, which keeps the lists of hubs short.
    low, high = np.empty_like(tail), np.empty_like(tail)
    for arc in range(len(tail)):
        u, v = tail[arc], head[arc]
        low[arc], high[arc] = (u, v) if degree[u] <= degree[v] else (v, u)
    filed = _lists(n, low, high, weight, np.bool_(True))
    start, ends, _ = _lists(n, tail, head, weight, directed)
    _count_in_batches(start, ends, filed, _alike_together(start, ends, 1 if directed else 2), counts)
    if not directed:  # a leaf's two steps reach just what its neighbour's one step does
        for arc in range(len(tail)):
            leaf, other = low[arc], high[arc]
            if degree[leaf] == 1:
                if degree[other] == 1:
                    counts[other, 1] = counts[other, 2] = weight[arc]
                counts[leaf, 1], counts[leaf, 2] = weight[arc], counts[other, 1]
    return counts


@kernel
def renumber(tail: Indices, head: Indices, local: Indices) -> tuple[Indices, Indices, Indices]:
    """The vertices that have arcs, and the arcs between their places in that list.

    `local` is all 0 before, and holds 1 + each listed vertex's place after.
    """
    active = np.empty(2 * len(tail), np.int32)
    tails, heads = np.empty_like(tail), np.empty_like(tail)
    count = 0
    for arc in range(len(tail)):
        for v in (tail[arc], head[arc]):
            if local[v] == 0:
                active[count] = v
                count += 1
                local[v] = count
        tails[arc], heads[arc] = local[tail[arc]] - 1, local[head[arc]] - 1
    return active[:count], tails, heads


@kernel
def _lists(n: int, tail: Indices, head: Indices, weight: Floats, directed: bool) -> Lists:
    start = np.zeros(n + 2, np.int32)
    for arc in range(len(tail)):
        start[tail[arc] + 2] += 1
        if not directed:
            start[head[arc] + 2] += 1
    for v in range(n):
        start[v + 2] += start[v + 1]
    ends, weights = np.empty(start[n + 1], np.int32), np.empty(start[n + 1])
    for arc in range(len(tail)):
        u, v = tail[arc], head[arc]
        ends[start[u + 1]], weights[start[u + 1]] = v, weight[arc]
        start[u + 1] += 1
        if not directed:
            ends[start[v + 1]], weights[start[v + 1]] = u, weight[arc]
            start[v + 1] += 1
    return start[: n + 1], ends, weights


@kernel
def _sorted_by(keys: Indices, bound: int, items: Indices) -> Indices:
    """`items` in stable order of keys[item], which are below `bound`."""
    place = np.zeros(bound + 1, np.int32)
    for item in items:
        place[keys[item] + 1] += 1
    for key in range(bound):
        place[key + 1] += place[key]
    result = np.empty_like(items)
    for item in items:
        result[place[keys[item]]] = item
        place[keys[item]] += 1
    return result


@kernel
def _alike_together(start: Indices, ends: Indices, least: int) -> Indices:
    """The vertices of out-degree `least` or more, by the largest hubs they reach, then their largest neighbour."""
    n = len(start) - 1
    hub_bit = np.zeros(n, np.int32)
    bits = 0
    while bits < _SORTING_HUBS:
        hub, most = -1, _HUB_DEGREE - 1
        for v in range(n):
            if start[v + 1] - start[v] > most and hub_bit[v] == 0:
                hub, most = v, start[v + 1] - start[v]
        if hub < 0:
            break
        bits += 1
        hub_bit[hub] = 1 << (_SORTING_HUBS - bits)
    hubs, largest, senders = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n, np.int32)
    count = 0
    for v in range(n):
        senders[count] = v
        count += start[v + 1] - start[v] >= least
    for v in senders[:count]:
        reached, best, most = hub_bit[v], np.int32(v), start[v + 1] - start[v]
        for at in range(start[v], start[v + 1]):
            u = ends[at]
            reached |= hub_bit[u]
            if start[u + 1] - start[u] > most and hub_bit[u] == 0:
                best, most = u, start[u + 1] - start[u]
        hubs[v], largest[v] = reached >> (_SORTING_HUBS - bits), best
    return _sorted_by(hubs, 1 << bits, _sorted_by(largest, n, senders[:count]))


@kernel
def _count_in_batches(start: Indices, ends: Indices, filed: Lists, senders: Indices, counts: Floats) -> None:
    n = len(start) - 1
    near, far = np.zeros(n, np.uint64), np.zeros(n, np.uint64)
    near_list, far_list = np.empty(n + 1, np.int32), np.empty(n + 1, np.int32)
    # The base is what the hubs next to the whole batch reach. It stays marked in `far` while they are the same.
    base, in_base, base_count = np.empty(n + 1, np.int32), 0, 0.0
    is_base_hub, base_hubs = np.zeros(n, np.bool_), 0
    from_base, nothing = np.zeros(n), np.zeros(n)
    room = n + len(filed[1]) + 1
    words, amounts, totals = np.empty(room, np.uint64), np.empty(room), np.empty(64)

    for first in range(0, len(senders), 64):
        batch = senders[first : first + 64]
        in_near = 0
        for lane in range(len(batch)):
            in_near = _reach(
                batch[lane], np.uint64(1) << np.uint64(lane), start, ends, near, near_list, in_near
            )
        _tally(near_list[:in_near], near, filed, nothing, words, amounts, totals)
        for lane in range(len(batch)):
            counts[batch[lane], 1] = totals[lane]

        shared = kept = 0
        for u in near_list[:in_near]:
            if near[u] == _EVERYONE and start[u + 1] - start[u] >= _HUB_DEGREE:
                shared += 1
                kept += is_base_hub[u]
        if shared != base_hubs or kept != base_hubs:
            for u in base[:in_base]:
                far[u], is_base_hub[u] = 0, False
                for at in range(filed[0][u], filed[0][u + 1]):
                    from_base[filed[1][at]] = 0.0
            in_base, base_hubs, base_count = 0, shared, 0.0
            for u in near_list[:in_near]:
                if near[u] == _EVERYONE and start[u + 1] - start[u] >= _HUB_DEGREE:
                    is_base_hub[u] = True
                    in_base = _reach(u, _EVERYONE, start, ends, far, base, in_base)
            for u in base[:in_base]:
                for at in range(filed[0][u], filed[0][u + 1]):
                    from_base[filed[1][at]] += filed[2][at]
            for u in base[:in_base]:
                base_count += from_base[u]

        in_far = 0
        for u in near_list[:in_near]:
            if not is_base_hub[u]:
                in_far = _reach(u, near[u], start, ends, far, far_list, in_far)
            near[u] = 0
        _tally(far_list[:in_far], far, filed, from_base, words, amounts, totals)
        for lane in range(len(batch)):
            counts[batch[lane], 2] = base_count + totals[lane]
        for u in far_list[:in_far]:
            far[u] = 0


@kernel(inline=True)
def _reach(
    v: int, lanes: np.uint64, start: Indices, ends: Indices, held: Words, seen: Indices, size: int
) -> int:
    """Put v and its out-neighbours in these lanes, listing the newly held after seen[:size]. Returns the new size."""
    seen[size] = v
    size += held[v] == 0
    held[v] |= lanes
    for at in range(np.uint32(start[v]), np.uint32(start[v + 1])):
        u = np.uint32(ends[at])
        seen[np.uint64(size)] = u
        size += held[u] == 0
        held[u] |= lanes
    return size


@kernel
def _tally(
    vertices: Indices, held: Words, filed: Lists, extra: Floats, words: Words, amounts: Floats, totals: Floats
) -> None:
    """For each lane, the weight of the arcs filed under `vertices` that it holds, plus their `extra`.

    `words` and `amounts` are room to list those that any lane holds. No branch depends on which they are.
    """
    start, ends, weights = filed
    size = np.uint64(0)
    for vertex in vertices:
        u = np.uint32(vertex)
        words[size], amounts[size] = held[u], extra[u]
        size += np.uint64(extra[u] != 0)
        lanes = held[u]
        for at in range(np.uint32(start[u]), np.uint32(start[u + np.uint32(1)])):
            both = lanes & held[np.uint32(ends[at])]
            words[size], amounts[size] = both, weights[at]
            size += np.uint64(both != 0)
    for lane in range(64):
        totals[lane] = 0.0
    while size:  # one lane of each word at a time, for as long as most words have few
        before, size = size, np.uint64(0)
        for at in range(before):
            word, amount = words[at], amounts[at]
            totals[lowest_bit(word)] += amount
            word &= word - np.uint64(1)
            words[size], amounts[size] = word, amount
            size += np.uint64(word != 0)
        if size > 100 + 0.7 * before:
            _add_by_bytes(words[:size], amounts, totals)
            return


@kernel
def _add_by_bytes(words: Words, amounts: Floats, totals: Floats) -> None:
    """Add each amount to all the lanes of its word in 8 steps, by keeping a sum for each value of each byte."""
    table = np.zeros((8, 256))
    for at in range(len(words)):
        word, amount = words[at], amounts[at]
        for byte in range(8):
            table[byte, (word >> np.uint64(8 * byte)) & np.uint64(255)] += amount
    for byte in range(8):
        for bit in range(7, -1, -1):
            total = 0.0
            for value in range(1 << bit):
                total += table[byte, value + (1 << bit)]
                table[byte, value] += table[byte, value + (1 << bit)]
            totals[8 * byte + bit] += total
