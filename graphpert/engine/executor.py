"""Running tasks: what an executor is, and the one that uses Dask's threads in this process."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

from graphpert.errors import InputError, RunError
from graphpert.limits import machine_memory, require_memory

# Below this much work, starting worker processes costs more than the GIL does.
_PROCESS_WORTHY_SECONDS = 8.0


@dataclass(frozen=True, eq=False)
class Task:
    stage: str
    call: Callable[[], Any]
    subject: Any = None
    """What the task is about, for the client to recognise its outcome by."""


class WorkerDied(RunError):
    """The outcome of a task that kills whichever worker runs it."""

    def __init__(self) -> None:
        super().__init__("the worker died each time it ran this task; it may have run out of memory")


class Executor(Protocol):
    @property
    def workers(self) -> int:
        """The number of tasks that can run at once."""

    def map(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        """Each task with its result or a `WorkerDied`, as they finish. Tasks are drawn only as needed."""

    def check_workers(self, check: Callable[[], str | None]) -> None:
        """Run `check` wherever it may fail, and raise RunError with the problem that it returns."""


def results(executor: Executor, tasks: list[Task]) -> list[Any]:
    """The results in the order of the tasks, for work that cannot go on without all of them."""
    outcomes = dict(executor.map(tasks))
    for outcome in outcomes.values():
        if isinstance(outcome, WorkerDied):
            raise outcome
    return [outcomes[task] for task in tasks]


@dataclass(frozen=True)
class Threads:
    workers: int
    pool: ThreadPoolExecutor

    def map(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        import dask.threaded
        from threadpoolctl import threadpool_limits

        queue, wave_size = iter(tasks), 1 if self.workers == 1 else 3 * self.workers
        with threadpool_limits(1):
            while wave := list(itertools.islice(queue, wave_size)):
                graph: Any = {(task.stage, number): (task.call,) for number, task in enumerate(wave)}
                yield from zip(wave, dask.threaded.get(graph, list(graph), pool=self.pool), strict=True)

    def check_workers(self, check: Callable[[], str | None]) -> None:
        """Threads see what the client sees."""


@dataclass(frozen=True)
class Venue:
    """Where the user wants the work done."""

    workers: int | None = None
    scheduler: str | None = None
    client: Any = None
    wait: float = 15.0
    """The seconds that a scheduler may take to answer, and then to get a worker."""

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"workers: should be at least 1; got {self.workers}")

    @property
    def address(self) -> str | None:
        return self.scheduler or os.environ.get("DASK_SCHEDULER_ADDRESS")

    @property
    def is_cluster(self) -> bool:
        return bool(self.client or self.address)

    def local_workers(self, task_memory: float) -> int:
        """All cores, unless their tasks would not fit in memory together."""
        from dask.system import CPU_COUNT

        require_memory(task_memory, "a task of this job")
        return self.workers or max(1, min(CPU_COUNT, int(machine_memory() / max(task_memory, 1))))

    @contextlib.contextmanager
    def open(self, seconds: float, task_memory: float) -> Iterator[Executor]:
        """An executor for about this many core-seconds of work."""
        if self.is_cluster:
            from graphpert.engine.cluster import existing_cluster

            with existing_cluster(self.client or self.address, self.wait, task_memory) as executor:
                yield executor
        elif (workers := self.local_workers(task_memory)) > 1 and seconds > _PROCESS_WORTHY_SECONDS:
            from graphpert.engine.cluster import local_cluster

            with local_cluster(workers) as executor:
                yield executor
        else:
            pool = ThreadPoolExecutor(workers, "graphpert")
            try:
                yield Threads(workers, pool)
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
