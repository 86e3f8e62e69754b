"""Keeping graphs and factors in a worker's memory between tasks."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def per_worker(size: int = 2) -> Callable[[F], F]:
    """Remember a function's last `size` results in this process. Threads wait rather than repeat the work."""

    def decorate(function: F) -> F:
        remembered = functools.lru_cache(size)(function)
        lock = threading.RLock()

        @functools.wraps(function)
        def once(*args: Any, **kwargs: Any) -> Any:
            with lock:
                return remembered(*args, **kwargs)

        return cast(F, once)

    return decorate
