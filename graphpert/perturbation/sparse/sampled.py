"""An approximate factor of a Laplacian, as a preconditioner where the exact one does not fit.

Each eliminated star is replaced by a random tree whose expectation is the exact mesh, so the graph never
gains edges and stays connected (Kyng and Sachdeva 2016; Gao, Kyng and Spielman 2023).
"""

from functools import partial

import numpy as np

from graphpert.graph.core import Floats, Graph, Indices
from graphpert.jit import kernel
from graphpert.perturbation.sparse.substitution import Triangular, substitute_entries
from graphpert.streams import next_uniform, open_stream


def approximate_factor(graph: Graph) -> Triangular:
    ends = np.column_stack([graph.source, graph.target]).ravel()
    capacity = 6 * graph.n_edges
    while True:
        place, inverse_pivots = np.full(graph.n_nodes, -1, np.int32), np.empty(graph.n_nodes)
        pairs, shares = np.empty((capacity, 2), np.int32), np.empty(capacity)
        used = _eliminate(ends.copy(), graph.weight.copy(), place, pairs, shares, inverse_pivots)
        if used >= 0:
            return Triangular(
                place, partial(substitute_entries, place[pairs[:used]], shares[:used], inverse_pivots)
            )
        capacity *= 2


@kernel
def _eliminate(
    ends: Indices, weight: Floats, place: Indices, pairs: Indices, shares: Floats, inverse_pivots: Floats
) -> int:
    """Fill in the factor's entries, as pairs of nodes, and count them; or return -1 if they do not fit.

    Edge e has the halves 2e and 2e + 1, each in the linked list of its end.
    """
    n = len(place)
    head, after, degree = np.full(n, -1), np.empty(len(ends), np.int64), np.zeros(n, np.int64)
    for half in range(len(ends)):
        after[half], head[ends[half]] = head[ends[half]], half
        degree[ends[half]] += 1
    seen_at, halves, strength, tail = np.full(n, -1), np.empty(n, np.int64), np.empty(n), np.empty(n + 1)
    stream, count, used, limit = open_stream(0, 0), 0, 0, 2.0
    while count < n:
        before = count
        for node in range(n):
            if place[node] >= 0 or degree[node] > limit:
                continue
            size, half = 0, head[node]
            while half >= 0:
                other = ends[half ^ 1]
                if weight[half >> 1] and seen_at[other] >= 0:
                    strength[seen_at[other]] += weight[half >> 1]
                    weight[half >> 1] = 0
                    degree[other] -= 1
                elif weight[half >> 1]:
                    seen_at[other], halves[size], strength[size] = size, half, weight[half >> 1]
                    size += 1
                half = after[half]
            if used + size > len(shares):
                return -1
            order = np.argsort(strength[:size])
            tail[size] = 0
            for i in range(size - 1, -1, -1):
                tail[i] = tail[i + 1] + strength[order[i]]
            inverse_pivots[count] = 1 / tail[0] if size else 0.0
            for i in range(size):
                half, share = halves[order[i]], strength[order[i]] / tail[0]
                other = ends[half ^ 1]
                pairs[used + i, 0], pairs[used + i, 1], shares[used + i] = node, other, share
                seen_at[other], weight[half >> 1] = -1, share * tail[i + 1]
                if i == size - 1:
                    degree[other] -= 1
                    continue
                # The edge swings over to a heavier neighbour, drawn in proportion to its weight.
                mark, low, high = next_uniform(stream) * tail[i + 1], i + 1, size
                while high - low > 1:
                    middle = (low + high) >> 1
                    low, high = (middle, high) if tail[middle] >= mark else (low, middle)
                partner = ends[halves[order[low]] ^ 1]
                ends[half], after[half], head[partner] = partner, head[partner], half
                degree[partner] += 1
            place[node] = count
            count, used = count + 1, used + size
        if 8 * (count - before) < n - before:
            limit *= 1.3
    return used
