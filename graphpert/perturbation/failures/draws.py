"""Which circuits survive, and which nodes stay together."""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel
from graphpert.streams import next_uniform, open_stream

Flags = NDArray[np.bool_]


@kernel
def draw_survivors(probability: Floats, key: int, start: int, stop: int) -> Flags:
    """up[r, c]: whether circuit c, which fails with probability[c], survives replicate start + r.

    Each circuit has one uniform number for a key and replicate. So a circuit that fails at some probability
    also fails at every higher one, and comparisons between probabilities have little noise.
    """
    up = np.empty((stop - start, len(probability)), np.bool_)
    for draw in range(stop - start):
        stream = open_stream(key, start + draw)
        for circuit in range(len(probability)):
            up[draw, circuit] = next_uniform(stream) > probability[circuit]
    return up


@kernel(inline=True)
def _root(parent: NDArray[np.uint32], node: np.uint32) -> np.uint32:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def largest_parts(nodes: int, source: Indices, target: Indices, up: Flags) -> tuple[Flags, Indices, Indices]:
    """For each draw: which nodes are in the largest part, their number, and the number of parts.

    `source` and `target` are the ends of each circuit. Of equal parts, the one with the lowest node counts.
    """
    member = np.empty((len(up), nodes), np.bool_)
    largest, parts = np.empty(len(up), np.int32), np.empty(len(up), np.int32)
    parent, size = np.empty(nodes, np.uint32), np.empty(nodes, np.int32)
    for draw in range(len(up)):
        for node in range(nodes):
            parent[node], size[node] = node, 0
        count = nodes
        for circuit in range(len(source)):
            if up[draw, circuit]:
                a, b = _root(parent, np.uint32(source[circuit])), _root(parent, np.uint32(target[circuit]))
                parent[max(a, b)] = min(a, b)
                count -= a != b
                if count == 1:
                    break
        for node in range(nodes):  # a parent is never above its child, so it already points at its root
            parent[node] = parent[parent[node]]
            size[parent[node]] += 1
        best = 0
        for node in range(nodes):
            best = node if size[node] > size[best] else best
        for node in range(nodes):
            member[draw, node] = parent[node] == best
        largest[draw], parts[draw] = size[best], count
    return member, largest, parts


@kernel(reorder=True)
def sum_failed_products(up: Flags, differences: Floats) -> Floats:
    """For each draw, the lower triangle of Σ z·zᵀ over the failed circuits' columns z of `differences`."""
    size = len(differences)
    sums = np.zeros((len(up), size, size))
    for draw in range(len(up)):
        for i in range(size):
            for j in range(i + 1):
                total = 0.0
                for circuit in range(up.shape[1]):
                    total += differences[i, circuit] * differences[j, circuit] * (1 - up[draw, circuit])
                sums[draw, i, j] = total
    return sums
