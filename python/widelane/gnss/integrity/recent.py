"""Keeps the last code periods of all channels, for the tests of the signals."""

from typing import NamedTuple

import numpy as np

from widelane.gnss.tracking.correlations import Correlations, bytes_as_records, record_bytes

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
        rows = np.concatenate([record_bytes(each.records) for each in batches])
        records = bytes_as_records(rows)
        good = np.flatnonzero((records["sample"] >= first_sample) & (records["locked"] > 0))
        prns = records["prn"][good].astype(np.uint16)  # these sort in linear time
        counts = np.bincount(prns)
        whole = np.flatnonzero(counts >= periods)
        ends = np.cumsum(counts)[whole]
        chosen = good[np.argsort(prns, kind="stable")][ends[:, None] + np.arange(-periods, 0)]
        is_unbroken = np.diff(records["period"][chosen[:, [0, -1]]])[:, 0] == periods - 1
        chosen = chosen[is_unbroken]
        if not len(chosen):
            return None
        return Stretches(
            whole[is_unbroken].tolist(),
            bytes_as_records(rows.take(chosen.ravel(), axis=0)).reshape(chosen.shape),
            np.concatenate([each.elements for each in batches]).take(chosen, axis=0),
        )

    def _first_sample(self, periods: int) -> float:
        return self._batches[-1].end_sample - (periods + 2) * self._period_samples
