"""Draws the five panels of the GPS display.

It uses QPainter, which takes milliseconds, because a plotting library would hold the GIL for long
enough to overflow a radio. Bare numbers here are distances in pixels.
"""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
from gnuradio.widelane.gps.painting import (
    BEAM,
    ELEMENT,
    GRID,
    HIGHEST_GAIN_DB,
    IDLE,
    INK,
    JAMMER,
    LINE,
    LOWEST_GAIN_DB,
    PAPER,
    SPOOFER,
    dome_directions_deg,
    dome_in,
    draw_compass,
    draw_dot,
    draw_label,
    gain_image,
    sky_point,
)
from gnuradio.widelane.gps.view import Beam, View
from PyQt5.QtCore import QPointF, QRectF, QSize, Qt, QTimer
from PyQt5.QtGui import QColor, QPainter, QPainterPath, QPen
from PyQt5.QtWidgets import QSizePolicy, QWidget

from widelane.array import steering_vectors
from widelane.gnss import JammerReport, Position, SpooferReport
from widelane.gnss.signals.identity import SatelliteId, System
from widelane.gnss.steering.priors import beam_gain_db

_REFRESH_MS = 250  # twice as often as a status comes
_UPPER_SHARE = 0.56  # of the height, for the three round panels
_SKY_RINGS = 3  # one for each 30 degrees of elevation
_PATTERN_PIXELS = 96  # across; Qt smooths the picture as it enlarges it
_STRONGEST = 0  # as the PRN of the beam to show
_HIGHEST_CN0_DBHZ = 60
_LEAST_BAR_SLOTS = 8  # so that the bars of a few satellites are not stretched across the panel
# A fix is stale when it is older than both this time and this many of the intervals between fixes.
_STALE_S = 3.0
_STALE_INTERVALS = 1.5
_ROUND_UP_S = 0.005  # A fix may fall just short of the whole second that it should be shown as.


class Panels(QWidget):
    """The display's widget. Any thread may replace `view` and `prn`.

    Args:
        positions_m: [element, east north up], or None for no beam pattern.
        carrier_hz: The frequency of the beam pattern.
    """

    def __init__(self, positions_m: np.ndarray | None, carrier_hz: float) -> None:
        super().__init__()
        self.view = View()
        self.prn = _STRONGEST
        self._carrier_hz = carrier_hz
        self._drawn_view: View | None = None
        self._responses = None  # [row, column, element], for each pixel of the pattern
        if positions_m is not None:
            azimuth_deg, elevation_deg = dome_directions_deg(_PATTERN_PIXELS)
            self._responses = steering_vectors(
                positions_m, azimuth_deg, elevation_deg, carrier_hz=carrier_hz
            )
        self.setSizePolicy(QSizePolicy.Expanding, QSizePolicy.Expanding)
        self.setMinimumSize(900, 560)
        font = self.font()
        font.setPixelSize(13)
        self.setFont(font)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._refresh)
        self._timer.start(_REFRESH_MS)

    def sizeHint(self) -> QSize:
        return QSize(1080, 680)

    def showEvent(self, _: object) -> None:
        """Enlarge the window, since Companion's starts small and would scroll."""
        window = self.window()
        window.resize(window.size().expandedTo(self.sizeHint() + QSize(40, 100)))

    def _refresh(self) -> None:
        if self.view is not self._drawn_view:
            self.update()

    def paintEvent(self, _: object) -> None:
        """Draw each panel, and above it the title that its function returns."""
        self._drawn_view = view = self.view
        third = self.width() / 3
        upper = _UPPER_SHARE * self.height()
        lower = self.height() - upper
        panels = (
            (_draw_sky, QRectF(0, 0, third, upper)),
            (self._draw_pattern, QRectF(third, 0, third, upper)),
            (_draw_positions, QRectF(2 * third, 0, third, upper)),
            (_draw_cn0, QRectF(0, upper, 2 * third, lower)),
            (_draw_summary, QRectF(2 * third, upper, third, lower)),
        )
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.Antialiasing | QPainter.SmoothPixmapTransform)
            painter.fillRect(self.rect(), PAPER)
            for draw, area in panels:
                title = draw(painter, area.adjusted(8, 1.5 * LINE, -8, -LINE), view)
                draw_label(painter, QPointF(area.center().x(), area.top() + 0.8 * LINE), title)

    def _draw_pattern(self, painter: QPainter, area: QRectF, view: View) -> str:
        prn = self.prn
        beams = [b for b in view.beams if b.carrier_hz == self._carrier_hz] or view.beams
        beams = [
            b for b in beams if prn in (_STRONGEST, b.satellite.extended_prn) and b.weights.any()
        ]
        beam = max(beams, key=lambda each: each.cn0_dbhz, default=None)
        if self._responses is None:
            lacking = "Give the element positions"
        elif beam is None:
            lacking = (
                "No satellite is tracked" if prn == _STRONGEST else f"PRN {prn} is not tracked"
            )
        elif len(beam.weights) != self._responses.shape[-1]:
            lacking = f"Give {len(beam.weights)} element positions"
        elif view.calibration is None or len(view.calibration.gain_db) != len(beam.weights):
            lacking = "Waiting for the array's calibration"
        else:
            _draw_gains(
                painter, area, beam_gain_db(beam.weights, self._responses, view.calibration)
            )
            draw_compass(painter, dome_in(area), rings=_SKY_RINGS)
            _mark_sources(painter, dome_in(area), view, only=beam.satellite)
            return f"Beam towards PRN {beam.satellite.label}"
        draw_compass(painter, dome_in(area), rings=_SKY_RINGS)
        draw_label(painter, dome_in(area).center() - QPointF(0, LINE), lacking, IDLE)
        return "Beam pattern"


def _draw_gains(painter: QPainter, area: QRectF, gain_db: np.ndarray) -> None:
    """Fill the dome with a beam's gains, and put the key to their colours below it."""
    dome = dome_in(area)
    horizon = QPainterPath()
    horizon.addEllipse(dome)
    painter.setClipPath(horizon)
    painter.drawImage(dome, gain_image(gain_db))
    painter.setClipping(False)

    key = QRectF(area.center().x() - 60, area.bottom() + 2, 120, 10)
    painter.drawImage(key, gain_image(np.linspace(LOWEST_GAIN_DB, HIGHEST_GAIN_DB, 64)[None]))
    draw_label(painter, key.center() - QPointF(88, 0), f"{LOWEST_GAIN_DB} dB")
    draw_label(painter, key.center() + QPointF(88, 0), f"+{HIGHEST_GAIN_DB} dB")


def _mark_sources(
    painter: QPainter, dome: QRectF, view: View, only: SatelliteId | None = None
) -> None:
    """Mark satellites with their PRNs, and jammers and spoofers with crosses."""
    locked = {beam.satellite for beam in view.beams if beam.locked}
    for satellite in view.sky:
        if only in (None, satellite.satellite_id):
            point = sky_point(dome, satellite.azimuth_deg, satellite.elevation_deg)
            is_in_use = satellite.used and satellite.satellite_id in locked
            draw_dot(painter, point, 11, BEAM if is_in_use else IDLE)
            draw_label(painter, point, satellite.satellite_id.label.zfill(2), PAPER)
    threats: list[JammerReport | SpooferReport] = [*view.jammers, *view.spoofers]
    for threat in threats:
        if threat.azimuth_deg is not None and threat.elevation_deg is not None:
            point = sky_point(dome, threat.azimuth_deg, max(threat.elevation_deg, 0))
            painter.setPen(QPen(JAMMER if isinstance(threat, JammerReport) else SPOOFER, 4))
            for arm in (QPointF(7, -7), QPointF(7, 7)):
                painter.drawLine(point - arm, point + arm)


def _draw_sky(painter: QPainter, area: QRectF, view: View) -> str:
    draw_compass(painter, dome_in(area), rings=_SKY_RINGS)
    _mark_sources(painter, dome_in(area), view)
    return "Sky"


def _draw_positions(painter: QPainter, area: QRectF, view: View) -> str:
    dome = dome_in(area)
    draw_compass(painter, dome, rings=2)
    if not view.fixes:
        return "Position"
    ecef_m = np.array([fix.position.ecef_m() for fix in view.fixes])
    median_m = np.median(ecef_m, axis=0)
    east_north_m = (ecef_m - median_m) @ Position.from_ecef(median_m).enu_axes()[:2].T
    radius_m = _round_up(max(np.linalg.norm(east_north_m, axis=1).max(), 1))
    offsets = east_north_m * (dome.width() / 2 / radius_m)
    points = [dome.center() + QPointF(east, -north) for east, north in offsets]
    for point in points:
        draw_dot(painter, point, 2, BEAM)
    draw_dot(painter, points[-1], 4, INK)
    return f"Position about the median, to {radius_m:g} m"


def _round_up(value: float) -> float:
    """The next of 1, 2, 5, 10, 20, 50 and so on."""
    decade = 10 ** math.floor(math.log10(value))
    return next(step * decade for step in (1, 2, 5, 10, 20) if step * decade >= value)


def _draw_cn0(painter: QPainter, area: QRectF, view: View) -> str:
    plot = area.adjusted(28, 4, 0, -4)
    for cn0_dbhz in range(0, _HIGHEST_CN0_DBHZ + 1, 10):
        y = plot.bottom() - _bar_height(plot, cn0_dbhz)
        painter.setPen(GRID)
        painter.drawLine(QPointF(plot.left(), y), QPointF(plot.right(), y))
        draw_label(painter, QPointF(plot.left() - 14, y), str(cn0_dbhz), IDLE)
    slot = plot.width() / max(len(view.beams), _LEAST_BAR_SLOTS)
    for index, beam in enumerate(view.beams):
        _draw_bars(painter, plot, beam, left=plot.left() + (index + 0.1) * slot, slot=slot)
    return "C/N0 in dB-Hz: each beam (blue), then its elements"


def _draw_bars(painter: QPainter, plot: QRectF, beam: Beam, *, left: float, slot: float) -> None:
    """One satellite's bars: its beam takes 30% of the slot's width, and its elements 50%."""

    def draw_bar(x: float, width: float, cn0_dbhz: float, colour: QColor) -> None:
        height = _bar_height(plot, cn0_dbhz)
        painter.fillRect(QRectF(x, plot.bottom() - height, width, height), colour)

    draw_bar(left, 0.3 * slot, beam.cn0_dbhz, BEAM if beam.locked else IDLE)
    pitch = 0.5 * slot / len(beam.weights)
    for element, cn0_dbhz in enumerate(beam.element_cn0_dbhz):
        draw_bar(left + 0.33 * slot + element * pitch, 0.8 * pitch, cn0_dbhz, ELEMENT)
    # A narrow slot has room for the number alone, so the system's letter goes above the bar.
    middle = left + 0.4 * slot
    draw_label(painter, QPointF(middle, plot.bottom() + LINE / 2), str(beam.satellite.short_number))
    if beam.satellite.system != System.GPS:
        top = plot.bottom() - _bar_height(plot, beam.cn0_dbhz)
        draw_label(painter, QPointF(middle, top - LINE / 2), beam.satellite.system.value)


def _bar_height(plot: QRectF, cn0_dbhz: float) -> float:
    return plot.height() * min(max(cn0_dbhz / _HIGHEST_CN0_DBHZ, 0), 1)


def _draw_summary(painter: QPainter, area: QRectF, view: View) -> str:
    lines = _fix_lines(view)
    lines += [(str(jammer).replace("jammer", "Jammer"), JAMMER) for jammer in view.jammers]
    if not view.jammers:
        lines.append(("No jammer", INK))
    lines += [(str(spoofer).capitalize(), SPOOFER) for spoofer in view.spoofers]
    lines += [(alarm, JAMMER) for alarm in view.alarms]
    top = area.top()
    for text, colour in lines:
        painter.setPen(colour)
        room = QRectF(area.left() + 12, top, area.width() - 12, area.height())
        top += painter.drawText(room, Qt.TextFlag.TextWordWrap, text).height() + 3
    return ""


def _protection_text(levels_m: Sequence[float] | None) -> str:
    if levels_m is None:
        return "Unchecked: no satellite is spare"
    return f"Protection {levels_m[0]:.0f} m horizontal, {levels_m[1]:.0f} m vertical"


def _fix_lines(view: View) -> list[tuple[str, QColor]]:
    """The last fix in words, each line with its colour."""
    if not view.fixes:
        return [(f"No fix yet; {sum(beam.locked for beam in view.beams)} satellites locked", INK)]
    fix = view.fixes[-1]
    texts = (
        f"{datetime.fromtimestamp(fix.unix_s + _ROUND_UP_S, UTC):%Y-%m-%d %H:%M:%S} UTC",
        f"Latitude {fix.lat_deg:.7f}°",
        f"Longitude {fix.lon_deg:.7f}°",
        f"Height {fix.height_m:.1f} m (ellipsoidal)",
        f"{fix.satellites} satellites, PDOP {fix.pdop:.1f}",
        _protection_text(view.protection_m),
        f"Radio's clock {fix.clock_bias_s * 1e6:+.3f} µs",
    )
    age_s = view.time_s - fix.time_s
    interval_s = fix.time_s - view.fixes[-2].time_s if len(view.fixes) > 1 else 0
    if age_s > max(_STALE_S, _STALE_INTERVALS * interval_s):
        return [*((text, IDLE) for text in texts), (f"No fix for {age_s:.0f} s", JAMMER)]
    return [(text, INK) for text in texts]
