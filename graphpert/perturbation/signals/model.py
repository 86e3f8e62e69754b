"""What failure draws teach about smooth signals: the robust filter's mask, and the signals' covariance.

A smooth signal is √(n/K)·Ũ·c on the K lowest frequencies Ũ of the graph as it has failed, with standard normal
coefficients c, so that a node's variance is about 1. Turned towards the nominal basis, Ũ has the mean Ū, and the
signal is Ū·c plus a drift. The drift's covariance is kept as F·Fᵀ + diag(ψ): exactly on small graphs, and on
large ones exactly on the low nominal frequencies and in each node's variance (a Nyström approximation).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphpert.graph.core import Floats
from graphpert.limits import require_memory
from graphpert.perturbation.edits import subgraph
from graphpert.perturbation.eigenspaces import TIE_ROOM, band_shares, nearest_rotation, whole_spectrum
from graphpert.perturbation.signals.bands import Band, Mask, Response, Uncertain, gains_at, in_band
from graphpert.perturbation.spectrum import eigenspace_starts

_FULL_NODES = 300
_LEAST_VARIANCE = 1e-9  # of a direction of the drift, where the band's own have 1


@dataclass(frozen=True, eq=False)
class Prior:
    """A signal is `basis`·c + `drift`·g + √`spread`·h, for independent standard normal c, g and h."""

    basis: Floats
    drift: Floats
    spread: Floats


@dataclass(frozen=True, eq=False)
class BandModel:
    """Its arrays have a row for each node `inside`: those of the components large enough to have a spectrum."""

    bandwidth: int
    inside: Mask
    frequencies: Floats
    modes: Floats
    """The nominal eigenvectors that the filters use."""
    nominal_mask: Floats
    robust_mask: Floats
    mean_basis: Floats
    drift: Floats
    spread: Floats

    @cached_property
    def scale(self) -> float:
        return float(np.sqrt(len(self.modes) / self.bandwidth))

    @cached_property
    def basis(self) -> Floats:
        return _band_basis(self.frequencies, self.modes, self.bandwidth)

    @cached_property
    def priors(self) -> dict[str, Prior]:
        n = len(self.modes)
        return {
            "nominal": Prior(self.scale * self.basis, np.empty((n, 0)), np.zeros(n)),
            "robust": Prior(
                self.scale * self.mean_basis, self.scale * self.drift, self.scale**2 * self.spread
            ),
        }

    @property
    def masks(self) -> dict[str, Floats]:
        return {"nominal": self.nominal_mask, "robust": self.robust_mask}

    def signal(self, band: Band, coefficients: Floats, random: np.random.Generator) -> Floats:
        """A smooth signal on the graph that has this band. What the coefficients leave open is random."""
        turn = nearest_rotation(band.basis, self.basis)
        fresh = random.standard_normal(len(turn))
        levels = np.append(random.standard_normal(len(band.island_sizes)), 0)
        return (
            self.scale * band.basis @ (turn @ (coefficients - turn.T @ fresh) + fresh) + levels[band.island]
        )


def mode_count(nodes: int, bandwidth: int) -> int:
    return nodes if nodes <= _FULL_NODES else min(nodes, 4 * bandwidth + 32)


def model_memory(nodes: int, edges: int, bandwidth: int) -> float:
    return 400 * edges + 100 * nodes * mode_count(nodes, bandwidth)


def fit_model(network: Uncertain, bandwidth: int, draws: int, response: Response | None = None) -> BandModel:
    graph = network.graph
    needed = model_memory(graph.n_nodes, graph.n_edges, bandwidth)
    require_memory(
        needed, f"a bandwidth of {bandwidth:,} on {graph.n_nodes:,} nodes", advice="choose a smaller one"
    )
    inside = in_band(graph, bandwidth)
    n = int(inside.sum())
    bandwidth = min(bandwidth, n)
    pairs = whole_spectrum(subgraph(graph, inside), mode_count(n, bandwidth), room=TIE_ROOM)
    modes = np.ascontiguousarray(pairs.vectors)
    nominal, level = _band_basis(pairs.values, modes, bandwidth), bandwidth / n

    draws = draws if network.chance.any() else 1
    mask, mean, variance, sketch = (
        np.zeros(modes.shape[1]),
        np.zeros(nominal.shape),
        np.zeros(n),
        np.zeros(modes.shape),
    )
    for index in range(draws):
        band = network.band("fit", index, inside, bandwidth)
        adrift = band.island >= 0
        mask += band.passed(modes, response) / draws
        mean += band.basis @ (nearest_rotation(band.basis, nominal) / draws)
        variance += (np.einsum("ij,ij->i", band.basis, band.basis) + level * adrift) / draws
        sketch += band.basis @ (band.basis.T @ modes / draws)
        sketch[adrift] += band.island_sums(modes)[band.island[adrift]] * (level / draws)

    sketch -= mean @ (mean.T @ modes)
    sizes, directions = np.linalg.eigh(modes.T @ sketch)
    drift = sketch @ (directions[:, sizes > _LEAST_VARIANCE] / np.sqrt(sizes[sizes > _LEAST_VARIANCE]))
    spread = (variance - np.square(mean).sum(axis=1) - np.square(drift).sum(axis=1)).clip(0)

    starts = eigenspace_starts(pairs.values)  # one gain for each frequency, whatever its basis
    mask = np.repeat(np.add.reduceat(mask, starts[:-1]) / np.diff(starts), np.diff(starts))
    trusting = gains_at(pairs.values, response) * band_shares(pairs.values, bandwidth)
    return BandModel(bandwidth, inside, pairs.values, modes, trusting, mask, mean, drift, spread)


def _band_basis(frequencies: Floats, modes: Floats, bandwidth: int) -> Floats:
    shares = band_shares(frequencies, bandwidth)
    return modes[:, shares > 0] * np.sqrt(shares[shares > 0])
