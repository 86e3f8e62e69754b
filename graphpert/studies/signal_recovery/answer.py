"""The finding of a `signal-recovery` run."""

from typing import TYPE_CHECKING, Any

import pyarrow.compute as pc

from graphpert.engine.study import Answer
from graphpert.studies.graphs import is_random
from graphpert.studies.signal_recovery.tables import RESULTS

if TYPE_CHECKING:
    from graphpert.engine.results import Run

_STABLE = 0.9
_SHOWN = 10


def answer(run: "Run") -> Answer:
    by_estimator: dict[str, list[dict[str, Any]]] = {}
    for row in run.summary.to_pylist():
        by_estimator.setdefault(row["estimator"], []).append(row)
    effects = ", ".join(f"{name} by {_effect(rows)}" for name, rows in by_estimator.items())
    headline = f"Allowing for failures lowers the error of the {effects}."
    tables = {
        "Errors, and the gain 1 − robust/nominal": run.summary.select(
            [*run.varying, *RESULTS["summary"].names]
        )
    }
    notes = [
        "Errors are measured on simulated smooth signals, under failures that the estimators were not fitted to."
    ]
    if len(run.cells) > 1:
        return Answer(headline, tables, notes)

    nodes = run.result("nodes").select(RESULTS["nodes"].names).drop_null()
    unstable = nodes.filter(pc.less(nodes["stability"], _STABLE)).sort_by("stability")
    stable = len(nodes) - len(unstable)
    headline += f" {stable:,} of {len(nodes):,} nodes keep their cluster in at least {_STABLE:.0%} of draws."
    if len(unstable):
        tables["Least stable nodes"] = unstable.slice(0, _SHOWN)
    if is_random(run.cells[0].params.graph):
        notes.append("The nodes, the filter and the spectrum are those of the model's first draw.")
    if len(signals := run.result("signals")):
        count, missing = len(pc.unique(signals["signal"])), signals["observed"].null_count
        headline = (
            f"Estimated {count:,} signal{'s' * (count > 1)} at every node, filling in {missing:,} missing samples; "
            f"see signals.parquet. {headline}"
        )
        tables["Settings under which your samples are most likely"] = run.result("settings").select(
            RESULTS["settings"].names
        )
    return Answer(headline, tables, notes)


def _effect(rows: list[dict[str, Any]]) -> str:
    """One estimator's gain: with its standard error, or its range over the cells."""
    gains = [row["gain"] for row in rows if row["gain"] is not None]
    if not gains:
        return "nothing"
    if len(rows) > 1:
        low, high = _percent(min(gains)), _percent(max(gains))
        return low if low == high else f"{low} to {high}"
    error = rows[0]["gain_se"] or 0
    return _percent(gains[0]) + (f" ± {100 * error:.1f}" if error >= 5e-4 else "")


def _percent(gain: float) -> str:
    return f"{gain:.1%}".replace("-", "−") if abs(gain) >= 5e-4 else "0%"
