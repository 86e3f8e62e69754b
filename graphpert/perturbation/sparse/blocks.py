"""Tall matrices stored as b × n × 4 arrays, in which column 4j + l is lane l of quad j."""

import numpy as np
from numba import uintp

from graphpert.errors import ConvergenceError
from graphpert.graph.core import Floats
from graphpert.jit import kernel
from graphpert.perturbation.sparse.quads import LANES, load, spread, store

_CHUNK = 512  # rows that stay in the cache


def quads_for(columns: int) -> int:
    return -(-columns // LANES)


def to_block(columns: Floats) -> Floats:
    """An n × r matrix as a block, filled up with columns of zeros."""
    block = np.zeros((quads_for(columns.shape[1]), len(columns), LANES))
    for index, quad in enumerate(block):
        part = columns[:, index * LANES : (index + 1) * LANES]
        quad[:, : part.shape[1]] = part
    return block


def to_columns(block: Floats, count: int) -> Floats:
    return block.transpose(1, 0, 2).reshape(block.shape[1], -1)[:, :count]


def randomise(block: Floats, random: np.random.Generator) -> None:
    random.random(out=block)
    block -= 0.5


@kernel
def gram(left: Floats, right: Floats) -> Floats:
    """leftᵀ·right."""
    n = left.shape[1]
    result, sums = np.zeros((LANES * len(left), LANES * len(right))), np.empty((LANES, LANES))
    for low in range(0, n, _CHUNK):
        for i in range(len(left)):
            for j in range(len(right)):
                x, y = left[i], right[j]
                a = b = c = d = spread(0.0)
                for row in range(low, min(low + _CHUNK, n)):
                    value, at = load(y, row), uintp(row)
                    a, b = a + value * spread(x[at, 0]), b + value * spread(x[at, 1])
                    c, d = c + value * spread(x[at, 2]), d + value * spread(x[at, 3])
                store(sums, 0, a)
                store(sums, 1, b)
                store(sums, 2, c)
                store(sums, 3, d)
                for lane in range(LANES * LANES):
                    result[LANES * i + lane // LANES, LANES * j + lane % LANES] += sums[
                        lane // LANES, lane % LANES
                    ]
    return result


def combine(block: Floats, coefficients: Floats, out: Floats, *, add: bool = False) -> None:
    """Set `out` to block·coefficients, or add that to it. `out` may be a part of `block`."""
    _combine(block, to_block(coefficients), out, add)


@kernel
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


def orthonormalise(basis: Floats, block: Floats, random: np.random.Generator, slack: float = 1) -> Floats:
    """Make `block` orthonormal and orthogonal to `basis`. Return B such that its new part was block·B.

    Columns with nothing new are replaced at random, so the block keeps its rank.
    """
    factor = np.eye(LANES * len(block))
    for _ in range(8):
        removed = project_out(basis, block)
        products = gram(block, block)
        squares = products.diagonal()
        before = squares + (removed * removed).sum(axis=0)
        if not (alive := squares > 1e-30 * before).all():
            for column in np.flatnonzero(~alive):
                block[column // LANES, :, column % LANES] = random.standard_normal(block.shape[1])
            factor[~alive] = 0
            continue
        norms = np.sqrt(squares)
        spectrum, rotation = np.linalg.eigh(products / norms / norms[:, None])
        roots = np.sqrt(np.maximum(spectrum, 1e-15))
        change = rotation / roots / norms[:, None]
        combine(block, change, block)
        factor = (rotation * roots).T * norms @ factor
        # What was removed, beside what is left, multiplies the basis's own rounding errors.
        if spectrum[0] > 1e-3 and np.linalg.norm(removed @ change) <= slack:
            return factor
    raise ConvergenceError("the eigensolver's basis lost its rank")
