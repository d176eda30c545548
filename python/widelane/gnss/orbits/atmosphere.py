"""The delays of the ionosphere and the troposphere. Angles are in radians."""

import math
from dataclasses import dataclass

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.earth.position import Position


@dataclass(frozen=True)
class Ionosphere:
    """The broadcast (Klobuchar) model of IS-GPS-200, 20.3.3.5.2.5.

    Attributes:
        alpha: The four coefficients of the daytime delay's amplitude.
        beta: The four coefficients of its period.
    """

    alpha: tuple[float, ...]
    beta: tuple[float, ...]

    def delay_m(
        self, where: Position, azimuth: np.ndarray, elevation: np.ndarray, gps_s: float | np.ndarray
    ) -> np.ndarray:
        """The delay of a code on L1.

        Args:
            where: The receiver.
            azimuth: Of each satellite, in radians.
            elevation: Of each satellite, in radians.
            gps_s: The time, in seconds from the GPS epoch.
        """
        # The steps and all numbers are those of the standard's figure 20-4, in semicircles.
        rise = np.maximum(elevation, 0) / np.pi
        earth_angle = 0.0137 / (rise + 0.11) - 0.022
        pierce_lat = where.lat_deg / 180 + earth_angle * np.cos(azimuth)
        pierce_lat = np.minimum(np.maximum(pierce_lat, -0.416), 0.416)
        pierce_lon = where.lon_deg / 180 + earth_angle * np.sin(azimuth) / np.cos(
            np.pi * pierce_lat
        )
        magnetic_lat = pierce_lat + 0.064 * np.cos(np.pi * (pierce_lon - 1.617))
        amplitude_s = np.maximum(_cubic(self.alpha, magnetic_lat), 0)
        period_s = np.maximum(_cubic(self.beta, magnetic_lat), 72_000)
        local_time_s = (43_200 * pierce_lon + gps_s) % 86_400
        phase = 2 * np.pi * (local_time_s - 50_400) / period_s
        cosine = 1 - phase**2 / 2 + phase**4 / 24
        daytime_s = np.where(np.abs(phase) < 1.57, amplitude_s * cosine, 0)
        obliquity = 1 + 16 * (0.53 - rise) ** 3
        return LIGHT_MPS * obliquity * (5e-9 + daytime_s)


NIGHT = Ionosphere((0.0,) * 4, (0.0,) * 4)  # the model's least delay, for when it is not known


def _cubic(coefficients: tuple[float, ...], x: np.ndarray) -> np.ndarray:
    c0, c1, c2, c3 = coefficients
    return c0 + x * (c1 + x * (c2 + x * c3))


def troposphere_m(where: Position, elevation: np.ndarray) -> np.ndarray:
    """The troposphere's delay, which is the same for all signals.

    It is Saastamoinen's zenith delay in the standard atmosphere at 70% humidity, with Black and
    Eisner's mapping to the slant path.
    """
    height_m = min(max(where.height_m, -500), 44_000)  # the pressure's formula ends at 44.3 km
    pressure_hpa = 1013.25 * (1 - 2.2557e-5 * height_m) ** 5.2568
    kelvin = max(288.15 - 0.0065 * height_m, 216.65)
    vapour_hpa = 0.7 * 6.108 * math.exp((17.15 * kelvin - 4684) / (kelvin - 38.45))
    gravity = 1 - 0.00266 * math.cos(2 * math.radians(where.lat_deg)) - 2.8e-7 * height_m
    zenith_m = 0.002277 * (pressure_hpa / gravity + (1255 / kelvin + 0.05) * vapour_hpa)
    return zenith_m * 1.001 / np.sqrt(0.002001 + np.sin(elevation) ** 2)
