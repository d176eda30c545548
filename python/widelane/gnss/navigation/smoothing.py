"""Smooths pseudoranges with the carrier, whose changes are a hundred times less noisy."""

from typing import NamedTuple

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.navigation.epoch import Measurement
from widelane.gnss.signals.identity import SatelliteId

# The ionosphere moves code and carrier apart by some millimetres a second, and smoothing lags by
# twice that over its time.
_TIME_S = 30.0
_FIRST_WORTH_S = 1.0  # one range has been averaged for about this long by the code loop
_LARGEST_STEP_M = 30.0  # beyond this the code has jumped, and the average starts again


class _Average(NamedTuple):
    offset_m: float  # the smoothed range less the carrier's
    worth_s: float


class Smoother:
    """A Hatch filter for each satellite.

    Whatever moves all codes against their carriers alike is followed at once. That is a step of the
    receiver's clock, or a tuner that is not locked exactly to the sample clock.
    """

    def __init__(self, carrier_hz: float) -> None:
        self._wavelength_m = LIGHT_MPS / carrier_hz
        self._averages: dict[SatelliteId, _Average] = {}
        self._time_s = 0.0

    def smooth(
        self, measurements: dict[SatelliteId, Measurement], time_s: float, clock_ms: int
    ) -> list[float]:
        """The pseudoranges of an epoch's measurements, in their order."""
        since_s, self._time_s = time_s - self._time_s, time_s
        carriers_m, offsets_m, steps_m = {}, {}, {}
        for satellite, measurement in measurements.items():
            reading = measurement.reading
            carriers_m[satellite] = -reading.carrier_cycles * self._wavelength_m
            offsets_m[satellite] = measurement.pseudorange_m(clock_ms) - carriers_m[satellite]
            if satellite in self._averages and reading.lock_s > since_s:
                steps_m[satellite] = offsets_m[satellite] - self._averages[satellite].offset_m

        middle_m = float(np.median(list(steps_m.values()))) if steps_m else 0.0
        steps_m = {key: m for key, m in steps_m.items() if abs(m - middle_m) < _LARGEST_STEP_M}
        weights = [10 ** (measurements[each].reading.cn0_dbhz / 10) for each in steps_m]
        common_m = float(np.average(list(steps_m.values()), weights=weights)) if steps_m else 0.0

        averages = {key: _Average(offset_m, _FIRST_WORTH_S) for key, offset_m in offsets_m.items()}
        for satellite, step_m in steps_m.items():
            worth_s = min(self._averages[satellite].worth_s + since_s, _TIME_S)
            noise_m = (step_m - common_m) * max(1 - since_s / worth_s, 0)
            averages[satellite] = _Average(offsets_m[satellite] - noise_m, worth_s)
        self._averages = averages
        return [carriers_m[each] + averages[each].offset_m for each in measurements]
