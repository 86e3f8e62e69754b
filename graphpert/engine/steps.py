"""Shared work: stored once in `prepared/`, and loaded once by each worker."""

import functools
import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphpert.engine.cells import short_hash
from graphpert.engine.folder import Folder
from graphpert.engine.params import InputFile, Params
from graphpert.engine.study import Arrays, Step

PREPARED = "prepared"
_WORTH_STORING_SECONDS = 0.05


@dataclass(frozen=True)
class Node:
    """A step with its identity worked out. Nodes that name the same file are equal."""

    step: Step
    file: str
    stored: bool
    needs: tuple["Node", ...]

    def __hash__(self) -> int:
        return hash(self.file)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.file == other.file

    @property
    def depth(self) -> int:
        return 1 + max((need.depth for need in self.needs), default=-1)


@functools.lru_cache(1024)
def node_of(step: Step) -> Node:
    leaves = list(_leaves(step.args))
    needs = tuple(node_of(leaf) for leaf in leaves if isinstance(leaf, Step))
    reads_file = any(
        isinstance(leaf, InputFile) or (isinstance(leaf, Params) and any(leaf.files())) for leaf in leaves
    )
    file = f"{step.name}-{short_hash(_identity(step.args))}.npz"
    return Node(step, file, reads_file or step.seconds >= _WORTH_STORING_SECONDS, needs)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _identity(value: Any) -> Any:
    if isinstance(value, Step):
        return node_of(value).file
    if isinstance(value, Params):
        return value.model_dump(mode="json", exclude_defaults=True, context="identity")
    return [_identity(item) for item in value] if isinstance(value, tuple) else value


def missing(steps: Iterable[Step], present: set[str]) -> set[Node]:
    """The stored steps that must run before these can load."""
    found, queue = set(), [node_of(step) for step in steps]
    while queue:
        node = queue.pop()
        if node.file not in present and node not in found:
            found.add(node)
            queue += node.needs
    return {node for node in found if node.stored}


def compute(folder: Folder, node: Node) -> Arrays:
    def resolve(value: Any) -> Any:
        if isinstance(value, Step):
            return load(folder, node_of(value))
        return tuple(map(resolve, value)) if isinstance(value, tuple) else value

    arrays = {name: np.asarray(array) for name, array in node.step.function(*resolve(node.step.args)).items()}
    if node.stored:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        folder.write(f"{PREPARED}/{node.file}", buffer.getbuffer())
    return arrays


@functools.lru_cache(12)
def load(folder: Folder, node: Node) -> Arrays:
    """A step's arrays. A file that is missing or fails its checksum is made again."""
    if not node.stored:
        return compute(folder, node)
    try:
        with folder.open(f"{PREPARED}/{node.file}") as file, np.lib.npyio.NpzFile(file) as archive:
            return dict(archive)
    except (FileNotFoundError, zipfile.BadZipFile, ValueError, EOFError):
        return compute(folder, node)


class PreparedSteps(Mapping[str, Arrays]):
    """The study protocol's `Prepared`."""

    def __init__(self, folder: Folder, steps: Mapping[str, Step]) -> None:
        self._folder, self._steps = folder, steps

    def __getitem__(self, name: str) -> Arrays:
        return load(self._folder, node_of(self._steps[name]))

    def __contains__(self, name: object) -> bool:
        return name in self._steps

    def __iter__(self) -> Iterator[str]:
        return iter(self._steps)

    def __len__(self) -> int:
        return len(self._steps)
