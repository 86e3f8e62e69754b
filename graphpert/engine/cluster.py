"""Running tasks on a `distributed` cluster, and noticing when it cannot."""

import contextlib
import importlib.metadata
import logging
import os
import queue
import signal
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from importlib.machinery import ModuleSpec
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster, Security, WorkerPlugin
from distributed.utils import silence_logging_cmgr

from graphpert.engine.executor import Task, WorkerDied
from graphpert.errors import InputError, RunError
from graphpert.jit import log as compiler_log
from graphpert.limits import require_memory
from graphpert.locations import redact

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_LEAST_PATIENCE_MID_RUN = 60.0  # a worker that died is usually being replaced


class Cluster:
    """An executor that keeps two tasks in flight for each worker thread."""

    def __init__(self, client: Client, wait: float) -> None:
        self._client, self._patience = client, wait
        self._address = redact(client.scheduler.address)
        self._last_poll = self._last_seen_worker = time.monotonic()
        self._threads = sum(client.nthreads().values())

    @property
    def workers(self) -> int:
        return max(self._threads, 1)

    def map(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        # Dask blames every task on a worker that dies, so each suspect runs again, alone.
        suspects = []
        for task, outcome in self._run(iter(tasks)):
            if isinstance(outcome, WorkerDied):
                suspects.append(task)
            else:
                yield task, outcome
        for task in suspects:
            yield from self._run(iter([task]))

    def _run(self, tasks: Iterator[Task]) -> Iterator[tuple[Task, Any]]:
        running: dict[Any, Task] = {}
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._last_seen_worker = time.monotonic()
        try:
            while True:
                while len(running) < 2 * self.workers and (task := next(tasks, None)):
                    with self._talking():
                        future = self._client.submit(task.call, key=f"{task.stage}-{uuid.uuid4().hex}")
                    running[future] = task
                    future.add_done_callback(finished.put)
                if not running:
                    return
                self._watch()
                try:
                    future = finished.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
                try:
                    outcome = future.result(timeout=5 * _POLL_SECONDS)
                except TimeoutError:
                    if future.status == "error":
                        raise
                    future.add_done_callback(finished.put)  # the result died with its worker; Dask remakes it
                    continue
                except KilledWorker:
                    outcome = WorkerDied()
                except CancelledError:
                    raise self._lost() from None
                yield running.pop(future), outcome
                future.release()
        finally:
            for future in running:
                future.release()

    def _watch(self) -> None:
        if time.monotonic() - self._last_poll < _POLL_SECONDS:
            return
        with self._talking():
            self._threads = sum(
                self._client.sync(self._client.scheduler.ncores, callback_timeout=60).values()
            )
        self._last_poll = time.monotonic()
        if self._threads:
            self._last_seen_worker = self._last_poll
        elif self._last_poll - self._last_seen_worker > self._patience:
            raise RunError(
                f"the cluster at {self._address} has had no workers for {self._patience:g} s. "
                "Start some with `dask worker`, or give them longer with --wait SECONDS"
            )

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        if self._client.status != "running":
            raise self._lost()
        try:
            yield
        except (OSError, CancelledError):
            raise self._lost() from None

    def _lost(self) -> RunError:
        return RunError(f"lost the scheduler at {self._address}. Finished work is kept; run again to resume")

    def wait_for_a_worker(self) -> None:
        """By a task, so that an adaptive cluster sees a reason to grow."""
        if not self._threads:
            log.info("Waiting up to %g s for a worker at %s.", self._patience, self._address)
            list(self._run(iter([Task("wait", int)])))
        self._patience = max(self._patience, _LEAST_PATIENCE_MID_RUN)

    def check_workers(self, check: Callable[[], str | None]) -> None:
        # The first call needs nothing of ours, so it works wherever Dask does.
        installed = self._client.run(importlib.metadata.version, "graphpert", on_error="return")
        try:
            installed["the scheduler"] = self._client.run_on_scheduler(
                importlib.metadata.version, "graphpert"
            )
        except ImportError as error:
            installed["the scheduler"] = error
        ours = importlib.metadata.version("graphpert")
        for place, found in installed.items():
            if isinstance(found, ImportError):
                raise RunError(f"graphpert is not installed on {place}; install version {ours} there")
            if isinstance(found, str) and found != ours:
                raise RunError(f"mismatched versions: graphpert is {ours} here and {found} on {place}")
        for place, problem in self._client.run(check, on_error="return").items():
            if problem and not isinstance(problem, OSError):  # a worker that has just left is no problem
                raise RunError(
                    problem if isinstance(problem, str) else f"{place} cannot run this job: {problem}"
                )


@contextlib.contextmanager
def existing_cluster(target: Any, wait: float, task_memory: float) -> Iterator[Cluster]:
    """`target` is a `Client`, which stays open, or a scheduler's address."""
    with _connected(target, wait) if isinstance(target, str) else contextlib.nullcontext(target) as client:
        cluster = Cluster(client, wait)
        cluster.wait_for_a_worker()
        limits = [
            worker["memory_limit"] for worker in client.scheduler_info(n_workers=-1)["workers"].values()
        ]
        if limits and all(limits):
            require_memory(
                task_memory, "a task of this job", available=max(limits), advice="use larger workers"
            )
        yield cluster


@contextlib.contextmanager
def _connected(address: str, wait: float) -> Iterator[Client]:
    with silence_logging_cmgr(logging.CRITICAL):  # Dask logs tracebacks for what we report in a line
        client = _connect(address, wait)
        try:
            yield client
        finally:
            with contextlib.suppress(TimeoutError):  # the scheduler may be gone
                client.close(timeout=3)


def _connect(address: str, wait: float) -> Client:
    try:
        security = Security(require_encryption=True) if address.startswith("tls://") else None
        return Client(address, timeout=max(wait, 1), security=security, set_as_default=False)
    except ValueError as error:
        raise InputError(redact(f"--scheduler {address}: {error}")) from None
    except (OSError, RuntimeError, TypeError) as error:  # Dask raises TypeError for missing certificates
        advice = "; for TLS, set distributed.comm.tls in Dask's configuration" * address.startswith("tls://")
        raise RunError(redact(f"cannot reach the scheduler at {address}: {error}{advice}")) from None


@contextlib.contextmanager
def local_cluster(workers: int) -> Iterator[Cluster]:
    """Worker processes on this machine, listening on loopback only."""
    settings = {"distributed.worker.profile.enabled": False, "distributed.scheduler.worker-ttl": None}
    with (
        _leaving_the_caller_alone(),
        dask.config.set(settings),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,  # Dask would pause for ever a worker whose cached graph is large
            silence_logs=logging.CRITICAL,
        ) as processes,
        Client(processes, set_as_default=False) as client,
    ):
        client.register_plugin(_LocalWorker())
        client.forward_logging(compiler_log.name)
        yield Cluster(client, _LEAST_PATIENCE_MID_RUN)


class _LocalWorker(WorkerPlugin):
    def setup(self, worker: Any) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process; the client handles it
        compiler_log.setLevel(logging.INFO)


@contextlib.contextmanager
def _leaving_the_caller_alone() -> Iterator[None]:
    """Restore the variables that Dask sets, and stop new processes from running the caller's script again."""
    main, variables = sys.modules["__main__"], dict(os.environ)
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
        for name in os.environ.keys() - variables.keys():
            del os.environ[name]
        os.environ.update(variables)
