"""The directions in which a stripmap's pulses count."""

import struct
from dataclasses import dataclass

import numpy as np

from widelane.errors import InputError
from widelane.radar.sar.projection.settings import SarSettings

NO_BEAM = struct.pack("6d", 0, 0, 0, 0, 0, 0)
# A pulse's weight is 1 up to 0.75 half-widths from the beam's centre, and 0 from 1.25.
EDGE, _TAPER = 1.25, 0.5


@dataclass(frozen=True)
class Beam:
    """A cone about the unit vector `heading`. Its `centre` and `half_width` are direction cosines
    against that, which are the sines of angles from broadside."""

    heading: tuple[float, ...]
    centre: float
    half_width: float

    @property
    def record(self) -> bytes:
        """The kernels' Beam."""
        widths = EDGE * self.half_width, _TAPER * self.half_width
        return struct.pack("6d", *self.heading, self.centre, *widths)

    def summary(self) -> dict[str, float]:
        """As the settings would state it."""
        sines = np.clip([self.centre - self.half_width, self.centre + self.half_width], -1, 1)
        low, high = np.degrees(np.arcsin(sines)).tolist()
        return {"beamwidth_deg": high - low, "squint_deg": (low + high) / 2}


def heading_of(positions_m: np.ndarray) -> np.ndarray:
    chord = positions_m[-1] - positions_m[0]
    if not chord.any():
        raise InputError("a beamwidth needs a path that does not end where it starts")
    return chord / np.linalg.norm(chord)


def stated_beam(settings: SarSettings, positions_m: np.ndarray) -> Beam | None:
    """None if the settings leave it open, or take all pulses."""
    if settings.beamwidth_deg in (0, 180):
        return None
    edges_deg = settings.squint_deg + settings.beamwidth_deg * np.array([-0.5, 0.5])
    low, high = np.sin(np.radians(edges_deg.clip(-90, 90))).tolist()
    return Beam(tuple(heading_of(positions_m).tolist()), (low + high) / 2, (high - low) / 2)
