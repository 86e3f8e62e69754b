"""The study's tables, and the way between simulated counts and raw rows.

In memory, a batch of replicates maps each column to an array [replicate, hypothesis, graph, number]. The last
graph of a hypothesis is the one tested; any before it are its history.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.chatter.models import ChatterModel
from graphpert.chatter.simulate import simulate_counts
from graphpert.engine.schema import column, estimate_columns, table_schema
from graphpert.engine.study import Rows
from graphpert.studies.chatter_power.params import PowerParams

Batch = Mapping[str, NDArray[Any]]

HYPOTHESES = ("null", "alternative")

REPLICATES = table_schema(
    "One simulated graph. Statistics that the job does not need are empty",
    column("replicate", pa.int64(), "The replicate's number, from 0"),
    column(
        "hypothesis",
        pa.string(),
        "`null` or `alternative`. The earlier graphs of a `history` are `before null` or `before alternative`",
    ),
    column("size", pa.list_(pa.int64()), "The number of edges of each colour"),
    column(
        "triangles",
        pa.list_(pa.int64()),
        "The number of triangles of each class, in the order of their sorted colours: 111, 112, 122, 222 for two",
    ),
    column("max_degree", pa.int64(), "The largest degree"),
    column("weighted_max_degree", pa.float64(), "The largest degree under `degree_weights`"),
    column("scan", pa.int64(), "The most edges in a closed neighbourhood"),
    column("weighted_scan", pa.float64(), "The most edges in a closed neighbourhood under `scan_weights`"),
)

_STATISTIC = column(
    "statistic", pa.string(), "`size`, `triangles`, `joint`, `max_degree`, `scan` or `adaptive`"
)
_WEIGHTS = column("weights", pa.string(), "`equal`, `given` or `best`; the adaptive test's are `adaptive`")
_POWER = estimate_columns("power", "The simulated chance of detecting the chatter, at a level that is exact")
_APPROXIMATE = column("approximate_power", pa.float64(), "A fusion's power as its exact moments predict it")

RESULTS = {
    "summary": table_schema(
        "One test in one cell",
        _STATISTIC,
        _WEIGHTS,
        *_POWER,
        _APPROXIMATE,
        column(
            "smallest_m", pa.int64(), "The fewest chatterers whose approximate power reaches `target_power`"
        ),
        column("weight_values", pa.list_(pa.float64()), "The weights, in the order of the counts"),
        column(
            "angle", pa.float64(), "For size fusion of two colours, the θ of weights along (cos θ, sin θ)"
        ),
        column("null_mean", pa.float64(), "The fusion's exact mean under the null, before any standardising"),
        column("null_sd", pa.float64(), "Its exact standard deviation under the null"),
        column("alternative_mean", pa.float64(), "Its exact mean under chatter"),
        column("alternative_sd", pa.float64(), "Its exact standard deviation under chatter"),
    ),
    "roc": table_schema(
        "A point of one test's ROC curve, from at most the first 65,536 replicates",
        _STATISTIC,
        _WEIGHTS,
        column("level", pa.float64(), "The chance of a false alarm"),
        *_POWER,
    ),
    "angles": table_schema(
        "A fusion at one of the job's `angles`. A triangle weighs the sum of its edges",
        column("statistic", pa.string(), "`size` or `triangles`"),
        column("angle", pa.float64(), "θ in radians: the first colour weighs cos θ, and every other sin θ"),
        *_POWER,
        _APPROXIMATE,
    ),
}


def simulate(params: PowerParams, model: ChatterModel, key: int, start: int, stop: int) -> Batch:
    """The needed columns of graphs `start` to `stop`, each as [graph, number]."""
    equal, columns = (1.0,) * model.n_colors, params.columns
    for_degree = {"max_degree": equal, "weighted_max_degree": params.degree_weights}
    for_scan = {"scan": equal, "weighted_scan": params.scan_weights}
    degrees, scans = ([name for name in names if name in columns] for names in (for_degree, for_scan))
    counts = simulate_counts(
        model,
        key,
        start,
        stop,
        triangles="triangles" in columns,
        degree_weights=np.array([for_degree[name] for name in degrees]),
        scan_weights=np.array([for_scan[name] for name in scans]),
    )
    found = {"size": counts.size, "triangles": counts.triangles}
    found |= zip(degrees, counts.max_degree.T[..., None], strict=True)
    found |= zip(scans, counts.scan.T[..., None], strict=True)
    return {name: found[name] for name in columns}


def to_rows(null: Batch, chatter: Batch, start: int, stop: int, history: int) -> dict[str, pa.Array]:
    """The raw rows, given 2·history + 1 null graphs and one chatter graph for each replicate."""
    count = stop - start
    labels = [label for name in HYPOTHESES for label in [f"before {name}"] * history + [name]]
    rows = {
        "replicate": pa.array(np.repeat(np.arange(start, stop), len(labels))),
        "hypothesis": pa.array(labels).take(np.tile(np.arange(len(labels)), count)),
    }
    for name, values in null.items():
        joined = pa.array(np.hstack([values.reshape(count, -1), chatter[name]]).ravel())
        if pa.types.is_list(REPLICATES.field(name).type):
            offsets = np.arange(0, len(joined) + 1, values.shape[1], dtype=np.int32)
            joined = pa.ListArray.from_arrays(pa.array(offsets), joined)
        rows[name] = joined
    return rows


def read_batches(params: PowerParams, rows: Rows) -> Iterator[Batch]:
    """The stored replicates, as floats."""
    graphs, widths = params.history + 1, params.columns
    left = None  # the first rows of a replicate that the last table cut in two
    for table in rows.batches("replicates", list(widths)):
        table = pa.concat_tables([left, table]) if left else table
        whole = len(table) - len(table) % (2 * graphs)
        left, batch = table.slice(whole), {}
        for name, width in widths.items():
            values = table[name].slice(0, whole).combine_chunks()
            values = values.flatten() if pa.types.is_list(values.type) else values
            batch[name] = values.to_numpy().astype(np.float64).reshape(-1, 2, graphs, width)
        if whole:
            yield batch
