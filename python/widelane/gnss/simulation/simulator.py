"""GPS as a fixed antenna array receives it, jammers and converter included."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.geometry import LIGHT_MPS, arrival_delays_s, check_positions, default_array
from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.dsp.streams import fill_noise, quantise
from widelane.errors import InputError, check_count, check_range
from widelane.gnss.orbits.earth import Position
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.time import gps_seconds, utc_of
from widelane.gnss.signals.catalogue import as_signal
from widelane.gnss.signals.gps import L1CA
from widelane.gnss.signals.signal import Signal
from widelane.gnss.simulation.jammers import Jammer, JammerPath
from widelane.gnss.simulation.scenario import Echo, Gap
from widelane.gnss.simulation.sky import Sky
from widelane.gnss.simulation.synthesis import RAY, add_emitters
from widelane.utc import as_utc

DEFAULT_START = datetime(2026, 6, 1, 12, tzinfo=UTC)
_FRAME_VALUES = 1 << 20
_HEADROOM_RMS = 4.0  # full scale over the complex RMS: a Gaussian value clips once in 1e8
_NOISE_COUNTS = 100.0
_GPU_WINS_FROM_SPS = 40e6


@dataclass(frozen=True)
class SatelliteTruth:
    """A simulated satellite at the first sample, as a Detection would describe it."""

    prn: int
    azimuth_deg: float
    elevation_deg: float
    doppler_hz: float
    code_phase_chips: float


class Simulator:
    """Makes `sc16` samples, the same for the same settings however they are read.

    `array` is a number of elements or their positions [element, east north up] in metres. The
    element errors and `cn0_dbhz` are one value, or one for each element or satellite. `clock_drift`
    is the fractional error of the receiver's one oscillator. `noise_counts` is the noise's complex
    RMS in steps of the converter; by default it is as high as the jammers allow without clipping,
    up to 100. On L5, the pilot and the data each have `cn0_dbhz`. Satellites rise and set at
    `horizon_deg`; none rises if their number is given.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        position: Position,
        array: int | ArrayLike = 4,
        jammers: Sequence[Jammer] = (),
        echoes: Sequence[Echo] = (),
        gaps: Sequence[Gap] = (),
        signal: Signal | str = L1CA,
        start: datetime | None = None,
        navigation: NavigationFile | None = None,
        satellites: int | None = None,
        horizon_deg: float = 5.0,
        cn0_dbhz: ArrayLike = 45.0,
        gain_errors_db: ArrayLike = 0.0,
        phase_errors_deg: ArrayLike = 0.0,
        delay_errors_s: ArrayLike = 0.0,
        clock_drift: float = 0.0,
        adc_bits: int = 16,
        noise_counts: float | None = None,
        seed: int = 0,
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        self.signal = signal = as_signal(signal)
        self.rate_hz = signal.check_rate(rate_hz)
        self.position = position.checked()
        self.positions_m = (
            default_array(int(array), carrier_hz=self.signal.carrier_hz)
            if isinstance(array, int | np.integer)
            else check_positions(array)
        )
        n = self.elements = len(self.positions_m)
        if start is None and navigation is not None:
            start = utc_of(navigation.middle_s)
        self.start = as_utc(start or DEFAULT_START)
        self._seed = check_count("seed", seed, 0, 2**63)
        self._threads = check_threads(threads)
        self._drift = check_range("clock_drift", clock_drift, -6e-5, 6e-5)
        self._bits = check_count("adc_bits", adc_bits, 2, 16)
        if satellites is not None:
            satellites = check_count("satellites", satellites, 1, len(signal.prns))
        self.device = choose_device(device, gpu_is_faster=n * rate_hz >= _GPU_WINS_FROM_SPS)

        self._horizon_deg = check_range("horizon_deg", horizon_deg, 0, 85)
        rng = np.random.default_rng(seed)
        self.sky = Sky(self.position, self.start, navigation, satellites, horizon_deg, rng, signal)
        prns = [ephemeris.prn for ephemeris in self.sky.ephemerides]
        self._lay_paths(self.sky.prns, echoes)
        self._gaps = sorted(
            (round(gap.start_s * rate_hz), round((gap.start_s + gap.duration_s) * rate_hz))
            for gap in gaps
        )
        levels = _each("cn0_dbhz", cn0_dbhz, len(prns), -50, 100)
        levels = np.pad(levels, (0, len(self.sky.prns) - len(prns)), "mean")
        self._power = 10 ** (levels[self._sources] / 10) / self.rate_hz * self._path_gains**2
        self._delays_s = _each("delay_errors_s", delay_errors_s, n, -1e-5, 1e-5)
        gains = 10 ** (_each("gain_errors_db", gain_errors_db, n, -200, 60) / 20)
        if noise_counts is None:
            power = 1 + self._power[self._sources < len(prns)].sum() * len(signal.components)
            power += sum(j.peak_power(self.rate_hz) for j in jammers)
            room = 2 ** (self._bits - 1) / (_HEADROOM_RMS * gains.max() * math.sqrt(power))
            noise_counts = min(max(room, 1.5), _NOISE_COUNTS)
        self._noise_rms = gains * check_range("noise_counts", noise_counts, 0.01, 1e6)
        phases = np.radians(_each("phase_errors_deg", phase_errors_deg, n, -720, 720))
        self._gains = self._noise_rms * np.exp(1j * phases)
        self.set_jammers(jammers)

        self._segment = round(self.rate_hz * self.signal.period_s)
        self._segments = min(max(_FRAME_VALUES // (n * self._segment), 10), 50)
        self._next = 0  # the first sample of the next frame
        self._held = np.empty((n, 0, 2), np.int16)
        self._origin_s = int(gps_seconds(self.start.replace(microsecond=0)))
        self._second = lru_cache(2)(self._fit_second)
        code_s, rates, _, angles = self._geometry(np.zeros(1))
        to_code_start = (code_s[0] - self.start.microsecond / 1e6) % self.signal.period_s
        self.satellites = [
            SatelliteTruth(*values)
            for values in zip(
                prns,
                *angles.tolist(),
                (-self.signal.carrier_hz * rates[1, 0]).tolist(),
                (to_code_start * self.signal.chip_rate_hz).tolist(),
            )
        ]

    def set_jammers(self, jammers: Sequence[Jammer]) -> None:
        """Replace the jammers from the next frame on. The converter's gain stays as it is."""
        paths = []
        reach_s = np.linalg.norm(self.positions_m, axis=1) / LIGHT_MPS + np.abs(self._delays_s)
        for index, jammer in enumerate(jammers):
            seed = (self._seed, 1, index)
            paths.append(
                JammerPath(
                    jammer,
                    rate_hz=self.rate_hz,
                    signal=self.signal,
                    response=self._response,
                    reach_s=reach_s.max(),
                    seed=seed,
                    device=self.device,
                )
            )
        self.jammers, self._jammer_paths = list(jammers), paths

    def read(self, count: int) -> np.ndarray:
        """The next `count` samples, as int16 [element, sample, I and Q]."""
        return np.concatenate([self._held[:, :0], *self.pieces(count)], axis=1)

    def pieces(self, count: int) -> Iterator[np.ndarray]:
        """The next `count` samples, less any in gaps, a few megabytes at a time."""
        return (piece for _, piece in self.timed_pieces(count))

    def timed_pieces(self, count: int) -> Iterator[tuple[int, np.ndarray]]:
        """As pieces(), with the index of each one's first sample, counting those in gaps."""
        while count > 0:
            if not self._held.size:
                self._held = self._render()
            first = self._next - self._held.shape[1]
            edges = [edge - first for gap in self._gaps for edge in gap if edge > first]
            most = min([count, *edges])
            piece, self._held = self._held[:, :most], self._held[:, most:]
            count -= piece.shape[1]
            if not any(start <= first < end for start, end in self._gaps):
                yield first, piece

    def _lay_paths(self, prns: list[int], echoes: Sequence[Echo]) -> None:
        """The direct paths come first, and then the echoes."""
        seen = prns[: len(self.sky.ephemerides)]
        if hidden := {echo.prn for echo in echoes} - {None, *seen}:
            raise InputError(f"an echo is of PRN {hidden.pop()}, and those in view are {seen}")
        copies = [(i, e) for e in echoes for i, prn in enumerate(prns) if e.prn in (None, prn)]
        self._sources = np.array([*range(len(prns)), *(index for index, _ in copies)])
        self._extra_s = np.array([0.0] * len(prns) + [e.delay_m / LIGHT_MPS for _, e in copies])
        self._path_gains = 10 ** (np.array([0.0] * len(prns) + [e.gain_db for _, e in copies]) / 20)
        self._echo_looks = np.reshape(
            [(e.azimuth_deg, e.elevation_deg) for _, e in copies], (-1, 2)
        )
        self._codes = np.array([self.signal.codes(prns[i]) for i in self._sources]).swapaxes(0, 1)

    def _response(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> tuple[Any, Any]:
        """Each element's delay and complex gain, [..., element]."""
        arrival_s = arrival_delays_s(self.positions_m, azimuth_deg, elevation_deg)
        phase = np.exp(-2j * np.pi * self.signal.carrier_hz * arrival_s)
        return arrival_s + self._delays_s, self._gains * phase

    def _fit_second(self, second: int) -> tuple[np.ndarray, np.ndarray]:
        """Parabolas [power, code or carrier, satellite] through the delays, and the look angles."""
        time_s = second + np.array([0, 0.5, 1])
        early_s = time_s * self._drift / (1 + self._drift)  # the receiver's clock runs ahead
        gps_s = self._origin_s + (self.start.microsecond / 1e6 + time_s - early_s)
        code_s, carrier_s, azimuth, elevation = self.sky.paths(gps_s)
        a, b, c = np.stack([code_s, carrier_s], axis=1) + early_s[:, None, None]
        angles = np.degrees([np.unwrap(azimuth, axis=0), elevation])
        return np.array([a, 4 * b - 3 * a - c, 2 * (a + c) - 4 * b]), angles

    def _geometry(self, time_s: np.ndarray) -> tuple[np.ndarray, ...]:
        """Code delays, the rates of both delays, carrier delays, and look angles at the middle."""
        second = int(time_s[0])
        (constant, linear, square), angles = self._second(second)
        t = (time_s - second)[:, None]
        delays_s = constant[:, None] + t * (linear[:, None] + t * square[:, None])
        rates = linear[:, None] + (2 * t + self.signal.period_s) * square[:, None]
        looks = angles[:, 0] + t.mean() * (angles[:, 2] - angles[:, 0])
        looks[0] %= 360
        return delays_s[0], rates, delays_s[1], looks

    def _render(self) -> np.ndarray:
        xp, count = self.device.xp, self._segments * self._segment
        frame = xp.empty((self.elements, count), np.complex64)
        for element, rms in enumerate(self._noise_rms.tolist()):
            fill_noise(frame[element], rms, self._seed, 0, element, self._next)
        self._add_satellites(frame)
        for path in self._jammer_paths:
            path.add(frame, self._next, self._segments)
        samples = xp.empty((self.elements, count, 2), np.int16)
        quantise(frame, self._bits, samples)
        self._next += count
        return self.device.to_host(samples)

    def _add_satellites(self, frame: Any) -> None:
        time_s = (self._next + self._segment * np.arange(self._segments)) / self.rate_hz
        code_s, rates, carrier_s, looks = self._geometry(time_s)
        paths = np.flatnonzero(looks[1, self._sources] > self._horizon_deg)
        if not len(paths):
            return
        sources, extra_s = self._sources[paths], self._extra_s[paths]
        code_s, carrier_s = (delay_s[:, sources] + extra_s for delay_s in (code_s, carrier_s))
        rates = rates[..., sources]
        # By the satellite's clock, at the leading edge of each segment's first sample.
        sent_s = (self.start.microsecond / 1e6 + time_s - 0.5 / self.rate_hz)[:, None] - code_s
        first_ms = math.floor(1000 * sent_s.min()) - 1
        rays = np.empty(sent_s.shape, RAY)
        rays["chip"] = (sent_s - first_ms / 1000) * self.signal.chip_rate_hz
        rays["chip_step"] = (1 - rates[0]) * self.signal.chip_rate_hz / self.rate_hz
        rays["cycles"] = -self.signal.carrier_hz * carrier_s % 1
        rays["cycle_step"] = -self.signal.carrier_hz * rates[1] / self.rate_hz
        periods = math.ceil(1000 * sent_s.max()) - first_ms + 3
        delays_s, gains = self._response(*np.hstack([looks, self._echo_looks.T])[:, paths])
        gains = gains * np.sqrt(self._power[paths])[:, None]
        symbols = self.sky.symbols(1000 * self._origin_s + first_ms, periods, sources.tolist())
        for component, codes, signs in zip(self.signal.components, self._codes[:, paths], symbols):
            add_emitters(
                self.device,
                frame,
                rays=rays,
                codes=codes,
                symbols=signs,
                delays_chips=delays_s * self.signal.chip_rate_hz,
                gains=gains * component.phase,
                threads=self._threads,
            )


def _each(name: str, values: ArrayLike, count: int, low: float, high: float) -> np.ndarray:
    array = np.asarray(values, float).ravel()
    if len(array) not in (1, count):
        raise InputError(f"{name} needs one value or {count}, not {len(array)}")
    return np.resize([check_range(name, value, low, high) for value in array], count)
