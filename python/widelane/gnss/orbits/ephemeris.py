"""Broadcast orbits and clocks, IS-GPS-200 20.3.3.3.3 and 20.3.3.4.3."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from types import SimpleNamespace

import numpy as np

from widelane.gnss.orbits.earth import EARTH_RATE_RADPS
from widelane.gnss.orbits.time import WEEK_S

GM = 3.986005e14
VALID_S = 4 * 3600.0  # either side of toe; twice the fitted span
_RELATIVITY = -4.442807633e-10


@dataclass(frozen=True, kw_only=True)
class Ephemeris:
    """Fields have the standard's names, in seconds, metres and radians.

    `toe` and `toc` count from the GPS epoch, not from the start of a week. `tgd` is the whole
    group delay of the signal that carried the ephemeris.
    """

    prn: int
    toe: float
    toc: float
    sqrt_a: float
    e: float
    m0: float
    omega: float
    omega0: float
    i0: float
    delta_n: float = 0.0
    a_dot: float = 0.0
    delta_n_dot: float = 0.0
    omega_dot: float = 0.0
    idot: float = 0.0
    cuc: float = 0.0
    cus: float = 0.0
    crc: float = 0.0
    crs: float = 0.0
    cic: float = 0.0
    cis: float = 0.0
    af0: float = 0.0
    af1: float = 0.0
    af2: float = 0.0
    tgd: float = 0.0
    iode: int = 0
    iodc: int = 0
    health: int = 0
    accuracy_m: float = 2.0


class Orbits:
    """Several ephemerides, evaluated together."""

    def __init__(self, ephemerides: Sequence[Ephemeris]) -> None:
        names = [field.name for field in fields(Ephemeris)]
        table = np.array([[getattr(e, name) for e in ephemerides] for name in names], float)
        self._terms = SimpleNamespace(**dict(zip(names, table)))

    def at(self, gps_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Earth-fixed positions [..., satellite, 3] and clock offsets [..., satellite]."""
        k = self._terms
        age = gps_s - k.toe
        mean = k.m0 + (GM**0.5 / k.sqrt_a**3 + k.delta_n + k.delta_n_dot * age / 2) * age
        eccentric = mean + k.e * np.sin(mean)
        for _ in range(3):
            eccentric -= (eccentric - k.e * np.sin(eccentric) - mean) / (
                1 - k.e * np.cos(eccentric)
            )
        sin_e, cos_e = np.sin(eccentric), np.cos(eccentric)
        latitude = np.arctan2(np.sqrt(1 - k.e**2) * sin_e, cos_e - k.e) + k.omega
        sin_2, cos_2 = np.sin(2 * latitude), np.cos(2 * latitude)
        latitude += k.cus * sin_2 + k.cuc * cos_2
        radius = (k.sqrt_a**2 + k.a_dot * age) * (1 - k.e * cos_e) + k.crs * sin_2 + k.crc * cos_2
        inclination = k.i0 + k.idot * age + k.cis * sin_2 + k.cic * cos_2
        node = k.omega0 + k.omega_dot * age - EARTH_RATE_RADPS * (age + k.toe % WEEK_S)
        x, y = radius * np.cos(latitude), radius * np.sin(latitude)
        level_y, sin_n, cos_n = y * np.cos(inclination), np.sin(node), np.cos(node)
        position = [
            x * cos_n - level_y * sin_n,
            x * sin_n + level_y * cos_n,
            y * np.sin(inclination),
        ]
        since = gps_s - k.toc
        clock_s = k.af0 + since * (k.af1 + since * k.af2) + _RELATIVITY * k.e * k.sqrt_a * sin_e
        return np.stack(position, axis=-1), clock_s - k.tgd


def best_ephemerides(candidates: Sequence[Ephemeris], gps_s: float) -> list[Ephemeris]:
    """Each satellite's valid ephemeris nearest in time, if it is healthy, in order of PRN."""
    best: dict[int, Ephemeris] = {}
    for ephemeris in sorted(candidates, key=lambda e: -abs(e.toe - gps_s)):
        if abs(ephemeris.toe - gps_s) <= VALID_S:
            best[ephemeris.prn] = ephemeris
    return [best[prn] for prn in sorted(best) if best[prn].health == 0]
