"""Mean sea level, by the EGM96 model of NASA and the US National Geospatial-Intelligence Agency.

egm96.npz holds that model's public-domain heights at every 15 minutes of arc, rounded to metres.
Its rows run from the south pole to the north, and its columns east from 180° W.
"""

from functools import cache
from pathlib import Path

import numpy as np

_STEP_DEG = 0.25


@cache
def _heights_m() -> np.ndarray:
    with np.load(Path(__file__).with_name("egm96.npz")) as table:
        return table["heights_m"]


def geoid_height_m(lat_deg: float, lon_deg: float) -> float:
    """How far sea level lies above the WGS 84 ellipsoid, interpolated between four nodes."""
    heights_m = _heights_m()
    rows, columns = heights_m.shape
    y, x = (lat_deg + 90) / _STEP_DEG, (lon_deg + 180) % 360 / _STEP_DEG
    row, column = min(int(y), rows - 2), int(x)
    corners_m = heights_m[row : row + 2, [column % columns, (column + 1) % columns]]
    north, east = y - row, x - column
    return float([1 - north, north] @ corners_m @ [1 - east, east])
