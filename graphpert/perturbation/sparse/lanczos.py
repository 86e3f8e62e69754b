"""Eigenpairs just above a factor's shift, by block Lanczos on (L − σI)⁻¹ with four vectors to a step."""

from dataclasses import dataclass

import numpy as np

from graphpert.graph.core import Floats
from graphpert.perturbation.sparse.blocks import (
    combine,
    orthonormalise,
    project_out,
    quads_for,
    randomise,
    to_block,
    to_columns,
)
from graphpert.perturbation.sparse.elimination import substitute
from graphpert.perturbation.sparse.factor import Factor
from graphpert.perturbation.sparse.quads import LANES

EQUAL = 1e-8
"""Eigenvalues whose relative difference is below this are one repeated eigenvalue."""

TIER = 1e-4
"""Eigenvalues of an inverse that are smaller than this beside its largest wait until that is projected out."""

TOLERANCE = 1e-10
"""Of an eigenpair's residual, relative to its eigenvalue."""


@dataclass(frozen=True, eq=False)
class Found:
    """What one round of an eigensolver adds to the known eigenpairs."""

    values: Floats
    vectors: Floats
    frontier: float
    """No eigenvalue below this is still missing."""
    pending: float | None = None
    """An estimate from above of the next eigenvalue, if it was wanted but too crowded to converge."""


def lanczos_columns(wanted: int) -> int:
    """The most basis vectors that a round uses."""
    return LANES * (wanted + 22)


def lanczos(factor: Factor, known: Floats, wanted: int, random: np.random.Generator) -> Found:
    """Look for the `wanted` lowest pairs orthogonal to the columns of `known`, which include the constants."""
    n, steps, locked = len(known), lanczos_columns(wanted) // LANES, quads_for(known.shape[1])
    basis = np.empty((locked + steps + 1, n, LANES))
    ordered = np.empty_like(known)
    ordered[factor.place] = known
    basis[:locked] = to_block(ordered)
    randomise(basis[locked], random)
    orthonormalise(basis[:locked], basis[locked : locked + 1], random)

    tridiagonal, coupling = np.zeros((LANES * (steps + 1),) * 2), np.zeros((LANES, LANES))
    check = quads_for(wanted + 1) + 4
    for step in range(1, steps + 1):
        at, size = locked + step, LANES * step
        basis[at] = basis[at - 1]
        substitute(factor.panels, factor.values, basis[at])
        project_out(basis[:1], basis[at : at + 1])
        diagonal = project_out(basis[max(locked, at - 2) : at], basis[at : at + 1])[-LANES:]
        coupling = orthonormalise(basis[:at], basis[at : at + 1], random)
        tridiagonal[size - LANES : size + LANES, size - LANES : size] = np.vstack([diagonal, coupling])
        if step < min(check, steps):
            continue
        inverses, ritz = np.linalg.eigh(tridiagonal[:size, :size])
        inverses, ritz = inverses[::-1], ritz[:, ::-1]
        reach = np.count_nonzero(inverses > TIER * inverses[0])
        values = factor.shift + 1 / inverses[:reach]
        errors = np.linalg.norm(coupling @ ritz[-LANES:, :reach], axis=0) / inverses[:reach]
        needed = np.searchsorted(values, values[min(wanted, reach) - 1] * (1 + 2 * EQUAL), "right")
        worst = errors[:needed].max()
        if worst <= TOLERANCE:
            break
        # No step gains more than a factor of about 100, and a small graph's step costs less than this check.
        check = step + max(1, int(np.log10(worst / TOLERANCE) / 1.7))

    count = int(np.argmax(np.append(errors, np.inf) > TOLERANCE))
    # The last block completes one more application of the inverse, which smooths the vectors for free.
    coefficients = np.vstack([ritz[:, :count], coupling @ ritz[-LANES:, :count] / inverses[:count]])
    vectors = basis[locked : locked + quads_for(count)]
    combine(basis[locked : at + 1], coefficients, vectors)
    pending = values[count] if count < needed else None
    values = values[:count]
    frontier = values[-1] * (1 + (2 if pending is None else -2) * EQUAL) if count else 0.0
    # Four random vectors see at most four copies of an eigenvalue.
    crowded = values[LANES - 1 :] <= values[: max(0, count - LANES + 1)] * (1 + EQUAL)
    if crowded.any():
        frontier = min(frontier, values[np.argmax(crowded)])
    return Found(values, to_columns(vectors.take(factor.place, axis=1), count), frontier, pending)
