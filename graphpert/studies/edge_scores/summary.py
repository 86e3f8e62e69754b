"""From scored edges to the rows of their components, and from those to a cell's results."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphpert.engine.study import Rows
from graphpert.estimates import Moments
from graphpert.perturbation.refine import TARGET
from graphpert.perturbation.scores import Columns, Layout
from graphpert.studies.edge_scores.tables import MEASURES

_LISTED = (10, 3, 3, 3)  # edges, from each of the largest components


def component_rows(layout: Layout, first: int, scores: Columns, facts: Columns) -> Columns:
    """The rows of the components from `first` on, which have these scores and facts."""
    last = first + len(facts["lambda2"])
    starts, cut_off = (
        layout.first_row[first:last] - layout.first_row[first],
        layout.cut_off[layout.rows(first, last)],
    )

    def highest(name: str) -> Any:
        return np.fmax.reduceat(np.where(cut_off > 0, np.nan, scores[name]), starts) / facts["lambda2"]

    return facts | {
        "component": np.arange(first, last),
        "nodes": layout.nodes[first:last],
        "edges": np.diff(layout.first_row[first : last + 1]),
        "bridges": np.add.reduceat(cut_off > 0, starts, dtype=np.int64),
        "most_cut_off": np.maximum.reduceat(cut_off, starts),
        "highest_centrality": np.maximum.reduceat(scores["centrality"], starts),
        "highest_loss": highest("loss"),
        "highest_first_order_loss": highest("first_order_loss"),
        "suggested_clusters": np.where(facts["suggested_clusters"] > 0, facts["suggested_clusters"], np.nan),
        "loose_edges": np.add.reduceat(
            scores["loss_error"] > TARGET * scores["lambda2"], starts, dtype=np.int64
        ),
    }


def summary_row(rows: Rows, random: bool) -> dict[str, Any]:
    draws, moments, suggested, loose = rows.units if random else 1, Moments(), Counter[int](), 0
    components = squares = 0
    for batch in rows.batches("components"):
        number = batch["component"].to_numpy()
        # A draw with c components has the numbers 0 to c − 1, over which 2·number + 1 adds up to c².
        components, squares = components + len(number), squares + int((2 * number + 1).sum())
        loose += pc.sum(batch["loose_edges"]).as_py()
        largest = batch.filter(number == 0)
        moments += Moments.of(np.column_stack([largest[name].to_numpy() for name in MEASURES]))
        suggested.update(largest["suggested_clusters"].drop_null().to_pylist())
    row = Moments(draws, components / draws, squares - components**2 / draws).estimate("components")
    if components:
        for name, mean, error in zip(MEASURES, moments.mean, moments.standard_error, strict=True):
            row |= {name: mean, f"{name}_se": error}
    usual = min(suggested, key=lambda clusters: (-suggested[clusters], clusters), default=None)
    return row | {"replicates": draws, "suggested_clusters": usual, "loose_edges": loose}


def worst_edges(rows: Rows, exact: bool) -> pa.Table | Mapping[str, Any]:
    """The leaders of each ranking. Scores that agree to five digits tie, and ties go by node ids."""
    rankings = {
        "bridges": "nodes_cut_off",
        "others": "loss" if exact else "first_order_loss",
        "centrality": "centrality",
    }
    leaders: dict[tuple[str, int], pa.Table] = {}
    for batch in rows.batches("edges"):
        component, bridge = batch["component"].to_numpy(), batch["bridge"].to_numpy()
        listed = (batch["replicate"].to_numpy() == 0) & (component < len(_LISTED))
        if not listed.any():
            break
        for number in np.unique(component[listed]).tolist():
            for ranking, kept in {"bridges": bridge, "others": ~bridge, "centrality": True}.items():
                among = np.flatnonzero(listed & (component == number) & kept)
                found = _leading(batch, among, rankings[ranking], _LISTED[number])
                both = pa.concat_tables([leaders.get((ranking, number), found[:0]), found])
                leaders[ranking, number] = _leading(
                    both, np.arange(len(both)), rankings[ranking], _LISTED[number]
                )
    tables = [
        table.drop_columns("replicate").append_column("ranking", pa.repeat(ranking, len(table)))
        for (ranking, _), table in sorted(leaders.items())
    ]
    return pa.concat_tables(tables) if tables else {}


def _leading(table: pa.Table, among: Any, score: str, count: int) -> pa.Table:
    values = table[score].to_numpy()[among]
    if score != "nodes_cut_off":
        values = values / table["lambda2"].to_numpy()[among]
        values = np.round(np.log(np.maximum(values, 1e-12)), 5)
    return table.take(among[np.argsort(-values, kind="stable")[:count]])
