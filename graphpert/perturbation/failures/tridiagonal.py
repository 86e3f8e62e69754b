"""The largest eigenpair of a symmetric tridiagonal matrix, in each lane.

The matrix has `size` rows, with alpha[j] on the diagonal and beta[j] ≥ 0 between rows j and j + 1.
"""

from graphpert.graph.core import Floats
from graphpert.jit import kernel
from graphpert.lanes import Lanes, pack, square_root, where
from graphpert.perturbation.lanes import larger, load, reciprocal, spread, store


@kernel
def largest_eigenvalue(alpha: Floats, beta: Floats, size: int) -> Lanes:
    """Laguerre's iteration on the characteristic polynomial, which descends to the largest root from above."""
    top, norm, above = load(alpha, 0), spread(0.0), spread(0.0)
    for j in range(size):  # Gershgorin's bound
        diagonal, below = load(alpha, j), load(beta, j)
        top = larger(top, diagonal + above + below)
        norm = larger(norm, square_root(diagonal * diagonal) + above + below)
        above = below
    moving = norm
    for _ in range(100):
        # Pivots of top − T from the last row up, with their first two derivatives over the pivot.
        inverse = slope = curve = first = second = spread(0.0)
        for j in range(size - 1, -1, -1):
            coupling = load(beta, j) * load(beta, j) * inverse
            pivot = top - load(alpha, j) - coupling
            moving = where(pivot > 0, moving, 0.0)
            inverse = 1.0 / pivot
            curve = coupling * (curve - 2.0 * slope * slope) * inverse
            slope = (1.0 + coupling * slope) * inverse
            first += slope
            second += slope * slope - curve
        excess = (size - 1) * (size * second - first * first)
        step = size / (first + where(excess > 0, square_root(excess), 0.0))
        top = where(moving > 0, top - step, top)
        moving = where(moving > 0, step - 1e-15 * norm, 0.0)
        if not pack(moving > 0):
            break
    return top


@kernel
def eigenvector(alpha: Floats, beta: Floats, size: int, value: Lanes, vector: Floats) -> Lanes:
    """Set `vector` to the unit eigenvector of the largest eigenvalue, and return the Lanczos residual's norm."""
    inverse = spread(0.0)
    for j in range(size - 1, 0, -1):
        inverse = 1.0 / (value - load(alpha, j) - load(beta, j) * load(beta, j) * inverse)
        store(vector, j, inverse)
    head = value - load(alpha, 0) - load(beta, 0) * load(beta, 0) * inverse
    entry = squares = spread(1.0)
    store(vector, 0, entry)
    for j in range(1, size):
        entry *= load(beta, j - 1) * load(vector, j)
        squares += entry * entry
        store(vector, j, entry)
    scale = reciprocal(square_root(squares))
    for j in range(size):
        store(vector, j, load(vector, j) * scale)
    tail = entry * load(beta, size - 1)
    return square_root((head * head + tail * tail) / squares)
