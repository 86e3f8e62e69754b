"""What must be equal wherever one run's rows are made."""

import functools
import platform
from importlib.metadata import version

import numpy as np

import graphpert
from graphpert.engine.cells import short_hash
from graphpert.engine.registry import find_study

_LIBRARIES = ("numpy", "scipy", "numba", "pyarrow", "dask", "distributed")


@functools.cache
def software() -> dict[str, str]:
    python = ".".join(platform.python_version_tuple()[:2])
    return {"graphpert": graphpert.__version__, "python": python} | {
        name: version(name) for name in _LIBRARIES
    }


@functools.cache
def sampler(kind: str) -> str:
    """The kind's sampler version, and a fingerprint of NumPy's draws, which NumPy may change in any release."""
    rng = np.random.default_rng(0)
    draws = [
        rng.random(4),
        rng.integers(1000, size=4),
        rng.standard_normal(4),
        rng.gamma([0.5, 5]),
        rng.binomial([10, 1000], 0.3),
        rng.permutation(8),
        rng.choice(1000, 4, replace=False),
    ]
    return (
        f"{find_study(kind).sampler_version}/{short_hash(np.concatenate(draws).round(8).tolist(), digits=8)}"
    )


def environment(kind: str) -> dict[str, str]:
    return software() | {f"the {kind} sampler": sampler(kind)}
