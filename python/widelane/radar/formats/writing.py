"""Writes an image in the format that a file's ending names."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from widelane.errors import InputError
from widelane.files import replacing
from widelane.radar.common.files import FileName
from widelane.radar.common.image import Image
from widelane.radar.formats.geotiff import write_geotiff
from widelane.radar.formats.sicd import write_sicd

FORMAT_OF_ENDING = {
    **dict.fromkeys(("", ".npz"), "npz"),
    **dict.fromkeys((".tif", ".tiff"), "tif"),
    ".vti": "vti",
    **dict.fromkeys((".nitf", ".ntf", ".sicd"), "sicd"),
}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMAT_OF_ENDING:
        raise InputError(f"an image is an .npz, .tif, .vti or .nitf file, not {path}")
    return FORMAT_OF_ENDING[path.suffix.lower()]


def _write_vti(path: Path, image: Image) -> None:
    from pyevtk.hl import imageToVTK

    volume = image.as_xyz()
    fields = {"magnitude": np.abs(volume)}
    if np.iscomplexobj(volume):
        fields["phase_rad"] = np.angle(volume)
    level_m = image.collection.ground_m if image.collection else 0.0
    imageToVTK(
        str(path.with_suffix("")),
        origin=[float(image.axes.get(name, [level_m])[0]) for name in "xyz"],
        spacing=[image.step_m(name) for name in "xyz"],
        pointData={name: np.asfortranarray(values) for name, values in fields.items()},
    )


def _by_name(file: BinaryIO, image: Image, write: Callable[[Path, Image], None], name: str) -> None:
    """For a library that opens its own file."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, name), image)
        with Path(folder, name).open("rb") as written:
            shutil.copyfileobj(written, file)


def save_as(kind: str, file: BinaryIO, image: Image) -> None:
    """Write one of the formats of FORMAT_OF_ENDING to an open file."""
    if kind == "tif":
        _by_name(file, image, write_geotiff, "image.tif")
    elif kind == "vti":
        _by_name(file, image, _write_vti, "image.vti")
    elif kind == "sicd":
        write_sicd(file, image)
    else:
        image.save(file)


def write_image(path: FileName, image: Image) -> None:
    """Write an image. A failure leaves any earlier file as it was.

    Args:
        path: The file, whose ending is .npz, .tif for GeoTIFF, .vti for VTK or .nitf for SICD.
        image: A SAR image, or a volume unless it is for SICD.
    """
    kind = format_of(Path(path))
    with replacing(Path(path)) as file:
        save_as(kind, file, image)
