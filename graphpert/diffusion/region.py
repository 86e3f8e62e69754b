"""The part of a graph that a diffusion has reached, and the kernels that grow it.

A node is *reached* once mass can arrive at it, and *open* once it is known to overflow, that is, to be in
the support. Reached nodes have local numbers, and open ones also have a rank, both in order of arrival.
Nothing here has the size of the whole graph.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphpert.diffusion.weights import WEIGHT_FLOOR, Unsigned, Weighting, reweigh, write_affinities
from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel

REACHED, OPEN, INNER, WANTED = range(4)
"""The entries of `Region.counts`. WANTED is the number of arcs that did not fit."""


class Network(NamedTuple):
    """A graph's adjacency lists, with each node's capacity."""

    start: NDArray[np.int64]
    neighbour: Unsigned
    weight: Floats
    sink: Floats


class Region(NamedTuple):
    counts: NDArray[np.int64]
    table: Indices
    """A hash table from node numbers to local numbers."""
    # By local number:
    node: Unsigned
    rank: Indices
    """−1 unless the node is open."""
    room: Floats
    """Capacity less source mass."""
    inflow: Floats
    """Σ w·x over the node's neighbours."""
    affinity: Floats
    # By rank:
    member: Unsigned
    """The local number."""
    potential: Floats
    degree: Floats
    arc_start: NDArray[np.int64]
    # The arcs out of open nodes, in the order of the network's lists:
    arc_head: Unsigned
    arc_weight: Floats
    # The edges between open nodes, by rank:
    inner_low: Unsigned
    inner_high: Unsigned
    inner_weight: Floats


def empty_region(arcs: int, nodes: int, n_nodes: int) -> Region:
    """A region with space for so many arcs and reached nodes, in a graph of `n_nodes`."""
    nodes, inner = min(nodes, n_nodes), arcs // 2 + 1
    arc_start = np.empty(nodes + 1, np.int64)
    arc_start[0] = 0
    return Region(
        np.zeros(4, np.int64),
        np.full(1 << min(2 * nodes, n_nodes).bit_length(), -1, np.int32),
        np.empty(nodes, np.uint32),
        np.empty(nodes, np.int32),
        np.empty(nodes),
        np.empty(nodes),
        np.empty(nodes),
        np.empty(nodes, np.uint32),
        np.empty(nodes),
        np.empty(nodes),
        arc_start,
        np.empty(arcs, np.uint32),
        np.empty(arcs),
        np.empty(inner, np.uint32),
        np.empty(inner, np.uint32),
        np.empty(inner),
    )


def enlarged(region: Region, n_nodes: int) -> Region:
    """A copy with at least twice the space, and enough for the arcs that did not fit."""
    extra = max(len(region.arc_head), int(region.counts[WANTED]))
    larger = empty_region(len(region.arc_head) + extra, len(region.node) + extra, n_nodes)
    for name in set(Region._fields) - {"table"}:
        old = getattr(region, name)
        getattr(larger, name)[: len(old)] = old
    _rehash(larger.table, larger.node, region.counts[REACHED])
    return larger


@kernel(inline=True)
def _slot(table: Indices, nodes: Unsigned, node: int) -> np.uint64:
    """Where `node` is in the table, or belongs. Numbers below the table's size never collide."""
    mask = np.uint64(len(table) - 1)
    slot = np.uint64(node) * np.uint64(0x9E3779B1) + (
        (np.uint64(node) & ~mask) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    )
    slot &= mask
    while table[slot] >= 0 and nodes[np.uint32(table[slot])] != node:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _rehash(table: Indices, nodes: Unsigned, count: int) -> None:
    for local in range(count):
        table[_slot(table, nodes, nodes[local])] = local


@kernel
def _reach(region: Region, sink: Floats, weighting: Weighting, nodes: Unsigned) -> None:
    """Replace node numbers by local numbers, giving one to each node that has none."""
    table, known = region.table, region.node
    before = reached = region.counts[REACHED]
    for k in range(len(nodes)):
        slot = _slot(table, known, nodes[k])
        if table[slot] < 0:
            table[slot], known[np.uint64(reached)] = reached, nodes[k]
            reached += 1
        nodes[k] = table[slot]
    region.counts[REACHED] = reached
    rank, room, inflow = region.rank, region.room, region.inflow
    for new in range(np.uint64(before), np.uint64(reached)):
        rank[new], room[new], inflow[new] = -1, sink[known[new]], 0.0
    if weighting.pull:
        write_affinities(weighting, known[before:reached], region.affinity[before:reached])


@kernel
def pour(region: Region, sink: Floats, weighting: Weighting, nodes: Unsigned, masses: Floats) -> None:
    """Set the source mass of `nodes`."""
    local = nodes.copy()
    _reach(region, sink, weighting, local)
    for k in range(len(nodes)):
        region.room[local[k]] = sink[nodes[k]] - masses[k]


@kernel
def open_pending(region: Region, network: Network, weighting: Weighting, count: int) -> bool:
    """Open the `count` closed nodes that are listed after the open ones in `member`, if there is space.

    A call costs as much as some fifty arcs, which is why nodes are opened in batches.
    """
    counts, node, member, start = region.counts, region.node, region.member, region.arc_start
    heads, weights, ranks = region.arc_head, region.arc_weight, region.rank
    listed, neighbour, given = network.start, network.neighbour, network.weight
    first, last = counts[OPEN], counts[OPEN] + count
    for rank in range(first, last):
        start[rank + 1] = start[rank] + listed[node[member[rank]] + 1] - listed[node[member[rank]]]
    if start[last] > len(heads):
        counts[WANTED] = start[last] - start[first]
        return False
    for rank in range(first, last):
        origin = np.uint64(listed[node[member[rank]]])
        for k in range(np.uint64(start[rank + 1] - start[rank])):
            copy = np.uint64(start[rank]) + k
            heads[copy], weights[copy] = neighbour[origin + k], given[origin + k]
    _reach(region, network.sink, weighting, heads[start[first] : start[last]])
    if weighting.gamma or weighting.pull:
        reweigh(weighting, node, region.affinity, member[first:last], start[first : last + 1], heads, weights)
    low, high, inner_weight = region.inner_low, region.inner_high, region.inner_weight
    inner = np.uint64(counts[INNER])
    for rank in range(first, last):
        degree = 0.0
        for arc in range(np.uint64(start[rank]), np.uint64(start[rank + 1])):
            weights[arc] = weight = max(weights[arc], WEIGHT_FLOOR)
            degree += weight
            # Written always and kept sometimes, which is quicker than a branch.
            low[inner], high[inner], inner_weight[inner] = ranks[heads[arc]], rank, weight
            inner += np.uint64(ranks[heads[arc]] >= 0)
        ranks[member[rank]], region.degree[rank], region.potential[rank] = rank, degree, 0.0
    counts[OPEN], counts[INNER] = last, inner
    return True


@kernel
def open_node(region: Region, network: Network, weighting: Weighting, local: int) -> bool:
    region.member[region.counts[OPEN]] = local
    return open_pending(region, network, weighting, np.int64(1))


@kernel(inline=True)
def send(inflow: Floats, heads: Unsigned, weights: Floats, start: int, stop: int, potential: float) -> None:
    for arc in range(np.uint64(start), np.uint64(stop)):
        inflow[heads[arc]] += weights[arc] * potential


@kernel
def update_inflow(region: Region) -> None:
    inflow, heads, weights, start = region.inflow, region.arc_head, region.arc_weight, region.arc_start
    for local in range(region.counts[REACHED]):
        inflow[local] = 0.0
    for rank in range(region.counts[OPEN]):
        send(inflow, heads, weights, start[rank], start[rank + 1], region.potential[rank])


@kernel
def spread(region: Region, network: Network, weighting: Weighting, slack: float) -> int:
    """Open the nodes that are overfull by more than `slack`, each passing its excess to its neighbours.

    Potentials that were below the optimum stay so, and therefore only nodes of the support are opened.
    Returns their number, or −1 if the region ran out of space.
    """
    inflow, room, ranks, member, counts = (
        region.inflow,
        region.room,
        region.rank,
        region.member,
        region.counts,
    )
    heads, weights, start = region.arc_head, region.arc_weight, region.arc_start
    before, scanned = counts[OPEN], 0
    while scanned < counts[REACHED]:
        unseen, scanned = scanned, counts[REACHED]
        first = last = counts[OPEN]
        for local in range(np.uint64(unseen), np.uint64(scanned)):
            if inflow[local] - room[local] > slack and ranks[local] < 0:
                member[last] = local
                last += 1
        if not open_pending(region, network, weighting, last - first):
            return -1
        for rank in range(first, last):
            region.potential[rank] = potential = (inflow[member[rank]] - room[member[rank]]) / region.degree[
                rank
            ]
            send(inflow, heads, weights, start[rank], start[rank + 1], potential)
    return counts[OPEN] - before


@kernel
def settled_masses(
    region: Region, sink: Floats, order: NDArray[np.int64], sources: Floats
) -> tuple[Unsigned, Floats, Floats]:
    """The number, potential and mass of the open nodes in this `order`, and then of the others with mass.

    `sources` holds the source masses, whose nodes were reached first.
    """
    reached, rows = region.counts[REACHED], len(order)
    node, potential, mass = np.empty(reached, np.uint32), np.zeros(reached), np.empty(reached)
    for row in range(rows):
        node[row] = region.node[region.member[order[row]]]
        potential[row], mass[row] = region.potential[order[row]], sink[node[row]]
    for local in range(reached):
        held = region.inflow[local] + (sources[local] if local < len(sources) else 0.0)
        if region.rank[local] < 0 and held > 0:
            node[rows], mass[rows] = region.node[local], held
            rows += 1
    return node[:rows], potential[:rows], mass[:rows]
