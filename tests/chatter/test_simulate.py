import math
import tracemalloc
import zlib

import numpy as np
import pytest
from scipy import stats

import graphpert as gp
from graphpert import ChatterModel
from graphpert.chatter import simulate
from graphpert.chatter.simulate import draw_graph, is_dense, simulate_counts
from graphpert.chatter.variates import (
    GENERATOR_WORDS,
    fill_dirichlet,
    fill_exponential,
    fill_gamma,
    seed_generators,
)


def generators(index=0):
    state = np.empty(GENERATOR_WORDS, np.uint64)
    seed_generators(state, 5, index)
    return state


def dirichlet(*parameters):
    out = np.empty((len(parameters), 1 << 16), np.float32)
    fill_dirichlet(generators(), np.array(parameters, float), out)
    return out.astype(float)


@pytest.fixture(params=[True, False], ids=["dense", "sparse"])
def each_sampler(request, monkeypatch):
    monkeypatch.setattr(simulate, "is_dense", lambda model: request.param)


def test_exponential_draws():
    draws = np.empty(1 << 19, np.float32)
    fill_exponential(generators(), draws)
    assert stats.kstest(draws, "expon").pvalue > 0.001


@pytest.mark.parametrize("shape", [1, 1.3, 4, 60, 1e6])
def test_gamma_draws(shape):
    draws = np.empty(1 << 18, np.float32)
    fill_gamma(generators(), float(shape), 1.0, draws)
    assert stats.kstest(draws.astype(float), stats.gamma(shape).cdf).pvalue > 0.001


@pytest.mark.parametrize("parameters", [(60, 20, 20), (3, 0.5, 0.3), (0.6, 0.4, 0.7)])
def test_dirichlet_draws_have_beta_margins(parameters):
    for shape, draws in zip(parameters, dirichlet(*parameters), strict=True):
        assert stats.kstest(draws, stats.beta(shape, sum(parameters) - shape).cdf).pvalue > 0.001


@pytest.mark.parametrize("size", [1e-4, 1e-60, 5e-324, 1e200])
def test_extreme_parameters_give_finite_latents_that_sum_to_one(size):
    latents = dirichlet(size, size, 2 * size)
    np.testing.assert_allclose(latents.sum(axis=0), 1, atol=1e-6)
    np.testing.assert_allclose(latents.mean(axis=1), [0.25, 0.25, 0.5], atol=0.01)


def test_zero_parameters_give_exactly_zero():
    latents = dirichlet(0.09, 0.085, 0, 0, 0)
    assert not latents[2:].any()
    np.testing.assert_allclose(latents.sum(axis=0), 1, atol=1e-6)
    assert latents[0].mean() == pytest.approx(0.09 / 0.175, abs=0.01)


@pytest.mark.usefixtures("each_sampler")
def test_impossible_colours_never_appear():
    size = simulate_counts(ChatterModel(40, (0.09, 0.085, 0, 0, 0)), 1, 0, 200).size
    assert size[:, 0].all()
    assert not size[:, 1:].any()


def test_no_two_replicates_share_a_stream():
    sizes = simulate_counts(
        ChatterModel(22, (1 / 20,) * 20, kind="kidney-egg"), 1, 0, 200_000, triangles=False
    ).size
    assert len(np.unique(sizes.astype(np.uint8).view("V20"))) == 200_000


@pytest.mark.usefixtures("each_sampler")
@pytest.mark.parametrize("model", [ChatterModel(70, (6, 1, 3)), ChatterModel(70, (0.2, 0.3), kind="fixed")])
def test_a_replicate_does_not_depend_on_the_others(model):
    many = simulate_counts(model, 3, 0, 200).triangles
    np.testing.assert_array_equal(simulate_counts(model, 3, 0, 20).triangles, many[:20])
    np.testing.assert_array_equal(simulate_counts(model, 3, 137, 140).triangles, many[137:140])


@pytest.mark.usefixtures("each_sampler")
def test_running_out_of_room_changes_no_draw(monkeypatch):
    model = ChatterModel(300, (1, 1, 1))
    expected = simulate_counts(model, 1, 0, 5).triangles
    monkeypatch.setattr(ChatterModel, "expected_edges", 0)
    np.testing.assert_array_equal(simulate_counts(model, 1, 0, 5).triangles, expected)


def test_draws_are_the_same_on_every_machine():
    models = [ChatterModel(100, (60, 20, 20), (4, 0.5, 4), 10), ChatterModel(3000, (14, 0.5, 0.5))]
    counts = np.array([simulate_counts(model, 1, 0, 50).triangles for model in models], "<i8")
    assert zlib.crc32(counts.tobytes()) == 2116378536


@pytest.mark.usefixtures("each_sampler")
@pytest.mark.parametrize("kind", ["fixed", "kidney-egg"])
def test_certain_edges(kind):
    counts = simulate_counts(ChatterModel(5, (1,), kind=kind), 1, 0, 1000)
    assert set(counts.size.ravel()) == set(counts.triangles.ravel()) == {10}
    assert not simulate_counts(ChatterModel(50, (0, 0), kind=kind), 1, 0, 10).size.any()


@pytest.mark.usefixtures("each_sampler")
@pytest.mark.parametrize("kind", ["fixed", "kidney-egg"])
def test_each_pair_has_its_own_chance(kind):
    model, draws = ChatterModel(36, (0.1, 0.3), (0.7, 0.2), 6, kind), 600
    seen = np.zeros((36, 36, 2))
    for index in range(draws):
        graph = draw_graph(model, 2, index)
        seen[graph.source, graph.target, graph.color] += 1
    own = np.array([model.null] * 30 + [model.alternative] * 6)
    low, high = np.triu_indices(36, 1)
    chance = own[low] * own[high] if kind == "fixed" else own[np.where(low >= 30, high, 0)]
    z = (seen[low, high] - draws * chance) / np.sqrt(draws * chance * (1 - chance))
    assert np.abs(z).max() < 5
    assert z.std() == pytest.approx(1, abs=0.08)


def test_more_pairs_than_32_bits_hold():
    p = 6 / 92_684
    model = ChatterModel(92_684, (0.0,), (p,), 46_342, "kidney-egg")
    sizes = simulate_counts(model, 1, 0, 400, triangles=False).size.reshape(-1, 2).sum(axis=1)
    assert sizes.mean() == pytest.approx(139_023, abs=4 * 373 / math.sqrt(200))
    assert sizes.std() == pytest.approx(373, rel=0.2)


def test_a_million_sparse_vertices_take_memory_in_proportion():
    model = ChatterModel(10**6, (99_800, 100, 100))
    assert not is_dense(model)
    simulate_counts(ChatterModel(3, (1, 1)), 1, 0, 1)
    tracemalloc.start()
    size = simulate_counts(model, 1, 0, 1, scan_weights=[1, 1]).size
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size.sum() == pytest.approx(10**6, rel=0.005)
    assert peak < simulate.simulation_cost(model).memory < 250e6


def test_a_million_dense_vertices_are_refused_with_the_estimate():
    with pytest.raises(gp.InputError, match=r"needs about [\d.]+ [GT]B"):
        gp.chatter_graph(ChatterModel(10**6, (60, 20, 20)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"null": (1.5,), "kind": "kidney-egg"}, "at most 1"),
        ({"null": (0.6, 0.6), "kind": "fixed"}, "at most 1"),
        ({"null": (1, -1)}, "not negative"),
        ({"null": (1, math.nan)}, "finite"),
        ({"null": (0, 0)}, "not all 0"),
        ({"null": (1,)}, "no edge"),
        ({"null": (1, 1), "m": 2}, "alternative needs"),
        ({"null": (1, 1), "alternative": (1, 1, 1)}, "alternative has 3"),
        ({"null": (1, 1), "alternative": (1, 1), "m": 6}, "m must be"),
        ({"null": (1, 1), "kind": "kidney_egg"}, "did you mean 'kidney-egg'"),
    ],
)
def test_bad_models_are_refused(arguments, message):
    with pytest.raises(gp.InputError, match=message):
        ChatterModel(5, **arguments)
