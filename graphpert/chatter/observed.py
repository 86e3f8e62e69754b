"""Testing one observed graph for chatter."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphpert.arguments import check_count
from graphpert.chatter.colored import read_colored
from graphpert.chatter.nulls import DETECTS, DirichletNull, Null, nulls_for
from graphpert.chatter.pvalues import combine, pvalue_error
from graphpert.errors import InputError
from graphpert.estimates import Scan
from graphpert.graph.core import Floats
from graphpert.limits import require_memory

DEFAULT_REPLICATES = 999


@dataclass(frozen=True, eq=False)
class ChatterResult:
    """The verdict of one null."""

    pvalue: float
    """Of all the statistics together. The least possible is 1 / (1 + replicates)."""
    nodes: list[Any]
    """The ids of the vertices most responsible, the most involved first. They mean little unless `pvalue` is small."""
    null: str
    """"degrees", "fitted" or "given"."""
    statistic: str
    """The statistic that decides `pvalue`."""
    color: Any
    """The one colour that it counts, or None for all edges."""
    pvalue_se: float = field(repr=False)
    detects: str = field(repr=False)
    """What a small p-value under this null is evidence of."""
    parameters: tuple[float, ...] | None = field(repr=False)
    """A Dirichlet null's (λ₀, …, λ_K)."""
    statistics: pa.Table = field(repr=False)
    """Each statistic's `observed` value, `null_mean`, `null_sd` and own `pvalue`."""
    draws: Floats | None = field(default=None, repr=False)
    """The null's draws: a row for each replicate, and a column for each row of `statistics`."""
    fitted: "ChatterResult | None" = None
    """Beside the default null, the verdict of a Dirichlet null fitted to the graph."""


def chatter_test(
    graph: Any,
    *,
    null: Sequence[float] | None = None,
    n: int | None = None,
    replicates: int = DEFAULT_REPLICATES,
    seed: int = 0,
    **options: Any,
) -> ChatterResult:
    """Test whether a small group behaves differently in one graph, whose edges may have colours.

    Each statistic gets p = (1 + #{draws ≥ observed}) / (1 + replicates), and the smallest of these is calibrated
    on the same draws. By default the draws keep every vertex's degree in each colour, so hubs raise no alarm, and
    the test finds a group that talks among itself. `.fitted` then holds the test against a fitted Dirichlet null,
    which notices a few vertices that are merely busier than the rest.

    Parameters
    ----------
    graph
        A file, table or NetworkX graph. A pair with several rows takes its most frequent colour.
    null
        The Dirichlet parameters (λ₀, …, λ_K) of a known null, which replaces both: λ₀ for no edge, and then one
        for each colour in sorted order.
    n
        The number of vertices, where some have no edge and so are missing from an edge list.
    options
        How to read `graph`, as for `read_events`: such as `color="topic"`.

    Raises:
        InputError: if the graph cannot be read, `null` does not suit its colours, or the work cannot fit in
            memory.
    """
    check_count("replicates", replicates)
    if options.get("time") is not None:
        raise InputError("chatter_test takes one graph; for a log with times, use scan_events")
    colored = read_colored(graph, **options)
    results = []
    for each in nulls_for(colored, null, n, seed):
        needed = each.cost().memory + 32 * replicates * len(each.statistics)
        require_memory(needed, f"{replicates:,} draws of a graph with {colored.n_edges:,} edges")
        draws = each.draws(0, replicates)
        results.append(replace(judge(each, [draws].__iter__), draws=draws))
    return replace(results[0], fitted=results[1] if len(results) > 1 else None)


def judge(null: Null, draws: Scan) -> ChatterResult:
    """Compare the null's graph with the draws made from it."""
    observed, colors = null.observed(), null.graph.colors
    combined = combine(observed, draws)
    leading, count = null.statistics[combined.leading], int(combined.null.count[0])
    statistics = {
        "statistic": [statistic.name for statistic in null.statistics],
        "color": pa.array(
            [color_name(colors, statistic.color) for statistic in null.statistics], pa.string()
        ),
        "observed": observed,
        **combined.null.estimate("null_mean"),
        "null_sd": np.sqrt(combined.null.variance),
        "pvalue": combined.pvalues,
        "pvalue_se": pvalue_error(combined.pvalues, count),
    }
    return ChatterResult(
        pvalue=combined.pvalue,
        nodes=null.graph.ids.take(null.group(leading)).to_pylist(),
        null=null.name,
        statistic=leading.name,
        color=None if leading.color is None else _named(colors[leading.color]),
        pvalue_se=float(pvalue_error(combined.pvalue, count)),
        detects=DETECTS[null.name],
        parameters=null.model.null if isinstance(null, DirichletNull) else None,
        statistics=pa.table(statistics),
    )


def color_name(colors: Sequence[Any], color: int | None) -> str | None:
    """A colour's name in a table, where null stands for all colours together."""
    return None if color is None else str(_named(colors[color]))


def _named(color: Any) -> Any:
    return "(none)" if color is None else color
