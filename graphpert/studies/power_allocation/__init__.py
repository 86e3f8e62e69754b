"""The `power-allocation` kind."""

from graphpert.studies.power_allocation.study import PowerAllocation

__all__ = ["PowerAllocation"]
