"""The exact change of λ₂ for chosen links, each by its own linear solves."""

import numpy as np
from numpy.typing import NDArray

from graphpert.errors import ConvergenceError
from graphpert.graph.core import Floats, Graph, Indices
from graphpert.perturbation.first_order import MOST_SUGGESTED
from graphpert.perturbation.search import DENSE_RANGE, EigenSearch
from graphpert.perturbation.secular import Poles, chain_of_slope
from graphpert.perturbation.solver import LaplacianSolver
from graphpert.perturbation.sparse.blocks import project_out, to_block
from graphpert.perturbation.sparse.conjugate import Operator
from graphpert.perturbation.sparse.lanczos import EQUAL, TOLERANCE
from graphpert.perturbation.sparse.quads import LANES
from graphpert.perturbation.spectrum import rescaled

TARGET = 1e-6
"""The error that exact changes aim for, as a fraction of λ₂."""

AIM = 0.4 * TARGET
"""What a bracket may take of that. The rest is left for the eigenpairs' error, and so that two runs agree."""

PAIRS = MOST_SUGGESTED + 1
"""The eigenpairs taken out of the secular sum: those that the eigengap needs anyway."""

_MOST_PAIRS = 300
_ROUNDS = 14
_STEPS = 300


def find_poles(search: EigenSearch) -> Poles:
    """The lowest pairs, and past the eigenspace of λ₂ if all of that is known."""
    search.find(PAIRS)
    copies = int(np.count_nonzero(search.values <= search.values[1] * (1 + 1e-6)))
    if search.frontier > search.values[copies - 1] * (1 + EQUAL):
        search.find(copies + 1)
    # More would cost more in every root and solve than they save.
    count = min(
        max(PAIRS, min(copies + 1, _MOST_PAIRS)), len(search.values), max(2, search.graph.n_nodes - 1)
    )
    # Eigenvalues that count as equal come in any order, so the floor can even be a hair below λ₂.
    floor = min(search.frontier, search.values[count:].min(initial=np.inf)) * (1 - 3 * EQUAL)
    return Poles(
        search.values[:count], np.ascontiguousarray(search.vectors[:, :count]), floor, search.accuracy
    )


def with_rounding(change: Floats, error: Floats, poles: Poles) -> Floats:
    """`error` and what the eigenpairs' own error adds to it."""
    share = np.minimum(abs(change) / poles.lambda2, 1)
    error = error + max(0, poles.lambda2 - poles.floor)
    return error + poles.lambda2 * (poles.accuracy + max(1e-8, 3 * poles.accuracy) * np.sqrt(share))


def exact_changes(
    graph: Graph, source: NDArray[np.integer], target: NDArray[np.integer], weight: Floats
) -> tuple[Floats, Floats]:
    """The change of a connected graph's λ₂ from each single change of weight, and a bound on its error.

    `weight` is added between `source` and `target`, which are node numbers; it is negative for a deletion.
    The error is below 1e-6·λ₂ unless rounding prevents that. Each link costs a few linear solves.
    """
    moderate, scale = rescaled(graph)
    search = EigenSearch(moderate, LaplacianSolver(moderate, solves=20 + len(source)), TOLERANCE)
    search.find(PAIRS)
    complete = np.isinf(search.frontier) and search.values[-1] <= DENSE_RANGE * search.values[1]
    poles = Poles(search.values, search.vectors, np.inf, search.accuracy) if complete else find_poles(search)
    links = source.astype(np.int32), target.astype(np.int32), weight / scale
    if complete:
        low, change = poles.bracket(*links, np.empty((len(source), 0, 3)))
        error = change - low + AIM / 10 * poles.lambda2
    else:
        change, error = refine(search.solver.operator, poles, *links)
    return np.sign(weight) * change * scale, with_rounding(change, error, poles) * scale


def refine(
    operator: Operator, poles: Poles, source: Indices, target: Indices, weight: Floats, steps: float = np.inf
) -> tuple[Floats, Floats]:
    """Each link's |Δλ₂| and its error, which is infinite for the links left when `steps` are used up."""
    known, result = to_block(poles.vectors[:, 1:]), np.full((2, len(source)), np.inf)
    for start in range(0, len(source), LANES):
        links = np.minimum(np.arange(start, start + LANES), len(source) - 1)
        change, error, taken = _refine_quad(
            operator, poles, known, source[links], target[links], weight[links]
        )
        if not np.isfinite(error).all():
            raise ConvergenceError("the solve for a link's exact change of λ₂ broke down")
        result[:, links] = change, error
        if (steps := steps - taken) < 0:
            break
    return result[0], result[1]


def _refine_quad(
    operator: Operator, poles: Poles, known: Floats, source: Indices, target: Indices, weight: Floats
) -> tuple[Floats, Floats, int]:
    """Solve (L − σI)x = b off the known pairs, ever more closely and with σ ever nearer the root.

    With the residual r and the gap g = floor − σ, the tail at σ exceeds |w|·(bᵀx + xᵀr) by at most |w|·‖r‖²/g,
    and the root of its slope is within ‖r‖/g of ‖x‖.
    """
    n, lanes, lambda2, size = len(poles.vectors), np.arange(LANES), poles.lambda2, abs(weight)
    x, residual, right = np.zeros((3, n, LANES))
    right[source, lanes], right[target, lanes] = 1, -1
    project_out(known, right[None])
    change, low, high = np.zeros(LANES), np.zeros(LANES), np.full(LANES, np.inf)
    goal, error, taken = np.full(LANES, 0.1), np.full(LANES, np.inf), 0
    for _ in range(_ROUNDS):
        gap = np.maximum(poles.floor - lambda2 - np.sign(weight) * change, 1e-6 * lambda2)
        shift = poles.floor - gap
        energy = operator.multiply(x, shift, residual)
        best = np.divide(x[source, lanes] - x[target, lanes], energy, out=np.ones(LANES), where=energy > 0)
        x *= best  # the best multiple of the last solution, now that the shift has moved
        residual *= -best
        residual += right
        taken += operator.descend(x, residual, shift, known, goal, _STEPS)[1]
        # The product's energy is a sum of squares, and so accurate where the updated residual has drifted.
        tail = size * (2 * (x[source, lanes] - x[target, lanes]) - operator.multiply(x, shift, residual))
        np.subtract(right, residual, out=residual)
        miss, length = (np.sqrt(np.einsum("ij,ij->j", v, v)) for v in (residual, x))
        noise, tail = 3e-15 * n**0.5 * abs(tail), np.maximum(tail, 0)
        values = np.maximum(tail - noise, 0), tail + noise + size * miss**2 / gap
        rates = (size * lambda2 * np.maximum(length + side * miss / gap, 0) ** 2 for side in (-1, 0, 1))
        least, rate, most = rates
        bounds = poles.bracket(source, target, weight, chain_of_slope(gap / lambda2, values, (least, most)))
        low, high = np.maximum(low, bounds[0]), np.minimum(high, bounds[1])
        guess = poles.bracket(
            source, target, weight, chain_of_slope(gap / lambda2, (tail, tail), (rate, rate))
        )
        change = np.clip(guess.mean(axis=0), low, high)
        error = np.maximum(abs(high - change), abs(change - low))
        if (error <= AIM * lambda2).all():
            break
        # The error goes with the square of the residual, once the tail is known to be below 1.
        progress = np.clip(0.5 * np.sqrt(AIM * lambda2 / (error + 1e-30 * lambda2)), 0.03, 0.5)
        goal = np.where(error <= AIM * lambda2, np.inf, np.maximum(miss * progress, 1e-15))
    return change, error, taken
