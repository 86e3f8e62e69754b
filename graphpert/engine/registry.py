"""Finding a kind of study by its name."""

import functools
import pkgutil
from typing import TYPE_CHECKING, Any

from graphpert.errors import InputError, suggest

if TYPE_CHECKING:
    from graphpert.engine.study import Study

ENTRY_POINT_GROUP = "graphpert.kinds"

BUILT_IN = {
    "edge-scores": "graphpert.studies.edge_scores:EdgeScores",
    "edge-failures": "graphpert.studies.edge_failures:EdgeFailures",
    "power-allocation": "graphpert.studies.power_allocation:PowerAllocation",
    "signal-recovery": "graphpert.studies.signal_recovery:SignalRecovery",
    "chatter-power": "graphpert.studies.chatter_power:ChatterPower",
    "chatter-test": "graphpert.studies.chatter_test:ChatterTest",
    "local-clustering": "graphpert.studies.local_clustering:LocalClustering",
}


def kinds() -> dict[str, str]:
    """Where each kind's class is: graphpert's own, and those that installed packages register."""
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)} | BUILT_IN


@functools.cache
def find_study(kind: str) -> "Study[Any]":
    known = BUILT_IN if kind in BUILT_IN else kinds()
    if kind not in known:
        raise InputError(f"kind: unknown kind {kind!r}; {suggest(kind, known)}")
    return pkgutil.resolve_name(known[kind])()
