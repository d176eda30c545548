"""Pictures of images, in decibels below the peak."""

from typing import Any, BinaryIO

import numpy as np

from widelane.radar._image import Image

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


def draw(file: BinaryIO, image: Image, title: str, range_db: float) -> None:
    """Writes a PNG."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 8.5), dpi=100, layout="constrained")
    figure.suptitle(title, parse_math=False)
    axes = figure.subplots()
    (up_name, up), (across_name, across) = image.axes.items()
    shown = _show(axes, image.values, up, across, range_db)
    axes.set_xlabel(f"{across_name} (m)", parse_math=False)
    axes.set_ylabel(f"{up_name} (m)", parse_math=False)
    figure.colorbar(shown, ax=axes, label="dB", shrink=0.8)
    figure.savefig(file, format="png")
