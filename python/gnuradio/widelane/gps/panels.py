"""Draws the GPS display. QPainter takes milliseconds, where a plotting library would hold the GIL
for long enough to overflow a radio."""

import math
from datetime import UTC, datetime

import numpy as np
from gnuradio.widelane.gps.view import View
from PyQt5.QtCore import QPointF, QRectF, QSize, Qt, QTimer
from PyQt5.QtGui import QColor, QImage, QPainter, QPainterPath, QPen
from PyQt5.QtWidgets import QSizePolicy, QWidget

from widelane.array import steering_vectors
from widelane.gnss import Position
from widelane.gnss.steering.priors import beam_gain_db

_BEAM, _ELEMENT, _JAMMER = QColor("#1f77b4"), QColor("#ff9f40"), QColor("#d62728")
_GRID, _IDLE, _INK, _PAPER = (
    QColor("#d0d0d0"),
    QColor("#9a9a9a"),
    QColor("#202020"),
    QColor("white"),
)
_SCALE = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
_LOWEST_DB, _HIGHEST_DB = -30, 10
_TOP_DBHZ = 60
_PATTERN_PIXELS = 96
_REFRESH_MS = 250
_STALE_S = 3.0
_LINE = 18


def _text(painter: QPainter, at: QPointF, text: str, colour: QColor = _INK) -> None:
    painter.setPen(colour)
    painter.drawText(
        QRectF(at.x() - 300, at.y() - _LINE, 600, 2 * _LINE), Qt.AlignmentFlag.AlignCenter, text
    )


def _dot(painter: QPainter, at: QPointF, radius: float, colour: QColor) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawEllipse(at, radius, radius)


def _circle_in(area: QRectF) -> QRectF:
    side = max(min(area.width(), area.height()) - 2 * _LINE, 1)
    return QRectF(area.center().x() - side / 2, area.center().y() - side / 2, side, side)


def _spot(dome: QRectF, azimuth_deg: float, elevation_deg: float) -> QPointF:
    radius, angle = dome.width() / 2 * (1 - elevation_deg / 90), math.radians(azimuth_deg)
    return dome.center() + QPointF(radius * math.sin(angle), -radius * math.cos(angle))


def _rings(painter: QPainter, dome: QRectF, count: int) -> None:
    painter.setPen(_GRID)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for ring in range(1, count + 1):
        painter.drawEllipse(dome.center(), *[dome.width() / 2 * ring / count] * 2)
    for azimuth in (0, 90):
        painter.drawLine(_spot(dome, azimuth, 0), _spot(dome, azimuth + 180, 0))
    for index, name in enumerate("NESW"):
        _text(painter, _spot(dome, 90 * index, -90 * _LINE / dome.width()), name, _IDLE)


def _colours(gain_db: np.ndarray) -> QImage:
    stops = np.linspace(_LOWEST_DB, _HIGHEST_DB, len(_SCALE))
    rgb = np.stack([np.interp(gain_db, stops, part) for part in _SCALE.T], axis=-1).astype(np.uint8)
    height, width = gain_db.shape
    return QImage(rgb.tobytes(), width, height, 3 * width, QImage.Format_RGB888).copy()


class Panels(QWidget):
    """Any thread may replace `view` and `prn`."""

    def __init__(self, positions_m: np.ndarray | None, carrier_hz: float) -> None:
        super().__init__()
        self.view, self.prn = View(), 0
        self._drawn: View | None = None
        self._responses = None
        if positions_m is not None:
            east, south = np.meshgrid(*[np.linspace(-90, 90, _PATTERN_PIXELS)] * 2)
            angles = np.degrees(np.arctan2(east, -south)), np.maximum(90 - np.hypot(east, south), 0)
            self._responses = steering_vectors(positions_m, *angles, carrier_hz=carrier_hz)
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
        """Companion's window starts small, and would scroll."""
        window = self.window()
        window.resize(window.size().expandedTo(self.sizeHint() + QSize(40, 100)))

    def _refresh(self) -> None:
        if self.view is not self._drawn:
            self.update()

    def paintEvent(self, _: object) -> None:
        self._drawn = view = self.view
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.Antialiasing | QPainter.SmoothPixmapTransform)
            painter.fillRect(self.rect(), _PAPER)
            third, upper = self.width() / 3, 0.56 * self.height()
            lower = self.height() - upper
            for draw, area in (
                (self._draw_sky, QRectF(0, 0, third, upper)),
                (self._draw_pattern, QRectF(third, 0, third, upper)),
                (self._draw_trail, QRectF(2 * third, 0, third, upper)),
                (self._draw_bars, QRectF(0, upper, 2 * third, lower)),
                (self._draw_facts, QRectF(2 * third, upper, third, lower)),
            ):
                title = draw(painter, area.adjusted(8, 1.5 * _LINE, -8, -_LINE), view)
                _text(painter, QPointF(area.center().x(), area.top() + 0.8 * _LINE), title)

    def _mark(self, painter: QPainter, dome: QRectF, view: View, only: int | None = None) -> None:
        locked = {beam.prn for beam in view.beams if beam.locked}
        for each in view.sky:
            if only in (None, each.prn):
                at = _spot(dome, each.azimuth_deg, each.elevation_deg)
                _dot(painter, at, 11, _BEAM if each.used and each.prn in locked else _IDLE)
                _text(painter, at, f"{each.prn:02d}", _PAPER)
        for jammer in view.jammers:
            if jammer.azimuth_deg is not None and jammer.elevation_deg is not None:
                at = _spot(dome, jammer.azimuth_deg, max(jammer.elevation_deg, 0))
                painter.setPen(QPen(_JAMMER, 4))
                for slope in (-7, 7):
                    painter.drawLine(at - QPointF(7, slope), at + QPointF(7, slope))

    def _draw_sky(self, painter: QPainter, area: QRectF, view: View) -> str:
        _rings(painter, _circle_in(area), 3)
        self._mark(painter, _circle_in(area), view)
        return "Sky"

    def _draw_pattern(self, painter: QPainter, area: QRectF, view: View) -> str:
        dome = _circle_in(area)
        beams = [beam for beam in view.beams if self.prn in (0, beam.prn) and beam.weights.any()]
        beam = max(beams, key=lambda each: each.cn0_dbhz, default=None)
        lacking = None
        if self._responses is None:
            lacking = "Give the element positions"
        elif beam is None:
            lacking = f"PRN {self.prn} is not tracked" if self.prn else "No satellite is tracked"
        elif len(beam.weights) != self._responses.shape[-1]:
            lacking = f"Give {len(beam.weights)} element positions"
        elif view.calibration is None or len(view.calibration.gain_db) != len(beam.weights):
            lacking = "Waiting for the array's calibration"
        else:
            outline = QPainterPath()
            outline.addEllipse(dome)
            painter.setClipPath(outline)
            gain_db = beam_gain_db(beam.weights, self._responses, view.calibration)
            painter.drawImage(dome, _colours(gain_db))
            painter.setClipping(False)
            key = QRectF(area.center().x() - 60, area.bottom() + 2, 120, 10)
            painter.drawImage(key, _colours(np.linspace([_LOWEST_DB], [_HIGHEST_DB], 64).T))
            _text(painter, key.center() - QPointF(88, 0), f"{_LOWEST_DB} dB")
            _text(painter, key.center() + QPointF(88, 0), f"+{_HIGHEST_DB} dB")
        _rings(painter, dome, 3)
        if lacking or beam is None:
            _text(painter, dome.center() - QPointF(0, _LINE), lacking or "", _IDLE)
            return "Beam pattern"
        self._mark(painter, dome, view, beam.prn)
        return f"Beam towards PRN {beam.prn}"

    def _draw_trail(self, painter: QPainter, area: QRectF, view: View) -> str:
        dome = _circle_in(area)
        _rings(painter, dome, 2)
        if not view.fixes:
            return "Position"
        points = np.array([fix.position.ecef_m() for fix in view.fixes])
        middle = np.median(points, axis=0)
        level_m = (points - middle) @ Position.from_ecef(middle).enu_axes()[:2].T
        farthest_m = max(np.linalg.norm(level_m, axis=1).max(), 1)
        decade = 10 ** math.floor(math.log10(farthest_m))
        radius_m = next(n * decade for n in (1, 2, 5, 10, 20) if n * decade >= farthest_m)
        spots = [dome.center() + QPointF(e, -n) for e, n in level_m * (dome.width() / 2 / radius_m)]
        for at in spots:
            _dot(painter, at, 2, _BEAM)
        _dot(painter, spots[-1], 4, _INK)
        return f"Position about the median, to {radius_m:g} m"

    def _draw_bars(self, painter: QPainter, area: QRectF, view: View) -> str:
        plot = area.adjusted(28, 4, 0, -4)

        def height(dbhz: float) -> float:
            return plot.height() * min(max(dbhz / _TOP_DBHZ, 0), 1)

        for level in range(0, _TOP_DBHZ + 1, 10):
            y = plot.bottom() - height(level)
            painter.setPen(_GRID)
            painter.drawLine(QPointF(plot.left(), y), QPointF(plot.right(), y))
            _text(painter, QPointF(plot.left() - 14, y), str(level), _IDLE)
        slot = plot.width() / max(len(view.beams), 8)
        for index, beam in enumerate(view.beams):
            left, width = plot.left() + (index + 0.1) * slot, 0.5 * slot / len(beam.weights)
            bars = [(left, 0.3 * slot, beam.cn0_dbhz, _BEAM if beam.locked else _IDLE)]
            for element, dbhz in enumerate(beam.element_cn0_dbhz):
                bars.append((left + 0.33 * slot + element * width, 0.8 * width, dbhz, _ELEMENT))
            for x, across, dbhz, colour in bars:
                painter.fillRect(
                    QRectF(x, plot.bottom() - height(dbhz), across, height(dbhz)), colour
                )
            _text(painter, QPointF(left + 0.4 * slot, plot.bottom() + _LINE / 2), str(beam.prn))
        return "C/N0 in dB-Hz: each beam (blue), then its elements"

    def _draw_facts(self, painter: QPainter, area: QRectF, view: View) -> str:
        lines = [(f"No fix yet; {sum(beam.locked for beam in view.beams)} satellites locked", _INK)]
        if view.fixes:
            fix = view.fixes[-1]
            age_s = view.time_s - fix.time_s
            usual_s = fix.time_s - view.fixes[-2].time_s if len(view.fixes) > 1 else 0
            is_stale = age_s > max(_STALE_S, 1.5 * usual_s)
            lines = [
                (text, _IDLE if is_stale else _INK)
                for text in (
                    f"{datetime.fromtimestamp(fix.unix_s + 0.005, UTC):%Y-%m-%d %H:%M:%S} UTC",
                    f"Latitude {fix.lat_deg:.7f}°",
                    f"Longitude {fix.lon_deg:.7f}°",
                    f"Height {fix.height_m:.1f} m (ellipsoidal)",
                    f"{fix.satellites} satellites, PDOP {fix.pdop:.1f}",
                    f"Radio's clock {fix.clock_bias_s * 1e6:+.3f} µs",
                )
            ] + [(f"No fix for {age_s:.0f} s", _JAMMER)] * is_stale
        lines += [(str(jammer).replace("jammer", "Jammer"), _JAMMER) for jammer in view.jammers]
        lines += [("No jammer", _INK)] * (not view.jammers)
        lines += [(alarm, _JAMMER) for alarm in view.alarms]
        top = area.top()
        for text, colour in lines:
            painter.setPen(colour)
            room = QRectF(area.left() + 12, top, area.width() - 12, area.height())
            top += painter.drawText(room, Qt.TextFlag.TextWordWrap, text).height() + 3
        return ""
