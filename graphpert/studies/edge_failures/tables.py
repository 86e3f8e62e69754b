"""The schemas of `edge-failures`."""

import pyarrow as pa

from graphpert.engine.schema import column, estimate_columns, table_schema

QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
WITH_QUANTILES = {
    "lambda2": "λ₂",
    "lambda2_largest": "λ₂ of the largest surviving part",
    "nodes_cut_off": "the number of nodes cut off",
}

_FLOAT, _FLOATS = pa.float64(), pa.list_(pa.float64())
_COMPONENT = column("component", pa.int32(), "The component of the intact graph; 0 is the largest")
_ON_REQUEST = "Null unless `clusters` is given"

REPLICATES = table_schema(
    "One component of the network in one draw of the failures",
    column("replicate", pa.int64(), "The draw's number, from 0"),
    _COMPONENT,
    column("failed", pa.int64(), "The number of circuits that failed"),
    column("connected", pa.bool_(), "Whether the component is still in one piece"),
    column("parts", pa.int32(), "The number of pieces that it is in"),
    column("nodes_cut_off", pa.int32(), "The number of its nodes outside the largest surviving part"),
    column("lambda2", _FLOAT, "Its exact λ₂ after the failures: 0 if it is disconnected"),
    column("lambda2_largest", _FLOAT, "The exact λ₂ of the largest surviving part: 0 if that is one node"),
    column("lambda2_first_order", _FLOAT, "What first order predicts for `lambda2` from the failed circuits"),
    column("lambda2_intact", _FLOAT, "λ₂ before the failures"),
    column("eigenvalues", _FLOATS, f"λ₂ to λ_K after the failures, K being `clusters`. {_ON_REQUEST}"),
    column("eigenvalues_largest", _FLOATS, f"λ₂ to λ_K of the largest surviving part. {_ON_REQUEST}"),
    column("eigenvalues_first_order", _FLOATS, f"What first order predicts for `eigenvalues`. {_ON_REQUEST}"),
    column("eigenvalues_intact", _FLOATS, f"λ₂ to λ_K before the failures. {_ON_REQUEST}"),
    column(
        "drift",
        _FLOAT,
        "How far u₂ to u_K of the largest part have turned from the intact ones: the root mean square sine "
        f"of the angles between their spans, from 0 to 1. {_ON_REQUEST}",
    ),
    column(
        "clustering_change",
        _FLOAT,
        "The share of the largest part's nodes that are now in another of the K spectral clusters. "
        f"{_ON_REQUEST}, and where the intact λ_K equals the next eigenvalue",
    ),
)

SUMMARY = table_schema(
    "One component, over all replicates. Of a random model, only each draw's largest component",
    _COMPONENT,
    column("nodes", pa.int64(), "The component's nodes; null for a random model"),
    column("replicates", pa.int64(), "The number of draws behind the estimates"),
    *estimate_columns("lambda2_intact", "λ₂ before the failures; for a random model, its mean"),
    *estimate_columns(
        "lambda2_first_order",
        "First order's mean λ₂: the formula, or for a repeated λ₂ or a random model the mean over the draws",
    ),
    *estimate_columns("lambda2_first_order_sd", "First order's standard deviation of λ₂, found likewise"),
    *estimate_columns("lambda2", "The simulated mean of λ₂, which is 0 in a disconnected draw"),
    *estimate_columns("lambda2_sd", "The simulated standard deviation of λ₂"),
    *estimate_columns("first_order_error", "The mean of (first order − exact λ₂) / intact λ₂"),
    column("first_order_accurate", pa.bool_(), "Whether `first_order_error` is at most `tolerance`"),
    *estimate_columns("disconnected", "The probability that the component falls apart"),
    *estimate_columns("nodes_cut_off", "The mean number of nodes outside the largest surviving part"),
    *estimate_columns("lambda2_largest", "The mean λ₂ of the largest surviving part"),
    *estimate_columns("drift", f"The mean drift of the eigenvectors. {_ON_REQUEST}"),
    *estimate_columns("clustering_change", f"The mean share of nodes that change cluster. {_ON_REQUEST}"),
    *(
        field
        for name, meaning in WITH_QUANTILES.items()
        for suffix, level in QUANTILES.items()
        for field in estimate_columns(f"{name}_{suffix}", f"The {level:.0%} quantile of {meaning}")
    ),
)

EIGENVALUES = table_schema(
    "One eigenvalue of one component, over all replicates: λ₂, or with `clusters` = K each of λ₂ to λ_K",
    _COMPONENT,
    column("index", pa.int32(), "The eigenvalue's place from the bottom: 2 for λ₂"),
    *estimate_columns("intact", "Its value before the failures; for a random model, its mean"),
    *estimate_columns("first_order", "First order's mean"),
    *estimate_columns("first_order_sd", "First order's standard deviation"),
    *estimate_columns("simulated", "The simulated mean"),
    *estimate_columns("simulated_sd", "The simulated standard deviation"),
    *estimate_columns("largest", "The simulated mean in the largest surviving part"),
)
