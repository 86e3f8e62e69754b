import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphpert.chatter.dispersion import degree_shapes, fit_population


def split_by_definition(degree):
    n, roots, gains = len(degree), np.sqrt(degree + 3 / 8), [-np.log(len(degree)) - 1]
    for level in np.unique(degree):
        busy = degree >= level
        if (k := busy.sum()) <= n / 2:
            within = (k * roots[busy].var() + (n - k) * roots[~busy].var()) / n
            entropy = k * np.log(n / k) + (n - k) * np.log(n / (n - k))
            gains.append(n / 2 * np.log1p((roots.var() - within) / max(within, 0.25)) - entropy)
    return max(gains)


@given(st.integers(0, 1000), st.integers(0, 30))
def test_split_follows_its_definition_and_counts_unlisted_vertices(seed, unlisted):
    random = np.random.default_rng(seed)
    degrees = random.binomial(25, random.beta(0.5, 2, (60, 2))).astype(np.int32)
    every = np.pad(degrees, ((0, unlisted), (0, 0)))
    split, _ = degree_shapes(60 + unlisted, degrees[None])
    assert split[0] == pytest.approx([split_by_definition(layer) for layer in (every.sum(axis=1), *every.T)])


def test_a_populations_own_moments_give_its_parameters_and_no_spread():
    n, parameters = 500, np.array([1.0, 3.0])  # and 6 for no edge
    mean, square = parameters / 10, parameters * (parameters + 1) / 110
    ends = n * (n - 1) * mean**2
    fitted, dispersion, spread = fit_population(n, ends, ends + n * (n - 1) * (n - 2) * square * mean**2)
    assert [*fitted, dispersion, *spread] == pytest.approx([0.1, 0.3, 1 / 11, 0, 0], abs=1e-9)


def test_a_draw_without_edges_has_finite_statistics():
    assert np.isfinite(np.hstack(degree_shapes(5, np.zeros((1, 5, 2), np.int32)))).all()
