"""The `edge-failures` kind: what random failures do to a network, beside what first order predicts."""

from graphpert.studies.edge_failures.study import EdgeFailures

__all__ = ["EdgeFailures"]
