"""Drawing random graphs, against the generators of igraph, NetworKit and NetworkX."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.harness import Case, Timed
from graphpert.graph import models

Sampler = Callable[[], int]
"""Draws a graph and returns its number of edges."""


def igraph_sampler(name: str, *args: object) -> Sampler:
    import igraph

    igraph.set_random_number_generator(None)  # its own, which is far quicker than Python's
    return lambda: getattr(igraph.Graph, name)(*args).ecount()


def networkit_sampler(name: str, *args: object) -> Sampler:
    import networkit

    networkit.setNumberOfThreads(1)
    return lambda: getattr(networkit.generators, name)(*args).generate().numberOfEdges()


def networkx_sampler(name: str, *args: object) -> Sampler:
    import networkx

    return lambda: getattr(networkx, name)(*args).number_of_edges()


def our_sampler(model: models.Model) -> Sampler:
    return lambda: model.draw().n_edges


def case(shape: str, model: Callable[[], models.Model], draws: int, **peers: tuple) -> Case:
    """Each peer is a library's name, with its generator's name and arguments."""
    samplers = {"igraph": igraph_sampler, "NetworKit": networkit_sampler, "NetworkX": networkx_sampler}

    def timed(sampler: Sampler) -> Timed:
        return Timed(lambda: np.mean([sampler() for _ in range(draws)]), draws)

    def peer(library: str, _: object) -> Timed:
        return timed(samplers[library](*peers[library]))

    return Case(
        "random graphs",
        shape,
        lambda _: model(),
        lambda made: timed(our_sampler(made)),
        {library: partial(peer, library) for library in peers},
        lambda ours, theirs: abs(ours - theirs) < 8 * math.sqrt(ours) + 0.01 * ours,
    )


def erdos_renyi(n: int, p: float, draws: int, **more: tuple) -> Case:
    peers = {"igraph": ("Erdos_Renyi", n, p), "NetworKit": ("ErdosRenyiGenerator", n, p), **more}
    return case(f"Erdős–Rényi, n = {n:,}, p = {p:g}", partial(models.erdos_renyi, n, p), draws, **peers)


def geometric(n: int, radius: float, draws: int) -> Case:
    model = partial(models.random_geometric, n, radius=radius)
    return case(f"geometric, n = {n:,}, radius {radius:g}", model, draws, igraph=("GRG", n, radius))


CASES = [
    erdos_renyi(100, 0.1, 300, NetworkX=("fast_gnp_random_graph", 100, 0.1)),
    erdos_renyi(2000, 0.5, 1),
    erdos_renyi(400_000, 2.5e-5, 1),
    case(
        "20 blocks of 500",
        partial(models.block_model, [500] * 20, 0.01, 0.002),
        5,
        igraph=("SBM", (0.002 + 0.008 * np.eye(20)).tolist(), [500] * 20),
    ),
    geometric(200, 0.15, 300),
    geometric(200_000, 0.004, 1),
    case(
        "two geometric clusters of 50,000",
        partial(models.clustered_geometric, 100_000, radius=0.01),
        1,
        igraph=("GRG", 100_000, 0.01 / 2**0.5),
    ),
]
