"""The tables of `edge-scores`."""

import pyarrow as pa

from graphpert.engine.schema import column, estimate_columns, node_column, table_schema

_REPLICATE = column("replicate", pa.int64(), "The draw of a random model, from 0; 0 for any other graph")
_COMPONENT = column(
    "component", pa.int64(), "The connected component, which is scored alone; 0 is the largest"
)
_LAMBDA2 = column("lambda2", pa.float64(), "The algebraic connectivity λ₂ of the intact component")

_EDGE = (
    node_column("source", "One end of the edge, as first written"),
    node_column("target", "The other end"),
    column("weight", pa.float64(), "The edge's weight, summed over its circuits"),
    column("circuits", pa.int64(), "The number of parallel circuits in the edge"),
    _COMPONENT,
    column("centrality", pa.float64(), "Perturbation centrality p_K, of the whole edge"),
    column("first_order_loss", pa.float64(), "First order's fall in λ₂ if the strongest circuit is deleted"),
    column(
        "loss", pa.float64(), "The exact fall in λ₂ if the strongest circuit is deleted; null unless `exact`"
    ),
    column("loss_error", pa.float64(), "A bound on the error of `loss`"),
    column("bridge", pa.bool_(), "Whether deleting the strongest circuit splits the component"),
    column("nodes_cut_off", pa.int64(), "The nodes on a bridge's smaller side; 0 for other edges"),
    _LAMBDA2,
)

MEASURES = {
    "nodes": (pa.int64(), "The number of nodes"),
    "edges": (pa.int64(), "The number of edges"),
    "lambda2": (pa.float64(), "The algebraic connectivity λ₂"),
    "bridges": (pa.int64(), "The number of bridges"),
    "most_cut_off": (pa.int64(), "The most nodes that one bridge cuts off"),
    "highest_centrality": (pa.float64(), "The highest p_K of any edge"),
    "highest_loss": (
        pa.float64(),
        "The highest exact loss, as a fraction of λ₂, of the edges other than bridges",
    ),
    "highest_first_order_loss": (pa.float64(), "Their highest first-order loss, as a fraction of λ₂"),
}
"""What is known of each component, and averaged over a model's draws."""

TABLES = {
    "edges": table_schema("An edge and its scores, by component and then by node ids", _REPLICATE, *_EDGE),
    "components": table_schema(
        "A connected component that has edges",
        _REPLICATE,
        _COMPONENT,
        *(column(name, *meaning) for name, meaning in MEASURES.items()),
        column("multiplicity", pa.int64(), "How many times λ₂ repeats"),
        column("clusters", pa.int64(), "The K of p_K, which is at most the number of nodes"),
        column("suggested_clusters", pa.int64(), "The K up to 10 with the widest relative gap λ_{K+1}/λ_K"),
        column("loose_edges", pa.int64(), "The edges whose `loss_error` is above 1e-6·λ₂"),
    ),
}

RESULTS = {
    "summary": table_schema(
        "The largest component of a cell's graph; for a random model, its mean over the draws that have edges",
        column("replicates", pa.int64(), "The number of draws; 1 for any other graph"),
        *estimate_columns("components", "The number of components that have edges"),
        *(field for name, (_, meaning) in MEASURES.items() for field in estimate_columns(name, meaning)),
        column("suggested_clusters", pa.int64(), "The K that the eigengap suggests most often"),
        column(
            "loose_edges", pa.int64(), "The edges of all components and draws with `loss_error` above 1e-6·λ₂"
        ),
    ),
    "worst": table_schema(
        "One of the worst edges of the largest few components; for a random model, of its first draw",
        column(
            "ranking",
            pa.string(),
            "`bridges` by the nodes cut off, `others` by loss, or `centrality` for all edges by p_K",
        ),
        *_EDGE,
    ),
}
