"""Fills a steering table from the satellites that are tracked under a clean sky."""

from collections.abc import Mapping, Sequence

import numpy as np

from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.steering.priors import is_well_measured
from widelane.gnss.steering.table import SteeringTable, repeat_period_s
from widelane.gnss.tracking.satellite import Satellite

_ENTRY_INTERVAL_S = 10.0  # a satellite moves under a tenth of a degree in this time
_MOST_WAITING = 360  # about an hour's worth, so that memory is bounded if no time is ever found


class Learner:
    """Vectors wait here until their time is known. `entries` counts those entered."""

    def __init__(self, table: SteeringTable, band: str) -> None:
        self.entries, self._band = 0, band
        self._table, self._run = table, table.new_run()
        self._waiting: list[tuple[float, dict[SatelliteId, np.ndarray]]] = []
        self._last_s: dict[SatelliteId, float] = {}

    def observe(self, time_s: float, tracked: Sequence[Satellite]) -> None:
        """Take the vectors that are due, at `time_s` from the first sample."""
        vectors = {}
        for satellite in filter(is_well_measured, tracked):
            last_s = self._last_s.get(satellite.satellite_id)
            if last_s is None or time_s - last_s >= _ENTRY_INTERVAL_S:
                self._last_s[satellite.satellite_id] = time_s
                vectors[satellite.satellite_id] = satellite.steering
        if vectors:
            self._waiting = [*self._waiting[-_MOST_WAITING:], (time_s, vectors)]

    def commit(self, origin_s: float, ephemerides: Mapping[SatelliteId, Ephemeris]) -> None:
        """Enter the waiting vectors. `origin_s` is the GPS time of the first sample."""
        for satellite, ephemeris in ephemerides.items():
            self._table.repeat_s[satellite] = repeat_period_s(ephemeris)
        for time_s, vectors in self._waiting:
            for satellite, vector in vectors.items():
                self._table.add(
                    satellite.extended_prn,
                    origin_s + time_s,
                    vector,
                    run=self._run,
                    band=self._band,
                )
            self.entries += len(vectors)
        self._waiting = []
