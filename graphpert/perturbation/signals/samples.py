"""Users' signals, and estimates of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from graphpert.errors import InputError
from graphpert.graph.core import Floats, Graph
from graphpert.graph.nodes import read_signals


@dataclass(frozen=True, eq=False)
class Signals:
    """Values with a row for each node number and a column for each name. NaN is a missing sample."""

    names: list[str]
    values: Floats

    def table(self, graph: Graph, **estimates: Floats) -> pa.Table:
        """A row for each signal and node, with the `observed` value and a column for each estimate."""
        signal, node = np.divmod(np.arange(self.values.size), graph.n_nodes)
        columns = {name: values.T.ravel() for name, values in {"observed": self.values, **estimates}.items()}
        numbers = {name: pa.array(values, mask=np.isnan(values)) for name, values in columns.items()}
        return pa.table(
            {"signal": pa.array(self.names).take(signal), "node": graph.ids.take(node), **numbers}
        )


def complete_signals(data: Any, graph: Graph) -> Signals:
    signals = Signals(*read_signals(data, graph))
    if (gaps := np.argwhere(np.isnan(signals.values))).size:
        node, name = graph.ids[gaps[0, 0]].as_py(), signals.names[gaps[0, 1]]
        raise InputError(
            f"signal {name!r} has no value at node {node!r}; `recover_signals` fills in missing samples"
        )
    return signals
