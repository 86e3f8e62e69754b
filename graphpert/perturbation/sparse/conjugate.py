"""Conjugate gradients for (L − σI)x = b, on four right-hand sides at once."""

from functools import cached_property

import numpy as np
from numba import uintp

from graphpert.graph.core import Floats, Graph, Indices
from graphpert.jit import kernel
from graphpert.perturbation.sparse.blocks import project_out
from graphpert.perturbation.sparse.ordering import Offsets
from graphpert.perturbation.sparse.quads import LANES, load, spread, store
from graphpert.perturbation.sparse.substitution import Triangular


class Operator:
    """A connected graph's Laplacian, preconditioned by its degrees or, once one is set, by `triangular`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.triangular: Triangular | None = None

    @cached_property
    def degree(self) -> Floats:
        return self.graph.adjacency.sum(axis=1)

    @cached_property
    def lists(self) -> tuple[Offsets, Indices, Floats]:
        adjacency = self.graph.adjacency
        return (
            adjacency.indptr.astype(np.int64),
            adjacency.indices.astype(np.int32, copy=False),
            adjacency.data,
        )

    def multiply(self, x: Floats, shift: Floats | float, out: Floats) -> Floats:
        """Set `out` to (L − σI)x, with a shift for each lane or one for all. Return each lane's xᵀ·out."""
        return _multiply(*self.lists, np.full((1, LANES), shift, float), x, out)

    def descend(
        self,
        x: Floats,
        residual: Floats,
        shift: Floats | float,
        known: Floats,
        goal: Floats | float,
        steps: int,
    ) -> tuple[bool, int]:
        """Improve `x` and its `residual` in place, until each lane's norm is at most `goal`.

        All happens orthogonally to the constants and to the block `known`, which must hold the eigenvectors
        of any eigenvalues below the shift. A lane that proves this false takes one last step
        downhill and stops. Returns whether all met the goal, and the steps taken.
        """
        n = len(x)
        inverse = 1 / np.maximum(self.degree - np.min(shift), self.degree / 4)
        work, direction = np.zeros((2, n, LANES))
        rates, previous = np.zeros((2, LANES)), np.full(LANES, np.inf)
        definite, stale = np.ones(LANES, bool), np.full(LANES, np.inf)
        for step in range(steps + 1):
            squares, product, total = _advance(x, residual, direction, work, rates, inverse)
            if (squares < stale).any():  # errors that the iteration cannot see would soon be all that is left
                project_out(known, residual[None])
                rates[0], rates[1] = 0, np.ones(n) @ residual / n
                squares, product, total = _advance(x, residual, direction, work, rates, inverse)
                stale = squares * 1e-6
            met = squares <= goal * goal
            if step == steps or not (active := definite & ~met).any():
                break
            if self.triangular:
                self.triangular.solve(residual, work)
                product, total = _sums(residual, work)
            if len(known):
                project_out(known, work[None])
            _turn(direction, work, np.array([product / previous, total / n]))
            curvature = self.multiply(direction, shift, work)
            definite &= (curvature > 0) | ~active
            active &= (curvature != 0) & (product > 0)
            rates[:] = 0
            np.divide(product, abs(curvature), out=rates[0], where=active)
            previous = np.where(active, product, np.inf)
        return bool(met.all()), step


@kernel(reorder=True)
def _multiply(
    start: Offsets, neighbour: Indices, weight: Floats, shift: Floats, x: Floats, out: Floats
) -> Floats:
    """Differences are taken first, so a smooth vector's product keeps its relative accuracy."""
    result, energy, minus = np.empty((1, LANES)), spread(0.0), spread(0.0) - load(shift, 0)
    for node in range(len(x)):
        own = load(x, node)
        even, odd = minus * own, spread(0.0)  # two sums, so that additions overlap
        for at in range(start[node], start[node + 1]):
            even, odd = odd, even + spread(weight[uintp(at)]) * (own - load(x, neighbour[uintp(at)]))
        store(out, node, even + odd)
        energy = energy + own * (even + odd)
    store(result, 0, energy)
    return result[0]


@kernel(reorder=True)
def _advance(
    x: Floats, residual: Floats, direction: Floats, work: Floats, rates: Floats, inverse: Floats
) -> Floats:
    """Step along `direction`, whose product is in `work`, and leave the scaled residual z there.

    `rates` holds the step and a constant to take from the residual r. Return rᵀr, rᵀz and Σz.
    """
    result, rate, mean = np.empty((3, LANES)), load(rates, 0), load(rates, 1)
    squares = product = total = spread(0.0)
    for node in range(len(x)):
        store(x, node, load(x, node) + rate * load(direction, node))
        left = load(residual, node) - rate * load(work, node) - mean
        scaled = left * spread(inverse[node])
        store(residual, node, left)
        store(work, node, scaled)
        squares, product, total = squares + left * left, product + left * scaled, total + scaled
    store(result, 0, squares)
    store(result, 1, product)
    store(result, 2, total)
    return result


@kernel(reorder=True)
def _sums(residual: Floats, scaled: Floats) -> Floats:
    result, product, total = np.empty((2, LANES)), spread(0.0), spread(0.0)
    for node in range(len(residual)):
        product, total = product + load(residual, node) * load(scaled, node), total + load(scaled, node)
    store(result, 0, product)
    store(result, 1, total)
    return result


@kernel(reorder=True)
def _turn(direction: Floats, scaled: Floats, rates: Floats) -> None:
    keep, mean = load(rates, 0), load(rates, 1)
    for node in range(len(direction)):
        store(direction, node, load(scaled, node) - mean + keep * load(direction, node))
