"""The colours, labels and sky plots that the GPS display's panels are made of.

A dome is the square around a plot of the sky, with the zenith at its centre, the horizon on its
circle, and north at the top. Lengths are in pixels.
"""

import math

import numpy as np
from PyQt5.QtCore import QPointF, QRectF, Qt
from PyQt5.QtGui import QColor, QImage, QPainter

BEAM = QColor("#1f77b4")
ELEMENT = QColor("#ff9f40")
JAMMER = QColor("#d62728")
SPOOFER = QColor("#9467bd")
GRID = QColor("#d0d0d0")
IDLE = QColor("#9a9a9a")
INK = QColor("#202020")
PAPER = QColor("white")
LINE = 18  # the height of a line of text

# A beam pattern's gains, over that of one element, take five evenly spaced colours of viridis.
LOWEST_GAIN_DB = -30
HIGHEST_GAIN_DB = 10
_GAIN_RGB = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
_WIDEST_LABEL = 600


def draw_label(painter: QPainter, centre: QPointF, text: str, colour: QColor = INK) -> None:
    """Draw one line of text around a point."""
    box = QRectF(centre.x() - _WIDEST_LABEL / 2, centre.y() - LINE, _WIDEST_LABEL, 2 * LINE)
    painter.setPen(colour)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def draw_dot(painter: QPainter, centre: QPointF, radius: float, colour: QColor) -> None:
    """Draw a filled circle."""
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawEllipse(centre, radius, radius)


def dome_in(area: QRectF) -> QRectF:
    """The largest dome that leaves room in the area for the points of the compass."""
    side = max(min(area.width(), area.height()) - 2 * LINE, 1)
    return QRectF(area.center().x() - side / 2, area.center().y() - side / 2, side, side)


def sky_point(dome: QRectF, azimuth_deg: float, elevation_deg: float) -> QPointF:
    """Where a direction lies on a dome."""
    radius = dome.width() / 2 * (1 - elevation_deg / 90)
    azimuth = math.radians(azimuth_deg)
    return dome.center() + QPointF(radius * math.sin(azimuth), -radius * math.cos(azimuth))


def dome_directions_deg(pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """The azimuth and the elevation of each pixel of a dome, as [row, column]."""
    from_zenith_deg = np.linspace(-90, 90, pixels)
    east, south = np.meshgrid(from_zenith_deg, from_zenith_deg)
    return np.degrees(np.arctan2(east, -south)), np.maximum(90 - np.hypot(east, south), 0)


def draw_compass(painter: QPainter, dome: QRectF, *, rings: int) -> None:
    """Draw evenly spaced rings, the two axes, and N, E, S and W."""
    painter.setPen(GRID)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for ring in range(1, rings + 1):
        radius = dome.width() / 2 * ring / rings
        painter.drawEllipse(dome.center(), radius, radius)
    for azimuth_deg in (0, 90):
        painter.drawLine(sky_point(dome, azimuth_deg, 0), sky_point(dome, azimuth_deg + 180, 0))
    half_a_line_outside_deg = -90 * LINE / dome.width()
    for index, name in enumerate("NESW"):
        draw_label(painter, sky_point(dome, 90 * index, half_a_line_outside_deg), name, IDLE)


def gain_image(gain_db: np.ndarray) -> QImage:
    """A picture of gains [row, column]."""
    stops_db = np.linspace(LOWEST_GAIN_DB, HIGHEST_GAIN_DB, len(_GAIN_RGB))
    planes = [np.interp(gain_db, stops_db, levels) for levels in _GAIN_RGB.T]
    rgb = np.stack(planes, axis=-1).astype(np.uint8)
    height, width = gain_db.shape
    # The copy owns its pixels, which the first image only borrows.
    return QImage(rgb.tobytes(), width, height, 3 * width, QImage.Format_RGB888).copy()
