"""Minimising the safe method's model of the loss, one link at a time.

E λ₂ is linear in each outage. So with the other links fixed, −ln E λ₂ is a constant minus ln(1 − s·F), where s
is the share of E λ₂ at stake in the link, and its best power at a given price is found exactly. That power may be
zero: the convex programme's floor is a device of that programme, and a link kept at it works one time in seven.
"""

import numpy as np
from scipy.special import gammainc, gammaincc

from graphpert.graph.core import Floats
from graphpert.perturbation.allocation.cuts import LEAST_OUTAGE, Cuts
from graphpert.perturbation.allocation.kernels import sweep
from graphpert.perturbation.allocation.outage import log_return
from graphpert.perturbation.allocation.problem import Problem

_ROWS = 2048


class Descent:
    """An allocation and the prices of power, which each call moves on from where the last left them."""

    def __init__(self, problem: Problem, power: Floats) -> None:
        self.problem = problem
        demand, channels = problem.demand, problem.channels
        self._live = demand > 0
        # Long links are the dearest, so they get the first chance to switch off.
        self._order = np.argsort(-demand, kind="stable")[: np.count_nonzero(self._live)]
        typical = demand.sum() / power.sum()
        self._log_strain = np.linspace(np.log(typical) - 14, np.log(3 * channels + 20), _ROWS)
        x = np.exp(self._log_strain)
        failing = np.maximum(gammainc(channels, x), LEAST_OUTAGE)
        table = np.column_stack([1 / x, failing, gammaincc(channels, x), np.exp(log_return(x, channels))])
        self._table = np.vstack([table, [0, 1, 0, 0]])
        self._bounds = np.column_stack([self._place_of(problem.useful), self._place_of(problem.least)])
        self._place = self._place_of(power)
        self.outage = np.maximum(problem.outage(power), LEAST_OUTAGE)
        self._typical_return = np.exp(log_return(np.array(typical), channels))
        self._price, self._gain, self._excess = 0.0, 1.0, 0.0
        self._node_price = np.zeros(problem.network.graph.n_nodes)

    def power(self) -> Floats:
        """The allocation, made to fit the limits exactly."""
        bought = self._bought()
        return self.problem.spread(bought if bought.any() else self.problem.demand)

    def improve(self, smooth: Floats, cuts: Cuts, sweeps: int, *, switching: bool) -> None:
        """Sweep the links and adjust the prices. Without `switching`, links stay on or off."""
        problem, bounds = self.problem, self._bounds
        if not switching:
            weakest = np.maximum(self._place, self._place_of(problem.demand / (problem.channels + 1)))
            bounds = np.column_stack(
                [np.where(self._place == _ROWS, _ROWS, bounds[:, 0]), np.minimum(bounds[:, 1], weakest)]
            )
        if not self._price:
            self._price = max(self._typical_return * smooth.mean() / problem.demand.mean(), 1e-300)
        members = cuts.links.tocsc()
        start, entries = members.indptr.astype(np.int64), members.indices.astype(np.int32)
        for _ in range(sweeps):
            chance = cuts.chances(self.outage)
            state = self._link_price() * problem.demand, bounds, self._table, self._place, self.outage
            sweep(self._order, start, entries, chance, smooth, *state)
            if self._adjust_prices() < 2e-3:
                break

    def _adjust_prices(self) -> float:
        """Raise each price where its budget is overspent and lower it elsewhere. Returns the worst mismatch."""
        problem, bought, price = self.problem, self._bought(), self._link_price()
        use = bought.sum() / problem.budget
        # Use goes as price^(−1/(n + 1)) while no link switches. Where the price overshoots, its steps shrink.
        overshot, self._excess = (use - 1) * self._excess < -0.3 * self._excess**2, use - 1
        gain = self._gain = min(self._gain * (0.5 if overshot else 1.3), 0.8 * (problem.channels + 1))
        self._price = max(self._price * np.clip(use, 0.5, 2) ** gain, 1e-300)
        if problem.node_budget is None:
            return abs(use - 1)
        spent = problem.network.at_nodes(bought)
        node_use = spent / np.maximum(problem.node_budget, 1e-300)
        step = np.clip(node_use, 0.5, 2) ** (gain / 2) - 1
        paid = problem.network.at_nodes(bought * price) / np.maximum(spent, 1e-300)
        self._node_price = np.maximum(self._node_price + step * np.maximum(paid, self._node_price), 0)
        return max(abs(use - 1), node_use.max() - 1)

    def _link_price(self) -> Floats:
        network = self.problem.network
        return self._price + self._node_price[network.source] + self._node_price[network.target]

    def _bought(self) -> Floats:
        row = np.minimum(self._place.astype(np.int64), _ROWS - 1)
        low, high = self._table[row, 0], self._table[row + 1, 0]
        return self.problem.demand * (low + (self._place - row) * (high - low))

    def _place_of(self, power: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            place = np.interp(np.log(self.problem.demand / power), self._log_strain, np.arange(_ROWS))
        return np.where(self._live & (power > 0), place, _ROWS)
