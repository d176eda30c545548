"""Fixes as NMEA 0183 sentences."""

import math
from datetime import timedelta
from functools import cache
from statistics import fmean
from typing import Any

from widelane.earth.geoid import geoid_height_m
from widelane.gnss.navigation.fix import Fix, Observation
from widelane.gnss.signals.identity import System

_TALKERS = {System.GPS: "GP", System.GALILEO: "GA", System.BEIDOU: "GB", System.QZSS: "GQ"}
_MIXED_TALKER = "GN"
# NMEA 4.11's numbers. They are sent unless there is GPS on one band alone, as older readers expect.
_SYSTEM_IDS = {System.GPS: 1, System.GALILEO: 3, System.BEIDOU: 4, System.QZSS: 5}
_SIGNAL_IDS = {"l1ca": 1, "l5": 8, "e1": 7, "e5a": 1, "b1c": 3}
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

    GGA's altitude is above sea level. With its separation it adds up to the fix's height.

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
    return b"".join(
        _sentence(_TALKERS[System.GPS], *each)
        for each in (("GGA", gga), ("RMC", rmc), ("GSA", gsa))
    )


def _talker(fix: Fix) -> str:
    return _TALKERS[System(*fix.systems)] if len(fix.systems) == 1 else _MIXED_TALKER


def _has_ids(fix: Fix) -> bool:
    kinds = {(each.system, each.signal) for each in fix.observations}
    return len(kinds) > 1 or any(system != System.GPS for system, _ in kinds)


def _gga(fix: Fix, time: str, place: list[str]) -> bytes:
    """The position."""
    quality = [_GGA_GPS_FIX, f"{fix.satellites:02d}", f"{fix.hdop:.1f}"]
    geoid_m = round(geoid_height_m(fix.lat_deg, fix.lon_deg), 1)
    altitude, geoid_separation = [f"{fix.height_m - geoid_m:.2f}", "M"], [f"{geoid_m:.1f}", "M"]
    no_corrections = ["", ""]
    return _sentence(
        _talker(fix), "GGA", [time, *place, *quality, *altitude, *geoid_separation, *no_corrections]
    )


def _rmc(fix: Fix, time: str, place: list[str], date: str) -> bytes:
    """The position, the motion over the ground, and the date."""
    east_mps, north_mps, _ = fix.velocity_enu_mps
    speed_knots = math.hypot(east_mps, north_mps) * _KNOTS_PER_MPS
    course_deg = round(math.degrees(math.atan2(east_mps, north_mps)), 1) % 360
    motion = [f"{speed_knots:.2f}", f"{course_deg:.1f}"]
    no_variation = ["", ""]
    fields = [time, _RMC_VALID, *place, *motion, date, *no_variation, _RMC_AUTONOMOUS]
    return _sentence(_talker(fix), "RMC", fields)


def _gsa(fix: Fix) -> bytes:
    """For each system, the satellites that were used, and the dilutions of precision of all."""
    used = dict.fromkeys(each.satellite_id for each in fix.observations if each.used)
    vdop = math.sqrt(fix.pdop**2 - fix.hdop**2)
    dops, text = [f"{dop:.1f}" for dop in (fix.pdop, fix.hdop, vdop)], b""
    for system, system_id in _SYSTEM_IDS.items():
        own = [f"{each.short_number:02d}" for each in used if each.system == system]
        if own:
            fields = [
                _GSA_AUTOMATIC,
                _GSA_3D_FIX,
                *(own + [""] * _GSA_SATELLITES)[:_GSA_SATELLITES],
            ]
            ids = [system_id] if _has_ids(fix) else []
            text += _sentence(_talker(fix), "GSA", [*fields, *dops, *ids])
    return text


def _gst(fix: Fix, time: str) -> bytes:
    """The deviations of the errors. The ellipse's axes are left out."""
    residuals_m = [each.residual_m for each in fix.observations if each.used]
    rms_m = math.sqrt(fmean(each**2 for each in residuals_m)) if residuals_m else math.nan
    east, north, up, rms = (
        f"{m:.2f}" if math.isfinite(m) else "" for m in (*fix.sigma_enu_m, rms_m)
    )
    return _sentence(_talker(fix), "GST", [time, rms, "", "", "", north, east, up])


def _gsv(fix: Fix) -> bytes:
    """For each system and signal, the satellites in view, in as many sentences as they need."""
    groups: dict[tuple[System, str], list[Observation]] = {}
    for each in fix.observations:
        if math.isfinite(each.elevation_deg):
            groups.setdefault((each.system, each.signal), []).append(each)
    text, has_ids = b"", _has_ids(fix)
    for (system, signal), seen in groups.items():
        pages = [seen[i : i + _GSV_SATELLITES] for i in range(0, len(seen), _GSV_SATELLITES)]
        for number, page in enumerate(pages, 1):
            fields = [field for satellite in page for field in _gsv_fields(satellite)]
            ids = [_SIGNAL_IDS[signal]] if has_ids else []
            text += _sentence(
                _TALKERS[system], "GSV", [len(pages), number, f"{len(seen):02d}", *fields, *ids]
            )
    return text


def _gsv_fields(satellite: Observation) -> list[str]:
    return [
        f"{satellite.satellite_id.short_number:02d}",
        f"{max(satellite.elevation_deg, 0):02.0f}",
        f"{round(satellite.azimuth_deg) % 360:03d}",
        f"{satellite.cn0_dbhz:02.0f}",
    ]


def _sentence(talker: str, kind: str, fields: list[Any]) -> bytes:
    from pynmeagps import GET, NMEAMessage

    return NMEAMessage(talker, kind, GET, payload=[str(field) for field in fields]).serialize()


def _angle(angle_deg: float, *, digits: int) -> str:
    """Whole degrees, and then minutes. It is rounded first, so that 60 minutes never appear."""
    steps_per_degree = 60 * _STEPS_PER_MINUTE
    degrees, steps = divmod(round(abs(angle_deg) * steps_per_degree), steps_per_degree)
    return f"{degrees:0{digits}d}{steps / _STEPS_PER_MINUTE:08.5f}"
