"""Linear minimum mean-square estimates of signals from noisy and missing samples.

The coefficients follow c ← ρ·c + √(1 − ρ²)·noise from one column to the next, and the drift is new in each.
With ρ = 0 the Kalman filter estimates every column on its own, so recovery and tracking are one computation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from graphpert.graph.core import Floats
from graphpert.perturbation.signals.bands import Mask
from graphpert.perturbation.signals.model import Prior

_LEAST_NOISE = 1e-8
_NOISES = tuple(10 ** np.arange(-6, 2.1, 0.5))
_PERSISTENCES = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.997, 0.999)
_TUNING_VALUES = 2e6


@dataclass(frozen=True, eq=False)
class Filtered:
    estimates: Floats
    """By persistence, node and column."""
    deviance: Floats
    """For each persistence, −2·log likelihood at the best scale of the signals, up to a constant."""


class _Observer:
    """The normal equations for one pattern of samples, with the drift eliminated."""

    def __init__(self, prior: Prior, seen: Mask, noise: float) -> None:
        self.seen, self.weight = seen, 1 / (prior.spread[seen] + noise)
        self.basis, self.drift = prior.basis[seen], prior.drift[seen]
        root = np.sqrt(self.weight)[:, None]
        basis, drift = self.basis * root, self.drift * root
        self.factor = cho_factor(np.eye(drift.shape[1]) + drift.T @ drift, check_finite=False)
        self.coupling = cho_solve(self.factor, drift.T @ basis, check_finite=False)
        self.unexplained = self.basis - self.drift @ self.coupling
        residual = self.unexplained * root
        self.information = residual.T @ residual + self.coupling.T @ self.coupling
        self.log_determinant = 2 * np.log(self.factor[0].diagonal()).sum() - np.log(self.weight).sum()


def kalman(prior: Prior, samples: Floats, noise: float, persistences: Sequence[float]) -> Filtered:
    """Estimate each column of `samples`, in which NaN is missing, from itself and the columns before it."""
    rho, size = np.array(persistences)[:, None], prior.basis.shape[1]
    identity, observer = np.eye(size), None
    state, covariance = np.zeros((len(rho), size)), np.tile(identity, (len(rho), 1, 1))
    estimates = np.empty((len(rho), *samples.shape))
    misfit, log_determinant = np.zeros(len(rho)), np.zeros(len(rho))
    for time, column in enumerate(samples.T):
        seen = ~np.isnan(column)
        if observer is None or not np.array_equal(seen, observer.seen):
            observer = _Observer(prior, seen, max(noise, _LEAST_NOISE))
        weighted = observer.weight * column[seen]
        evidence = weighted @ observer.unexplained - state @ observer.information
        gain = identity + covariance @ observer.information
        covariance = np.linalg.solve(gain, covariance)
        step = np.einsum("pij,pj->pi", covariance, evidence)
        state = state + step
        drift = (
            cho_solve(observer.factor, weighted @ observer.drift, check_finite=False)
            - state @ observer.coupling.T
        )

        estimate = state @ prior.basis.T + drift @ prior.drift.T
        residual = column[seen] - estimate[:, seen]
        estimate[:, seen] += residual * (prior.spread[seen] * observer.weight)
        estimates[:, :, time] = estimate
        misfit += residual**2 @ observer.weight + np.square(drift).sum(axis=1)
        misfit += np.abs((step * (evidence - step @ observer.information)).sum(axis=1))
        log_determinant += observer.log_determinant + np.linalg.slogdet(gain)[1]
        state, covariance = rho * state, identity + (rho**2)[:, None] * (covariance - identity)
    return Filtered(estimates, (~np.isnan(samples)).sum() * np.log(misfit + 1e-300) + log_determinant)


def most_likely(
    prior: Prior, samples: Floats, noise: float | None, persistence: float | None
) -> tuple[float, float]:
    """Whichever of the two is None, chosen from a grid by the likelihood of the first columns with samples."""
    if noise is not None and persistence is not None:
        return noise, persistence
    first = int(np.argmin(np.isnan(samples).all(axis=0)))
    opening = samples[:, first : first + int(np.clip(_TUNING_VALUES / len(samples), 4, 48))]
    noises = _NOISES if noise is None else (noise,)
    persistences = _PERSISTENCES if persistence is None else (persistence,)
    deviance = np.array([kalman(prior, opening, level, persistences).deviance for level in noises])
    row, column = np.unravel_index(np.argmin(deviance.round(6)), deviance.shape)
    return float(noises[row]), persistences[column]
