"""The methods beside the default: one given mass, the paper's recipe, and personalised PageRank."""

import numpy as np

from graphpert.diffusion.basin import Basin, Nodes
from graphpert.diffusion.pagerank import push
from graphpert.diffusion.region import pour
from graphpert.diffusion.search import Found
from graphpert.diffusion.support import Support
from graphpert.diffusion.weights import Weighting
from graphpert.graph.core import Floats

PAPER_GAMMA = 0.02
_PAPER_MASSES = np.arange(1.5, 5.01, 0.25)
_TELEPORT = 0.01


def mass_shares(basin: Basin, seeds: Nodes) -> Floats:
    """Each seed's share of the mass, by capacity. A seed without edges passes nothing on, and gets none."""
    network = basin.network
    capacity = network.sink[seeds] * (network.start[seeds + 1] > network.start[seeds])
    return capacity / (capacity.sum() or 1.0)


def _most_mass(basin: Basin, seeds: Nodes) -> float:
    """The total at which the first of the seeds' components is full."""
    components, part = np.unique(basin.component[seeds], return_inverse=True)
    shares = np.bincount(part, mass_shares(basin, seeds))
    return float(np.min(basin.capacity[components][shares > 0] / shares[shares > 0], initial=np.inf))


def _whole(support: Support, weighting: Weighting, mass: float) -> Found:
    return Found(support, support.ranked(support.potential), support.potential, weighting, mass)


def with_mass(basin: Basin, weighting: Weighting, seeds: Nodes, mass: float) -> Found:
    """The whole support of one diffusion."""
    return _whole(
        Support.of(basin.diffuse(weighting, seeds, mass * mass_shares(basin, seeds))), weighting, mass
    )


def support_for_volume(basin: Basin, weighting: Weighting, seeds: Nodes, volume: float) -> Found:
    """The whole support, with a quarter more mass than the volume to make up for what leaks."""
    return with_mass(basin, weighting, seeds, min(1.25 * volume, _most_mass(basin, seeds)))


def paper_recipe(basin: Basin, weighting: Weighting, seeds: Nodes, volume: float) -> Found:
    """Of the supports for 1.5 to 5 times the volume, that of least weighted conductance."""
    masses = np.unique(np.minimum(_PAPER_MASSES * volume, _most_mass(basin, seeds)))
    diffusion, shares = basin.start(weighting, seeds, masses[-1]), mass_shares(basin, seeds)
    best, least = None, np.inf
    for mass in masses:
        diffusion.solve(mass * shares)
        support = Support.of(diffusion)
        conductance = support.conductances(np.arange(len(support.nodes)), basin.total_weight)[-1]
        if best is None or conductance < least:
            best, least = _whole(support, weighting, float(mass)), conductance
    assert best is not None
    return best


def pagerank(basin: Basin, weighting: Weighting, seeds: Nodes, volume: float) -> Found:
    """Personalised PageRank over weighted degree, pushed until each residual is below degree/(1.5·volume).

    `basin` has degree sinks.
    """
    masses = 1.5 * volume * mass_shares(basin, seeds)
    walk = basin.start(weighting, seeds, masses.sum())
    pour(walk.region, basin.network.sink, weighting, walk.sources, np.zeros(len(seeds)))
    walk.region.inflow[: len(seeds)] = masses
    while not push(walk.region, basin.network, weighting, _TELEPORT):
        walk.enlarge()
    return _whole(Support.of(walk), weighting, np.nan)
