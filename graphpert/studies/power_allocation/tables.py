"""The tables of `power-allocation`. Losses are shares of λ₂; components count by their numbers of nodes."""

import pyarrow as pa

from graphpert.engine.schema import column, estimate_columns, node_column, table_schema

_FLOAT = pa.float64()
_ALLOCATION = column(
    "allocation", pa.string(), "The cell's own method, or the baseline `first-order` or `equal`"
)

MEANINGS = {
    "budget": "The power that may be spent: as given, or the least found to meet `target_loss`",
    "total_power": "The power spent, which limits on links and nodes may keep below the budget",
    "predicted_loss": "First order's expected loss Σ outage·w·z₂², as a share of λ₂",
    "loss": "The true, simulated loss, as a share of the intact λ₂; a split component loses all",
    "p_disconnected": "The probability that some component is split",
    "lower_bound": "No allocation of this budget within the limits has a lower true expected loss",
    "optimality_gap": "The most by which the convex programme's optimum can be below `first-order`, as a share",
    "links_off": "The share of links that get no power and so never work",
}
SIMULATED = ("loss", "p_disconnected")

LINKS = table_schema(
    "One link, which is one circuit, under the cell's own method",
    column("replicate", pa.int64(), "The replicate that drew this network; 0 where all replicates share one"),
    node_column("source", "One end"),
    node_column("target", "The other end"),
    column("component", pa.int64(), "The connected component; 0 is the largest"),
    column("weight", _FLOAT, "The link's weight in the Laplacian"),
    column("length", _FLOAT, "The distance that the link covers"),
    column("power", _FLOAT, "Its transmit power"),
    column("outage", _FLOAT, "The probability that it fails at this power"),
)

REPLICATES = table_schema(
    "One allocation in one draw of outages; or, where each replicate has its own network, in the mean of `draws`",
    column("replicate", pa.int64(), "The replicate's number. All allocations face the same luck in it"),
    _ALLOCATION,
    *(column(name, _FLOAT, meaning) for name, meaning in MEANINGS.items()),
)


def _estimates(*names: str) -> list[pa.Field]:
    return [field for name in names for field in estimate_columns(name, MEANINGS[name])]


_SIDE_BY_SIDE = ("total_power", "predicted_loss", "loss", "p_disconnected", "lower_bound")

COMPARISON = table_schema(
    "One allocation of one cell's budget. On a fixed network only simulated columns have standard errors",
    _ALLOCATION,
    *_estimates(*_SIDE_BY_SIDE),
)

SUMMARY = table_schema(
    "One cell's own allocation. On a fixed network only simulated columns have standard errors",
    column("method", pa.string(), "`safe`, `first-order` or `equal`"),
    *_estimates("budget", *_SIDE_BY_SIDE),
    *estimate_columns("room", "`loss` minus `lower_bound`: the most that any other allocation could gain"),
    *estimate_columns("first_order_optimum", "The predicted loss of the `first-order` allocation"),
    *estimate_columns("first_order_true_loss", "The true loss of the `first-order` allocation"),
    *estimate_columns("equal_true_loss", "The true loss of the `equal` allocation"),
    column("optimality_gap", _FLOAT, MEANINGS["optimality_gap"] + "; the widest of all replicates"),
    *_estimates("links_off"),
)
