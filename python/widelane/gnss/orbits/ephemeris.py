"""Broadcast orbits and clocks, IS-GPS-200 20.3.3.3.3 and 20.3.3.4.3."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from types import SimpleNamespace

import numpy as np

from widelane.gnss.orbits.earth import EARTH_RATE_RADPS
from widelane.gnss.orbits.time import WEEK_S
from widelane.gnss.signals.identity import OfSatellite, SatelliteId, System
from widelane.gnss.signals.signal import Signal

GM = 3.986005e14  # the Earth's gravitational constant, in m³/s², as the standard has it
# Satellites start to send an ephemeris as its fit interval starts, give or take some seconds.
_FIT_MARGIN_S = 60.0
USUAL_FIT_S = 4 * 3600.0
UNKNOWN_ACCURACY_M = 8192.0  # stands for "no prediction: use at your own risk"
_RELATIVITY = -4.442807633e-10  # the standard's F, in s/√m
_KEPLER_STEPS = 3  # of Newton's method, as the standard asks for at least


@dataclass(frozen=True, kw_only=True)
class Ephemeris(OfSatellite):
    """One satellite's orbit and clock. Fields have the standard's names, in s, m and radians.

    Attributes:
        prn: The satellite's number.
        toe: The orbit's reference time, from the GPS epoch and not from the start of a week.
        toc: The clock's reference time, likewise.
        sqrt_a: The square root of the semi-major axis.
        e: The eccentricity.
        m0: The mean anomaly at `toe`.
        omega: The argument of perigee.
        omega0: The longitude of the ascending node at the start of the week.
        i0: The inclination at `toe`.
        delta_n: The mean motion, less that which the semi-major axis gives.
        a_dot: The rate of the semi-major axis; CNAV only.
        delta_n_dot: The rate of `delta_n`; CNAV only.
        omega_dot: The rate of the node's right ascension.
        idot: The rate of the inclination.
        cuc: The cosine correction to the argument of latitude.
        cus: Its sine correction.
        crc: The cosine correction to the radius.
        crs: Its sine correction.
        cic: The cosine correction to the inclination.
        cis: Its sine correction.
        af0: The clock's bias at `toc`.
        af1: Its drift.
        af2: Its term in the square of the time.
        tgd: The whole group delay of the signal that carried the ephemeris.
        iode: The issue number of the orbit.
        iodc: The issue number of the clock.
        health: 0 if the satellite may be used.
        accuracy_m: The user range accuracy.
        fit_s: The span, with `toe` in its middle, over which the orbit is valid.
        system: The satellite's system.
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
    fit_s: float = USUAL_FIT_S
    system: System = System.GPS

    @property
    def is_healthy(self) -> bool:
        """Whether the satellite vouches for its signal."""
        return self.health == 0 and self.accuracy_m < UNKNOWN_ACCURACY_M

    def covers(self, gps_s: float) -> bool:
        """Whether a time lies within the fit interval.

        Args:
            gps_s: The time, in seconds from the GPS epoch.
        """
        return abs(gps_s - self.toe) <= self.fit_s / 2 + _FIT_MARGIN_S


_TERMS = [field.name for field in fields(Ephemeris) if field.type is float]


class Orbits:
    """Several ephemerides, evaluated together."""

    def __init__(self, ephemerides: Sequence[Ephemeris]) -> None:
        table = np.array([[getattr(each, name) for each in ephemerides] for name in _TERMS], float)
        self._terms = SimpleNamespace(**dict(zip(_TERMS, table)))

    def at(self, gps_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Earth-fixed positions [..., satellite, 3] and clock offsets [..., satellite].

        The steps are those of the standard's table 20-IV.
        """
        k = self._terms
        age_s = gps_s - k.toe
        mean_motion = GM**0.5 / k.sqrt_a**3 + k.delta_n + k.delta_n_dot * age_s / 2
        eccentric_anomaly = _solve_kepler(k.m0 + mean_motion * age_s, k.e)
        sin_e, cos_e = np.sin(eccentric_anomaly), np.cos(eccentric_anomaly)
        true_anomaly = np.arctan2(np.sqrt(1 - k.e**2) * sin_e, cos_e - k.e)

        latitude = true_anomaly + k.omega
        sin_2, cos_2 = np.sin(2 * latitude), np.cos(2 * latitude)
        latitude += k.cus * sin_2 + k.cuc * cos_2
        axis_m = k.sqrt_a**2 + k.a_dot * age_s
        radius_m = axis_m * (1 - k.e * cos_e) + k.crs * sin_2 + k.crc * cos_2
        inclination = k.i0 + k.idot * age_s + k.cis * sin_2 + k.cic * cos_2
        node = k.omega0 + k.omega_dot * age_s - EARTH_RATE_RADPS * (age_s + k.toe % WEEK_S)

        # From the orbit's plane, with x towards its ascending node, to the Earth's frame.
        x, y = radius_m * np.cos(latitude), radius_m * np.sin(latitude)
        level_y = y * np.cos(inclination)
        sin_node, cos_node = np.sin(node), np.cos(node)
        position_m = [
            x * cos_node - level_y * sin_node,
            x * sin_node + level_y * cos_node,
            y * np.sin(inclination),
        ]
        since_s = gps_s - k.toc
        relativity_s = _RELATIVITY * k.e * k.sqrt_a * sin_e
        clock_s = k.af0 + since_s * (k.af1 + since_s * k.af2) + relativity_s
        return np.stack(position_m, axis=-1), clock_s - k.tgd


def _solve_kepler(mean_anomaly: np.ndarray, eccentricity: np.ndarray) -> np.ndarray:
    """The eccentric anomaly."""
    anomaly = mean_anomaly + eccentricity * np.sin(mean_anomaly)
    for _ in range(_KEPLER_STEPS):
        error = anomaly - eccentricity * np.sin(anomaly) - mean_anomaly
        anomaly -= error / (1 - eccentricity * np.cos(anomaly))
    return anomaly


def for_signal(ephemeris: Ephemeris, signal: Signal) -> Ephemeris:
    """An ephemeris from a RINEX file, which has the group delay of L1, with that of `signal`."""
    return replace(ephemeris, tgd=ephemeris.tgd * signal.dispersion)


def best_ephemerides(candidates: Sequence[Ephemeris], gps_s: float) -> list[Ephemeris]:
    """Each satellite's valid ephemeris nearest to a time, if it is healthy, in order of satellite.

    Args:
        candidates: Ephemerides of any satellites and times.
        gps_s: The time, in seconds from the GPS epoch.
    """
    best: dict[SatelliteId, Ephemeris] = {}
    farthest_first = sorted(candidates, key=lambda each: -abs(each.toe - gps_s))
    for ephemeris in farthest_first:
        if ephemeris.covers(gps_s):
            best[ephemeris.satellite_id] = ephemeris
    return [best[satellite] for satellite in sorted(best) if best[satellite].is_healthy]
