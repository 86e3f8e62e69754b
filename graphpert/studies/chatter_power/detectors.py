"""The tests that a cell compares, and their power on its replicates."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphpert.chatter.cliques import clique_classes
from graphpert.chatter.design import Design, Fusion, smallest_detectable
from graphpert.chatter.power import PowerEstimator
from graphpert.chatter.pvalues import tail_counts
from graphpert.engine.study import Arrays, Prepared
from graphpert.graph.core import Floats
from graphpert.studies.chatter_power.params import PowerParams
from graphpert.studies.chatter_power.tables import Batch, simulate

ROC_LEVELS = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, *np.arange(2, 10) / 10])

_COLUMNS = {"size": ["size"], "triangles": ["triangles"], "joint": ["size", "triangles"]}


@dataclass(frozen=True)
class Detector:
    """A test that rejects for large scores."""

    facts: dict[str, Any]
    """Its columns of a result that need no simulation."""
    score: Callable[[Batch], Floats]
    """[replicate, hypothesis]"""


def detectors(params: PowerParams, prepared: Prepared) -> Iterator[Detector]:
    for statistic in dict.fromkeys(params.statistics):
        if statistic == "adaptive":
            score = functools.partial(_smallest_p_score, prepared["pilot"]["components"])
            yield Detector({"statistic": statistic, "weights": "adaptive"}, score)
        elif statistic in ("max_degree", "scan"):
            yield from _maxima(params, statistic)
        else:
            yield from _fusions(params, statistic)


def _maxima(params: PowerParams, statistic: str) -> Iterator[Detector]:
    equal = (1.0,) * params.chatter.n_colors
    choices = [
        ("equal", statistic, equal),
        ("given", f"weighted_{statistic}", params.given_weights(statistic)),
    ]
    for label, name, weights in choices:
        if weights is not None:
            facts = {"statistic": statistic, "weights": label, "weight_values": weights}
            yield Detector(facts, functools.partial(_fuse, [name], np.array([1 / max(map(abs, weights))])))


def _design(params: PowerParams, statistic: Fusion) -> Design:
    return Design(
        params.chatter, statistic, params.alpha, params.history, shared="triangles" in params.columns
    )


def _fusion_score(statistic: str, weights: Floats) -> Callable[[Batch], Floats]:
    return functools.partial(_fuse, _COLUMNS[statistic], weights / np.abs(weights).max())


_smallest_m = functools.lru_cache(256)(smallest_detectable)


def _fusions(params: PowerParams, statistic: Fusion) -> Iterator[Detector]:
    design = _design(params, statistic)
    choices: dict[str, Any] = {"equal": "equal", "given": params.given_weights(statistic), "best": "best"}
    choices = {label: choice for label, choice in choices.items() if choice is not None}
    weights = np.array([design.weights(choice) for choice in choices.values()])
    predicted = design.predict(weights)
    for row, (label, choice) in enumerate(choices.items()):
        facts = {
            "statistic": statistic,
            "weights": label,
            "weight_values": weights[row].tolist(),
            "approximate_power": predicted.power[row],
            "null_mean": predicted.mean[0, row],
            "null_sd": predicted.deviation[0, row],
            "alternative_mean": predicted.mean[1, row],
            "alternative_sd": predicted.deviation[1, row],
        }
        if statistic == "size" and weights.shape[1] == 2:
            facts["angle"] = math.atan2(weights[row, 1], weights[row, 0])
        if params.target_power:
            facts["smallest_m"] = _smallest_m(
                replace(params.chatter, m=0),
                power=params.target_power,
                statistic=statistic,
                weights=choice,
                alpha=params.alpha,
                history=params.history,
            )
        yield Detector(facts, _fusion_score(statistic, weights[row]))


def angle_detectors(params: PowerParams, angles: Floats) -> Iterator[Detector]:
    """Size and triangle fusions in which the first colour weighs cos θ and every other sin θ."""
    n_colors = params.chatter.n_colors
    by_color = np.where(np.arange(n_colors) == 0, np.cos(angles)[:, None], np.sin(angles)[:, None])
    fusions: dict[Fusion, int] = {"size": 2, "triangles": 3}
    for statistic, q in fusions.items():
        if statistic in params.statistics and len(angles):
            weights: Floats = by_color @ clique_classes(n_colors, q).T.astype(np.float64)
            predicted = _design(params, statistic).predict(weights).power
            for angle, row, power in zip(angles, weights, predicted, strict=True):
                facts = {"statistic": statistic, "angle": angle, "approximate_power": power}
                yield Detector(facts, _fusion_score(statistic, row))


def _fuse(columns: Sequence[str], weights: Floats, batch: Batch) -> Floats:
    counts = batch[columns[0]] if len(columns) == 1 else np.concatenate([batch[name] for name in columns], -1)
    return _standardise((counts.reshape(-1, len(weights)) @ weights).reshape(counts.shape[:-1]))


def _standardise(values: Floats) -> Floats:
    """The last graph's value, against the mean and deviation of any before it. The deviation is at least 1."""
    if values.shape[-1] == 1:
        return values[..., 0]
    earlier = values[..., :-1]
    return (values[..., -1] - earlier.mean(axis=-1)) / np.maximum(earlier.std(axis=-1, ddof=1), 1)


def _components(batch: Batch) -> Floats:
    """The adaptive test's statistics: each colour's size and the total, up and down; triangles; top degree."""
    size = np.moveaxis(batch["size"], -1, 0)
    sizes = _standardise(np.concatenate([size, size.sum(axis=0, keepdims=True)]))
    others = _standardise(
        np.array([batch["triangles"].sum(axis=-1), batch["max_degree"][..., 0]], np.float64)
    )
    return np.concatenate([sizes, -sizes, others]).astype(np.float64)


def draw_pilot(params: PowerParams, key: int, replicates: int) -> Arrays:
    """Null draws of the adaptive test's statistics, which turn each into a p-value."""
    graphs = params.history + 1
    drawn = simulate(params, params.chatter, key, 0, replicates * graphs)
    return {"components": _components({name: v.reshape(replicates, graphs, -1) for name, v in drawn.items()})}


def _smallest_p_score(pilot: Floats, batch: Batch) -> Floats:
    pairs = zip(_components(batch), pilot, strict=True)
    fewest = functools.reduce(np.minimum, (tail_counts(values.ravel(), draws) for values, draws in pairs))
    return -fewest.reshape(-1, 2).astype(np.float64)


def judge(
    tests: Sequence[Detector], batches: Iterable[Batch], alpha: float, *, curves: int = 0
) -> tuple[list[dict[str, Any]], Floats]:
    """Each test's row of results, and [test, power or error, level] on the ROC curves of the first `curves`."""
    estimators = [PowerEstimator(alpha) for _ in tests]

    def roc() -> Floats:
        return np.array([estimator.estimate(ROC_LEVELS) for estimator in estimators[:curves]])

    early = None
    for batch in batches:
        if early is None and estimators[0].is_full:
            early = roc()
        for test, estimator in zip(tests, estimators, strict=True):
            estimator.add(*test.score(batch).T)
    rows = []
    for test, estimator in zip(tests, estimators, strict=True):
        (power,), (error,) = estimator.estimate(np.array([alpha]))
        rows.append(test.facts | {"power": power, "power_se": error})
    return rows, roc() if early is None else early
