"""Preparing attributes: global work, done once for a graph, that no label informs."""

from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from graphpert.graph.core import Floats
from graphpert.limits import require_memory
from graphpert.streams import generator

Matrix: TypeAlias = Floats | sp.csr_array

COMPONENTS = 128
_MOST_DIRECTIONS = 32
_SHUFFLES = 3
_SMOOTHING_ROUNDS = 5


def preparation_bytes(nodes: int, width: int, values: int) -> float:
    return 40.0 * values + 8.0 * (5 * nodes + 3 * width) * min(width, COMPONENTS + 10)


def embed(adjacency: sp.csr_array, attributes: Matrix) -> Floats:
    """A unit vector for each node, from the part of its attributes that its neighbours share.

    There are no columns if neighbours are no more alike than shuffled rows would make them.
    """
    nodes, width = attributes.shape
    require_memory(
        preparation_bytes(nodes, width, attributes.size), f"preparing {nodes:,} × {width:,} attributes"
    )
    if not adjacency.nnz:
        return np.empty((nodes, 0))
    strength = np.maximum(adjacency.sum(axis=1), np.finfo(float).tiny)
    scale = sp.diags_array(strength**-0.5)
    symmetric = scale @ adjacency @ scale
    components = principal_components(_rescaled(attributes), min(COMPONENTS, max(2, nodes // 4)))
    points, correlation = _shared_directions(symmetric, components / components.std(axis=0))
    if not len(correlation):
        return points
    trust = _neighbour_weight(symmetric, points, correlation) * np.diff(adjacency.indptr)[:, None]
    own = points = points * correlation**1.5
    for _ in range(_SMOOTHING_ROUNDS):  # each node weighs its own values against its neighbours' estimates
        points = (own + trust * (adjacency @ points / strength[:, None])) / (1 + trust)
        points *= np.linalg.norm(own) / np.linalg.norm(points)
    # With few directions, distance from the mean says as much as the angle: a constant column keeps it.
    height = min(1.0, 2 / len(correlation)) * np.linalg.norm(points) / np.sqrt(nodes)
    points = np.column_stack((points, np.full(nodes, height)))
    return np.ascontiguousarray(points / np.linalg.norm(points, axis=1, keepdims=True))


def paper_attributes(adjacency: sp.csr_array, attributes: Matrix) -> Floats:
    """128 principal components, averaged over each closed neighbourhood."""
    nodes, width = attributes.shape
    require_memory(
        preparation_bytes(nodes, width, attributes.size), f"preparing {nodes:,} × {width:,} attributes"
    )
    points = principal_components(attributes, COMPONENTS)
    linked = sp.csr_array(
        (np.ones(adjacency.nnz), adjacency.indices, adjacency.indptr), shape=adjacency.shape
    )
    return (points + linked @ points) / (1 + np.diff(adjacency.indptr))[:, None]


def principal_components(values: Matrix, most: int) -> Floats:
    """The rows' coordinates on at most `most` leading principal axes, without those that do not vary."""
    if values.shape[1] > 4 * COMPONENTS:
        from sklearn.utils.extmath import randomized_svd

        values = values if sp.issparse(values) else values - values.mean(axis=0)
        left, lengths, _ = randomized_svd(values, most + 1, n_iter=4, random_state=0)  # one more for the mean
        values = left * lengths
    mean = values.mean(axis=0)
    if sp.issparse(values):
        second = sp.csr_array(values.T @ values).toarray() / values.shape[0]
        covariance, noise = second - np.outer(mean, mean), 1e-10 * np.trace(second)
    else:
        values, noise, mean = values - mean, 1e-24 * (mean @ mean), np.zeros(len(mean))
        covariance = values.T @ values / len(values)
    variances, axes = np.linalg.eigh(covariance)
    axes = axes[:, variances > max(noise, 1e-10 * variances[-1])][:, ::-1][:, :most]
    return values @ axes - mean @ axes


def _rescaled(values: Matrix) -> Matrix:
    """Sublinear TF-IDF in unit rows where there are many columns of mostly zeros; else robust z-scores."""
    nodes, width = values.shape
    if width >= 16 and 2 * (values != 0).sum() <= nodes * width:
        counts = sp.csr_array(values, copy=True)
        counts.sum_duplicates()
        counts.eliminate_zeros()
        if counts.nnz:
            rarity = 1 + np.log((1 + nodes) / (1 + np.bincount(counts.indices, minlength=width)))
            sizes = np.abs(counts.data)
            counts.data = np.sign(counts.data) * np.log1p(sizes / np.median(sizes)) * rarity[counts.indices]
            counts.data /= np.repeat(np.sqrt(counts.power(2).sum(axis=1)), np.diff(counts.indptr))
        return counts
    dense = values.toarray() if isinstance(values, sp.csr_array) else values
    sample = slice(None, None, 1 + nodes // 2000)
    dense = dense - np.median(dense[sample], axis=0)
    spread = np.median(np.abs(dense[sample]), axis=0)
    spread = np.where(spread > 0, spread, np.abs(dense).mean(axis=0))
    dense = np.arcsinh(dense / np.where(spread > 0, 8 * spread, 1))  # tames outliers, and spares the bulk
    return dense / np.where(spread > 0, dense.std(axis=0), 1)


def _shared_directions(symmetric: sp.csr_array, white: Floats) -> tuple[Floats, Floats]:
    """The combinations of uncorrelated columns that are correlated along edges beyond chance, and how much."""
    nodes, width = white.shape
    if not width:
        return white, np.empty(0)
    total = symmetric.sum()

    def along_edges(columns: Floats) -> Floats:
        return columns.T @ (symmetric @ columns) / total

    correlation, directions = np.linalg.eigh(along_edges(white))
    # For Gaussian noise the eigenvalues follow the semicircle law. Shuffles show what heavier tails add.
    deviation = np.sqrt(2 * symmetric.power(2).sum()) / total
    shuffled = (white[generator(0, number).permutation(nodes)] for number in range(_SHUFFLES))
    chance = max(deviation * np.sqrt(2 * width), *(np.linalg.eigvalsh(along_edges(s))[-1] for s in shuffled))
    threshold = max(1.15 * chance, deviation * (np.sqrt(2 * width) + 1.5))
    kept = np.flatnonzero(correlation > threshold)[::-1][:_MOST_DIRECTIONS]
    unbiased = (correlation[kept] + np.sqrt(correlation[kept] ** 2 - chance**2)) / 2
    return white @ directions[:, kept], unbiased


def _neighbour_weight(symmetric: sp.csr_array, points: Floats, correlation: Floats) -> float:
    """What one neighbour's attributes say about a node, relative to its own.

    If a share s of the variance is signal, which has correlation h along an edge, then the attributes have
    correlation s·h along one edge and s·h² along two. The best linear weight is h(1 − s)/(1 − s·h²).
    """
    back_and_forth = symmetric.power(2).sum(axis=1)
    paths = np.square(symmetric.sum(axis=1)).sum() - back_and_forth.sum()
    two_steps = np.square(symmetric @ points).sum(axis=0) - back_and_forth @ np.square(points)
    one_step = min(correlation @ correlation / correlation.sum(), 0.99)
    h = np.clip(two_steps @ correlation / (correlation @ correlation) / max(paths, 1e-9), one_step, 1)
    return float((h - one_step) / (1 - one_step * h))
