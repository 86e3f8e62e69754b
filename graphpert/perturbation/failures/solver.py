"""The lowest eigenpairs of a connected network under many given patterns of failure.

solver = FailureSolver(graph)
survivors = solver.solve(up, vectors=True)      # up[draw, circuit]: whether the circuit works
survivors.lambda2, survivors.vectors[:, :, 0]
"""

import math
from dataclasses import dataclass

import numpy as np

from graphpert.graph.core import Floats, Graph, Indices
from graphpert.perturbation.failures.draws import Flags, largest_parts
from graphpert.perturbation.failures.lanczos import solve_draws, workspace
from graphpert.perturbation.failures.layout import edge_layout, factor_layout
from graphpert.perturbation.spectrum import lowest_eigenpairs

SMALL_NODES = 256
"""Up to this size, even a dense factor is quick."""

_STEPS_WITH_FACTOR = 400
_MOST_STEPS = 4000  # expected without a factor; beyond it, a preconditioned solve of each draw is quicker


@dataclass(frozen=True, eq=False)
class Survivors:
    """What is left in each draw. The first axis of every array is the draw."""

    member: Flags
    """Whether each node is in the largest part."""
    size: Indices
    """Of the largest part."""
    parts: Indices
    values: Floats
    """λ₂, λ₃, … of the largest part: infinite where it has too few nodes."""
    vectors: Floats
    """Their unit eigenvectors, by draw, node and eigenvalue, with zeros outside the part. Empty unless asked for."""

    @property
    def lambda2_largest(self) -> Floats:
        """λ₂ of the largest part, which for a single node is 0."""
        return np.where(self.size > 1, self.values[:, 0], 0.0)

    @property
    def lambda2(self) -> Floats:
        """λ₂ of the whole network."""
        return np.where(self.parts == 1, self.values[:, 0], 0.0)


class FailureSolver:
    """Chooses how to solve draws of a connected graph, and prepares what they share. Threads may share it.

    Draws are refactorised where that is cheap (grids, roads, meshes, anything small), and iterated on the
    Laplacian itself where that converges sooner (expanders, social graphs). A draw that neither settles
    goes to the general eigensolver. `lambda2` is the intact graph's, if it is known.
    """

    def __init__(self, graph: Graph, lambda2: float | None = None) -> None:
        self.graph = graph
        self.source = graph.source[graph.circuit_edge]
        """The lower node of each circuit."""
        self.target = graph.target[graph.circuit_edge]
        self._scale = 2.0 ** (math.frexp(graph.circuit_weight.max())[1] - 1)
        self._weight = graph.circuit_weight / self._scale
        n = graph.n_nodes
        unknown = lambda2 is None and n <= SMALL_NODES
        steps = math.inf if unknown else self._steps_without_factor(lambda2)
        self._layout = factor_layout(graph, min(steps, _MOST_STEPS) * (1.5 * len(self._weight) + 5 * n))
        self._steps = min(_STEPS_WITH_FACTOR, 2 * n + 34)
        if self._layout is None and steps <= _MOST_STEPS:
            self._layout, self._steps = edge_layout(graph), int(600 + 4 * steps)

    def solve(self, up: Flags, *, count: int = 1, vectors: bool = False) -> Survivors:
        """The `count` lowest positive eigenvalues of each draw's largest part, and perhaps their vectors.

        Raises:
            ConvergenceError: no method reached its tolerance on some draw.
        """
        n, up = self.graph.n_nodes, np.ascontiguousarray(up, bool)
        if up.shape[1:] != self._weight.shape:
            raise ValueError(
                f"expected a column for each of {len(self._weight)} circuits, not shape {up.shape}"
            )
        member, size, parts = largest_parts(n, self.source, self.target, up)
        values, found = np.full((len(up), count), np.nan), np.zeros((len(up), n * vectors, count))
        if self._layout is not None:
            work = workspace(self._layout, self._weight, count, self._steps, vectors)
            solve_draws(self._layout, work, up, member, values, found)
            values *= self._scale
        for draw in np.isnan(values).any(axis=1).nonzero()[0]:
            values[draw], found[draw] = np.inf, 0
            if size[draw] > 1:
                pairs = lowest_eigenpairs(self._part(up[draw], member[draw]), count + 1, whole=False)
                values[draw, : size[draw] - 1] = pairs.values[1:]
                if vectors:
                    found[draw, member[draw], : size[draw] - 1] = pairs.vectors[:, 1:]
        return Survivors(member, size, parts, values, found)

    def _part(self, up: Flags, member: Flags) -> Graph:
        kept, number = up & member[self.source], np.cumsum(member) - 1
        ends = number[self.source[kept]], number[self.target[kept]]
        return Graph.from_circuits(int(number[-1]) + 1, *ends, self.graph.circuit_weight[kept])

    def _steps_without_factor(self, lambda2: float | None) -> float:
        """A rough number of Lanczos steps on L, which goes with the square root of its condition number."""
        if lambda2 is None:
            lambda2 = lowest_eigenpairs(self.graph, 2, whole=False).values[1]
        degree = sum(np.bincount(end, self._weight, self.graph.n_nodes) for end in (self.source, self.target))
        return 25 * math.sqrt(np.max(degree) / (lambda2 / self._scale))
