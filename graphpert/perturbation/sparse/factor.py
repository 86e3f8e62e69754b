"""The LDLᵀ factor of a connected graph's Laplacian, less a shift.

    factor = factorise(graph, pattern)
    factor.triangular.solve(right, out)      # n × 4 arrays
    factor.resistances()                     # bᵀ(L − σI)⁻¹b for every edge

Without a shift, a solution is fixed only up to a constant, and right-hand sides must sum to 0.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from graphpert.errors import ConvergenceError
from graphpert.graph.core import Floats, Graph
from graphpert.perturbation.sparse.elimination import eliminate, invert
from graphpert.perturbation.sparse.pattern import Panels, Pattern
from graphpert.perturbation.sparse.substitution import (
    Triangular,
    list_entries,
    substitute_entries,
    substitute_panels,
)


@dataclass(frozen=True, eq=False)
class Factor:
    pattern: Pattern
    values: Floats
    shift: float
    below: int
    """The number of eigenvalues below the shift, by Sylvester's law of inertia."""
    growth: float
    """1 without a shift. With one there is no pivoting, and rounding errors grow by up to its square."""

    @property
    def is_thin(self) -> bool:
        """Whether the columns are so short that a solve costs little more than a pass over the vectors."""
        return len(self.values) < 10 * len(self.pattern.place)

    @cached_property
    def triangular(self) -> Triangular:
        panels, place = self.pattern.panels, self.pattern.place
        if self.is_thin:
            return Triangular(place, partial(substitute_entries, *list_entries(panels, self.values)))
        return Triangular(place, partial(substitute_panels, panels, self.values))

    def resistances(self) -> Floats:
        """bᵀ(L − σI)⁻¹b for each edge's incidence vector b: without a shift, its effective resistance."""
        values = self.values.copy()
        invert(self.pattern.panels, self.pattern.owner, values, _tallest(self.pattern.panels))
        return values[self.pattern.slot]


def factorise(graph: Graph, pattern: Pattern, shift: float = 0.0) -> Factor:
    values = np.zeros(pattern.panels.value_start[-1])
    values[pattern.slot] = graph.weight
    below, growth = eliminate(pattern.panels, pattern.owner, values, float(shift), _tallest(pattern.panels))
    return Factor(pattern, values, shift, below, growth)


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
