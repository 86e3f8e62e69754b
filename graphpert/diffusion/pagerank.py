"""Local PageRank by pushes (Andersen, Chung and Lang 2006), on the diffusion's weights."""

from graphpert.diffusion.region import REACHED, Network, Region, open_node, send
from graphpert.diffusion.weights import Weighting
from graphpert.jit import kernel


@kernel
def push(region: Region, network: Network, weighting: Weighting, teleport: float) -> bool:
    """Push the residuals, held as inflows, until none exceeds its node's room.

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
