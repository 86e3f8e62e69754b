"""The `local-clustering` kind: the cluster around each seed node, and how well it recovers a known class."""

from graphpert.studies.local_clustering.study import LocalClustering

__all__ = ["LocalClustering"]
