"""Where the antenna was, by time."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from widelane.earth.geoid import geoid_height_m
from widelane.earth.position import Position
from widelane.errors import InputError
from widelane.headings import words
from widelane.radar.common.files import FileName
from widelane.radar.sar.projection.history import per_pulse
from widelane.tables import TIMED_PLACES, TIMED_POSITIONS, headings_of, parse_table, table_text

# The words of a heading that say what a height counts from, as NMEA uses them.
_ABOVE_SEA = {"alt", "altitude", "elev", "elevation", "msl", "amsl"}
_ABOVE_ELLIPSOID = {"hae", "ellipsoid", "ellipsoidal"}
_METRES_PER_DEGREE = 111e3
# Longitudes and latitudes, read as metres, show all of these signs. The limits are round figures
# that keep clear of a real rail, even a short one away from the origin.
_SHORT_WAVELENGTHS = 10  # the path is too short to resolve anything
_FAR_SPANS = 100  # it lies this many times its own size from the origin
_STEPS_PER_WAVELENGTH = 200  # it creeps along in steps that are smaller than this
_LEAST_STEPS = 8  # and it does move along, unlike the jitter of an antenna that stands still


def check_not_degrees(positions_m: np.ndarray, wavelength_m: float) -> None:
    """Refuse positions that are evidently longitudes and latitudes."""
    level = positions_m[:, :2]
    lesser, greater = np.sort(np.abs(level).max(axis=0))
    if len(level) < 2 or lesser > 90 or greater > 360:
        return
    span = float(np.linalg.norm(np.ptp(level, axis=0)))
    step = float(np.linalg.norm(np.diff(level, axis=0), axis=1).mean())
    is_short = span < _SHORT_WAVELENGTHS * wavelength_m
    is_far_from_origin = greater > max(1, _FAR_SPANS * span) and lesser > span
    creeps = step < wavelength_m / _STEPS_PER_WAVELENGTH and span > _LEAST_STEPS * step
    is_a_path_in_degrees = span * _METRES_PER_DEGREE > wavelength_m
    if is_short and is_far_from_origin and creeps and is_a_path_in_degrees:
        raise InputError(
            f"the positions are evidently degrees, since they span only {span:.2g} about "
            f"({level[0, 0]:.5f}, {level[0, 1]:.5f}): positions_m must be metres east, north and up"
        )


class Track:
    """The antenna's position at any time, from a cubic spline through logged points.

    Args:
        times_s: The times of the points, which must rise.
        positions_m: Their positions, as [point, 3].
        origin: The place on Earth from which those are east, north and up, if it is known.
    """

    def __init__(
        self, times_s: ArrayLike, positions_m: ArrayLike, origin: Position | None = None
    ) -> None:
        self.origin = origin
        count = np.size(times_s)
        if count < 2:
            raise InputError("a track needs two points or more")
        self.times_s = per_pulse("times", times_s, count)
        rises = np.diff(self.times_s) > 0
        if not rises.all():
            last_good_s = self.times_s[rises.argmin()]
            raise InputError(f"the times must rise, and do not after {last_good_s}")
        positions_m = per_pulse("positions", positions_m, count, width=3)
        self._spline = CubicSpline(self.times_s, positions_m)

    def covers(self, times_s: np.ndarray) -> np.ndarray:
        """For each time, whether it lies between the first point and the last.

        Args:
            times_s: Times on the track's own clock.
        """
        return (times_s >= self.times_s[0]) & (times_s <= self.times_s[-1])

    def at(self, times_s: ArrayLike) -> np.ndarray:
        """The position at each time, as [time, 3] in metres.

        Args:
            times_s: Times on the track's own clock. Beyond its ends the spline is extended.
        """
        return self._spline(times_s)

    def velocity_at(self, times_s: ArrayLike) -> np.ndarray:
        """The velocity at each time, as [time, 3] in metres a second.

        Args:
            times_s: As for at().
        """
        return self._spline(times_s, 1)


def _geographic_track(text: str, height_heading: str, origin: Position | None) -> Track:
    table = parse_table(text, TIMED_PLACES)
    if not len(table):
        return Track([], [])
    said = set(words(height_heading))
    is_above_sea = bool(said & _ABOVE_SEA) and not said & _ABOVE_ELLIPSOID
    _, lat_deg, lon_deg, _ = table[0]
    Position(lat_deg, lon_deg, 0.0).checked()
    zero_m = geoid_height_m(lat_deg, lon_deg) if is_above_sea else 0.0
    origin = origin or Position(float(lat_deg), float(lon_deg), zero_m)
    places = [Position(lat, lon, zero_m + height).checked() for _, lat, lon, height in table]
    return Track(table[:, 0], [origin.offset_enu_m(place) for place in places], origin)


def read_track(path: FileName, origin: Position | None = None) -> Track:
    """Read a track from a table of text, such as a CSV file.

    Args:
        path: A file with the columns time, east, north and up, by heading or else in that order;
            or headed time, latitude, longitude and height.
        origin: Where on Earth the local frame starts. For latitudes and longitudes it is by default
            at height 0 below the first point.
    """
    with table_text(path) as text:
        geographic = headings_of(text, TIMED_PLACES)
        if geographic and not headings_of(text, TIMED_POSITIONS):
            return _geographic_track(text, geographic[-1], origin)
        table = parse_table(text, TIMED_POSITIONS)
        return Track(table[:, 0], table[:, 1:], origin)
