import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from graphpert.chatter.pvalues import combine, tail_counts


def combined(observed, draws, batches=1):
    return combine(np.array(observed, float), np.array_split(np.array(draws, float), batches).__iter__)


def test_above_all_99_draws():
    assert combined([100], np.arange(99)[:, None]).pvalue == 0.01


def test_many_statistics_can_still_give_the_least_p_value():
    draws = np.random.default_rng(0).poisson(np.geomspace(0.01, 50, 200), (99, 200))
    result = combined(np.append(draws.min(axis=0)[:-1], 500), draws)
    assert (result.pvalue, result.leading) == (0.01, 199)


def test_every_draw_equal():
    assert combined([3, 0], [[3, 0]] * 99).pvalue == 1


def test_rounding_is_a_tie():
    first, second = np.array([[1, 1, 0], [0, 0, 1]]) @ [0.1, 0.2, 0.3]
    assert first != second
    assert combined([first], [[second]] * 9).pvalue == 1
    assert combined([first], [[second]] * 4 + [[0]] * 5).pvalue == 0.5
    assert tail_counts([first, 0.31], [second, 0.2]).tolist() == [1, 0]


@given(
    arrays(
        float, st.tuples(st.integers(2, 14), st.integers(1, 4)), elements=st.integers(0, 6), fill=st.nothing()
    )
)
def test_p_values_are_valid_over_exchangeable_rows(rows):
    results = [combined(rows[i], np.delete(rows, i, axis=0), min(2, len(rows) - 1)) for i in range(len(rows))]
    pvalues = np.array([result.pvalue for result in results])
    assert pvalues == pytest.approx((pvalues <= pvalues[:, None]).mean(axis=1))
    for row, result in zip(rows, results, strict=True):
        assert result.pvalues == pytest.approx((rows >= row).mean(axis=0))
        assert result.pvalues[result.leading] == result.pvalues.min()
