"""Filtering, recovery and tracking of users' signals, each robust to failures and trusting the nominal graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from graphpert.arguments import check_count, check_number
from graphpert.graph.core import Floats, Graph
from graphpert.graph.nodes import read_signals
from graphpert.perturbation.signals.bands import Response, gains_at, read_uncertain
from graphpert.perturbation.signals.kalman import kalman, most_likely
from graphpert.perturbation.signals.model import BandModel, fit_model
from graphpert.perturbation.signals.samples import Signals, complete_signals

BANDWIDTH = 8
DRAWS = 200


@dataclass(frozen=True, eq=False)
class RobustFilter:
    """Two masks on the nominal graph's frequencies."""

    frequencies: Floats
    robust_mask: Floats
    nominal_mask: Floats
    _graph: Graph
    _model: BandModel
    _constant_gain: float

    def apply(self, signals: Any) -> pa.Table:
        """Filter complete signals. The columns are `signal`, `node`, `observed`, `robust` and `nominal`."""
        given = complete_signals(signals, self._graph)
        versions = {
            name: filtered(self._graph, self._model, mask, given.values, self._constant_gain)
            for name, mask in self._model.masks.items()
        }
        return given.table(self._graph, robust=versions["robust"], nominal=versions["nominal"])


@dataclass(frozen=True, eq=False)
class Estimate:
    """One version's values, with a row for each of the graph's ids and a column for each signal."""

    values: Floats
    noise: float
    persistence: float


@dataclass(frozen=True, eq=False)
class Recovery:
    table: pa.Table
    """`signal`, `node`, `observed` (null where it is missing), `robust` and `nominal`."""
    robust: Estimate
    nominal: Estimate


def robust_filter(
    graph: Any,
    probability: float | str,
    *,
    bandwidth: int = BANDWIDTH,
    response: Response | None = None,
    draws: int = DRAWS,
    seed: int = 0,
) -> RobustFilter:
    """The mask on the known eigenvectors that is closest in mean square to the filter wanted on the failed graph.

    The wanted filter H̃ keeps the failed graph's `bandwidth` lowest frequencies λ, scaled by `response(λ)` if that
    is given. The robust mask is dᵢ = uᵢᵀ·E[H̃]·uᵢ, averaged over `draws` in which each circuit fails with
    `probability`, a number or the name of an edge column. The nominal mask is the wanted one on the intact graph.
    Above 300 nodes, the masks cover the lowest 4·bandwidth + 32 frequencies and are 0 beyond.

    Raises:
        InputError: an argument is out of range, or the work would not fit in memory.
    """
    network = read_uncertain(graph, probability, seed)
    constant_gain = float(gains_at(np.zeros(1), response)[0])
    model = fit_model(network, check_count("bandwidth", bandwidth), check_count("draws", draws), response)
    return RobustFilter(
        model.frequencies, model.robust_mask, model.nominal_mask, network.graph, model, constant_gain
    )


def recover_signals(
    graph: Any,
    signals: Any,
    probability: float | str,
    *,
    bandwidth: int = BANDWIDTH,
    noise: float | None = None,
    mean: float | None = None,
    draws: int = DRAWS,
    seed: int = 0,
) -> Recovery:
    """Estimate smooth signals at every node from noisy samples, some of which may be missing (empty or NaN).

    x̂ = m + C[:, S]·(C[S, S] + noise·I)⁻¹·(y − m) for the sampled nodes S. C is n/K times the projector on the
    K = `bandwidth` lowest frequencies: of the intact graph for the nominal version, and averaged over `draws`
    failures for the robust one. `probability` is a number or the name of an edge column.

    `noise` is the noise's variance over the signal's. By default each version takes the value under which the
    samples are most likely. The `mean` m is by default that of each signal's samples.

    Raises:
        InputError: there are no samples, an argument is out of range, or the work would not fit in memory.
    """
    options: dict[str, Any] = {
        "bandwidth": bandwidth,
        "noise": noise,
        "mean": mean,
        "draws": draws,
        "seed": seed,
    }
    return track_signals(graph, signals, probability, persistence=0, **options)


def track_signals(
    graph: Any,
    signals: Any,
    probability: float | str,
    *,
    bandwidth: int = BANDWIDTH,
    persistence: float | None = None,
    noise: float | None = None,
    mean: float | None = None,
    draws: int = DRAWS,
    seed: int = 0,
) -> Recovery:
    """Follow a signal whose columns are consecutive times, while links fail anew at each.

    A Kalman filter on the `bandwidth` low-frequency coefficients, which follow c ← ρ·c + √(1 − ρ²)·noise with
    ρ = `persistence`. The robust version treats the eigenvectors' drift under failures as further noise, and
    estimates it too. Each time uses the samples up to its own. By default ρ and `noise` are the most likely
    values, and `mean` is that of all samples. The other arguments are as in `recover_signals`.

    Raises:
        InputError: there are no samples, an argument is out of range, or the work would not fit in memory.
    """
    network = read_uncertain(graph, probability, seed)
    given = Signals(*read_signals(signals, network.graph))
    noise = None if noise is None else check_number("noise", noise, 0)
    mean = None if mean is None else check_number("mean", mean)
    persistence = None if persistence is None else check_number("persistence", persistence, 0, 1)
    model = fit_model(network, check_count("bandwidth", bandwidth), check_count("draws", draws))
    found = estimate(network.graph, model, given.values, noise, persistence, mean)
    table = given.table(network.graph, robust=found["robust"].values, nominal=found["nominal"].values)
    return Recovery(table, **found)


def filtered(
    graph: Graph, model: BandModel, mask: Floats, values: Floats, constant_gain: float = 1
) -> Floats:
    result = constant_gain * _small_component_means(graph, model, values)
    result[model.inside] = model.modes @ (mask[:, None] * (model.modes.T @ values[model.inside]))
    return result


def estimate(
    graph: Graph,
    model: BandModel,
    samples: Floats,
    noise: float | None,
    persistence: float | None,
    mean: float | None = None,
) -> dict[str, Estimate]:
    """The nominal and the robust estimate. With no persistence, each column has a mean of its own."""
    counts = (~np.isnan(samples)).sum(axis=0)
    level = np.full(len(counts), np.nanmean(samples) if mean is None else mean)
    if mean is None and persistence == 0:
        level = np.divide(np.nansum(samples, axis=0), counts, out=level, where=counts > 0)
    scale = np.nanmax(np.abs(samples - level)) or 1.0
    centred, found = (samples - level) / scale, {}
    for name, prior in model.priors.items():
        chosen = most_likely(prior, centred[model.inside], noise, persistence)
        values = _small_component_means(graph, model, centred)
        values[model.inside] = kalman(prior, centred[model.inside], chosen[0], chosen[1:]).estimates[0]
        found[name] = Estimate(level + scale * values, *chosen)
    return found


def _small_component_means(graph: Graph, model: BandModel, values: Floats) -> Floats:
    """At the nodes outside the model, the mean of their component's samples, or 0 if it has none."""
    result, outside = np.zeros(values.shape), ~model.inside
    component, samples = graph.component[outside], values[outside]
    sums, counts = np.zeros((2, component.max(initial=0) + 1, values.shape[1]))
    np.add.at(sums, component, np.nan_to_num(samples))
    np.add.at(counts, component, ~np.isnan(samples))
    result[outside] = (sums / counts.clip(1))[component]
    return result
