"""`signal-recovery`: filtering, recovery, tracking and clustering on a graph whose links may fail."""

from graphpert.studies.signal_recovery.study import SignalRecovery

__all__ = ["SignalRecovery"]
