import itertools
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import graphpert as gp
from graphpert import ChatterModel
from graphpert.chatter import design, moments, simulate
from graphpert.chatter.power import PowerEstimator
from graphpert.chatter.simulate import simulate_counts

MAIN = ChatterModel(100, (60, 20, 20), (40, 20, 40), 10)
TANG = ChatterModel(100, (0.10, 0.30), (0.25, 0.40), 9, "fixed")


def chance_of(model, colored_pairs):
    """That all these pairs have these colours, from the Dirichlet's moments."""
    if len(dict(colored_pairs)) < len(colored_pairs):
        return 0.0
    own = [np.array(model.alternative if v >= model.n - model.m else model.null) for v in range(model.n)]
    if model.kind == "kidney-egg":
        return math.prod(own[low][color] for (low, _), color in colored_pairs)
    powers = Counter((v, color) for pair, color in colored_pairs for v in pair)
    if model.kind == "fixed":
        return math.prod(own[v][color] ** power for (v, color), power in powers.items())
    degrees = Counter(v for pair, _ in colored_pairs for v in pair)
    above = math.prod(special.poch(own[v][color + 1], power) for (v, color), power in powers.items())
    return above / math.prod(special.poch(own[v].sum(), degree) for v, degree in degrees.items())


def by_brute_force(model):
    colors = range(model.n_colors)
    classes = [*itertools.combinations(colors, 1), *itertools.combinations_with_replacement(colors, 3)]
    cliques = [
        (
            classes.index(tuple(sorted(painted))),
            frozenset(zip(itertools.combinations(vertices, 2), painted, strict=True)),
        )
        for q in (2, 3)
        for vertices in itertools.combinations(range(model.n), q)
        for painted in itertools.product(colors, repeat=math.comb(q, 2))
    ]
    mean, product = np.zeros(len(classes)), np.zeros((len(classes),) * 2)
    for row, first in cliques:
        mean[row] += chance_of(model, first)
        for column, second in cliques:
            product[row, column] += chance_of(model, first | second)
    return mean, product - np.outer(mean, mean)


def test_the_closed_forms():
    exact, weights = gp.count_moments(ChatterModel(20, (6, 1, 3))), np.array([1, 0.5])
    assert weights @ exact.mean[:2] == pytest.approx(10.45)
    assert weights @ exact.covariance[:2, :2] @ weights == pytest.approx(8.5383, abs=5e-5)
    second = (np.outer([1, 3], [1, 3]) + np.diag([1, 3])) / 110
    assert exact.mean[2:].sum() == pytest.approx(math.comb(20, 3) * np.trace(second @ second @ second))


@pytest.mark.parametrize(
    "model",
    [
        ChatterModel(5, (2, 0.7, 1.5), (0.4, 3, 0.2), 2),
        ChatterModel(4, (2, 0.7, 1.5, 0), (0.4, 3, 0.2, 1), 3),
        ChatterModel(5, (0.1, 0.3), (0.5, 0.4), 3, "fixed"),
        ChatterModel(5, (0.1, 0.3), (0.5, 0.4), 3, "kidney-egg"),
        ChatterModel(2, (1, 2), (2, 1), 1),
    ],
)
def test_moments_match_a_sum_over_all_pairs_of_cliques(model):
    mean, covariance = by_brute_force(model)
    exact = gp.count_moments(model)
    np.testing.assert_allclose(exact.mean, mean, atol=1e-12)
    np.testing.assert_allclose(exact.covariance, covariance, atol=1e-11)
    sizes = slice(model.n_colors)
    np.testing.assert_allclose(
        gp.count_moments(model, triangles=False).covariance, covariance[sizes, sizes], atol=1e-11
    )


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize(
    "model",
    [
        MAIN,
        ChatterModel(40, (2, 0.5, 0.3, 1), (0.1, 0.1, 0.4, 0.1), 7),
        ChatterModel(40, (0.1, 0.3), (0.8, 0.2), 9, "fixed"),
        ChatterModel(70, (0.05, 0.1), (0.6, 0.4), 12, "kidney-egg"),
    ],
)
def test_both_samplers_have_the_exact_moments(model, dense, monkeypatch):
    monkeypatch.setattr(simulate, "is_dense", lambda model: dense)
    exact, draws = gp.count_moments(model), 30_000
    centred = np.hstack(simulate_counts(model, 1, 0, draws)[:2]) - exact.mean
    assert np.abs(centred.mean(axis=0) / centred.std(axis=0)).max() < 4.5 / math.sqrt(draws)
    products = centred[:, :, None] * centred[:, None] - exact.covariance
    assert np.abs(products.mean(axis=0) / products.std(axis=0)).max() < 5 / math.sqrt(draws)


def test_the_published_angle():
    first, second = gp.best_weights(TANG, history=10)
    assert math.atan2(second, first) == pytest.approx(0.24, abs=0.005)
    assert gp.approximate_power(TANG, history=10) == pytest.approx(0.68, abs=0.02)


@pytest.mark.parametrize("statistic", ["size", "triangles", "joint"])
@pytest.mark.parametrize("model", [MAIN, ChatterModel(200, (0.01, 0.01), (0.3, 0.1), 8, "kidney-egg")])
def test_best_weights_beat_their_neighbours_and_have_about_the_predicted_power(model, statistic):
    best, counts = gp.best_weights(model, statistic=statistic), design.fused_counts(statistic, 2)
    both = [
        simulate_counts(each, key, 0, 10_000) for key, each in enumerate((model.without_chatter(), model))
    ]

    def power(weights):
        estimator = PowerEstimator(0.05)
        estimator.add(*(np.hstack(each[:2])[:, counts] @ weights for each in both))
        return estimator.estimate(np.array([0.05]))[0][0]

    rivals = [np.ones(len(best)), *(best + np.random.default_rng(0).normal(0, 0.2, (20, len(best))))]
    assert power(best) > max(map(power, rivals)) - 0.01
    assert gp.approximate_power(model, statistic=statistic) == pytest.approx(power(best), abs=0.035)


def test_chatter_that_changes_only_the_spread():
    model = ChatterModel(60, (60, 10, 30), (0.6, 0.1, 0.3), 20)
    assert gp.approximate_power(model) > gp.approximate_power(model, weights="equal") > 0.1


def test_a_colour_that_only_chatterers_use():
    assert gp.best_weights(ChatterModel(50, (0.2, 0), (0.2, 0.1), 10, "kidney-egg")) == pytest.approx(
        [0, 1], abs=0.01
    )


@pytest.mark.parametrize("null", [(0.2, 0.1), (1, 0), (0, 0), (0.5, 0.5)])
@pytest.mark.parametrize("statistic", ["size", "joint"])
def test_without_chatter_the_power_is_the_level(null, statistic):
    model = ChatterModel(30, null, null, 5, "kidney-egg")
    assert set(gp.best_weights(model, statistic=statistic)) == {1}
    assert gp.approximate_power(model, statistic=statistic, alpha=0.1) == pytest.approx(0.1)


parameters = st.lists(st.sampled_from([0, 1e-4, 0.3, 2, 50, 1e9]), min_size=3, max_size=3).filter(any)


@given(st.sampled_from([2, 3, 30, 10**6]), parameters, parameters, st.sampled_from([0, 2, 10]))
def test_any_model_has_finite_weights_and_a_power(n, null, alternative, history):
    model = ChatterModel(n, null, alternative, min(n, 5))
    for statistic in ("size", "triangles", "joint"):
        assert np.abs(gp.best_weights(model, statistic=statistic)).max() == 1
        assert 0 <= gp.approximate_power(model, statistic=statistic, history=history) <= 1


def test_many_colours_need_no_whole_matrix(monkeypatch):
    model = ChatterModel(300, (30, *range(1, 8)), (20, 6, *range(2, 7), 4), 6)
    whole = gp.approximate_power(model, statistic="triangles")
    monkeypatch.setattr(moments, "_MOST_COUNTS_FOR_MATRIX", 0)
    assert gp.approximate_power(model, statistic="triangles") == pytest.approx(whole, abs=0.005)


def test_the_smallest_detectable_group():
    assert gp.smallest_detectable(MAIN) == 10
    m = gp.smallest_detectable(MAIN, power=0.9, weights="equal")
    before, at = (gp.approximate_power(replace(MAIN, m=each), weights="equal") for each in (m - 1, m))
    assert before < 0.9 <= at
    assert gp.smallest_detectable(replace(MAIN, alternative=(60, 20, 20.1))) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"statistic": "triangle"}, "did you mean 'triangles'"),
        ({"weights": [1, 2, 3]}, "needs 2 finite weights"),
        ({"weights": "given"}, "'equal', 'best'"),
        ({"alpha": 1}, "alpha"),
        ({"history": 1}, "history"),
        ({"power": 1}, "power"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(gp.InputError, match=message):
        gp.smallest_detectable(MAIN, **options)
