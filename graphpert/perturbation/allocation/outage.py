"""The Gamma outage model of a link with n independent Rayleigh channels.

A link of length r has the *demand* d = λ·σ²·r²·(2^R − 1). With power P its *strain* is x = d/P, which is
Ceci and Barbarossa's λ/t, and its outage probability is `gammainc(n, x)`: convex in P for x ≤ n + 1.
"""

import numpy as np
from scipy.special import gammainc, gammaincinv, gammaln

from graphpert.graph.core import Floats

_CHUNK = 1 << 13  # the temporaries of this many links stay in the processor's cache


def link_demand(length: Floats, noise: float, rate: float, fading: float) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses what is not finite
        return fading * noise * (np.exp2(rate) - 1) * length**2


def outage_of(power: Floats, demand: Floats, channels: int) -> Floats:
    """A link of length zero never fails, and any other always fails without power."""
    with np.errstate(divide="ignore", over="ignore"):
        return gammainc(channels, np.divide(demand, power, out=np.zeros(len(power)), where=demand > 0))


def power_for(outage: Floats, demand: Floats, channels: int) -> Floats:
    """The least power that keeps each link's outage at `outage`, which lies in (0, 1]."""
    return demand / gammaincinv(channels, outage)


def log_return(strain: Floats, channels: int) -> Floats:
    """The logarithm of −d·∂F/∂P = xⁿ⁺¹·e⁻ˣ/Γ(n): the outage that further power removes."""
    return (channels + 1) * np.log(strain) - strain - gammaln(channels)


def strain_at(log_price: Floats, channels: int) -> Floats:
    """The inverse of `log_return` on the convex side, and n + 1 where the price exceeds every return.

    This is −(n + 1)·W₀(−y). Newton's method on its logarithm u, which solves eᵘ − 1 − u = −1 − ln y, is several
    times faster than SciPy's complex `lambertw`, and y itself never has to be formed, so it cannot underflow.
    """
    depth = (log_return(np.array(channels + 1.0), channels) - log_price) / (channels + 1)
    strain, convex = np.full(len(depth), channels + 1.0), np.flatnonzero(depth > 1e-30)
    for start in range(0, len(convex), _CHUNK):
        links = convex[start : start + _CHUNK]
        goal = depth[links]
        root = np.sqrt(2 * goal)
        u = np.where(root < 2.1, -root * (1 + root * (1 / 6 + root / 36)), -1 - goal)
        for _ in range(3):
            slope = np.expm1(u)
            u -= (slope - u - goal) / slope
        strain[links] *= np.exp(np.minimum(u, 0))
    return strain
