"""The rows of a simulation, as arrays and as a table."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]

_COLUMNS = {
    "replicate": np.int64,
    "component": np.int32,
    "failed": np.int64,
    "connected": np.bool_,
    "parts": np.int32,
    "nodes_cut_off": np.int32,
    **dict.fromkeys(("lambda2", "lambda2_largest", "lambda2_first_order", "lambda2_intact"), np.float64),
}
_LISTS = ("eigenvalues", "eigenvalues_largest", "eigenvalues_first_order", "eigenvalues_intact")


def empty_rows(start: int, stop: int, components: int, clusters: int | None) -> Columns:
    """Columns by replicate and component, in which only these two are filled in."""
    shape = (stop - start, components)
    columns: Columns = {name: np.empty(shape, dtype) for name, dtype in _COLUMNS.items()}
    if clusters:
        columns |= {name: np.empty((*shape, clusters - 1)) for name in _LISTS}
        columns |= {"drift": np.empty(shape), "clustering_change": np.empty(shape)}
    columns["replicate"][:] = np.arange(start, stop)[:, None]
    columns["component"][:] = np.arange(components)
    return columns


def flatten(columns: Columns) -> Columns:
    """One axis in place of those of replicate and component."""
    return {name: values.reshape(-1, *values.shape[2:]) for name, values in columns.items()}


def row_bytes(clusters: int | None) -> int:
    return 64 + 40 * (clusters or 0)


def to_table(columns: Columns) -> pa.Table:
    """Matrices become lists, and NaN becomes null."""
    arrays = {}
    for name, values in columns.items():
        arrays[name] = flat = pa.array(values.ravel(), from_pandas=True)
        if values.ndim == 2:
            arrays[name] = pa.ListArray.from_arrays(np.arange(len(values) + 1) * values.shape[1], flat)
    return pa.table(arrays)
