"""Closure: the evidence that a vertex's neighbours are joined more often than their degrees explain."""

import numpy as np
from numpy.typing import NDArray

from graphpert.chatter.counting import tally
from graphpert.chatter.neighbourhoods import renumber
from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel

# A hub's expected triangles are many, and known only roughly. This discount stops an excess of some per cent
# among them from outweighing a clique of ordinary vertices.
_DOUBT = 0.02


@kernel
def closure(n: int, source: Indices, target: Indices) -> Floats:
    """For each vertex, (t·ln(t/μ) − t + μ) / (1 + 0.02·μ) where t > μ, and else 0.

    t counts its triangles, and μ = Σ (d_a − 1)(d_b − 1) / 2m over the pairs of its neighbours.
    """
    _, degrees, neighbourhoods = tally(n, np.int64(1), source, target, np.zeros(len(source), np.int32))
    spare, squares = np.zeros(n), np.zeros(n)
    for edge in range(len(source)):
        u, v = source[edge], target[edge]
        spare[u] += degrees[v, 0] - 1
        spare[v] += degrees[u, 0] - 1
        squares[u] += (degrees[v, 0] - 1) ** 2
        squares[v] += (degrees[u, 0] - 1) ** 2
    evidence = np.zeros(n)
    for v in range(n):
        found = neighbourhoods[v, 0] - degrees[v, 0]
        expected = (spare[v] ** 2 - squares[v]) / (4 * len(source))
        if found > expected:
            evidence[v] = (found * np.log(found / expected) - found + expected) / (1 + _DOUBT * expected)
    return evidence


@kernel
def closure_statistics(ends: Indices, layers: NDArray[np.int64], local: Indices, out: Floats) -> None:
    """The largest closure and the root sum of squares, for each layer: a range of the columns of `ends`."""
    for layer in range(len(layers)):
        edges = slice(layers[layer, 0], layers[layer, 1])
        active, source, target = renumber(ends[0][edges], ends[1][edges], local)
        peak = total = 0.0
        if len(active):
            for value in closure(len(active), source, target):
                peak = max(peak, value)
                total += value * value
        out[2 * layer], out[2 * layer + 1] = peak, np.sqrt(total)
        for v in active:
            local[v] = 0
