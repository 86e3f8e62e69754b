"""Rough solves with L − σI: conjugate gradients, preconditioned by symmetric Gauss–Seidel sweeps.

With F the pivots less the adjacency's lower triangle, L − σI = F + Fᵀ − K for a diagonal K. A product with
F⁻¹(L − σI)F⁻ᵀ is then just the two sweeps (Eisenstat 1981), so the preconditioner needs no pass of its own.
The graph's sorted list of edges already is that triangle.
"""

import numpy as np
from numba import uintp

from graphpert.graph.core import Floats, Indices, for_kernel
from graphpert.jit import kernel
from graphpert.perturbation.sparse.blocks import combine, empty_block, gram
from graphpert.perturbation.sparse.conjugate import Operator
from graphpert.perturbation.sparse.ordering import Offsets
from graphpert.perturbation.sparse.quads import LANES, load, spread, store


class Sweeps:
    """The work space for one graph."""

    def __init__(self, operator: Operator) -> None:
        graph, self._degree = operator.graph, operator.degree
        self._edges = for_kernel(graph.source), for_kernel(graph.target), for_kernel(graph.weight)
        self._rows = (
            np.append(0, np.bincount(graph.source, minlength=graph.n_nodes).cumsum()),
            *self._edges[1:],
        )
        self._lift = 0.5 / np.mean(1 / self._degree)  # puts the constants amid the other eigenvalues
        self._work = empty_block(3, graph.n_nodes)
        self._work.fill(0)

    def solve(
        self,
        right: Floats,
        shift: Floats,
        vectors: Floats,
        lifts: Floats,
        out: Floats,
        fall: Floats,
        steps: int,
    ) -> None:
        """Approach the solution until each lane's residual shrinks by its `fall`. `right` is overwritten.

        Each lane has its own shift, and column j of the block `vectors` has its eigenvalue raised by
        lifts[j, lane]. A lane whose matrix is still indefinite takes one last step downhill and stops.
        """
        degree, (direction, step, swept) = self._degree, self._work
        pivot = np.maximum(degree - shift.min(), degree / 4)
        inverse, rates = 1 / pivot, np.zeros((2, LANES))
        _sweep_up(*self._edges, inverse, right)
        out.fill(0)
        product = _advance(out, right, step, swept, pivot, inverse, rates)
        goal, negligible, active = fall**2 * product, 1e-8 * product, product > 0
        for _ in range(steps):
            _turn(direction, right, step, inverse, rates)
            rates[0] = _sweep_down(*self._rows, inverse, step) * (shift + self._lift) / len(out)
            rates[1] = shift
            _remainder(direction, step, swept, 2 * pivot - degree, rates)
            if len(vectors):
                combine(vectors, lifts * gram(vectors, step[None]), swept[None], add=True)
            _sweep_up(*self._edges, inverse, swept)
            curvature = _curvature(direction, step, swept, inverse)
            rates[:] = 0
            np.divide(product, abs(curvature), out=rates[0], where=active & (curvature != 0))
            previous, product = product, _advance(out, right, step, swept, pivot, inverse, rates)
            active &= (curvature > 0) & (product > negligible)
            if not (active & (product > goal)).any():
                break
            np.divide(product, previous, out=rates[1], where=active)


@kernel(reorder=True)
def _sweep_up(source: Indices, target: Indices, weight: Floats, inverse: Floats, x: Floats) -> None:
    """x ← pivots·F⁻¹x."""
    for edge in range(len(weight)):
        low, high = source[edge], target[edge]
        store(x, high, load(x, high) + load(x, low) * spread(weight[edge] * inverse[uintp(low)]))


@kernel(reorder=True)
def _sweep_down(start: Offsets, target: Indices, weight: Floats, inverse: Floats, x: Floats) -> Floats:
    """x ← F⁻ᵀ·pivots·x. Return its sums."""
    result, total = np.empty((1, LANES)), spread(0.0)
    for node in range(len(x) - 1, -1, -1):
        even = odd = spread(0.0)  # two sums, so that additions overlap
        for edge in range(start[uintp(node)], start[uintp(node + 1)]):
            even, odd = odd, even + spread(weight[uintp(edge)]) * load(x, target[uintp(edge)])
        value = load(x, node) + (even + odd) * spread(inverse[uintp(node)])
        store(x, node, value)
        total = total + value
    store(result, 0, total)
    return result[0]


@kernel(reorder=True)
def _turn(direction: Floats, residual: Floats, step: Floats, inverse: Floats, rates: Floats) -> None:
    keep = load(rates, 1)
    for node in range(len(step)):
        value = load(residual, node) + keep * load(direction, node)
        store(direction, node, value)
        store(step, node, value * spread(inverse[node]))


@kernel(reorder=True)
def _remainder(direction: Floats, step: Floats, out: Floats, excess: Floats, rates: Floats) -> None:
    """Set `out` to direction − K·step, plus the lift of the constants."""
    lift, shift = load(rates, 0), load(rates, 1)
    for node in range(len(step)):
        store(out, node, load(direction, node) - (spread(excess[node]) + shift) * load(step, node) + lift)


@kernel(reorder=True)
def _curvature(direction: Floats, step: Floats, swept: Floats, inverse: Floats) -> Floats:
    result, total = np.empty((1, LANES)), spread(0.0)
    for node in range(len(step)):
        total = total + load(direction, node) * (load(step, node) + load(swept, node) * spread(inverse[node]))
    store(result, 0, total)
    return result[0]


@kernel(reorder=True)
def _advance(
    x: Floats, residual: Floats, step: Floats, swept: Floats, pivot: Floats, inverse: Floats, rates: Floats
) -> Floats:
    """Take the step, and return the residual's squared norm under the preconditioner."""
    result, total, rate = np.empty((1, LANES)), spread(0.0), load(rates, 0)
    for node in range(len(x)):
        store(x, node, load(x, node) + rate * load(step, node))
        left = load(residual, node) - rate * (load(step, node) * spread(pivot[node]) + load(swept, node))
        store(residual, node, left)
        total = total + left * left * spread(inverse[node])
    store(result, 0, total)
    return result[0]
