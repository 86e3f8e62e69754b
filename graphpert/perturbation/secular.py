"""The new λ₂ after one link is deleted or added, as a root of the secular equation.

With zⱼ = uⱼ(a) − uⱼ(b), adding the weight w between a and b (negative to delete) moves λ₂ to the μ with

    1 + w·Σⱼ zⱼ²/(λⱼ − μ) = 0.

The lowest pairs are known. The rest of the sum, times |w|, is the tail T: a Stieltjes function of
x = (floor − μ)/λ₂, where `floor` is below every other eigenvalue. Any such function with T(x₁) = T₁ is

    T(x) = T₁·(1 + x₁·G(x)) / (1 + x·G(x))

for another one, G ≥ 0 (Schur's algorithm). So a few values of T give a *chain* of levels (x₁, T₁), (x₂, G₂)
and so on, and putting 0 and ∞ for the last G brackets T everywhere. Each level is kept as an interval.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphpert.errors import ConvergenceError
from graphpert.graph.core import Floats, Indices, for_kernel
from graphpert.jit import kernel

_HUGE = 1e100


@dataclass(frozen=True, eq=False)
class Poles:
    """The known eigenpairs of a connected graph, from λ₁ = 0 up."""

    values: Floats
    vectors: Floats
    floor: float
    """No other eigenvalue is below this. It is infinite if there is no other."""
    accuracy: float
    """The highest relative residual of the pairs."""

    @property
    def lambda2(self) -> float:
        return float(self.values[1])

    def distance(self, shift: Floats | float) -> Floats:
        """The x of a shift μ."""
        return np.asarray((self.floor - shift) / self.lambda2)

    def known_sum(self, source: Indices, target: Indices, shift: float, power: int) -> Floats:
        """Σⱼ zⱼ²/(λⱼ − shift)^power over the known pairs."""
        factors = np.append(0, (self.values[1:] - shift) ** -power)
        return weighted_squares(factors[None], self.vectors, source, target)

    def bracket(self, source: Indices, target: Indices, weight: Floats, chain: Floats) -> Floats:
        """Rows with the least and the greatest |Δλ₂| that each link's chain allows."""
        return secular_roots(self.values[None], self.vectors, self.floor, source, target, weight, chain)


def chain_of_values(x: Floats, low: Floats, high: Floats) -> Floats:
    """The chains of tails that lie between `low` and `high` at `x`: each is links × levels."""
    chain = np.stack([x, np.maximum(low, 0), np.maximum(high, 1 / _HUGE)], axis=2)
    for level in range(x.shape[1] - 1):
        here, later = chain[:, level : level + 1], chain[:, level + 1 :]
        reach = here[..., :1] / later[..., :1]
        ratio = later[..., 1:] / np.maximum(here[..., :0:-1], 1 / _HUGE) * [1 - 1e-15, 1 + 1e-15]
        ratio = np.clip(ratio, np.minimum(reach, 1), np.maximum(reach, 1))
        ends = abs(1 - ratio) / np.maximum(abs(ratio - reach) * later[..., :1], 1 / _HUGE)
        later[..., 1], later[..., 2] = (
            np.minimum(ends[..., 0], ends[..., 1]),
            np.maximum(ends[..., 0], ends[..., 1]),
        )
        later[reach[..., 0] == 1, 1:] = 0, _HUGE  # a repeated x tells nothing new
    return chain


def chain_of_slope(x: Floats, value: tuple[Floats, Floats], slope: tuple[Floats, Floats]) -> Floats:
    """The chains of tails whose value, and slope −dT/dx, lie in these intervals at `x`."""
    inner = [
        rate / np.maximum(tail - x * rate, 1 / _HUGE) for tail, rate in zip(value[::-1], slope, strict=True)
    ]
    return np.column_stack([x, *value, x, *inner]).reshape(-1, 2, 3)


def weighted_squares(factors: Floats, vectors: Floats, source: Indices, target: Indices) -> Floats:
    """Σⱼ factorⱼ·zⱼ² for each link. `vectors` may stack equal-sized graphs, each with its row of `factors`."""
    return _squares(*_plain(factors.astype(float), vectors, source, target))


def secular_roots(
    values: Floats,
    vectors: Floats,
    floor: float,
    source: Indices,
    target: Indices,
    weight: Floats,
    chain: Floats,
) -> Floats:
    """Bounds on each link's |Δλ₂|, as two rows. Graphs may be stacked as for `weighted_squares`."""
    bounds = _roots(float(floor), *_plain(values, vectors, source, target, weight, chain))
    if np.isnan(bounds).any():
        raise ConvergenceError("the root of the secular equation for a link's change of λ₂ did not converge")
    return bounds


def _plain(*arrays: NDArray[Any]) -> list[NDArray[Any]]:
    return [for_kernel(np.ascontiguousarray(array)) for array in arrays]


@kernel(reorder=True)
def _squares(factors: Floats, vectors: Floats, source: Indices, target: Indices) -> Floats:
    size, result = len(vectors) // len(factors), np.empty(len(source))
    for link in range(len(source)):
        a, b, total = source[link], target[link], 0.0
        graph = a // size
        for j in range(factors.shape[1]):
            total += factors[graph, j] * (vectors[a, j] - vectors[b, j]) ** 2
        result[link] = total
    return result


@kernel(reorder=True)
def _roots(
    floor: float,
    values: Floats,
    vectors: Floats,
    source: Indices,
    target: Indices,
    weight: Floats,
    chain: Floats,
) -> Floats:
    """In units of λ₂ the change t is the root of t·(1 ± rest(t)) − |w|·z₂², which is nearly linear."""
    size, k, depth = len(vectors) // len(values), values.shape[1], chain.shape[1]
    bounds, mass, gap = np.empty((2, len(source))), np.empty(k), np.empty(k)
    for link in range(len(source)):
        a, b = source[link], target[link]
        lambda2, sign = values[a // size, 1], np.sign(weight[link])
        for j in range(1, k):
            mass[j] = abs(weight[link]) / lambda2 * (vectors[a, j] - vectors[b, j]) ** 2
            gap[j] = (values[a // size, j] - lambda2) / lambda2
        for side in range(2):
            if sign < 0:
                low, high = min(max(mass[1], 1e-30), 1.0), 1.0
            else:
                low, high = 0.0, min(mass[1], (gap[2] if k > 2 else floor / lambda2 - 1) * (1 - 1e-15))
            at_low, at_high, kept = 0.0, 0.0, 0
            for step in range(200):  # regula falsi, Illinois variant
                if high - low <= 1e-11 * high + 1e-30:
                    break
                t = (
                    high
                    if step == 0
                    else low
                    if step == 1
                    else low - at_low * (high - low) / (at_high - at_low)
                )
                if step > 12 and step % 2:  # near a double root only halving makes progress
                    t = np.sqrt(max(low, 1e-30) * high)
                elif step > 1:  # moving at least a little lets the far end close in too
                    t = min(max(t, low * (1 + 4e-12)), high * (1 - 4e-12))
                x, least, most = max(floor / lambda2 - 1 - sign * t, 1e-30), 0.0, _HUGE if depth else 0.0
                for level in range(depth - 1, -1, -1):
                    node = chain[link, level, 0]
                    one, other = (1 + node * least) / (1 + x * least), (1 + node * most) / (1 + x * most)
                    least = chain[link, level, 1] * min(one, other)
                    most = min(chain[link, level, 2] * max(one, other), _HUGE)
                rest = most if (side == 1) == (sign < 0) else least
                for j in range(2, k):
                    rest += mass[j] / (gap[j] - sign * t)
                excess = t * (1 + sign * rest) - mass[1]
                if excess <= 0:
                    low, at_low, at_high, kept = t, excess, at_high / 2 if kept > 0 else at_high, 1
                else:
                    high, at_high, at_low, kept = t, excess, at_low / 2 if kept < 0 else at_low, -1
                if step < 2:
                    kept = 0
            else:
                low = high = np.nan
            bounds[side, link] = lambda2 * (high if side else min(low, high))
    return bounds
