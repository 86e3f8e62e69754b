import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphpert.estimates import Moments, order_statistics, quantiles


def scan_of(values, size=50):
    return lambda: (values[i : i + size] for i in range(0, len(values), size))


@given(st.integers(0, 999), st.integers(1, 90))
def test_moments_merge_to_numpys(seed, size):
    values = 1e6 + np.random.default_rng(seed).normal(size=(200, 3))
    values[::7, 1] = np.nan
    merged = sum(map(Moments.of, scan_of(values, size)()), Moments())
    assert merged.mean == pytest.approx(np.nanmean(values, axis=0), rel=1e-13)
    assert merged.variance == pytest.approx(np.nanvar(values, axis=0, ddof=1), rel=1e-7)


def test_too_few_values_give_no_number():
    assert np.isnan(Moments().mean)
    assert np.isnan(Moments.of([2.0]).standard_error)
    assert np.isnan(quantiles(list, [0.5])).all()


@pytest.mark.parametrize("arrange", [np.asarray, np.sort, np.round, lambda v: -np.sort(v), np.zeros_like])
@given(seed=st.integers(0, 999), held=st.sampled_from([1, 200, 10**6]))
def test_order_statistics_are_exact_in_any_memory(arrange, seed, held):
    rng = np.random.default_rng(seed)
    values = np.column_stack([arrange(rng.normal(size=1500)) for _ in range(2)])
    ranks = [0, 1499, *rng.integers(1500, size=3)]
    assert (order_statistics(scan_of(values), ranks, held=held) == np.sort(values, axis=0)[ranks]).all()


def test_quantile_errors_match_the_asymptotic_formula():
    values = np.random.default_rng(1).normal(size=200_000)
    found, errors = quantiles(scan_of(values, 9999), [0.05, 0.5])
    assert (found == np.quantile(values, [0.05, 0.5], method="inverted_cdf")).all()
    assert errors[1] == pytest.approx(np.sqrt(np.pi / 2 / len(values)), rel=0.15)


def test_a_constant_has_no_error():
    merged = Moments.of([0.1] * 7) + Moments.of([0.1] * 3)
    assert (merged.mean, merged.standard_error) == (0.1, 0)
