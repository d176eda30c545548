"""What the GPS display shows, as read from a receiver's messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gnuradio.widelane.base.messages import Fields, Pmt
from gnuradio.widelane.gps.messages import read_record

from widelane.array.weights import check_vectors
from widelane.errors import check_range
from widelane.gnss import Calibration, JammerReport, Observation, Position


@dataclass(frozen=True)
class ShownFix:
    time_s: float
    unix_s: float
    lat_deg: float
    lon_deg: float
    height_m: float
    satellites: int
    pdop: float
    clock_bias_s: float

    @property
    def position(self) -> Position:
        return Position(self.lat_deg, self.lon_deg, self.height_m)


@dataclass(frozen=True)
class Beam:
    prn: int
    locked: bool
    cn0_dbhz: float
    element_cn0_dbhz: list[float]
    weights: np.ndarray


@dataclass(frozen=True)
class View:
    time_s: float = 0.0
    fixes: Sequence[ShownFix] = ()
    sky: Sequence[Observation] = ()
    beams: Sequence[Beam] = ()
    jammers: Sequence[JammerReport] = ()
    calibration: Calibration | None = None
    alarms: Sequence[str] = ()


def read_fix(message: Pmt) -> ShownFix:
    fix = read_record(ShownFix, Fields(message))
    check_range("unix_s", fix.unix_s, 0, 2**33)
    return fix


def read_status(message: Pmt) -> dict[str, Any]:
    """The fields of a View that a status gives."""
    status, beams, calibration = Fields(message), [], None
    for each in status.dicts("satellites"):
        levels = each.numbers("element_cn0_dbhz")
        weights = np.asarray(each.vector("weights"))
        if np.size(weights) != len(levels) or np.any(weights):
            weights = check_vectors("weights", weights, len(levels))[0]
        cn0_dbhz = check_range("cn0_dbhz", each.number("cn0_dbhz"), 0, 1000)
        beams.append(Beam(each.integer("prn"), each.flag("locked"), cn0_dbhz, levels, weights))
    if "calibration" in status and beams:
        known, count = Fields(status.raw("calibration")), len(beams[0].weights)
        calibration = Calibration(
            known.numbers("gain_db", count), known.numbers("phase_deg", count), 0
        )
    alarms = ["The converter clips: lower the gain"] * (status.number("clipped", 0.0) > 0)
    if spoofed := status.numbers("spoofed_prns"):
        alarms.append("Spoofed: PRN " + ", ".join(f"{prn:.0f}" for prn in spoofed))
    return {
        "time_s": status.number("time_s"),
        "beams": beams,
        "jammers": [read_record(JammerReport, each) for each in status.dicts("jammers")],
        "calibration": calibration,
        "alarms": alarms,
    }
