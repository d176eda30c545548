"""Fixes as NMEA 0183 sentences."""

import math
from datetime import timedelta
from typing import Any

from widelane.gnss.navigation.fix import Fix

_KNOTS_PER_MPS = 3600 / 1852


def nmea_sentences(fix: Fix) -> bytes:
    """GGA, RMC, GSA and GSV, each ended by CR LF.

    There is no geoid model: GGA's altitude is the ellipsoidal height and its separation is zero, so
    their sum is right.
    """
    from pynmeagps import GET, NMEAMessage

    def sentence(kind: str, fields: list[Any]) -> bytes:
        return NMEAMessage("GP", kind, GET, payload=[str(field) for field in fields]).serialize()

    utc = fix.utc + timedelta(milliseconds=5)
    time = f"{utc:%H%M%S}.{utc.microsecond // 10_000:02d}"
    place = [*_angle(fix.lat_deg, 2, "NS"), *_angle(fix.lon_deg, 3, "EW")]
    east, north, _ = fix.velocity_enu_mps
    speed = f"{math.hypot(east, north) * _KNOTS_PER_MPS:.2f}"
    course = f"{round(math.degrees(math.atan2(east, north)), 1) % 360:.1f}"
    used = [f"{o.prn:02d}" for o in fix.observations if o.used]
    dops = [f"{dop:.1f}" for dop in (fix.pdop, fix.hdop, math.sqrt(fix.pdop**2 - fix.hdop**2))]
    height = [f"{fix.height_m:.2f}", "M", "0.0", "M"]
    text = sentence("GGA", [time, *place, 1, f"{fix.satellites:02d}", dops[1], *height, "", ""])
    text += sentence("RMC", [time, "A", *place, speed, course, f"{utc:%d%m%y}", "", "", "A"])
    text += sentence("GSA", ["A", 3, *(used + [""] * 12)[:12], *dops])
    seen = [
        [f"{o.prn:02d}", f"{max(o.elevation_deg, 0):02.0f}", f"{round(o.azimuth_deg) % 360:03d}",
         f"{o.cn0_dbhz:02.0f}"]
        for o in fix.observations
    ]  # fmt: skip
    pages = math.ceil(len(seen) / 4)
    for page in range(pages):
        fields = [field for satellite in seen[4 * page : 4 * page + 4] for field in satellite]
        text += sentence("GSV", [pages, page + 1, f"{len(seen):02d}", *fields])
    return text


def _angle(degrees: float, digits: int, hemispheres: str) -> tuple[str, str]:
    whole, minutes = divmod(round(abs(degrees) * 60e5), 60 * 10**5)
    return f"{whole:0{digits}d}{minutes / 1e5:08.5f}", hemispheres[degrees < 0]
