"""The lowest eigenpairs without a factor: LOBPCG (Knyazev 2001), preconditioned by a few steps of CG."""

from collections.abc import Callable

import numpy as np

from graphpert.graph.core import Floats
from graphpert.perturbation.sparse.blocks import (
    combine,
    empty_block,
    gram,
    orthonormalise,
    quads_for,
    randomise,
    to_block,
    to_columns,
)
from graphpert.perturbation.sparse.conjugate import Operator
from graphpert.perturbation.sparse.lanczos import EQUAL, Found
from graphpert.perturbation.sparse.quads import LANES
from graphpert.perturbation.sparse.sweeps import Sweeps

_ITERATIONS = 300
_PATIENCE = 16
_INNER_STEPS = 7
_SWEEPS = 10
_SPARE_FALL = 0.5  # converged and spare vectors hardly prolong a solve
_LIFTED_QUADS = 3


def lobpcg_columns(wanted: int) -> int:
    """The vectors in the search space: the block with a few spare ones, its last step and its next."""
    return 3 * LANES * quads_for(wanted + 1 + wanted // 6)


def lobpcg(
    operator: Operator,
    stronger: Callable[[], Operator],
    known: Floats,
    wanted: int,
    tolerance: float,
    random: np.random.Generator,
) -> Found:
    """Look for the `wanted` lowest pairs orthogonal to the columns of `known`, the first being constant.

    If that takes long, `stronger` is asked for an operator with a better preconditioner.
    """
    n, locked, width = len(known), quads_for(known.shape[1]), lobpcg_columns(wanted) // 3
    quads = width // LANES
    basis = empty_block(locked + 3 * quads, n)
    basis[:locked] = to_block(known)
    deflated = basis[: locked if known.shape[1] > 1 else 0]
    space, products = basis[locked:], empty_block(quads, n)
    # A residual stalls at the rounding error of the product, which matters where eigenvalues are tiny.
    floor, least = 1e-13 * np.linalg.norm(operator.degree) / n**0.5, np.full((3, width), np.inf)

    randomise(space[:quads], random)
    # Low eigenvectors tend to sit on weak nodes. The least share keeps the others well within sight.
    space[:quads] *= np.maximum((operator.degree.min() / operator.degree) ** 2, 0.02)[:, None]
    sweeps = Sweeps(operator)
    kept, fresh, reduced = 0, quads, np.zeros((0, 0))
    for iteration in range(_ITERATIONS):
        if iteration == _PATIENCE:
            operator = stronger()
        new = space[kept : kept + fresh]
        orthonormalise(basis[: locked + kept + fresh], locked + kept, random, slack=30)
        for quad, product in zip(new, products, strict=False):
            operator.multiply(quad, 0.0, product)
        matrix = np.zeros((LANES * (kept + fresh),) * 2)
        matrix[: len(reduced), : len(reduced)] = reduced
        matrix[len(reduced) :] = gram(products[:fresh], space[: kept + fresh])
        spectrum, ritz = np.linalg.eigh(matrix)
        # The last step, made orthogonal to the new vectors in coefficients rather than in n dimensions.
        step = np.linalg.qr(ritz[:width, width:].T)[0] if kept else np.zeros((0, 0))
        values, reduced = spectrum[:width], np.diag(spectrum[: width + step.shape[1]])
        reduced[width:, width:] = step.T * spectrum[width:] @ step
        used, kept = kept + fresh, len(reduced) // LANES
        combine(space[:used], np.hstack([ritz[:, :width], ritz[:, width:] @ step]), space[:kept])

        errors = np.empty(width)
        for index, residual in enumerate(products):
            lanes = slice(LANES * index, LANES * (index + 1))
            drift = operator.multiply(space[index], values[lanes], residual)
            squares = gram(residual[None], residual[None]).diagonal()
            errors[lanes] = np.sqrt(np.maximum(squares - drift**2, 0))
            values[lanes] += drift
        reduced[range(width), range(width)] = values
        harmless = errors**2 <= 1e-10 * values * np.maximum(values, values[-1] - values)
        stalled = (errors <= floor) & (errors > least[0] / 2) & harmless
        least = np.vstack([least[1:], np.minimum(least[-1], errors)])
        count = int(np.argmax(np.append((errors > tolerance * values) & ~stalled, True)))
        needed = int(np.count_nonzero(values <= values[wanted - 1] * (1 + 2 * EQUAL)))
        # A vector that still mixes low and high eigenvectors could hide one more of the wanted.
        apart = (
            needed == width or errors[needed] <= (values[needed] - values[needed - 1]) / 4 or count > needed
        )
        if count >= needed and apart and iteration >= 2:
            break
        # The preconditioner is strongest with a shift just below the lowest eigenvalue.
        shift = 0.95 * max(0.0, values[0] - errors[0])
        fall = np.full(width, _SPARE_FALL)
        fall[count : max(needed, count + 1)] = 0.1
        fresh = max(1, quads - count // LANES)
        for index, correction in enumerate(space[kept : kept + fresh], quads - fresh):
            lanes = slice(LANES * index, LANES * (index + 1))
            if operator.triangular:
                correction[:] = 0
                operator.descend(
                    correction, products[index], shift, deflated, 0.05 * errors[lanes], _INNER_STEPS
                )
                continue
            # With the vectors below it lifted out of the way, each lane can have a shift near its own value.
            lifted = min(index + 1, _LIFTED_QUADS)
            shifts = np.clip(values[lanes] - errors[lanes], shift, max(shift, values[LANES * lifted - 1]))
            below = np.append(np.zeros(LANES * len(deflated)), values[: LANES * lifted])
            vectors, lifts = basis[locked - len(deflated) : locked + lifted], 1.1 * shifts - below[:, None]
            sweeps.solve(
                products[index], shifts, vectors, np.maximum(lifts, 0), correction, fall[lanes], _SWEEPS
            )
    frontier = values[count - 1] * (1 + 2 * EQUAL if needed <= count < width else 1) if count else 0.0
    return Found(values[:count], to_columns(space, count, known), frontier, values[count:needed])
