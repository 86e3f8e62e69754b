"""Random failures of a whole graph, each component as a network of its own."""

from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.arguments import check_count
from graphpert.errors import InputError
from graphpert.graph.core import Floats, Graph
from graphpert.graph.read import PROBABILITY, read_graph
from graphpert.limits import require_memory
from graphpert.perturbation.failures.draws import Flags, draw_survivors
from graphpert.perturbation.failures.network import Network
from graphpert.perturbation.failures.rows import Columns, empty_rows, flatten, row_bytes, to_table
from graphpert.streams import derive_key


def simulate_failures(
    graph: Any,
    probability: float | str,
    *,
    replicates: int = 1000,
    clusters: int | None = None,
    seed: int = 0,
) -> pa.Table:
    """Fail each circuit independently, and measure what is left: a row for each replicate and component.

    `probability` is one number, or the name of an edge column. Each component with an edge is a network of
    its own. The columns are `replicate`, `component`, the number of circuits `failed`, `connected`, `parts`,
    `nodes_cut_off` from the largest part, the exact `lambda2` (0 if disconnected), `lambda2_largest` of the
    largest part, `lambda2_intact`, and `lambda2_first_order` = λ₂ − Σ w·z₂² over the failed circuits.

    With `clusters` = K there are also the lists `eigenvalues` (λ₂ to λ_K), `eigenvalues_largest`,
    `eigenvalues_first_order` and `eigenvalues_intact`, the eigenvectors' `drift` and the `clustering_change`.

    Raises:
        InputError: a probability is not between 0 and 1, or the work would not fit in memory.
        ConvergenceError: an eigensolver did not reach its tolerance.
    """
    replicates, seed = check_count("replicates", replicates), check_count("seed", seed, 0)
    clusters = None if clusters is None else check_count("clusters", clusters, 2)
    graph, chance = read_probabilities(graph, probability)
    rows = replicates * len(graph.components)
    require_memory(
        working_memory(graph.n_nodes, graph.n_edges, clusters) + rows * row_bytes(clusters),
        f"simulating {rows:,} rows",
        advice="an edge-failures job writes its rows to disk",
    )
    return to_table(Simulation(graph, clusters).rows(chance, seed, 0, replicates))


def predict_failures(graph: Any, probability: float | str, *, clusters: int = 2) -> pa.Table:
    """First order's prediction, without simulating: a row for each `component` and `index` i from 2 to K.

    `intact` is λᵢ, `mean` is λᵢ − Σ P·w·zᵢ², and `variance` is Σ P(1 − P)(w·zᵢ²)², summed over the circuits.
    A repeated eigenvalue has no such formula and gets nulls: `simulate_failures` predicts it draw by draw.

    Raises:
        InputError: a probability is not between 0 and 1, or the work would not fit in memory.
        ConvergenceError: an eigensolver did not reach its tolerance.
    """
    clusters = check_count("clusters", clusters, 2)
    graph, chance = read_probabilities(graph, probability)
    require_memory(
        working_memory(graph.n_nodes, graph.n_edges, clusters), f"finding {clusters:,} eigenvectors"
    )
    intact, mean, deviation = Simulation(graph, clusters).moments(chance)
    component, index = np.nonzero(~np.isnan(intact))
    with np.errstate(over="ignore"):  # weights above 1e154 have a variance that no float holds
        values = {"intact": intact, "mean": mean, "variance": deviation**2}
    found = {name: value[component, index] for name, value in values.items()}
    return to_table({"component": component.astype(np.int32), "index": (index + 2).astype(np.int32)} | found)


class Simulation:
    """A graph, ready for any probability. Its methods take a probability for each circuit."""

    def __init__(self, graph: Graph, clusters: int | None = None) -> None:
        self.clusters = clusters
        self._circuits = _circuits_by_component(graph)
        alike: dict[tuple[bytes, ...], Network] = {}
        self.networks = []
        for part in (component.graph for component in graph.components):
            # Small components often repeat one another.
            arrays = (part.source, part.target, part.circuit_start, part.circuit_weight)
            shape = tuple(array.tobytes() for array in arrays)
            if shape not in alike:
                alike[shape] = Network(part, clusters)
            self.networks.append(alike[shape])

    def rows(self, probability: Floats, seed: int, start: int, stop: int) -> Columns:
        """The rows of replicates `start` to `stop`, in order of replicate and then component."""
        columns = empty_rows(start, stop, len(self.networks), self.clusters)
        key = failure_key(seed)
        for number, (network, circuits) in enumerate(zip(self.networks, self._circuits, strict=True)):
            chance = probability[circuits]
            for first in range(start, stop, network.batch):
                last = min(first + network.batch, stop)
                up = draw_survivors(chance, key ^ number, first, last)
                for name, values in network.measure(up).items():
                    columns[name][first - start : last - start, number] = values
        return flatten(columns)

    def moments(self, probability: Floats) -> Floats:
        """The intact value, and first order's mean and standard deviation, by component and eigenvalue."""
        moments = np.empty((3, len(self.networks), (self.clusters or 2) - 1))
        for number, (network, circuits) in enumerate(zip(self.networks, self._circuits, strict=True)):
            first = network.prediction
            moments[:, number] = network.padded(
                np.array([first.values, *first.moments(probability[circuits])])
            )
        return moments


def failure_key(seed: int) -> int:
    """The key of component 0's draws. Component c has `key ^ c`."""
    return derive_key(seed, "failures")


def surviving_circuits(graph: Graph, probability: Floats, seed: int, replicate: int) -> Flags:
    """Whether each of the graph's circuits works in one replicate of `simulate_failures`."""
    up, key = np.empty(len(probability), bool), failure_key(seed)
    for number, circuits in enumerate(_circuits_by_component(graph)):
        up[circuits] = draw_survivors(probability[circuits], key ^ number, replicate, replicate + 1)[0]
    return up


def _circuits_by_component(graph: Graph) -> list[NDArray[np.intp]]:
    component = graph.component[graph.source][graph.circuit_edge]
    return np.split(np.argsort(component, kind="stable"), np.bincount(component).cumsum())[:-1]


def read_probabilities(graph: Any, probability: float | str) -> tuple[Graph, Floats]:
    """The graph and each circuit's probability of failure, from one number or the name of an edge column."""
    if isinstance(probability, str):
        key = probability if isinstance(graph, Graph) and probability in graph.circuit_data else PROBABILITY
        graph = read_graph(graph, columns={key: probability})
        values = graph.circuit_data[key].astype(np.float64)
        if (wrong := np.flatnonzero(~((values >= 0) & (values <= 1)))).size:
            source, target = (
                end[0].as_py() for end in graph.endpoints(graph.circuit_edge[wrong[:1]]).values()
            )
            raise InputError(
                f"edge {source}–{target} has {probability} = {values[wrong[0]]:g}, "
                "but a probability is between 0 and 1"
            )
        return graph, values
    if isinstance(probability, bool) or not isinstance(probability, Real) or not 0 <= float(probability) <= 1:
        raise InputError(
            f"probability must be between 0 and 1, or name an edge column; got {probability!r:.60}"
        )
    graph = read_graph(graph)
    return graph, np.full(len(graph.circuit_weight), float(probability))


def working_memory(nodes: int, edges: int, clusters: int | None) -> float:
    """The bytes that simulating needs, apart from the rows. A factor is used only up to about 1 GB."""
    return 300 * edges + nodes * (800 + 200 * min(clusters or 2, nodes)) + min(3000 * nodes, 1e9)
