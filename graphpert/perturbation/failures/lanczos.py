"""The lowest eigenpairs of many draws of one network, a draw to a lane.

Each draw gets its own Lanczos iteration on its largest part, from a pseudo-random start. Nothing is taken
over from the intact network's eigenvectors, so a weak cut that failures open is found like any other.
The operator is the draw's pseudo-inverse, refactorised on a pattern that all draws share, or else −L.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats
from graphpert.jit import kernel
from graphpert.lanes import Lanes, pack, square_root, where
from graphpert.perturbation.failures.draws import Flags
from graphpert.perturbation.failures.layout import Layout
from graphpert.perturbation.failures.operators import factorise, solve, subtract_currents
from graphpert.perturbation.failures.tridiagonal import eigenvector, largest_eigenvalue
from graphpert.perturbation.lanes import LANES, lane_array, load, reciprocal, spread, store
from graphpert.streams import scramble

TOLERANCE = 1e-9
"""Of the residual, relative to the eigenvalue."""


_KEPT_ROWS = 1 << 17


class Workspace(NamedTuple):
    weight: Floats
    """Of each circuit."""
    alive: NDArray[np.uint8]
    """For each circuit, a bit for each lane in which it works."""
    masks: Floats
    """Each byte's bits, as lanes of 0 and 1. This and all that follow are lane arrays."""
    entries: Floats
    pivots: Floats
    basis: Floats
    """The latest Lanczos vectors, in a ring. Solving needs three, and multiplying two."""
    known: Floats
    """The part's constant unit vector, then room for each eigenvector."""
    alpha: Floats
    beta: Floats
    """The tridiagonal matrix. Its last row holds the length of the start instead."""
    trial: Floats
    kept: Floats
    """The tridiagonal matrix's eigenvector: the latest, and the one with which each lane converged."""


@cache
def _masks() -> Floats:
    masks = lane_array(1 << LANES)
    masks[:] = np.arange(1 << LANES)[:, None] >> np.arange(LANES) & 1
    return masks


def workspace(layout: Layout, weight: Floats, count: int, steps: int, vectors: bool) -> Workspace:
    """Room to find `count` eigenvalues, each in fewer than `steps` steps."""
    n = len(layout.place)
    ring = (
        min(steps, _KEPT_ROWS // n) if (vectors or count > 1) and 24 * n <= _KEPT_ROWS else 2 + layout.filled
    )
    factor = lane_array(len(layout.row) * layout.filled), lane_array(n * layout.filled)
    basis, known = (lane_array(rows * n).reshape(rows, n, LANES) for rows in (ring, count + 1))
    tridiagonal = lane_array(4 * steps).reshape(4, steps, LANES)
    return Workspace(weight, np.empty(len(weight), np.uint8), _masks(), *factor, basis, known, *tridiagonal)


@kernel(reorder=True)
def _subtract_then_dot(x: Floats, scale: Lanes, direction: Floats, other: Floats) -> Lanes:
    """x −= scale·direction, and in the same pass the new x·other."""
    total = spread(0.0)
    for i in range(len(x)):
        store(x, i, load(x, i) - scale * load(direction, i))
        total += load(x, i) * load(other, i)
    return total


@kernel
def _orthogonalise(x: Floats, scale: Lanes, direction: Floats, known: Floats) -> Lanes:
    """Subtract scale·direction from x, and then its share of each known vector. Return its length."""
    overlap = _subtract_then_dot(x, scale, direction, known[0])
    for i in range(len(known)):
        overlap = _subtract_then_dot(x, overlap, known[i], known[i + 1] if i + 1 < len(known) else x)
    return square_root(overlap)


@kernel
def _start(work: Workspace, found: int) -> None:
    # Each eigenpair has another start: one start reaches only one vector of a repeated eigenvalue.
    first, constant = work.basis[0], work.known[0]
    for i in range(len(first)):
        store(first, i, load(constant, i) * np.int64(scramble(np.uint64((found << 32) + i))))
    store(work.beta, len(work.beta) - 1, _orthogonalise(first, spread(0.0), first, work.known[:found]))


@kernel(reorder=True)
def _lanczos_step(layout: Layout, work: Workspace, found: int, step: int) -> None:
    """Normalise Lanczos vector `step`, and make the next one orthogonal to the first `found` of `known`."""
    ring = len(work.basis)
    before, now, after = (
        work.basis[max(step - 1, 0) % ring],
        work.basis[step % ring],
        work.basis[(step + 1) % ring],
    )
    length = load(work.beta, (step - 1) % len(work.beta))
    scale, recoil = reciprocal(length), length * min(step, 1)
    for i in range(len(now)):
        store(now, i, load(now, i) * scale)
        store(after, i, load(now, i) if layout.filled else 0.0 - recoil * load(before, i))
    if layout.filled:
        solve(layout.start, layout.row, work.entries, work.pivots, after)
        alpha = _subtract_then_dot(after, recoil, before, now)
    else:
        alpha = subtract_currents(layout.start, layout.row, work.weight, work.alive, work.masks, now, after)
    store(work.alpha, step, alpha)
    store(work.beta, step, _orthogonalise(after, alpha, now, work.known[:found]))


@kernel
def _next_eigenvalue(layout: Layout, work: Workspace, found: int, wanted: Lanes) -> tuple[Lanes, np.int64]:
    """The operator's largest eigenvalue apart from those found, and the steps taken. NaN if unconverged."""
    value, steps = spread(np.nan), np.int64(0)
    _start(work, found)
    while pack(wanted > 0) and steps < len(work.beta) - 1:
        _lanczos_step(layout, work, found, steps)
        store(work.kept, steps, spread(0.0))
        steps += 1
        # A small part runs out of directions abruptly, so early on every step is tested.
        if steps <= 32 or steps % (2 + steps // 48) == 0:
            ritz = largest_eigenvalue(work.alpha, work.beta, steps)
            residual = eigenvector(work.alpha, work.beta, steps, ritz, work.trial)
            done = where(wanted > 0, TOLERANCE * square_root(ritz * ritz) - residual, 0.0)
            for j in range(steps):
                store(work.kept, j, where(done > 0, load(work.trial, j), load(work.kept, j)))
            value, wanted = where(done > 0, ritz, value), where(done > 0, 0.0, wanted)
    return value, steps


@kernel(reorder=True)
def _gather_eigenvector(layout: Layout, work: Workspace, found: int, steps: int) -> None:
    """Set known[found]. If the Lanczos vectors were too many to keep, an identical run makes them again."""
    result, again = work.known[found], steps >= len(work.basis)
    for i in range(len(result)):
        store(result, i, spread(0.0))
    if again:
        _start(work, found)
    for step in range(steps):
        if again:
            _lanczos_step(layout, work, found, step)
        vector, share = work.basis[step % len(work.basis)], load(work.kept, step)
        for i in range(len(result)):
            store(result, i, load(result, i) + share * load(vector, i))


@kernel
def _pack_lanes(flags: Flags, bits: NDArray[np.uint8]) -> None:
    for i in range(len(bits)):
        bits[i] = 0
    for lane in range(len(flags)):
        for i in range(len(bits)):
            bits[i] |= np.uint8(flags[lane, i]) << lane


@kernel
def _enter_draws(layout: Layout, work: Workspace, up: Flags, member: Flags) -> Lanes:
    """Put one draw in each lane, and return the sizes of their parts."""
    constant, inside, size = work.known[0], np.empty(len(layout.place), np.uint8), spread(0.0)
    _pack_lanes(up, work.alive)
    _pack_lanes(member, inside)
    for node in range(len(inside)):
        size += load(work.masks, inside[node])
    height = reciprocal(square_root(size))
    for node in range(len(inside)):
        store(constant, layout.place[node], load(work.masks, inside[node]) * height)
    if layout.filled:
        for p in range(len(work.entries)):
            store(work.entries, p, spread(0.0))
        for circuit in range(len(work.weight)):
            p, weight = layout.slot[circuit], load(work.masks, work.alive[circuit]) * work.weight[circuit]
            store(work.entries, p, load(work.entries, p) + weight)
        factorise(layout.start, layout.row, work.entries, work.pivots, work.basis[0])
    return size


@kernel
def solve_draws(
    layout: Layout, work: Workspace, up: Flags, member: Flags, values: Floats, vectors: Floats
) -> None:
    """Set values[d] to λ₂, λ₃, … of the part member[d] under circuits up[d], and vectors[d] if it has room.

    An eigenvalue that did not converge is NaN, and one that the part is too small to have is infinite.
    """
    draws, count = values.shape
    lane_values = np.empty((1, LANES))
    for first in range(0, draws, LANES):
        size = _enter_draws(layout, work, up[first : first + LANES], member[first : first + LANES])
        for found in range(1, count + 1):
            value, steps = _next_eigenvalue(layout, work, found, size - found)
            if found < count or vectors.size:
                _gather_eigenvector(layout, work, found, steps)
            store(
                lane_values,
                0,
                where(size > found, 1.0 / value if layout.filled else 0.0 - value, np.inf),
            )
            for lane in range(min(LANES, draws - first)):
                values[first + lane, found - 1] = lane_values[0, lane]
                for node in range(vectors.shape[1]):
                    vectors[first + lane, node, found - 1] = work.known[found, layout.place[node], lane]
