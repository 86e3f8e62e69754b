"""The graph Fourier transform, and how it changes with the graph."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from graphpert.arguments import check_count
from graphpert.graph.core import Floats, Graph
from graphpert.graph.read import read_graph
from graphpert.perturbation.changes import changes_of
from graphpert.perturbation.edits import Edit, edit_graph
from graphpert.perturbation.eigenspaces import TIE_ROOM, pivot_rotation, whole_spectrum
from graphpert.perturbation.signals.samples import complete_signals
from graphpert.perturbation.spectrum import eigenspace_starts

_FULL_NODES = 1000
_LOW_FREQUENCIES = 32


@dataclass(frozen=True, eq=False)
class Fourier:
    """Signals in the eigenbasis of the Laplacian. `vectors @ coefficients` is their part in these frequencies."""

    frequencies: Floats
    """The eigenvalues, ascending."""
    vectors: Floats
    coefficients: Floats
    """Uᵀx: a row for each frequency and a column for each signal."""
    remainder: Floats
    """Each signal's energy Σx² in the higher frequencies, which were not computed."""


@dataclass(frozen=True, eq=False)
class FourierChange:
    """The same signals' spectra before and after a change: a row for each frequency, a column for each signal."""

    frequencies: Floats
    coefficients: Floats
    first_order_frequencies: Floats
    first_order_coefficients: Floats
    exact_frequencies: Floats
    exact_coefficients: Floats


def graph_fourier(graph: Any, signals: Any, *, k: int | None = None) -> Fourier:
    """The transform Uᵀx of each signal at the `k` lowest frequencies: all up to 1,000 nodes, and else 32.

    `signals` is a table or file with a node column and a column for each signal, or a vector or matrix whose
    row i is node i. Within a repeated frequency, each basis vector in turn is as peaked on one node as it can be.

    Raises:
        InputError: a node has no value, or `k` is below 1.
    """
    graph = read_graph(graph)
    values, k = complete_signals(signals, graph).values, frequency_count(graph, k)
    pairs = whole_spectrum(graph, k, room=TIE_ROOM)
    vectors = pairs.vectors[:, :k].copy()
    for start, stop in pairwise(eigenspace_starts(pairs.values)):
        if stop - start > 1:
            space = pairs.vectors[:, start:stop]
            vectors[:, start:stop] = space @ pivot_rotation(space, min(stop, k) - start)
    coefficients = vectors.T @ values
    return Fourier(
        pairs.values[:k], vectors, coefficients, np.square(values - vectors @ coefficients).sum(axis=0)
    )


def fourier_change(
    graph: Any,
    signals: Any,
    *,
    deleted: Any = None,
    added: Any = None,
    reweighted: Any = None,
    k: int | None = None,
) -> FourierChange:
    """What the same signals' spectra become on the changed graph: (U + ΔU)ᵀx to first order, and exactly Ũᵀx.

    The three edge lists and the bases are those of `spectral_changes`, and `signals` and `k` are as in
    `graph_fourier`.

    Raises:
        InputError: a node has no value or is unknown, or a deleted or reweighted edge does not exist.
    """
    graph = read_graph(graph)
    values, k = complete_signals(signals, graph).values, frequency_count(graph, k)
    return spectra_around(
        graph, edit_graph(graph, deleted=deleted, added=added, reweighted=reweighted), values, k
    )


def spectra_around(graph: Graph, edit: Edit, values: Floats, k: int) -> FourierChange:
    changes = changes_of(graph, edit, k, exact=True)
    assert changes.exact_values is not None and changes.exact_vectors is not None
    before = changes.vectors.T @ values
    return FourierChange(
        changes.values,
        before,
        changes.values + changes.value_changes,
        before + changes.vector_changes.T @ values,
        changes.exact_values,
        changes.exact_vectors.T @ values,
    )


def frequency_count(graph: Graph, k: int | None) -> int:
    if k is None:
        return graph.n_nodes if graph.n_nodes <= _FULL_NODES else _LOW_FREQUENCIES
    return min(check_count("k", k), graph.n_nodes)
