"""Refusing work that cannot fit, before it starts."""

import functools

import psutil

from graphpert.errors import InputError


def format_bytes(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.0f} PB"


@functools.cache
def machine_memory() -> int:
    return psutil.virtual_memory().total


def require_memory(needed: float, work: str, *, advice: str = "", available: float | None = None) -> None:
    """Raise InputError, with the estimate, if `work` needs more bytes than there are."""
    available = available or machine_memory()
    if needed > available:
        raise InputError(
            f"{work} needs about {format_bytes(needed)} of memory, and there is {format_bytes(available)}"
            + (f"; {advice}" if advice else "")
        )
