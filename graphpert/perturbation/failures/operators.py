"""The Laplacians of eight draws at once: their products, factors and solves. See `layout` for the indices."""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats
from graphpert.jit import kernel
from graphpert.lanes import Lanes
from graphpert.perturbation.failures.layout import Unsigned
from graphpert.perturbation.lanes import load, reciprocal, spread, store


@kernel(reorder=True)
def factorise(start: Unsigned, row: Unsigned, entries: Floats, pivots: Floats, column: Floats) -> None:
    """Turn edge weights into the multipliers M of L = (I − M)·D·(I − M)ᵀ, and set `pivots` to D⁺.

    Eliminating a node leaves a Laplacian, so each pivot is the sum of the weights below it. Nothing is ever
    subtracted (Grassmann, Taksar and Heyman 1985): weak links keep their digits, and the last node of each
    part gets a pivot of exactly 0.
    """
    n = len(pivots)
    # Column k waits in the list of the next row that it updates, whose entry is at[k].
    waiting, behind, at = np.full(n, -1, np.int32), np.empty(n, np.int32), np.empty(n, np.uint32)
    for j in range(n):
        for p in range(start[j], start[j + 1]):
            store(column, row[p], load(entries, p))
        k = waiting[j]
        while k >= 0:
            following, below, stop = behind[k], np.uint32(at[k] + 1), start[k + 1]
            if below < stop:
                weight = load(entries, at[k]) * load(pivots, k)
                for p in range(below, stop):
                    store(column, row[p], load(column, row[p]) + weight * load(entries, p))
                at[k], behind[k], waiting[row[below]] = below, waiting[row[below]], k
            k = following
        pivot = spread(0.0)
        for p in range(start[j], start[j + 1]):
            pivot += load(column, row[p])
        store(pivots, j, pivot)
        inverse = reciprocal(pivot)
        for p in range(start[j], start[j + 1]):
            store(entries, p, load(column, row[p]) * inverse)
        if start[j] < start[j + 1]:
            at[j], behind[j], waiting[row[start[j]]] = start[j], waiting[row[start[j]]], j
    for j in range(n):
        store(pivots, j, reciprocal(load(pivots, j)))


@kernel(reorder=True)
def solve(start: Unsigned, row: Unsigned, entries: Floats, pivots: Floats, x: Floats) -> None:
    """Replace currents that sum to 0 by their potentials, up to a constant."""
    for j in range(len(x)):
        current = load(x, j)
        for p in range(start[j], start[j + 1]):
            store(x, row[p], load(x, row[p]) + load(entries, p) * current)
    for j in range(len(x) - 1, -1, -1):
        # Two sums run side by side. The nearest row comes last, as its potential has only just been found.
        even, odd = load(x, j) * load(pivots, j), spread(0.0)
        first, q = np.int64(start[j]), np.int64(start[j + 1]) - 1
        while q > first:
            odd += load(entries, q) * load(x, row[np.uint64(q)])
            even += load(entries, q - 1) * load(x, row[np.uint64(q - 1)])
            q -= 2
        if q == first:
            odd += load(entries, q) * load(x, row[np.uint64(q)])
        store(x, j, even + odd)


@kernel(reorder=True)
def subtract_currents(
    start: Unsigned,
    row: Unsigned,
    weight: Floats,
    alive: NDArray[np.uint8],
    masks: Floats,
    x: Floats,
    result: Floats,
) -> Lanes:
    """result −= L·x, and return result·x. Circuit p works in the lanes where masks[alive[p]] is 1."""
    product = spread(0.0)
    for j in range(len(x)):
        own, total = load(x, j), load(result, j)
        for p in range(start[j], start[j + 1]):
            conductance, drop = load(masks, alive[p]) * weight[p], own - load(x, row[p])
            store(result, row[p], load(result, row[p]) + conductance * drop)
            total -= conductance * drop
        store(result, j, total)
        product += total * own
    return product
