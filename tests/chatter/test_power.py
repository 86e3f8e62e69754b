import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from graphpert.chatter.power import PowerEstimator


def estimate(null, chatter, alpha=0.05, batch=30_000):
    estimator = PowerEstimator(alpha)
    for first in range(0, len(null), batch):
        estimator.add(*(np.array(values[first : first + batch], float) for values in (null, chatter)))
    (power,), (error,) = estimator.estimate(np.array([alpha]))
    return power, error


def by_definition(null, chatter, alpha):
    ordered = np.sort(null)
    below, through = ordered.searchsorted(chatter), ordered.searchsorted(chatter, "right")
    return np.clip((alpha * (len(null) + 1) - (len(null) - through)) / (1 + through - below), 0, 1).mean()


@given(st.lists(st.integers(0, 5), min_size=2, max_size=30), st.floats(0.001, 0.999))
def test_the_level_is_exact_for_any_number_of_draws_and_ties(values, alpha):
    # Under the null each of the values is as likely as any other to be the tested one.
    chances = [estimate(values[:i] + values[i + 1 :], [value], alpha)[0] for i, value in enumerate(values)]
    assert np.mean(chances) == pytest.approx(alpha)


def test_a_constant_statistic_has_the_level_as_its_power():
    assert estimate([3] * 100, [3] * 100)[0] == pytest.approx(0.05)


def test_sums_that_differ_by_rounding_are_tied():
    weights = np.array([0.1, 0.2, 0.3])
    first, second = weights @ [1, 1, 0], weights @ [0, 0, 1]
    assert first != second
    assert estimate([second] * 99, [first] * 99)[0] == pytest.approx(0.05)


@pytest.mark.parametrize("alpha", [1e-5, 0.05, 0.9999])
@pytest.mark.parametrize("step", [1e-9, 0.01, 3])
def test_one_pass_gives_the_power_from_all_the_values(alpha, step):
    null, chatter = np.round(np.random.default_rng(1).normal([[0], [2]], 1, (2, 300_000)) / step)
    power, error = estimate(null, chatter, alpha)
    assert power == pytest.approx(by_definition(null, chatter, alpha), abs=1e-12)
    assert error == pytest.approx(estimate(null, chatter, alpha, batch=300_000)[1], rel=1e-6)


def test_few_values_are_kept():
    rng, estimator = np.random.default_rng(1), PowerEstimator(0.05)
    for _ in range(60):
        estimator.add(*rng.normal([[0], [2]], 1, (2, 50_000)))
    power, error = estimator.estimate(np.array([0.05]))
    assert power == pytest.approx(stats.norm.sf(stats.norm.isf(0.05) - 2), abs=4 * error[0])
    assert len(estimator._null.values) + len(estimator._chatter.values) < 60_000


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shift: rng.normal(2 * shift, 1, 2000),
        lambda rng, shift: rng.poisson(3 + 4 * shift, 2000),
        lambda rng, shift: rng.poisson(0.02 + shift, 2000),
    ],
)
def test_the_standard_error_includes_the_noise_of_the_critical_value(draw):
    rng = np.random.default_rng(2)
    powers, errors = np.array([estimate(draw(rng, 0), draw(rng, 1)) for _ in range(500)]).T
    assert errors.mean() == pytest.approx(powers.std(), rel=0.12)
