"""The LDLᵀ factor of a connected graph's Laplacian, less a shift.

    factor = factorise(graph, pattern)
    factor.solve(right, out)        # n × 4 arrays; in a kernel, elimination.solve_quad
    factor.resistances()            # bᵀ(L − σI)⁻¹b for every edge

Without a shift, a solution is fixed only up to a constant, and right-hand sides must sum to 0.
"""

from dataclasses import dataclass

import numpy as np

from graphpert.errors import ConvergenceError
from graphpert.graph.core import Floats, Graph, Indices
from graphpert.perturbation.sparse.elimination import eliminate, invert, solve_quad
from graphpert.perturbation.sparse.pattern import Panels, Pattern


@dataclass(frozen=True, eq=False)
class Triangular:
    """A factor that can be solved with, exact or not."""

    panels: Panels
    values: Floats
    place: Indices

    def solve(self, right: Floats, out: Floats) -> None:
        solve_quad(self.panels, self.values, self.place, right, np.empty_like(right), out)


@dataclass(frozen=True, eq=False)
class Factor(Triangular):
    pattern: Pattern
    shift: float
    below: int
    """The number of eigenvalues below the shift, by Sylvester's law of inertia."""
    growth: float
    """1 without a shift. With one there is no pivoting, and rounding errors grow by up to its square."""

    def resistances(self) -> Floats:
        """bᵀ(L − σI)⁻¹b for each edge's incidence vector b: without a shift, its effective resistance."""
        values = self.values.copy()
        invert(self.panels, self.pattern.owner, values, _tallest(self.panels))
        return values[self.pattern.slot]


def factorise(graph: Graph, pattern: Pattern, shift: float = 0.0) -> Factor:
    values = np.zeros(pattern.panels.value_start[-1])
    values[pattern.slot] = graph.weight
    below, growth = eliminate(pattern.panels, pattern.owner, values, float(shift), _tallest(pattern.panels))
    return Factor(pattern.panels, values, pattern.place, pattern, shift, below, growth)


def factorise_near(graph: Graph, pattern: Pattern, shift: float, leeway: float) -> Factor:
    """A factor whose shift is at most `leeway` below `shift`, moved if it meets a pivot close to 0."""
    best = None
    for step in (0.0, 0.381966, 0.854102):
        factor = factorise(graph, pattern, shift - step * leeway)
        if best is None or factor.growth < best.growth:
            best = factor
        if best.growth < 2000:
            break
    if best is None or not np.isfinite(best.growth):
        raise ConvergenceError(f"the Laplacian cannot be factored near the shift {shift:.6g}")
    return best


def _tallest(panels: Panels) -> int:
    return int(np.diff(panels.row_start).max())
