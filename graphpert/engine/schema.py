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
    import pyarrow.compute as pc

    if isinstance(rows, Sequence):
        names = {name for row in rows for name in row}
        rows = {name: [row.get(name) for row in rows] for name in names}
    table = rows if isinstance(rows, pa.Table) else pa.table(dict(rows))
    given = set(table.column_names)
    if unknown := given - set(schema.names):
        raise TypeError(f"columns that are not in the schema: {sorted(unknown)}")
    columns = []
    for field in schema:
        values = (
            table[field.name].cast(field.type) if field.name in given else pa.nulls(len(table), field.type)
        )
        if pa.types.is_floating(field.type) and pc.any(missing := pc.is_nan(values)).as_py():
            values = pc.if_else(missing, None, values)
        columns.append(values)
    return pa.table(columns, schema=schema)
