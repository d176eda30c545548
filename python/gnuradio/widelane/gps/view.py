"""What the GPS display shows, as read from a receiver's messages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from gnuradio.widelane.base.messages import Fields, Pmt
from gnuradio.widelane.gps.messages import check_unix_s, read_record

from widelane.array.weights import check_vectors
from widelane.errors import check_choice, check_range
from widelane.gnss import Calibration, JammerReport, Observation, Position, Reason, SpooferReport
from widelane.gnss.signals.catalogue import SIGNALS
from widelane.gnss.signals.identity import SatelliteId, System, check_prn

_KEPT_FIXES = 600  # ten minutes, at one a second
_HIGHEST_CN0_DBHZ = 1000  # far above any real value, so that only a damaged message exceeds it


@dataclass(frozen=True)
class ShownFix:
    """The keys of a `fix` message that the display uses."""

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
    """What the display uses of one satellite in a `status` message."""

    satellite: SatelliteId
    carrier_hz: float
    locked: bool
    cn0_dbhz: float
    element_cn0_dbhz: list[float]
    weights: np.ndarray


@dataclass(frozen=True)
class View:
    """Everything that is drawn. It is replaced, never changed, as the GUI may be drawing it.

    Attributes:
        time_s: The time of the last status, from the first sample.
        fixes: The latest fixes, oldest first.
        sky: The satellites of the last `observations` message, with their directions.
        beams: The satellites of the last status.
        jammers: The jammers of the last status.
        spoofers: Likewise.
        protection_m: The horizontal and vertical levels of the last fix, if it was checked.
        calibration: The channels' gains and phases, once the receiver has found them.
        alarms: Lines of text about clipping and withheld fixes.
    """

    time_s: float = 0.0
    fixes: Sequence[ShownFix] = ()
    sky: Sequence[Observation] = ()
    beams: Sequence[Beam] = ()
    jammers: Sequence[JammerReport] = ()
    spoofers: Sequence[SpooferReport] = ()
    protection_m: Sequence[float] | None = None
    calibration: Calibration | None = None
    alarms: Sequence[str] = ()


def with_fix(view: View, message: Pmt) -> View:
    """The view after a `fix` message."""
    fields = Fields(message)
    fix = read_record(ShownFix, fields)
    protection_m = fields.numbers("protection_m", 2) if "protection_m" in fields else None
    check_unix_s(fix.unix_s)
    return replace(view, fixes=(*view.fixes, fix)[-_KEPT_FIXES:], protection_m=protection_m)


def with_status(view: View, message: Pmt) -> View:
    """The view after a `status` message."""
    status = Fields(message)
    beams = [_read_beam(satellite) for satellite in status.dicts("satellites")]
    calibration = None
    if "calibration" in status and beams:
        calibration = _read_calibration(Fields(status.raw("calibration")), len(beams[0].weights))
    return replace(
        view,
        time_s=status.number("time_s"),
        beams=beams,
        jammers=[read_record(JammerReport, jammer) for jammer in status.dicts("jammers")],
        spoofers=list(map(_read_spoofer, status.dicts("spoofers"))) if "spoofers" in status else [],
        calibration=calibration,
        alarms=_read_alarms(status),
    )


def _read_beam(satellite: Fields) -> Beam:
    element_cn0_dbhz = satellite.numbers("element_cn0_dbhz")
    elements = len(element_cn0_dbhz)
    weights = np.asarray(satellite.vector("weights"))
    has_no_weights_yet = np.size(weights) == elements and not np.any(weights)
    if not has_no_weights_yet:
        weights = check_vectors("weights", weights, elements)[0]
    system = System(check_choice("system", satellite.text("system", "G"), [*System]))
    return Beam(
        satellite=SatelliteId(system, check_prn(satellite.integer("prn"), system)),
        carrier_hz=SIGNALS[
            check_choice("signal", satellite.text("signal", "l1ca"), SIGNALS)
        ].carrier_hz,
        locked=satellite.flag("locked"),
        cn0_dbhz=check_range("cn0_dbhz", satellite.number("cn0_dbhz"), 0, _HIGHEST_CN0_DBHZ),
        element_cn0_dbhz=element_cn0_dbhz,
        weights=weights,
    )


def _read_spoofer(spoofer: Fields) -> SpooferReport:
    is_located = "azimuth_deg" in spoofer
    return SpooferReport(
        prns=[round(prn) for prn in spoofer.numbers("prns")],
        sign=spoofer.text("sign"),
        nulled=spoofer.flag("nulled"),
        azimuth_deg=check_range("azimuth_deg", spoofer.number("azimuth_deg"), 0, 360)
        if is_located
        else None,
        elevation_deg=check_range("elevation_deg", spoofer.number("elevation_deg"), -90, 90)
        if is_located
        else None,
    )


def _read_calibration(calibration: Fields, elements: int) -> Calibration:
    return Calibration(
        gain_db=calibration.numbers("gain_db", elements),
        phase_deg=calibration.numbers("phase_deg", elements),
        misfit=0,  # It is not shown.
    )


def _read_alarms(status: Fields) -> list[str]:
    alarms = []
    if status.number("clipped", 0.0) > 0:
        alarms.append("The converter clips: lower the gain")
    reason = Reason(check_choice("no_fix", status.text("no_fix", Reason.TOO_FEW), [*Reason]))
    if reason.withholds:
        alarms.append(f"Fixes are withheld: {reason.text}")
    if withheld := status.integer("withheld_fixes", 0):
        alarms.append(f"{withheld} fixes withheld so far")
    return alarms
