"""A formed image, its measures, and its file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from widelane.archive import write_arrays
from widelane.errors import InputError
from widelane.radar.common.beam import Beam

_CHUNK = 1 << 16
_FLOAT32_FLOOR = 1e-14  # the power of rounding errors


@dataclass(frozen=True)
class Correction:
    """What autofocus found: `path_m` [pulse, 3] is added to the positions, and each pulse is
    multiplied by exp(j·phase_rad). Both are zero if the scene bears out no error."""

    path_m: np.ndarray
    phase_rad: np.ndarray
    entropy_before: float

    def summary(self) -> dict[str, float]:
        sizes_m = np.linalg.norm(self.path_m, axis=1)
        return {
            "entropy_before": self.entropy_before,
            "path_peak_m": float(sizes_m.max()),
            "path_rms_m": float(np.sqrt(np.mean(sizes_m**2))),
            "phase_rms_rad": float(np.sqrt(np.mean(self.phase_rad**2))),
        }


@dataclass(frozen=True)
class RemovedEcho:
    """The constant echo that was subtracted as the instrument's own. `level_db` is its power over
    that of the rest. `range_m` is where it is strongest, if the band can tell."""

    level_db: float
    range_m: float | None

    @classmethod
    def of(cls, power: float, rest_power: float, range_m: float | None) -> "RemovedEcho":
        rest_power = max(rest_power, _FLOAT32_FLOOR * power, 1e-300)
        return cls(float(10 * np.log10(max(power / rest_power, _FLOAT32_FLOOR))), range_m)

    def __str__(self) -> str:
        text = f"removed a constant echo, {self.level_db:+.1f} dB against the scene"
        return text if self.range_m is None else f"{text} and strongest at {self.range_m:.3g} m"


@dataclass(frozen=True)
class Image:
    """Complex `values`, with the coordinates in metres along each axis, by name and in order."""

    values: np.ndarray
    axes: dict[str, np.ndarray]
    correction: Correction | None = field(default=None, repr=False)
    removed_echo: RemovedEcho | None = None
    beam: Beam | None = None  # of a stripmap, if the pulses showed it

    def __post_init__(self) -> None:
        lengths = tuple(len(points) for points in self.axes.values())
        if self.values.shape != lengths or not self.values.size:
            raise InputError(f"an image of {self.values.shape} does not fit axes of {lengths}")

    @property
    def entropy(self) -> float:
        return entropy(self.values)

    @property
    def peak_m(self) -> dict[str, float]:
        """Where the brightest value lies."""
        _, index = max((p.max(), -(start + int(p.argmax()))) for start, p in _powers(self.values))
        place = np.unravel_index(-index, self.values.shape)
        return {name: float(points[i]) for (name, points), i in zip(self.axes.items(), place)}

    def save(self, file: BinaryIO) -> None:
        """As .npz: `image` or, with three axes, `volume`; the axes; and any correction."""
        arrays = {"image" if self.values.ndim == 2 else "volume": self.values, **self.axes}
        if self.correction:
            arrays["path_correction_m"] = self.correction.path_m
            arrays["phase_correction_rad"] = self.correction.phase_rad
        write_arrays(file, **arrays)


def _powers(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    flat = values.reshape(-1)
    for start in range(0, len(flat), _CHUNK):
        yield start, np.square(np.abs(flat[start : start + _CHUNK]), dtype=np.float64)


def entropy(values: np.ndarray) -> float:
    """−Σ p ln p of each pixel's share p of the power; lower is sharper. NaN for an empty image."""
    total = weighted = 0.0
    for _, power in _powers(values):
        total += power.sum()
        weighted += power @ np.log(power + 1e-300)
    return float(np.log(total) - weighted / total) if total > 0 else np.nan
