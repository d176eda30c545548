"""What the navigator puts out."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np

from widelane.earth.position import Position
from widelane.gnss.integrity.reasons import Reason
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.signals.identity import OfSatellite, System


@dataclass(frozen=True)
class Observation(OfSatellite):
    """What was measured of one satellite's signal at an epoch.

    Without a fix it is not `used`, and its direction and residual are NaN.

    Attributes:
        prn: The satellite's number.
        pseudorange_m: Against the clock of `epoch_ms`.
        doppler_hz: Positive for a satellite that approaches.
        carrier_cycles: The carrier's phase, which grows with range, as in RINEX.
        cn0_dbhz: In the satellite's beam.
        lock_s: For how long that phase has been unbroken; 0 while it is not followed.
        half_cycle_resolved: False while the phase may be half a cycle off.
        azimuth_deg: Clockwise from north.
        elevation_deg: Above the horizon.
        residual_m: The pseudorange less the one that the fix predicts.
        used: False if it was under the mask, or was dropped as an outlier.
        system: The satellite's system.
        signal: The signal's name.
    """

    prn: int
    pseudorange_m: float
    doppler_hz: float
    carrier_cycles: float
    cn0_dbhz: float
    lock_s: float
    half_cycle_resolved: bool
    azimuth_deg: float = math.nan
    elevation_deg: float = math.nan
    residual_m: float = math.nan
    used: bool = False
    system: System = System.GPS
    signal: str = "l1ca"


@dataclass(frozen=True)
class Observed:
    """What was measured at an epoch for which a fix was due, and there was none.

    Attributes:
        time_s: Seconds into the recording, counting its gaps.
        observations: One for each signal whose time of transmission is known.
        epoch_ms: As in a Fix, but until there has been one it may be 30 ms from GPS time.
        navigation: As in a Fix.
    """

    time_s: float
    observations: list[Observation]
    epoch_ms: int
    navigation: NavigationFile | None = None


@dataclass(frozen=True)
class NoFix:
    """An epoch for which a fix was due, and there was none that could be trusted.

    Attributes:
        time_s: Seconds into the recording, counting its gaps.
        reason: Why not.
    """

    time_s: float
    reason: Reason


@dataclass(frozen=True)
class Fix:
    """The receiver's position, velocity and time at one sample.

    Attributes:
        time_s: Seconds into the recording, counting its gaps.
        lat_deg: WGS 84 latitude.
        lon_deg: WGS 84 longitude.
        height_m: Above the ellipsoid.
        velocity_enu_mps: East, north and up.
        satellites: How many were used.
        gps_week: The GPS week of that sample.
        tow_s: Its time of week.
        utc: The same moment in UTC.
        clock_bias_s: The recording's time less GPS time.
        clock_drift: The rate of that bias, in seconds a second.
        hdop: The horizontal dilution of precision.
        pdop: The same in three dimensions.
        ionosphere_corrected: False while the night-time delay stands in for the broadcast
            model, or for what two bands measure.
        observations: One for each signal that was measured, used or not.
        epoch_ms: What the observations' clock reads, from the GPS epoch. It is the radio's, stepped
            by whole milliseconds to stay near GPS time.
        navigation: What their satellites have sent, or the assistance has given, that no earlier
            fix carried.
        integrity: "checked", or "unchecked" if no satellite was spare, so that a fault could hide.
        sigma_enu_m: The deviations of the errors east, north and up.
        protection_m: Bounds on the horizontal and the vertical error, or None if it is unchecked.
        velocity_sigma_mps: The deviation of the velocity's error, in three dimensions.
        systems: How many satellites of each system were used.
        date_is_guess: Whether the date may be off by a multiple of 1,024 weeks.
    """

    time_s: float
    lat_deg: float
    lon_deg: float
    height_m: float
    velocity_enu_mps: list[float]
    satellites: int
    gps_week: int
    tow_s: float
    utc: datetime
    clock_bias_s: float
    clock_drift: float
    hdop: float
    pdop: float
    ionosphere_corrected: bool
    observations: list[Observation]
    epoch_ms: int
    navigation: NavigationFile | None = None
    integrity: str = "unchecked"
    sigma_enu_m: list[float] = field(default_factory=lambda: [math.nan] * 3)
    protection_m: list[float] | None = None
    velocity_sigma_mps: float = math.nan
    systems: dict[str, int] = field(default_factory=dict)
    date_is_guess: bool = False

    @property
    def position(self) -> Position:
        """The latitude, longitude and height together."""
        return Position(self.lat_deg, self.lon_deg, self.height_m)


def quality_fields(
    observations: list[Observation], covariance_m2: np.ndarray, protection_m: list[float] | None
) -> dict[str, Any]:
    """A Fix's arguments that say how good it is. The covariance starts with east, north and up."""
    used = dict.fromkeys(each.satellite_id for each in observations if each.used)
    return {
        "satellites": len(used),
        "systems": dict(Counter(each.system.value for each in used)),
        "integrity": "unchecked" if protection_m is None else "checked",
        "sigma_enu_m": np.sqrt(covariance_m2.diagonal()[:3]).tolist(),
        "protection_m": protection_m,
    }


def solution_fields(fix: Fix) -> dict[str, Any]:
    """The fix without its measurements."""
    measured = ("observations", "epoch_ms", "navigation")
    return {name: value for name, value in vars(fix).items() if name not in measured}
