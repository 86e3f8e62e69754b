"""The quick route to the optimum: open overfull nodes, solve on them by conjugate gradients, and repeat.

Until the support is complete, each solve holds a little mass back at every node and stops once no residual
exceeds that. Its potentials are then below the optimum, so a rough solve never opens a wrong node.
"""

import numpy as np

from graphpert.diffusion.region import INNER, OPEN, Network, Region, spread, update_inflow
from graphpert.diffusion.weights import Weighting
from graphpert.graph.core import Floats
from graphpert.jit import kernel

SOLVED, OUT_OF_SPACE, ILL_CONDITIONED = range(3)

_PATIENCE = 15_000
"""The work, in iterations on the present support, beyond which elimination is the quicker route."""
_ROUNDING = 2.0**-52


@kernel(reorder=True)
def _excess(region: Region, excess: Floats) -> tuple[float, float]:
    """Write what each open node holds beyond its capacity. Returns its 1-norm, and Σ degree·potential."""
    norm = outflow = 0.0
    for rank in range(len(excess)):
        local, out = region.member[rank], region.degree[rank] * region.potential[rank]
        excess[rank] = region.inflow[local] - region.room[local] - out
        norm += abs(excess[rank])
        outflow += abs(out)
    return norm, outflow


@kernel(reorder=True)
def _relax(region: Region, residual: Floats, held: float, allowed: float, most: int) -> int:
    """Move the potentials until every excess is between 0 and 2·held, or their norm is within `allowed`.

    Returns the number of iterations, or −1 if `most` are not enough.
    """
    size, edges = len(residual), region.counts[INNER]
    low, high, weight = region.inner_low, region.inner_high, region.inner_weight
    potential, degree = region.potential, region.degree
    direction, image, inverse = np.zeros(size), np.empty(size), np.empty(size)
    cut = volume = 0.0
    for i in range(size):
        residual[i] -= held
        inverse[i] = 1.0 / degree[i]
        volume += degree[i]
    for e in range(edges):
        cut -= 2.0 * weight[e]
    # The preconditioner is Jacobi's plus the constant vector, which is the slow mode of a good cluster.
    cut = max(cut + volume, 1e-9 * volume)
    previous = np.inf
    for iteration in range(most):
        net = norm = energy = beyond = 0.0
        for i in range(size):
            net += residual[i]
            norm += abs(residual[i])
            beyond += abs(residual[i]) > held
            energy += residual[i] * residual[i] * inverse[i]
        if not norm < np.inf:
            break
        if norm <= allowed or beyond == 0:
            return iteration
        lift = net / cut
        energy += net * lift
        momentum, previous = energy / previous, energy
        for i in range(size):
            direction[i] = residual[i] * inverse[i] + lift + momentum * direction[i]
            image[i] = degree[i] * direction[i]
        for e in range(edges):
            a, b, w = low[e], high[e], weight[e]
            image[a] -= w * direction[b]
            image[b] -= w * direction[a]
        curvature = 0.0
        for i in range(size):
            curvature += direction[i] * image[i]
        step = energy / curvature
        for i in range(size):
            potential[i] += step * direction[i]
            residual[i] -= step * image[i]
    return -1


@kernel
def settle(region: Region, network: Network, weighting: Weighting, allowed: float) -> int:
    """Go from potentials below the optimum to the optimum, up to the `allowed` misplaced mass, or say why not.

    It can be called again, with more space or more mass.
    """
    quiet_rounds, exact, work = 0, False, 0
    while True:
        opened = spread(region, network, weighting, 2 * allowed)
        if opened < 0:
            return OUT_OF_SPACE
        if (exact and opened == 0) or region.counts[OPEN] == 0:
            return SOLVED
        quiet_rounds = 0 if opened else quiet_rounds + 1
        excess = np.empty(region.counts[OPEN])
        held = _excess(region, excess)[0] * (1e-3 if quiet_rounds else 0.1)
        exact = quiet_rounds > 1 or held < 1e3 * allowed
        held = 0.0 if exact else held
        cost = len(excess) + region.counts[INNER]
        iterations = _relax(region, excess, held / len(excess), allowed / 2, _PATIENCE - work // cost)
        work += (iterations + 10) * cost
        update_inflow(region)
        norm, outflow = _excess(region, excess)
        # Where potentials are so high that rounding them misplaces mass, the residual proves nothing.
        if not (
            iterations >= 0 and norm <= 2 * held + allowed and _ROUNDING * outflow <= 1e-6 * held + allowed
        ):
            return ILL_CONDITIONED
