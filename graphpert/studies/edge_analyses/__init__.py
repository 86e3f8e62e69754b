"""The optional analyses of `edge-scores`: betweenness, clusters, cuts, and edges to add or delete.

Each is a step that gives result tables, so asking for one later leaves the scored edges as they are.
"""

from graphpert.studies.edge_analyses.answer import extend_answer, figures
from graphpert.studies.edge_analyses.stages import AnalysisParams, check, results, steps
from graphpert.studies.edge_analyses.tables import RESULTS

__all__ = ["RESULTS", "AnalysisParams", "check", "extend_answer", "figures", "results", "steps"]
