import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphpert.graph.core import Graph, circuit_order, for_kernel

rows = st.lists(
    st.tuples(st.integers(0, 7), st.integers(0, 7), st.sampled_from([0.5, 1.0, 2.0])).filter(
        lambda row: row[0] != row[1]
    ),
    max_size=30,
)


def arrays(rows, dtype=np.int64):
    table = np.array(rows).reshape(-1, 3)
    return table[:, 0].astype(dtype), table[:, 1].astype(dtype), table[:, 2]


@given(rows, st.sampled_from([np.int32, np.int64, np.uint32]), st.sampled_from([1, 2**28]))
def test_circuits_are_ordered_by_pair_then_weight_then_row(rows, dtype, scale):
    rows = [(u * scale, v * scale, w) for u, v, w in rows]
    order, low, high = circuit_order(*arrays(rows, dtype))
    expected = sorted((min(u, v), max(u, v), -w, row) for row, (u, v, w) in enumerate(rows))
    assert list(zip(low, high, order, strict=True)) == [(u, v, row) for u, v, _, row in expected]


@given(rows)
def test_matrices_and_directions_match_networkx(rows):
    graph = Graph.from_circuits(8, *arrays(rows))
    expected = nx.empty_graph(8, nx.MultiGraph)
    expected.add_weighted_edges_from(rows)
    assert np.array_equal(graph.laplacian.toarray(), nx.laplacian_matrix(expected).toarray())
    assert graph.adjacency.has_canonical_format
    assert graph.adjacency.indices.dtype == graph.adjacency.indptr.dtype == np.int32
    first_written = {frozenset(row[:2]): row[:2] for row in reversed(rows)}
    ends = [column.to_pylist() for column in graph.endpoints().values()]
    assert set(zip(*ends, strict=True)) == set(first_written.values())


@pytest.mark.parametrize(("nodes", "edges"), [(60, 50), (3000, 200_000)])
def test_components_are_ranked_by_size_then_lowest_node(nodes, edges):
    random = np.random.default_rng(0)
    source = (nodes * random.random(edges) ** 4).astype(int)
    target = source // 150 * 150 + random.integers(0, min(nodes, 145), edges)
    source, target = source[source != target], target[source != target]
    graph = Graph.from_circuits(nodes, source, target)
    parts = nx.connected_components(nx.from_scipy_sparse_array(graph.adjacency))
    for number, part in enumerate(sorted(parts, key=lambda part: (-len(part), min(part)))):
        assert set(np.flatnonzero(graph.component == number)) == part
    assert sum(part.graph.n_edges for part in graph.components) == graph.n_edges


def test_a_graph_cannot_be_changed_even_after_pickling():
    source, target, weight = arrays([(0, 1, 2.0), (1, 0, 1.0), (1, 2, 1.0)])
    built = Graph.from_circuits(3, source, target, weight)
    weight[:] = 9
    for graph in (built, pickle.loads(pickle.dumps(built))):
        assert graph.weight.tolist() == [3, 1]
        for values in (graph.source, graph.weight, graph.strongest, graph.circuits, graph.component):
            with pytest.raises(ValueError, match="read-only"):
                values[0] = 5
            assert for_kernel(values).flags.writeable
