"""Reading a graph from any supported file or object."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphpert.errors import InputError
from graphpert.graph.core import Floats, Graph, Indices, circuit_order
from graphpert.graph.ids import as_ids
from graphpert.graph.io.edges import EdgeRows, counted, find_ends, open_edges
from graphpert.graph.io.names import WEIGHT, simplify
from graphpert.graph.io.node_tables import declared_attributes
from graphpert.graph.io.numbers import NumberColumn
from graphpert.graph.io.table import Rows, Table
from graphpert.graph.options import GraphOptions

log = logging.getLogger(__name__)

PROBABILITY = "probability"
"""The key of `Graph.circuit_data` that holds each circuit's probability of failure."""


def read_graph(data: Any, /, *, columns: Mapping[str, str] | None = None, **options: Any) -> Graph:
    """Read an undirected graph.

    `data` is a path or URL (delimited text, Parquet, Excel, Matrix Market, .npz, .npy, GraphML, GML or
    Pajek), a NetworkX graph, an adjacency matrix, or an Arrow, pandas or polars table of edges. A `Graph`
    is returned as it is.

    Loops and rows of zero weight are dropped, though their nodes stay. An input that lists every edge both
    ways with equal weights is read once. Otherwise rows that join the same pair are parallel circuits.

    Parameters
    ----------
    weight
        The column of weights, or "none". By default one named weight, or without a header the third.
    reciprocal
        Use 1 / weight, for lengths and reactances.
    repeats
        "merge" makes each pair one circuit, which weighs the sum of the given weights, or else 1.
    source, target
        The columns of an edge's ends, where their names are unusual.
    where
        Conditions on the rows, such as "status == 1 and x_pu > 0".
    columns
        Further numeric columns to keep in `Graph.circuit_data`, as {key: column}.
    encoding, separator, decimal, header, comment, sheet, node_id
        How the file is laid out: see `graphpert.graph.options`.

    Raises:
        InputError: if the input is faulty or ambiguous. The message names the file, the row and the cause.
    """
    settings = GraphOptions.of(options)
    if isinstance(data, Graph):
        if settings != GraphOptions():
            raise InputError("reading options do not apply to a Graph; pass them when it is first read")
        if missing := set(columns or ()) - set(data.circuit_data):
            raise InputError(f"the graph has no {min(missing)}; read it with columns={dict(columns or {})}")
        return data

    table = open_edges(data, settings)
    rows = _read_rows(table, settings, columns or {})
    keep = _circuit_rows(table, rows)
    ids, source, target, weight, circuit_data, node_data, notes = rows
    del rows
    if keep is not None:
        source, target = source[keep], target[keep]
        weight = None if weight is None else weight[keep]
        circuit_data = {key: values[keep] for key, values in circuit_data.items()}
    if weight is not None and float(weight.max(initial=0)) * len(weight) > 1e307:
        raise table.error("the weights are too large to add up; divide them all by one number")
    ends = [source, target]
    del source, target  # so that they are freed as soon as they have been sorted
    graph = Graph.from_circuits(
        ids, ends.pop(0), ends.pop(), weight, circuit_data=circuit_data, node_data=node_data
    )
    if repeated := len(graph.circuit_weight) - graph.n_edges:
        merge = settings.repeats == "merge"
        notes.append(
            f"{counted(repeated, 'repeated row')} {'merged' if merge else 'kept as parallel circuits'}"
        )
        graph = _merged(graph) if merge else graph
    if log.isEnabledFor(logging.INFO):
        components = counted(int(graph.component.max()) + 1, "component")
        sizes = f"{counted(graph.n_nodes, 'node')}, {counted(graph.n_edges, 'edge')}, {components}"
        log.info("Read %s: %s.", table.name, "; ".join([sizes, *notes]))
    return graph


def read_edge_rows(data: Any, /, **options: Any) -> tuple[pa.Array, Indices, Indices, Floats | None]:
    """The ascending ids, then each row's two node numbers and its weight, as written and in order.

    It takes the same inputs and options as `read_graph`, but keeps loops, repeats and zero weights.
    """
    settings = GraphOptions.of(options)
    return _read_rows(open_edges(data, settings), settings, {})[:4]


class _Rows(NamedTuple):
    ids: pa.Array
    source: Indices
    target: Indices
    weight: Floats | None
    circuit_data: dict[str, Floats]
    node_data: dict[str, NDArray[Any]]
    notes: list[str]


def _read_rows(table: Table, settings: GraphOptions, columns: Mapping[str, str]) -> _Rows:
    extra = {key: NumberColumn(table.find(str(name))) for key, name in columns.items()}
    weight_column = table.choose(settings.weight, WEIGHT[:1] if table.nodes else WEIGHT)
    taken = [weight_column, *(numbers.column for numbers in extra.values())]
    ends = find_ends(table, settings, taken)
    if settings.weight is None and not table.has_header:
        weight_column = next((c for c in table.filled if c > max(ends) and c not in taken), None)
    if settings.reciprocal and weight_column is None:
        raise table.error(f"--reciprocal needs weights; choose one of {table.listing()} with --weight")

    edges = EdgeRows(table, ends, settings.where)
    weight, circuit_data = _read_values(edges, weight_column, extra, settings)
    ids, source, target, declared = edges.finish()
    notes = edges.notes(**{"weight": weight_column} | {key: numbers.column for key, numbers in extra.items()})
    node_data = declared_attributes(table.nodes, declared) if table.nodes else {}
    return _Rows(ids, source, target, weight, circuit_data, node_data, notes)


def _read_values(
    edges: EdgeRows, weight_column: int | None, extra: Mapping[str, NumberColumn], settings: GraphOptions
) -> tuple[Floats | None, dict[str, Floats]]:
    """Every row's weight and further values."""
    weights = None if weight_column is None else NumberColumn(weight_column)
    weight_parts = [np.empty(0)]
    parts = {key: [np.empty(0)] for key in extra}
    for rows in edges.batches([weight_column, *(numbers.column for numbers in extra.values())]):
        if weights:
            weight_parts.append(_weights(edges, rows, weights, settings))
        for key, numbers in extra.items():
            values = _finite(edges, rows, numbers, key, weight_parts[-1] == 0 if weights else None)
            if key == PROBABILITY and len(wrong := np.flatnonzero((values < 0) | (values > 1))):
                problem = f"{values[wrong[0]]:g}, which is not between 0 and 1"
                raise rows.error(wrong[0], f"the {key} of {edges.edge(rows, wrong[0])} is {problem}")
            parts[key].append(values)
    return np.concatenate(weight_parts) if weights else None, {k: np.concatenate(v) for k, v in parts.items()}


def _finite(
    edges: EdgeRows, rows: Rows, numbers: NumberColumn, what: str, optional: NDArray[np.bool_] | None = None
) -> Floats:
    return numbers.finite(rows, lambda row: f"the {what} of {edges.edge(rows, row)}", optional)


def _weights(edges: EdgeRows, rows: Rows, numbers: NumberColumn, settings: GraphOptions) -> Floats:
    table, column = rows.table, numbers.column
    weight = numbers.parse(rows)
    if table.nodes and simplify(table.names[column]) in WEIGHT:  # in graph formats, no weight means 1
        weight = np.where(rows.columns[column].is_null().to_numpy(zero_copy_only=False), 1.0, weight)
    with np.errstate(divide="ignore", over="ignore"):
        result = 1 / weight if settings.reciprocal else weight
    good = np.isfinite(weight) & np.isfinite(result) & (weight >= 0)
    if good.all():
        return result
    faulty = rows.filter(~good)
    source, target = (as_ids(faulty.ids(end)).cast(pa.string()) for end in edges.ends)
    faulty = faulty.filter(pc.not_equal(source, target).to_numpy(zero_copy_only=False))
    if not len(faulty):  # only loops, which are dropped whatever they weigh
        return np.where(good, result, 1.0)
    faulty = faulty.filter(np.arange(len(faulty)) == 0)
    try:
        value = _finite(edges, faulty, numbers, "weight")[0]
    except InputError as error:
        if table.has_header or settings.weight:
            raise
        raise InputError(f"{error}; if {table.label(column)} holds no weights, use --weight none") from None
    problem = (
        f"a negative weight, {value:g}" if value < 0 else f"the weight {value:g}, which has no reciprocal"
    )
    raise faulty.error(0, f"{edges.edge(faulty, 0)} has {problem}; {_leaving_out(table, column)}")


def _leaving_out(table: Table, column: int) -> str:
    return f'to leave such edges out, use --where "{table.names[column] or column + 1} > 0"'


def _circuit_rows(table: Table, rows: _Rows) -> NDArray[np.bool_] | None:
    """Which rows are circuits, or None if all are. Adds to the notes what became of the others."""
    ids, source, target, weight, circuit_data, _, notes = rows
    keep = source != target
    if loops := len(keep) - int(np.count_nonzero(keep)):
        notes.append(f"{counted(loops, 'loop')} dropped")
    if weight is not None and (zeros := int(np.count_nonzero(keep & (weight == 0)))):
        notes.append(f"{counted(zeros, 'row')} of zero weight dropped")
        keep &= weight != 0
    if (mirrors := _mirror_rows(source, target, weight, keep)) is not None:
        notes.append("every edge is listed both ways and was read once")
        keep[np.maximum(*mirrors)] = False
        for key, values in circuit_data.items():
            up, down = (
                side[np.lexsort((values[side], target[mirrors[0]], source[mirrors[0]]))] for side in mirrors
            )
            if len(odd := up[~np.isclose(values[up], values[down], rtol=1e-6, atol=0)]):
                raise table.error(
                    f"edge {ids[source[odd[0]]]}–{ids[target[odd[0]]]} is listed both ways, but its {key} "
                    "differs; make the two rows agree, or list each edge once"
                )
    return None if keep.all() else keep


def _mirror_rows(
    source: Indices, target: Indices, weight: Floats | None, keep: NDArray[np.bool_]
) -> list[NDArray[np.uint32]] | None:
    """If the kept rows pair off as u–v and v–u with equal weights, the rows of either direction, aligned."""
    if not keep.any() or source.sum(where=keep, dtype=np.int64) != target.sum(where=keep, dtype=np.int64):
        return None
    sides = []
    for way in (source < target, source > target):
        rows = np.flatnonzero(way & keep).astype(np.uint32)
        sides.append(
            rows[circuit_order(source[rows], target[rows], None if weight is None else weight[rows])[0]]
        )
    up, down = sides
    if not (np.array_equal(source[up], target[down]) and np.array_equal(target[up], source[down])):
        return None
    # A matrix that was computed to be symmetric may be so only up to rounding, even in single precision.
    if weight is not None and not np.allclose(weight[up], weight[down], rtol=1e-6, atol=0):
        return None
    return sides


def _merged(graph: Graph) -> Graph:
    """One circuit for each edge. It keeps the further values of the strongest, and of equals the least."""

    def chosen(values: Floats) -> Floats:
        strongest = graph.circuit_weight == graph.strongest[graph.circuit_edge]
        return np.minimum.reduceat(np.where(strongest, values, np.inf), graph.circuit_start[:-1])

    return dataclasses.replace(
        graph,
        circuit_start=np.arange(graph.n_edges + 1),
        circuit_weight=graph.weight if graph.weighted else np.ones(graph.n_edges),
        circuit_data={key: chosen(values) for key, values in graph.circuit_data.items()},
    )
