"""Fixed table schemas whose columns carry their meaning."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa

Columns: TypeAlias = pa.Table | Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""Rows as a study returns them: an Arrow table, columns by name, or a list of rows."""


def column(name: str, dtype: pa.DataType, meaning: str) -> pa.Field:
    return pa.field(name, dtype, metadata={"description": meaning})


def node_column(name: str, meaning: str, *, many: bool = False) -> pa.Field:
    """A node id, or with `many` a list of them: int64, or strings in a run where any id is text."""
    dtype = pa.list_(pa.int64()) if many else pa.int64()
    return pa.field(name, dtype, metadata={"description": meaning, "role": "node"})


def estimate_columns(name: str, meaning: str) -> list[pa.Field]:
    """A simulated estimate, and its standard error as `<name>_se`."""
    return [
        column(name, pa.float64(), meaning),
        column(f"{name}_se", pa.float64(), f"Monte Carlo standard error of `{name}`"),
    ]


def table_schema(meaning: str, *columns: pa.Field) -> pa.Schema:
    """`meaning` says what one row is. The engine adds the `cell` column."""
    return pa.schema(columns, metadata={"description": meaning})


def description(item: pa.Field | pa.Schema) -> str:
    return (item.metadata or {}).get(b"description", b"").decode()


CELL = column("cell", pa.string(), "The cell's identity: a hash of its sampling parameters")


def with_text_ids(schema: pa.Schema) -> pa.Schema:
    def as_text(field: pa.Field) -> pa.Field:
        if (field.metadata or {}).get(b"role") != b"node":
            return field
        return field.with_type(pa.list_(pa.string()) if pa.types.is_list(field.type) else pa.string())

    return pa.schema(map(as_text, schema), metadata=schema.metadata)


def conform(rows: Columns, schema: pa.Schema) -> pa.Table:
    """`rows` in exactly this schema. Columns left out are null, and so is NaN, which readers treat unalike."""
    if isinstance(rows, pa.Table):
        rows = dict(zip(rows.column_names, rows.columns, strict=True))
    elif isinstance(rows, Sequence):
        names = {name for row in rows for name in row}
        rows = {name: [row.get(name) for row in rows] for name in names}
    if unknown := rows.keys() - set(schema.names):
        raise TypeError(f"columns that are not in the schema: {sorted(unknown)}")
    length = len(next(iter(rows.values()), ()))
    columns = [_as_type(rows[f.name], f.type) if f.name in rows else pa.nulls(length, f.type) for f in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def _as_type(values: Any, dtype: pa.DataType) -> pa.Array | pa.ChunkedArray:
    is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
    if is_arrow and pa.types.is_floating(values.type):
        values, is_arrow = values.to_numpy(zero_copy_only=False), False
    array = values if is_arrow else pa.array(values, from_pandas=True)  # which reads NaN as null
    return array if array.type == dtype else array.cast(dtype)
