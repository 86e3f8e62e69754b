"""Mean size, conductance and recovery, by method and class."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphpert.engine.schema import Columns
from graphpert.engine.study import Rows
from graphpert.estimates import Moments
from graphpert.studies.local_clustering.tables import DIFFUSION, MEANS, OK

_SHOWN = 20
_PLAIN_MEANS = ("attributes_used", "eta", "false_positive_bound")


def summarise(rows: Rows) -> dict[str, Columns]:
    names = [*MEANS, *_PLAIN_MEANS]
    moments: dict[tuple[str, str | None], Moments] = defaultdict(Moments)
    failed: Counter[str] = Counter()
    failures: list[dict[str, Any]] = []
    first: list[dict[str, Any]] = []
    for batch in rows.batches("clusters"):
        values = np.column_stack([batch[name].cast(pa.float64()).to_numpy() for name in names])
        groups = defaultdict(list)
        keys = zip(*(batch[name].to_pylist() for name in ("method", "label", "status")), strict=True)
        for row, (method, label, status) in enumerate(keys):
            failed[method] += status != OK
            for group in {None, label}:
                groups[method, group].append(row)
        for key, members in groups.items():
            moments[key] += Moments.of(values[members])
        own = batch.filter(pc.field("method") == DIFFUSION)
        failures += own.filter(pc.field("status") != OK).slice(0, _SHOWN // 4 - len(failures)).to_pylist()
        first += own.filter(pc.field("status") == OK).slice(0, _SHOWN - len(first)).to_pylist()
    summary = []
    for method, label in sorted(moments, key=lambda key: (list(failed).index(key[0]), _label_order(key[1]))):
        found = moments[method, label]
        means = dict(zip(names, found.mean.tolist(), strict=True))
        errors = {
            f"{name}_se": error for name, error in zip(MEANS, found.standard_error.tolist(), strict=False)
        }
        counts = {"clusters": int(found.count[0]), "failed": failed[method] if label is None else None}
        summary.append({"method": method, "label": label} | counts | means | errors)
    return {"summary": summary, "first_clusters": failures + first}


def _label_order(label: str | None) -> tuple[bool, int, str]:
    """All seeds first, and then 2 before 10."""
    return label is not None, len(label) if label and label.isdigit() else 99, label or ""
