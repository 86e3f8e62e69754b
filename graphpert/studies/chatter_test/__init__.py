"""The `chatter-test` kind: one observed graph, or a log of events."""

from graphpert.studies.chatter_test.study import ChatterTest

__all__ = ["ChatterTest"]
