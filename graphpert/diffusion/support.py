"""The nodes that a diffusion filled, and the cuts of their orderings."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.diffusion.guesses import close_from
from graphpert.diffusion.region import REACHED
from graphpert.diffusion.solver import Diffusion
from graphpert.diffusion.weights import Weighting, write_affinities
from graphpert.graph.core import Floats

Order = NDArray[np.int64]


class Sweep(NamedTuple):
    """For each prefix of an order, sums of edge weights."""

    volume: Floats
    cut: Floats
    beyond: Floats
    """Over the cut's edges, of the weight times a value at the outer end."""


@dataclass(frozen=True)
class Support:
    """A diffusion's support together with its sources. An order is an array of positions in `nodes`."""

    nodes: NDArray[np.int64]
    potential: Floats
    is_source: NDArray[np.bool_]
    reached: NDArray[np.int64]
    """`nodes`, and then their other neighbours."""
    edges: sp.csr_array
    """The graph's own weights, from `nodes` to `reached`."""
    diffusion_weights: Floats
    """The weights that the diffusion ran on, in the layout of `edges`."""

    @classmethod
    def of(cls, diffusion: Diffusion, *, with_neighbours: bool = False) -> "Support":
        filled = diffusion.size
        diffusion.open(
            np.arange(diffusion.region.counts[REACHED] if with_neighbours else len(diffusion.sources))
        )
        region, size, network = diffusion.region, diffusion.size, diffusion.network
        members, start = region.member[:size], region.arc_start[: size + 1].copy()
        local = np.concatenate(
            (members, np.flatnonzero(region.rank[: region.counts[REACHED]] < 0)), dtype=np.int64
        )
        place = np.empty(len(local), np.int64)
        place[local] = np.arange(len(local))
        reached = region.node[local].astype(np.int64)
        arcs = np.repeat(network.start[reached[:size]] - start[:-1], np.diff(start)) + np.arange(start[-1])
        heads = place[region.arc_head[: start[-1]]]
        support = cls(
            reached[:size],
            region.potential[:size].copy(),
            members < len(diffusion.sources),
            reached,
            sp.csr_array((network.weight[arcs], heads, start), shape=(size, len(local))),
            region.arc_weight[: start[-1]].copy(),
        )
        close_from(region, filled)
        return support

    @property
    def degree(self) -> NDArray[np.int64]:
        return np.diff(self.edges.indptr)

    def ranked(self, score: Floats) -> Order:
        """The sources, then the others by falling score. Scores equal to ten digits go by id."""
        mantissa, exponent = np.frexp(score)
        key = np.where(self.is_source, -np.inf, -np.ldexp(mantissa.round(10), exponent))
        order = np.argsort(key)
        group = np.cumsum(np.append(0, key[order][1:] != key[order][:-1]))
        return order[np.argsort(group << 31 | self.nodes[order])]  # several times quicker than lexsort

    def sweep(self, order: Order, *, reweighted: bool = False, values: Floats | None = None) -> Sweep:
        """`values` are by position in `reached`."""
        size, heads = len(self.nodes), self.edges.indices
        weights = self.diffusion_weights if reweighted else self.edges.data
        position = np.full(len(self.reached), size)
        position[order] = np.arange(size)
        enters, leaves = np.repeat(position[:size], self.degree), position[heads]
        forward = np.flatnonzero(enters < leaves)

        def while_cut(amounts: Floats) -> Floats:
            change = np.bincount(enters[forward], amounts, size + 1) - np.bincount(
                leaves[forward], amounts, size + 1
            )
            return np.cumsum(change[:size])

        cut = np.maximum(while_cut(weights[forward]), 0)
        cut[-1] = weights[leaves == size].sum()  # free of cancellation, however light the edges
        beyond = np.zeros(size) if values is None else while_cut(weights[forward] * values[heads[forward]])
        return Sweep(np.cumsum(np.bincount(enters, weights, size)), cut, beyond)

    def without_pull(self, weighting: Weighting) -> "Support":
        """With the pull towards the centre divided out of the diffusion's weights.

        The pull makes all far edges light, so under it nearly any longer prefix has a lower conductance.
        """
        if not weighting.pull:
            return self
        affinity = np.empty(len(self.reached))
        write_affinities(weighting, self.reached.astype(np.uint32), affinity)
        pull = np.repeat(affinity[: len(self.nodes)], self.degree) * affinity[self.edges.indices]
        return replace(self, diffusion_weights=self.diffusion_weights / pull)

    def least_conductance(self, order: Order, total_weight: float) -> Order:
        """Of the prefixes that have all the sources, that of least conductance on the diffusion's weights.

        Which side is the smaller is judged by the graph's own weights, since the others are known only here.
        """
        volume, cut, _ = self.sweep(order, reweighted=True)
        own = np.cumsum(self.edges.sum(axis=1)[order])
        with np.errstate(divide="ignore", invalid="ignore"):
            conductance = cut / volume * np.maximum(1, own / (total_weight - own))
        conductance[(volume == 0) | (own >= total_weight * (1 - 1e-12))] = np.inf
        first = int(self.is_source.sum())
        return order[: first + int(conductance[first - 1 :].argmin())]
