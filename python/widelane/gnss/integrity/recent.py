"""Keeps the last code periods of all channels, for the tests of the signals."""

from typing import NamedTuple

import numpy as np

import _widelane
from widelane.gnss.tracking.correlations import Correlations

MOST_PERIODS = 480  # so many lie between any two looks


class Stretches(NamedTuple):
    """The same number of periods of each of some channels."""

    prns: list[int]
    records: np.ndarray  # [channel, period]
    elements: np.ndarray  # [channel, period, element, lag]


class Recent:
    """What it gives depends on the samples alone, and not on how they were cut into batches."""

    def __init__(self, period_samples: float) -> None:
        self._period_samples = period_samples
        self._batches: list[Correlations] = []

    def add(self, batch: Correlations) -> None:
        self._batches.append(batch)
        while self._batches[0].end_sample < self._first_sample(MOST_PERIODS):
            del self._batches[0]

    def last(self, periods: int, *, of_twins: bool = False) -> Stretches | None:
        """Of the channels that have been locked for the last so many periods, if any have."""
        if not self._batches:
            return None
        first_sample = self._first_sample(periods)
        batches = [each for each in self._batches if each.end_sample >= first_sample]
        if of_twins:
            batches = [each.twins for each in batches if each.twins]
        if not batches:
            return None
        records, elements = _widelane.gnss.last_periods(
            [each.records for each in batches],
            [each.elements for each in batches],
            first_sample,
            periods,
        )
        if not len(records):
            return None
        records = records.reshape(-1, periods)
        prns = records["prn"][:, 0].tolist()
        return Stretches(prns, records, elements.reshape(*records.shape, *elements.shape[1:]))

    def _first_sample(self, periods: int) -> float:
        return self._batches[-1].end_sample - (periods + 2) * self._period_samples
