"""Places on the Earth, in WGS 84."""

import math
from dataclasses import dataclass

import numpy as np

from widelane.errors import check_range

EARTH_RATE_RADPS = 7.2921151467e-5
_AXIS_M = 6_378_137.0
_FLATTENING = 1 / 298.257223563
_ECCENTRICITY_SQUARED = _FLATTENING * (2 - _FLATTENING)
_LATITUDE_STEPS = 4  # each shrinks the error by the squared eccentricity, or 150 times


def _normal_m(lat: float) -> float:
    """The ellipsoid's radius of curvature in the prime vertical."""
    return _AXIS_M / math.sqrt(1 - _ECCENTRICITY_SQUARED * math.sin(lat) ** 2)


@dataclass(frozen=True)
class Position:
    """A place.

    Attributes:
        lat_deg: Geodetic latitude, north positive.
        lon_deg: Longitude, east positive.
        height_m: Height above the ellipsoid.
    """

    lat_deg: float
    lon_deg: float
    height_m: float

    def checked(self) -> "Position":
        """Return the position, or raise InputError if no receiver could be there."""
        check_range("latitude", self.lat_deg, -90, 90)
        check_range("longitude", self.lon_deg, -180, 360)
        check_range("height in metres", self.height_m, -1000, 100_000)
        return self

    def ecef_m(self) -> np.ndarray:
        """The Earth-centred, Earth-fixed x, y and z."""
        lat, lon = math.radians(self.lat_deg), math.radians(self.lon_deg)
        normal_m = _normal_m(lat)
        from_axis_m = (normal_m + self.height_m) * math.cos(lat)
        z = (normal_m * (1 - _ECCENTRICITY_SQUARED) + self.height_m) * math.sin(lat)
        return np.array([from_axis_m * math.cos(lon), from_axis_m * math.sin(lon), z])

    @classmethod
    def from_ecef(cls, ecef_m: np.ndarray) -> "Position":
        """The reverse of ecef_m().

        Args:
            ecef_m: Earth-centred, Earth-fixed x, y and z.
        """
        x, y, z = ecef_m.tolist()
        from_axis_m = math.hypot(x, y)
        lat = math.atan2(z, from_axis_m * (1 - _ECCENTRICITY_SQUARED))
        for _ in range(_LATITUDE_STEPS):
            normal_m = _normal_m(lat)
            lat = math.atan2(z + _ECCENTRICITY_SQUARED * normal_m * math.sin(lat), from_axis_m)
        height_m = from_axis_m * math.cos(lat) + z * math.sin(lat) - _AXIS_M**2 / normal_m
        return cls(math.degrees(lat), math.degrees(math.atan2(y, x)), height_m)

    def enu_axes(self) -> np.ndarray:
        """The directions east, north and up from here, as rows in Earth-fixed coordinates."""
        lat, lon = math.radians(self.lat_deg), math.radians(self.lon_deg)
        sin_lat, cos_lat = math.sin(lat), math.cos(lat)
        sin_lon, cos_lon = math.sin(lon), math.cos(lon)
        return np.array(
            [
                [-sin_lon, cos_lon, 0],
                [-sin_lat * cos_lon, -sin_lat * sin_lon, cos_lat],
                [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat],
            ]
        )

    def offset_enu_m(self, other: "Position") -> np.ndarray:
        """How far east, north and up another place lies from here.

        Args:
            other: That place.
        """
        return self.enu_axes() @ (other.ecef_m() - self.ecef_m())

    def look_angles(self, towards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The azimuths and elevations, in radians, of directions seen from here.

        Args:
            towards: Earth-fixed vectors [..., 3] of any length.
        """
        enu = towards @ self.enu_axes().T
        east, north, up = enu[..., 0], enu[..., 1], enu[..., 2]
        return np.arctan2(east, north) % (2 * np.pi), np.arctan2(up, np.hypot(east, north))


def turned_by_earth(ecef: np.ndarray, flight_s: np.ndarray) -> np.ndarray:
    """Vectors [..., 3] in the Earth-fixed frame of `flight_s` later."""
    angle = EARTH_RATE_RADPS * flight_s
    cos, sin = np.cos(angle), np.sin(angle)
    turned = ecef.copy()
    turned[..., 0] = cos * ecef[..., 0] + sin * ecef[..., 1]
    turned[..., 1] = cos * ecef[..., 1] - sin * ecef[..., 0]
    return turned
