"""How brightly the antenna's pattern lights each pixel of a SAR image."""

import numpy as np

from widelane.radar.common.findings import Beam
from widelane.radar.common.pattern import (
    divide_by_gain,
    gaussian_gain,
    lattice_indices,
    some_antennas,
)
from widelane.radar.sar.projection.beam import beam_gains, heading_of
from widelane.radar.sar.projection.grid import Grid
from widelane.radar.sar.projection.settings import SarSettings


def even_out(
    values: np.ndarray, grid: Grid, path_m: np.ndarray, settings: SarSettings, beam: Beam | None
) -> None:
    """Divide an image by the gain of the settings' antenna, which faces the grid's side."""
    along_deg, across_deg, depression_deg = settings.pattern_deg
    heading = heading_of(path_m)
    outward = np.cross(heading, [0, 0, 1])
    outward /= max(np.linalg.norm(outward), np.finfo(float).tiny)
    if (grid.middle_m() - path_m.mean(axis=0)) @ outward < 0:
        outward = -outward
    squint_rad = np.radians(beam.summary()["squint_deg"] if beam else 0)
    antennas_m = some_antennas(path_m)
    rows, columns = (lattice_indices(length) for length in grid.shape)
    gains = np.empty((len(rows), len(columns)))
    for place, row in enumerate(rows):
        rays_m = grid.points(row, columns)[:, None] - antennas_m
        ranges_m = np.linalg.norm(rays_m, axis=2) + np.finfo(float).tiny
        ahead_rad = np.arcsin(np.clip(rays_m @ heading / ranges_m, -1, 1)) - squint_rad
        below_rad = np.arctan2(-rays_m[..., 2], rays_m @ outward) - np.radians(depression_deg)
        lit = gaussian_gain(ahead_rad, along_deg) * gaussian_gain(below_rad, across_deg)
        gains[place] = np.sum(lit * beam_gains(beam, rays_m, ranges_m), axis=1)
    divide_by_gain(values, gains)
