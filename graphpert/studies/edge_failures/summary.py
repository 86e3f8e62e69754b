"""From the rows of one cell to its estimates, in memory that does not grow with the replicates."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from graphpert.engine.study import Arrays, Rows
from graphpert.estimates import Moments, quantiles
from graphpert.graph.core import Floats
from graphpert.studies.edge_failures.tables import QUANTILES, WITH_QUANTILES

Draws = dict[str, Floats]
"""Columns by replicate and component, and for lists by eigenvalue. Null is NaN."""

_SPECTRUM = {"intact": "_intact", "first_order": "_first_order", "simulated": "", "largest": "_largest"}
_ROUNDING = 1e-12
_QUANTILE_ROWS = 500_000
_QUANTILE_COMPONENTS = 20


def summarise(rows: Rows, intact: Arrays | None, clusters: int | None, tolerance: float) -> dict[str, Any]:
    """`intact` has each component's `nodes` and first-order `mean` and `sd`; a random model has none."""
    width = 1 if intact is None else len(intact["nodes"])
    movement = ["drift", "clustering_change"] if clusters else []
    stem = "eigenvalues" if clusters else "lambda2"
    # Moments take up to fourth powers, so eigenvalues are counted in a power of two near the intact λ₂.
    unit = np.ones(1) if intact is None else np.ldexp(1.0, np.frexp(intact["value"][:, 0])[1])
    units = dict.fromkeys(_SPECTRUM, unit[:, None]) | dict.fromkeys(("lambda2", "lambda2_largest"), unit)

    def scan() -> Iterator[Draws]:
        spectrum = {name: stem + suffix for name, suffix in _SPECTRUM.items()}
        wanted = ["connected", *WITH_QUANTILES, *movement, *spectrum.values()]
        for draws in _by_replicate(rows, wanted, width):
            found = {name: np.atleast_3d(draws[column]) for name, column in spectrum.items()}
            error = (found["first_order"] - found["simulated"]) / found["intact"]
            error[np.abs(error) < _ROUNDING] = 0
            found |= {name: draws[name] for name in (*WITH_QUANTILES, *movement)}
            found |= {"disconnected": 1 - draws["connected"], "first_order_error": error[..., 0]}
            yield {name: values / units.get(name, 1) for name, values in found.items()}

    moments = _moments(scan)
    if not moments:  # a model that never drew an edge
        return {"summary": [{"component": 0, "replicates": 0}], "eigenvalues": []}
    spectrum = {key: value for name in _SPECTRUM for key, value in moments[name].estimate(name).items()}
    spectrum |= _deviations(scan, {name: moments[name] for name in ("first_order", "simulated")})
    spectrum = {name: values * unit[:, None] for name, values in spectrum.items()}
    if intact is not None:
        for name, given in (("intact", "value"), ("first_order", "mean"), ("first_order_sd", "sd")):
            known = ~np.isnan(intact[given])
            spectrum[name] = np.where(known, intact[given], spectrum[name])
            spectrum[f"{name}_se"] = np.where(known, np.nan, spectrum[f"{name}_se"])

    error = moments["first_order_error"].mean
    summary = {
        "component": np.arange(width),
        "replicates": moments["lambda2"].count,
        "first_order_accurate": pa.array(error <= tolerance, mask=np.isnan(error)),
        **({} if intact is None else {"nodes": intact["nodes"]}),
        **{f"lambda2_{name}".replace("_simulated", ""): values[:, 0] for name, values in spectrum.items()},
        **_quantiles(rows, width),
    }
    for name in ("disconnected", "first_order_error", *WITH_QUANTILES, *movement):
        summary |= {key: value * units.get(name, 1) for key, value in moments[name].estimate(name).items()}
    component, index = np.nonzero(~np.isnan(spectrum["intact"]))
    eigenvalues = {name: values[component, index] for name, values in spectrum.items()}
    return {"summary": summary, "eigenvalues": {"component": component, "index": index + 2, **eigenvalues}}


def _moments(scan: Callable[[], Iterator[Draws]]) -> dict[str, Moments]:
    moments: dict[str, Moments] = {}
    for draws in scan():
        moments = {name: moments.get(name, Moments()) + Moments.of(values) for name, values in draws.items()}
    return moments


def _deviations(scan: Callable[[], Iterator[Draws]], moments: dict[str, Moments]) -> Draws:
    """Standard deviations. Their errors come from the spread of the squared deviations, by the delta method."""
    squares = _moments(
        lambda: (
            {name: (draws[name] - known.mean) ** 2 for name, known in moments.items()} for draws in scan()
        )
    )
    found = {}
    for name, known in moments.items():
        found[f"{name}_sd"] = deviation = np.sqrt(known.variance)
        found[f"{name}_sd_se"] = squares[name].standard_error / np.where(deviation > 0, 2 * deviation, 1)
    return found


def _quantiles(rows: Rows, width: int) -> Draws:
    """Of every component while all rows can be held, and beyond that of the largest ones."""
    covered = min(width, max(_QUANTILE_COMPONENTS, _QUANTILE_ROWS // rows.units))

    def scan() -> Iterator[Floats]:
        for draws in _by_replicate(rows, list(WITH_QUANTILES), covered):
            yield np.hstack([draws[name] for name in WITH_QUANTILES])

    found: Draws = {}
    for ending, values in zip(("", "_se"), quantiles(scan, list(QUANTILES.values())), strict=True):
        padded = np.full((len(QUANTILES), len(WITH_QUANTILES), width), np.nan)
        padded[..., :covered] = values.reshape(len(QUANTILES), -1, covered)
        for level, by_name in zip(QUANTILES, padded, strict=True):
            found |= {
                f"{name}_{level}{ending}": each for name, each in zip(WITH_QUANTILES, by_name, strict=True)
            }
    return found


def _by_replicate(rows: Rows, names: Sequence[str], width: int) -> Iterator[Draws]:
    """The first `width` components of whole replicates. A batch of rows may end inside a replicate."""
    names = list(dict.fromkeys(names))
    held: Draws = {}
    for batch in rows.batches("replicates", ["component", *names]):
        kept = _numbers(batch["component"]) < width
        for name in names:
            values = _numbers(batch[name])[kept]
            held[name] = np.concatenate((held[name], values)) if name in held else values
        if whole := len(held[names[0]]) // width * width:
            yield {
                name: values[:whole].reshape(-1, width, *values.shape[1:]) for name, values in held.items()
            }
            held = {name: values[whole:] for name, values in held.items()}


def _numbers(column: pa.ChunkedArray) -> Floats:
    array = column.combine_chunks()
    if pa.types.is_list(array.type):
        return array.flatten().to_numpy(zero_copy_only=False).reshape(len(array), -1)
    return array.to_numpy(zero_copy_only=False).astype(np.float64)
