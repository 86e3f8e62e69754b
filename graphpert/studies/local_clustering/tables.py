"""The tables of `local-clustering`."""

import pyarrow as pa

from graphpert.engine.schema import column, estimate_columns, node_column, table_schema

DIFFUSION = "diffusion"
"""The `method` that the job's parameters describe, as against a baseline."""
OK = "ok"

_REPLICATE = column("replicate", pa.int64(), "The replicate, where anything is drawn from a model")
_SEED = node_column("seed_node", "The seed node; with `together`, the first one given")
_METHOD = column("method", pa.string(), "diffusion, or the baseline's name")
_SCORES = {
    "precision": "The share of the members that are in the seed's class",
    "recall": "The share of the seed's class that are members",
    "f1": "The harmonic mean of precision and recall",
    "false_positives": "The number of members outside the seed's class",
}
_THEORY = (
    column("eta", pa.float64(), "η = p|K| / (p|K| + q|V∖K|·exp(−γμ̂²)), for a model and a given γ"),
    column("false_positive_bound", pa.float64(), "The paper's bound on false positives, (1/η² − 1)·|K|"),
)

MEMBERS = table_schema(
    "A member of one seed's cluster",
    _REPLICATE,
    _SEED,
    _METHOD,
    node_column("node", "The member"),
    column("rank", pa.int64(), "From 1, for the seed, to the least certain member"),
    column("score", pa.float64(), "What ranked the members; comparable only within a cluster"),
)

CLUSTERS = table_schema(
    "One seed's cluster, by one method",
    _REPLICATE,
    _SEED,
    _METHOD,
    column("status", pa.string(), "ok, or why this seed has no cluster"),
    column("size", pa.int64(), "The number of members"),
    column("volume", pa.int64(), "The members' total number of neighbours"),
    column("conductance", pa.float64(), "cut / min(volume, the other nodes' volume), on the graph's weights"),
    column("mass", pa.float64(), "The mass of the diffusion that found the cluster"),
    column("attributes_used", pa.bool_(), "False without attributes, or where they were judged to be noise"),
    node_column("first_members", "The ten members of highest rank", many=True),
    column("label", pa.string(), "The seed's class"),
    *(column(name, pa.float64(), meaning) for name, meaning in _SCORES.items()),
    *_THEORY,
)

SURROUNDINGS = table_schema(
    "A node in or beside the first seed's clusters, for the report's picture: at most 3,000 of them",
    node_column("node", "The node"),
    node_column(
        "neighbours", "Some or all of its neighbours among these nodes, each edge listed once", many=True
    ),
    column("x", pa.float64(), "Its position, if the graph has positions"),
    column("y", pa.float64(), "Its position, if the graph has positions"),
    column("is_seed", pa.bool_(), "Whether it is a seed node"),
    column("in_class", pa.bool_(), "Whether it is in the seed's class, where there are classes"),
    column("found_by", pa.list_(pa.string()), "The methods whose cluster has it"),
)

MEANS = {"size": "The number of members", "conductance": "The conductance", **_SCORES}

SUMMARY = table_schema(
    "One method's clusters, around the seeds of one class or around all seeds",
    _METHOD,
    column("label", pa.string(), "The seeds' class; null in the row for all seeds"),
    column("clusters", pa.int64(), "The number of clusters found"),
    column("failed", pa.int64(), "The number of seeds without a cluster"),
    column("attributes_used", pa.float64(), "The share of the clusters that attributes helped to find"),
    *(
        field
        for name, meaning in MEANS.items()
        for field in estimate_columns(name, f"{meaning}, averaged over the seeds")
    ),
    *_THEORY,
)

FIRST_CLUSTERS = table_schema("The rows of `clusters` for the first few seeds, failures first", *CLUSTERS)
