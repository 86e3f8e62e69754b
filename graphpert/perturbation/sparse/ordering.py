"""A fill-reducing elimination order: approximate minimum degree (Amestoy, Davis and Duff 1996).

Eliminating a node joins its neighbours in a clique, which is kept as one list of members rather than as
edges. Nodes that come to have the same neighbours are merged, and leave together as a group.
"""

import numpy as np
from numba import uintp
from numpy.typing import NDArray

from graphpert.graph.core import Indices
from graphpert.jit import kernel

Offsets = NDArray[np.int64]
Unsigned = NDArray[np.uint32]  # as indices, these need no test for counting from the end

# One entry of a list costs as much time as this many floating-point operations of the factor.
_FLOPS_PER_ENTRY = 100


def hub_degree(n: int) -> float:
    """Nodes of higher degree go last unexamined, since each would be scanned once for every neighbour."""
    return 100 + 3 * n**0.5


def elimination_groups(start: Offsets, neighbour: Indices, flops: float) -> Indices | None:
    """Each node's place in the order, shared within a group; or None once the factor must exceed `flops`.

    `neighbour` is overwritten.
    """
    n = len(start) - 1
    degree = np.diff(start).astype(np.int32)
    group = np.full(n, -1, np.int32)
    peeled = _peel_trees(start, neighbour, degree, group)
    included = (group < 0) & (degree <= hub_degree(n))
    entries = 40.0 * len(neighbour) + flops / _FLOPS_PER_ENTRY
    last = _minimum_degree(start, neighbour.view(np.uint32), included, group, peeled, float(flops), entries)
    if last < 0:
        return None
    group[group < 0] = last
    return group


@kernel
def _peel_trees(start: Offsets, neighbour: Indices, degree: Indices, group: Indices) -> int:
    """Number the nodes that leave as leaves, and count them."""
    count = 0
    for first in range(len(degree)):
        node = first
        while degree[node] == 1 and group[node] < 0:
            group[node] = count
            count += 1
            position = start[node]
            while group[neighbour[position]] >= 0:
                position += 1
            node = neighbour[position]
            degree[node] -= 1
    return count


@kernel(inline=True)
def _enlist(node: int, head: int, after: Unsigned, before: Unsigned) -> None:
    following = after[uintp(head)]
    after[node], before[node] = following, head
    after[uintp(head)] = before[following] = node


@kernel(inline=True)
def _delist(node: int, after: Unsigned, before: Unsigned) -> None:
    previous, following = before[node], after[node]
    after[previous], before[following] = following, previous


@kernel
def _minimum_degree(
    start: Offsets,
    lists: Unsigned,
    included: NDArray[np.bool_],
    group: Indices,
    count: int,
    flops: float,
    entries: float,
) -> int:
    """Give groups from `count` on to the `included` nodes, until the rest is dense. Return the next, or -1.

    A node's list holds its `cliques` first, and then its plain neighbours. `size` counts the nodes that it
    stands for. A clique has the number of the node whose elimination made it, and `size` 0.
    """
    n = len(group)
    # All that is known of a node shares one cache line.
    state = np.zeros((n + 1, 16), np.int32)
    size, length, cliques, degree = state[:, 0], state[:, 1], state[:, 2], state[:, 3]
    inside, outside, alike, clique_start = state[:, 4], state[:, 5], state[:, 6], state[:, 7]
    leader, member_of, measured_at, marked_by = state[:, 8], state[:, 9], state[:, 10], state[:, 11]
    # The nodes of degree d form a ring with the entry n + d.
    after, before = np.empty(2 * n, np.uint32), np.empty(2 * n, np.uint32)
    bucket = np.empty(n, np.int32)
    members, used = np.empty(len(lists) + n, np.uint32), 0
    for node in range(n):
        after[n + node] = before[n + node] = n + node
        bucket[node] = leader[node] = member_of[node] = measured_at[node] = marked_by[node] = -1
        size[node] = included[node]
    remaining = 0
    for node in range(n):
        if size[node]:
            for position in range(start[node], start[node + 1]):
                if included[lists[uintp(position)]]:
                    lists[start[node] + length[node]] = lists[uintp(position)]
                    length[node] += 1
            degree[node] = length[node]
            _enlist(node, n + degree[node], after, before)
            remaining += 1

    lowest = 0
    while remaining:
        while after[uintp(n + lowest)] >= n:
            lowest += 1
        if entries < 0 or used > 1 << 30 or remaining * float(lowest) ** 2 > 3 * flops:
            return -1
        if lowest > 32 and lowest > 0.7 * remaining:
            break
        pivot = after[uintp(n + lowest)]
        _delist(pivot, after, before)
        leaving, size[pivot], group[pivot] = size[pivot], 0, count
        count += 1

        # The new clique is the union of the pivot's cliques and neighbours.
        if used + remaining > len(members):
            larger = np.empty(2 * len(members), np.uint32)
            for position in range(used):
                larger[position] = members[uintp(position)]
            members = larger
        first, total = used, 0
        for index in range(length[pivot]):
            item = lists[uintp(start[pivot] + index)]
            is_clique = index < cliques[pivot]
            for offset in range(length[item] if is_clique else 1):
                node = members[uintp(clique_start[item] + offset)] if is_clique else item
                if size[node] and member_of[node] != pivot:
                    member_of[node] = pivot
                    members[uintp(used)] = node
                    used += 1
                    total += size[node]
                    _delist(node, after, before)
            if is_clique:
                length[item] = 0

        # How much of each older clique lies outside the new one?
        for position in range(first, used):
            node = members[uintp(position)]
            entries -= length[node]
            for index in range(cliques[node]):
                clique = lists[uintp(start[node] + index)]
                if measured_at[clique] != pivot:
                    measured_at[clique], outside[clique] = pivot, inside[clique]
                outside[clique] -= size[node]

        # Drop from each member's list what the new clique covers, and count the rest.
        for position in range(first, used):
            node = members[uintp(position)]
            base, kept, kept_cliques, beyond, checksum = start[node], 0, 0, 0, 0
            for index in range(length[node]):
                item = lists[uintp(base + index)]
                if index < cliques[node]:
                    extra = outside[item] if length[item] else 0
                    kept_cliques += extra > 0
                else:
                    extra = size[item] if member_of[item] != pivot else 0
                if extra > 0:
                    lists[uintp(base + kept)] = item
                    kept, beyond, checksum = kept + 1, beyond + extra, checksum + item
            if not kept:
                leaving, total = leaving + size[node], total - size[node]
                size[node], leader[node] = 0, pivot
                continue
            lists[uintp(base + kept)] = lists[uintp(base + kept_cliques)]
            lists[uintp(base + kept_cliques)] = lists[uintp(base)]
            lists[uintp(base)] = pivot
            length[node], cliques[node], degree[node] = kept + 1, kept_cliques + 1, min(degree[node], beyond)
            slot = checksum % (used - first)
            alike[node], bucket[slot] = bucket[slot], node
            outside[node] = checksum & 0x7FFFFFFF  # free until the node becomes a clique

        # Merge the members whose lists are equal.
        for slot in range(used - first):
            node, bucket[slot] = bucket[slot], -1
            while node >= 0:
                other = alike[node] if size[node] else -1
                while other >= 0:
                    if size[other] and outside[other] == outside[node] and length[other] == length[node]:
                        for index in range(length[node]):
                            marked_by[lists[uintp(start[node] + index)]] = node
                        shared = 0
                        for index in range(length[node]):
                            shared += marked_by[lists[uintp(start[other] + index)]] == node
                        if shared == length[node]:
                            size[node], size[other], leader[other] = size[node] + size[other], 0, node
                    other = alike[other]
                node = alike[node]

        remaining -= leaving
        flops -= leaving * (total + leaving / 2) ** 2
        end, used = used, first
        for position in range(first, end):
            node = members[uintp(position)]
            if size[node]:
                degree[node] = min(degree[node] + total, remaining) - size[node]
                lowest = min(lowest, degree[node])
                _enlist(node, n + degree[node], after, before)
                members[uintp(used)] = node
                used += 1
        clique_start[pivot], length[pivot], inside[pivot] = first, used - first, total

    for node in range(n):
        root = node
        while leader[root] >= 0:
            root = leader[root]
        step = node
        while step != root:
            group[step], above = group[root], leader[step]
            leader[step], step = root, above
    return count
