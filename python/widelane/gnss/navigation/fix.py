"""What the navigator puts out."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from widelane.gnss.formats.rinex_reader import NavigationFile
from widelane.gnss.orbits.earth import Position


@dataclass(frozen=True)
class Observation:
    """One satellite at a fix. Carrier phase grows with range, as in RINEX.

    The phase is unbroken for the last `lock_s`, and ambiguous by half cycles until
    `half_cycle_resolved`.
    """

    prn: int
    pseudorange_m: float
    doppler_hz: float
    carrier_cycles: float
    cn0_dbhz: float
    lock_s: float
    half_cycle_resolved: bool
    azimuth_deg: float
    elevation_deg: float
    residual_m: float
    used: bool


@dataclass(frozen=True)
class Fix:
    """The solution `time_s` into the recording; docs/gps.md defines the fields.

    The observations are against a clock that reads `epoch_ms` from the GPS epoch: the radio's,
    stepped by whole milliseconds to stay near GPS time. `navigation` is what their satellites have
    sent, or the assistance has given, that no earlier fix carried.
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

    @property
    def position(self) -> Position:
        return Position(self.lat_deg, self.lon_deg, self.height_m)


def solution_fields(fix: Fix) -> dict[str, Any]:
    """The fix without its measurements."""
    measured = ("observations", "epoch_ms", "navigation")
    return {name: value for name, value in vars(fix).items() if name not in measured}
