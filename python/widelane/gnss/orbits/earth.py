"""WGS 84 coordinates and the delays of the atmosphere."""

import math
from dataclasses import dataclass

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.errors import check_range

EARTH_RATE_RADPS = 7.2921151467e-5
_AXIS_M = 6_378_137.0
_FLATTENING = 1 / 298.257223563
_E2 = _FLATTENING * (2 - _FLATTENING)


@dataclass(frozen=True)
class Position:
    """Geodetic latitude and longitude, and height above the ellipsoid."""

    lat_deg: float
    lon_deg: float
    height_m: float

    def checked(self) -> "Position":
        check_range("latitude", self.lat_deg, -90, 90)
        check_range("longitude", self.lon_deg, -180, 360)
        check_range("height in metres", self.height_m, -1000, 100_000)
        return self

    def ecef_m(self) -> np.ndarray:
        lat, lon = math.radians(self.lat_deg), math.radians(self.lon_deg)
        normal = _AXIS_M / math.sqrt(1 - _E2 * math.sin(lat) ** 2)
        level = (normal + self.height_m) * math.cos(lat)
        z = (normal * (1 - _E2) + self.height_m) * math.sin(lat)
        return np.array([level * math.cos(lon), level * math.sin(lon), z])

    @classmethod
    def from_ecef(cls, ecef_m: np.ndarray) -> "Position":
        x, y, z = ecef_m.tolist()
        level = math.hypot(x, y)
        lat = math.atan2(z, level * (1 - _E2))
        for _ in range(4):
            normal = _AXIS_M / math.sqrt(1 - _E2 * math.sin(lat) ** 2)
            lat = math.atan2(z + _E2 * normal * math.sin(lat), level)
        height = level * math.cos(lat) + z * math.sin(lat) - _AXIS_M**2 / normal
        return cls(math.degrees(lat), math.degrees(math.atan2(y, x)), height)

    def enu_axes(self) -> np.ndarray:
        """Rows east, north and up, in Earth-fixed coordinates."""
        lat, lon = math.radians(self.lat_deg), math.radians(self.lon_deg)
        sin_lat, cos_lat, sin_lon, cos_lon = (
            f(a) for a in (lat, lon) for f in (math.sin, math.cos)
        )
        return np.array(
            [
                [-sin_lon, cos_lon, 0],
                [-sin_lat * cos_lon, -sin_lat * sin_lon, cos_lat],
                [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat],
            ]
        )

    def offset_enu_m(self, other: "Position") -> np.ndarray:
        """Where `other` lies from here."""
        return self.enu_axes() @ (other.ecef_m() - self.ecef_m())

    def look_angles(self, towards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Azimuth and elevation, in radians, of Earth-fixed vectors [..., 3]."""
        enu = towards @ self.enu_axes().T
        east, north, up = enu[..., 0], enu[..., 1], enu[..., 2]
        return np.arctan2(east, north) % (2 * np.pi), np.arctan2(up, np.hypot(east, north))


def turned_by_earth(ecef: np.ndarray, flight_s: np.ndarray) -> np.ndarray:
    """Vectors [..., 3] in the Earth-fixed frame of `flight_s` later."""
    angle = EARTH_RATE_RADPS * flight_s
    cos, sin, turned = np.cos(angle), np.sin(angle), ecef.copy()
    turned[..., 0] = cos * ecef[..., 0] + sin * ecef[..., 1]
    turned[..., 1] = cos * ecef[..., 1] - sin * ecef[..., 0]
    return turned


@dataclass(frozen=True)
class Ionosphere:
    """The broadcast (Klobuchar) model, IS-GPS-200 20.3.3.5.2.5."""

    alpha: tuple[float, ...]
    beta: tuple[float, ...]

    def delay_m(
        self, where: Position, azimuth: np.ndarray, elevation: np.ndarray, gps_s: float | np.ndarray
    ) -> np.ndarray:
        """The L1 code delay. Within, angles are in semicircles."""
        rise = np.maximum(elevation, 0) / np.pi
        reach = 0.0137 / (rise + 0.11) - 0.022
        lat = np.minimum(np.maximum(where.lat_deg / 180 + reach * np.cos(azimuth), -0.416), 0.416)
        lon = where.lon_deg / 180 + reach * np.sin(azimuth) / np.cos(np.pi * lat)
        magnetic = lat + 0.064 * np.cos(np.pi * (lon - 1.617))
        amplitude_s, period_s = (
            c0 + magnetic * (c1 + magnetic * (c2 + magnetic * c3))
            for c0, c1, c2, c3 in (self.alpha, self.beta)
        )
        x = 2 * np.pi * ((43_200 * lon + gps_s) % 86_400 - 50_400) / np.maximum(period_s, 72_000)
        day_s = np.maximum(amplitude_s, 0) * (1 - x**2 / 2 + x**4 / 24) * (np.abs(x) < 1.57)
        return LIGHT_MPS * (1 + 16 * (0.53 - rise) ** 3) * (5e-9 + day_s)


NIGHT = Ionosphere((0.0,) * 4, (0.0,) * 4)  # the model's least delay, for when it is not known


def troposphere_m(where: Position, elevation: np.ndarray) -> np.ndarray:
    """Saastamoinen's zenith delay in a standard atmosphere at 70% humidity, mapped to a slant."""
    height_m = min(max(where.height_m, -500), 44_000)
    pressure_hpa = 1013.25 * (1 - 2.2557e-5 * height_m) ** 5.2568
    kelvin = max(288.15 - 0.0065 * height_m, 216.65)
    vapour_hpa = 0.7 * 6.108 * math.exp((17.15 * kelvin - 4684) / (kelvin - 38.45))
    gravity = 1 - 0.00266 * math.cos(2 * math.radians(where.lat_deg)) - 2.8e-7 * height_m
    zenith_m = 0.002277 * (pressure_hpa / gravity + (1255 / kelvin + 0.05) * vapour_hpa)
    return zenith_m * 1.001 / np.sqrt(0.002001 + np.sin(elevation) ** 2)
