"""Power allocation against the same convex programme in CVXPY, and its closed form written with SciPy."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import scipy.sparse as sp
from scipy.optimize import brentq
from scipy.sparse.linalg import LinearOperator, eigsh, splu
from scipy.special import gammainc, gammaln, lambertw

import graphpert as gp
from benchmarks import graphs
from benchmarks.harness import Case, Timed, command
from graphpert.graph import models
from graphpert.graph.core import Graph

RELATIVE_BUDGET = 2.0
GAP = 1e-4


def clusters(links: int, _folder: Path) -> Graph:
    return models.clustered_geometric(max(links // 12, 40), edges=links, gap=0.1).draw(seed=1)


def scattered(graph: Graph) -> Graph:
    position = np.random.default_rng(0).random((graph.n_nodes, 2))
    return Graph.from_circuits(
        graph.n_nodes, graph.source, graph.target, graph.weight, node_data={"position": position}
    )


def as_files(links: int, folder: Path) -> tuple[Path, Path]:
    graph = clusters(links, folder)
    x, y = graph.node_data["position"].T
    pyarrow.csv.write_csv(pa.table({"node": graph.ids, "x": x, "y": y}), folder / "positions.csv")
    return graphs.write_edges(graph, folder / "links.csv"), folder / "positions.csv"


def areas(graph: Graph) -> np.ndarray:
    position = graph.node_data["position"]
    return ((position[graph.source] - position[graph.target]) ** 2).sum(axis=1)


def node_budget(graph: Graph) -> float:
    """Enough for the neediest node's floor, and far less than the ends of a bridging link would like."""
    return 0.75 * np.bincount(np.r_[graph.source, graph.target], np.tile(areas(graph), 2)).max()


def costs(graph: Graph) -> np.ndarray:
    """w·z₂²/λ₂ by shift-invert Lanczos, with the ordering that suits a Laplacian best."""
    n, shift = graph.n_nodes, -1e-9
    shifted = (graph.laplacian - shift * sp.eye_array(n)).tocsc()
    factor = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    inverse = LinearOperator((n, n), factor.solve, dtype=float)
    values, vectors = eigsh(graph.laplacian, 2, sigma=shift, OPinv=inverse, ncv=12, tol=1e-9)
    fiedler = vectors[:, values.argmax()]
    return graph.weight * (fiedler[graph.source] - fiedler[graph.target]) ** 2 / values.max()


def with_scipy(channels: int, graph: Graph) -> Timed:
    def call() -> np.ndarray:
        area = areas(graph)
        base = (np.log(area / np.maximum(costs(graph), 1e-40)) + gammaln(channels)) / (channels + 1)

        def power(shift: float) -> np.ndarray:
            y, strain = np.exp(base + shift) / (channels + 1), np.ones(len(area))
            strain[y < 1 / np.e] = -lambertw(-y[y < 1 / np.e]).real
            return area / ((channels + 1) * strain)

        return power(brentq(lambda shift: np.log(power(shift).sum() / area.sum() / RELATIVE_BUDGET), -40, 20))

    return Timed(call)


def with_cvxpy(limited: bool, graph: Graph) -> Timed:
    """Linear programmes of tangents to F, refined at each solution until the bounds meet."""
    import cvxpy as cp

    def call() -> np.ndarray:
        area, cost, m = areas(graph), costs(graph), graph.n_edges
        t, loss = cp.Variable(m), cp.Variable(m)
        rules = [t >= 0.5, area @ t <= RELATIVE_BUDGET * area.sum()]
        if limited:
            ends = np.r_[graph.source, graph.target], np.tile(np.arange(m), 2)
            rules.append(sp.csr_array((np.tile(area, 2), ends)) @ t <= node_budget(graph))
        points = [np.full(m, at) for at in np.geomspace(0.5, 2000, 8)]
        for _ in range(30):
            rules += [
                loss >= gammainc(1, 1 / at) - cp.multiply(np.exp(-1 / at) / at**2, t - at) for at in points
            ]
            bound = cp.Problem(cp.Minimize(m * cost @ loss), rules).solve(cp.CLARABEL) / m
            if cost @ gammainc(1, 1 / t.value) <= bound * (1 + GAP):
                break
            points = [t.value]
        return area * t.value

    return Timed(call)


def ours(graph: Graph, *, limited: bool = False, **options: object) -> Timed:
    options = {"method": "first-order", "relative_budget": RELATIVE_BUDGET} | options
    if limited:
        options["node_budget"] = node_budget(graph)
    gp.allocate_power(clusters(600, Path()), **options | {"node_budget": 10.0 if limited else None})
    return Timed(lambda: gp.allocate_power(graph, **options)["power"].to_numpy())


def by_command(method: str, replicates: int, files: tuple[Path, Path]) -> Timed:
    words = ("--relative-budget", RELATIVE_BUDGET, "--method", method, "--replicates", replicates)
    return Timed(
        lambda: pq.read_table(command("allocate", files[0], "--positions", files[1], *words) / "links")[
            "power"
        ].to_numpy()
    )


def agree(power: np.ndarray, other: np.ndarray) -> bool:
    return abs(power - other).sum() < 0.01 * power.sum()


def same_objective(power: np.ndarray, other: np.ndarray) -> bool:
    """Where the nodes' budgets bind and the total does not, links that λ₂ hardly sees may get almost anything."""
    graph = clusters(len(power), Path())
    ours, theirs = (costs(graph) @ gammainc(1, areas(graph) / each) for each in (power, other))
    return abs(ours - theirs) < 1e-3 * theirs


def weighted_hubs(_folder: Path) -> Graph:
    return scattered(graphs.with_weights(graphs.heavy_tailed(10_000)).components[0].graph)


FIRST_ORDER, SAFE = "first-order allocation", "safe allocation"
safe = partial(ours, method="safe")

CASES = [
    Case(
        FIRST_ORDER,
        "two clusters, 1,612 links",
        partial(clusters, 1612),
        ours,
        {"CVXPY": partial(with_cvxpy, False)},
        agree,
    ),
    Case(
        FIRST_ORDER,
        "two clusters, 1,000,000 links",
        partial(clusters, 1_000_000),
        ours,
        {"SciPy closed form": partial(with_scipy, 1)},
        agree,
    ),
    Case(
        FIRST_ORDER,
        "weighted, heavy-tailed, 10,000 links, 4 channels",
        weighted_hubs,
        partial(ours, channels=4),
        {"SciPy closed form": partial(with_scipy, 4)},
        agree,
    ),
    Case(
        f"{FIRST_ORDER}, node budgets",
        "two clusters, 1,612 links",
        partial(clusters, 1612),
        partial(ours, limited=True),
        {"CVXPY": partial(with_cvxpy, True)},
        same_objective,
    ),
    Case(
        f"{FIRST_ORDER}, node budgets",
        "two clusters, 16,000 links",
        partial(clusters, 16_000),
        partial(ours, limited=True),
        {},
    ),
    Case(SAFE, "two clusters, 1,612 links", partial(clusters, 1612), safe, {}),
    Case(SAFE, "two clusters, 100,000 links", partial(clusters, 100_000), safe, {}),
    Case(SAFE, "weighted, heavy-tailed, 10,000 links", weighted_hubs, partial(safe, relative_budget=20), {}),
    Case(
        SAFE,
        "100 components",
        lambda _: scattered(graphs.many_components(100)),
        partial(safe, relative_budget=20),
        {},
    ),
    Case(
        "least power for a target",
        "two clusters, 1,612 links",
        partial(clusters, 1612),
        partial(safe, relative_budget=None, target_loss=0.05),
        {},
    ),
    Case(
        f"{SAFE}, command",
        "240 links, 1,000 draws",
        partial(as_files, 240),
        partial(by_command, "safe", 1000),
        {},
    ),
    Case(
        f"{FIRST_ORDER}, command",
        "1,000,000 links, 16 draws",
        partial(as_files, 1_000_000),
        partial(by_command, "first-order", 16),
        {},
    ),
]
