"""Edge weights from node attributes, computed one edge at a time."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel

Unsigned = NDArray[np.uint32]  # as an index, it spares numba's test for a negative one

WEIGHT_FLOOR = 1e-250
"""No edge weighs less, so that potentials stay finite."""


class Weighting(NamedTuple):
    """The factor exp(−γ‖Xᵢ − Xⱼ‖²)·aᵢ·aⱼ on edge ij, where aᵢ = exp(−pull·‖Xᵢ − centre‖²)."""

    values: Floats
    """The attributes, row after row."""
    row_start: NDArray[np.int64]
    """With `columns`, the CSR layout of sparse attributes. Both are empty for dense ones."""
    columns: Indices
    width: int
    gamma: float
    centre: Floats
    pull: float
    """Must be 0 for sparse attributes."""

    @classmethod
    def gaussian(cls, attributes: Floats | sp.csr_array, gamma: float) -> "Weighting":
        if sp.issparse(attributes):
            rows = sp.csr_array(attributes, dtype=np.float64, copy=True)
            rows.sum_duplicates()
            layout = rows.data, rows.indptr.astype(np.int64), rows.indices.astype(np.int32)
        else:
            values = np.require(attributes, np.float64, ["C", "W"]).ravel()
            layout = values, np.empty(0, np.int64), np.empty(0, np.int32)
        return cls(*layout, int(attributes.shape[1]), float(gamma), np.empty(0), 0.0)


UNWEIGHTED = Weighting.gaussian(np.empty((0, 0)), 0.0)


@kernel(reorder=True)
def _dense_distance(left: Floats, left_start: int, right: Floats, right_start: int, width: int) -> float:
    total = 0.0
    for k in range(np.uint64(width)):
        total += (left[np.uint64(left_start) + k] - right[np.uint64(right_start) + k]) ** 2
    return total


@kernel
def _sparse_distance(values: Floats, start: NDArray[np.int64], columns: Indices, i: int, j: int) -> float:
    total, a, b = 0.0, start[i], start[j]
    while a < start[i + 1] or b < start[j + 1]:
        left = columns[a] if a < start[i + 1] else 1 << 31
        right = columns[b] if b < start[j + 1] else 1 << 31
        total += ((values[a] if left <= right else 0.0) - (values[b] if right <= left else 0.0)) ** 2
        a += left <= right
        b += right <= left
    return total


@kernel
def write_affinities(weighting: Weighting, nodes: Unsigned, affinity: Floats) -> None:
    values, width, centre = weighting.values, weighting.width, weighting.centre
    for k in range(len(nodes)):
        affinity[k] = np.exp(
            -weighting.pull * _dense_distance(values, nodes[k] * width, centre, np.int64(0), width)
        )


@kernel
def reweigh(
    weighting: Weighting,
    node: Unsigned,
    affinity: Floats,
    tails: Unsigned,
    start: NDArray[np.int64],
    heads: Unsigned,
    weights: Floats,
) -> None:
    """Apply the factors to the arcs start[k] to start[k + 1], out of tails[k]. `node` maps ends to rows."""
    values, row_start, columns, width = (
        weighting.values,
        weighting.row_start,
        weighting.columns,
        weighting.width,
    )
    for k in range(len(tails)):
        for arc in range(start[k], start[k + 1]):
            i, j = np.int64(node[tails[k]]), np.int64(node[heads[arc]])
            if weighting.pull:
                weights[arc] *= affinity[tails[k]] * affinity[heads[arc]]
            if weighting.gamma and len(row_start):
                weights[arc] *= np.exp(-weighting.gamma * _sparse_distance(values, row_start, columns, i, j))
            elif weighting.gamma:
                weights[arc] *= np.exp(
                    -weighting.gamma * _dense_distance(values, i * width, values, j * width, width)
                )
