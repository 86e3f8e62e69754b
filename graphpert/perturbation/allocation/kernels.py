"""The loops of the safe method: finding weak cuts, and moving one link's power at a time."""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel
from graphpert.perturbation.failures.draws import Flags

Longs = NDArray[np.int64]


@kernel
def contract(
    source: Indices, target: Indices, order: Longs, strength: Floats, word: Longs
) -> tuple[Longs, Floats, Longs, Longs]:
    """Contract the links of a connected graph in this order, and measure every group of nodes that forms.

    Groups 0 to n − 1 are the nodes, and each merger makes the next. Returns for each group its parent,
    the strength of its boundary and the XOR of its nodes' words; and for each link the first group to hold it.
    """
    n = len(word)
    parent, size = np.zeros(2 * n - 1, np.int64), np.ones(2 * n - 1, np.int64)
    boundary, label = np.zeros(2 * n - 1), np.zeros(2 * n - 1, np.int64)
    # A forest without path compression, which remembers the group that formed when each node joined its leader.
    leader, group, joined = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    for node in range(n):
        leader[node], group[node], joined[node], label[node] = node, node, 2 * n, word[node]
    holder, count = np.empty(len(source), np.int64), n
    for link in order:
        a, b, last = np.int64(source[link]), np.int64(target[link]), 0
        boundary[a] += strength[link]
        boundary[b] += strength[link]
        while a != b and min(joined[a], joined[b]) < 2 * n:
            if joined[a] < joined[b]:
                last, a = joined[a], leader[a]
            else:
                last, b = joined[b], leader[b]
        if a != b:
            if size[group[a]] < size[group[b]]:
                a, b = b, a
            last, count = count, count + 1
            parent[group[a]] = parent[group[b]] = last
            size[last], label[last] = size[group[a]] + size[group[b]], label[group[a]] ^ label[group[b]]
            leader[b], joined[b], group[a] = a, last, last
        holder[link] = last
        boundary[last] -= 2 * strength[link]
    for child in range(2 * n - 2):
        boundary[parent[child]] += boundary[child]
    return parent, boundary, label, holder


@kernel
def boundary_links(
    source: Indices, target: Indices, parent: Longs, holder: Longs, wanted: Flags
) -> tuple[Longs, Longs]:
    """The pairs (group, link) in which the link leaves one of the wanted groups of a contraction."""
    root = len(parent) - 1
    nearest = np.empty(len(parent), np.int64)  # the smallest wanted group that holds this one, or the root
    for group in range(root, -1, -1):
        nearest[group] = group if wanted[group] or group == root else nearest[parent[group]]
    count = 0
    groups, links = np.empty(0, np.int64), np.empty(0, np.int64)
    for writing in range(2):
        if writing:
            groups, links, count = np.empty(count, np.int64), np.empty(count, np.int64), 0
        for link in range(len(source)):
            for end in (source[link], target[link]):
                group = nearest[end]
                while group < holder[link]:
                    if writing:
                        groups[count], links[count] = group, link
                    count += 1
                    group = nearest[parent[group]]
    return groups, links


@kernel
def sweep(
    order: Longs,
    start: Longs,
    cuts: Indices,
    chance: Floats,
    smooth: Floats,
    price: Floats,
    bounds: Floats,
    table: Floats,
    place: Floats,
    outage: Floats,
) -> None:
    """Give each link in turn the strain x that minimises −ln(1 − s·F(x)) + price/x, and update `chance`.

    s is the share of E λ₂ at stake in the link: its `smooth` part, and the chance that it is the last of one
    of its cuts, which are cuts[start[link]:start[link + 1]]. The rows of `table` hold 1/x, F, 1 − F and x²F′
    for rising x, and then for a link that is off. A link's `place` in it stays within its row of `bounds`.
    """
    last = len(table) - 2
    for link in order:
        stake, inverse = smooth[link], 1 / outage[link]
        for entry in range(start[link], start[link + 1]):
            stake += (1 - stake) * min(chance[cuts[entry]] * inverse, 1.0)
        spare = max(1 / stake - 1, 1e-30)
        # The return on power rises with x to one peak. Find where it first meets the price, or else the peak.
        low, high = 0, last
        while high - low > 1:
            middle = (low + high) // 2
            here = table[middle, 3] / (spare + table[middle, 2])
            if here >= price[link] or table[middle + 1, 3] < here * (spare + table[middle + 1, 2]):
                high = middle
            else:
                low = middle
        below, above = table[low, 3] / (spare + table[low, 2]), table[high, 3] / (spare + table[high, 2])
        best = low + (
            max(price[link] - below, 0.0) / (above - below) if above > max(below, price[link]) else 1.0
        )
        best = min(max(best, bounds[link, 0]), bounds[link, 1])
        least_cost, chosen, failure = np.inf, best, 1.0
        for option in (best, bounds[link, 1]):
            row = min(int(option), last)
            part = option - row
            lost = table[row, 1] + part * (table[row + 1, 1] - table[row, 1])
            cost = price[link] * (table[row, 0] + part * (table[row + 1, 0] - table[row, 0]))
            cost += np.log1p(lost / (spare + table[row, 2] + part * (table[row + 1, 2] - table[row, 2])))
            if cost < least_cost:
                least_cost, chosen, failure = cost, option, lost
        place[link], outage[link] = chosen, failure
        for entry in range(start[link], start[link + 1]):
            chance[cuts[entry]] *= failure * inverse


@kernel
def add_local_changes(
    source: Indices,
    target: Indices,
    weight: Floats,
    up: Flags,
    intact: float,
    values: Floats,
    vectors: Floats,
    sums: Floats,
) -> None:
    """Add to the rows of `sums` what each link is worth to λ₂ in these connected draws, and λ₂ with the link.

    First order gives w·z². The secular equation divides that by 1 ± w·T, and T is taken as the resistance of
    the two ends' own links. λ₂ also falls at least to the degree that an end is left with, times n/(n − 1).
    A node's last link counts for nothing here, as it belongs to a cut.
    """
    degree = np.empty(vectors.shape[1])
    for draw in range(len(up)):
        for node in range(len(degree)):
            degree[node] = 0
        for link in range(len(source)):
            degree[source[link]] += weight[link] * up[draw, link]
            degree[target[link]] += weight[link] * up[draw, link]
        for link in range(len(source)):
            a, b, w = source[link], target[link], weight[link]
            own = w * up[draw, link]
            rest = min(degree[a], degree[b]) - own
            if rest > 1e-9 * w:
                change = w * (vectors[draw, a] - vectors[draw, b]) ** 2
                factor = 1 + w / (degree[a] - own) + w / (degree[b] - own)
                if up[draw, link]:
                    change *= factor / (1 + change * (factor - 1) / values[draw])
                    sums[0, link] += max(change, values[draw] - rest * len(degree) / (len(degree) - 1))
                    sums[1, link] += values[draw]
                else:
                    change = min(change / factor, max(intact - values[draw], 0.0))
                    sums[0, link] += change
                    sums[1, link] += values[draw] + change
