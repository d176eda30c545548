"""Where on Earth an image lies, and how its pulses were taken."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from widelane.earth.position import Position
from widelane.errors import InputError
from widelane.radar.common.findings import Beam
from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.common.values import REAL_KINDS, spread_indices

OUTLINE_PULSES = 64  # that stand for a path
NOMINAL_INTERVAL_S = 1e-3  # between pulses whose times are not known
_SAMPLED_PULSES = 2048  # a stripmap's pixel sees only a small share of them


@dataclass(frozen=True)
class Provenance:
    """What is known of a recording beside its pulses.

    Attributes:
        origin: The place on Earth from which x, y and z are east, north and up.
        start_s: The Unix time at which the pulses' own time is 0.
        collector: The radar's name.
        classification: The marking that its file bears.
    """

    origin: Position | None = None
    start_s: float = 0.0
    collector: str = ""
    classification: str = ""

    def as_keys(self) -> dict[str, Any]:
        """What is known, as the keys of a file or a message."""
        keys = {name: value for name, value in vars(self).items() if value}
        if self.origin:
            keys["origin"] = [float(value) for value in astuple(self.origin)]
        return keys


def provenance_from(keys: Mapping[str, Any]) -> Provenance:
    """The inverse of Provenance.as_keys(). Other keys are ignored."""
    origin, start_s = np.ravel(keys.get("origin", [])), np.ravel(keys.get("start_s", 0.0))
    if origin.dtype.kind not in REAL_KINDS or len(origin) not in (0, 3):
        raise InputError("'origin' must be a latitude, a longitude and a height")
    if start_s.dtype.kind not in REAL_KINDS or len(start_s) != 1 or not np.isfinite(start_s[0]):
        raise InputError("'start_s' must be one number")
    return Provenance(
        origin=Position(*map(float, origin)).checked() if len(origin) else None,
        start_s=float(start_s[0]),
        collector=str(keys.get("collector", "")),
        classification=str(keys.get("classification", "")).strip(),
    )


@dataclass(frozen=True, eq=False)
class Collection:
    """How a SAR image was taken, in outline.

    Attributes:
        times_s: Of some pulses from the first to the last.
        positions_m: Where the antenna was then, as [pulse, 3].
        band_hz: The lowest and the highest frequency.
        ground_m: The z of the pixels, or the middle of a height map's.
        beam: What limited each pixel's pulses, if anything.
        oddity: Why this is not one antenna's image of a plane in air, or "" if it is.
    """

    times_s: np.ndarray
    positions_m: np.ndarray
    band_hz: tuple[float, float]
    ground_m: float = 0.0
    beam: Beam | None = None
    oddity: str = ""

    def support(self, point_m: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The middle time of a point's pulses, and the least and greatest wavenumber along x and y.

        A point that no pulse lit has the pulse that came nearest to it.

        Args:
            point_m: Its x, y and z.
        """
        times_s = np.linspace(self.times_s[0], self.times_s[-1], _SAMPLED_PULSES)
        path_m = [np.interp(times_s, self.times_s, axis) for axis in self.positions_m.T]
        rays = point_m - np.transpose(path_m)
        looks = rays / np.linalg.norm(rays, axis=1, keepdims=True)
        if self.beam:
            off_centre = np.abs(looks @ self.beam.heading - self.beam.centre)
            is_lit = off_centre <= max(self.beam.half_width, off_centre.min())
            times_s, looks = times_s[is_lit], looks[is_lit]
        edges = np.concatenate([2 * hz / LIGHT_MPS * looks[:, :2] for hz in self.band_hz])
        return float(times_s.mean()), edges.min(axis=0), edges.max(axis=0)


def outline(times_s: np.ndarray | None, positions_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times and positions of a few pulses from all along a path."""
    chosen = spread_indices(len(positions_m), min(len(positions_m), OUTLINE_PULSES))
    return NOMINAL_INTERVAL_S * chosen if times_s is None else times_s[chosen], positions_m[chosen]
