"""A formed image, its measures, and its file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import BinaryIO

import numpy as np

from widelane.archive import write_arrays
from widelane.errors import InputError, check_count
from widelane.radar.common.findings import Beam, Correction, RemovedEcho
from widelane.radar.common.provenance import Collection, Provenance
from widelane.radar.common.values import TINY_FLOAT64, ceil_div

_CHUNK_VALUES = 1 << 16  # measured at a time, so that no copy of a large image is made


@dataclass(frozen=True)
class Image:
    """A SAR image or a near-field volume, with what the imager found on the way.

    Attributes:
        values: The complex pixels or voxels.
        axes: The coordinates in metres along each axis, by name and in the order of `values`.
        correction: What autofocus found, if it was asked for.
        removed_echo: The instrument's own echo, if one was subtracted.
        beam: A stripmap's beam, if the pulses showed one.
        provenance: Its place on Earth, if it has one, and the like.
        collection: How a SAR image was taken.
    """

    values: np.ndarray
    axes: dict[str, np.ndarray]
    correction: Correction | None = field(default=None, repr=False)
    removed_echo: RemovedEcho | None = None
    beam: Beam | None = None
    provenance: Provenance = field(default_factory=Provenance)
    collection: Collection | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        lengths = tuple(len(points) for points in self.axes.values())
        if self.values.shape != lengths or not self.values.size:
            raise InputError(f"an image of {self.values.shape} does not fit axes of {lengths}")

    @property
    def entropy(self) -> float:
        """−Σ p ln p of each pixel's share p of the power; lower is sharper. NaN if all are zero."""
        return entropy(self.values)

    @property
    def peak_m(self) -> dict[str, float]:
        """Where the brightest value lies along each axis. Of equals, it is the first."""
        peak_power, peak_index = -1.0, 0
        for start, powers in _powers(self.values):
            if powers.max() > peak_power:
                peak_power, peak_index = powers.max(), start + int(powers.argmax())
        indices = np.unravel_index(peak_index, self.values.shape)
        return {name: float(points[i]) for (name, points), i in zip(self.axes.items(), indices)}

    def as_xyz(self) -> np.ndarray:
        """A view of the values as [x, y, z]. A plane has one z."""
        order = [list(self.axes).index(name) for name in "xyz" if name in self.axes]
        values = self.values.transpose(order)
        return values if values.ndim == 3 else values[..., None]

    def step_m(self, axis: str) -> float:
        """The distance between neighbours. An axis with no two points takes another's, or 1.

        Args:
            axis: "x", "y" or "z".
        """
        for points in (self.axes.get(axis, np.empty(0)), *self.axes.values()):
            if len(points) > 1:
                return float(points[-1] - points[0]) / (len(points) - 1)
        return 1.0

    def multilooked(self, looks: Sequence[int]) -> "Image":
        """A smaller image with less speckle: the root of the mean power in each block of pixels.

        Args:
            looks: A block's pixels along x and y, or one number for both. Spare ones are dropped.
        """
        if len(looks) not in (1, 2):
            raise InputError("give the looks as one number, or one for x and one for y")
        if set(looks) == {1}:
            return self
        power, axes = np.abs(self.values) ** 2, dict(self.axes)
        for name, wanted in ("x", looks[0]), ("y", looks[-1]):
            count = check_count(f"the looks along {name}", wanted, 1, len(axes[name]))
            kept, axis = len(axes[name]) // count * count, list(axes).index(name)
            axes[name] = axes[name][:kept].reshape(-1, count).mean(axis=1)
            lines = np.moveaxis(power, axis, 0)[:kept]
            power = np.moveaxis(lines.reshape(-1, count, *lines.shape[1:]).mean(axis=1), 0, axis)
        return replace(self, values=np.sqrt(power), axes=axes)

    def save(self, file: BinaryIO) -> None:
        """Write an .npz of `image` (or `volume`, with three axes), the axes and any correction.

        Args:
            file: A binary file that is open for writing.
        """
        name = "image" if self.values.ndim == 2 else "volume"
        arrays = {name: self.values, **self.axes, **self.provenance.as_keys()}
        if self.correction:
            arrays["path_correction_m"] = self.correction.path_m
            arrays["phase_correction_rad"] = self.correction.phase_rad
        write_arrays(file, **arrays)


def _powers(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The powers of the values in chunks, each with the flat index of its first."""
    flat = values.reshape(-1)
    for start in range(0, len(flat), _CHUNK_VALUES):
        yield start, np.square(np.abs(flat[start : start + _CHUNK_VALUES]), dtype=np.float64)


def entropy(values: np.ndarray) -> float:
    """Image.entropy of a bare array."""
    total = weighted = 0.0
    for _, power in _powers(values):
        total += power.sum()
        weighted += power @ np.log(power + TINY_FLOAT64)
    return float(np.log(total) - weighted / total) if total > 0 else np.nan


def block_maxima(values: np.ndarray, most_blocks: int) -> tuple[np.ndarray, tuple[int, int]]:
    """Shrink an image to at most `most_blocks` a side, without losing any point target.

    Returns the greatest magnitude in each block, and the rows and columns of a block.
    """
    rows, columns = (ceil_div(side, most_blocks) for side in values.shape)
    lefts = np.arange(0, values.shape[1], columns)
    maxima = []
    for top in range(0, len(values), rows):
        strip = np.abs(values[top : top + rows]).max(axis=0)
        maxima.append(np.maximum.reduceat(strip, lefts))
    return np.array(maxima), (rows, columns)
