"""Finding the eigenpairs of a connected graph from the bottom up, with none missing."""

from functools import cached_property

import numpy as np

from graphpert.errors import ConvergenceError, InputError
from graphpert.graph.core import Floats, Graph, Indices
from graphpert.limits import require_memory
from graphpert.perturbation.solver import LaplacianSolver
from graphpert.perturbation.sparse.chebyshev import chebyshev, chebyshev_columns, has_even_degrees
from graphpert.perturbation.sparse.factor import Factor, factorise_near
from graphpert.perturbation.sparse.lanczos import (
    EQUAL,
    TIER,
    Found,
    lanczos,
    lanczos_columns,
    shifted_inverse,
)
from graphpert.perturbation.sparse.lobpcg import lobpcg, lobpcg_columns

DENSE_NODES = 200
"""Up to this size LAPACK finds all the pairs as quickly as a sparse solver finds a few."""

DENSE_RANGE = 1e6
"""LAPACK's error is relative to the highest eigenvalue, which may be at most this multiple of λ₂."""

_MOST_DENSE_NODES = 6000
_MOST_COPIES = 256
_IDLE_ROUNDS = 8
_LAST_RESORT_FLOPS = 3e12


def dense_eigenpairs(
    count: int, size: int, source: Indices, target: Indices, weight: Floats
) -> tuple[Floats, Floats]:
    """All the pairs of `count` connected graphs of `size` nodes each, numbered one graph after the other.

    The values have a row for each graph, and the vectors a row for each node.
    """
    rows = np.zeros((count * size, size))
    rows[source, target % size] = rows[target, source % size] = -weight
    nodes = np.arange(count * size)
    rows[nodes, nodes % size] = -rows.sum(axis=1)
    values, vectors = np.linalg.eigh(rows.reshape(count, size, size))
    values[:, 0], vectors[:, :, 0] = 0, size**-0.5
    return values, vectors.reshape(-1, size)


class EigenSearch:
    """Rounds of Lanczos or LOBPCG, each orthogonal to all that is known.

    A round starts from fresh random vectors, so further copies of a repeated eigenvalue turn up in later
    ones. Where eigenvalues crowd together, the factor's shift moves up to just below them. `tolerance`
    is each pair's residual, relative to its eigenvalue.
    """

    def __init__(self, graph: Graph, solver: LaplacianSolver | None = None, tolerance: float = 1e-8) -> None:
        n = graph.n_nodes
        self.graph, self._given = graph, solver
        self.values, self.vectors = np.zeros(1), np.full((n, 1), n**-0.5)
        self.frontier = 0.0
        """No eigenvalue below this is missing."""
        self._shifted: Factor | None = None
        self._leniency = 1.0
        self.accuracy = tolerance
        """The highest relative residual of the pairs."""
        self._random = np.random.default_rng(0)
        self._tolerance, self._by_polynomial, self._idle = tolerance, True, 0

    @cached_property
    def solver(self) -> LaplacianSolver:
        return self._given or LaplacianSolver(self.graph, solves=20)

    def find(self, k: int) -> None:
        """Go on until the `k` lowest pairs are known."""
        n = self.graph.n_nodes
        k = min(k, n)
        if len(self.values) == 1 and n <= max(DENSE_NODES, 8 * k):
            self._try_dense()
        while (missing := k - np.count_nonzero(self.values <= self.frontier * (1 + EQUAL))) > 0:
            self._round(int(missing))

    def complete(self, k: int, most: int) -> bool:
        """Go on until all of λ_k's eigenspace is known, and say so; or stop at more than `most` copies."""
        self.find(k)
        while k > 1 and self.frontier <= self.values[k - 1] * (1 + EQUAL):
            copies = np.count_nonzero(np.abs(self.values - self.values[k - 1]) <= EQUAL * self.values[k - 1])
            if copies > most:
                return False
            self._round(4 if self.solver.direct else max(3, int(copies)))
        return True

    def require_complete(self, k: int) -> None:
        """Find all of λ_k's eigenspace, or raise InputError if it is too large."""
        n = self.graph.n_nodes
        if n <= _MOST_DENSE_NODES and not self.complete(k, n // 25):
            self._try_dense()
        if not self.complete(k, n if n <= _MOST_DENSE_NODES else _MOST_COPIES):
            raise InputError(
                f"eigenvalue {k} of the Laplacian repeats more than {_MOST_COPIES} times, which is the limit "
                f"above {_MOST_DENSE_NODES:,} nodes"
            )

    def _try_dense(self) -> None:
        graph = self.graph
        require_memory(40 * graph.n_nodes**2, f"finding all {graph.n_nodes:,} eigenvectors")
        (values,), vectors = dense_eigenpairs(1, graph.n_nodes, graph.source, graph.target, graph.weight)
        if values[-1] <= DENSE_RANGE * values[1:].min(initial=np.inf):
            self.values, self.vectors, self.frontier = values, vectors, np.inf

    def _round(self, wanted: int) -> None:
        found = self._look(wanted)
        self.values, self.vectors = np.append(self.values, found.values), found.vectors
        if (np.diff(self.values) < 0).any():
            order = np.argsort(self.values, kind="stable")
            self.values, self.vectors = self.values[order], self.vectors.take(order, axis=1)
        self.frontier = max(self.frontier, found.frontier)
        self._idle = 0 if len(found.values) else self._idle + 1
        if not len(found.pending):
            return
        if self._by_polynomial:
            self._by_polynomial = bool(len(found.values))
        elif self._idle > _IDLE_ROUNDS or not (
            self.solver.try_factor(_LAST_RESORT_FLOPS) or len(found.values)
        ):
            raise ConvergenceError(f"the eigenvalues near {found.pending[0]:.6g} did not converge")
        else:
            self._move_shift(found.pending[0])

    def _look(self, wanted: int) -> Found:
        (n, known), solver = self.vectors.shape, self.solver
        factor = self._shifted or solver.factor
        self._by_polynomial &= not factor and solver.depth < 200 and has_even_degrees(solver.plain)
        if factor:
            columns = lanczos_columns(wanted)
        else:
            columns = chebyshev_columns(wanted) if self._by_polynomial else lobpcg_columns(wanted) * 4 // 3
        if known + columns + 16 > n:
            return self._all_the_rest()
        require_memory(8 * n * (3 * known + columns), f"finding {known + wanted:,} eigenvectors")
        if factor:
            fresh = known == 1 and not factor.shift
            tolerance = self._tolerance * self._leniency
            found = lanczos(
                shifted_inverse(factor, wanted, fresh, tolerance), self.vectors, wanted, self._random
            )
            if factor.shift:
                self._verify(found)
            return found
        if self._by_polynomial:
            return chebyshev(solver.plain, self.vectors, wanted, self._tolerance, self._random)
        return lobpcg(
            solver.plain, lambda: solver.operator, self.vectors, wanted, self._tolerance, self._random
        )

    def _move_shift(self, estimate: float) -> None:
        if self.solver.pattern is None:
            return
        room = estimate - (self._shifted.shift if self._shifted else 0.0)
        for gap in room * np.array([0.0091, 0.073, 0.41]):
            factor = factorise_near(self.graph, self.solver.pattern, estimate - gap, gap / 2)
            if factor.below == np.count_nonzero(self.values < factor.shift):
                # This close to the shift, the inverse magnifies residuals that L itself hardly shows.
                self._shifted, self._leniency = (
                    factor,
                    min(max(1, 1e-3 * estimate / gap), 1e-4 / self._tolerance),
                )
                return

    def _verify(self, found: Found) -> None:
        """A shifted factor has no pivoting, so what it gives is checked against L."""
        laplacian, vectors = self.graph.laplacian, found.vectors[:, len(self.values) :]
        residuals = np.linalg.norm(laplacian @ vectors - vectors * found.values, axis=0)
        if (residuals > 1e-7 * found.values + 1e-12 * laplacian.diagonal().max()).any():
            raise ConvergenceError(f"the eigenvalues near {found.values[0]:.6g} could not be told apart")
        self.accuracy = max(self.accuracy, (residuals / found.values).max(initial=0))

    def _all_the_rest(self) -> Found:
        """Every other pair, from the dense inverse, whose low end is accurate however widely the weights range."""
        n, known = self.vectors.shape
        require_memory(56 * n * n, f"finding all {n:,} eigenvectors")
        self.solver.try_factor(np.inf)
        rest, values, vectors = np.linalg.qr(self.vectors, "complete")[0][:, known:], [], []
        while rest.shape[1]:
            inverses, rotation = np.linalg.eigh(rest.T @ self.solver.solve(rest))
            if not inverses[-1] > 0:
                raise ConvergenceError(
                    "the weights span too many orders of magnitude to find every eigenvalue"
                )
            rest, low = rest @ rotation, np.count_nonzero(inverses <= TIER * inverses[-1])
            values.append(1 / inverses[low:])
            vectors.append(rest[:, low:])
            rest = rest[:, :low]
        return Found(np.concatenate(values), np.hstack([self.vectors, *vectors]), np.inf, np.empty(0))
