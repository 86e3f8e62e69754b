"""One diffusion, solved exactly, and continued as its mass grows."""

import itertools

import numpy as np
from numpy.typing import NDArray

from graphpert.diffusion.conjugate import ILL_CONDITIONED, OUT_OF_SPACE, settle
from graphpert.diffusion.elimination import solve_grounded
from graphpert.diffusion.guesses import close_from, grounding, guess_heaviest, guess_outwards
from graphpert.diffusion.region import (
    INNER,
    OPEN,
    REACHED,
    Network,
    empty_region,
    enlarged,
    open_pending,
    pour,
    update_inflow,
)
from graphpert.diffusion.weights import Weighting
from graphpert.graph.core import Floats

TOLERANCE = 1e-12
"""The share of the mass that a solution may misplace."""


class Diffusion:
    """The state of one query. It shares nothing that it writes, so queries may run in several threads."""

    def __init__(
        self, network: Network, weighting: Weighting, sources: NDArray[np.int64], arcs: float, connected: bool
    ) -> None:
        """`sources` are distinct, and `connected` if in one component. `arcs` estimates the support's volume."""
        self.network, self.weighting, self.sources = network, weighting, sources.astype(np.uint32)
        self._guesses = (guess_outwards, guess_heaviest) if connected else (guess_outwards,)
        space = 64 + int(min(arcs, len(network.neighbour)))
        self.region = empty_region(space, space + len(sources), len(network.sink))
        self._ill_conditioned = False

    @property
    def size(self) -> int:
        """The number of nodes in the support."""
        return int(self.region.counts[OPEN])

    def solve(self, masses: Floats, tolerance: float = TOLERANCE) -> None:
        """Find the optimum for these source masses: no less than before, and within each component's capacity."""
        allowed = tolerance * float(masses.sum())
        pour(self.region, self.network.sink, self.weighting, self.sources, masses)
        while not self._ill_conditioned:
            outcome = settle(self.region, self.network, self.weighting, allowed)
            if outcome == OUT_OF_SPACE:
                self.enlarge()
            elif outcome == ILL_CONDITIONED:
                self._ill_conditioned = True
            else:
                return
        self._settle_by_elimination(allowed)

    def open(self, members: NDArray[np.integer]) -> None:
        """Open the closed ones among these distinct local numbers, at potential 0."""
        closed = members[self.region.rank[members] < 0]
        self.region.member[self.size : self.size + len(closed)] = closed
        while not open_pending(self.region, self.network, self.weighting, len(closed)):
            self.enlarge()

    def enlarge(self) -> None:
        self.region = enlarged(self.region, len(self.network.sink))

    def _settle_by_elimination(self, allowed: float) -> None:
        """Slower than `settle` on a well-connected support, but sure on any."""
        slack = 2 * allowed
        guesses = itertools.cycle(self._guesses)
        guess, excess_before = next(guesses), np.inf
        while True:
            region, certain = self.region, self.size
            region.potential[:certain] = self._eliminate(allowed / 2)
            update_inflow(region)
            reached = slice(region.counts[REACHED])
            excess = np.where(region.rank[reached] < 0, region.inflow[reached] - region.room[reached], 0)
            overfull = np.flatnonzero(excess > slack)
            if not len(overfull):
                return
            if excess[overfull].sum() > excess_before / 2:
                guess = next(guesses)
            excess_before = excess[overfull].sum()
            if not guess(region, self.network, self.weighting, slack):
                self.enlarge()
            guessed = self.region.member[certain : self.size]
            if len(np.setdiff1d(guessed, overfull)):
                held = max(1e-4 * excess_before / self.size, slack)
                overfull = np.union1d(overfull, guessed[self._eliminate(allowed, held)[certain:] > 0])
            close_from(self.region, certain)
            self.open(overfull)

    def _eliminate(self, allowed: float, held: float = 0.0) -> Floats:
        """The potentials that fill the open nodes. With `held`, a rough solution that is below them."""
        region, size, inner = self.region, self.size, slice(self.region.counts[INNER])
        ground = grounding(region)
        grounded = np.flatnonzero(ground)
        low = np.concatenate((region.inner_low[inner], grounded))
        high = np.concatenate((region.inner_high[inner], np.full(len(grounded), size)))
        ends = np.column_stack((low, high)).astype(np.int32).ravel()
        weight = np.concatenate((region.inner_weight[inner], ground[grounded]))
        return solve_grounded(ends, weight, -region.room[region.member[:size]] - held, allowed, held)
