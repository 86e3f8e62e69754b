"""Solving with the Laplacian of a connected graph, directly or iteratively as suits the graph.

solver = LaplacianSolver(graph, solves=500)
potentials = solver.solve(currents)      # L⁺·currents, for a vector or for each column
"""

import numpy as np
from scipy.sparse.linalg import splu

from graphpert.graph.core import Floats, Graph


class LaplacianSolver:
    """The pseudo-inverse of a connected graph's Laplacian. `solves` is roughly how often it will be applied."""

    def __init__(self, graph: Graph, *, solves: int = 100) -> None:
        self.graph = graph
        self.direct = True
        """Whether there is an exact factor."""
        self._factor = splu(
            graph.laplacian[:-1, :-1].tocsc(),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )

    def solve(self, right: Floats, *, tolerance: float = 1e-10) -> Floats:
        """L⁺·right, whose columns sum to 0. An iterative solve stops at this relative residual."""
        result = np.zeros(right.shape)
        result[:-1] = self._factor.solve((right - right.mean(axis=0))[:-1])
        return result - result.mean(axis=0)

    def precondition(self, right: Floats) -> Floats:
        """A cheap, symmetric, positive approximation of `solve`, for columns that sum to 0: exact if `direct`."""
        return self.solve(right)
