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

_BUILT_IN_MASK_DEG = 12.0
_HIDDEN_DEG = -2.0  # a quarter of an hour from being seen
_ANCHOR_S = 2421 * WEEK_S + 129_618.0  # noon UTC on 1 June 2026
_REPEAT_S = 86_154.0


def look_angles(
    ephemerides: Sequence[Ephemeris], where: Position, gps_s: float
) -> tuple[np.ndarray, np.ndarray]:
    return where.look_angles(Orbits(ephemerides).at(np.array(gps_s))[0] - where.ecef_m())


def built_in(
    where: Position, gps_s: float, count: int, rng: np.random.Generator
) -> list[Ephemeris]:
    """`count` satellites in view, and then the other PRNs below the horizon.

    As the true sky does, it comes back after each repeat period.
    """
    repeats, within_s = divmod(gps_s - _ANCHOR_S + _REPEAT_S / 2, _REPEAT_S)
    chosen_s = _ANCHOR_S + 60 * round((within_s - _REPEAT_S / 2) / 60)
    shift_s, toe = repeats * _REPEAT_S, 16.0 * round(gps_s / 16)
    moved = []
    for e in _spread_out(where, chosen_s, count, rng):
        e = at_epoch(e, toe - shift_s)
        node = e.omega0 + EARTH_RATE_RADPS * (toe % WEEK_S - e.toe % WEEK_S)
        moved.append(replace(e, toe=toe, toc=toe, omega0=math.remainder(node, 2 * math.pi)))
    return moved


def _spread_out(
    where: Position, gps_s: float, count: int, rng: np.random.Generator
) -> list[Ephemeris]:
    """Well-spread satellites from GPS's six planes, with enough slots for 32 to be in view."""
    toe = 16.0 * round(gps_s / 16)
    slots = 40
    pool = [
        Ephemeris(
            prn=0,
            toe=toe,
            toc=toe,
            sqrt_a=5153.65 + rng.normal(0, 0.05),
            e=rng.uniform(0.001, 0.02),
            m0=math.remainder(2 * math.pi * (slot + plane / 6) / slots - perigee, 2 * math.pi),
            omega=perigee,
            omega0=math.radians(60 * plane - 170),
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
        for plane in range(6)
        for slot, perigee in enumerate(rng.uniform(-3, 3, slots).tolist())
    ]
    azimuth, elevation = look_angles(pool, where, gps_s)
    level = np.cos(elevation)
    towards = np.stack([level * np.sin(azimuth), level * np.cos(azimuth), np.sin(elevation)], 1)

    def choose(allowed: np.ndarray, wanted: int) -> list[int]:
        closeness, chosen = np.where(allowed, -2 - elevation, np.inf), []
        for _ in range(wanted):  # the highest first, then always the farthest from those chosen
            chosen.append(int(closeness.argmin()))
            closeness = np.maximum(closeness, towards @ towards[chosen[-1]])
        return chosen

    prns = np.sort(rng.choice(_PRNS, count, replace=False)).tolist()
    seen = rng.permutation(choose(elevation > math.radians(_BUILT_IN_MASK_DEG), count))
    hidden = choose(elevation < math.radians(_HIDDEN_DEG), len(_PRNS) - count)
    prns += sorted(set(_PRNS) - set(prns))
    return [replace(pool[index], prn=prn) for prn, index in zip(prns, [*seen, *hidden])]


def at_epoch(e: Ephemeris, toe: float) -> Ephemeris:
    """The same orbit and clock, referred to a nearby time."""
    age, since = toe - e.toe, toe - e.toc
    weeks_s = (toe // WEEK_S - e.toe // WEEK_S) * WEEK_S
    return replace(
        e,
        toe=toe,
        toc=toe,
        m0=e.m0 + (GM**0.5 / e.sqrt_a**3 + e.delta_n) * age,
        omega0=e.omega0 + e.omega_dot * age - EARTH_RATE_RADPS * weeks_s,
        i0=e.i0 + e.idot * age,
        af0=e.af0 + e.af1 * since,
    )
