"""The built-in constellation, which puts well-spread satellites over any place."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from widelane.gnss.orbits.earth import EARTH_RATE_RADPS, Position
from widelane.gnss.orbits.ephemeris import GM, Ephemeris, Orbits
from widelane.gnss.orbits.time import WEEK_S
from widelane.gnss.signals.identity import PRNS_OF, System

_PRNS = PRNS_OF[System.GPS]
_TOE_STEP_S = 16.0  # of LNAV's reference times (IS-GPS-200, table 20-III)

# The orbits that satellites are chosen from. The planes are those of GPS, but with so many slots
# that 32 are in view anywhere.
_PLANES, _SLOTS = 6, 40
_IN_VIEW_DEG = 12.0  # clear of the receiver's default mask
_HIDDEN_DEG = -2.0  # a quarter of an hour from being seen

# A sky is chosen for a whole minute within half a repeat period of the anchor, and is then moved
# by whole repeat periods to the time that is wanted.
_ANCHOR_S = 2421 * WEEK_S + 129_618.0  # noon UTC on 1 June 2026
_REPEAT_S = 86_154.0  # two orbits


def look_angles(
    ephemerides: Sequence[Ephemeris], where: Position, gps_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """The satellites' azimuths and elevations in radians, leaving out the time of flight."""
    positions_m, _ = Orbits(ephemerides).at(np.array(gps_s))
    return where.look_angles(positions_m - where.ecef_m())


def built_in(
    where: Position, gps_s: float, count: int, rng: np.random.Generator
) -> list[Ephemeris]:
    """`count` satellites in view, and then the other PRNs below the horizon.

    As the true sky does, it comes back after each repeat period.
    """
    repeats, within_s = divmod(gps_s - _ANCHOR_S + _REPEAT_S / 2, _REPEAT_S)
    chosen_s = _ANCHOR_S + 60 * round((within_s - _REPEAT_S / 2) / 60)
    toe = _nearest_toe(gps_s)
    same_phase_s = toe - repeats * _REPEAT_S
    chosen = _choose_sky(where, chosen_s, count, rng)
    return [_postponed(at_epoch(each, same_phase_s), toe) for each in chosen]


def at_epoch(ephemeris: Ephemeris, toe: float) -> Ephemeris:
    """The same orbit and clock, referred to a nearby time."""
    orbit_age_s, clock_age_s = toe - ephemeris.toe, toe - ephemeris.toc
    mean_motion = GM**0.5 / ephemeris.sqrt_a**3 + ephemeris.delta_n
    # The node's longitude is that at the start of the week, and the Earth turns between weeks.
    weeks_s = (toe // WEEK_S - ephemeris.toe // WEEK_S) * WEEK_S
    return replace(
        ephemeris,
        toe=toe,
        toc=toe,
        m0=ephemeris.m0 + mean_motion * orbit_age_s,
        omega0=ephemeris.omega0 + ephemeris.omega_dot * orbit_age_s - EARTH_RATE_RADPS * weeks_s,
        i0=ephemeris.i0 + ephemeris.idot * orbit_age_s,
        af0=ephemeris.af0 + ephemeris.af1 * clock_age_s,
    )


def _nearest_toe(gps_s: float) -> float:
    return _TOE_STEP_S * round(gps_s / _TOE_STEP_S)


def _postponed(ephemeris: Ephemeris, toe: float) -> Ephemeris:
    """The same track over the ground, flown at another time."""
    node = ephemeris.omega0 + EARTH_RATE_RADPS * (toe % WEEK_S - ephemeris.toe % WEEK_S)
    return replace(ephemeris, toe=toe, toc=toe, omega0=math.remainder(node, 2 * math.pi))


def _choose_sky(
    where: Position, gps_s: float, count: int, rng: np.random.Generator
) -> list[Ephemeris]:
    """Give `count` PRNs to orbits that are in view, and the others to orbits that are hidden."""
    orbits = [
        _random_orbit(rng, toe=_nearest_toe(gps_s), plane=plane, slot=slot, perigee=perigee)
        for plane in range(_PLANES)
        for slot, perigee in enumerate(rng.uniform(-3, 3, _SLOTS).tolist())
    ]
    azimuth, elevation = look_angles(orbits, where, gps_s)
    is_in_view = elevation > math.radians(_IN_VIEW_DEG)
    is_hidden = elevation < math.radians(_HIDDEN_DEG)

    prns_in_view = np.sort(rng.choice(_PRNS, count, replace=False)).tolist()
    hidden_prns = sorted(set(_PRNS) - set(prns_in_view))
    in_view = rng.permutation(_spread_out(azimuth, elevation, is_in_view, count))
    hidden = _spread_out(azimuth, elevation, is_hidden, len(hidden_prns))
    pairs = zip(prns_in_view + hidden_prns, [*in_view, *hidden])
    return [replace(orbits[index], prn=prn) for prn, index in pairs]


def _random_orbit(
    rng: np.random.Generator, *, toe: float, plane: int, slot: int, perigee: float
) -> Ephemeris:
    """A satellite with no PRN yet, whose terms are of the sizes that real ones have."""
    from_node = 2 * math.pi * (slot + plane / _PLANES) / _SLOTS  # the planes' slots are staggered
    return Ephemeris(
        prn=0,
        toe=toe,
        toc=toe,
        sqrt_a=5153.65 + rng.normal(0, 0.05),
        e=rng.uniform(0.001, 0.02),
        m0=math.remainder(from_node - perigee, 2 * math.pi),
        omega=perigee,
        omega0=math.radians(360 / _PLANES * plane - 170),
        i0=math.radians(rng.normal(55, 0.7)),
        delta_n=4.5e-9,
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
