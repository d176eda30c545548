"""Pictures of images, in decibels below the peak."""

from typing import Any, BinaryIO

import numpy as np

from widelane.figure import png_figure
from widelane.radar.common.image import Image, block_maxima
from widelane.radar.common.values import TINY_FLOAT32

_MOST_PIXELS = 700  # along a side, which is about what the picture has room for
_MOST_ELONGATION = 8  # a longer, thinner image is stretched, or it would be a mere line
_FLOOR = 1e-12  # is 240 dB down, below anything that a picture shows
_PLANE_INCHES, _VOLUME_INCHES = (10, 8.5), (15, 5)


def _edges(points: np.ndarray) -> tuple[float, float]:
    """The outer edges of the first and the last pixel along an axis."""
    half_step = (points[-1] - points[0]) / (2 * len(points) - 2) if len(points) > 1 else 0.5
    return points[0] - half_step, points[-1] + half_step


def _show(
    axes: Any, values: np.ndarray, *, up: np.ndarray, across: np.ndarray, range_db: float
) -> Any:
    """Draw values [up, across] on Matplotlib axes, and return what a colour bar needs."""
    magnitudes, _ = block_maxima(values, _MOST_PIXELS)
    levels_db = 20 * np.log10(magnitudes / max(magnitudes.max(), TINY_FLOAT32) + _FLOOR)
    (left, right), (bottom, top) = _edges(across), _edges(up)
    is_to_scale = 1 / _MOST_ELONGATION < abs((right - left) / (top - bottom)) < _MOST_ELONGATION
    return axes.imshow(
        levels_db,
        origin="lower",
        extent=[left, right, bottom, top],
        vmin=-range_db,
        vmax=0,
        cmap="gray",
        interpolation="nearest",
        aspect="equal" if is_to_scale else "auto",
    )


def _draw_line(
    figure: Any, values: np.ndarray, label: str, along: np.ndarray, range_db: float
) -> None:
    magnitudes = np.abs(values)
    levels_db = 20 * np.log10(magnitudes / max(magnitudes.max(), TINY_FLOAT32) + _FLOOR)
    axes = figure.subplots()
    axes.plot(along, levels_db, marker="." if len(along) == 1 else "")
    axes.set(xlabel=label, ylabel="dB", ylim=(-range_db, 1))
    axes.grid()


def _draw_flat(figure: Any, image: Image, range_db: float) -> Any:
    """Draw what has two axes or fewer with more than one point: a plane, or a curve."""
    unit, per_m = ("mm", 1e3) if "z" in image.axes else ("m", 1.0)
    names = [name for name in "xyz" if len(image.axes.get(name, ())) > 1] or ["x"]
    labels = [f"{name} ({unit})" for name in names]
    points = [per_m * image.axes[name] for name in names]
    values = image.as_xyz().reshape([len(each) for each in points])
    if len(names) == 1:
        _draw_line(figure, values, labels[0], points[0], range_db)
        return None
    axes = figure.subplots()
    axes.set(xlabel=labels[0], ylabel=labels[1])
    if "z" in image.axes:
        (fixed,) = set("xyz") - set(names)
        axes.set(title=f"{fixed} = {per_m * image.axes[fixed][0]:.4g} {unit}")
    return _show(axes, values.T, up=points[1], across=points[0], range_db=range_db)


def _draw_projections(figure: Any, image: Image, range_db: float) -> Any:
    """Draw a volume's greatest magnitude along each axis in turn."""
    volume = image.as_xyz()
    x, y, z = volume.shape
    front, top, side = np.empty((x, y)), np.empty((x, z)), np.zeros((y, z))
    for index, plane in enumerate(volume):
        magnitudes = np.abs(plane)
        front[index], top[index] = magnitudes.max(axis=1), magnitudes.max(axis=0)
        np.maximum(side, magnitudes, out=side)
    views = [(front.T, "x", "y"), (top.T, "x", "z"), (side, "z", "y")]
    for axes, (values, across, up) in zip(figure.subplots(1, 3), views):
        axes.set(xlabel=f"{across} (mm)", ylabel=f"{up} (mm)")
        up_mm, across_mm = 1e3 * image.axes[up], 1e3 * image.axes[across]
        shown = _show(axes, values, up=up_mm, across=across_mm, range_db=range_db)
        if "z" in (across, up):
            axes.set(aspect="auto", box_aspect=1)
    return shown


def draw(file: BinaryIO, image: Image, title: str, range_db: float) -> None:
    """Write a PNG of a curve, of a plane, or of a volume's three projections."""
    if image.values.squeeze().ndim < 3:
        inches, draw_on = _PLANE_INCHES, _draw_flat
    else:
        inches, draw_on = _VOLUME_INCHES, _draw_projections
    with png_figure(file, *inches, title) as figure:
        if shown := draw_on(figure, image, range_db):
            figure.colorbar(shown, ax=figure.axes, label="dB", shrink=0.8)
