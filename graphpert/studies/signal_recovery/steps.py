"""The shared work of `signal-recovery`: the fits, and what they make of the user's signals."""

from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa

from graphpert.engine.study import Arrays
from graphpert.graph.core import Floats, Graph
from graphpert.perturbation.edits import Edit, edit_graph, subgraph, with_weights
from graphpert.perturbation.signals.consensus import Consensus, find_consensus
from graphpert.perturbation.signals.estimators import estimate, filtered
from graphpert.perturbation.signals.fourier import frequency_count, spectra_around
from graphpert.perturbation.signals.model import BandModel, fit_model
from graphpert.perturbation.signals.samples import Signals
from graphpert.perturbation.spectrum import eigenspace_starts
from graphpert.streams import generator
from graphpert.studies.graphs import GraphSource
from graphpert.studies.inputs import GraphFile, NodeFile
from graphpert.studies.signal_recovery.params import network_of
from graphpert.studies.stored import listed_edges, pack_tables

Origin = tuple[GraphSource, float | str, int]
"""The graph, the probability and the seed."""

_SPECTRA = 100


def fit_band(origin: Origin, bandwidth: int, draws: int) -> Arrays:
    return _arrays(fit_model(network_of(*origin), bandwidth, draws))


def fit_clusters(origin: Origin, clusters: int, draws: int) -> Arrays:
    return _arrays(find_consensus(network_of(*origin), clusters, draws))


def _arrays(fitted: Any) -> Arrays:
    return {field.name: getattr(fitted, field.name) for field in fields(fitted)}


def band_model(arrays: Arrays) -> BandModel:
    values: dict[str, Any] = {**arrays, "bandwidth": int(arrays["bandwidth"])}
    return BandModel(**values)


def apply_fits(
    origin: Origin, band: Arrays, clusters: Arrays, signals: NodeFile | None, deleted: GraphFile | None
) -> Arrays:
    """The result tables other than the summary, and for the figures the first signal and the deleted edges."""
    network, model = network_of(*origin), band_model(band)
    graph, index = network.graph, np.arange(len(model.frequencies)) + 1
    masks = {"mask": model.robust_mask, "mask_nominal": model.nominal_mask}
    tables = {"nodes": Consensus(**clusters).table(graph)}
    tables["filter"] = pa.table({"index": index, "frequency": model.frequencies, **masks})
    if signals is None:
        shown = Signals(["smooth"], np.full((graph.n_nodes, 1), np.nan))
        coefficients = generator(network.key).standard_normal(model.basis.shape[1])
        shown.values[model.inside, 0] = model.scale * model.basis @ coefficients
    else:
        given = Signals(*signals.load_signals(graph))
        tables["signals"], tables["settings"], complete = _estimates(graph, model, given)
        shown = Signals(given.names[:_SPECTRA], complete[:, :_SPECTRA])
    if deleted is None:
        edit = with_weights(graph, graph.circuit_weight * network.survivors("trial", 0))
    else:
        edit = edit_graph(graph, deleted=listed_edges(deleted))
    tables["spectrum"] = _spectra(graph, model, edit, shown)
    tables["first_signal"] = pa.table({"value": shown.values[:, 0]})
    tables["deleted"] = pa.table({"source": edit.change.source, "target": edit.change.target})
    return pack_tables(tables)


def _spectra(graph: Graph, model: BandModel, edit: Edit, signals: Signals) -> pa.Table:
    """On the model's components, short of any eigenspace that was too large for the model to hold whole."""
    network = subgraph(graph, model.inside)
    count = max(frequency_count(network, None), frequency_count(network, 2 * model.bandwidth))
    if count < network.n_nodes:
        count = min(count, int(eigenspace_starts(model.frequencies)[-2]))
    found = spectra_around(network, edit.within(model.inside), signals.values[model.inside], count)
    signal, index = np.divmod(np.arange(found.coefficients.size), count)
    columns = {"signal": pa.array(signals.names).take(signal), "index": index + 1}
    for prefix in ("", "first_order_", "exact_"):
        columns[f"{prefix}frequency"] = getattr(found, f"{prefix}frequencies")[index]
        columns[f"{prefix}coefficient"] = getattr(found, f"{prefix}coefficients").T.ravel()
    return pa.table(columns)


def _estimates(graph: Graph, model: BandModel, given: Signals) -> tuple[pa.Table, pa.Table, Floats]:
    """The `signals` and `settings` tables, and the samples with their gaps filled."""
    found = {"recovered": estimate(graph, model, given.values, None, 0)}
    if len(given.names) > 1:
        found["tracked"] = estimate(graph, model, given.values, None, None)
    columns, settings, complete = {}, [], {}
    for version, suffix in (("robust", ""), ("nominal", "_nominal")):
        for name, estimates in found.items():
            chosen = estimates[version]
            columns[name + suffix] = chosen.values
            settings.append(
                {"estimate": name + suffix, "noise": chosen.noise, "persistence": chosen.persistence}
            )
        complete[version] = np.where(np.isnan(given.values), columns["recovered" + suffix], given.values)
        columns["filtered" + suffix] = filtered(graph, model, model.masks[version], complete[version])
    return given.table(graph, **columns), pa.Table.from_pylist(settings), complete["robust"]


def drawing(origin: Origin, positions: NodeFile | None) -> Arrays:
    graph = network_of(*origin).graph
    placed = positions.load(graph, "positions") if positions else graph.node_data.get("position")
    return {"source": graph.source, "target": graph.target} | (
        {} if placed is None else {"positions": placed}
    )
