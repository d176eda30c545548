"""The satellites' delays at any sample, without tracing their paths for each one.

The paths are traced at the start, the middle and the end of each second, and a parabola is put
through the three delays. What a parabola cannot follow is added for each segment: the clock's
wander, and the array's departure from the parabola through its own three positions.
"""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from widelane.array.geometry import arrival_delays_s
from widelane.earth.position import Position
from widelane.gnss.orbits.time import gps_seconds
from widelane.gnss.simulation.motion.platform import Platform
from widelane.gnss.simulation.sky import Displacement, Sky

_START_MIDDLE_END_S = np.array([0, 0.5, 1])


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """The satellites during some consecutive segments, as the receiver's clock sees them.

    Attributes:
        code_s: The code's delay [segment, satellite], at each segment's start.
        code_rate: Its mean rate over that segment, in seconds a second.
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
    """Each satellite's delay, or each coordinate of the array, against the time into one second."""

    constant: np.ndarray
    linear: np.ndarray
    square: np.ndarray

    @classmethod
    def through(cls, values: np.ndarray) -> "_Parabola":
        start, middle, end = values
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
    """The delays against the recording's time, which is that of the platform's clock.

    The first sample comes `fraction_s` after the whole GPS second `origin_s`. The two are kept
    apart, as a float of their sum would be good to only a quarter of a microsecond.
    """

    def __init__(
        self,
        sky: Sky,
        start: datetime,
        platform: Platform,
        displacement: Displacement | None = None,
    ) -> None:
        self.origin_s = int(gps_seconds(start.replace(microsecond=0)))
        self.fraction_s = start.microsecond / 1e6
        self._sky, self._platform, self._displacement = sky, platform, displacement
        self._second = lru_cache(2)(self._trace_second)

    def at(self, time_s: np.ndarray, segment_s: float) -> Geometry:
        """For the segments that start at these times, which span much less than a second."""
        number = math.floor(time_s[0])
        second = self._second(number)
        within_s = (time_s - number)[:, None]

        def at_mean_time(angles_deg: np.ndarray) -> np.ndarray:
            start, _, end = angles_deg
            return start + within_s.mean() * (end - start)

        edges_s = np.append(time_s, time_s[-1] + segment_s)
        rough_s = self._platform.clock.wander_s(edges_s)[:, None] + self._swerve_s(number, edges_s)
        rough_rate = np.diff(rough_s, axis=0) / segment_s
        return Geometry(
            code_s=second.code.at(within_s) + rough_s[:-1],
            code_rate=second.code.mean_rate(within_s, segment_s) + rough_rate,
            carrier_s=second.carrier.at(within_s) + rough_s[:-1],
            carrier_rate=second.carrier.mean_rate(within_s, segment_s) + rough_rate,
            azimuth_deg=at_mean_time(second.azimuth_deg) % 360,
            elevation_deg=at_mean_time(second.elevation_deg),
        )

    def _swerve_s(self, number: int, time_s: np.ndarray) -> np.ndarray | float:
        """The delays [time, satellite] that come of the array's leaving that second's parabola."""
        trajectory, second = self._platform.trajectory, self._second(number)
        if trajectory is None:
            return 0.0
        knots_m = trajectory.ecef_m(self._platform.true_time_s(number + _START_MIDDLE_END_S))
        expected_m = _Parabola.through(knots_m - knots_m[1]).at((time_s - number)[:, None])
        off_m = trajectory.ecef_m(self._platform.true_time_s(time_s)) - knots_m[1] - expected_m
        off_enu_m = off_m @ Position.from_ecef(knots_m[1]).enu_axes().T
        return arrival_delays_s(off_enu_m, second.azimuth_deg[1], second.elevation_deg[1]).T

    def _trace_second(self, number: int) -> _Second:
        time_s = number + _START_MIDDLE_END_S
        # What the receiver's clock has gained on GPS time looks to it like more delay.
        gained_s = self._platform.clock.gained_s(time_s)
        paths = self._sky.paths(
            self.origin_s + (self.fraction_s + time_s - gained_s), self._displacement
        )
        return _Second(
            code=_Parabola.through(paths.code_s + gained_s[:, None]),
            carrier=_Parabola.through(paths.carrier_s + gained_s[:, None]),
            azimuth_deg=np.degrees(np.unwrap(paths.azimuth, axis=0)),
            elevation_deg=np.degrees(paths.elevation),
        )
