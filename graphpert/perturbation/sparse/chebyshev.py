"""The lowest eigenpairs of a graph with even degrees and no factor: Lanczos on a Chebyshev polynomial of L.

The polynomial stays within ±1 from a cut-off up to a bound on the spectrum, and rises below the cut-off. Each
step is then many cheap products, and few vectors need orthogonalising.
"""

import numpy as np
from numba import uintp

from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel
from graphpert.perturbation.sparse.blocks import centre, quads_for
from graphpert.perturbation.sparse.conjugate import Operator
from graphpert.perturbation.sparse.lanczos import Found, Transform, lanczos, lanczos_columns
from graphpert.perturbation.sparse.ordering import Offsets
from graphpert.perturbation.sparse.quads import LANES, load, spread, store


def has_even_degrees(operator: Operator) -> bool:
    """Whether scaling by the degrees, which a polynomial cannot do, would gain little."""
    degree = operator.degree
    return bool(degree.max() / 3 <= degree.mean() <= 3 * degree.min())


def chebyshev_columns(wanted: int) -> int:
    return 2 * lanczos_columns(wanted)


def chebyshev(
    operator: Operator, known: Floats, wanted: int, tolerance: float, random: np.random.Generator
) -> Found:
    """Like `lanczos`. A short run first finds a cut-off a little above the wanted eigenvalues."""
    degree = operator.degree
    # No eigenvalue exceeds a node's degree plus the mean degree of its neighbours, at its greatest (Merris).
    top = float((degree + operator.graph.adjacency @ degree / degree).max()) * 1.001
    # Expanders and meshes alike then take about 20 steps, which balances products against orthogonalising.
    order = int(np.clip(0.9 * len(degree) ** (1 / 3), 8, 60))
    rank = max(LANES, wanted // 2)
    scout = _polynomial(
        operator, top / 2, top, min(max(3, order // 3), 5), quads_for(rank) + 3 + order // 8, 0.0
    )
    estimates = lanczos(scout, known, rank, random).pending
    if len(estimates) < rank:
        return Found(np.empty(0), known, 0.0, estimates)
    cut = estimates[-1] + (top - estimates[-1]) / order**2
    main = _polynomial(
        operator, cut, top, order, chebyshev_columns(wanted) // LANES, tolerance * np.sqrt(cut / top)
    )
    found = lanczos(main, known, wanted, random)
    if (found.values < 1e-5 * top).any():  # a polynomial's errors are relative to the highest eigenvalue
        return Found(np.empty(0), known, 0.0, found.values)
    return found


def _polynomial(
    operator: Operator, cut: float, top: float, order: int, steps: int, tolerance: float
) -> Transform:
    middle, radius = (top + cut) / 2, (top - cut) / 2
    diagonal, spare = middle - operator.degree, np.empty((len(operator.degree), LANES))

    def apply(x: Floats, out: Floats) -> None:
        previous, current = (out, spare) if order % 2 == 0 else (spare, out)
        centre(x, previous)
        current.fill(0)
        _recur(*operator.lists, diagonal, 1 / radius, previous, current)
        for _ in range(order - 1):
            _recur(*operator.lists, diagonal, 2 / radius, current, previous)
            previous, current = current, previous
        centre(out, out)

    return Transform(
        apply, lambda f: middle - radius * np.cosh(np.arccosh(f) / order), steps, tolerance, least=1.5
    )


@kernel(reorder=True)
def _recur(
    start: Offsets,
    neighbour: Indices,
    weight: Floats,
    diagonal: Floats,
    scale: float,
    x: Floats,
    older: Floats,
) -> None:
    """older ← scale·(diagonal + A)·x − older."""
    for node in range(len(x)):
        even, odd = spread(diagonal[node]) * load(x, node), spread(0.0)
        for at in range(start[node], start[node + 1]):
            even, odd = odd, even + spread(weight[uintp(at)]) * load(x, neighbour[uintp(at)])
        store(older, node, spread(scale) * (even + odd) - load(older, node))
