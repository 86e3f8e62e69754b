"""The lowest eigenpairs by block Lanczos, four vectors to a step, on a function of L that magnifies them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphpert.graph.core import Floats, Indices
from graphpert.perturbation.sparse.blocks import (
    centre,
    combine,
    empty_block,
    extend_quickly,
    orthonormalise,
    quads_for,
    randomise,
    to_block,
    to_columns,
)
from graphpert.perturbation.sparse.factor import Factor
from graphpert.perturbation.sparse.quads import LANES

EQUAL = 1e-8
"""Eigenvalues whose relative difference is below this are one repeated eigenvalue."""

TIER = 1e-4
"""Eigenvalues of an inverse that are smaller than this beside its largest wait until that is projected out."""

TOLERANCE = 1e-10
"""Of the residual, relative to the eigenvalue, where exact losses are built on an eigenpair."""


@dataclass(frozen=True, eq=False)
class Found:
    """The outcome of one round of an eigensolver."""

    values: Floats
    """The new eigenvalues."""
    vectors: Floats
    """The known eigenvectors, and then the new."""
    frontier: float
    """No eigenvalue below this is still missing."""
    pending: Floats
    """Estimates from above of the eigenvalues that were wanted but did not converge."""


@dataclass(frozen=True)
class Transform:
    """A function f of L that is largest, and falling, over the wanted eigenvalues."""

    apply: Callable[[Floats, Floats], None]
    """Sets the second n × 4 array to f(L) times the first."""
    inverse: Callable[[Floats], Floats]
    steps: int
    tolerance: float
    """Of the relative residual under f. With 0, all the steps are taken and give only estimates."""
    least: float = 0.0
    """Values of f up to this do not tell the eigenvalue."""
    place: Indices | None = None
    """The row of each node, if they are reordered."""


def lanczos_columns(wanted: int) -> int:
    """The most basis vectors that a round uses."""
    return LANES * (wanted + 22)


def shifted_inverse(factor: Factor, wanted: int, fresh: bool, tolerance: float) -> Transform:
    """(L − σI)⁻¹; or in a `fresh` search its square, where solves are cheaper than the steps that this saves."""
    cheap = factor.is_thin or len(factor.values) < 300_000
    power, substitute = 2 if fresh and cheap and wanted < 40 else 1, factor.triangular.substitute

    def apply(x: Floats, out: Floats) -> None:
        centre(x, out)
        for _ in range(power):
            substitute(out)
            centre(out, out)

    steps = lanczos_columns(wanted) // LANES
    return Transform(
        apply, lambda f: factor.shift + f ** (-1 / power), steps, tolerance, place=factor.pattern.place
    )


def lanczos(transform: Transform, known: Floats, wanted: int, random: np.random.Generator) -> Found:
    """Look for the `wanted` lowest pairs orthogonal to the columns of `known`, the first being constant."""
    n, steps = len(known), transform.steps
    locked = quads_for(known.shape[1] - 1)
    basis = empty_block(locked + steps + 1, n)
    if locked:
        basis[:locked, slice(None) if transform.place is None else transform.place] = to_block(known[:, 1:])
    randomise(basis[locked], random)
    centre(basis[locked], basis[locked])
    orthonormalise(basis[: locked + 1], locked, random)

    # Hardly any search ends before it has two vectors for each pair.
    tridiagonal, check = np.zeros((LANES * (steps + 1),) * 2), wanted // 2 + 5
    for step in range(1, steps + 1):
        at, size = locked + step, LANES * step
        transform.apply(basis[at - 1], basis[at])
        diagonal, coupling = np.empty((2, LANES, LANES))
        if not extend_quickly(basis[: at + 1], max(locked, at - 2), diagonal, coupling):
            coupling = orthonormalise(basis[: at + 1], at, random)
        tridiagonal[size - LANES : size, size - LANES : size] = diagonal
        tridiagonal[size : size + LANES, size - LANES : size] = coupling
        if step < steps and (step < check or not transform.tolerance):
            continue
        images, ritz = np.linalg.eigh(tridiagonal[:size, :size])
        images, ritz = images[::-1], ritz[:, ::-1]
        reach = int(np.count_nonzero(images > max(TIER * images[0], transform.least)))
        if not reach:
            return Found(np.empty(0), known, 0.0, np.full(1, np.inf))
        values = transform.inverse(images[:reach])
        errors = np.linalg.norm(coupling @ ritz[-LANES:, :reach], axis=0) / images[:reach]
        needed = np.searchsorted(values, values[min(wanted, reach) - 1] * (1 + 2 * EQUAL), "right")
        if (worst := errors[:needed].max()) < transform.tolerance or step == steps:
            break
        # A step gains about two digits at most, and in a small graph it costs less than this check.
        check = step + 1 + int(np.log10(worst / transform.tolerance) / 2.2)

    count = min(
        int(np.argmax(np.append(errors, np.inf) >= transform.tolerance)), max(needed, wanted + 2 * LANES)
    )
    # The last block completes one more application of f, which smooths the vectors for free.
    coefficients = np.vstack([ritz[:, :count], coupling @ ritz[-LANES:, :count] / images[:count]])
    vectors = basis[locked : locked + quads_for(count)]
    combine(basis[locked : at + 1], coefficients, vectors)
    values, pending = values[:count], values[count:needed]
    frontier = values[-1] * (1 + (-2 if len(pending) else 2) * EQUAL) if count else 0.0
    # Four random vectors see at most four copies of an eigenvalue.
    crowded = values[LANES - 1 :] <= values[: max(0, count - LANES + 1)] * (1 + EQUAL)
    if crowded.any():
        frontier = min(frontier, values[np.argmax(crowded)])
    return Found(values, to_columns(vectors, count, known, transform.place), frontier, pending)
