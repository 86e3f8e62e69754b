"""The lowest eigenpairs of many draws of one network, a draw to a lane.

Each draw gets its own Lanczos iteration on its largest part, from a pseudo-random start. Nothing is taken
over from the intact network's eigenvectors, so a weak cut that failures open is found like any other.
The operator is the draw's pseudo-inverse, refactorised on a pattern that all draws share, or else −L.
"""

from typing import NamedTuple

import numpy as np

from graphpert.graph.core import Floats
from graphpert.jit import kernel
from graphpert.perturbation.failures.draws import Flags
from graphpert.perturbation.failures.layout import Layout, Unsigned
from graphpert.perturbation.failures.tridiagonal import eigenvector, largest_eigenvalue
from graphpert.perturbation.lanes import (
    LANES,
    Lanes,
    any_positive,
    if_positive,
    load,
    reciprocal,
    spread,
    sqrt,
    store,
)
from graphpert.streams import scramble

TOLERANCE = 1e-9
"""Of the residual, relative to the eigenvalue."""


class Workspace(NamedTuple):
    """Lane arrays."""

    entries: Floats
    pivots: Floats
    basis: Floats
    """Three Lanczos vectors."""
    known: Floats
    """The part's constant unit vector, then room for each eigenvector that is wanted."""
    tridiagonal: Floats
    """Alpha, beta, and two rows for eigenvectors, each as long as the most steps allowed."""


@kernel
def _factorise(start: Unsigned, row: Unsigned, entries: Floats, pivots: Floats, column: Floats) -> None:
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


@kernel
def _solve(start: Unsigned, row: Unsigned, entries: Floats, pivots: Floats, x: Floats) -> None:
    """Replace currents that sum to 0 by their potentials, up to a constant."""
    for j in range(len(x)):
        current = load(x, j)
        for p in range(start[j], start[j + 1]):
            store(x, row[p], load(x, row[p]) + load(entries, p) * current)
    for j in range(len(x) - 1, -1, -1):
        potential = load(x, j) * load(pivots, j)
        # The nearest row comes last, as its potential has only just been computed.
        for back in range(np.int64(start[j + 1]) - 1, np.int64(start[j]) - 1, -1):
            potential += load(entries, back) * load(x, row[np.uint64(back)])
        store(x, j, potential)


@kernel
def _subtract_currents(start: Unsigned, row: Unsigned, entries: Floats, x: Floats, result: Floats) -> None:
    """result −= L·x."""
    for j in range(len(x)):
        own, total = load(x, j), load(result, j)
        for p in range(start[j], start[j + 1]):
            current = load(entries, p) * (own - load(x, row[p]))
            store(result, row[p], load(result, row[p]) + current)
            total -= current
        store(result, j, total)


@kernel
def _subtract_then_dot(x: Floats, scale: Lanes, direction: Floats, other: Floats) -> Lanes:
    """x −= scale·direction, and in the same pass the new x·other."""
    total = spread(0.0)
    for i in range(len(x)):
        store(x, i, load(x, i) - scale * load(direction, i))
        total += load(x, i) * load(other, i)
    return total


@kernel
def _lanczos_step(layout: Layout, work: Workspace, found: int, step: int) -> None:
    """Normalise Lanczos vector `step`, and make the next one orthogonal to the first `found` of `known`."""
    before, now, after = work.basis[(step + 2) % 3], work.basis[step % 3], work.basis[(step + 1) % 3]
    alpha, beta = work.tridiagonal[0], work.tridiagonal[1]
    if step < 0:  # `after` holds the start
        overlap = _subtract_then_dot(after, spread(0.0), after, work.known[0])
    else:
        length = load(beta, step - 1 if step else len(beta) - 1)
        scale = reciprocal(length)
        for i in range(len(now)):
            store(now, i, load(now, i) * scale)
            store(after, i, load(now, i) if layout.filled else spread(0.0))
        if layout.filled:
            _solve(layout.start, layout.row, work.entries, work.pivots, after)
        else:
            _subtract_currents(layout.start, layout.row, work.entries, now, after)
        store(
            alpha,
            step,
            _subtract_then_dot(after, length if step else spread(0.0), before if step else now, now),
        )
        overlap = _subtract_then_dot(after, load(alpha, step), now, work.known[0])
    for i in range(found):
        overlap = _subtract_then_dot(
            after, overlap, work.known[i], work.known[i + 1] if i + 1 < found else after
        )
    store(beta, step if step >= 0 else len(beta) - 1, sqrt(overlap))


@kernel
def _next_eigenpair(layout: Layout, work: Workspace, found: int, wanted: Lanes, vector: bool) -> Lanes:
    """The operator's largest eigenvalue apart from those found, or NaN in a lane that does not converge.

    The eigenvector takes a second, identical run, which spares storing the Lanczos vectors.
    """
    alpha, beta, trial, kept = (
        work.tridiagonal[0],
        work.tridiagonal[1],
        work.tridiagonal[2],
        work.tridiagonal[3],
    )
    value, steps = spread(np.nan), 0
    for second_run in range(1 + vector):
        # Each eigenpair has another start: one start reaches only one vector of a repeated eigenvalue.
        first, constant = work.basis[0], work.known[0]
        for i in range(len(first)):
            noise = np.int64(scramble(np.uint64((found << 32) + i)))
            store(first, i, load(constant, i) * noise)
        _lanczos_step(layout, work, found, np.int64(-1))
        for step in range(steps if second_run else len(alpha) - 1):
            _lanczos_step(layout, work, found, step)
            if second_run:
                result, now, share = work.known[found], work.basis[step % 3], load(kept, step)
                for i in range(len(now)):
                    store(result, i, share * load(now, i) + (load(result, i) if step else spread(0.0)))
                continue
            steps += 1
            store(kept, step, spread(0.0))
            if step < 48 or step % (2 + step // 64) == 0:
                ritz = largest_eigenvalue(alpha, beta, steps)
                margin = TOLERANCE * sqrt(ritz * ritz) - eigenvector(alpha, beta, steps, ritz, trial)
                done = if_positive(wanted, margin, 0.0)
                for j in range(steps):
                    store(kept, j, if_positive(done, load(trial, j), load(kept, j)))
                value, wanted = if_positive(done, ritz, value), if_positive(done, 0.0, wanted)
                if not any_positive(wanted):
                    break
    return value


@kernel
def solve_draws(
    layout: Layout,
    work: Workspace,
    weight: Floats,
    up: Flags,
    member: Flags,
    values: Floats,
    vectors: Floats,
) -> None:
    """Set values[d] to λ₂, λ₃, … of the part member[d] under the circuits up[d], and vectors[d] if it has room.

    An eigenvalue that did not converge is NaN, and one that the part is too small to have is infinite.
    """
    draws, count = values.shape
    entries, constant, lane_values = work.entries, work.known[0], np.empty((1, LANES))
    for first in range(0, draws, LANES):
        used = min(LANES, draws - first)
        for p in range(len(entries)):
            store(entries, p, spread(0.0))
        for circuit in range(len(weight)):
            for lane in range(used):
                entries[layout.slot[circuit], lane] += weight[circuit] * up[first + lane, circuit]
        size = spread(0.0)
        for node in range(len(constant)):
            for lane in range(LANES):
                constant[layout.place[node], lane] = member[first + min(lane, used - 1), node] and lane < used
        for i in range(len(constant)):
            size += load(constant, i)
        for i in range(len(constant)):
            store(constant, i, load(constant, i) * reciprocal(sqrt(size)))
        if layout.filled:
            _factorise(layout.start, layout.row, entries, work.pivots, work.basis[0])
        for index in range(count):
            wanted = size - (index + 1)
            value = _next_eigenpair(layout, work, index + 1, wanted, index + 1 < count or vectors.size > 0)
            value = 1.0 / value if layout.filled else 0.0 - value
            store(lane_values, 0, if_positive(wanted, value, np.inf))
            for lane in range(used):
                values[first + lane, index] = lane_values[0, lane]
                for node in range(vectors.shape[1]):
                    vectors[first + lane, node, index] = work.known[index + 1, layout.place[node], lane]
