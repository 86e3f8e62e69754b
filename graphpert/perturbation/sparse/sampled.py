"""An approximate factor of a Laplacian, as a preconditioner where the exact one does not fit.

Each eliminated star is replaced by a random tree whose expectation is the exact mesh, so the graph never
gains edges and stays connected (Kyng and Sachdeva 2016; Gao, Kyng and Spielman 2023).
"""

import numpy as np

from graphpert.graph.core import Floats, Graph, Indices
from graphpert.jit import kernel
from graphpert.perturbation.sparse.factor import Triangular
from graphpert.perturbation.sparse.ordering import Offsets
from graphpert.perturbation.sparse.pattern import Panels
from graphpert.streams import next_uniform, open_stream


def approximate_factor(graph: Graph) -> Triangular:
    ends = np.column_stack([graph.source, graph.target]).ravel()
    capacity = 4 * graph.n_edges + 2 * graph.n_nodes
    while True:
        row_start, rows = np.zeros(graph.n_nodes + 1, np.int64), np.zeros(capacity, np.int32)
        place, values = np.full(graph.n_nodes, -1, np.int32), np.zeros(capacity + graph.n_nodes)
        if _eliminate(ends.copy(), graph.weight.copy(), place, row_start, rows, values):
            first = np.arange(graph.n_nodes + 1, dtype=np.int32)
            return Triangular(Panels.of(first, row_start, place[rows[: row_start[-1]]]), values, place)
        capacity *= 2


@kernel
def _eliminate(
    ends: Indices, weight: Floats, place: Indices, row_start: Offsets, rows: Indices, values: Floats
) -> bool:
    """Fill in a factor of one column to a panel, with nodes as rows; or say that `rows` is too short.

    Edge e has the halves 2e and 2e + 1, each in the linked list of its end.
    """
    n = len(place)
    head, after, degree = np.full(n, -1), np.empty(len(ends), np.int64), np.zeros(n, np.int64)
    for half in range(len(ends)):
        after[half], head[ends[half]] = head[ends[half]], half
        degree[ends[half]] += 1
    seen_at, halves, strength, tail = np.full(n, -1), np.empty(n, np.int64), np.empty(n), np.empty(n + 1)
    stream, count, limit = open_stream(0, 0), 0, 2.0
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
            if row_start[count] + size + 1 > len(rows):
                return False
            order = np.argsort(strength[:size])
            tail[size] = 0
            for i in range(size - 1, -1, -1):
                tail[i] = tail[i + 1] + strength[order[i]]
            values[row_start[count] + count] = 1 / tail[0] if size else 0.0
            for i in range(size):
                half, share = halves[order[i]], strength[order[i]] / tail[0]
                other = ends[half ^ 1]
                rows[row_start[count] + i], values[row_start[count] + count + 1 + i] = other, share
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
            place[node], row_start[count + 1] = count, row_start[count] + size + 1
            count += 1
        if 8 * (count - before) < n - before:
            limit *= 1.3
    return True
