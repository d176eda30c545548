"""How a stripmap's beam weights each pulse, and the beam that the settings state."""

import struct

import numpy as np

from widelane.errors import InputError
from widelane.radar.common.findings import Beam
from widelane.radar.sar.projection.settings import SarSettings
from widelane.settings.sar import BEAMWIDTH

# A pulse's weight fades from 1 at 0.75 half-widths from the beam's centre to 0 at 1.25.
EDGE_HALF_WIDTHS, _FADE_HALF_WIDTHS = 1.25, 0.5


def beam_record(beam: Beam | None) -> bytes:
    """The kernels' struct Beam, in geometry.h. All zeros means that every pulse counts."""
    if beam is None:
        return struct.pack("6d", 0, 0, 0, 0, 0, 0)
    edge, fade = EDGE_HALF_WIDTHS * beam.half_width, _FADE_HALF_WIDTHS * beam.half_width
    return struct.pack("6d", *beam.heading, beam.centre, edge, fade)


def beam_gains(beam: Beam | None, rays_m: np.ndarray, ranges_m: np.ndarray) -> np.ndarray | float:
    """The kernels' weight for each ray [..., 3] from the antenna, whose length is `ranges_m`."""
    if beam is None or not beam.half_width:
        return 1.0
    edge, fade = EDGE_HALF_WIDTHS * beam.half_width, _FADE_HALF_WIDTHS * beam.half_width
    off_centre = np.abs(rays_m @ beam.heading / ranges_m - beam.centre)
    inside = np.clip((edge - off_centre) / fade, 0, 1)
    return inside * inside * (3 - 2 * inside)  # the cubic that starts and ends level


def heading_of(positions_m: np.ndarray) -> np.ndarray:
    """The unit vector from a path's first position to its last."""
    chord_m = positions_m[-1] - positions_m[0]
    if not chord_m.any():
        raise InputError("a beamwidth needs a path that does not end where it starts")
    return chord_m / np.linalg.norm(chord_m)


def stated_beam(settings: SarSettings, positions_m: np.ndarray) -> Beam | None:
    """The beam that the settings give, or None if they leave it open or take all pulses."""
    if settings.beamwidth_deg in (0, BEAMWIDTH.high):
        return None
    edges_deg = settings.squint_deg + settings.beamwidth_deg * np.array([-0.5, 0.5])
    low, high = np.sin(np.radians(edges_deg.clip(-90, 90))).tolist()
    heading = tuple(heading_of(positions_m).tolist())
    return Beam(heading, centre=(low + high) / 2, half_width=(high - low) / 2)
