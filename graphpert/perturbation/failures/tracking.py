"""How the eigenvalues beyond λ₂, the eigenvectors and the clustering move under failures."""

import numpy as np

from graphpert.graph.core import Floats
from graphpert.perturbation.failures.draws import Flags
from graphpert.perturbation.failures.solver import FailureSolver, Survivors
from graphpert.perturbation.kmeans import Labels, kmeans


def whole_eigenvalues(solver: FailureSolver, up: Flags, largest: Survivors) -> Floats:
    """λ₂, λ₃, … of each whole draw: a 0 for each further part, then the lowest that any part has."""
    count = largest.values.shape[1]
    values = np.where(np.arange(count) < largest.parts[:, None] - 1, 0, np.inf)
    values = np.sort(np.hstack((values, largest.values)))[:, :count]
    draws = np.flatnonzero((largest.parts > 1) & (largest.parts <= count))
    up = up[draws] & ~largest.member[draws][:, solver.source]
    while (unfinished := up.any(axis=1)).any():
        draws, up = draws[unfinished], up[unfinished]
        part = solver.solve(up, count=count - 1)
        values[draws] = np.sort(np.hstack((values[draws], part.values)))[:, :count]
        up &= ~part.member[:, solver.source]
    return values


def eigenvector_drift(intact: Floats, largest: Survivors) -> Floats:
    """The root mean square sine of the angles from each draw's eigenvectors to the span of the intact ones.

    Both are taken on the draw's largest part, and up to a constant. NaN where the part is too small.
    """
    count = largest.values.shape[1]
    drift = np.full(len(largest.size), np.nan)
    for draw in np.flatnonzero(largest.size > count):
        before = intact[largest.member[draw]]
        before -= before.mean(axis=0)
        after = largest.vectors[draw, largest.member[draw]]
        directions, lengths, _ = np.linalg.svd(before, full_matrices=False)
        span = directions[:, lengths > 1e-7]  # a vector that lived on the lost nodes leaves only rounding
        drift[draw] = np.linalg.norm(after - span @ (span.T @ after)) / np.sqrt(count)
    return np.minimum(drift, 1)


def clustering_change(intact: Labels, largest: Survivors) -> Floats:
    """The share of the largest part's nodes that change spectral cluster, with the clusters best matched."""
    from scipy.optimize import linear_sum_assignment

    clusters = largest.values.shape[1] + 1
    change = np.full(len(largest.size), np.nan)
    for draw in np.flatnonzero(largest.size >= clusters):
        member = largest.member[draw]
        pairs = intact[member] * clusters + kmeans(largest.vectors[draw, member], clusters)
        shared = np.bincount(pairs, minlength=clusters**2).reshape(clusters, clusters)
        change[draw] = 1 - shared[linear_sum_assignment(shared, maximize=True)].sum() / len(pairs)
    return change
