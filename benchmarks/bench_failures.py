"""Failure replicates against a fresh SciPy or LAPACK solve of the very same draws."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh, splu

import graphpert as gp
from benchmarks import graphs
from benchmarks.harness import Case, Timed, command
from graphpert.graph import models
from graphpert.graph.core import Graph
from graphpert.perturbation.failures.ensemble import ensemble_rows
from graphpert.perturbation.failures.simulation import surviving_circuits

US_GRID = Path(__file__).parents[2] / "shared/data/networks/us_power_grid.csv"
TOLERANCE = 1e-9


def dense(laplacian: sp.csr_array, k: int) -> np.ndarray:
    return scipy.linalg.eigvalsh(laplacian.toarray(), subset_by_index=(0, k - 1), check_finite=False)


def shift_invert(laplacian: sp.csr_array, k: int) -> np.ndarray:
    """With the ordering and the few Lanczos vectors that suit a Laplacian best."""
    n, shift = laplacian.shape[0], -1e-7
    shifted = (laplacian - shift * sp.eye_array(n)).tocsc()
    factor = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    inverse = LinearOperator((n, n), factor.solve, dtype=float)
    options = {"ncv": 8 + 2 * k, "tol": TOLERANCE, "return_eigenvectors": False}
    return np.sort(eigsh(laplacian, k, sigma=shift, OPinv=inverse, **options))


def lanczos(laplacian: sp.csr_array, k: int) -> np.ndarray:
    # ARPACK's test is relative, so it can miss the eigenvalue 0 unless the spectrum is moved.
    moved = laplacian + sp.eye_array(laplacian.shape[0])
    return np.sort(eigsh(moved, k, which="SA", ncv=40, tol=TOLERANCE, return_eigenvectors=False)) - 1


def fresh_solves(solve: Callable, probability: float, replicates: int, k: int, graph: Graph) -> Timed:
    """λ_k of each component's largest part. The draws are not timed, and nor, for LAPACK, is finding the part."""
    chance = np.full(graph.n_edges, probability)
    draws = [surviving_circuits(graph, chance, 0, replicate) for replicate in range(replicates)]

    def largest_parts(up: np.ndarray) -> list[sp.csr_array]:
        upper = sp.csr_array((graph.weight[up], (graph.source[up], graph.target[up])), graph.adjacency.shape)
        matrix, labels = upper + upper.T, connected_components(upper, directed=False)[1]
        laplacian = sp.diags_array(matrix.sum(axis=1), format="csr") - matrix
        kept = [p.nodes[labels[p.nodes] == np.bincount(labels[p.nodes]).argmax()] for p in graph.components]
        return [laplacian if len(nodes) == graph.n_nodes else laplacian[nodes][:, nodes] for nodes in kept]

    ready = [largest_parts(up) for up in draws] if solve is dense else []

    def call() -> list[float]:
        parts = (part for draw in ready or map(largest_parts, draws) for part in draw)
        return [solve(part, k)[-1] if part.shape[0] > 1 else 0 for part in parts]

    return Timed(call, replicates)


def simulated(probability: float, replicates: int, k: int, graph: Graph) -> Timed:
    def call() -> np.ndarray:
        table = gp.simulate_failures(graph, probability, replicates=replicates, clusters=k if k > 2 else None)
        if k > 2:
            return table["eigenvalues_largest"].combine_chunks().flatten().to_numpy()[k - 2 :: k - 1]
        return table["lambda2_largest"].to_numpy()

    gp.simulate_failures(graphs.mesh(1000), 0.1, replicates=1, clusters=k)  # compiles, if need be
    return Timed(call, replicates)


def same_draws(ours: np.ndarray, theirs: list[float]) -> bool:
    return np.allclose(ours[: len(theirs)], theirs, rtol=1e-6, atol=0)


def function_case(
    shape: str,
    make: Callable[[], Graph],
    probability: float,
    replicates: tuple[int, int],
    *solvers: Callable,
    target: float = 2,
    k: int = 2,
) -> Case:
    names = {dense: "dense LAPACK", shift_invert: "eigsh, shift-invert", lanczos: "eigsh"}
    return Case(
        "failure replicates" + (f", tracking K = {k}" if k > 2 else ""),
        f"{shape}, P = {probability}",
        lambda _: make(),
        partial(simulated, probability, replicates[0], k),
        {names[solve]: partial(fresh_solves, solve, probability, replicates[1], k) for solve in solvers},
        same_draws,
        target,
    )


def by_command(path: Path) -> Timed:
    def call() -> np.ndarray:
        folder = command("failures", path, "--probability", 0.02, "--replicates", 25_000)
        return gp.open_run(folder).table("replicates")["lambda2_largest"].to_numpy()

    return Timed(call, 25_000)


def model_replicates(model: models.Model) -> Timed:
    def call() -> np.ndarray:
        rows = ensemble_rows(lambda r: model.draw(replicate=r), model.n_nodes, 0.1, None, 0, 0, 1024)
        return np.array([rows[name][rows["component"] == 0] for name in ("lambda2", "lambda2_first_order")])

    return Timed(call, 1024)


def numpy_model_replicates(model: models.Model) -> Timed:
    n, random = model.n_nodes, np.random.default_rng(0)
    a, b = np.triu_indices(n, 1)

    def laplacian(pairs: np.ndarray) -> np.ndarray:
        matrix = np.zeros((n, n))
        matrix[a[pairs], b[pairs]] = matrix[b[pairs], a[pairs]] = -1
        np.fill_diagonal(matrix, -matrix.sum(axis=1))
        return matrix

    def replicate() -> tuple[float, float]:
        edges = np.flatnonzero(random.random(len(a)) < model.n_edges / len(a))
        u = scipy.linalg.eigh(laplacian(edges), subset_by_index=(1, 1), check_finite=False)[1][:, 0]
        after = laplacian(edges[random.random(len(edges)) > 0.1])
        return scipy.linalg.eigvalsh(after, subset_by_index=(1, 1), check_finite=False)[0], u @ after @ u

    return Timed(lambda: np.transpose([replicate() for _ in range(500)]), 500)


def us_grid() -> Graph:
    return gp.read_graph(US_GRID) if US_GRID.exists() else graphs.road_like(6250)


def geometric(n: int) -> Graph:
    return models.random_geometric(n, mean_degree=12).draw().components[0].graph


def erdos_renyi(p: float) -> Graph:
    return models.erdos_renyi(100, p).draw()


CASES = [
    function_case(
        "Erdős–Rényi, 100 nodes, degree 10", partial(erdos_renyi, 0.1), 0.05, (4000, 200), dense, target=3
    ),
    function_case(
        "Erdős–Rényi, 100 nodes, degree 50", partial(erdos_renyi, 0.5), 0.5, (4000, 200), dense, target=3
    ),
    function_case("power grid, 5,000 nodes", us_grid, 0.01, (1000, 20), shift_invert, target=15),
    function_case("power grid, 5,000 nodes", us_grid, 0.3, (1000, 20), shift_invert, target=15),
    function_case(
        "mesh, 5,000 nodes", lambda: graphs.mesh(10_000), 0.05, (1000, 20), shift_invert, target=15
    ),
    function_case(
        "weighted geometric, 5,000 nodes",
        lambda: graphs.with_weights(geometric(5000)),
        0.1,
        (1000, 10),
        shift_invert,
        target=15,
    ),
    function_case(
        "expander, 5,000 nodes", lambda: graphs.expander(15_000), 0.05, (400, 5), lanczos, target=15
    ),
    function_case(
        "heavy-tailed, 5,000 nodes",
        lambda: graphs.heavy_tailed(25_000),
        0.05,
        (200, 2),
        lanczos,
        shift_invert,
        target=15,
    ),
    function_case("road-like, 100,000 nodes", lambda: graphs.road_like(125_000), 0.01, (96, 3), shift_invert),
    function_case("1,000 components", lambda: graphs.many_components(1000), 0.05, (400, 3), dense),
    function_case("power grid, 5,000 nodes", us_grid, 0.01, (200, 20), shift_invert, k=4),
    Case(
        "failure replicates, command",
        "power grid, 5,000 nodes, P = 0.02",
        lambda scratch: graphs.write_edges(us_grid(), scratch / "grid.csv"),
        by_command,
        {"eigsh, shift-invert": lambda path: fresh_solves(shift_invert, 0.02, 20, 2, gp.read_graph(path))},
        same_draws,
        target=15,
    ),
    Case(
        "failure replicates, a new graph each",
        "Erdős–Rényi, 100 nodes, degree 10, P = 0.1",
        lambda _: models.erdos_renyi(100, 0.1),
        model_replicates,
        {"dense LAPACK": numpy_model_replicates},
        lambda ours, theirs: np.allclose(ours.mean(axis=1), theirs.mean(axis=1), rtol=0.08),
    ),
]
