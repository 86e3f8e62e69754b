"""The `chatter-power` kind."""

from graphpert.studies.chatter_power.study import ChatterPower

__all__ = ["ChatterPower"]
