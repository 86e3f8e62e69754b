"""The methods beside the default: one given mass, the paper's recipe, and personalised PageRank."""

import numpy as np

from graphpert.diffusion.basin import Basin, Nodes
from graphpert.diffusion.pushes import push_excess, push_pagerank
from graphpert.diffusion.region import pour
from graphpert.diffusion.search import Found
from graphpert.diffusion.support import Support
from graphpert.diffusion.weights import Weighting
from graphpert.graph.core import Floats, Graph
from graphpert.streams import open_stream

PAPER_GAMMA = 0.02
_PAPER_MASSES = np.arange(1.5, 5.01, 0.25)
_PAPER_SWEEPS = 50
_TELEPORT = 0.01


def mass_shares(basin: Basin, seeds: Nodes) -> Floats:
    """Each seed's share of the mass, by capacity. A seed without edges passes nothing on, and gets none."""
    network = basin.network
    capacity = network.sink[seeds] * (network.start[seeds + 1] > network.start[seeds])
    return capacity / (capacity.sum() or 1.0)


def _whole(support: Support, weighting: Weighting, mass: float) -> Found:
    return Found(support, support.ranked(support.potential), support.potential, weighting, mass)


def with_mass(basin: Basin, weighting: Weighting, seeds: Nodes, mass: float) -> Found:
    """The whole support of one diffusion."""
    return _whole(
        Support.of(basin.diffuse(weighting, seeds, mass * mass_shares(basin, seeds))), weighting, mass
    )


def support_for_volume(basin: Basin, weighting: Weighting, seeds: Nodes, volume: float) -> Found:
    """The whole support, with a quarter more mass than the volume to make up for what leaks."""
    components, part = np.unique(basin.component[seeds], return_inverse=True)
    shares = np.bincount(part, mass_shares(basin, seeds))
    fitting = basin.capacity[components][shares > 0] / shares[shares > 0]
    return with_mass(basin, weighting, seeds, float(np.min(fitting, initial=1.25 * volume)))


def paper_recipe(basin: Basin, weighting: Weighting, seeds: Nodes, volume: float, total: float) -> Found:
    """Of the supports for 1.5 to 5 times the volume, that of least weighted conductance.

    As in the authors' experiments, each diffusion stops after 50 sweeps, far from the optimum. Their results
    depend on it. `total` is the sum of all weighted degrees under `weighting`.
    """
    best, least, shares = None, np.inf, mass_shares(basin, seeds)
    for number, mass in enumerate(_PAPER_MASSES * volume):
        diffusion, stream, sweeps = basin.start(weighting, seeds, mass), open_stream(0, number), _PAPER_SWEEPS
        pour(diffusion.region, basin.network.sink, weighting, diffusion.sources, mass * shares)
        while sweeps := push_excess(diffusion.region, basin.network, weighting, sweeps, stream):
            diffusion.enlarge()
        support = Support.of(diffusion)
        weights = support.diffusion_weights
        cut, inside = weights[support.edges.indices >= len(support.nodes)].sum(), weights.sum()
        conductance = cut / min(inside, max(total - inside, cut)) if cut else 1.0
        if best is None or conductance < least:
            best, least = _whole(support, weighting, float(mass)), conductance
    assert best is not None
    return best


def total_weight(graph: Graph, weighting: Weighting) -> float:
    """The sum of all weighted degrees, under a Gaussian weighting of dense attributes or none."""
    points, total = weighting.values.reshape(graph.n_nodes, weighting.width), 0.0
    for first in range(0, graph.n_edges, 4096):
        edges = slice(first, first + 4096)
        steps = points[graph.source[edges]] - points[graph.target[edges]]
        factors = np.exp(-weighting.gamma * np.einsum("ij,ij->i", steps, steps))
        total += factors @ graph.weight[edges] if graph.weighted else factors.sum()
    return 2 * total


def pagerank(basin: Basin, weighting: Weighting, seeds: Nodes, volume: float) -> Found:
    """Personalised PageRank over weighted degree, pushed until each residual is below degree/(1.5·volume).

    `basin` has degree sinks.
    """
    masses = 1.5 * volume * mass_shares(basin, seeds)
    walk = basin.start(weighting, seeds, masses.sum())
    pour(walk.region, basin.network.sink, weighting, walk.sources, np.zeros(len(seeds)))
    walk.region.inflow[: len(seeds)] = masses
    while not push_pagerank(walk.region, basin.network, weighting, _TELEPORT):
        walk.enlarge()
    return _whole(Support.of(walk), weighting, np.nan)
