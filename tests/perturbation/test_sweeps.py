import networkx as nx
import numpy as np
import pytest

from graphpert.graph.core import Graph
from graphpert.perturbation.sparse.blocks import to_block
from graphpert.perturbation.sparse.conjugate import Operator
from graphpert.perturbation.sparse.sweeps import Sweeps


def test_each_lane_solves_its_own_shifted_and_lifted_system():
    random, ends = np.random.default_rng(0), np.array(nx.barabasi_albert_graph(80, 3, seed=0).edges)
    graph = Graph.from_circuits(80, *ends.T, random.uniform(0.5, 2, len(ends)))
    laplacian = graph.laplacian.toarray()
    values, vectors = np.linalg.eigh(laplacian)
    low, shifts, lifts = vectors[:, 1:5], 0.9 * values[1:5], random.uniform(2, 3, (4, 4))
    right = random.normal(size=(80, 4))
    right -= right.mean(axis=0)
    out = np.empty((80, 4))
    Sweeps(Operator(graph)).solve(right.copy(), shifts, to_block(low), lifts, out, np.zeros(4), 80)
    for lane, shift in enumerate(shifts):
        matrix = laplacian - shift * np.eye(80) + low * lifts[:, lane] @ low.T
        assert matrix @ out[:, lane] == pytest.approx(right[:, lane], abs=2e-3)
