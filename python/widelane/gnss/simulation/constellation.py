"""The built-in constellations, which put well-spread satellites over any place."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widelane.earth.position import EARTH_RATE_RADPS, Position
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits
from widelane.gnss.orbits.time import WEEK_S
from widelane.gnss.signals.identity import PRNS_OF, System

_TOE_STEP_S = 16.0  # of LNAV's reference times (IS-GPS-200, table 20-III)

# The orbits that satellites are chosen from. The planes are the system's own, but with so many
# slots that 32 satellites are in view anywhere.
_ORBITS = 240
_IN_VIEW_DEG = 12.0  # clear of the receiver's default mask
_HIDDEN_DEG = -2.0  # a quarter of an hour from being seen

# A sky is chosen for a whole minute within half a repeat period of the anchor, and is then moved
# by whole repeat periods to the time that is wanted.
_ANCHOR_S = 2421 * WEEK_S + 129_618.0  # noon UTC on 1 June 2026


class _Design(NamedTuple):
    """A system of satellites in medium orbits."""

    prns: range
    planes: int
    sqrt_a: float
    most_e: float
    delta_n: float
    repeat_s: float  # whole orbits: 2 in a day, 17 in ten days, or 13 in a week
    message: str


_DESIGNS = {
    System.GPS: _Design(PRNS_OF[System.GPS], 6, 5153.65, 0.02, 4.5e-9, 86_154.0, "LNAV"),
    System.GALILEO: _Design(PRNS_OF[System.GALILEO], 3, 5440.6, 0.002, 2.8e-9, 861_550.0, "INAV"),
    System.BEIDOU: _Design(range(19, 51), 3, 5282.62, 0.002, 3.8e-9, 603_100.0, "CNV1"),
}
# QZSS keeps to its own part of the world. By PRN: the longitude, the inclination and eccentricity.
_QZSS = {
    194: (139, 41, 0.075),
    195: (139, 41, 0.075),
    196: (139, 41, 0.075),
    199: (127, 0.05, 2e-4),
}
_QZSS_SQRT_A = 6493.4  # an orbit in a sidereal day


def look_angles(
    ephemerides: Sequence[Ephemeris], where: Position, gps_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """The satellites' azimuths and elevations in radians, leaving out the time of flight."""
    positions_m, _ = Orbits(ephemerides).at(np.array(gps_s))
    return where.look_angles(positions_m - where.ecef_m())


def built_in(
    system: System, where: Position, gps_s: float, count: int, rng: np.random.Generator
) -> list[Ephemeris]:
    """`count` satellites in view, and then the other PRNs below the horizon.

    As the true sky does, it comes back after each repeat period.
    """
    repeat_s = _DESIGNS[system].repeat_s
    repeats, within_s = divmod(gps_s - _ANCHOR_S + repeat_s / 2, repeat_s)
    chosen_s = _ANCHOR_S + 60 * round((within_s - repeat_s / 2) / 60)
    toe = _nearest_toe(gps_s)
    same_phase_s = toe - repeats * repeat_s
    chosen = _choose_sky(system, where, chosen_s, count, rng)
    return [_postponed(at_epoch(each, same_phase_s), toe) for each in chosen]


def built_in_qzss(gps_s: float) -> list[Ephemeris]:
    """Three satellites on a figure of eight between Japan and Australia, and a stationary one."""
    toe, satellites = _nearest_toe(gps_s), []
    for index, (prn, (longitude_deg, inclination_deg, e)) in enumerate(_QZSS.items()):
        from_node = EARTH_RATE_RADPS * (toe - _ANCHOR_S) + 2 * math.pi * index / 3
        node = math.radians(longitude_deg) - from_node + EARTH_RATE_RADPS * (toe % WEEK_S)
        satellites.append(
            Ephemeris(
                system=System.QZSS,
                prn=prn,
                toe=toe,
                toc=toe,
                sqrt_a=_QZSS_SQRT_A,
                e=e,
                m0=math.remainder(from_node + math.pi / 2, 2 * math.pi),
                omega=-math.pi / 2,  # so that it is highest, and slowest, in the north
                omega0=math.remainder(node, 2 * math.pi),
                i0=math.radians(inclination_deg),
                af0=1e-6 * index,
                tgd=-5e-9,
                iode=index + 1,
                iodc=index + 1,
            )
        )
    return satellites


def at_epoch(ephemeris: Ephemeris, toe: float) -> Ephemeris:
    """The same orbit and clock, referred to a nearby time."""
    orbit_age_s, clock_age_s = toe - ephemeris.toe, toe - ephemeris.toc
    # The node's longitude is that at the start of the week, and the Earth turns between weeks.
    weeks_s = orbit_age_s - _further_into_week_s(ephemeris, toe)
    return replace(
        ephemeris,
        toe=toe,
        toc=toe,
        m0=ephemeris.m0 + ephemeris.mean_motion * orbit_age_s,
        omega0=ephemeris.omega0
        + ephemeris.omega_dot * orbit_age_s
        - ephemeris.earth_rate_radps * weeks_s,
        i0=ephemeris.i0 + ephemeris.idot * orbit_age_s,
        af0=ephemeris.af0 + ephemeris.af1 * clock_age_s,
    )


def _further_into_week_s(ephemeris: Ephemeris, toe: float) -> float:
    return replace(ephemeris, toe=toe).toe_in_week_s - ephemeris.toe_in_week_s


def _nearest_toe(gps_s: float) -> float:
    return _TOE_STEP_S * round(gps_s / _TOE_STEP_S)


def _postponed(ephemeris: Ephemeris, toe: float) -> Ephemeris:
    """The same track over the ground, flown at another time."""
    node = ephemeris.omega0 + ephemeris.earth_rate_radps * _further_into_week_s(ephemeris, toe)
    return replace(ephemeris, toe=toe, toc=toe, omega0=math.remainder(node, 2 * math.pi))


def _choose_sky(
    system: System, where: Position, gps_s: float, count: int, rng: np.random.Generator
) -> list[Ephemeris]:
    """Give `count` PRNs to orbits that are in view, and the others to orbits that are hidden."""
    design = _DESIGNS[system]
    orbits = [
        _random_orbit(system, rng, toe=_nearest_toe(gps_s), plane=plane, slot=slot, perigee=perigee)
        for plane in range(design.planes)
        for slot, perigee in enumerate(rng.uniform(-3, 3, _ORBITS // design.planes).tolist())
    ]
    azimuth, elevation = look_angles(orbits, where, gps_s)
    is_in_view = elevation > math.radians(_IN_VIEW_DEG)
    is_hidden = elevation < math.radians(_HIDDEN_DEG)

    prns_in_view = np.sort(rng.choice(design.prns, count, replace=False)).tolist()
    hidden_prns = sorted(set(design.prns) - set(prns_in_view))
    in_view = rng.permutation(_spread_out(azimuth, elevation, is_in_view, count))
    hidden = _spread_out(azimuth, elevation, is_hidden, len(hidden_prns))
    pairs = zip(prns_in_view + hidden_prns, [*in_view, *hidden])
    return [replace(orbits[index], prn=prn) for prn, index in pairs]


def _random_orbit(
    system: System, rng: np.random.Generator, *, toe: float, plane: int, slot: int, perigee: float
) -> Ephemeris:
    """A satellite with no PRN yet, whose terms are of the sizes that real ones have."""
    design = _DESIGNS[system]
    # The planes' slots are staggered.
    from_node = 2 * math.pi * (slot + plane / design.planes) / (_ORBITS // design.planes)
    return Ephemeris(
        system=system,
        message=design.message,
        prn=0,
        toe=toe,
        toc=toe,
        sqrt_a=design.sqrt_a + rng.normal(0, 0.05),
        e=rng.uniform(0.001, design.most_e),
        m0=math.remainder(from_node - perigee, 2 * math.pi),
        omega=perigee,
        omega0=math.radians(360 / design.planes * plane - 170),
        i0=math.radians(rng.normal(55, 0.7)),
        delta_n=design.delta_n,
        omega_dot=-8e-9,
        idot=rng.normal(0, 3e-10),
        cuc=rng.normal(0, 2e-6),
        cus=rng.normal(6e-6, 2e-6),
        crc=rng.normal(250, 50),
        crs=rng.normal(0, 60),
        cic=rng.normal(0, 1e-7),
        cis=rng.normal(0, 1e-7),
        af0=rng.uniform(-5e-4, 5e-4),
        af1=rng.normal(0, 5e-12),
        tgd=rng.normal(-4e-9, 5e-9),
        bgd_e5a=rng.normal(-4e-9, 3e-9) if system == System.GALILEO else 0.0,
        iode=slot + 1,
        iodc=slot + 1,
    )


def _spread_out(
    azimuth: np.ndarray, elevation: np.ndarray, allowed: np.ndarray, count: int
) -> list[int]:
    """Indices of allowed directions: the highest, then always the farthest from those chosen."""
    level = np.cos(elevation)
    towards = np.stack([level * np.sin(azimuth), level * np.cos(azimuth), np.sin(elevation)], 1)
    # Closeness is the cosine of the angle to the nearest one chosen. It starts low, and lowest for
    # the highest direction.
    closeness = np.where(allowed, -2 - elevation, np.inf)
    chosen: list[int] = []
    for _ in range(count):
        chosen.append(int(closeness.argmin()))
        closeness = np.maximum(closeness, towards @ towards[chosen[-1]])
    return chosen
