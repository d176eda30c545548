"""The geoid, against the test points that come with EGM96 and against PROJ's copy of its grid."""

from pathlib import Path

import numpy as np
import pytest

from widelane.earth.geoid import geoid_height_m

PROJ_GRID = Path("/usr/share/proj/egm96_15.gtx")


@pytest.mark.parametrize(
    ("lat_deg", "lon_deg", "height_m"),
    [
        (38.628155, 269.779155, -31.628),
        (-14.621217, 305.021114, -2.969),
        (46.874319, 102.448729, -43.575),
        (-23.617446, 133.874712, 15.871),
        (38.625473, 359.9995, 50.066),
        (-0.466744, 0.0023, 17.329),
    ],
)
def test_the_models_own_test_points(lat_deg, lon_deg, height_m):
    assert geoid_height_m(lat_deg, lon_deg) == pytest.approx(height_m, abs=0.6)


@pytest.mark.skipif(not PROJ_GRID.exists(), reason="PROJ's grids are not installed")
def test_all_over_the_earth():
    from scipy.ndimage import map_coordinates

    grid = np.fromfile(PROJ_GRID, ">f4", offset=40).reshape(721, 1440).astype(float)
    edges = [[90, 180], [-90, -180], [0, 179.999], [51, 360], [35.7, 139.7]]
    places = np.vstack(
        [np.random.default_rng(0).uniform([-90, -180], [90, 180], (20_000, 2)), edges]
    )
    theirs = map_coordinates(grid, 4 * (places + np.array([90, 180])).T, order=3, mode="grid-wrap")
    errors_m = np.abs([geoid_height_m(*each) for each in places] - theirs)
    is_polar = abs(places[:, 0]) > 88  # where their spline wraps from one pole to the other
    print(f"within {errors_m[~is_polar].max():.2f} m")
    assert errors_m[~is_polar].max() < 1.2 and errors_m[-5:].max() < 0.6
