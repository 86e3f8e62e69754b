"""What graphs and event logs share: a table of edges, its two columns of ends, and their node numbers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.errors import InputError
from graphpert.graph.ids import MAX_NODES, Numbering, id_array, locate
from graphpert.graph.io import names
from graphpert.graph.io.conditions import Selection
from graphpert.graph.io.edge_forms import as_adjacency
from graphpert.graph.io.header import is_date
from graphpert.graph.io.networks import network_table
from graphpert.graph.io.sources import open_input
from graphpert.graph.io.table import Matrix, Rows, Table, arrow_table
from graphpert.graph.options import EdgeOptions
from graphpert.limits import require_memory

_MAX_ROWS = 2**32 - 1
_BYTES_PER_ROW = 50
_BYTES_PER_NODE = 40


def open_edges(source: Any, options: EdgeOptions) -> Table:
    opened = open_input(source, options)
    if isinstance(opened, Matrix):
        return _matrix_edges(opened)
    adjacency = None if options.source or options.target else as_adjacency(opened)
    return _matrix_edges(*adjacency) if adjacency else opened


def _matrix_edges(matrix: Matrix, ids: pa.Array | None = None) -> Table:
    name, values = matrix.name, matrix.values
    shape = values.shape
    if not sp.issparse(values) and len(shape) == 2 and (shape[0] != shape[1] or values.dtype.kind in "UO"):
        columns = (
            np.asarray(values).T if shape[1] in (2, 3) else np.asarray(values) if shape[0] == 2 else None
        )
        if columns is not None:
            table = pa.table({str(number): column for number, column in enumerate(columns)})
            return arrow_table(name, table, has_header=False)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"{name}: an adjacency matrix is square, but this has the shape {shape}")
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name}: an adjacency matrix holds real numbers, not {values.dtype}")
    if shape[0] > MAX_NODES:
        raise InputError(f"{name}: {shape[0]:,} nodes are more than the limit of {MAX_NODES:,}")
    count = values.nnz if sp.issparse(values) else np.count_nonzero(values)
    require_memory(
        _BYTES_PER_NODE * shape[0] + _BYTES_PER_ROW * count,
        f"{name}: a graph of {shape[0]:,} nodes and {count:,} entries",
    )
    if sp.issparse(values):
        # As floats first: repeated entries add, and small integers would overflow.
        entries = sp.coo_array(values)
        entries = sp.csr_array((entries.data.astype(np.float64), entries.coords), shape=shape).tocoo()
        ends, weights = entries.coords, entries.data
    else:
        values = np.asarray(np.ma.filled(values, 0))
        ends = np.nonzero(values)
        weights = values[ends].astype(np.float64)
    data = {} if (weights == 1).all() else {"weight": pa.array(weights)}
    return network_table(name, pa.array(np.arange(shape[0])) if ids is None else ids, ends, data, {})


def find_ends(table: Table, options: EdgeOptions, taken: Iterable[int | None]) -> tuple[int, int]:
    """The columns of an edge's two nodes. Those that are `taken` have another use."""
    source, target = (None if name is None else table.find(name) for name in (options.source, options.target))
    if source is not None and target is not None:
        if source == target:
            raise table.error(f"--source and --target are both {table.label(source)}")
        return source, target
    if table.nodes is not None:
        return 0, 1
    if len(table.filled) < 2:
        raise table.error(
            f"an edge needs two columns, but there is {'only one' if table.head else 'no edge'}"
            + ("; name the separator with --separator" if table.head and table.separator else "")
        )
    used = set(taken)
    pairs = [
        pair
        for pair in names.end_pairs(table.names)
        if not used & set(pair) and source in (None, pair[0]) and target in (None, pair[1])
    ]
    if len(pairs) == 1:
        return pairs[0]
    free = [c for c in table.filled if c not in used and not _holds_dates(table, c)]
    if table.has_header and len(free) > 2:
        other_uses = (*names.ROW_NUMBER, *names.WEIGHT, *names.COLOR, *names.TIME)
        free = [c for c in free if c in (source, target) or names.simplify(table.names[c]) not in other_uses]
    if not pairs and len(free) >= 2 and (len(free) == 2 or not table.has_header or _share_ids(table, free)):
        first, second = free[:2]
        if {source, target} <= {None, first, second}:
            return (second, first) if source == second or target == first else (first, second)
    raise table.error(
        f"the columns are ambiguous: which two of {table.listing()} are an edge's ends? "
        "Name them with --source and --target"
    )


def _holds_dates(table: Table, column: int) -> bool:
    sample = table.sample(column)
    return bool(sample) and all(map(is_date, sample)) and not all(v.count(".") == 2 for v in sample)


def _share_ids(table: Table, columns: Sequence[int]) -> bool:
    """Whether the first two columns, and no others, hold the same values."""
    values = {column: set(table.sample(column)) for column in columns[:20]}
    return [pair for pair in combinations(values, 2) if values[pair[0]] & values[pair[1]]] == [
        tuple(columns[:2])
    ]


class EdgeRows:
    """One pass over the rows that meet the conditions, numbering their nodes on the way."""

    def __init__(self, table: Table, ends: tuple[int, int], where: Sequence[str]) -> None:
        self.table, self.ends = table, ends
        self._selection = Selection(table, where)
        self._numbering = Numbering(3)
        # Beside an id such as 2.5, the id 2.0 is no way to write 2.
        self._dotted = any(
            not table.writes_floats(end)
            and any(re.fullmatch(r"\d+\.\d+", cell) for cell in table.sample(end))
            for end in ends
        )

    def batches(self, columns: Iterable[int | None]) -> Iterator[Rows]:
        count = 0
        for rows in self._selection.batches([*self.ends, *(c for c in columns if c is not None)]):
            for side, column in enumerate(self.ends):
                self._numbering.add(
                    side, rows.required(column, "a node") if self._dotted else rows.ids(column)
                )
            count += len(rows)
            if count > _MAX_ROWS:
                raise self.table.error(f"there are more rows than the limit of {_MAX_ROWS:,}")
            require_memory(_BYTES_PER_ROW * count, f"{self.table.name}: reading its first {count:,} rows")
            yield rows

    def edge(self, rows: Rows, row: int) -> str:
        return "edge " + "–".join(str(rows.value(column, row)) for column in self.ends)

    def finish(self) -> tuple[pa.Array, NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]]:
        """The ids, then as node numbers the rows' sources, their targets, and the declared nodes."""
        if self.table.nodes is not None:
            for rows in self.table.nodes.batches([0]):
                self._numbering.add(2, rows.columns[0])
        ids, (source, target, declared) = self._numbering.finish()
        if not len(ids):
            raise self.table.error("there are no edges")
        if ids.type == pa.string() and (faults := pc.is_in(ids, pa.array(names.SHEET_ERRORS))).true_count:
            raise self.table.error(
                f"a node is missing: a spreadsheet left {ids.filter(faults)[0]} in its place"
            )
        if self.table.doubtful_header and not self._selection.dropped:
            self._check_first_row(ids, source, target)
        return ids, source, target, declared

    def _check_first_row(self, ids: pa.Array, source: NDArray[np.int32], target: NDArray[np.int32]) -> None:
        """A header's words are no nodes; and an edge apart from all others is suspect, unless many are."""
        if self.table.has_header:
            words = [self.table.names[column] for column in self.ends]
            suspect = (locate(ids, id_array(words)) >= 0).any() and not any(map(str.isdigit, words))
        else:
            words = [ids[ends[0]].as_py() for ends in (source, target)]
            once = np.bincount(source, minlength=len(ids)) + np.bincount(target, minlength=len(ids)) == 1
            lone = once[source] & once[target]
            suspect = lone[0] and len(lone) > 3 and lone[1:].mean() < 0.05
        if suspect:
            raise self.table.error(
                f"the first row is ambiguous: {words[0]!r} and {words[1]!r} could be the names of columns "
                "or of nodes. Settle it with --header or --no-header"
            )

    def notes(self, **columns: int | None) -> list[str]:
        """For the notice: the columns used, by their roles, and the rows that the conditions dropped."""
        table = self.table
        used = [] if table.nodes else [f"ends {table.label(self.ends[0])} and {table.label(self.ends[1])}"]
        used += [f"no {role}" if c is None else f"{role} {table.label(c)}" for role, c in columns.items()]
        dropped = self._selection.dropped
        return [
            ", ".join(used),
            *([f"{counted(dropped, 'row')} dropped by the condition"] if dropped else []),
        ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
