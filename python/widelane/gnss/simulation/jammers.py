"""Jammers: a waveform each, sent to every element through that element's true delay."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from widelane.array.geometry import arrival_delays_s
from widelane.device import Device
from widelane.dsp.filters import lowpass
from widelane.dsp.streams import add_filtered
from widelane.errors import InputError, check_choice, check_range
from widelane.gnss.signals.signal import Signal
from widelane.gnss.simulation.motion.platform import Platform
from widelane.gnss.simulation.radio.antenna import Antenna, Response
from widelane.gnss.simulation.waveforms import CUTOFF, PASSBAND, WAVEFORMS, Chirp

JAMMER_KINDS = tuple(WAVEFORMS)
REFERENCE_CN0_DBHZ = 45.0  # of the satellite that J/S is measured against

_HALF_LENGTH = 24  # of the low-pass filter that delays a waveform by a fraction of a sample
_SHORTEST_PERIOD_S = 1e-6
_LONGEST_SWEEP_S = 2e-3  # a wide chirp's table then takes 130 MB at the highest rate
_WIDEST_SWEEP_HZ = 200e6


@dataclass(frozen=True)
class Jammer:
    """A source of interference for the Simulator.

    Attributes:
        kind: Its waveform: "cw", "chirp", "cdma", "noise", "pulsed" or "wide_chirp".
        js_db: J/S: its mean power in each element's sampled band over that of a 45 dB-Hz satellite.
        azimuth_deg: Clockwise from north, at `start_s`.
        elevation_deg: Above the horizon, at `start_s`.
        start_s: When it is switched on, from the first sample.
        stop_s: When it is switched off.
        offset_hz: Tunes "cw" and "cdma", by default to 20.3 and 1.7 kHz above the carrier.
        azimuth_rate_dps: How fast its azimuth grows, in degrees a second.
        elevation_rate_dps: How fast its elevation grows.
        period_s: How often "chirp", "wide_chirp" and "pulsed" repeat; by default every 9.1 µs,
            11.3 µs and 1.3 ms.
        sweep_hz: How far "chirp" and "wide_chirp" sweep; by default 2 and 20 MHz. Only a
            "wide_chirp" may leave the sampled band.
        band: "l1" or "l5" if it is in that band alone, and not in whichever is simulated.
    """

    kind: str
    js_db: float
    azimuth_deg: float
    elevation_deg: float
    start_s: float = 0.0
    stop_s: float = math.inf
    offset_hz: float | None = None
    azimuth_rate_dps: float = 0.0
    elevation_rate_dps: float = 0.0
    period_s: float | None = None
    sweep_hz: float | None = None
    band: str | None = None

    def __post_init__(self) -> None:
        check_choice("the jammer kind", self.kind, JAMMER_KINDS)
        check_range("J/S in dB", self.js_db, -20, 140)
        check_range("the jammer's azimuth", self.azimuth_deg, -360, 360)
        check_range("the jammer's elevation", self.elevation_deg, -90, 90)
        check_range("the jammer's start in seconds", self.start_s, 0, math.inf)
        check_range("the jammer's stop in seconds", self.stop_s, self.start_s, math.inf)
        check_range("azimuth_rate_dps", self.azimuth_rate_dps, -100, 100)
        check_range("elevation_rate_dps", self.elevation_rate_dps, -100, 100)
        if self.band is not None:
            check_choice("the jammer's band", self.band, ("l1", "l5"))
        waveform = WAVEFORMS[self.kind]
        if self.offset_hz is not None and waveform.default_offset_hz is None:
            raise InputError(f"a {self.kind} jammer takes no frequency offset")
        if self.period_s is not None:
            if waveform.default_period_s is None:
                raise InputError(f"a {self.kind} jammer takes no period_s")
            longest_s = _LONGEST_SWEEP_S if issubclass(waveform, Chirp) else 1e3
            check_range("the jammer's period_s", self.period_s, _SHORTEST_PERIOD_S, longest_s)
        if self.sweep_hz is not None:
            if waveform.default_sweep_hz is None:
                raise InputError(f"a {self.kind} jammer takes no sweep_hz")
            check_range("the jammer's sweep_hz", self.sweep_hz, 1e3, _WIDEST_SWEEP_HZ)

    def reaches(self, band: str) -> bool:
        """Whether it is in a band.

        Args:
            band: "L1" or "L5".
        """
        return self.band in (None, band.lower())

    def direction_deg(self, time_s: Any) -> tuple[Any, Any]:
        """Its azimuth and elevation. Past the zenith, the elevation goes on rising.

        Args:
            time_s: The time from the first sample, or an array of them.
        """
        moved_s = time_s - self.start_s
        return (
            self.azimuth_deg + self.azimuth_rate_dps * moved_s,
            self.elevation_deg + self.elevation_rate_dps * moved_s,
        )

    def power(self, rate_hz: float) -> float:
        """Its mean power over that of the noise in a sample.

        Args:
            rate_hz: The sample rate, which is the noise's bandwidth.
        """
        return 10 ** ((self.js_db + REFERENCE_CN0_DBHZ) / 10) / rate_hz

    def peak_power(self, rate_hz: float) -> float:
        """As power(), but during a pulse.

        Args:
            rate_hz: The sample rate, which is the noise's bandwidth.
        """
        return self.power(rate_hz) / WAVEFORMS[self.kind].duty(_sweep_hz(self, rate_hz), rate_hz)


class JammerPath:
    """Adds one jammer to consecutive frames."""

    def __init__(
        self,
        jammer: Jammer,
        *,
        rate_hz: float,
        signal: Signal,
        antenna: Antenna,
        platform: Platform,
        seed: tuple[int, ...],
        device: Device,
    ) -> None:
        self._jammer, self._rate_hz, self._antenna = jammer, rate_hz, antenna
        self._platform, self._xp = platform, device.xp
        kind = WAVEFORMS[jammer.kind]
        self._waveform = kind(
            rate_hz=rate_hz,
            offset_cycles=_offset_hz(jammer, rate_hz) / rate_hz,
            period_s=jammer.period_s or kind.default_period_s or math.inf,
            sweep_hz=_sweep_hz(jammer, rate_hz),
            signal=signal,
            seed=seed,
            device=device,
        )
        self._padding_taps = math.ceil(antenna.longest_delay_s * rate_hz)
        at_start = self._response(np.array([jammer.start_s]))
        taps = self._taps(at_start.delays_s[0])
        passed_share = self._waveform.passed_share(taps[0])
        self._amplitude = math.sqrt(jammer.peak_power(rate_hz) / passed_share)
        self._taps_at_start = self._xp.asarray(taps)
        self._gains_at_start = (at_start.gains[0] * self._amplitude).tolist()
        # The end of the last frame's waveform, which is still in the filters.
        self._tail = self._xp.zeros(taps.shape[1] - 1, np.complex64)

    def add(self, frame: Any, segment_starts: np.ndarray) -> None:
        """Add to a frame [element, sample], whose segments start at those samples."""
        jammer, first, count = self._jammer, int(segment_starts[0]), frame.shape[1]

        def place_in_frame(time_s: float) -> int:
            return int(min(max(time_s * self._rate_hz - first, 0), count))

        on, off = place_in_frame(jammer.start_s), place_in_frame(jammer.stop_s)
        if on == off and not self._tail.any():
            return
        sent = self._xp.zeros(len(self._tail) + count, np.complex64)
        sent[: len(self._tail)] = self._tail
        fresh = sent[len(self._tail) :]
        self._waveform.fill(fresh, segment_starts)
        fresh[:on] = fresh[off:] = 0
        edges_s = np.append(segment_starts, first + count) / self._rate_hz
        is_carried = self._platform.trajectory is not None
        if is_carried or self._platform.clock.wanders:
            self._shift_carrier(fresh, edges_s)
        self._tail = sent[count:].copy()

        if is_carried or jammer.azimuth_rate_dps or jammer.elevation_rate_dps:
            self._add_moving(sent, frame, edges_s)
            return
        for row, taps, gain in zip(frame, self._taps_at_start, self._gains_at_start):
            add_filtered(sent, taps, gain, row)

    def _shift_carrier(self, fresh: Any, edges_s: np.ndarray) -> None:
        """Give the waveform the oscillator's noise, and the Doppler shift of the array's motion."""
        jammer, platform, xp = self._jammer, self._platform, self._xp
        moved_m = platform.moved_enu_m(edges_s)
        delays_s = arrival_delays_s(moved_m, jammer.azimuth_deg, jammer.elevation_deg)
        carrier_hz = self._antenna.elements.carrier_hz
        cycles = -carrier_hz * (delays_s + platform.clock.wander_s(edges_s))
        firsts = (2 * np.pi * (cycles[:-1] % 1)).astype(np.float32)
        steps = (2 * np.pi * np.diff(cycles)).astype(np.float32)
        angles = self._glide(firsts, steps, len(fresh))
        phasors = xp.empty_like(fresh)
        phasors.real, phasors.imag = xp.cos(angles), xp.sin(angles)
        fresh *= phasors

    def _add_moving(self, sent: Any, frame: Any, edges_s: np.ndarray) -> None:
        """The response glides from sample to sample, as steps would splash over the whole band.

        The gains are exact at each segment's edges. The delays, which change far more slowly, are
        exact at the frame's.
        """
        xp, count = self._xp, frame.shape[1]
        response = self._response(edges_s)
        first_taps, last_taps = self._taps(response.delays_s[0]), self._taps(response.delays_s[-1])
        changes = xp.asarray(last_taps - first_taps)
        gains = (response.gains.T * self._amplitude).astype(np.complex64)
        ramp = xp.arange(count, dtype=np.float32) / np.float32(count)
        for row, taps, change, gain in zip(frame, xp.asarray(first_taps), changes, gains):
            received = xp.zeros_like(row)
            add_filtered(sent, change, 1, received)
            received *= ramp
            add_filtered(sent, taps, 1, received)
            received *= self._glide(gain[:-1], np.diff(gain), count)
            row += received

    def _glide(self, firsts: np.ndarray, steps: np.ndarray, count: int) -> Any:
        """A frame's `count` values, which start each segment at `firsts` and grow by `steps`."""
        xp, length = self._xp, count // len(firsts)
        ramp = xp.arange(length, dtype=np.float32) / np.float32(length)
        values = xp.asarray(steps)[:, None] * ramp
        values += xp.asarray(firsts)[:, None]
        return values.ravel()

    def _response(self, time_s: np.ndarray) -> Response:
        azimuth_deg, elevation_deg = self._jammer.direction_deg(time_s)
        heading_deg = self._platform.heading_deg(time_s)
        return self._antenna.response(azimuth_deg - heading_deg, elevation_deg)

    def _taps(self, delays_s: np.ndarray) -> np.ndarray:
        """[element, tap], which give the waveform those delays."""
        delays = delays_s * self._rate_hz
        return np.array([lowpass(CUTOFF, _HALF_LENGTH, d, self._padding_taps) for d in delays])


def _offset_hz(jammer: Jammer, rate_hz: float) -> float:
    """The jammer's offset from the carrier, which must lie in the filter's passband."""
    offset_hz = jammer.offset_hz
    if offset_hz is None:
        offset_hz = WAVEFORMS[jammer.kind].default_offset_hz or 0.0
    edge_hz = PASSBAND * rate_hz
    return check_range("the jammer's offset in Hz", offset_hz, -edge_hz, edge_hz)


def _sweep_hz(jammer: Jammer, rate_hz: float) -> float:
    """How far the jammer sweeps, which for a plain chirp must lie in the filter's passband."""
    sweep_hz = jammer.sweep_hz or WAVEFORMS[jammer.kind].default_sweep_hz or 0.0
    passband_hz = 2 * PASSBAND * rate_hz
    if jammer.kind != "chirp" or sweep_hz <= passband_hz:
        return sweep_hz
    if jammer.sweep_hz is None:
        return passband_hz
    raise InputError(
        f"at this rate a chirp can sweep {passband_hz / 1e6:g} MHz: for more, take a wide_chirp"
    )
