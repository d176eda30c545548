"""Finds a channel in the samples: where it lies, how wide it is, and its timing."""

from widelane.dvbt.search.schedule import Lock, Search
from widelane.dvbt.search.stretch import Reader
from widelane.dvbt.search.widths import BANDWIDTHS_HZ, Scope

__all__ = ["BANDWIDTHS_HZ", "Lock", "Reader", "Scope", "Search"]
