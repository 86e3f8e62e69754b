"""The tables of a `chatter-test` run. One graph fills some of them, and a log the others."""

import pyarrow as pa

from graphpert.engine.schema import column, estimate_columns, node_column, table_schema

_START = column("start", pa.timestamp("us"), "When the window starts, in UTC")
_END = column("end", pa.timestamp("us"), "When the next window starts, in UTC")
_ORDER = column(
    "order", pa.int64(), "0 counts a vertex's arcs out; 1 and 2 count the arcs within that many steps of it"
)
_SCORE = column(
    "score",
    pa.float64(),
    "`max_standardised`, standardised against the previous windows' highest; null until there are enough. No p-value",
)
_NODE = node_column("node", "The vertex whose count is furthest above its own history")
_COUNTS = (
    column("count", pa.float64(), "The count at `node`"),
    column("usual", pa.float64(), "The mean count at `node` in the previous windows"),
)
_WINDOW = (
    _START,
    _END,
    column("complete", pa.bool_(), "Whether the log reaches the window's end. If not, it raises no alarm"),
    _ORDER,
    _SCORE,
    _NODE,
    *_COUNTS,
    column("max_standardised", pa.float64(), "(`count` − `usual`) / max(1, the previous counts' deviation)"),
    column("max_count", pa.float64(), "The largest count at any vertex"),
    column("arcs", pa.int64(), "The window's arcs or edges, without loops and repeats"),
    column(
        "surge", pa.bool_(), "Whether traffic leapt throughout the network. If so, the window raises no alarm"
    ),
)
_COLOR = column("color", pa.string(), "The one colour that was counted; null for all edges together")
_ALARM = (
    _START,
    _END,
    column("score", pa.float64(), "The highest score of the scans that found this group. No p-value"),
    _ORDER,
    _COLOR,
    _NODE,
    *_COUNTS,
    node_column("nodes", "`node`, then the group with the most new arcs for its size", many=True),
    column("colors", pa.list_(pa.string()), "The main colours of the group's new arcs, the commonest first"),
    column("orders", pa.list_(pa.int64()), "Every order at which the group passed the threshold"),
    column(
        "survives_shift",
        pa.bool_(),
        "Whether the alarm recurs with the origin a seventh of a window earlier, and later; "
        "null where the shifted windows cannot be scored yet",
    ),
)
_NULL = column("null", pa.string(), "degrees (each vertex keeps its degree in each colour), fitted or given")
_VERDICT = (
    _NULL,
    *estimate_columns("pvalue", "The calibrated p-value of all the null's statistics together"),
    column("statistic", pa.string(), "The statistic that decides `pvalue`"),
    _COLOR,
    node_column("nodes", "The vertices most responsible, the most involved first", many=True),
)

TABLES = {
    "draws": table_schema(
        "One draw of each null, for one graph",
        column("replicate", pa.int64(), "The draw's number, from 0"),
        column(
            "values", pa.list_(pa.float64()), "The draw's statistics, in the order of the result `statistics`"
        ),
    ),
    "windows": table_schema(
        "One window of a log, at one order",
        *_WINDOW,
        column(
            "mixed_pairs",
            pa.int64(),
            "The window's pairs that had several colours and took the most frequent",
        ),
    ),
    "color_windows": table_schema(
        "One colour alone, in a window where it occurs, at one order", *_WINDOW, _COLOR
    ),
    "flagged": table_schema("One alarm, in order of time and whatever `since` says", *_ALARM),
    "alarm_links": table_schema(
        "One of up to 2,000 arcs that touch an alarm's group",
        _START,
        node_column("node", "The alarm's `node`"),
        node_column("source", "The arc's first vertex"),
        node_column("target", "The arc's second vertex"),
        column("color", pa.string(), "The arc's colour in this window"),
        column("inside", pa.bool_(), "Whether both ends are in the group"),
    ),
}

RESULTS = {
    "summary": table_schema(
        "One graph with its main verdict, or one log with its highest alarm",
        *_VERDICT,
        *estimate_columns("fitted_pvalue", "The p-value under the fitted Dirichlet null"),
        column("draws", pa.int64(), "The number of draws of each null"),
        column("windows", pa.int64(), "The number of complete windows that were scored, after `since`"),
        column("alarms", pa.int64(), "The number of alarms among them"),
        column("start", pa.timestamp("us"), "When the highest alarm's window starts, in UTC"),
        column("score", pa.float64(), "The highest alarm's score"),
        column("mixed_pairs", pa.int64(), "The pairs that had several colours, summed over a log's windows"),
        column("notes", pa.list_(pa.string()), "What was left out or could not be judged"),
    ),
    "nulls": table_schema(
        "One null's verdict on one graph",
        *_VERDICT,
        column("detects", pa.string(), "What a small p-value is evidence of"),
        column("parameters", pa.list_(pa.float64()), "A Dirichlet null's parameters"),
    ),
    "statistics": table_schema(
        "One statistic of one graph, under one null",
        _NULL,
        column(
            "statistic",
            pa.string(),
            "peak_closure, total_closure, split, spread, size, triangles, max_degree or scan",
        ),
        _COLOR,
        column("observed", pa.float64(), "The graph's own value"),
        *estimate_columns("null_mean", "The mean of the draws"),
        column("null_sd", pa.float64(), "The standard deviation of the draws"),
        *estimate_columns("pvalue", "This statistic's own p-value, with no allowance for the others"),
    ),
    "alarms": table_schema(
        "One group in one window that was unfinished before `since`, the highest score first", *_ALARM
    ),
}
