"""Sharing transmit power among fading links, so that the network loses little of λ₂."""

from graphpert.perturbation.allocation.api import allocate_power, compare_allocations

__all__ = ["allocate_power", "compare_allocations"]
