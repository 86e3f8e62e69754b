"""What first order predicts for the lowest eigenvalues of a connected network under failures."""

from itertools import pairwise

import numpy as np

from graphpert.graph.core import Floats, Graph
from graphpert.perturbation.failures.draws import Flags, sum_failed_products
from graphpert.perturbation.spectrum import eigenspace_starts, lowest_eigenpairs

_SMALL_EIGENSPACE = 8
_MOST_VECTOR_ENTRIES = 1 << 21


class Prediction:
    """First order for λ₂ to λ_k, or to λ_n if there are fewer nodes.

    A simple eigenvalue loses Σ w·z² over the failed circuits. A repeated one, with eigenvectors U, loses the
    eigenvalues of Uᵀ·δL·U. If U is too large to hold (as for a star of thousands), its prediction is NaN.
    """

    def __init__(self, graph: Graph, k: int) -> None:
        n = graph.n_nodes
        k = min(k, n)
        asked, most = k + 1, max(k + 32, _MOST_VECTOR_ENTRIES // n)
        while True:
            pairs = lowest_eigenpairs(graph, min(asked, most), whole=False)
            starts = eigenspace_starts(pairs.values)
            self.complete = len(pairs.values) == n or starts[-2] >= k
            """Whether `vectors` holds the whole eigenspace of λ_k."""
            if self.complete or asked >= most:
                break
            asked *= 4
        bounds = [int(start) for start in starts[1 : np.searchsorted(starts, k) + 1]]
        self.values = pairs.values[1:k]
        self.vectors = pairs.vectors[:, 1 : bounds[-1]]
        self.is_exact = bounds == [1, n]
        """Whether all positive eigenvalues are equal, as in a complete graph, so that first order is exact."""
        self._graph = graph
        self._spaces = [
            (low - 1, high - 1) for low, high in pairwise(bounds if self.complete else bounds[:-1])
        ]

    def moments(self, probability: Floats) -> tuple[Floats, Floats]:
        """Each eigenvalue's mean λ − ΣP·w·z² and standard deviation √ΣP(1 − P)(w·z²)²: NaN if it repeats."""
        mean, variance = np.full((2, len(self.values)), np.nan)
        for low, high in self._spaces:
            if high - low == 1:
                loss = self._differences(low, high)[:, 0] ** 2
                mean[low] = self.values[low] * (1 - probability @ loss)
                variance[low] = (probability * (1 - probability)) @ loss**2
        return mean, np.sqrt(variance) * self.values

    def eigenvalues(self, up: Flags) -> Floats:
        """The prediction for each draw and eigenvalue. It may cross its neighbours."""
        predicted = np.full((len(up), len(self.values)), np.nan)
        for low, high in self._spaces:
            losses = self._losses(up, low, high)[:, : len(self.values) - low]
            predicted[:, low:high] = self.values[low] * np.maximum(1 - losses, 0)
        return predicted

    def _losses(self, up: Flags, low: int, high: int) -> Floats:
        """The shares of itself that an eigenvalue's copies lose, largest first."""
        if high - low <= _SMALL_EIGENSPACE:
            change = sum_failed_products(up, np.ascontiguousarray(self._differences(low, high).T))
            return change[:, 0] if high - low == 1 else np.linalg.eigvalsh(change)[:, ::-1]
        losses = np.zeros((len(up), high - low))
        for loss, working in zip(losses, up, strict=True):
            z = self._differences(low, high, np.flatnonzero(~working))
            loss[: min(z.shape)] = np.linalg.eigvalsh(z @ z.T if len(z) < high - low else z.T @ z)[::-1]
        return losses

    def _differences(self, low: int, high: int, circuits: np.ndarray | slice = slice(None)) -> Floats:
        """√(w/λ)·z for these circuits and eigenvectors."""
        graph, vectors = self._graph, self.vectors[:, low:high]
        edges = graph.circuit_edge[circuits]
        scale = np.sqrt(graph.circuit_weight[circuits, None] / self.values[low])
        return scale * (vectors[graph.source[edges]] - vectors[graph.target[edges]])
