"""The tables of `signal-recovery`."""

import pyarrow as pa

from graphpert.engine.schema import column, estimate_columns, node_column, table_schema

_FLOAT, _COUNT = pa.float64(), pa.int64()
_ESTIMATOR = column(
    "estimator",
    pa.string(),
    "`filter`, whose error is ‖H̃ − H‖²/bandwidth; `recovery` or `tracking`, with the mean square error at a "
    "node over the signal's variance; or `clustering`, with the share of nodes misplaced",
)
_NODE = node_column("node", "The node")
_INDEX = column("index", _COUNT, "The frequency's place in ascending order, from 1")
_FREQUENCY = column("frequency", _FLOAT, "The intact graph's eigenvalue")


def _versions(name: str, meaning: str) -> list[pa.Field]:
    return [
        column(name, _FLOAT, f"{meaning}, allowing for failures"),
        column(f"{name}_nominal", _FLOAT, f"{meaning}, trusting the intact graph"),
    ]


REPLICATES = table_schema(
    "One estimator's errors on one run of failures that it was not fitted to",
    column("replicate", _COUNT, "The replicate's number, from 0"),
    _ESTIMATOR,
    column("nominal", _FLOAT, "The error of the version that trusts the intact graph"),
    column("robust", _FLOAT, "The error of the version that allows for failures"),
)

RESULTS = {
    "summary": table_schema(
        "One estimator's mean errors, and what allowing for failures gains",
        _ESTIMATOR,
        *estimate_columns("nominal", "The mean error of the version that trusts the intact graph"),
        *estimate_columns("robust", "The mean error of the version that allows for failures"),
        *estimate_columns("gain", "1 − robust/nominal"),
    ),
    "nodes": table_schema(
        "A node's robust cluster. Of a random model, the first draw's nodes",
        _NODE,
        column("cluster", _COUNT, "Its most frequent cluster under failures; null in a small component"),
        column("nominal_cluster", _COUNT, "Its spectral cluster in the intact graph"),
        *estimate_columns("stability", "The share of failure draws with the node in its `cluster`"),
        column("cut_off", _FLOAT, "The share of draws that cut it off from every cluster"),
    ),
    "filter": table_schema(
        "The low-pass filter's gain at one frequency. Of a random model, the first draw's",
        _INDEX,
        _FREQUENCY,
        *_versions("mask", "The gain"),
    ),
    "spectrum": table_schema(
        "A signal's Fourier coefficient before and after the `deleted` edges, or else one draw of failures",
        column(
            "signal", pa.string(), "The name of one of the first 100 signals, or `smooth` if none is given"
        ),
        _INDEX,
        _FREQUENCY,
        column("coefficient", _FLOAT, "uᵀx on the intact graph, with missing samples recovered"),
        column("first_order_frequency", _FLOAT, "λ + Δλ"),
        column("first_order_coefficient", _FLOAT, "(u + Δu)ᵀx"),
        column("exact_frequency", _FLOAT, "The eigenvalue after the deletions"),
        column("exact_coefficient", _FLOAT, "The coefficient after the deletions"),
    ),
    "signals": table_schema(
        "With `signals`: one signal at one node",
        column("signal", pa.string(), "The signal's name or time"),
        _NODE,
        column("observed", _FLOAT, "The given sample; null where it is missing"),
        *_versions("recovered", "The estimate from this signal's samples"),
        *_versions("tracked", "The estimate from this and the earlier signals, as a series in time"),
        *_versions("filtered", "The low-pass filtered signal, with missing samples recovered first"),
    ),
    "settings": table_schema(
        "With `signals`: the settings under which their samples are most likely, and that the estimates use",
        column("estimate", pa.string(), "The column of `signals`"),
        column("noise", _FLOAT, "The noise's variance over the signal's"),
        column("persistence", _FLOAT, "The correlation from one time to the next"),
    ),
}
