"""Guessing the rest of the support, so that a long or deep one does not take a solve for each layer.

Potentials solved on any set of nodes are below the optimum, so guessed nodes that come out positive are in
the support. A guess opens less capacity than there is excess, so some node of each component stays closed.
"""

import heapq

import numpy as np

from graphpert.diffusion.region import INNER, OPEN, REACHED, Network, Region, open_node
from graphpert.diffusion.weights import Weighting
from graphpert.graph.core import Floats
from graphpert.jit import kernel


@kernel
def guess_outwards(region: Region, network: Network, weighting: Weighting, slack: float) -> bool:
    """Let each overfull node pass all its excess to closed neighbours: right for paths, good for meshes.

    It spoils the inflows. Returns False if the region ran out of space.
    """
    inflow, room, rank = region.inflow, region.room, region.rank
    queue = [
        np.int64(k) for k in range(region.counts[REACHED]) if rank[k] < 0 and inflow[k] - room[k] > slack
    ]
    for local in queue:
        if not open_node(region, network, weighting, local):
            return False
        start, stop = region.arc_start[rank[local]], region.arc_start[rank[local] + 1]
        outwards = 0.0
        for arc in range(start, stop):
            outwards += region.arc_weight[arc] if rank[region.arc_head[arc]] < 0 else 0.0
        for arc in range(start, stop):
            head = np.int64(region.arc_head[arc])
            if rank[head] < 0:
                was_queued = inflow[head] - room[head] > slack
                inflow[head] += (inflow[local] - room[local]) * (region.arc_weight[arc] / outwards)
                if inflow[head] - room[head] > slack and not was_queued:
                    queue.append(head)
    return True


@kernel
def guess_heaviest(region: Region, network: Network, weighting: Weighting, slack: float) -> bool:
    """Follow the heaviest edges out of the open nodes: right where weights differ by orders of magnitude.

    The sources must be in one component. Returns False if the region ran out of space.
    """
    left = 0.0
    for rank in range(region.counts[OPEN]):
        left -= region.room[region.member[rank]]
    heap, listed = [(0.0, np.int64(region.member[0]))], 0
    while True:
        for arc in range(region.arc_start[listed], region.arc_start[region.counts[OPEN]]):
            if region.rank[region.arc_head[arc]] < 0:
                heapq.heappush(heap, (-region.arc_weight[arc], np.int64(region.arc_head[arc])))
        listed = region.counts[OPEN]
        if not heap:
            return True
        local = heapq.heappop(heap)[1]
        if region.rank[local] < 0:
            left -= region.room[local]
            if left <= slack:
                return True
            if not open_node(region, network, weighting, local):
                return False


@kernel
def close_from(region: Region, count: int) -> None:
    """Close every node but the first `count`."""
    for rank in range(count, region.counts[OPEN]):
        region.rank[region.member[rank]] = -1
    while region.counts[INNER] and region.inner_high[region.counts[INNER] - 1] >= count:
        region.counts[INNER] -= 1
    region.counts[OPEN] = count


@kernel
def grounding(region: Region) -> Floats:
    """The weight from each open node to the closed ones."""
    ground = np.zeros(region.counts[OPEN])
    for rank in range(len(ground)):
        for arc in range(region.arc_start[rank], region.arc_start[rank + 1]):
            if region.rank[region.arc_head[arc]] < 0:
                ground[rank] += region.arc_weight[arc]
    return ground
