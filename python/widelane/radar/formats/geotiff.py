"""GeoTIFF, through rasterio: images out, and height maps in."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from widelane.earth.geoid import geoid_height_m
from widelane.earth.position import Position
from widelane.errors import InputError
from widelane.radar.common.image import Image

TIFF_STARTS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_EARTH_RADIUS_M = 6_371_000.0  # on average, which is exact enough for corrections
_STRIP_ROWS = 256  # that are converted at a time


@contextmanager
def _opened(path: Path, *arguments: Any, **profile: Any) -> Iterator[Any]:
    import rasterio

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        # The driver is named, so that a file cannot pose as one that refers to others.
        with rasterio.open(path.absolute(), *arguments, driver="GTiff", **profile) as raster:
            yield raster


def _placing(
    origin: Position | None, ground_m: float, corner_m: tuple[float, float], steps_m: list[float]
) -> tuple[Any, Any]:
    """The coordinate system and the transform of pixels in rows from the north.

    The orthographic projection has the local frame's x and y, for points on the ellipsoid.
    """
    from rasterio import Affine
    from rasterio.crs import CRS

    transform = Affine(steps_m[0], 0, corner_m[0], 0, -steps_m[1], corner_m[1])
    if origin is None:
        return None, transform
    down_to_ellipsoid = 1 / (1 + (origin.height_m + ground_m) / _EARTH_RADIUS_M)
    longitude_deg = (origin.lon_deg + 180) % 360 - 180
    system = CRS.from_dict(proj="ortho", lat_0=origin.lat_deg, lon_0=longitude_deg, datum="WGS84")
    return system, Affine(*(down_to_ellipsoid * term for term in transform[:6]))


def _top_left_m(x_m: np.ndarray, y_m: np.ndarray, steps_m: list[float]) -> tuple[float, float]:
    return x_m[0] - steps_m[0] / 2, y_m[-1] + steps_m[1] / 2


def write_geotiff(path: Path, image: Image) -> None:
    """A plane has the bands of magnitude and phase, and a volume each depth's magnitude."""
    volume, steps_m = image.as_xyz(), [image.step_m(name) for name in "xy"]
    columns, rows, _ = volume.shape
    bands: dict[str, tuple[Any, int]] = {"magnitude": (np.abs, 0)}
    if "z" in image.axes:
        bands = {f"z = {z_m:.9g} m": (np.abs, at) for at, z_m in enumerate(image.axes["z"])}
    elif np.iscomplexobj(volume):
        bands["phase (rad)"] = np.angle, 0
    system, transform = _placing(
        image.provenance.origin,
        image.collection.ground_m if image.collection else 0.0,
        _top_left_m(image.axes["x"], image.axes["y"], steps_m),
        steps_m,
    )
    size = {"width": columns, "height": rows, "count": len(bands), "interleave": "band"}
    with _opened(path, "w", dtype="float32", crs=system, transform=transform, **size) as raster:
        if image.provenance.classification:
            raster.update_tags(CLASSIFICATION=image.provenance.classification)
        for band, (name, (part_of, depth)) in enumerate(bands.items(), 1):
            raster.set_band_description(band, name)
            from_the_north = volume[:, ::-1, depth].T
            for top in range(0, rows, _STRIP_ROWS):
                strip = part_of(from_the_north[top : top + _STRIP_ROWS])
                raster.write(strip, band, window=((top, top + len(strip)), (0, columns)))


def read_heights(
    path: Path, x_m: np.ndarray, y_m: np.ndarray, steps_m: list[float], origin: Position | None
) -> np.ndarray:
    """A height map's z at the pixels [y, x]. One with no place on Earth is in the pixels' frame."""
    import rasterio
    from rasterio.warp import Resampling, reproject

    system, transform = _placing(origin, 0.0, _top_left_m(x_m, y_m, steps_m), steps_m)
    heights_m = np.full((len(y_m), len(x_m)), np.nan, np.float32)
    try:
        with _opened(path) as raster:
            own_system = raster.crs
            if own_system is None:
                _, transform = _placing(None, 0.0, _top_left_m(x_m, y_m, steps_m), steps_m)
                system = rasterio.crs.CRS.from_epsg(3857)  # any will do, if both have it
            elif origin is None:
                raise InputError("it is a map of the Earth, and the pulses have no origin there")
            reproject(
                rasterio.band(raster, 1),
                heights_m,
                src_crs=own_system or system,
                dst_crs=system,
                dst_transform=transform,
                dst_nodata=np.nan,
                resampling=Resampling.bilinear,
                tolerance=0,
            )
            heights_m = heights_m[::-1] * raster.scales[0] + raster.offsets[0]
            if (raster.units[0] or "m").lower() not in ("m", "metre", "meter", "metres", "meters"):
                raise InputError(f"its heights are in {raster.units[0]}, not in metres")
    except rasterio.errors.RasterioError as error:
        raise ValueError(error) from error
    if not np.isfinite(heights_m).all():
        share = 100 * np.mean(~np.isfinite(heights_m))
        raise InputError(f"it has no height for {share:.2g}% of the grid")
    if own_system is not None and origin is not None:
        if "ellipsoidal height" not in own_system.to_wkt(version="WKT2_2019").lower():
            heights_m += geoid_height_m(origin.lat_deg, origin.lon_deg)
        heights_m -= origin.height_m + np.add.outer(y_m**2, x_m**2) / (2 * _EARTH_RADIUS_M)
    return heights_m
