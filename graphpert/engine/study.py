"""The protocol between the engine and a kind of study.

    cells → workload → prepare → block → Parquet parts → summarise → answer, figures

Only `workload` and `answer` run in the client. Only `workload`, the steps of `prepare`, `block` and
`replicate_graph` may open input files: a run folder reduces and reports without them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar

import pyarrow as pa
from numpy.typing import NDArray

from graphpert.engine.params import Params
from graphpert.engine.schema import Columns
from graphpert.errors import InputError

if TYPE_CHECKING:
    from graphpert.engine.results import Run
    from graphpert.report.plots import Plot

P = TypeVar("P", bound=Params)

Arrays = Mapping[str, NDArray[Any]]
"""What a step returns: numeric or fixed-width text arrays, never objects. Scalars come back as 0-d arrays."""

Prepared = Mapping[str, Arrays]
"""The results of a cell's steps, by the names that `prepare` gave them. Each loads on first use."""


@dataclass(frozen=True)
class Cell(Generic[P]):
    """One combination of parameters."""

    id: str
    """A hash of the kind, the seed and the sampling parameters. Raw rows carry it."""
    params: P
    seed: int
    key: int
    """A key for `graphpert.streams`, from the seed and the sampling parameters other than files."""
    varying: Mapping[str, Any]
    """This cell's values of the job's `[grid]` and `[[cells]]` keys, such as {"graph.n": 100}."""


@dataclass(frozen=True)
class Workload:
    """The size of a cell's work. The estimates may be rough: task sizes follow the measured times."""

    seconds_per_unit: float
    bytes_per_unit: float
    """Of Parquet."""
    memory: float
    """The most bytes that one task needs. A cell that cannot fit is refused."""
    units: int | None = None
    """The number of edges, seeds or windows; or None where the units are the job's `replicates`.
    In that case a table with a `replicate` column is cut to the replicates that the job asks for."""
    text_ids: bool = False
    """Whether node ids are strings."""
    default_replicates: int | None = None
    """Replaces the study's default, where that would be too many for an input of this size."""
    once_seconds: float = 0
    """Work that does not grow with the units and that no step's `seconds` counts."""
    once_bytes: float = 0
    min_block: int = 1
    """The fewest units worth a call of `block`, where each call has a cost of its own."""


@dataclass(frozen=True, eq=False)
class Step:
    """Work done once and shared: `function(*args)`, stored under a hash of `name` and `args`.

    Arguments are numbers, strings, None, `Params`, other steps, or tuples of these. A step among them runs
    first and arrives as its arrays, so a tuple of steps fans out over the workers.
    """

    name: str
    function: Callable[..., Arrays]
    """A module-level function."""
    args: tuple[Any, ...] = ()
    seconds: float = 1.0
    """A rough cost. A step that reads no file and takes a few milliseconds is repeated rather than stored."""


class Rows(Protocol):
    """The stored rows of one cell, in the order of their units, however the tasks divided them."""

    @property
    def units(self) -> int:
        """The number of units present: fewer than planned while a run is going on, but never 0."""

    def batches(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """A pass over the rows in bounded memory. Call again for another pass."""

    def read(self, table: str, columns: Sequence[str] | None = None) -> pa.Table:
        """All the rows at once: only for tables whose size does not grow with the replicates."""


@dataclass(frozen=True)
class Answer:
    """What a command prints and a report opens with."""

    headline: str
    """The finding, in a sentence or two of plain text."""
    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    """Short tables, by title. Rows beyond the first few dozen are not shown."""
    notes: Sequence[str] = ()
    """What the reader must know to read the numbers rightly."""


class Study(ABC, Generic[P]):
    """A kind of job. It keeps no state: the engine makes an instance wherever it needs one."""

    kind: ClassVar[str]
    sampler_version: ClassVar[int] = 1
    """Raise it whenever the same cell would give other raw rows or other prepared arrays."""
    params: ClassVar[type[Params]]
    tables: ClassVar[Mapping[str, pa.Schema]]
    """Raw tables, written by `block` to `DIR/<name>/`."""
    results: ClassVar[Mapping[str, pa.Schema]]
    """Small tables, written by the reducer to `DIR/<name>.parquet`. One is named `summary`; another has no file
    unless some cell's `summarise` names it."""
    default_replicates: ClassVar[int] = 1000
    precision: ClassVar[str | None] = None
    """The summary's standard error column that a job's `target_se` applies to."""
    example: ClassVar[str] = ""
    """A commented job that runs in seconds and needs no file, for `graphpert init`."""

    @abstractmethod
    def workload(self, cell: Cell[P]) -> Workload:
        """Check the cell's input, raising InputError, and size its work. Quick: a job may have 10,000 cells."""

    def prepare(self, cell: Cell[P]) -> Mapping[str, Step]:
        """Name the shared work that this cell needs, without doing it or opening a file."""
        return {}

    @abstractmethod
    def block(self, cell: Cell[P], prepared: Prepared, start: int, stop: int) -> Mapping[str, Columns]:
        """The rows of units `start` to `stop`, in unit order, by table. They do not depend on the range."""

    @abstractmethod
    def summarise(self, cell: Cell[P], prepared: Prepared, rows: Rows) -> Mapping[str, Columns]:
        """This cell's rows of each result. The engine adds `cell` and the varying parameters as columns."""

    def answer(self, run: "Run") -> Answer:
        """The finding, from the results alone."""
        return Answer(f"{len(run.cells):,} cells of {self.kind}.", {"Summary": run.summary})

    def figures(self, run: "Run") -> Iterator["Plot"]:
        """A few figures, however many cells there are. This runs on a worker and may read raw rows."""
        return iter(())

    def replicate_graph(self, cell: Cell[P], prepared: Prepared, replicate: int) -> pa.Table:
        """The edge list that one replicate drew."""
        raise InputError(f"{self.kind} draws no graphs")
