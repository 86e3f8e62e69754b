"""The low frequencies of a graph as failures leave it.

Each piece that failures cut off has a frequency 0 of its own, and on a sparse network these would crowd out all
others. So a piece too small to deserve half of one of the K frequencies is an island: it takes no part in the
count, and a smooth signal is constant on it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.errors import InputError
from graphpert.graph.core import Floats, Graph
from graphpert.perturbation.edits import find_edges, subgraph, with_circuits
from graphpert.perturbation.eigenspaces import TIE_ROOM, band_shares, whole_spectrum
from graphpert.perturbation.failures.draws import draw_survivors
from graphpert.perturbation.failures.simulation import read_probabilities
from graphpert.perturbation.search import DENSE_NODES
from graphpert.perturbation.solver import LaplacianSolver
from graphpert.perturbation.sparse.pattern import Pattern
from graphpert.perturbation.spectrum import lowest_eigenpairs
from graphpert.streams import derive_key

Response = Callable[[Floats], Floats]
Mask = NDArray[np.bool_]

_TOLERANCE = 1e-5  # of a draw's eigenpairs: far below the noise of any mean over draws


@dataclass(frozen=True, eq=False)
class Uncertain:
    """A graph whose circuits fail independently, with a stream of draws for each purpose."""

    graph: Graph
    chance: Floats
    key: int

    def survivors(self, purpose: str, index: int) -> Mask:
        return draw_survivors(self.chance, derive_key(self.key, purpose), index, index + 1)[0]

    def draw(self, purpose: str, index: int, inside: Mask) -> Graph:
        """What one draw leaves among the nodes `inside`."""
        return subgraph(with_circuits(self.graph, self.survivors(purpose, index)), inside)

    def band(self, purpose: str, index: int, inside: Mask, bandwidth: int) -> "Band":
        """The low frequencies of that draw."""
        failed, solver = self.draw(purpose, index, inside), None
        if inside.all() and not failed.component.any() and (pattern := self._pattern):
            slot = pattern.slot[find_edges(self.graph, failed.source, failed.target)]
            solver = LaplacianSolver(failed, pattern=replace(pattern, slot=slot))
        return Band.of(failed, bandwidth, solver)

    @cached_property
    def _pattern(self) -> Pattern | None:
        """The intact graph's symbolic factor, which serves every draw that leaves it connected."""
        return LaplacianSolver(self.graph, solves=20).pattern if self.graph.n_nodes > DENSE_NODES else None


def read_uncertain(graph: Any, probability: float | str, seed: int, replicate: int = 0) -> Uncertain:
    """`replicate` tells apart the graphs that a random model draws."""
    key = derive_key(seed, "signals", replicate)
    return Uncertain(*read_probabilities(graph, probability), key)


def mainland(graph: Graph, least: float) -> Mask:
    """The nodes of the largest component, and of all others with at least `least` nodes."""
    return (np.bincount(graph.component) >= least)[graph.component] | (graph.component == 0)


def in_band(graph: Graph, bandwidth: int) -> Mask:
    return mainland(graph, graph.n_nodes / (2 * bandwidth))


@dataclass(frozen=True, eq=False)
class Band:
    """A graph's lowest frequencies, and its islands."""

    values: Floats
    vectors: Floats
    """Zero on the islands."""
    shares: Floats
    """1, or c/d for an eigenspace of dimension d of which only c indices lie in the band."""
    island: NDArray[np.int32]
    """Each node's island, or −1."""

    @classmethod
    def of(cls, graph: Graph, bandwidth: int, solver: LaplacianSolver | None = None) -> "Band":
        inside = in_band(graph, bandwidth)
        if (part := subgraph(graph, inside)).n_edges and not graph.component[inside].any():
            pairs = lowest_eigenpairs(part, bandwidth, room=TIE_ROOM, solver=solver, tolerance=_TOLERANCE)
        else:
            pairs = whole_spectrum(part, bandwidth, room=TIE_ROOM)
        vectors = np.zeros((graph.n_nodes, len(pairs.values)))
        vectors[inside] = pairs.vectors
        island = (graph.component - graph.component[inside].max() - 1).clip(min=-1)
        return cls(pairs.values, vectors, band_shares(pairs.values, bandwidth), island)

    @cached_property
    def basis(self) -> Floats:
        """B, for which B·Bᵀ is the projector on the band."""
        return self.vectors * np.sqrt(self.shares)

    @cached_property
    def island_sizes(self) -> NDArray[np.int64]:
        return np.bincount(self.island + 1)[1:]

    def island_sums(self, columns: Floats) -> Floats:
        nodes = np.flatnonzero(self.island >= 0)
        if not len(nodes):
            return columns[:0]
        shape = len(self.island_sizes), len(nodes)
        return (
            sp.csr_array((np.ones(len(nodes)), (self.island[nodes], np.arange(len(nodes)))), shape)
            @ columns[nodes]
        )

    def passed(self, modes: Floats, response: Response | None = None) -> Floats:
        """uᵀ·H·u for each column u, where H applies `response` within the band and removes all else."""
        gains = gains_at(np.append(self.values, 0), response)
        on_islands = (1 / self.island_sizes) @ np.square(self.island_sums(modes))
        return (gains[:-1] * self.shares) @ np.square(self.vectors.T @ modes) + gains[-1] * on_islands


def gains_at(frequencies: Floats, response: Response | None) -> Floats:
    if response is None:
        return np.ones(len(frequencies))
    gains = np.asarray(response(frequencies.copy()) if callable(response) else np.nan, float)
    if gains.shape != frequencies.shape or not np.isfinite(gains).all():
        raise InputError("response must map an array of frequencies to as many finite numbers")
    return gains
