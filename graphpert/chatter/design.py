"""Choosing weights and group sizes from the exact moments, without simulating."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from scipy import special

from graphpert.chatter.models import ChatterModel
from graphpert.chatter.moments import CountTheory
from graphpert.errors import InputError, suggest
from graphpert.graph.core import Floats

Fusion = Literal["size", "triangles", "joint"]
Weights = Literal["equal", "best"] | Sequence[float] | Floats

_TINY = 1e-300
_ROUNDING = 1e-9  # a variance below this share of a Poisson count's is taken to be 0
_BLENDS = np.linspace(0, 1, 21)[:, None] ** 2
_KRYLOV_STEPS = 12


def best_weights(
    model: ChatterModel, *, statistic: Fusion = "size", alpha: float = 0.05, history: int = 0
) -> Floats:
    """The weights that give a fusion the most power against this model's chatter. The largest is ±1.

    The first candidate is w = ∫₀¹ ((1 − t)Σ₀ + tΣ₁)⁻¹ dt·(E₁N − E₀N): the log-likelihood ratio both of normal
    counts with one covariance and of independent Poisson counts. The weights ((1 − t)Σ₀ + tΣ₁)⁻¹(E₁N − E₀N)
    compete with it on `approximate_power`, wherever their fusion is near enough to normal for that to be sound.

    Raises:
        InputError: for an unknown statistic, or a level outside (0, 1).
    """
    return Design(model, statistic, alpha, history).weights("best")


def approximate_power(
    model: ChatterModel,
    *,
    statistic: Fusion = "size",
    weights: Weights = "best",
    alpha: float = 0.05,
    history: int = 0,
) -> float:
    """A fusion's power, from shifted gamma distributions with its exact means and variances.

    With `history`, the statistic is standardised against that many earlier graphs, and taken to be normal.

    Raises:
        InputError: for an unknown statistic, the wrong number of weights, or a level outside (0, 1).
    """
    design = Design(model, statistic, alpha, history)
    return float(design.predict(design.weights(weights)[None]).power[0])


def smallest_detectable(
    model: ChatterModel,
    *,
    power: float = 0.8,
    statistic: Fusion = "size",
    weights: Weights = "best",
    alpha: float = 0.05,
    history: int = 0,
) -> int | None:
    """The fewest chatterers whose `approximate_power` reaches `power`, or None if not even all n would.

    The model's own m plays no part.

    Raises:
        InputError: as `approximate_power` does, or for a power outside (0, 1).
    """
    if not 0 < power < 1:
        raise InputError(f"power must be between 0 and 1, not {power}")

    def is_enough(m: int) -> bool:
        found = approximate_power(
            replace(model, m=m), statistic=statistic, weights=weights, alpha=alpha, history=history
        )
        return found >= power

    low, high = 0, 1
    while not is_enough(high):
        if high == model.n:
            return None
        low, high = high, min(2 * high, model.n)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def fused_counts(statistic: Fusion, n_colors: int) -> slice:
    """Where a fusion's counts lie among the edges by colour followed by the triangles by class."""
    stop = n_colors + (statistic != "size") * math.comb(n_colors + 2, 3)
    return slice(n_colors * (statistic == "triangles"), stop)


@dataclass(frozen=True)
class Prediction:
    """Of some fusions. The other arrays than `power` have a row for the null and a row for chatter."""

    mean: Floats
    deviation: Floats
    skew_bound: Floats
    power: Floats


_theory = functools.lru_cache(6)(CountTheory)


class Design:
    """One kind of fusion under a model and under its null."""

    def __init__(
        self, model: ChatterModel, statistic: Fusion, alpha: float, history: int = 0, *, shared: bool = False
    ) -> None:
        """`shared` says that triangles are wanted too, so that a size fusion may use the same moments."""
        if statistic not in get_args(Fusion):
            raise InputError(f"unknown statistic {statistic!r}; {suggest(statistic, get_args(Fusion))}")
        if not 0 < alpha < 1:
            raise InputError(f"alpha must be between 0 and 1, not {alpha}")
        if history < 0 or history == 1:
            raise InputError(f"history must be 0, or at least 2 graphs; it is {history}")
        self.statistic, self.alpha, self.history = statistic, alpha, history
        self.counts = fused_counts(statistic, model.n_colors)
        triangles = statistic != "size" or (shared and model.n_colors < 5)
        self._theories = _theory(model.without_chatter(), triangles), _theory(model, triangles)
        self.means = np.array([theory.mean[self.counts] for theory in self._theories])

    def weights(self, choice: Weights) -> Floats:
        size = self.means.shape[1]
        if isinstance(choice, str):
            if choice not in ("equal", "best"):
                raise InputError(f"weights must be 'equal', 'best' or a list of numbers, not {choice!r}")
            return np.ones(size) if choice == "equal" else self._best()
        given = np.asarray(choice, np.float64)
        if given.shape != (size,) or not np.isfinite(given).all():
            raise InputError(f"{self.statistic} fusion needs {size} finite weights, not {given.tolist()}")
        return given

    def _covariances_with(self, weights: Floats) -> Floats:
        """[hypothesis, fusion, count]"""
        padded = np.zeros((len(weights), len(self._theories[0].mean)))
        padded[:, self.counts] = weights
        return np.array([theory.covariance_with(padded)[:, self.counts] for theory in self._theories])

    def predict(self, weights: Floats) -> Prediction:
        """For the fusion by each row of `weights`."""
        return self._predict(weights, self._covariances_with(weights))

    def _predict(self, weights: Floats, covariances: Floats) -> Prediction:
        mean, variance = self.means @ weights.T, (covariances * weights).sum(axis=2)
        varies = variance > _ROUNDING * self.means @ weights.T**2
        variance, covariances = np.where(varies, variance, 0), covariances * varies[..., None]
        # A constant statistic acts as one whose noise is far below any difference that matters.
        scale = np.abs(weights).max(axis=1) + self.means.max(axis=0) @ np.abs(weights).T
        deviation = np.maximum(np.sqrt(variance), 1e-11 * scale + _TINY)
        # The third cumulant is taken as Σ wᵢ·Cᵢ·(2Cᵢ/E Nᵢ − wᵢ) with Cᵢ = Cov(Nᵢ, T), which is exact for Poisson,
        # multinomial and negative multinomial counts.
        weights, covariances = weights / deviation[..., None], covariances / deviation[..., None]
        skews = weights * covariances * (2 * covariances / np.maximum(self.means, _TINY)[:, None] - weights)
        if self.history:
            power = _standardised_power(mean[1] - mean[0], deviation, self.alpha, self.history)
        else:
            power = _gamma_power(mean[1] - mean[0], deviation, skews.sum(axis=2), self.alpha)
        return Prediction(mean, np.sqrt(variance), np.abs(skews).sum(axis=2), power)

    def _best(self) -> Floats:
        shift = self.means[1] - self.means[0]
        shift[np.abs(shift) < 1e-13 * self.means[0]] = 0
        basis = np.eye(len(shift)) if self._theories[0].is_small else self._krylov_basis(shift)
        covariances = self._covariances_with(basis)
        fusions, share = _uncorrelated(covariances @ basis.T, basis**2 @ self.means.sum(axis=0))
        if not len(share):  # no count varies
            return np.sign(shift) if shift.any() else np.ones(len(shift))
        signal = fusions @ basis @ shift
        balance = np.clip(np.where(np.abs(1 - 2 * share) < 1e-9, 1e-9, 1 - 2 * share), -1 + 1e-12, 1 - 1e-12)
        likelihood = signal * np.arctanh(balance) / balance @ fusions
        # Any optimum for normal counts divides the signal by a positive linear function of the shares, or else
        # is the fusion whose spread grows most. Blends of Σ₀ and Σ₁ give the usual such functions.
        usual = (1 - _BLENDS) * share + _BLENDS * (1 - share)
        extreme = (1 - _BLENDS) * (share - share[0]) + _BLENDS * (share[-1] - share)
        blends = signal / np.maximum(np.vstack([usual, extreme]), 1e-9) @ fusions
        widest = fusions[0] * np.copysign(1, (fusions[0] @ basis).sum())
        equal = np.ones(len(basis)) if self._theories[0].is_small else np.eye(len(basis))[0]
        mixes = np.vstack([likelihood, equal, widest, blends] if signal.any() else [equal, widest])
        mixes /= np.maximum(np.abs(mixes @ basis).max(axis=1, keepdims=True), _TINY)
        candidates = mixes @ basis
        predicted = self._predict(candidates, mixes @ covariances)
        # The approximation flatters weights on rare classes: a skewed rival must lead clearly, or not compete.
        skew = predicted.skew_bound.max(axis=0)
        merit = predicted.power - np.select([skew < 0.25, skew < 1], [1e-6, 0.01], 1)
        merit[0] = predicted.power[0]
        best = candidates[merit.argmax()]
        return best / np.abs(best).max() + 0.0  # no negative zeros

    def _krylov_basis(self, shift: Floats) -> Floats:
        """Where there are very many counts: a few rows of weights, the equal ones first, that nearly span the best."""
        null, chatter = np.maximum(self.means, 1e-12 * self.means.max(axis=0) + _TINY)
        basis = [np.ones(len(shift)), np.log(chatter / null)]
        for t in (0.05, 0.6):
            root = np.sqrt(
                (1 - t) * null + t * chatter
            )  # the Poisson part of the covariance, as preconditioner
            found, vector = np.zeros((0, len(shift))), shift / root
            while len(found) < _KRYLOV_STEPS and (length := np.linalg.norm(vector)) > 1e-9:
                found = np.vstack([found, vector / length])
                products = self._covariances_with(found[-1:] / root)[:, 0]
                vector = ((1 - t) * products[0] + t * products[1]) / root
                vector -= found.T @ (found @ vector)
            basis += list(found / root)
        return np.array(basis)


def _uncorrelated(covariance: Floats, poisson_variance: Floats) -> tuple[Floats, Floats]:
    """Combinations that are uncorrelated under both hypotheses, and whose two variances sum to 1.

    Returns them as rows, with their null variances in rising order. Constant combinations are left out.
    """
    both = covariance.sum(axis=0)
    varies = np.diag(both) > _ROUNDING * poisson_variance
    scale = varies / np.sqrt(np.where(varies, np.diag(both), 1))
    values, vectors = np.linalg.eigh(scale[:, None] * both * scale)
    whitening = vectors[:, values > 1e-11].T / np.sqrt(values[values > 1e-11, None]) * scale
    share, rotation = np.linalg.eigh(whitening @ covariance[0] @ whitening.T)
    return rotation.T @ whitening, share


def _gamma_power(shift: Floats, deviation: Floats, skew: Floats, alpha: float) -> Floats:
    """The power of a statistic that is a shifted, scaled and perhaps mirrored gamma under each hypothesis."""
    sign, root = np.copysign(1, skew), 2 / np.clip(np.abs(skew), 0.01, 10)
    quantile = special.gammaincinv(root[0] ** 2, np.where(sign[0] > 0, 1 - alpha, alpha))
    critical = (sign[0] * (quantile / root[0] - root[0]) * deviation[0] - shift) / deviation[1]
    below = special.gammainc(root[1] ** 2, np.maximum(root[1] * (root[1] + sign[1] * critical), 0))
    return np.where(sign[1] > 0, 1 - below, below)


def _standardised_power(shift: Floats, deviation: Floats, alpha: float, history: int) -> Floats:
    """The power of (T − mean)/deviation over `history` null graphs, which is a noncentral t for normal T."""
    noise = np.hypot(deviation[1], deviation[0] / math.sqrt(history))
    critical = special.stdtrit(history - 1, 1 - alpha) * deviation[0] * math.sqrt(1 + 1 / history) / noise
    levels = (np.arange(256)[:, None] + 0.5) / 256  # of the earlier graphs' sample deviation
    spread = np.sqrt(special.chdtri(history - 1, levels) / (history - 1))
    return special.ndtr(shift / noise - critical * spread).mean(axis=0)
