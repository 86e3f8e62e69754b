"""The safe method, against the exact expected loss of small networks and fresh simulations of larger ones."""

from itertools import combinations, product

import cvxpy as cp
import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, optimize, special

import graphpert as gp
from graphpert.graph import models
from graphpert.perturbation.allocation.cuts import Cuts
from graphpert.perturbation.allocation.problem import Network, fill

METHODS = ("safe", "first-order", "equal")


def losses(table, up):
    source, target, weight = (table[name].to_numpy() for name in ("source", "target", "weight"))
    nodes = np.eye(max(source.max(), target.max()) + 1)
    incidence = nodes[source] - nodes[target]
    states = np.vstack([np.ones(len(weight)), up]) * weight
    lambda2 = np.linalg.eigvalsh(incidence.T * states[:, None] @ incidence)[:, 1]
    return 1 - lambda2[1:] / lambda2[0]


def exact_loss(table):
    """The expected loss as a function of the outages, from every pattern of failures."""
    up = np.array(list(product([False, True], repeat=len(table))))
    loss = losses(table, up)
    return lambda outage: np.where(up, 1 - outage, outage).prod(axis=1) @ loss


def edges(pairs, weight=None):
    source, target = zip(*pairs, strict=True)
    return pa.table({"source": source, "target": target} | ({"weight": weight} if weight else {}))


SMALL = {
    "tree": edges([(0, 1), (1, 2), (1, 3), (3, 4)]),
    "ring": edges(nx.cycle_graph(7).edges),
    "complete": edges(nx.complete_graph(5).edges),
    "ladder": edges(nx.ladder_graph(3).edges),
    "barbell": edges(nx.barbell_graph(3, 0).edges),
    "weighted": edges(nx.wheel_graph(5).edges, [9, 0.1, 1, 3, 0.5, 20, 1, 2]),
    "parallel": edges([(0, 1), (0, 1), (1, 2), (1, 2), (2, 0), (2, 3)], [1, 0.2, 2, 2, 1, 1]),
}


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(("channels", "relative_budget"), [(1, 0.6), (1, 4), (1, 3000), (4, 0.4), (4, 1.5)])
def test_safe_is_near_the_exact_optimum_and_above_the_bound(name, channels, relative_budget):
    given = {"graph": SMALL[name], "positions": np.random.default_rng(3).random((7, 2))}
    given |= {"channels": channels, "relative_budget": relative_budget}
    tables = [gp.allocate_power(**given, method=method) for method in METHODS]
    expected, area = exact_loss(tables[0]), tables[0]["length"].to_numpy() ** 2
    safe, *others = (expected(table["outage"].to_numpy()) for table in tables)

    def log_loss(x):
        power = (special.softmax(x) + 1e-30) * relative_budget * area.sum()
        return np.log(expected(special.gammainc(channels, area / power)))

    starts = [np.log(table["power"].to_numpy() + 1e-6) for table in tables[::2]]
    best = np.exp(min(optimize.minimize(log_loss, start, method="L-BFGS-B").fun for start in starts))
    assert safe <= min(others) * 1.005 + 1e-5
    assert safe <= best * 1.1
    assert gp.compare_allocations(**given, method="equal", replicates=1)["lower_bound"][0].as_py() <= best


@pytest.mark.parametrize(
    ("n", "mean_degree", "bridges", "channels", "relative_budget"),
    [(120, 26, 4, 1, 1), (150, 18, 2, 1, 1), (120, 12, 4, 1, 4), (100, 12, 3, 4, 0.25)],
)
def test_safe_loses_a_quarter_of_the_baselines_on_two_clusters(
    n, mean_degree, bridges, channels, relative_budget
):
    graph = models.clustered_geometric(n, mean_degree=mean_degree, bridges=bridges, gap=0.1).draw(seed=5)
    luck = np.random.default_rng(1).random((150, graph.n_edges))
    tables = [
        gp.allocate_power(graph, relative_budget=relative_budget, channels=channels, method=method)
        for method in METHODS
    ]
    safe, *others = (losses(table, luck > table["outage"].to_numpy()).mean() for table in tables)
    assert safe < min(others) / 4


@given(
    st.integers(2, 25),
    st.floats(0.1, 0.9),
    st.integers(0, 10**6),
    st.sampled_from([1, 2, 8]),
    st.sampled_from([1, 1.5, 5, 50, 1e6]),
)
def test_safe_is_never_worse_on_any_network(n, density, seed, channels, slack):
    random = np.random.default_rng(seed)
    pairs = [pair for pair in combinations(range(n), 2) if pair == (0, 1) or random.random() < density**2]
    pairs += pairs[:: 1 + seed % 20]
    graph = edges(pairs, list(np.exp(random.normal(size=len(pairs)) * (seed % 3))))
    positions = random.integers(0, 5, (n, 2))  # some coincide
    options = {"relative_budget": slack / (channels + 1), "channels": channels}
    safe, *others = gp.compare_allocations(graph, positions, **options).to_pylist()
    for other in others:
        assert safe["loss"] <= other["loss"] + 2 * np.hypot(safe["loss_se"], other["loss_se"]) + 1e-6
        assert safe["total_power"] <= other["total_power"] * (1 + 1e-9)
    assert safe["lower_bound"] <= safe["loss"] + 4 * safe["loss_se"] + 5e-3


def test_the_bound_is_near_the_best_mean_network():
    """E λ₂ ≤ λ₂(E L), and CVXPY maximises that over tangents to the concave envelope of exp(−d/P)."""
    graph = models.clustered_geometric(24, mean_degree=6, bridges=3, gap=0.3).draw(seed=2)
    table = gp.allocate_power(graph, relative_budget=1, method="equal")
    incidence = np.eye(24)[table["source"].to_numpy()] - np.eye(24)[table["target"].to_numpy()]
    area, scale, success = table["length"].to_numpy() ** 2, cp.Variable(len(table)), cp.Variable(len(table))
    limits = [scale >= 0, area @ scale <= area.sum()]
    limits += [success <= np.exp(-1 / t) * (1 + (scale - t) / t**2) for t in np.geomspace(1, 300, 30)]
    basis = incidence @ linalg.null_space(np.ones((1, 24)))
    best = cp.Problem(cp.Maximize(cp.lambda_min(basis.T @ cp.diag(success) @ basis)), limits).solve(
        cp.CLARABEL
    )
    least = 1 - best / np.linalg.eigvalsh(basis.T @ basis)[0]
    for method in METHODS:
        rows = gp.compare_allocations(graph, relative_budget=1, method=method, replicates=1)
        assert 0.95 * least < rows["lower_bound"][0].as_py() < least + 0.003


def test_the_bound_knows_that_a_bridge_holds_all_of_lambda2():
    positions = np.arange(30.0)[:, None]
    (row, *_) = gp.compare_allocations(
        nx.path_graph(30), positions, relative_budget=100, replicates=1
    ).to_pylist()
    assert row["lower_bound"] == pytest.approx(0.995 * (1 - np.exp(-29 / 100)), abs=0.001)
    assert row["lower_bound"] <= 1 - np.exp(-29 / 100)


def test_the_function_says_that_links_are_switched_off(caplog):
    caplog.set_level("INFO", "graphpert")
    table = gp.allocate_power(models.random_geometric(30, mean_degree=14).draw(seed=1), relative_budget=0.6)
    off = np.count_nonzero(table["outage"].to_numpy() == 1)
    assert f"Switched off {off} of {len(table)} links." in caplog.messages


def test_the_comparison_estimates_the_exact_loss_and_disconnection():
    given = {"graph": SMALL["barbell"], "positions": np.random.default_rng(3).random((6, 2)), "budget": 15}
    table = gp.allocate_power(**given)
    row = gp.compare_allocations(**given, replicates=20_000).to_pylist()[0]
    outage, up = table["outage"].to_numpy(), np.array(list(product([False, True], repeat=7)))
    split = np.where(up, 1 - outage, outage).prod(axis=1) @ (losses(table, up) > 1 - 1e-9)
    assert row["loss"] == pytest.approx(exact_loss(table)(outage), abs=4 * row["loss_se"])
    assert row["p_disconnected"] == pytest.approx(split, abs=4 * row["p_disconnected_se"])
    assert row["predicted_loss"] < row["loss"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("target", [0.2, 0.002])
def test_the_least_power_just_meets_the_target(method, target):
    table = gp.allocate_power(
        SMALL["ring"], np.random.default_rng(3).random((7, 2)), target_loss=target, method=method
    )
    assert 0.93 * target < exact_loss(table)(table["outage"].to_numpy()) <= 1.01 * target
    assert float(table.schema.metadata[b"budget"]) == pytest.approx(table["power"].to_numpy().sum())


def test_the_seed_alone_decides_the_result():
    graph = models.random_geometric(40, mean_degree=8).draw(seed=1)
    first, again, other = (gp.allocate_power(graph, relative_budget=2, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_contraction_finds_true_cuts_and_the_weakest_of_them():
    graph = nx.ring_of_cliques(4, 5)
    network = Network(gp.read_graph(graph))
    cuts, outage = Cuts(network, np.random.default_rng(0)), np.full(network.links, 0.1)
    for _ in range(30):
        cuts.extend(outage, 5e-5)
    found = cuts.links.toarray().astype(bool)
    for row in found:
        assert not nx.is_connected(
            nx.restricted_view(graph, [], list(zip(network.source[row], network.target[row], strict=True)))
        )
    assert len(np.unique(found, axis=0)) == len(found)
    assert found.sum(axis=1).max() == 4
    assert np.isclose(cuts.chances(outage), 0.01).sum() == 6  # any two of the ring's four links


@given(st.integers(0, 10**6), st.floats(0, 30))
def test_filling_spends_the_total_at_one_level(seed, total):
    shape, least, extra = np.random.default_rng(seed).random((3, 8)) + 0.01
    most = np.where(extra < 0.9, least + 3 * extra, np.inf)
    filled = fill(shape, least, most, total)
    assert filled.sum() == pytest.approx(np.clip(total, least.sum(), most.sum()))
    level = filled / shape
    assert level[filled > least + 1e-12].max(initial=0) <= level[filled < most - 1e-12].min(
        initial=np.inf
    ) * (1 + 1e-9)
