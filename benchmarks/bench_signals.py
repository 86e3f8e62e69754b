"""Robust signal estimators against the same formulas written with NumPy and SciPy."""

from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh

import graphpert as gp
from benchmarks import graphs
from benchmarks.harness import Case, Timed, command
from graphpert.graph.core import Graph
from graphpert.perturbation.signals.bands import read_uncertain

BANDWIDTH, NOISE, PROBABILITY, DRAWS = 8, 0.01, 0.005, 20


def samples(graph: Graph, columns: int = 1) -> np.ndarray:
    random, (x, y) = np.random.default_rng(0), graph.node_data["position"].T
    smooth = np.cos(np.pi * x / x.max()) + np.cos(2 * np.pi * y / y.max())
    noisy = smooth[:, None] + NOISE**0.5 * random.standard_normal((graph.n_nodes, columns))
    return np.where(random.random(noisy.shape) < 0.5, np.nan, noisy)


def lowest(laplacian: sp.csr_array, k: int) -> np.ndarray:
    return eigsh(laplacian.tocsc(), k, sigma=-1e-6, tol=1e-9)[1]


def recovery(graph: Graph) -> Timed:
    options = {"bandwidth": BANDWIDTH, "noise": NOISE, "mean": 0, "draws": DRAWS}
    return Timed(
        lambda: gp.recover_signals(graph, samples(graph), PROBABILITY, **options).robust.values[:, 0]
    )


def scipy_recovery(graph: Graph) -> Timed:
    """A shift-invert solve of each of the same draws, and ridge regression on all their vectors."""
    network, everyone, signal = (
        read_uncertain(graph, PROBABILITY, 0),
        np.ones(graph.n_nodes, bool),
        samples(graph)[:, 0],
    )
    laplacians, seen = (
        [network.draw("fit", index, everyone).laplacian for index in range(DRAWS)],
        ~np.isnan(signal),
    )

    def call() -> np.ndarray:
        factor = np.hstack([lowest(laplacian, BANDWIDTH) for laplacian in laplacians])
        factor *= np.sqrt(graph.n_nodes / BANDWIDTH / DRAWS)
        normal = factor[seen].T @ factor[seen] + NOISE * np.eye(factor.shape[1])
        return factor @ np.linalg.solve(normal, signal[seen] @ factor[seen])

    return Timed(call)


def transform(graph: Graph) -> Timed:
    signals = np.nan_to_num(samples(graph))
    return Timed(lambda: np.square(gp.graph_fourier(graph, signals, k=32).coefficients).sum())


def scipy_transform(graph: Graph) -> Timed:
    signals = np.nan_to_num(samples(graph))
    return Timed(lambda: np.square(lowest(graph.laplacian, 32).T @ signals).sum())


def tracking(graph: Graph) -> Timed:
    signals = samples(graph, 200)
    return Timed(lambda: gp.track_signals(graph, signals, PROBABILITY, draws=DRAWS).robust.noise)


def stability(graph: Graph) -> Timed:
    return Timed(lambda: len(gp.robust_clustering(graph, PROBABILITY, clusters=4, draws=DRAWS)))


def job(folder: Path) -> Path:
    edges, path = graphs.write_edges(graphs.mesh(200), folder / "edges.csv"), folder / "job.toml"
    path.write_text(
        f'kind = "signal-recovery"\nreplicates = 30\n[params]\ngraph = "{edges.name}"\nprobability = 0.1\n'
    )
    return path


def mesh(edges: int, _: Path) -> Graph:
    return graphs.with_weights(graphs.mesh(edges), 0.3)


CASES = [
    *(
        Case(
            f"robust recovery, {DRAWS} draws",
            f"weighted mesh, {edges:,} edges",
            partial(mesh, edges),
            recovery,
            {"SciPy": scipy_recovery},
            lambda found, expected: bool(np.square(found - expected).mean() < NOISE),
        )
        for edges in (4000, 40_000)
    ),
    Case(
        "graph Fourier transform, 32 frequencies",
        "weighted mesh, 100,000 edges",
        partial(mesh, 100_000),
        transform,
        {"SciPy": scipy_transform},
        lambda found, expected: bool(np.isclose(found, expected)),
    ),
    Case("tracking, 200 times", "weighted mesh, 10,000 edges", partial(mesh, 10_000), tracking, {}),
    Case(
        f"robust clustering, {DRAWS} draws",
        "weighted mesh, 40,000 edges",
        partial(mesh, 40_000),
        stability,
        {},
    ),
    Case(
        "signal-recovery, job",
        "mesh, 200 edges",
        job,
        lambda path: Timed(lambda: command("run", path).exists()),
        {},
    ),
]
