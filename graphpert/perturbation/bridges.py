"""Whether a graph is connected, its bridges, and how many nodes each cuts off."""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Graph, Indices, for_kernel
from graphpert.jit import kernel
from graphpert.perturbation.sparse.pattern import neighbour_lists


def is_connected(graph: Graph) -> bool:
    """Several times quicker than numbering the components."""
    return _count_parts(np.arange(graph.n_nodes), for_kernel(graph.source), for_kernel(graph.target)) == 1


@kernel
def _count_parts(parent: NDArray[np.int64], source: Indices, target: Indices) -> int:
    """By Rem's algorithm, which splices two paths together as it climbs them."""
    parts = len(parent)
    for edge in range(len(source)):
        a, b = np.int64(source[edge]), np.int64(target[edge])
        while parent[a] != parent[b]:
            if parent[a] < parent[b]:
                a, b = b, a
            above, parent[a] = parent[a], parent[b]
            parts -= above == a
            a = above
        if parts == 1:
            break
    return parts


def nodes_cut_off(graph: Graph, *, whole_edges: bool = False) -> NDArray[np.int64]:
    """For each edge, the nodes on its smaller side if it is a bridge, and otherwise 0.

    An edge of several circuits is no bridge, unless `whole_edges`. The graph may have any components.
    """
    source, target = for_kernel(graph.source), for_kernel(graph.target)
    parent, cut = _search(*neighbour_lists(graph.n_nodes, source, target))
    counts = cut[source] * (parent[source] == target) + cut[target] * (parent[target] == source)
    return (counts if whole_edges else counts * (graph.circuits == 1)).astype(np.int64)


@kernel
def _search(start: NDArray[np.int64], neighbour: Indices) -> tuple[Indices, Indices]:
    """Each node's parent in a depth-first forest, and the nodes that the edge to it cuts off (Tarjan)."""
    n = len(start) - 1
    parent, cut = np.empty(n, np.int32), np.zeros(n, np.int32)
    rank, low, visited = np.zeros(n, np.int32), np.empty(n, np.int32), np.empty(n, np.int32)
    scanned = np.zeros(n, np.int32)
    count = 0
    for root in range(n):
        if rank[root]:
            continue
        first, node = count, root
        parent[root] = -1
        while node >= 0:
            if not rank[node]:
                visited[count] = node
                count += 1
                rank[node] = low[node] = count
            position = start[node] + scanned[node]
            if position < start[node + 1]:
                scanned[node] += 1
                other = neighbour[position]
                if not rank[other]:
                    parent[other] = node
                    node = other
                elif other != parent[node]:
                    low[node] = min(low[node], rank[other])
                continue
            if low[node] == rank[node]:
                cut[node] = count - rank[node] + 1
            if parent[node] >= 0:
                low[parent[node]] = min(low[parent[node]], low[node])
            node = parent[node]
        for index in range(first, count):
            node = visited[index]
            cut[node] = min(cut[node], count - first - cut[node])
    return parent, cut
