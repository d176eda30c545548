"""The satellites that the simulator shows: where they are, and what they send."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

import numpy as np

from widelane._errors import InputError
from widelane.array._geometry import LIGHT_MPS
from widelane.fec import ConvolutionalEncoder
from widelane.gnss import _cnav
from widelane.gnss._earth import (
    EARTH_RATE_RADPS,
    Ionosphere,
    Position,
    troposphere_m,
    turned_by_earth,
)
from widelane.gnss._ephemeris import GM, Ephemeris, Orbits, best_ephemerides
from widelane.gnss._lnav import (
    SUBFRAME_BITS,
    SUBFRAME_S,
    read_ephemeris,
    read_ionosphere,
    read_subframe,
    words_to_bits,
    write_subframe,
)
from widelane.gnss._rinex import NavigationFile
from widelane.gnss._signal import PERIODS_PER_BIT, PRNS, Signal, overlay_signs
from widelane.gnss._time import WEEK_S, gps_seconds, leap_seconds

_MASK_DEG = 5.0
_BUILT_IN_MASK_DEG = 12.0
_ANCHOR_S = 2421 * WEEK_S + 129_618.0  # noon UTC on 1 June 2026
_REPEAT_S = 86_154.0  # of the built-in orbits
_TYPICAL_IONOSPHERE = Ionosphere((1.2e-8, 1.5e-8, -6e-8, -6e-8), (9.8e4, 6.6e4, -1.3e5, -3.3e5))


def _look_angles(
    ephemerides: Sequence[Ephemeris], where: Position, gps_s: float
) -> tuple[np.ndarray, np.ndarray]:
    return where.look_angles(Orbits(ephemerides).at(np.array(gps_s))[0] - where.ecef_m())


def _built_in(
    where: Position, gps_s: float, count: int, rng: np.random.Generator
) -> list[Ephemeris]:
    """As the true sky does, it comes back after each repeat period."""
    repeats, within_s = divmod(gps_s - _ANCHOR_S + _REPEAT_S / 2, _REPEAT_S)
    chosen_s = _ANCHOR_S + 60 * round((within_s - _REPEAT_S / 2) / 60)
    shift_s, toe = repeats * _REPEAT_S, 16.0 * round(gps_s / 16)
    moved = []
    for e in _spread_out(where, chosen_s, count, rng):
        e = _at_epoch(e, toe - shift_s)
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
    azimuth, elevation = _look_angles(pool, where, gps_s)
    level = np.cos(elevation)
    towards = np.stack([level * np.sin(azimuth), level * np.cos(azimuth), np.sin(elevation)], 1)
    closeness = np.where(elevation > math.radians(_BUILT_IN_MASK_DEG), -2 - elevation, np.inf)
    chosen = []
    for _ in range(count):  # the highest first, then always the farthest from those chosen
        chosen.append(int(closeness.argmin()))
        closeness = np.maximum(closeness, towards @ towards[chosen[-1]])
    prns = np.sort(rng.choice(PRNS, count, replace=False)).tolist()
    return [replace(pool[index], prn=prn) for prn, index in zip(prns, rng.permutation(chosen))]


def _at_epoch(e: Ephemeris, toe: float) -> Ephemeris:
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


class Sky:
    """The truth is exactly what is broadcast: orbits, clocks and ionosphere, to the last bit."""

    def __init__(
        self,
        where: Position,
        start: datetime,
        navigation: NavigationFile | None,
        count: int | None,
        rng: np.random.Generator,
        signal: Signal,
    ) -> None:
        self._where, self._signal = where, signal
        self._leap_s = leap_seconds(start)
        gps_s = gps_seconds(start)
        if navigation is None:
            wanted = _built_in(where, gps_s, count or 12, rng)
        else:
            wanted = best_ephemerides(navigation.ephemerides, gps_s)
            elevation = np.degrees(_look_angles(wanted, where, gps_s)[1])
            highest = np.argsort(-elevation)[: np.count_nonzero(elevation > _MASK_DEG)][:count]
            wanted = [wanted[index] for index in sorted(highest)]
            if not wanted:
                raise InputError(
                    f"the navigation file has no satellite in view at {start:%Y-%m-%dT%H:%M:%S}: "
                    "choose a time that it covers"
                )
        self.ionosphere = (navigation and navigation.ionosphere) or _TYPICAL_IONOSPHERE
        self.ephemerides = [self._as_broadcast(ephemeris, start) for ephemeris in wanted]
        self._orbits = Orbits(self.ephemerides)
        self._signs = lru_cache(4)(self._subframe_signs)

    def _as_broadcast(self, ephemeris: Ephemeris, start: datetime) -> Ephemeris:
        if self._signal.data_code:
            return self._as_cnav(ephemeris, int(gps_seconds(start)) // SUBFRAME_S)
        first = int(gps_seconds(start)) // (5 * SUBFRAME_S) * 5
        sent = (
            write_subframe(first + i, ephemeris, self.ionosphere, self._leap_s) for i in range(4)
        )
        frames = {frame.id: frame for frame in map(read_subframe, sent) if frame}
        page, rounded = read_ionosphere(frames[4]), read_ephemeris(ephemeris.prn, frames, start)
        assert page and rounded
        self.ionosphere = page[0]
        return rounded

    def _as_cnav(self, ephemeris: Ephemeris, first: int) -> Ephemeris:
        ephemeris = _at_epoch(ephemeris, ephemeris.toe // 300 * 300)
        sent = (
            _cnav.write_message(first + i, ephemeris, self.ionosphere, self._leap_s)
            for i in range(len(_cnav.SCHEDULE))
        )
        messages = {message.id: message for message in map(_cnav.read_message, sent) if message}
        page = _cnav.read_ionosphere(messages[30])
        rounded = _cnav.read_ephemeris(ephemeris.prn, messages)
        assert page and rounded
        self.ionosphere = page
        return rounded

    def paths(self, gps_s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Code and carrier delays (seconds), azimuth and elevation (radians): [time, satellite].

        A delay runs from the satellite's own clock at transmission to GPS time at reception.
        """
        received_s = gps_s[:, None]
        flight_s = np.full((len(gps_s), len(self.ephemerides)), 0.075)
        for _ in range(3):
            position, clock_s = self._orbits.at(received_s - flight_s)
            towards = turned_by_earth(position, flight_s) - self._where.ecef_m()
            flight_s = np.linalg.norm(towards, axis=-1) / LIGHT_MPS
        azimuth, elevation = self._where.look_angles(towards)
        common_s = flight_s - clock_s + troposphere_m(self._where, elevation) / LIGHT_MPS
        plasma_s = self.ionosphere.delay_m(self._where, azimuth, elevation, received_s) / LIGHT_MPS
        plasma_s *= self._signal.dispersion
        return common_s + plasma_s, common_s - plasma_s, azimuth, elevation

    def symbols(self, first_ms: int, count: int) -> np.ndarray:
        """[code, satellite, period]: the signs of Signal.codes(), from `first_ms` of GPS time."""
        index, period = np.divmod(first_ms + np.arange(count), 1000 * SUBFRAME_S)
        signs = np.concatenate([self._signs(i) for i in range(index[0], index[-1] + 1)], axis=1)
        each = PERIODS_PER_BIT // (2 if self._signal.data_code else 1)
        data = signs[:, ((index - index[0]) * 1000 * SUBFRAME_S + period) // each]
        if not self._signal.data_code:
            return data[None]
        pilot, overlay = (
            overlay_signs(digits)[period % PERIODS_PER_BIT]
            for digits in (self._signal.pilot_overlay, self._signal.data_overlay)
        )
        return np.stack([np.broadcast_to(pilot, data.shape), data * overlay])

    def _subframe_signs(self, index: int) -> np.ndarray:
        return 1 - 2 * np.array([self._sent(index, e) for e in self.ephemerides], np.float32)

    def _sent(self, index: int, ephemeris: Ephemeris) -> np.ndarray:
        content = ephemeris, self.ionosphere, self._leap_s
        if not self._signal.data_code:
            return words_to_bits(write_subframe(index, *content))
        # The encoder runs on from the message before.
        both = [_cnav.message_to_bits(_cnav.write_message(i, *content)) for i in (index - 1, index)]
        return ConvolutionalEncoder(_cnav.CODE).encode(np.concatenate(both))[2 * SUBFRAME_BITS :]
