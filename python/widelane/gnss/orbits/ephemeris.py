"""Broadcast orbits and clocks, IS-GPS-200 20.3.3.3.3 and 20.3.3.4.3. All systems use these."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from types import SimpleNamespace

import numpy as np

from widelane.earth.position import EARTH_RATE_RADPS
from widelane.gnss.orbits.time import BEIDOU_BEHIND_S, WEEK_S
from widelane.gnss.signals.identity import OfSatellite, SatelliteId, System
from widelane.gnss.signals.signal import L5_DISPERSION

# The Earth's gravitational constant in m³/s² and its rate, as each system's standard has them.
_GM = dict.fromkeys(System, 3.986005e14) | dict.fromkeys(
    (System.GALILEO, System.BEIDOU), 3.986004418e14
)
_EARTH_RATES_RADPS = dict.fromkeys(System, EARTH_RATE_RADPS) | {System.BEIDOU: 7.292115e-5}
# Satellites start to send an ephemeris as its fit interval starts, give or take some seconds.
_FIT_MARGIN_S = 60.0
USUAL_FIT_S, QZSS_FIT_S = 4 * 3600.0, 2 * 3600.0
# A Galileo orbit is fitted to the four hours after its toe, and soon goes wrong before that.
GALILEO_FIT_S, _GALILEO_MIDDLE_S = 5 * 3600.0, 1.5 * 3600.0
# The bits of `health` that bar the signal which carries a message, unless it is all of them.
_BAD_HEALTH = {
    (System.QZSS, "LNAV"): 0b110000,
    (System.QZSS, "CNAV"): 0b001,
    (System.GALILEO, "INAV"): 0b000111,
    (System.GALILEO, "FNAV"): 0b111000,
}
_L1_AND_L5_BAD = 0b101  # GPS flags L5 alone for as long as it is not declared operational
UNKNOWN_ACCURACY_M = 8192.0  # stands for "no prediction: use at your own risk"
L5_MESSAGES = ("CNAV", "FNAV")
_WITH_CORRECTIONS_OF_TGD = ("CNAV",)
_RELATIVITY = -4.442807633e-10  # the standard's F, in s/√m
_KEPLER_STEPS = 3  # of Newton's method, as the standard asks for at least


@dataclass(frozen=True, kw_only=True)
class Ephemeris(OfSatellite):
    """One satellite's orbit and clock. Fields have the standard's names, in s, m and radians.

    Attributes:
        prn: The satellite's number.
        toe: The orbit's reference time, in GPS time from its epoch, whatever the system.
        toc: The clock's reference time, likewise.
        sqrt_a: The square root of the semi-major axis.
        e: The eccentricity.
        m0: The mean anomaly at `toe`.
        omega: The argument of perigee.
        omega0: The longitude of the ascending node at the start of the week.
        i0: The inclination at `toe`.
        delta_n: The mean motion, less that which the semi-major axis gives.
        a_dot: The rate of the semi-major axis; CNAV and CNV1 only.
        delta_n_dot: The rate of `delta_n`; likewise.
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
        tgd: The group delay on L1 against that clock: TGD, Galileo's BGD, or BeiDou's TGD_B1Cp.
        isc_l1: CNAV's correction of it for L1 C/A.
        isc_l5: CNAV's correction of it for the pilot of L5.
        bgd_e5a: Galileo's group delay between E1 and E5a.
        iode: The issue number of the orbit.
        iodc: The issue number of the clock.
        health: The message's flags, as RINEX gives them. With 0 all is well.
        accuracy_m: The user range accuracy.
        fit_s: The span about `middle_s` over which the orbit is valid.
        system: The satellite's system.
        message: Which it is from, as RINEX 4 names them: LNAV, CNAV, INAV, FNAV, CNV1 or D1.
        extras: The message's other fields, which only RINEX 4 wants.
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
    isc_l1: float = 0.0
    isc_l5: float = 0.0
    bgd_e5a: float = 0.0
    iode: int = 0
    iodc: int = 0
    health: int = 0
    accuracy_m: float = 2.0
    fit_s: float = USUAL_FIT_S
    system: System = System.GPS
    message: str = "LNAV"
    extras: dict[str, float] = field(default_factory=dict, compare=False)

    @property
    def is_healthy(self) -> bool:
        """Whether the satellite vouches for its signal."""
        if (self.system, self.message) == (System.GPS, "CNAV"):
            is_barred = self.health & _L1_AND_L5_BAD == _L1_AND_L5_BAD
        else:
            is_barred = bool(self.health & _BAD_HEALTH.get((self.system, self.message), -1))
        return not is_barred and self.accuracy_m < UNKNOWN_ACCURACY_M

    @property
    def l5_later_s(self) -> float:
        """How much more the satellite delays its signal on L5 than that on L1."""
        if self.message in _WITH_CORRECTIONS_OF_TGD:
            return self.isc_l1 - self.isc_l5
        return (L5_DISPERSION - 1) * (self.bgd_e5a if self.system == System.GALILEO else self.tgd)

    @property
    def mean_motion(self) -> float:
        """In radians a second."""
        return float(_GM[self.system] ** 0.5 / self.sqrt_a**3 + self.delta_n)

    @property
    def earth_rate_radps(self) -> float:
        """That which its system assumes."""
        return _EARTH_RATES_RADPS[self.system]

    @property
    def toe_in_week_s(self) -> float:
        """From the start of its system's week, which is when `omega0` holds."""
        return (self.toe - behind_gps_s(self.system)) % WEEK_S

    @property
    def middle_s(self) -> float:
        """That of the fit interval."""
        return self.toe + (_GALILEO_MIDDLE_S if self.system == System.GALILEO else 0)

    def covers(self, gps_s: float) -> bool:
        """Whether a time lies within the fit interval.

        Args:
            gps_s: The time, in seconds from the GPS epoch.
        """
        return abs(gps_s - self.middle_s) <= self.fit_s / 2 + _FIT_MARGIN_S


def behind_gps_s(system: System) -> int:
    """GPS time less a system's own."""
    return BEIDOU_BEHIND_S if system == System.BEIDOU else 0


_TERMS = [each.name for each in fields(Ephemeris) if each.type is float]
_TERMS += ["l5_later_s", "mean_motion", "earth_rate_radps", "toe_in_week_s"]


class Orbits:
    """Several ephemerides, evaluated together."""

    def __init__(self, ephemerides: Sequence[Ephemeris]) -> None:
        table = np.array([[getattr(each, name) for each in ephemerides] for name in _TERMS], float)
        self._terms = SimpleNamespace(**dict(zip(_TERMS, table)))
        self.l5_later_s: np.ndarray = self._terms.l5_later_s

    def at(self, gps_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Earth-fixed positions [..., satellite, 3] and clock offsets on L1 [..., satellite].

        The steps are those of the standard's table 20-IV.
        """
        k = self._terms
        age_s = gps_s - k.toe
        mean_motion = k.mean_motion + k.delta_n_dot * age_s / 2
        eccentric_anomaly = _solve_kepler(k.m0 + mean_motion * age_s, k.e)
        sin_e, cos_e = np.sin(eccentric_anomaly), np.cos(eccentric_anomaly)
        true_anomaly = np.arctan2(np.sqrt(1 - k.e**2) * sin_e, cos_e - k.e)

        latitude = true_anomaly + k.omega
        sin_2, cos_2 = np.sin(2 * latitude), np.cos(2 * latitude)
        latitude += k.cus * sin_2 + k.cuc * cos_2
        axis_m = k.sqrt_a**2 + k.a_dot * age_s
        radius_m = axis_m * (1 - k.e * cos_e) + k.crs * sin_2 + k.crc * cos_2
        inclination = k.i0 + k.idot * age_s + k.cis * sin_2 + k.cic * cos_2
        node = k.omega0 + k.omega_dot * age_s - k.earth_rate_radps * (age_s + k.toe_in_week_s)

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
        return np.stack(position_m, axis=-1), clock_s - k.tgd + k.isc_l1


def _solve_kepler(mean_anomaly: np.ndarray, eccentricity: np.ndarray) -> np.ndarray:
    """The eccentric anomaly."""
    anomaly = mean_anomaly + eccentricity * np.sin(mean_anomaly)
    for _ in range(_KEPLER_STEPS):
        error = anomaly - eccentricity * np.sin(anomaly) - mean_anomaly
        anomaly -= error / (1 - eccentricity * np.cos(anomaly))
    return anomaly


def best_ephemerides(candidates: Sequence[Ephemeris], gps_s: float) -> list[Ephemeris]:
    """Each satellite's valid ephemeris nearest to a time, if it is healthy, in order of satellite.

    Args:
        candidates: Ephemerides of any satellites and times.
        gps_s: The time, in seconds from the GPS epoch.
    """
    best: dict[SatelliteId, Ephemeris] = {}
    # Of two that are as near, that from L1 wins, as its health is that of L1.
    farthest_first = sorted(
        candidates, key=lambda each: (-abs(each.toe - gps_s), each.message not in L5_MESSAGES)
    )
    for ephemeris in farthest_first:
        if ephemeris.covers(gps_s):
            best[ephemeris.satellite_id] = ephemeris
    return [best[satellite] for satellite in sorted(best) if best[satellite].is_healthy]
