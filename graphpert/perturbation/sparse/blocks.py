"""Tall matrices stored as b × n × 4 arrays, in which column 4j + l is lane l of quad j."""

import numpy as np
from numba import uintp

from graphpert.errors import ConvergenceError
from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel
from graphpert.perturbation.sparse.quads import LANES, load, spread, store

_CHUNK = 512  # rows that stay in the cache


def quads_for(columns: int) -> int:
    return -(-columns // LANES)


def empty_block(quads: int, n: int) -> Floats:
    """A block in which no row straddles two cache lines, as every other one would in a plain array."""
    memory = np.empty((quads * n + 1) * LANES)
    skip = -memory.ctypes.data // memory.itemsize % LANES
    return memory[skip : skip - LANES].reshape(quads, n, LANES)


def to_block(columns: Floats) -> Floats:
    """An n × r matrix as a block, filled up with columns of zeros."""
    block = np.zeros((quads_for(columns.shape[1]), len(columns), LANES))
    for index, quad in enumerate(block):
        part = columns[:, index * LANES : (index + 1) * LANES]
        quad[:, : part.shape[1]] = part
    return block


def to_columns(
    block: Floats, count: int, known: Floats | None = None, place: Indices | None = None
) -> Floats:
    """The columns of `known`, and then the block's first `count`, whose row place[i] becomes row i."""
    n = block.shape[1]
    known = np.empty((n, 0)) if known is None else known
    out = np.empty((n, known.shape[1] + count))
    _gather(known, block, np.arange(n, dtype=np.int32) if place is None else place, out)
    return out


@kernel
def _gather(known: Floats, block: Floats, place: Indices, out: Floats) -> None:
    offset = known.shape[1]
    for row in range(len(out)):
        for column in range(offset):
            out[row, column] = known[row, column]
        for column in range(out.shape[1] - offset):
            out[row, uintp(offset + column)] = block[uintp(column >> 2), uintp(place[row]), uintp(column & 3)]


@kernel(reorder=True)
def centre(quad: Floats, out: Floats) -> None:
    """Set `out`, which may be `quad`, to the n × 4 array `quad` less its columns' means."""
    total = spread(0.0)
    for row in range(len(quad)):
        total = total + load(quad, row)
    mean = total * spread(1 / len(quad))
    for row in range(len(quad)):
        store(out, row, load(quad, row) - mean)


def randomise(block: Floats, random: np.random.Generator) -> None:
    random.random(out=block)
    block -= 0.5


@kernel(reorder=True)
def gram(left: Floats, right: Floats) -> Floats:
    """leftᵀ·right."""
    n = left.shape[1]
    result, sums = np.zeros((LANES * len(left), LANES * len(right))), np.empty((LANES, LANES))
    for low in range(0, n, _CHUNK):
        for i in range(len(left)):
            for j in range(len(right)):
                x, y = left[i], right[j]
                a = b = c = d = e = f = g = h = spread(0.0)  # two sets take turns, so that additions overlap
                for row in range(low, min(low + _CHUNK, n)):
                    value, at = load(y, row), uintp(row)
                    a, b, e, f = e, f, a + value * spread(x[at, 0]), b + value * spread(x[at, 1])
                    c, d, g, h = g, h, c + value * spread(x[at, 2]), d + value * spread(x[at, 3])
                store(sums, 0, a + e)
                store(sums, 1, b + f)
                store(sums, 2, c + g)
                store(sums, 3, d + h)
                for lane in range(LANES * LANES):
                    result[LANES * i + lane // LANES, LANES * j + lane % LANES] += sums[
                        lane // LANES, lane % LANES
                    ]
    return result


def combine(block: Floats, coefficients: Floats, out: Floats, *, add: bool = False) -> None:
    """Set `out` to block·coefficients, or add that to it. `out` may be a part of `block`."""
    if coefficients.shape[1] == LANES:
        _combine(block, np.ascontiguousarray(coefficients)[None], out, add)
    else:
        _combine(block, to_block(coefficients), out, add)


@kernel(reorder=True)
def _combine(block: Floats, coefficients: Floats, out: Floats, add: bool) -> None:
    n = block.shape[1]
    sums = np.empty((len(out), _CHUNK, LANES))
    for low in range(0, n, _CHUNK):
        rows = min(_CHUNK, n - low)
        for j in range(len(out)):
            total, y, factors = sums[j], out[j], coefficients[j]
            for row in range(rows):
                store(total, row, load(y, low + row) if add else spread(0.0))
            for i in range(len(block)):
                x = block[i]
                a, b = load(factors, LANES * i), load(factors, LANES * i + 1)
                c, d = load(factors, LANES * i + 2), load(factors, LANES * i + 3)
                for row in range(rows):
                    at = uintp(low + row)
                    value = load(total, row) + a * spread(x[at, 0]) + b * spread(x[at, 1])
                    store(total, row, value + c * spread(x[at, 2]) + d * spread(x[at, 3]))
        for j in range(len(out)):
            total, y = sums[j], out[j]
            for row in range(rows):
                store(y, low + row, load(total, row))


def project_out(basis: Floats, block: Floats) -> Floats:
    """Remove from `block` its part along the orthonormal `basis`, and return the coefficients."""
    coefficients = gram(basis, block)
    if len(basis):
        combine(basis, -coefficients, block, add=True)
    return coefficients


def orthonormalise(space: Floats, old: int, random: np.random.Generator, slack: float = 1) -> Floats:
    """Make all of `space` orthonormal, as its first `old` quads are. Return B: the rest's new part was rest·B.

    Columns with nothing new are replaced by random ones that sum to 0, so the rank is kept. The old columns'
    rounding errors grow by at most the factor `slack`.
    """
    basis, block, size = space[:old], space[old:], LANES * old
    factor, strikes = np.eye(LANES * len(block)), np.zeros(LANES * len(block))
    for _ in range(12):
        products = gram(space, block)
        removed, before = products[:size], products[size:].diagonal()
        products = products[size:] - removed.T @ removed
        if (lost := products.diagonal() <= 1e-8 * before).any():
            combine(basis, -removed, block, add=True)
            strikes += lost
            for column in np.flatnonzero(strikes > 1):
                fresh = random.standard_normal(size=block.shape[1])
                block[column // LANES, :, column % LANES] = fresh - np.mean(fresh)
                factor[column] = strikes[column] = 0
            continue
        norms = np.sqrt(products.diagonal())
        spectrum, rotation = np.linalg.eigh(products / norms / norms[:, None])
        roots = np.sqrt(np.maximum(spectrum, 1e-14))
        change = rotation / roots / norms[:, None]
        removed = removed @ change
        combine(space, np.concatenate([-removed, change]), block)
        factor = (rotation * roots).T * norms @ factor
        if spectrum[0] > 1e-3 and np.vdot(removed, removed) <= slack**2:
            return factor
    raise ConvergenceError("the eigensolver's basis lost its rank")


@kernel
def extend_quickly(space: Floats, recent: int, diagonal: Floats, factor: Floats) -> bool:
    """The usual Lanczos step: take from the last quad the quads from `recent` on, and then orthonormalise it.

    `diagonal` gets its coefficients along the quad before it. Returns False, leaving the rest to
    `orthonormalise`, where a Cholesky factor would be inaccurate; otherwise `factor` is that function's B.
    """
    old = len(space) - 1
    size, last = LANES * old, space[old:]
    local = gram(space[recent:old], last)
    for row in range(len(local)):
        for j in range(LANES):
            diagonal[row % LANES, j], local[row, j] = local[row, j], -local[row, j]
    _combine(space[recent:old], local.reshape(1, -1, LANES), last, True)
    products, change = gram(space, last), np.zeros((1, size + LANES, LANES))
    for j in range(LANES):
        for i in range(LANES):
            total = products[size + i, j]
            for row in range(size):
                total -= products[row, i] * products[row, j]
            for row in range(min(i, j)):
                total -= factor[row, i] * factor[row, j]
            if i == j and not total > 1e-3 * products[size + j, j]:
                return False
            factor[i, j] = total / factor[i, i] if i < j else np.sqrt(total) if i == j else 0.0
    removed = 0.0
    for row in range(size + LANES):
        for j in range(LANES):
            total = -products[row, j] if row < size else 1.0 * (row - size == j)
            for i in range(j):
                total -= change[0, row, i] * factor[i, j]
            change[0, row, j] = total / factor[j, j]
            removed += change[0, row, j] ** 2 * (row < size)
    if removed > 1:
        return False
    _combine(space, change, last, False)
    return True
