"""Eigenpairs and edge scores, beside SciPy's and NetworkX's eigensolvers."""

import dataclasses
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, eigsh, lobpcg, splu

import graphpert as gp
from benchmarks import graphs
from benchmarks.harness import Case, Timed, command
from graphpert.graph import models
from graphpert.graph.convert import to_networkx
from graphpert.perturbation.sparse.lanczos import TOLERANCE as SCORES_TOLERANCE

TOLERANCE = 1e-8  # that of `spectrum`, and so given to every peer


def fresh(graph):
    """The same graph without what earlier calls have cached in it."""
    return dataclasses.replace(graph)


def our_spectrum(graph, k):
    return Timed(lambda: gp.spectrum(fresh(graph), k).values)


def our_scores(graph, exact=True):
    def call(graph):
        return gp.edge_scores(graph, exact=exact)["lambda2"][0].as_py()

    call(graphs.heavy_tailed(20_000))  # loads the kernels, where there is no time for a warm-up
    return Timed(lambda: call(fresh(graph)))


def our_command(saved):
    def call():
        return pq.read_table(command("edges", saved.path) / "summary.parquet")["lambda2"][0].as_py()

    return Timed(call)


def shift_invert(graph, k):
    """With the ordering and pivoting that suit a Laplacian, which is quicker than SciPy's default."""
    laplacian, shift = graph.laplacian.tocsc(), 1e-10

    def call():
        matrix = laplacian + shift * sp.eye_array(graph.n_nodes, format="csc")
        factor = splu(matrix, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        inverse = LinearOperator(laplacian.shape, factor.solve, dtype=float)
        return np.sort(eigsh(laplacian, k, sigma=-shift, OPinv=inverse, tol=TOLERANCE)[0])

    return Timed(call)


def plain_lanczos(graph, k):
    laplacian = graph.laplacian
    return Timed(lambda: np.sort(eigsh(laplacian, k, which="SA", ncv=40, tol=TOLERANCE)[0]))


def jacobi_lobpcg(graph, k, tolerance=TOLERANCE):
    """The method of NetworkX's quickest `fiedler_vector`, without the time that it takes to convert a graph."""
    laplacian, constants = graph.laplacian, np.ones((graph.n_nodes, 1))
    scaling = sp.diags_array(1 / laplacian.diagonal())
    residual = tolerance * gp.spectrum(graph, k).values[-1]  # its tolerance is absolute, and ours relative

    def call():
        start = np.random.default_rng(0).normal(size=(graph.n_nodes, k - 1))
        with warnings.catch_warnings(action="ignore"):
            values = lobpcg(
                laplacian, start, M=scaling, Y=constants, largest=False, tol=residual, maxiter=2000
            )[0]
        return np.append(0, np.sort(values))

    return Timed(call)


def networkx_lambda2(graph, method):
    import networkx as nx

    network = to_networkx(graph)
    return Timed(
        lambda: np.array([0, nx.algebraic_connectivity(network, tol=TOLERANCE, method=method, seed=0)])
    )


def dense_each(graph):
    """A dense solve for each deleted edge, in a sample of the components."""
    parts = graph.components[:: max(1, len(graph.components) // 500)]
    matrices = [part.graph.laplacian.toarray() for part in parts]

    def call():
        for part, matrix in zip(parts[1:], matrices[1:], strict=True):
            for a, b in zip(part.graph.source, part.graph.target, strict=True):
                changed = matrix.copy()
                changed[[a, b, a, b], [a, b, b, a]] += -1, -1, 1, 1
                np.linalg.eigvalsh(changed)
        return np.linalg.eigvalsh(matrices[0])[:2]

    return Timed(call, sum(part.graph.n_edges for part in parts[1:]) / graph.n_edges)


PEERS = {"eigsh shift-invert": shift_invert, "eigsh": plain_lanczos, "lobpcg": jacobi_lobpcg}


def peers(names, k):
    return {f"SciPy {name}": partial(PEERS[name], k=k) for name in names}


def same_values(ours, theirs):
    # A single-vector solver may miss copies of a repeated eigenvalue, so each of its values need only be among ours.
    theirs = theirs[1:][theirs[1:] <= ours[-1] * (1 + 1e-5)]
    return len(theirs) > 0 and all(np.isclose(ours, value, rtol=1e-5, atol=0).any() for value in theirs)


def same_lambda2(ours, theirs):
    return np.isclose(ours, theirs[1], rtol=1e-5, atol=0)


def eigenpairs(shape, make, names, k=8):
    work = f"{k} lowest eigenpairs"
    return Case(work, shape, lambda _: make(), partial(our_spectrum, k=k), peers(names, k), same_values)


def beside_networkx(shape, make, methods):
    solvers = {f"NetworkX {method}": partial(networkx_lambda2, method=method) for method in methods}
    return Case(
        "λ₂, against NetworkX", shape, lambda _: make(), partial(our_spectrum, k=2), solvers, same_values
    )


def all_edges(shape, make, names, target):
    """The peer solves once, so the target is 1 over the number of solves that all the edges may take."""
    work = "exact loss of every edge, against one solve"
    return Case(work, shape, lambda _: make(), our_scores, peers(names, 2), same_lambda2, target)


def per_edge(solver, k, graph):
    """Brute force needs a solve for each edge."""
    return Timed(solver(graph, k).call, 1 / graph.n_edges)


def brute_force(shape, make, name):
    peer = {f"SciPy {name} for each edge": partial(per_edge, PEERS[name], 2)}
    return Case("exact loss of every edge", shape, lambda _: make(), our_scores, peer, same_lambda2)


@dataclasses.dataclass(frozen=True)
class Saved:
    graph: gp.Graph
    path: Path


def by_command(edges):
    def make(folder):
        graph = graphs.road_like(edges)
        return Saved(graph, graphs.write_edges(graph, folder / "roads.csv"))

    peer = {"SciPy eigsh shift-invert for each edge": lambda saved: per_edge(shift_invert, 2, saved.graph)}
    return Case(
        "exact loss of every edge, command",
        f"road-like, {edges:,} edges",
        make,
        our_command,
        peer,
        same_lambda2,
    )


def geometric(nodes):
    return models.random_geometric(nodes, mean_degree=14).draw().components[0].graph


DIRECT = ["eigsh shift-invert"]

CASES = [
    eigenpairs("road-like, 5,000 nodes", partial(graphs.road_like, 6_250), DIRECT),
    eigenpairs("road-like, 5,000 nodes", partial(graphs.road_like, 6_250), DIRECT, k=2),
    eigenpairs("road-like, 160,000 nodes", partial(graphs.road_like, 200_000), DIRECT),
    eigenpairs("mesh, 5,000 nodes", partial(graphs.mesh, 10_000), DIRECT),
    eigenpairs("weighted mesh, 100,000 nodes", lambda: graphs.with_weights(graphs.mesh(200_000)), DIRECT),
    eigenpairs("geometric, 20,000 nodes", partial(geometric, 20_000), DIRECT, k=32),
    eigenpairs("expander, 5,000 nodes", partial(graphs.expander, 15_000), ["eigsh", "lobpcg"]),
    eigenpairs("expander, 50,000 nodes", partial(graphs.expander, 150_000), ["eigsh"]),
    eigenpairs("heavy-tailed, 20,000 nodes", partial(graphs.heavy_tailed, 100_000), ["lobpcg"]),
    eigenpairs("heavy-tailed, 20,000 nodes", partial(graphs.heavy_tailed, 100_000), ["lobpcg"], k=2),
    beside_networkx("road-like, 5,000 nodes", partial(graphs.road_like, 6_250), ["tracemin_lu"]),
    beside_networkx("heavy-tailed, 5,000 nodes", partial(graphs.heavy_tailed, 25_000), ["lobpcg"]),
    all_edges("road-like, 100,000 edges", partial(graphs.road_like, 100_000), DIRECT, 0.25),
    all_edges("road-like, 1,000,000 edges", partial(graphs.road_like, 1_000_000), DIRECT, 0.25),
    all_edges(
        "weighted mesh, 200,000 edges", lambda: graphs.with_weights(graphs.mesh(200_000)), DIRECT, 0.25
    ),
    brute_force("heavy-tailed, 100,000 edges", partial(graphs.heavy_tailed, 100_000), "lobpcg"),
    brute_force("expander, 45,000 edges; top 1,000 exact", partial(graphs.expander, 45_000), "eigsh"),
    Case(
        "exact loss of every edge",
        "10,000 components",
        lambda _: graphs.many_components(10_000),
        our_scores,
        {"LAPACK for each edge": dense_each},
        same_lambda2,
    ),
    dataclasses.replace(by_command(1_000), peers={}),  # the time is that of starting up and reporting
    by_command(100_000),
    Case(
        "first-order scores",
        "heavy-tailed, 1,000,000 edges",
        lambda _: graphs.heavy_tailed(1_000_000),
        partial(our_scores, exact=False),
        {"SciPy lobpcg": partial(jacobi_lobpcg, k=2, tolerance=SCORES_TOLERANCE)},
        same_lambda2,
    ),
]
