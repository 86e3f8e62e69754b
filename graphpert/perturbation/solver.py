"""Solving with the Laplacian of a connected graph, directly or iteratively as suits the graph.

    solver = LaplacianSolver(graph, solves=500)
    potentials = solver.solve(currents)      # L⁺·currents, for a vector or for each column

Columns are solved four at a time, so pass many at once. Where `solver.factor` is not None, it also gives
every edge's effective resistance: see `sparse.factor`.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from graphpert.errors import ConvergenceError
from graphpert.graph.core import Floats, Graph, Indices, for_kernel
from graphpert.jit import kernel
from graphpert.perturbation.sparse.blocks import centre, project_out, randomise, to_block, to_columns
from graphpert.perturbation.sparse.conjugate import Operator
from graphpert.perturbation.sparse.factor import Factor, factorise
from graphpert.perturbation.sparse.ordering import Offsets, hub_degree
from graphpert.perturbation.sparse.pattern import Pattern, analyse, neighbour_lists
from graphpert.perturbation.sparse.quads import LANES
from graphpert.perturbation.sparse.sampled import approximate_factor

MAX_FACTOR_ENTRIES = 120_000_000
"""About 1 GB. The limit is fixed so that every machine takes the same route."""

MAX_STEPS = 20_000
"""Of conjugate gradients, after which a solve is given up."""

_MOST_STEPS_SAVED = 200  # an approximate factor solves any graph for about the cost of this many plain steps


class LaplacianSolver:
    """The pseudo-inverse of a connected graph's Laplacian. `solves` is roughly how often it will be applied."""

    def __init__(self, graph: Graph, *, solves: int = 100, pattern: Pattern | None = None) -> None:
        self.graph = graph
        self.step_cost = 2 * graph.n_edges + 4 * graph.n_nodes
        """One step of conjugate gradients on four columns, in units of about a nanosecond."""
        self.plain = Operator(graph)
        """The Laplacian, preconditioned by its degrees."""
        self._refused = 0.0
        self.pattern = pattern
        """The symbolic factor, if a factor is worth its cost. A caller that has one may pass it in."""
        if pattern is not None:
            return
        plainly_sparse = graph.n_nodes <= 500 or graph.n_edges < 1.35 * graph.n_nodes
        steps = _MOST_STEPS_SAVED if plainly_sparse else min(max(25, 1.5 * self.depth), _MOST_STEPS_SAVED)
        flops = max(5e7, 2.5 * steps * solves * self.step_cost)  # what those steps would cost instead
        # A small world keeps a dense core of about a quarter of its nodes, so ordering it would be in vain.
        if steps > 25 or self.depth > math.log2(graph.n_nodes) + 1 or flops > (graph.n_nodes / 4) ** 3 / 3:
            self.try_factor(flops)

    @cached_property
    def depth(self) -> int:
        """The hops in which a well-connected node reaches half of the others, avoiding hubs; n if it cannot."""
        graph = self.graph
        if graph.n_edges > 3 * graph.n_nodes:  # likely to need the matrix anyway
            start, neighbour, _ = self.plain.lists
        else:
            start, neighbour = neighbour_lists(
                graph.n_nodes, for_kernel(graph.source), for_kernel(graph.target)
            )
        degree = np.diff(start)
        degree[degree > hub_degree(len(degree))] = 0
        return _median_distance(start, neighbour, degree == 0, int(degree.argmax()))

    def try_factor(self, flops: float) -> bool:
        """Solve directly from now on, if the factor fits and takes at most `flops` operations."""
        if self.pattern is None and flops > self._refused:
            graph, entries = self.graph, MAX_FACTOR_ENTRIES + 4 * self.graph.n_edges
            self.pattern = analyse(graph.n_nodes, graph.source, graph.target, flops, entries)
            self._refused = flops
            vars(self).pop("factor", None)
            vars(self).pop("operator", None)
        return self.direct

    @property
    def direct(self) -> bool:
        """Whether there is an exact factor."""
        return self.pattern is not None

    @cached_property
    def factor(self) -> Factor | None:
        return None if self.pattern is None else factorise(self.graph, self.pattern)

    @cached_property
    def operator(self) -> Operator:
        """The Laplacian with the preconditioner that suits it: its factor, its degrees or an approximate factor."""
        if self.factor is None and self._converges(1e-3, 60):
            return self.plain
        operator = Operator(self.graph)
        operator.triangular = self.factor.triangular if self.factor else approximate_factor(self.graph)
        return operator

    def solve(self, right: Floats, *, tolerance: float = 1e-10) -> Floats:
        """L⁺·right, whose columns sum to 0. An iterative solve stops at this relative residual."""
        if self.direct:
            return self.precondition(right)
        return self.solve_shifted(right, 0.0, np.empty((len(right), 0)), tolerance=tolerance)

    def solve_shifted(
        self, right: Floats, shift: float, known: Floats, *, tolerance: float = 1e-10
    ) -> Floats:
        """(L − shift·I)⁻¹·right, on the complement of the constants and of the eigenvectors `known`.

        The shift must be below every eigenvalue that is left. Raises ConvergenceError otherwise.
        """
        residuals, basis = _centred_block(right), to_block(known - known.mean(axis=0))
        solutions = np.zeros_like(residuals)
        for x, residual in zip(solutions, residuals, strict=True):
            goal = tolerance * np.sqrt(np.einsum("ij,ij->j", residual, residual))
            project_out(basis, residual[None])
            if not self.operator.descend(x, residual, shift, basis, goal, MAX_STEPS)[0]:
                raise ConvergenceError(f"conjugate gradients did not reach a residual of {tolerance:g}")
        return _shaped_like(right, solutions)

    def precondition(self, right: Floats) -> Floats:
        """A cheap, symmetric, positive approximation of `solve`: exact if `direct`."""
        block, triangular = _centred_block(right), self.operator.triangular
        for quad in block:
            if triangular:
                triangular.solve(quad, quad)
            else:
                quad /= self.operator.degree[:, None]
        return _shaped_like(right, _centre(block))

    def _converges(self, tolerance: float, steps: int) -> bool:
        """Whether so many steps, preconditioned by the degrees alone, solve a random problem this well."""
        x, residual = np.zeros((2, self.graph.n_nodes, LANES))
        randomise(residual, np.random.default_rng(0))
        goal = tolerance * math.sqrt(len(x) / 12)
        return self.plain.descend(x, residual, 0.0, x[None][:0], goal, steps)[0]


def _centre(block: Floats) -> Floats:
    for quad in block:
        centre(quad, quad)
    return block


def _centred_block(right: Floats) -> Floats:
    return _centre(to_block(right.reshape(len(right), -1)))


def _shaped_like(right: Floats, block: Floats) -> Floats:
    return to_columns(block, right.size // len(right)).reshape(right.shape)


@kernel
def _median_distance(start: Offsets, neighbour: Indices, seen: NDArray[np.bool_], root: int) -> int:
    n = len(seen)
    queue, done, count, distance = np.empty(n, np.int32), 0, 1, 0
    queue[0], seen[root] = root, True
    while done < count:
        distance += 1
        for node in queue[done:count]:
            done += 1
            for position in range(start[node], start[node + 1]):
                if not seen[neighbour[position]]:
                    seen[neighbour[position]], queue[count] = True, neighbour[position]
                    count += 1
            if 2 * count > n:
                return distance
    return n
