"""The `edge-scores` kind: which links matter most?"""

from graphpert.studies.edge_scores.study import EdgeScores

__all__ = ["EdgeScores"]
