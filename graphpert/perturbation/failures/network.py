"""The measurements of one connected network under given failures."""

from functools import cached_property

import numpy as np

from graphpert.graph.core import Floats, Graph, Indices
from graphpert.perturbation.failures.draws import Flags
from graphpert.perturbation.failures.prediction import Prediction
from graphpert.perturbation.failures.rows import Columns
from graphpert.perturbation.failures.solver import FailureSolver, Survivors
from graphpert.perturbation.failures.tracking import clustering_change, eigenvector_drift, whole_eigenvalues
from graphpert.perturbation.kmeans import Labels, kmeans
from graphpert.perturbation.lanes import LANES

_BATCH_BYTES = 1 << 24


def survivor_columns(largest: Survivors, nodes: int | Indices, isolated: int | Indices = 0) -> Columns:
    """What is left of a network of this many nodes, which was solved beside some `isolated` ones."""
    parts = largest.parts - isolated
    return {
        "connected": parts == 1,
        "parts": parts,
        "nodes_cut_off": nodes - largest.size,
        "lambda2": np.where(parts == 1, largest.values[:, 0], 0.0),
        "lambda2_largest": largest.lambda2_largest,
    }


class Network:
    """A connected graph, ready to be measured. With `clusters` = K, λ₂ to λ_K and their vectors are tracked."""

    def __init__(self, graph: Graph, clusters: int | None) -> None:
        self.graph, self.clusters = graph, clusters
        self.prediction = Prediction(graph, clusters or 2)
        per_draw = len(graph.circuit_weight) + graph.n_nodes * (1 + 8 * (clusters or 0)) + 600
        self.batch = LANES * max(1, _BATCH_BYTES // (LANES * per_draw))
        """How many draws to measure at a time."""

    @cached_property
    def solver(self) -> FailureSolver:
        return FailureSolver(self.graph, self.prediction.values[0])

    def measure(self, up: Flags) -> Columns:
        """A row for each draw. The lists of eigenvalues have K − 1 entries, ending in NaN beyond the last."""
        intact = self.prediction.values
        largest = self.solver.solve(up, count=len(intact), vectors=bool(self.clusters))
        whole = whole_eigenvalues(self.solver, up, largest) if self.clusters else largest.lambda2[:, None]
        predicted = whole if self.prediction.is_exact else self.prediction.eigenvalues(up)
        columns: Columns = {
            **survivor_columns(largest, self.graph.n_nodes),
            "failed": up.shape[1] - np.bitwise_count(np.packbits(up, axis=1)).sum(axis=1, dtype=np.int64),
            "lambda2_first_order": predicted[:, 0],
            "lambda2_intact": np.full(len(up), intact[0]),
        }
        if self.clusters:
            columns |= {
                "eigenvalues": self.padded(whole),
                "eigenvalues_largest": self.padded(
                    np.where(np.isinf(largest.values), np.nan, largest.values)
                ),
                "eigenvalues_first_order": self.padded(predicted),
                "eigenvalues_intact": self.padded(np.tile(intact, (len(up), 1))),
                **self._movement(largest),
            }
        return columns

    def padded(self, values: Floats) -> Floats:
        """Rows of eigenvalues at their full length."""
        missing = (self.clusters or 2) - 1 - values.shape[1]
        return np.hstack((values, np.full((len(values), missing), np.nan)))

    def _movement(self, largest: Survivors) -> Columns:
        unknown, first = np.full(len(largest.size), np.nan), self.prediction
        return {
            "drift": eigenvector_drift(first.vectors, largest) if first.complete else unknown,
            "clustering_change": unknown
            if self._labels is None
            else clustering_change(self._labels, largest),
        }

    @cached_property
    def _labels(self) -> Labels | None:
        """The intact clustering. There is none if λ_K equals the next eigenvalue, or there are too few nodes."""
        vectors = self.prediction.vectors
        count = vectors.shape[1] + 1
        return kmeans(vectors, count) if count == self.clusters else None
