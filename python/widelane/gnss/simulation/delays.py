"""The satellites' delays at any sample, without tracing their paths for each one.

The paths are traced at the start, the middle and the end of each second, and a parabola is put
through the three delays.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from widelane.gnss.orbits.time import gps_seconds
from widelane.gnss.simulation.sky import Sky

_START_MIDDLE_END_S = np.array([0, 0.5, 1])


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """The satellites during some consecutive code periods, as the receiver's clock sees them.

    Attributes:
        code_s: The code's delay [period, satellite], at each period's start.
        code_rate: Its mean rate over that period, in seconds a second.
        carrier_s: The carrier's delay, likewise.
        carrier_rate: Its mean rate.
        azimuth_deg: [satellite], at the mean of those starts.
        elevation_deg: [satellite], likewise.
    """

    code_s: np.ndarray
    code_rate: np.ndarray
    carrier_s: np.ndarray
    carrier_rate: np.ndarray
    azimuth_deg: np.ndarray
    elevation_deg: np.ndarray


class _Parabola(NamedTuple):
    """Each satellite's delay, against the time into one second."""

    constant: np.ndarray
    linear: np.ndarray
    square: np.ndarray

    @classmethod
    def through(cls, delays_s: np.ndarray) -> "_Parabola":
        start, middle, end = delays_s
        return cls(start, 4 * middle - 3 * start - end, 2 * (start + end) - 4 * middle)

    def at(self, time_s: np.ndarray) -> np.ndarray:
        return self.constant + time_s * (self.linear + time_s * self.square)

    def mean_rate(self, time_s: np.ndarray, duration_s: float) -> np.ndarray:
        return self.linear + (2 * time_s + duration_s) * self.square


class _Second(NamedTuple):
    """One second of the recording. The angles are [start middle end, satellite]."""

    code: _Parabola
    carrier: _Parabola
    azimuth_deg: np.ndarray
    elevation_deg: np.ndarray


class Delays:
    """The delays against the recording's time, which runs fast by `clock_drift`.

    The first sample comes `fraction_s` after the whole GPS second `origin_s`. The two are kept
    apart, as a float of their sum would be good to only a quarter of a microsecond.
    """

    def __init__(self, sky: Sky, start: datetime, clock_drift: float) -> None:
        self.origin_s = int(gps_seconds(start.replace(microsecond=0)))
        self.fraction_s = start.microsecond / 1e6
        self._sky, self._clock_drift = sky, clock_drift
        self._second = lru_cache(2)(self._trace_second)

    def at(self, time_s: np.ndarray) -> Geometry:
        """For the code periods that start at these times, which span much less than a second."""
        number = int(time_s[0])
        second, period_s = self._second(number), self._sky.signal.period_s
        within_s = (time_s - number)[:, None]

        def at_mean_time(angles_deg: np.ndarray) -> np.ndarray:
            start, _, end = angles_deg
            return start + within_s.mean() * (end - start)

        return Geometry(
            code_s=second.code.at(within_s),
            code_rate=second.code.mean_rate(within_s, period_s),
            carrier_s=second.carrier.at(within_s),
            carrier_rate=second.carrier.mean_rate(within_s, period_s),
            azimuth_deg=at_mean_time(second.azimuth_deg) % 360,
            elevation_deg=at_mean_time(second.elevation_deg),
        )

    def _trace_second(self, number: int) -> _Second:
        time_s = number + _START_MIDDLE_END_S
        # What the receiver's clock has gained on GPS time looks to it like more delay.
        gained_s = time_s * self._clock_drift / (1 + self._clock_drift)
        paths = self._sky.paths(self.origin_s + (self.fraction_s + time_s - gained_s))
        return _Second(
            code=_Parabola.through(paths.code_s + gained_s[:, None]),
            carrier=_Parabola.through(paths.carrier_s + gained_s[:, None]),
            azimuth_deg=np.degrees(np.unwrap(paths.azimuth, axis=0)),
            elevation_deg=np.degrees(paths.elevation),
        )
