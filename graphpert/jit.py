"""The one place that sets numba's options and its cache."""

import contextlib
import functools
import hashlib
import inspect
import logging
import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import is_jitted

log = logging.getLogger(__name__)

# Lets sums vectorise, but unlike fastmath=True keeps NaN and infinity meaningful.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Any = None, *, inline: bool = False, reorder: bool = False) -> Any:
    """Compile `function` on first use, without the GIL, and cache the machine code on disk.

    `inline` suits tiny helpers of hot loops. `reorder` lets floating-point sums vectorise, so their last
    bits may differ between processors: never use it where a float decides a random draw.
    """
    if function is None:
        return functools.partial(kernel, inline=inline, reorder=reorder)
    compiled: Any = numba.njit(
        nogil=True, error_model="numpy", forceinline=inline, fastmath=_REORDERING if reorder else False
    )(function)
    if hasattr(compiled, "py_func"):  # not so under NUMBA_DISABLE_JIT
        with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process instead
            compiled._cache = _KernelCache(function)
    return compiled


class _KernelCache(FunctionCache):
    """numba's cache, with files of their own for each signature, processor and version of the sources.

    numba misses edits to imported kernels. It also numbers a function's files without a lock, so two workers
    that compile at once, for other types or on other processors, could each load the other's code.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._module = function.__module__

    def _choose_files(self, sig: Any, codegen: Any) -> None:
        variant = repr((self._index_key(sig, codegen), _sources_digest(self._module)))
        name = f"{self._impl.filename_base}-{hashlib.sha256(variant.encode()).hexdigest()[:16]}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, self._impl.locator.get_source_stamp())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        self._choose_files(sig, target_context.codegen())
        try:
            loaded = super().load_overload(sig, target_context)
        except (ImportError, AttributeError):  # an earlier release's index names a type that is gone
            loaded = None
            self.flush()
        if loaded is None:
            _announce_compilation()
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        self._choose_files(sig, data.codegen)
        with contextlib.suppress(OSError):  # a full disk costs the cache, not the result
            super().save_overload(sig, data)


@functools.cache
def _announce_compilation() -> None:
    log.info("Compiling kernels for this machine. This happens once; later runs start at once.")


@functools.cache
def _sources_digest(module: str) -> str:
    """A hash of `module`, of this file, and of every module whose kernels it reaches."""
    reached, queue = {module, __name__}, [module]
    while queue:
        values = list(vars(sys.modules[queue.pop()]).values())
        found = {value.py_func.__module__ for value in values if is_jitted(value)} - reached
        reached |= found
        queue += found
    sources = "".join(inspect.getsource(sys.modules[name]) for name in sorted(reached))
    return hashlib.sha256(sources.encode()).hexdigest()
