"""The outage model and the convex programme, against SciPy, CVXPY and closed forms."""

import re

import cvxpy as cp
import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from scipy import optimize, special, stats

import graphpert as gp
from graphpert.perturbation.allocation.outage import log_return, strain_at

KARATE = nx.Graph(nx.karate_club_graph().edges)
POSITIONS = np.random.default_rng(0).random((34, 2))


def columns(table, *names):
    return [table[name].to_numpy() for name in names]


def costs(table):
    """w·z₂²/λ₂ from a dense solve."""
    source, target, weight = columns(table, "source", "target", "weight")
    incidence = np.eye(target.max() + 1)[source] - np.eye(target.max() + 1)[target]
    values, vectors = np.linalg.eigh(incidence.T * weight @ incidence)
    return weight * (incidence @ vectors[:, 1]) ** 2 / values[1]


def first_order(graph=KARATE, positions=POSITIONS, **options):
    return gp.allocate_power(graph, positions, method="first-order", **options)


def at_nodes(table):
    source, target, power = columns(table, "source", "target", "power")
    return np.bincount(np.r_[source, target], np.r_[power, power])


@pytest.mark.parametrize("channels", [1, 4, 100])
def test_the_strain_is_lamberts_function(channels):
    y = np.geomspace(1e-12, 0.3678, 200)
    log_price = (channels + 1) * np.log(y * (channels + 1)) - special.gammaln(channels)
    strain = strain_at(log_price, channels)
    assert strain == pytest.approx(-(channels + 1) * special.lambertw(-y).real, rel=1e-9)
    assert log_return(strain, channels) == pytest.approx(log_price, rel=1e-9, abs=1e-9)
    assert strain_at(log_price[-1:] + 50, channels) == pytest.approx(channels + 1)


@pytest.mark.parametrize("method", ["safe", "first-order", "equal"])
def test_outage_is_the_chance_that_the_channels_cannot_carry_the_rate(method):
    table = gp.allocate_power(
        KARATE, POSITIONS, budget=200, method=method, channels=3, noise=0.5, rate=2, fading=1.5
    )
    source, target, power, outage = columns(table, "source", "target", "power", "outage")
    needed_gain = (
        0.5 * 3 * ((POSITIONS[source] - POSITIONS[target]) ** 2).sum(axis=1) / np.maximum(power, 1e-200)
    )
    assert outage == pytest.approx(stats.gamma.cdf(needed_gain, 3, scale=1 / 1.5))
    assert power.sum() == pytest.approx(200, rel=1e-12)
    assert method != "equal" or power == pytest.approx(200 / 78)


@pytest.mark.parametrize(("channels", "relative_budget"), [(1, 0.7), (1, 5), (4, 0.5)])
def test_the_closed_form_agrees_with_a_general_solver(channels, relative_budget):
    table = first_order(relative_budget=relative_budget, channels=channels)
    cost, area = costs(table), table["length"].to_numpy() ** 2
    found = optimize.minimize(
        lambda t: cost @ special.gammainc(channels, 1 / t),
        np.full(78, relative_budget),
        jac=lambda t: -cost * stats.gamma.pdf(1 / t, channels) / t**2,
        bounds=optimize.Bounds(1 / (channels + 1)),
        constraints=optimize.LinearConstraint(area, ub=relative_budget * area.sum()),
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 500},
    )
    assert cost @ table["outage"].to_numpy() == pytest.approx(found.fun, rel=1e-4)
    assert cost @ table["outage"].to_numpy() <= found.fun + 1e-10
    assert float(table.schema.metadata[b"optimality_gap"]) < 1e-9


@pytest.mark.parametrize(
    "limits",
    [
        {"max_power": 1.2},
        {"max_outage": 0.5},
        {"node_budget": 9.0},
        {"node_budget": 9.0, "max_power": 2, "max_outage": 0.8},
    ],
)
def test_limits_agree_with_a_linear_programme_of_tangents(limits):
    table = first_order(budget=70, **limits)
    source, target, length, power, outage = columns(table, "source", "target", "length", "power", "outage")
    cost, t, loss = costs(table), cp.Variable(78), cp.Variable(78)
    spent = cp.multiply(length**2, t)
    touching = np.eye(34)[source] + np.eye(34)[target]
    rules = [
        loss >= 1 - np.exp(-1 / at) - np.exp(-1 / at) / at**2 * (t - at) for at in np.geomspace(0.5, 500, 150)
    ]
    rules += [t >= max(0.5, -1 / np.log1p(-limits.get("max_outage", 0.99))), cp.sum(spent) <= 70]
    rules += [spent <= limits.get("max_power", 70), touching.T @ spent <= limits.get("node_budget", 70)]
    bound = cp.Problem(cp.Minimize(cost @ loss), rules).solve(cp.HIGHS)
    assert bound - 1e-7 <= cost @ outage <= bound * 1.001
    assert cost @ outage > cost @ first_order(budget=70)["outage"].to_numpy() * 1.001
    assert float(table.schema.metadata[b"optimality_gap"]) <= 1e-6
    assert power.sum() <= 70 * (1 + 1e-12)


@pytest.mark.parametrize("method", ["safe", "first-order", "equal"])
def test_every_method_keeps_every_limit(method):
    budgets = {node: 9.0 + node % 3 for node in range(34)}
    table = gp.allocate_power(
        KARATE, POSITIONS, budget=70, method=method, node_budget=budgets, max_power=2, max_outage=0.8
    )
    assert (at_nodes(table) <= np.array(list(budgets.values())) * (1 + 1e-12)).all()
    assert table["power"].to_numpy().max() <= 2
    assert table["outage"].to_numpy().max() <= 0.8 + 1e-12
    assert 55 < table["power"].to_numpy().sum() <= 70 * (1 + 1e-12)


@pytest.mark.parametrize("method", ["safe", "first-order", "equal"])
@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("budget", {}),
        ("budget", {"max_outage": 0.1, "channels": 2}),
        ("relative_budget", {"channels": 2}),
        ("node_budget", {"budget": 50}),
        ("max_power", {"budget": 50}),
    ],
)
def test_the_least_feasible_value_that_an_error_states_is_just_feasible(method, name, others):
    def allocate(value):
        return gp.allocate_power(KARATE, POSITIONS, method=method, **others, **{name: value})

    with pytest.raises(gp.InputError, match="infeasible") as error:
        allocate(0.01)
    least = float(re.findall(r"(?:is|least) (\d[\d.]*)", str(error.value))[-1])
    assert np.isfinite(allocate(least)["power"].to_numpy()).all()
    with pytest.raises(gp.InputError, match="infeasible"):
        allocate(least * 0.9999)


def test_a_repeated_lambda2_treats_symmetric_links_alike():
    for graph in (nx.cycle_graph(20), nx.complete_graph(7), nx.petersen_graph()):
        nx.set_edge_attributes(graph, 2.0, "length")
        table = first_order(graph, None, length="length", budget=1000)
        assert table["power"].to_numpy() == pytest.approx(1000 / len(table), rel=1e-6)


@pytest.mark.parametrize("method", ["safe", "first-order"])
def test_a_link_of_length_zero_needs_no_power_and_never_fails(method):
    table = gp.allocate_power(nx.path_graph(3), np.array([[0, 0], [0, 0], [1, 0]]), budget=2, method=method)
    assert table["power"].to_pylist() == pytest.approx([0, 2])
    assert table["outage"].to_pylist() == pytest.approx([0, 1 - np.exp(-0.5)])
    nowhere = gp.allocate_power(nx.cycle_graph(4), np.zeros((4, 2)), budget=2, method=method)
    assert nowhere["power"].to_pylist() == nowhere["outage"].to_pylist() == [0] * 4


def test_components_share_the_budget_by_their_links_and_are_then_on_their_own():
    both = nx.disjoint_union(KARATE.subgraph(range(34)), nx.path_graph(3))
    whole = first_order(
        nx.union(KARATE, both.subgraph([34, 35, 36])), np.r_[POSITIONS, POSITIONS[:3]], budget=160
    )
    assert whole["component"].to_pylist() == [0] * 78 + [1] * 2
    assert whole["power"].to_numpy()[:78] == pytest.approx(
        first_order(budget=156)["power"].to_numpy(), rel=1e-6
    )
    assert whole["power"].to_numpy()[78:].sum() == pytest.approx(4)


def test_parallel_circuits_are_links_with_their_own_lengths_and_limits():
    rows = {
        "source": ["b", "a", "b"],
        "target": ["a", "b", "c"],
        "km": [1.0, 2.0, 1.0],
        "cap": [1.0, 50.0, 50.0],
    }
    table = first_order(pa.table(rows), None, length="km", max_power="cap", budget=20)
    assert table["length"].to_pylist() == [1, 2, 1]
    assert table["power"][0].as_py() == pytest.approx(1)
    assert table["power"].to_numpy().sum() == pytest.approx(20)


def test_a_radius_makes_the_links():
    table = first_order(None, POSITIONS, radius=0.3, budget=50)
    expected = nx.random_geometric_graph(34, 0.3, pos=dict(enumerate(POSITIONS)))
    assert {frozenset(ends) for ends in zip(*columns(table, "source", "target"), strict=True)} == set(
        map(frozenset, expected.edges)
    )
    assert first_order(expected, None, budget=50)["power"].to_pylist() == pytest.approx(
        table["power"].to_pylist()
    )


def test_only_linked_nodes_need_a_position():
    graph = nx.path_graph(["a", "b"])
    graph.add_node("alone")
    assert len(gp.allocate_power(graph, {"a": (0, 0), "b": (0, 1)}, budget=1)) == 1
    with pytest.raises(gp.InputError, match="'b'"):
        gp.allocate_power(graph, {"a": (0, 0), "alone": (0, 1)}, budget=1)


def test_the_least_power_for_a_predicted_loss_has_a_closed_form_on_one_link():
    table = first_order(nx.path_graph(2), np.array([[0, 0], [3, 0]]), target_loss=0.1, criterion="predicted")
    assert table["power"][0].as_py() == pytest.approx(-9 / np.log(0.9), rel=1e-6)
    assert table["outage"][0].as_py() <= 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one"),
        ({"budget": 50, "target_loss": 0.1}, "exactly one"),
        ({"budget": float("nan")}, "budget"),
        ({"budget": -1}, "least feasible"),
        ({"budget": 1e200}, "out of range"),
        ({"budget": 50, "method": "save"}, "did you mean 'safe'"),
        ({"budget": 50, "channels": 1.5}, "channels"),
        ({"budget": 50, "noise": 0}, "noise"),
        ({"budget": 50, "rate": 5000}, "out of range"),
        ({"budget": 50, "max_outage": 2}, "max_outage"),
        ({"budget": 50, "radius": 1}, "not both"),
        ({"budget": 50, "criterion": "predicted"}, "applies to target_loss"),
        ({"budget": 50, "max_power": np.ones(78)}, "edge column, not ndarray$"),
        ({"target_loss": 1}, "target_loss"),
        ({"target_loss": 1e-9}, "cannot confirm"),
        ({"target_loss": 0.01, "max_power": 1, "method": "equal"}, "no budget meets"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(gp.InputError, match=message):
        gp.allocate_power(KARATE, POSITIONS, **options)


def test_a_misspelt_option_of_the_comparison_is_named():
    with pytest.raises(gp.InputError, match="did you mean 'channels'"):
        gp.compare_allocations(KARATE, POSITIONS, budget=50, chanels=2)


def test_bad_networks_are_named():
    with pytest.raises(gp.InputError, match="no lengths"):
        gp.allocate_power(KARATE, budget=50)
    with pytest.raises(gp.InputError, match="from 1 to 2 has the length -1"):
        gp.allocate_power(
            pa.table({"source": [0, 1], "target": [1, 2], "km": [1, -1]}), length="km", budget=5
        )
    with pytest.raises(gp.InputError, match="within the radius"):
        gp.allocate_power(None, POSITIONS, radius=1e-9, budget=5)
