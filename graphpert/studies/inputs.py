"""The files that jobs read, each with its reading options. A worker reads each once."""

import dataclasses
from collections.abc import Mapping
from typing import Any, get_origin

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field, ValidationInfo, create_model, field_validator

from graphpert.engine.cache import per_worker
from graphpert.engine.params import InputFile
from graphpert.graph.core import Graph
from graphpert.graph.events import Events, read_events
from graphpert.graph.nodes import read_labels, read_node_list, read_node_matrix, read_node_table, read_signals
from graphpert.graph.options import EventOptions, GraphOptions, NodeOptions, TableOptions
from graphpert.graph.read import read_graph


class _ReadFile(InputFile):
    def options(self) -> dict[str, Any]:
        return {name: value for name, value in self if name not in InputFile.model_fields}

    @field_validator("*", mode="before")
    @classmethod
    def _as_text(cls, value: Any, info: ValidationInfo) -> Any:
        """Take 3 for the column "3", and one value for a list of one."""

        def text(item: Any) -> Any:
            return str(item) if type(item) is int else item

        if get_origin(cls.model_fields[info.field_name or ""].annotation) is tuple:
            return [text(item) for item in (value if isinstance(value, list | tuple) else [value])]
        return text(value)


def _file_with(options: type[TableOptions]) -> Any:
    fields: dict[str, Any] = {
        option.name: (option.type, Field(option.default, description=option.metadata["description"]))
        for option in dataclasses.fields(options)
    }
    return create_model(options.__name__, __base__=_ReadFile, **fields)


_GraphFields: Any = _file_with(GraphOptions)
_EventFields: Any = _file_with(EventOptions)
_NodeFields: Any = _file_with(NodeOptions)


class GraphFile(_GraphFields, _ReadFile):
    """A graph: a path or URL, or a table with `path` and reading options."""

    def load(self, columns: Mapping[str, str] | None = None) -> Graph:
        """The graph. `columns` names further numeric columns for its `circuit_data`, as {key: column}."""
        return _load_graph(self, tuple(sorted((columns or {}).items())))


class EventsFile(_EventFields, _ReadFile):
    """An event log or a coloured graph: a path or URL, or a table with `path` and reading options."""

    def load(self) -> Events:
        return _load_events(self)


class NodeFile(_NodeFields, _ReadFile):
    """Values by node: a path or URL, or a table with `path` and reading options.

    Callers share what is loaded, so they must not change it.
    """

    def load(self, graph: Graph, what: str = "attributes", *, linked_only: bool = False) -> Any:
        """Positions or attributes, as from `read_node_matrix`. With `linked_only`, isolated nodes need none."""
        return _load_for_nodes(self, graph, what, linked_only)

    def load_table(self, what: str = "positions") -> tuple[pa.Array, Any]:
        """The ascending ids that the file has, and their values, where there is no graph yet."""
        return read_node_table(self.unchanged_path(), what=what, **self.options())

    def load_signals(self, graph: Graph) -> tuple[list[str], NDArray[np.float64]]:
        return _load_for_nodes(self, graph, "signals")

    def load_labels(self, graph: Graph) -> NDArray[Any]:
        return _load_for_nodes(self, graph, "labels")

    def load_nodes(self, graph: Graph) -> pa.Array:
        """The ids that the file lists, including any that the graph lacks."""
        return _load_for_nodes(self, graph, "nodes")


@per_worker(2)
def _load_graph(file: GraphFile, columns: tuple[tuple[str, str], ...]) -> Graph:
    return read_graph(file.unchanged_path(), columns=dict(columns), **file.options())


@per_worker(2)
def _load_events(file: EventsFile) -> Events:
    return read_events(file.unchanged_path(), **file.options())


@per_worker(4)
def _load_for_nodes(file: NodeFile, graph: Graph, what: str, linked_only: bool = False) -> Any:
    if reader := {"labels": read_labels, "nodes": read_node_list, "signals": read_signals}.get(what):
        return reader(file.unchanged_path(), graph, **file.options())
    needed = np.diff(graph.adjacency.indptr) > 0 if linked_only else None
    return read_node_matrix(file.unchanged_path(), graph, what=what, needed=needed, **file.options())
