"""The result tables of the optional analyses."""

import pyarrow as pa

from graphpert.engine.schema import column, estimate_columns, node_column, table_schema

_FLOAT, _COUNT = pa.float64(), pa.int64()
_REPLICATE = column("replicate", _COUNT, "The random model's draw; 0 for a fixed graph")
_ENDS = node_column("source", "One end of the edge"), node_column("target", "Its other end")
_NODE = node_column("node", "The node")
_STEP = column("step", _COUNT, "The place in the plan, from 1")
_INDEX = column("index", _COUNT, "i, where λ₁ = 0 is the lowest eigenvalue of the whole graph")

RESULTS = {
    "betweenness": table_schema(
        "With `betweenness`: an edge's betweenness, summed over all pairs of connected nodes",
        _REPLICATE,
        *_ENDS,
        *estimate_columns("current_flow", "The current through it, with a unit current between each pair"),
        *estimate_columns("shortest_path", "Its share of each pair's shortest paths, with lengths 1/weight"),
    ),
    "agreement": table_schema(
        "With `betweenness`: how p_K agrees with a betweenness B on the largest component, averaged over draws",
        column("measure", pa.string(), "current-flow or shortest-path"),
        column("top", _COUNT, "The number of edges compared: those of highest p_K"),
        *estimate_columns("rho", "ρ = ΣB·p / √(ΣB²·Σp²) over those edges"),
        column("overlap", _FLOAT, "The share of those edges that are also among the `top` of highest B"),
    ),
    "nodes": table_schema(
        "With `partition`: a node of the largest component",
        _REPLICATE,
        _NODE,
        column("cluster", _COUNT, "Its spectral cluster; 0 is the largest"),
        column("in_bottleneck", pa.bool_(), "Whether it is in the set that attains `conductance_upper`"),
    ),
    "partition": table_schema(
        "With `partition`: the largest component's spectral clustering and conductance",
        _REPLICATE,
        column("sizes", pa.list_(_COUNT), "The number of nodes in each cluster"),
        column("ratio_cut", _FLOAT, "Σ cut(A, Ā)/|A| over the clusters A"),
        column("ratio_cut_bound", _FLOAT, "λ₁ + … + λ_K, below which no RatioCut can be"),
        column("conductance_lower", _FLOAT, "λ₂/2, a lower bound on the least |∂S|/|S| for |S| ≤ n/2"),
        column("conductance_upper", _FLOAT, "|∂S|/|S| of the best sweep cut"),
    ),
    "gains": table_schema(
        "With `add` or `candidates`: a candidate edge built alone, best first",
        _REPLICATE,
        *_ENDS,
        column("weight", _FLOAT, "Its weight"),
        column("gain", _FLOAT, "The exact rise of its component's λ₂"),
        column("gain_error", _FLOAT, "A bound on the error of `gain`"),
        column("first_order_gain", _FLOAT, "w·z₂²; 0 where λ₂ repeats, and null between components"),
    ),
    "additions": table_schema(
        "With `add`: the best edge to build once those before it are built",
        _REPLICATE,
        _STEP,
        *_ENDS,
        column("weight", _FLOAT, "Its weight"),
        column("lambda2", _FLOAT, "λ₂ after this step"),
        column("gain", _FLOAT, "The rise of λ₂ in this step"),
    ),
    "deletions": table_schema(
        "With `remove`: one of the circuits of the largest component whose loss together does most harm",
        _REPLICATE,
        column("keep_connected", pa.bool_(), "Whether this plan must leave the component connected"),
        _STEP,
        *_ENDS,
        column("weight", _FLOAT, "The deleted circuit's weight"),
        column("lambda2", _FLOAT, "λ₂ after this step; 0 once the component is in pieces"),
        column("nodes_cut_off", _COUNT, "The nodes outside the largest piece"),
        column("lambda2_largest", _FLOAT, "λ₂ of the largest piece"),
    ),
    "cut": table_schema(
        "With `cut`: an edge of the minimum cut. The weights add up to the maximum flow",
        _REPLICATE,
        *_ENDS,
        column("weight", _FLOAT, "Its capacity, all of which the maximum flow uses"),
    ),
    "changes": table_schema(
        "With `if_deleted`, `if_added` or `if_reweighted`: an eigenvalue of the components that those changes "
        "touch, before and after them",
        _REPLICATE,
        _INDEX,
        column("before", _FLOAT, "λᵢ of the given graph"),
        column("first_order", _FLOAT, "λᵢ + Δλᵢ"),
        column("exact", _FLOAT, "λᵢ of the changed graph"),
    ),
    "vector_changes": table_schema(
        "With the same: an eigenvector's entry before and after",
        _REPLICATE,
        _INDEX,
        _NODE,
        column("before", _FLOAT, "uᵢ of the given graph"),
        column("first_order", _FLOAT, "uᵢ + Δuᵢ"),
        column("exact", _FLOAT, "uᵢ of the changed graph"),
    ),
}
