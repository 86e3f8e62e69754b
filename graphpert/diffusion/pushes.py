"""Two published methods that push mass from node to node, for comparison with the exact diffusion."""

import numpy as np
from numpy.typing import NDArray

from graphpert.diffusion.region import OPEN, REACHED, Network, Region, open_node, open_pending, send
from graphpert.diffusion.weights import Weighting
from graphpert.jit import kernel
from graphpert.streams import next_below


@kernel
def push_pagerank(region: Region, network: Network, weighting: Weighting, teleport: float) -> bool:
    """Push residuals, held as inflows, until none exceeds its node's room (Andersen, Chung and Lang 2006).

    The potentials become PageRank over weighted degree. Returns False if the region ran out of space.
    """
    residual, start, pushed = region.inflow, region.arc_start, True
    while pushed:
        pushed = False
        for local in range(region.counts[REACHED]):
            if residual[local] > region.room[local]:
                if region.rank[local] < 0 and not open_node(region, network, weighting, local):
                    return False
                rank, pushed = region.rank[local], True
                height, residual[local] = residual[local] / region.degree[rank], 0.0
                region.potential[rank] += teleport * height
                passed = (1 - teleport) * height
                send(residual, region.arc_head, region.arc_weight, start[rank], start[rank + 1], passed)
    return True


@kernel
def push_excess(
    region: Region, network: Network, weighting: Weighting, sweeps: int, stream: NDArray[np.uint64]
) -> int:
    """Yang and Fountoulakis's solver: in each sweep the overfull nodes, in random order, pass on their excess.

    Returns the number of sweeps left if the region ran out of space, and otherwise 0.
    """
    inflow, room, member, counts = region.inflow, region.room, region.member, region.counts
    potential, degree, start, ranks = region.potential, region.degree, region.arc_start, region.rank
    heads, weights, overfull = region.arc_head, region.arc_weight, np.empty(len(member), np.int64)
    for sweep in range(sweeps):
        last = counts[OPEN]
        for local in range(counts[REACHED]):
            if ranks[local] < 0 and inflow[local] - room[local] > 1e-4:
                member[last] = local
                last += 1
        if not open_pending(region, network, weighting, last - counts[OPEN]):
            return sweeps - sweep
        count = 0
        for rank in range(last):
            if inflow[member[rank]] - room[member[rank]] - degree[rank] * potential[rank] > 1e-4:
                place = next_below(stream, count + 1)  # shuffled as they are listed
                overfull[count], overfull[place] = overfull[place], rank
                count += 1
        for rank in overfull[:count]:
            rise = (inflow[member[rank]] - room[member[rank]]) / degree[rank] - potential[rank]
            potential[rank] += rise
            send(inflow, heads, weights, start[rank], start[rank + 1], rise)
    return 0
