"""Jammers: a waveform each, sent to every element through that element's true delay."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widelane.device import Device
from widelane.dsp.filters import lowpass
from widelane.dsp.streams import add_filtered, fill_noise
from widelane.errors import InputError, check_choice, check_range
from widelane.gnss.signals.signal import Signal
from widelane.gnss.simulation.synthesis import RAY, add_emitters

JAMMER_KINDS = ("cw", "chirp", "cdma", "noise", "pulsed")
REFERENCE_CN0_DBHZ = 45.0
_HALF_LENGTH = 24
_CUTOFF, _PASSBAND = 0.44, 0.38  # cycles a sample; the stop band starts at half the rate
_OFFSETS_HZ = {"cw": 20_300.0, "cdma": 1_700.0}
_CDMA_PRN = 35  # a Gold code of the same family, which no satellite uses
_CHIRP_PERIOD_S, _CHIRP_BANDWIDTH_HZ = 9.1e-6, 2e6
_PULSE_PERIOD_S, _PULSE_DUTY = 1.3e-3, 0.1


@dataclass(frozen=True)
class Jammer:
    """J/S is the mean power at each element over that of a 45 dB-Hz satellite.

    `offset_hz` tunes `cw` and `cdma`, by default to 20.3 and 1.7 kHz from the carrier. The
    rates, in degrees a second, move it from `start_s` on.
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

    def __post_init__(self) -> None:
        check_choice("the jammer kind", self.kind, JAMMER_KINDS)
        check_range("J/S in dB", self.js_db, -20, 140)
        check_range("the jammer's azimuth", self.azimuth_deg, -360, 360)
        check_range("the jammer's elevation", self.elevation_deg, -90, 90)
        check_range("the jammer's start in seconds", self.start_s, 0, math.inf)
        check_range("the jammer's stop in seconds", self.stop_s, self.start_s, math.inf)
        check_range("azimuth_rate_dps", self.azimuth_rate_dps, -100, 100)
        check_range("elevation_rate_dps", self.elevation_rate_dps, -100, 100)
        if self.offset_hz is not None and self.kind not in _OFFSETS_HZ:
            raise InputError(f"a {self.kind} jammer takes no frequency offset")

    def direction_deg(self, time_s: float) -> tuple[float, float]:
        """Azimuth and elevation; past the zenith, the elevation goes on rising."""
        moved_s = time_s - self.start_s
        return (
            self.azimuth_deg + self.azimuth_rate_dps * moved_s,
            self.elevation_deg + self.elevation_rate_dps * moved_s,
        )

    def power(self, rate_hz: float) -> float:
        """Mean power over that of the noise in a sample."""
        return 10 ** ((self.js_db + REFERENCE_CN0_DBHZ) / 10) / rate_hz

    def peak_power(self, rate_hz: float) -> float:
        return self.power(rate_hz) / (_PULSE_DUTY if self.kind == "pulsed" else 1)


class JammerPath:
    """One jammer's part of consecutive frames.

    `response` gives the elements' delays and gains for a direction; no delay exceeds `reach_s`.
    """

    def __init__(
        self,
        jammer: Jammer,
        *,
        rate_hz: float,
        signal: Signal,
        response: Callable[[float, float], tuple[np.ndarray, np.ndarray]],
        reach_s: float,
        seed: tuple[int, ...],
        device: Device,
    ) -> None:
        self._jammer, self._rate_hz, self._seed, self._device = jammer, rate_hz, seed, device
        self._signal, self._response = signal, response
        offset_hz = (
            _OFFSETS_HZ.get(jammer.kind, 0.0) if jammer.offset_hz is None else jammer.offset_hz
        )
        edge_hz = _PASSBAND * rate_hz
        self._step = (
            check_range("the jammer's offset in Hz", offset_hz, -edge_hz, edge_hz) / rate_hz
        )
        self._padding = math.ceil(reach_s * rate_hz)
        self._taps, self._gains = self._aim(round(jammer.start_s * rate_hz))
        self._tail = device.xp.zeros(self._taps.shape[1] - 1, np.complex64)

    def _aim(self, sample: int) -> tuple[Any, np.ndarray]:
        jammer, rate_hz = self._jammer, self._rate_hz
        delays_s, gains = self._response(*jammer.direction_deg(sample / rate_hz))
        taps = np.array(
            [lowpass(_CUTOFF, _HALF_LENGTH, d, self._padding) for d in delays_s * rate_hz]
        )
        kept = float(np.sum(taps[0] ** 2)) if jammer.kind in ("noise", "pulsed") else 1.0
        return self._device.xp.asarray(taps), gains * math.sqrt(jammer.peak_power(rate_hz) / kept)

    def add(self, frame: Any, first: int, segments: int) -> None:
        """Add to [element, sample], which starts at sample `first`."""
        xp, count = self._device.xp, frame.shape[1]
        on, off = (
            int(min(max(time_s * self._rate_hz - first, 0), count))
            for time_s in (self._jammer.start_s, self._jammer.stop_s)
        )
        if on == off and not self._tail.any():
            return
        joined = xp.zeros(len(self._tail) + count, np.complex64)
        joined[: len(self._tail)] = self._tail
        waveform = joined[len(self._tail) :]
        self._generate(waveform, first, segments)
        waveform[:on] = waveform[off:] = 0
        self._tail = joined[count:].copy()
        if not (self._jammer.azimuth_rate_dps or self._jammer.elevation_rate_dps):
            for row, taps, gain in zip(frame, self._taps, self._gains.tolist()):
                add_filtered(joined, taps, gain, row)
            return
        # Gains that moved in steps would splash over the whole band.
        (all_taps, before), (_, after) = self._aim(first), self._aim(first + count)
        ramp = xp.arange(count, dtype=np.float32) / np.float32(count)
        for row, taps, old, new in zip(frame, all_taps, before.tolist(), after.tolist()):
            part = xp.zeros_like(row)
            add_filtered(joined, taps, old, part)
            row += part
            part *= ramp
            part *= np.complex64(new / old - 1)
            row += part

    def _generate(self, out: Any, first: int, segments: int) -> None:
        xp, kind = self._device.xp, self._jammer.kind
        if kind == "cdma":
            self._spread(out, first, segments)
            return
        if kind in ("noise", "pulsed"):
            fill_noise(out, 1.0, *self._seed, first)
        if kind == "noise":
            return
        samples = first + xp.arange(len(out))
        if kind == "pulsed":
            period = round(_PULSE_PERIOD_S * self._rate_hz)
            out *= samples % period < round(_PULSE_DUTY * period)
            return
        time_s = samples / self._rate_hz
        if kind == "cw":
            cycles = time_s * (self._step * self._rate_hz) % 1
        else:
            sweep = time_s % _CHIRP_PERIOD_S
            bandwidth_hz = min(_CHIRP_BANDWIDTH_HZ, 2 * _PASSBAND * self._rate_hz)
            cycles = bandwidth_hz / 2 * sweep * (sweep / _CHIRP_PERIOD_S - 1)
        angle = (2 * np.pi * cycles).astype(np.float32)
        out.real, out.imag = xp.cos(angle), xp.sin(angle)

    def _spread(self, out: Any, first: int, segments: int) -> None:
        signal = self._signal
        chip_step = signal.chip_rate_hz / self._rate_hz
        starts = first + np.arange(segments)[:, None] * (len(out) // segments)
        period = int(first * chip_step // signal.code_chips)
        rays = np.empty((segments, 1), RAY)
        rays["chip"] = np.maximum(starts * chip_step - period * signal.code_chips, 0)
        rays["chip_step"], rays["cycle_step"] = chip_step, self._step
        rays["cycles"] = starts * self._step % 1
        bits = (period + np.arange(segments + 3)) // signal.pattern_periods
        data = {
            b: np.random.SeedSequence([*self._seed, b]).generate_state(1)[0] & 1 for b in set(bits)
        }
        add_emitters(
            self._device,
            out[None],
            rays=rays,
            codes=signal.code(_CDMA_PRN)[None],
            symbols=np.array([[1 - 2 * int(data[bit]) for bit in bits]]),
            delays_chips=np.zeros((1, 1)),
            gains=np.ones((1, 1)),
        )
