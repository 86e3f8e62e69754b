"""Random failures: simulated, and predicted at first order."""

from graphpert.perturbation.failures.simulation import predict_failures, simulate_failures

__all__ = ["predict_failures", "simulate_failures"]
