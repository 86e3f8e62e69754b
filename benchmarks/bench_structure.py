"""Betweenness, spectral clustering, cuts and changes to a graph, against the libraries that offer each."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, eigsh, splu

import graphpert as gp
from benchmarks import graphs
from benchmarks.harness import Case, Timed, command
from graphpert.graph import models
from graphpert.graph.core import Graph
from graphpert.perturbation.clustering import ratio_cut

SAMPLES = 128


def ours(call: Callable[[Graph], Any]) -> Callable[[Graph], Timed]:
    def contender(graph: Graph) -> Timed:
        call(graphs.mesh(3000))
        return Timed(partial(call, graph))

    return contender


def edge_list(graph: Graph) -> list[list[int]]:
    return np.column_stack((graph.source, graph.target)).tolist()


def paths(graph: Graph, samples: Any = "exact") -> np.ndarray:
    return gp.shortest_path_betweenness(graph, samples=samples)["betweenness"].to_numpy()


def igraph_paths(graph: Graph, samples: int | None = None) -> Timed:
    import igraph

    peer, lengths = (
        igraph.Graph(graph.n_nodes, edge_list(graph)),
        list(1 / graph.weight) if graph.weighted else None,
    )
    if samples is None:
        return Timed(lambda: np.array(peer.edge_betweenness(weights=lengths)))
    sources = np.random.default_rng(0).choice(graph.n_nodes, samples, replace=False).tolist()
    return Timed(
        lambda: np.array(peer.edge_betweenness(weights=lengths, sources=sources)) * graph.n_nodes / samples
    )


def networkit_paths(graph: Graph) -> Timed:
    import networkit as nk

    nk.setNumberOfThreads(1)
    peer = nk.Graph(graph.n_nodes, weighted=graph.weighted)
    for (source, target), weight in zip(edge_list(graph), graph.weight, strict=True):
        peer.addEdge(source, target, 1 / weight)
    peer.indexEdges()
    order = [peer.edgeId(*edge) for edge in edge_list(graph)]
    return Timed(
        lambda: (
            np.array(nk.centrality.Betweenness(peer, computeEdgeCentrality=True).run().edgeScores())[order]
            / 2
        )
    )


def currents(graph: Graph) -> np.ndarray:
    return gp.current_flow_betweenness(graph)["betweenness"].to_numpy()


def networkx_currents(graph: Graph) -> Timed:
    import networkx as nx

    peer = nx.from_scipy_sparse_array(graph.adjacency)

    def call() -> np.ndarray:
        halves = nx.edge_current_flow_betweenness_centrality(peer, normalized=False, weight="weight")
        by_ends = {tuple(sorted(edge)): half for edge, half in halves.items()}
        return 2 * np.array([by_ends[source, target] for source, target in edge_list(graph)])

    return Timed(call)


def clusters(count: int, graph: Graph) -> float:
    return gp.spectral_clustering(graph, clusters=count).ratio_cut


def sklearn_clusters(count: int, solver: str, graph: Graph) -> Timed:
    """With its quickest way to assign labels. It normalises the Laplacian, so the partitions differ a little."""
    from sklearn.cluster import spectral_clustering

    adjacency = graph.adjacency
    matrix = sp.csr_matrix(
        (adjacency.data, adjacency.indices.astype(np.int32), adjacency.indptr.astype(np.int32))
    )
    options = {"n_clusters": count, "eigen_solver": solver, "assign_labels": "cluster_qr", "random_state": 0}
    return Timed(lambda: ratio_cut(graph, spectral_clustering(matrix, **options)))


def candidates(graph: Graph) -> list[tuple[int, int]]:
    return [
        (a, b) for a, b in np.random.default_rng(0).integers(0, graph.n_nodes, (100, 2)).tolist() if a != b
    ]


def fresh_solves(graph: Graph) -> Timed:
    n, shift = graph.n_nodes, 1e-8

    def lambda2(pair: tuple[int, ...]) -> float:
        added = sp.csr_array(([1.0, 1, -1, -1], (pair + pair, pair + pair[::-1])), shape=(n, n))
        matrix = (graph.laplacian + added + shift * sp.eye_array(n)).tocsc()
        factor = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        inverse = LinearOperator((n, n), factor.solve, dtype=float)
        return eigsh(matrix, 2, sigma=0, OPinv=inverse, ncv=12, tol=1e-9, return_eigenvectors=False).max()

    return Timed(lambda: np.sort([lambda2(pair) for pair in candidates(graph)])[::-1] - lambda2((0, 0)))


def igraph_cut(graph: Graph) -> Timed:
    import igraph

    peer, capacity = igraph.Graph(graph.n_nodes, edge_list(graph)), list(graph.weight)
    return Timed(lambda: peer.st_mincut(0, 1000, capacity).value)


def whole_command(path: Path) -> Timed:
    options = ("--betweenness", "--partition", "--add", 3, "--remove", 3, "--cut", 0, 50)
    return Timed(lambda: len(pq.read_table(command("edges", path, *options) / "additions.parquet")))


def close(found: Any, expected: Any) -> bool:
    return bool(np.allclose(found, expected, rtol=1e-6, atol=1e-5 * np.max(expected)))


def alike(found: np.ndarray, expected: np.ndarray) -> bool:
    return bool(abs(found.sum() / expected.sum() - 1) < 0.1)


def made(make: Callable[[], Graph]) -> Callable[[Path], Graph]:
    return lambda _: make()


def geometric(n: int) -> Graph:
    return models.random_geometric(n, mean_degree=12).draw(seed=1).components[0].graph


PATH_SHAPES = {
    "geometric, 50 nodes": lambda: geometric(50),
    "geometric, 300 nodes": lambda: geometric(300),
    "road-like, 6,000 edges": lambda: graphs.road_like(6000),
    "mesh, 6,000 edges": lambda: graphs.mesh(6000),
    "weighted heavy-tailed, 8,000 edges": lambda: graphs.with_weights(graphs.heavy_tailed(8000)),
    "dense, 600 nodes": lambda: models.erdos_renyi(600, 0.2).draw(seed=1),
}
CLUSTER_SHAPES = {
    "geometric, 300 nodes, K = 4": (4, "arpack", lambda: geometric(300)),
    "geometric, 30,000 nodes, K = 10": (10, "arpack", lambda: geometric(30_000)),
    "road-like, 200,000 edges, K = 4": (4, "arpack", lambda: graphs.road_like(200_000)),
    "8 blocks of 2,500 nodes": (
        8,
        "lobpcg",
        lambda: models.block_model([2500] * 8, 0.008, 2e-4).draw(seed=1),
    ),
}
ALONE = {
    "current-flow betweenness, sampled": currents,
    "best 2 additions": lambda graph: len(gp.best_additions(graph, 2)),
    "worst 3 deletions": lambda graph: len(gp.worst_deletions(graph, 3, keep_connected=True)),
    "changes of 4 eigenpairs": lambda graph: (
        gp.spectral_changes(graph, added=candidates(graph)).value_changes
    ),
    "conductance bounds": lambda graph: gp.conductance_bounds(graph).upper,
}

CASES = [
    *(
        Case(
            "shortest-path betweenness",
            shape,
            made(make),
            ours(paths),
            {"igraph": igraph_paths, "NetworKit": networkit_paths},
            close,
        )
        for shape, make in PATH_SHAPES.items()
    ),
    Case(
        f"shortest-path betweenness, {SAMPLES} samples",
        "heavy-tailed, 300,000 edges",
        made(lambda: graphs.heavy_tailed(300_000)),
        ours(partial(paths, samples=SAMPLES)),
        {"igraph": partial(igraph_paths, samples=SAMPLES)},
        alike,
    ),
    *(
        Case(
            "current-flow betweenness",
            shape,
            made(make),
            ours(currents),
            {"NetworkX": networkx_currents},
            close,
        )
        for shape, make in {
            "geometric, 100 nodes": lambda: geometric(100),
            "weighted mesh, 2,000 edges": lambda: graphs.with_weights(graphs.mesh(2000)),
        }.items()
    ),
    *(
        Case(
            "spectral clustering",
            shape,
            made(make),
            ours(partial(clusters, count)),
            {"scikit-learn": partial(sklearn_clusters, count, solver)},
            lambda found, expected: found < 1.5 * expected,
        )
        for shape, (count, solver, make) in CLUSTER_SHAPES.items()
    ),
    Case(
        "gains of 100 candidate edges",
        "road-like, 10,000 edges",
        made(lambda: graphs.road_like(10_000)),
        ours(lambda graph: gp.edge_gains(graph, candidates(graph))["gain"].to_numpy()),
        {"SciPy": fresh_solves},
        close,
    ),
    *(
        Case(
            "minimum cut, through SciPy",
            shape,
            made(make),
            ours(lambda graph: gp.minimum_cut(graph, 0, 1000).value),
            {"igraph": igraph_cut},
            close,
        )
        for shape, make in {
            "weighted expander, 200,000 edges": lambda: graphs.with_weights(graphs.expander(200_000)),
            "weighted mesh, 40,000 edges": lambda: graphs.with_weights(graphs.mesh(40_000)),
            "road-like, 100,000 edges": lambda: graphs.road_like(100_000),
        }.items()
    ),
    *(
        Case(work, "road-like, 100,000 edges", made(lambda: graphs.road_like(100_000)), ours(call), {})
        for work, call in ALONE.items()
    ),
    Case(
        "edges with every analysis, command",
        "geometric, 300 nodes",
        lambda folder: graphs.write_edges(geometric(300), folder / "edges.csv"),
        whole_command,
        {},
    ),
]
