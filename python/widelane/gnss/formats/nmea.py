"""Fixes as NMEA 0183 sentences."""

import math
from datetime import timedelta
from functools import cache
from statistics import fmean
from typing import Any

from widelane.gnss.navigation.fix import Fix, Observation

_TALKER = "GP"  # a GPS receiver
_KNOTS_PER_MPS = 3600 / 1852
_STEPS_PER_MINUTE = 10**5  # of an angle: five decimals, or 2 cm
_HALF_A_HUNDREDTH = timedelta(milliseconds=5)  # rounds a time that is then cut to two decimals

# What the standard's fields hold.
_GGA_NO_FIX, _GGA_GPS_FIX = 0, 1
_RMC_VOID, _RMC_NOT_VALID = "V", "N"
_RMC_VALID, _RMC_AUTONOMOUS = "A", "A"
_GSA_AUTOMATIC, _GSA_NO_FIX, _GSA_3D_FIX = "A", 1, 3
_GSA_SATELLITES = 12
_GSV_SATELLITES = 4  # in each sentence


def nmea_sentences(fix: Fix) -> bytes:
    """The sentences GGA, RMC, GSA, GSV and GST, each ended by CR LF, for maps and for gpsd.

    There is no geoid model: GGA's altitude is the ellipsoidal height and its separation is zero, so
    their sum is right.

    Args:
        fix: The fix that they report.
    """
    utc = fix.utc + _HALF_A_HUNDREDTH
    time = f"{utc:%H%M%S}.{utc.microsecond // 10_000:02d}"
    latitude = [_angle(fix.lat_deg, digits=2), "S" if fix.lat_deg < 0 else "N"]
    longitude = [_angle(fix.lon_deg, digits=3), "W" if fix.lon_deg < 0 else "E"]
    place = latitude + longitude
    text = _gga(fix, time, place) + _rmc(fix, time, place, f"{utc:%d%m%y}")
    return text + _gsa(fix) + _gsv(fix) + _gst(fix, time)


@cache
def void_sentences() -> bytes:
    """GGA, RMC and GSA that say that there is no fix. They give no time, as none can be trusted."""
    gga = [*[""] * 5, _GGA_NO_FIX, "00", *[""] * 7]
    rmc = ["", _RMC_VOID, *[""] * 9, _RMC_NOT_VALID]
    gsa = [_GSA_AUTOMATIC, _GSA_NO_FIX, *[""] * (_GSA_SATELLITES + 3)]
    return _sentence("GGA", gga) + _sentence("RMC", rmc) + _sentence("GSA", gsa)


def _gga(fix: Fix, time: str, place: list[str]) -> bytes:
    """The position."""
    quality = [_GGA_GPS_FIX, f"{fix.satellites:02d}", f"{fix.hdop:.1f}"]
    altitude, geoid_separation = [f"{fix.height_m:.2f}", "M"], ["0.0", "M"]
    no_corrections = ["", ""]
    return _sentence("GGA", [time, *place, *quality, *altitude, *geoid_separation, *no_corrections])


def _rmc(fix: Fix, time: str, place: list[str], date: str) -> bytes:
    """The position, the motion over the ground, and the date."""
    east_mps, north_mps, _ = fix.velocity_enu_mps
    speed_knots = math.hypot(east_mps, north_mps) * _KNOTS_PER_MPS
    course_deg = round(math.degrees(math.atan2(east_mps, north_mps)), 1) % 360
    motion = [f"{speed_knots:.2f}", f"{course_deg:.1f}"]
    no_variation = ["", ""]
    fields = [time, _RMC_VALID, *place, *motion, date, *no_variation, _RMC_AUTONOMOUS]
    return _sentence("RMC", fields)


def _gsa(fix: Fix) -> bytes:
    """The satellites that were used, and the dilutions of precision."""
    used = [f"{each.prn:02d}" for each in fix.observations if each.used][:_GSA_SATELLITES]
    unfilled = [""] * (_GSA_SATELLITES - len(used))
    vdop = math.sqrt(fix.pdop**2 - fix.hdop**2)
    dops = [f"{dop:.1f}" for dop in (fix.pdop, fix.hdop, vdop)]
    return _sentence("GSA", [_GSA_AUTOMATIC, _GSA_3D_FIX, *used, *unfilled, *dops])


def _gst(fix: Fix, time: str) -> bytes:
    """The deviations of the errors. The ellipse's axes are left out."""
    residuals_m = [each.residual_m for each in fix.observations if each.used]
    rms_m = math.sqrt(fmean(each**2 for each in residuals_m)) if residuals_m else math.nan
    east, north, up, rms = (
        f"{m:.2f}" if math.isfinite(m) else "" for m in (*fix.sigma_enu_m, rms_m)
    )
    return _sentence("GST", [time, rms, "", "", "", north, east, up])


def _gsv(fix: Fix) -> bytes:
    """The satellites in view, in as many sentences as they need."""
    seen = fix.observations
    pages = [seen[i : i + _GSV_SATELLITES] for i in range(0, len(seen), _GSV_SATELLITES)]
    text = b""
    for number, page in enumerate(pages, 1):
        fields = [field for satellite in page for field in _gsv_fields(satellite)]
        text += _sentence("GSV", [len(pages), number, f"{len(seen):02d}", *fields])
    return text


def _gsv_fields(satellite: Observation) -> list[str]:
    return [
        f"{satellite.prn:02d}",
        f"{max(satellite.elevation_deg, 0):02.0f}",
        f"{round(satellite.azimuth_deg) % 360:03d}",
        f"{satellite.cn0_dbhz:02.0f}",
    ]


def _sentence(kind: str, fields: list[Any]) -> bytes:
    from pynmeagps import GET, NMEAMessage

    return NMEAMessage(_TALKER, kind, GET, payload=[str(field) for field in fields]).serialize()


def _angle(angle_deg: float, *, digits: int) -> str:
    """Whole degrees, and then minutes. It is rounded first, so that 60 minutes never appear."""
    steps_per_degree = 60 * _STEPS_PER_MINUTE
    degrees, steps = divmod(round(abs(angle_deg) * steps_per_degree), steps_per_degree)
    return f"{degrees:0{digits}d}{steps / _STEPS_PER_MINUTE:08.5f}"
