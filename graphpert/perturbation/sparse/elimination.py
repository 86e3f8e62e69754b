"""Kernels that factor L − σI, and invert it on its own pattern.

L − σI is treated as a network in which every node also has a conductance of −σ to the ground. Eliminating a
node replaces its star by a mesh, and its pivot is the sum of its conductances. No diagonal is ever
subtracted from, so a tiny shift or a tiny weight keeps its relative accuracy (Grassmann, Taksar and Heyman
1985). A finished column holds 1/pivot on the diagonal, and below it each conductance as a share of the pivot.
"""

import numpy as np
from numba import uintp

from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel
from graphpert.perturbation.sparse.ordering import Offsets
from graphpert.perturbation.sparse.pattern import PANEL_WIDTH, Panels, find_row

# Panels with more entries than this below their own columns go through BLAS.
_BLAS_ENTRIES = 96


@kernel(inline=True)
def _locate(panels: Panels, target: int, begin: int, end: int, offsets: Offsets) -> tuple[int, int]:
    """Find rows[begin:end] in the panel `target`. Return how many are its own columns, and its stride."""
    first, row_start, rows, _ = panels
    start, low, high = first[uintp(target)], row_start[uintp(target)], row_start[uintp(target + 1)]
    width = first[uintp(target + 1)] - start
    own, position = 0, low
    for index in range(end - begin - 1):
        row = rows[uintp(begin + index)]
        offset = row - start
        if offset < width:
            own += 1
        else:
            position = find_row(rows, position, high, row) + 1
            offset = width + position - 1 - low
        offsets[index] = offset
    offsets[uintp(end - begin - 1)] = width + high - low - 1  # the ground is every panel's last row
    return own, width + high - low


@kernel(reorder=True)
def eliminate(
    panels: Panels, owner: Indices, values: Floats, shift: float, tallest: int
) -> tuple[int, float]:
    """Turn the edge weights in `values` into the factor. Return the negative pivots and the largest share."""
    first, row_start, rows, value_start = panels
    for panel in range(len(first) - 1):
        stride = first[panel + 1] - first[panel] + row_start[panel + 1] - row_start[panel]
        for ground in range(value_start[panel] + stride - 1, value_start[panel + 1], stride):
            values[ground] = -shift
    offsets, pivots = np.empty(tallest, np.int64), np.empty(PANEL_WIDTH)
    scratch = np.empty((3, tallest * PANEL_WIDTH))
    shares, scaled, product = scratch[0], scratch[1], scratch[2]
    negative, growth = 0, 0.0
    for panel in range(len(first) - 1):
        width, height = first[panel + 1] - first[panel], row_start[panel + 1] - row_start[panel]
        base, stride = value_start[panel], width + height
        for column in range(width):
            here = base + column * stride + column
            for earlier in range(column):
                there = base + earlier * stride + column
                conductance = values[uintp(there)] * pivots[earlier]
                for i in range(1, stride - column):
                    values[uintp(here + i)] += conductance * values[uintp(there + i)]
            pivot, magnitude = 0.0, 0.0
            for i in range(1, stride - column):
                pivot += values[uintp(here + i)]
                magnitude += abs(values[uintp(here + i)])
            # Without a shift nothing is left of the last node, which then serves as the ground.
            values[here] = inverse = 1 / pivot if magnitude else 0.0
            for i in range(1, stride - column):
                values[uintp(here + i)] *= inverse
            pivots[column] = pivot
            negative += pivot < 0
            growth = max(growth, magnitude * abs(inverse) if magnitude < np.inf else np.inf)

        dense = width > 1 and width * height > _BLAS_ENTRIES
        if dense:
            for i in range(height):
                for column in range(width):
                    shares[uintp(i * width + column)] = share = values[
                        uintp(base + column * stride + width + i)
                    ]
                    scaled[uintp(i * width + column)] = share * pivots[uintp(column)]
        done = 0
        while done < height - 1:
            target, left = owner[uintp(rows[uintp(row_start[panel] + done)])], height - done
            own, target_stride = _locate(
                panels, target, row_start[panel] + done, row_start[panel + 1], offsets
            )
            if dense:
                np.dot(
                    scaled[done * width : (done + own) * width].reshape(own, width),
                    shares[done * width : height * width].reshape(left, width).T,
                    product[: own * left].reshape(own, left),
                )
            for j in range(own):
                into = value_start[uintp(target)] + offsets[j] * target_stride
                if dense:
                    for i in range(j + 1, left):
                        values[uintp(into + offsets[uintp(i)])] += product[uintp(j * left + i)]
                    continue
                for column in range(width):
                    there = base + column * stride + width + done
                    conductance = values[uintp(there + j)] * pivots[column]
                    for i in range(j + 1, left):
                        values[uintp(into + offsets[uintp(i)])] += conductance * values[uintp(there + i)]
            done += own
    return negative, growth


@kernel(reorder=True)
def invert(panels: Panels, owner: Indices, values: Floats, tallest: int) -> None:
    """Replace the factor's entry for each pair (i, j) by the resistance R(i, j) = bᵀ(L − σI)⁻¹b.

    This is Takahashi's recurrence, written for differences so that large potentials never cancel: with a
    column's shares p and y = Rp over the later nodes, R(i, j) = yᵢ − pᵀy/2 + 1/pivot.
    """
    first, row_start, rows, value_start = panels
    offsets = np.empty(tallest, np.int64)
    scratch = np.empty((4, (tallest + PANEL_WIDTH) * PANEL_WIDTH))
    shares, sums, block, product = scratch[0], scratch[1], scratch[2], scratch[3]
    y = np.empty(tallest + PANEL_WIDTH)
    for panel in range(len(first) - 2, -1, -1):
        width, height = first[panel + 1] - first[panel], row_start[panel + 1] - row_start[panel]
        base, stride = value_start[panel], width + height
        for i in range(height):
            for column in range(width):
                shares[uintp(i * width + column)] = values[uintp(base + column * stride + width + i)]
                sums[uintp(i * width + column)] = 0.0
        dense = width > 1 and width * height > _BLAS_ENTRIES
        done = 0
        while done < height - 1:
            target, left = owner[uintp(rows[uintp(row_start[panel] + done)])], height - done
            own, target_stride = _locate(
                panels, target, row_start[panel] + done, row_start[panel + 1], offsets
            )
            for j in range(own):
                source = value_start[target] + offsets[j] * target_stride
                if dense:
                    for i in range(j + 1):
                        block[uintp(j * left + i)] = 0.0
                    for i in range(j + 1, left):
                        block[uintp(j * left + i)] = values[uintp(source + offsets[uintp(i)])]
                    continue
                for column in range(width):
                    at, total = done * width + column, 0.0
                    share = shares[at + j * width]
                    for i in range(j + 1, left):
                        resistance = values[uintp(source + offsets[uintp(i)])]
                        total += resistance * shares[uintp(at + i * width)]
                        sums[uintp(at + i * width)] += resistance * share
                    sums[at + j * width] += total
            if dense:
                upper, at = block[: own * left].reshape(own, left), done * width
                later = shares[at : height * width].reshape(left, width)
                np.dot(upper, later, product[: own * width].reshape(own, width))
                for i in range(own * width):
                    sums[uintp(at + i)] += product[uintp(i)]
                np.dot(upper.T, later[:own], product[: left * width].reshape(left, width))
                for i in range(left * width):
                    sums[uintp(at + i)] += product[uintp(i)]
            done += own

        for column in range(width - 1, -1, -1):
            here = base + column * stride
            for i in range(column + 1, stride):
                y[uintp(i)] = sums[uintp((i - width) * width + column)] if i >= width else 0.0
            for j in range(column + 1, width):
                there, share, total = base + j * stride, values[here + j], 0.0
                for i in range(j + 1, stride):
                    total += values[uintp(there + i)] * values[uintp(here + i)]
                    y[uintp(i)] += values[uintp(there + i)] * share
                y[j] += total
            total = 0.0
            for i in range(column + 1, stride):
                total += y[uintp(i)] * values[uintp(here + i)]
            total = values[here + column] - total / 2
            for i in range(column + 1, stride):
                values[uintp(here + i)] = y[uintp(i)] + total
