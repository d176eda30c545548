"""Pictures of images, in decibels below the peak."""

from typing import Any, BinaryIO

import numpy as np

from widelane.figure import png_figure
from widelane.radar.common.image import Image

_MOST_PIXELS = 700  # a side, about what the picture has room for


def _shrunk(values: np.ndarray) -> np.ndarray:
    """Magnitudes, each the greatest of its neighbourhood, so that no point target is lost."""
    rows, columns = (-(-side // _MOST_PIXELS) for side in values.shape)
    starts = np.arange(0, values.shape[1], columns)
    strips = (np.abs(values[row : row + rows]).max(axis=0) for row in range(0, len(values), rows))
    return np.array([np.maximum.reduceat(strip, starts) for strip in strips])


def _show(
    axes: Any, values: np.ndarray, up: np.ndarray, across: np.ndarray, range_db: float
) -> Any:
    magnitudes = _shrunk(values)
    levels_db = 20 * np.log10(magnitudes / max(magnitudes.max(), 1e-30) + 1e-12)
    extent = []
    for points in (across, up):
        half = (points[-1] - points[0]) / (2 * len(points) - 2) if len(points) > 1 else 0.5
        extent += [points[0] - half, points[-1] + half]
    shape = abs((extent[1] - extent[0]) / (extent[3] - extent[2]))
    return axes.imshow(
        levels_db,
        origin="lower",
        extent=extent,
        vmin=-range_db,
        vmax=0,
        cmap="gray",
        interpolation="nearest",
        aspect="equal" if 1 / 8 < shape < 8 else "auto",
    )


def _draw_plane(figure: Any, image: Image, range_db: float) -> Any:
    axes = figure.subplots()
    (up_name, up), (across_name, across) = image.axes.items()
    axes.set(xlabel=f"{across_name} (m)", ylabel=f"{up_name} (m)")
    return _show(axes, image.values, up, across, range_db)


def _draw_projections(figure: Any, image: Image, range_db: float) -> Any:
    """The greatest magnitude along each axis in turn."""
    volume = image.values.transpose([list(image.axes).index(name) for name in "xyz"])
    x, y, z = volume.shape
    front, top, side = np.empty((x, y)), np.empty((x, z)), np.zeros((y, z))
    for index, plane in enumerate(volume):
        magnitudes = np.abs(plane)
        front[index], top[index] = magnitudes.max(axis=1), magnitudes.max(axis=0)
        np.maximum(side, magnitudes, out=side)
    for axes, values, (across, up) in zip(
        figure.subplots(1, 3), (front.T, top.T, side), [("x", "y"), ("x", "z"), ("z", "y")]
    ):
        axes.set(xlabel=f"{across} (mm)", ylabel=f"{up} (mm)")
        shown = _show(axes, values, 1e3 * image.axes[up], 1e3 * image.axes[across], range_db)
        if "z" in (across, up):
            axes.set(aspect="auto", box_aspect=1)
    return shown


def draw(file: BinaryIO, image: Image, title: str, range_db: float) -> None:
    """Writes a PNG: of a plane in metres, or of a volume's three projections in millimetres."""
    is_plane = image.values.ndim == 2
    width_in, height_in = (10, 8.5) if is_plane else (15, 5)
    with png_figure(file, width_in, height_in, title) as figure:
        shown = (_draw_plane if is_plane else _draw_projections)(figure, image, range_db)
        figure.colorbar(shown, ax=figure.axes, label="dB", shrink=0.8)
