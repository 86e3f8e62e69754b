"""Checks of the public functions' numeric arguments."""

import math
from numbers import Integral, Real
from typing import Any

from graphpert.errors import InputError


def check_count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """`value` as an int, or an InputError unless it is a whole number in this range."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or int(value) < least or (most is not None and int(value) > most):
        bounds = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise InputError(f"{name} must be a whole number {bounds}, not {value!r}")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def check_number(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    real = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not real or not least <= value <= most:
        bounds = (
            f" from {least:g} to {most:g}"
            if most < math.inf
            else f" of at least {least:g}" * (least > -math.inf)
        )
        raise InputError(f"{name} must be a finite number{bounds}, not {value!r}")
    return float(value)
