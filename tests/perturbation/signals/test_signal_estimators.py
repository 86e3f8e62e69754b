import itertools

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

from graphpert.errors import InputError
from graphpert.graph import models
from graphpert.graph.read import read_graph
from graphpert.perturbation.signals import model as signal_model
from graphpert.perturbation.signals.bands import read_uncertain
from graphpert.perturbation.signals.consensus import robust_clustering
from graphpert.perturbation.signals.estimators import recover_signals, robust_filter, track_signals
from graphpert.perturbation.signals.fourier import fourier_change, graph_fourier
from graphpert.perturbation.signals.kalman import kalman
from graphpert.perturbation.signals.trials import compare_estimators, gains

GRAPH = nx.random_geometric_graph(30, 0.4, seed=4)
RANDOM = np.random.default_rng(0)
SIGNALS = RANDOM.normal(size=(30, 4))
SAMPLES = np.where(RANDOM.random((30, 4)) < 0.4, np.nan, SIGNALS)
FRAGILE = list(GRAPH.edges)[::25][:3]
TABLE = pa.Table.from_pylist(
    [{"source": a, "target": b, "risk": 0.5 * ((a, b) in FRAGILE)} for a, b in GRAPH.edges]
)


def eigenpairs(deleted=(), graph=GRAPH):
    left = nx.restricted_view(graph, [], deleted)
    return np.linalg.eigh(nx.laplacian_matrix(left, range(len(graph))).toarray())


def drawn_failures(draws):
    """The edges that each fitting draw deletes."""
    network = read_uncertain(TABLE, "risk", 0)
    edges = np.column_stack((network.graph.source, network.graph.target))
    return [list(map(tuple, edges[~network.survivors("fit", index)])) for index in range(draws)]


def projector(deleted, k):
    vectors = eigenpairs(deleted)[1][:, :k]
    return vectors @ vectors.T


def conditional_mean(covariance, samples, noise):
    seen = ~np.isnan(samples)
    return covariance[:, seen] @ np.linalg.solve(
        covariance[seen][:, seen] + noise * np.eye(seen.sum()), samples[seen]
    )


def test_the_transform_keeps_energy_and_inverts():
    whole, low = graph_fourier(GRAPH, SIGNALS), graph_fourier(GRAPH, SIGNALS, k=5)
    assert np.abs(low.coefficients) == pytest.approx(np.abs(eigenpairs()[1].T @ SIGNALS)[:5])
    assert whole.vectors @ whole.coefficients == pytest.approx(SIGNALS)
    assert low.remainder == pytest.approx(np.square(whole.coefficients[5:]).sum(axis=0))


def test_a_table_of_signals_is_matched_by_node():
    table = pa.table({"node": ["c", "a", "b"], "heat": [3.0, 1.0, 2.0]})
    found = graph_fourier([("a", "b"), ("b", "c")], table)
    assert np.abs(found.coefficients[:, 0]) == pytest.approx([6 / 3**0.5, 2**0.5, 0])
    with pytest.raises(InputError, match="'heat' has no value at node 'b'"):
        graph_fourier([("a", "b"), ("b", "c")], table.slice(0, 2))


def test_the_change_of_a_spectrum_is_exact_and_first_order_leaves_the_square():
    exact = fourier_change(GRAPH, SIGNALS, deleted=FRAGILE, k=6).exact_coefficients
    assert np.abs(exact) == pytest.approx(np.abs(eigenpairs(FRAGILE)[1].T @ SIGNALS)[:6])
    misses = []
    for step in (1e-3, 1e-4):
        found = fourier_change(GRAPH, SIGNALS, reweighted=[(*edge, 1 - step) for edge in FRAGILE], k=6)
        misses.append(np.abs(found.first_order_coefficients - found.exact_coefficients).max())
    assert misses[0] / misses[1] == pytest.approx(100, rel=0.05)


def test_the_robust_mask_is_the_diagonal_of_the_expected_filter():
    def heat(deleted):
        values, vectors = eigenpairs(deleted)
        return (vectors * np.exp(-values)) @ vectors.T

    values, vectors = eigenpairs()
    outcomes = [edges for count in range(4) for edges in itertools.combinations(FRAGILE, count)]
    expected = np.diag(vectors.T @ np.mean([heat(edges) for edges in outcomes], axis=0) @ vectors)
    found = robust_filter(
        TABLE, "risk", bandwidth=30, response=lambda frequency: np.exp(-frequency), draws=300
    )
    assert found.nominal_mask == pytest.approx(np.exp(-values))
    assert np.abs(found.robust_mask - expected).max() < 0.2 * np.abs(found.nominal_mask - expected).max()
    output = found.apply(SIGNALS)
    assert output["nominal"].to_numpy() == pytest.approx((heat(()) @ SIGNALS).T.ravel())
    assert output["robust"].to_numpy() == pytest.approx(
        (vectors * found.robust_mask @ vectors.T @ SIGNALS).T.ravel()
    )


def test_recovery_is_the_conditional_mean_under_the_averaged_covariance():
    found = recover_signals(TABLE, SAMPLES, "risk", bandwidth=5, noise=0.1, mean=0, draws=20)
    averaged = np.mean([projector(edges, 5) for edges in drawn_failures(20)], axis=0)
    for version, covariance in ((found.robust, averaged), (found.nominal, projector((), 5))):
        expected = [conditional_mean(30 / 5 * covariance, column, 0.1) for column in SAMPLES.T]
        assert version.values == pytest.approx(np.transpose(expected), abs=1e-6)
    assert found.table["observed"].null_count == np.isnan(SAMPLES).sum()


def test_the_kalman_filter_conditions_on_the_whole_past():
    prior = signal_model.fit_model(read_uncertain(GRAPH, 0.1, 0), 4, 5).priors["robust"]
    prior = signal_model.Prior(prior.basis, prior.drift[:, -3:], RANDOM.uniform(0, 0.2, 30))
    lags, drift = (
        np.abs(np.arange(4) - np.arange(4)[:, None]),
        prior.drift @ prior.drift.T + np.diag(prior.spread),
    )
    found, stacked, deviances = kalman(prior, SAMPLES, 0.3, (0.9, 0.2)), SAMPLES.T.ravel(), []
    seen = ~np.isnan(stacked)
    for estimates, persistence in zip(found.estimates, (0.9, 0.2), strict=True):
        joint = np.kron(persistence**lags, prior.basis @ prior.basis.T) + np.kron(np.eye(4), drift)
        assert estimates[:, -1] == pytest.approx(conditional_mean(joint, stacked, 0.3)[-30:])
        observed = joint[seen][:, seen] + 0.3 * np.eye(seen.sum())
        misfit = stacked[seen] @ np.linalg.solve(observed, stacked[seen])
        deviances.append(seen.sum() * np.log(misfit) + np.linalg.slogdet(observed)[1])
    assert found.deviance == pytest.approx(deviances)


def test_tracking_finds_its_own_settings_in_any_units():
    random, state, columns = np.random.default_rng(1), np.zeros(4), []
    for _ in range(48):
        state = 0.9 * state + np.sqrt(1 - 0.81) * random.normal(size=4)
        columns.append(np.sqrt(30 / 4) * eigenpairs()[1][:, :4] @ state)
    truth = np.transpose(columns)
    samples = np.where(
        random.random(truth.shape) < 0.7, np.nan, truth + random.normal(0, 0.1**0.5, truth.shape)
    )
    tracked = track_signals(GRAPH, samples, 0, bandwidth=4).robust
    assert tracked.noise == pytest.approx(0.1, rel=0.7) and 0.8 <= tracked.persistence <= 0.95
    apart = recover_signals(GRAPH, samples, 0, bandwidth=4).robust
    informed = track_signals(GRAPH, samples, 0, bandwidth=4, noise=0.1, persistence=0.9, mean=0).robust
    errors = [np.square(version.values - truth).mean() for version in (informed, tracked, apart)]
    assert errors[1] < 1.1 * errors[0] < errors[2]
    assert track_signals(GRAPH, 1e6 * samples + 273, 0, bandwidth=4).robust.values == pytest.approx(
        1e6 * tracked.values + 273, abs=1
    )


def test_small_components_get_their_own_mean():
    graph = nx.disjoint_union_all([GRAPH, nx.path_graph(2), nx.empty_graph(1)])
    samples = np.concatenate((np.full(30, 1.0), [32, np.nan, np.nan]))
    assert recover_signals(graph, samples, 0.1, bandwidth=4, draws=5).robust.values[30:, 0] == pytest.approx(
        [32, 32, 2]
    )


def test_the_low_rank_model_of_a_large_graph_keeps_each_variance_and_the_low_frequencies():
    network = read_uncertain(models.grid(18, 21).draw(), 0.03, 0)
    model, everyone = signal_model.fit_model(network, 3, 30), np.ones(18 * 21, bool)
    bands = [
        np.linalg.eigh(network.draw("fit", i, everyone).laplacian.toarray())[1][:, :3] for i in range(30)
    ]
    expected = np.mean([band @ band.T for band in bands], axis=0)
    kept = model.mean_basis @ model.mean_basis.T + model.drift @ model.drift.T
    assert model.modes.shape[1] < 60
    assert kept.diagonal() + model.spread == pytest.approx(expected.diagonal(), rel=1e-4)
    assert kept @ model.modes == pytest.approx(expected @ model.modes, abs=1e-5)


def test_stability_shows_the_nodes_between_clusters_and_those_cut_off():
    graph = nx.disjoint_union(nx.complete_graph(8), nx.complete_graph(8))
    graph.add_edges_from([(0, 8), (16, 1), (16, 2), (16, 9), (16, 10), (17, 3), (18, 19)])
    rows = robust_clustering(graph, 0.2, draws=150).to_pylist()
    assert len({row["cluster"] for row in rows[:8]}) == len({row["cluster"] for row in rows[8:16]}) == 1
    assert rows[0]["cluster"] != rows[8]["cluster"]
    assert min(row["stability"] for row in rows[:16]) > 0.95 and 0.4 < rows[16]["stability"] < 0.8
    assert rows[17]["cut_off"] == pytest.approx(0.2, abs=0.1)
    assert rows[18]["cluster"] is rows[18]["stability"] is None


def test_the_consensus_overrules_a_link_that_nearly_always_fails():
    cliques = nx.disjoint_union(nx.complete_graph(6), nx.complete_graph(6))
    rows = [(*edge, 1, 0) for edge in cliques.edges] + [(0, 6, 0.1, 0), (12, 1, 3, 0.9), (12, 7, 1, 0)]
    table = pa.table(list(zip(*rows, strict=True)), names=["source", "target", "weight", "risk"])
    found = robust_clustering(table, "risk", draws=40).to_pydict()
    assert found["nominal_cluster"][12] == found["nominal_cluster"][1]
    assert found["cluster"][12] == found["cluster"][7] != found["cluster"][1]


def test_robust_estimators_gain_on_fresh_draws_and_only_under_failures():
    options = {"bandwidth": 4, "steps": 3, "draws": 60}
    found = {
        row["estimator"]: row
        for row in compare_estimators(GRAPH, 0.2, replicates=60, **options).gains.to_pylist()
    }
    assert all(
        found[name]["gain"] > 2 * found[name]["gain_se"] for name in ("filter", "recovery", "tracking")
    )
    intact = compare_estimators(GRAPH, 0, replicates=3, **options)
    assert intact.gains["gain"].to_pylist() == pytest.approx([0] * 4, abs=1e-6)


def test_trials_are_independent_of_the_fit():
    """Judged on the single draw that it was fitted to, the consensus would be perfect."""
    ring = nx.connected_watts_strogatz_graph(40, 6, 0, seed=0)
    rows = compare_estimators(ring, 0.2, steps=1, draws=1, replicates=1).replicates.to_pylist()
    assert rows[3]["estimator"] == "clustering" and rows[3]["robust"] > 0


def test_the_standard_error_of_a_gain_matches_its_spread():
    random, found = np.random.default_rng(2), []
    for _ in range(150):
        nominal = random.gamma(3, size=400)
        names = ["filter", "recovery", "tracking", "clustering"] * 100
        table = pa.table(
            {"estimator": names, "nominal": nominal, "robust": 0.3 * nominal + random.random(400)}
        )
        found += [(row["gain"], row["gain_se"]) for row in gains([table.slice(0, 120), table.slice(120)])]
    assert np.std(found, axis=0)[0] == pytest.approx(np.mean(found, axis=0)[1], rel=0.1)


@pytest.mark.parametrize(
    "graph", [nx.complete_graph(5), nx.cycle_graph(9), nx.path_graph(2), nx.star_graph(6)]
)
@pytest.mark.parametrize("probability", [0.5, 1])
def test_symmetric_and_shattered_graphs_give_finite_errors(graph, probability):
    rows = compare_estimators(
        read_graph(graph), probability, bandwidth=2, steps=2, draws=4, replicates=2
    ).replicates
    assert np.isfinite(rows["nominal"]).all() and np.isfinite(rows["robust"]).all()


@pytest.mark.parametrize(
    "option", [{"noise": -1}, {"persistence": 1.5}, {"bandwidth": 0}, {"draws": 0}, {"mean": np.inf}]
)
def test_faulty_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        track_signals(GRAPH, SAMPLES, 0.1, **option)


def test_rounding_is_not_reported_as_a_gain():
    found = compare_estimators(nx.path_graph(2), 0.5, draws=5, replicates=3).gains
    assert found["gain"].to_pylist() == found["gain_se"].to_pylist() == [0] * 4


def test_a_response_that_is_no_function_is_refused():
    with pytest.raises(InputError, match="response must map"):
        robust_filter(nx.cycle_graph(6), 0.1, response=3)


@pytest.mark.parametrize("probability", [0.01, 0.2])
def test_a_large_draws_band_matches_a_dense_solve_with_and_without_islands(probability):
    network = read_uncertain(nx.grid_2d_graph(15, 22), probability, 0)
    everyone = np.ones(330, bool)
    for index in range(3):
        band, failed = network.band("fit", index, everyone, 6), network.draw("fit", index, everyone)
        main = band.island < 0
        wanted = np.linalg.eigh(failed.laplacian.toarray()[np.ix_(main, main)])[1][:, :6]
        assert np.abs(band.basis[main] @ band.basis[main].T - wanted @ wanted.T).max() < 1e-5
