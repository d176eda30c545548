"""Gives channels their time of transmission sooner than two whole subframes would.

There are three ways: from a recent fix, from one header, and from the satellites' geometry.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from widelane.earth.position import Position
from widelane.gnss.integrity.reasons import Trust
from widelane.gnss.measuring.channels import ChannelReading
from widelane.gnss.messages.broadcast import Broadcast
from widelane.gnss.messages.framer import Framer
from widelane.gnss.navigation.coarse import ANY_PLACE_M, ANY_TIME_S, solve_coarse
from widelane.gnss.navigation.epoch import State
from widelane.gnss.orbits.ephemeris import Orbits
from widelane.gnss.orbits.paths import TYPICAL_FLIGHT_S, trace_paths
from widelane.gnss.orbits.time import WEEK_MS, WEEK_S, nearest
from widelane.gnss.signals.catalogue import SignalSet
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import Signal

Readings = Mapping[SatelliteId, ChannelReading]

_PREDICT_FOR_S = 120.0  # after a fix, for which it may still time a new channel
_UNTESTED_PERIODS = 600  # a younger channel has not yet been tested for a false signal
_SPOOFERS_BREAK_S = 1.5  # from when it is nulled
_PREDICTION_TOLERANCE_MS = 0.01  # 3 km; a wrong code phase falls this near once in fifty times
_ROUGH_MS = 120_000  # a false header falls this near once in ten million words

# Timing by geometry.
_RANGE_SIGMA_M = 10.0  # generous, as the code loops are still settling
_FIXED_SIGMA_M = 1.0
_WORST_SIGMA_S = 0.05  # the shifts below then span over five deviations
_SHIFTS = range(-14, 15)  # bits; words repeat after 30
_LEAST_WORDS = 8
# The share of words that pass their parity. A wrong word passes one time in 64.
_LEAST_SHARE_OF_BEST = 0.9
_MOST_SHARE_OF_SECOND = 0.6


@dataclass(frozen=True)
class LastFix:
    """The last solution that has passed its tests."""

    time_s: float  # from the first sample
    gps_s: float
    state: State  # its clock_bias_s is that of the receiver's clock


class _Guess(NamedTuple):
    """When a channel's period was sent, to within a shift of whole bits that all share."""

    framer: Framer
    period: int
    transmit_ms: int


class Timer:
    """Chooses among those ways, and fetches the orbits that they need from the file."""

    def __init__(
        self, signals: SignalSet, broadcast: Broadcast, near: Position | None, *, is_fixed: bool
    ) -> None:
        self._signals, self._broadcast = signals, broadcast
        self._near, self._is_fixed = near, is_fixed
        self._nulled_s = math.inf  # since when a spoofer has been

    def follow(self, trust: Trust, time_s: float) -> None:
        """A spoofer's signals make a break as they land on the true ones, and no time is lost."""
        if not trust.is_spoofed:
            self._nulled_s = math.inf
        elif not trust.doubt:
            self._nulled_s = min(self._nulled_s, time_s)

    def time(
        self,
        channels: Readings,
        time_s: float,
        *,
        origin_s: float | None,
        last: LastFix | None,
        clock_ms: int,
        break_s: float,
        delay_s: float,
    ) -> dict[SatelliteId, ChannelReading]:
        """Those that may be used, as many as possible with their time of transmission.

        `delay_s` is what the radio adds to this band, beyond the band of the last fix's clock.
        """
        rough_s = None if origin_s is None else origin_s + time_s
        for channel in channels.values():
            lacks_time_or_sign = not channel.framer.has_time or channel.framer.inverted is None
            if rough_s is not None and lacks_time_or_sign:
                by_header(channel, rough_s)
        if (file_time_s := self._broadcast.file_time_s) is not None:
            gps_s = rough_s if last else self._time_for_file(channels, rough_s, file_time_s)
            if gps_s is not None:
                self._broadcast.assist(gps_s)

        healthy = {
            key: each
            for key, each in channels.items()
            if self._broadcast.may_use(key, self._signals.senders[key])
        }
        untimed = {key: each for key, each in healthy.items() if not each.framer.has_time}
        if not untimed:
            return healthy
        if last and self._may_predict(last, time_s, break_s):
            tested = {
                key: each
                for key, each in untimed.items()
                if each.reading.period > _UNTESTED_PERIODS
            }
            by_prediction(
                tested,
                where=last.state.position,
                clock_ms=clock_ms,
                bias_s=delay_s
                + last.state.clock_bias_s
                + last.state.clock_drift * (time_s - last.time_s),
                broadcast=self._broadcast,
                signal=self._signals.first,
            )
        elif rough_s is not None:
            by_geometry(
                healthy,
                rough_s=rough_s,
                near=last.state.position if last else self._near,
                is_fixed=self._is_fixed,
                broadcast=self._broadcast,
                signal=self._signals.first,
            )
        return healthy

    def _may_predict(self, last: LastFix, time_s: float, break_s: float) -> bool:
        is_unbroken = last.time_s > break_s or abs(break_s - self._nulled_s) < _SPOOFERS_BREAK_S
        return is_unbroken and time_s - last.time_s < _PREDICT_FOR_S

    def _time_for_file(
        self, channels: Readings, rough_s: float | None, file_time_s: float
    ) -> float | None:
        """Until there is a fix, a satellite's time of week is better than the time as given."""
        for framer, reading in channels.values():
            if (transmit_ms := framer.transmit_ms(reading.period)) is not None:
                gps_s = nearest(transmit_ms / 1000, WEEK_S, rough_s or file_time_s)
                is_misdated = rough_s is not None and 1000 * abs(gps_s - rough_s) > _ROUGH_MS
                if is_misdated and not self._broadcast.file_covers(gps_s):
                    return nearest(gps_s, WEEK_S, file_time_s)
                return gps_s
        return rough_s


def by_prediction(
    channels: Readings,
    *,
    where: Position,
    clock_ms: int,
    bias_s: float,
    broadcast: Broadcast,
    signal: Signal,
) -> None:
    """From a recent fix. The receiver's clock reads `clock_ms`, and is `bias_s` ahead."""
    if not channels:
        return
    orbits = Orbits([broadcast.ephemerides[satellite] for satellite in channels])
    gps_s = np.array([clock_ms / 1000 - bias_s])
    delays_s = trace_paths(orbits, where, gps_s, broadcast.ionosphere, signal).code_s[0]
    for (framer, reading), delay_s in zip(channels.values(), delays_s.tolist()):
        ago_ms = 1000 * (bias_s + delay_s + reading.into_period_s)
        if abs(ago_ms - round(ago_ms)) < _PREDICTION_TOLERANCE_MS:
            framer.assume(reading.period, clock_ms - round(ago_ms))


def by_header(channel: ChannelReading, rough_s: float) -> None:
    """From the first words of one frame, if they give about the GPS time `rough_s`."""
    framer, reading = channel
    expected_ms = round(1000 * (rough_s - TYPICAL_FLIGHT_S))
    for header in framer.headers():
        told_ms = header.transmit_ms + reading.period - header.period
        apart_ms = int(nearest(told_ms, header.modulo_ms, expected_ms)) - expected_ms
        transmit_ms = (expected_ms + apart_ms) % WEEK_MS
        agrees = framer.transmit_ms(reading.period) in (None, transmit_ms)
        if abs(apart_ms) < _ROUGH_MS and agrees:
            framer.assume(reading.period, transmit_ms)
            framer.inverted = header.inverted


def by_geometry(
    channels: Readings,
    *,
    rough_s: float,
    near: Position | None,
    is_fixed: bool,
    broadcast: Broadcast,
    signal: Signal,
) -> None:
    """From the bit edges of six satellites, or three at a fixed position.

    Their motion gives the time to within a few bits, and the words' parity then gives the bit.
    """
    into_bit_ms = {}
    for satellite, (framer, reading) in channels.items():
        if (ms := framer.ms_into_symbol(reading.period)) is not None:
            into_bit_ms[satellite] = ms
    least = 3 if is_fixed else 6  # one more than the unknowns
    if len(into_bit_ms) < least:
        return
    ephemerides = [broadcast.ephemerides[satellite] for satellite in into_bit_ms]
    if near is None:  # below the satellites' middle is near enough, as a bit is 6,000 km long
        middle = Position.from_ecef(Orbits(ephemerides).at(np.array(rough_s))[0].mean(axis=0))
        near = Position(middle.lat_deg, middle.lon_deg, 0.0)
    bit_ms = signal.symbol_ms
    bit_s = bit_ms / 1000
    sent_s = np.array(
        [ms / 1000 + channels[each].reading.into_period_s for each, ms in into_bit_ms.items()]
    )
    place_sigma_m = _FIXED_SIGMA_M if is_fixed else ANY_PLACE_M
    solution = solve_coarse(
        ephemerides,
        sent_s,
        np.full(len(sent_s), _RANGE_SIGMA_M),
        period_s=bit_s,
        near=near,
        gps_s=rough_s,
        priors=[place_sigma_m, place_sigma_m, place_sigma_m, ANY_TIME_S],
        least=least,
        ionosphere=broadcast.ionosphere,
        signal=signal,
    )
    if solution is None or solution.sigma_s > _WORST_SIGMA_S:
        return

    whole_bits = round((solution.gps_s - solution.phase_s) / bit_s)
    own_bits = np.round((solution.phase_s - solution.paths.code_s - sent_s) / bit_s)
    guesses = []
    for (satellite, ms), bits, used in zip(into_bit_ms.items(), own_bits, solution.used):
        if used:
            framer, reading = channels[satellite]
            guesses.append(_Guess(framer, reading.period, bit_ms * (whole_bits + int(bits)) + ms))
    shift_ms = _shift_that_passes_parity_ms(guesses, bit_ms)
    if shift_ms is not None:
        for guess in guesses:
            guess.framer.assume(guess.period, guess.transmit_ms + shift_ms)


def _shift_that_passes_parity_ms(guesses: list[_Guess], bit_ms: int) -> int | None:
    """None unless there is exactly one."""
    shares = []
    for shift in _SHIFTS:
        passed = []
        for guess in guesses:
            passed += guess.framer.word_checks(guess.period, guess.transmit_ms + bit_ms * shift)
        if len(passed) < _LEAST_WORDS:
            return None
        shares.append(np.mean(passed))
    second, best = sorted(shares)[-2:]
    if best < _LEAST_SHARE_OF_BEST or second > _MOST_SHARE_OF_SECOND:
        return None
    return bit_ms * _SHIFTS[shares.index(best)]
