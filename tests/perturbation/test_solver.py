import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphpert as gp
from graphpert.graph import models
from graphpert.graph.core import Graph
from graphpert.perturbation.bridges import nodes_cut_off
from graphpert.perturbation.solver import LaplacianSolver
from graphpert.perturbation.sparse.factor import factorise
from graphpert.perturbation.sparse.pattern import analyse


def random_graph(seed, n, density):
    random = np.random.default_rng(seed)
    ends = np.array(nx.gnm_random_graph(n, int(density * n) + 1, seed).edges)
    ends = np.vstack([ends, ends[: len(ends) // 10]])
    return Graph.from_circuits(n, *ends.T, random.lognormal(0, 1, len(ends)))


graphs = st.builds(random_graph, st.integers(0, 10**6), st.integers(2, 260), st.floats(0.5, 12))


@given(graphs, st.sampled_from([0, -0.7, 0.6, 1.0001]))
def test_the_factor_gives_resistances_and_counts_eigenvalues(graph, fraction):
    graph = graph.components[0].graph
    values, vectors = np.linalg.eigh(graph.laplacian.toarray())
    shift = fraction * values[1]
    factor = factorise(graph, analyse(graph.n_nodes, graph.source, graph.target, np.inf, np.inf), shift)
    expected = (vectors[graph.source, 1:] - vectors[graph.target, 1:]) ** 2 @ (1 / (values[1:] - shift))
    assert factor.resistances() == pytest.approx(expected, rel=1e-6)
    assert factor.below == (shift > 0) + np.count_nonzero(values[1:] < shift)


def test_the_ordering_is_as_sparse_as_superlus():
    from scipy.sparse.linalg import splu

    graph = models.grid(60, 60).draw()
    reference = splu(graph.laplacian[1:, 1:].tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    entries = analyse(graph.n_nodes, graph.source, graph.target, np.inf, np.inf).panels.value_start[-1]
    assert entries < 1.6 * reference.L.nnz


def test_a_factor_is_used_only_where_it_is_sparse():
    expander = gp.read_graph(nx.random_regular_graph(6, 4000, seed=0))
    assert LaplacianSolver(models.grid(70, 70).draw()).direct
    assert LaplacianSolver(gp.read_graph(nx.wheel_graph(4000))).direct
    assert not LaplacianSolver(expander).direct
    assert analyse(4000, expander.source, expander.target, 1e7, np.inf) is None


@pytest.mark.parametrize("direct", [True, False])
@pytest.mark.parametrize("network", [nx.random_regular_graph(4, 300, seed=0), nx.lollipop_graph(30, 300)])
def test_solves_match_the_pseudo_inverse(network, direct):
    graph = gp.read_graph(network)
    solver = LaplacianSolver(graph)
    solver.pattern = solver.pattern if direct else None
    values, vectors = np.linalg.eigh(graph.laplacian.toarray())
    right = np.random.default_rng(0).normal(size=(graph.n_nodes, 6))
    right[:, 2] = 0

    def expected(first, shift):
        return pytest.approx(
            vectors[:, first:] / (values[first:] - shift) @ vectors[:, first:].T @ right, abs=1e-5
        )

    assert solver.solve(right) == expected(1, 0)
    assert solver.solve(right[:, 0]) == pytest.approx(solver.solve(right)[:, 0])
    assert solver.solve_shifted(right, values[2], vectors[:, :3]) == expected(3, values[2])
    with pytest.raises(gp.ConvergenceError):
        solver.solve_shifted(right, values[40], vectors[:, :1])


@given(st.builds(random_graph, st.integers(0, 10**6), st.integers(2, 60), st.floats(0.3, 1.5)))
def test_bridges_cut_off_their_smaller_side(graph):
    edges = list(zip(graph.source.tolist(), graph.target.tolist(), strict=True))
    expected = []
    for a, b in edges:
        rest = nx.restricted_view(nx.Graph(edges), [], [(a, b)])
        sides = [nx.node_connected_component(rest, end) for end in (a, b)]
        expected.append(0 if b in sides[0] else min(map(len, sides)))
    assert nodes_cut_off(graph, whole_edges=True).tolist() == expected
    assert nodes_cut_off(graph).tolist() == (expected * (graph.circuits == 1)).tolist()
