"""One band of GNSS as an antenna array receives it, jammers and converter included."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.geometry import check_positions, default_array
from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.dsp.streams import fill_noise
from widelane.earth.position import Position
from widelane.errors import InputError
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.time import utc_of
from widelane.gnss.signals.catalogue import BAND_NAMES, SignalChoice, SignalSet, choose_signals
from widelane.gnss.signals.gps import L1CA, L5
from widelane.gnss.signals.identity import System, satellite_of
from widelane.gnss.signals.signal import L1_HZ, SLICE_S
from widelane.gnss.simulation.delays import Delays
from widelane.gnss.simulation.jammers import Jammer, JammerPath
from widelane.gnss.simulation.motion.platform import Platform, ReceiverTruth
from widelane.gnss.simulation.motion.trajectory import Trajectory
from widelane.gnss.simulation.motion.turn import Turn
from widelane.gnss.simulation.radio.antenna import Antenna
from widelane.gnss.simulation.radio.elements import Elements
from widelane.gnss.simulation.radio.front_end import FrontEnd
from widelane.gnss.simulation.radio.oscillator import Clock, Oscillator
from widelane.gnss.simulation.satellites import SatellitePaths
from widelane.gnss.simulation.scenario import Echo, Fade, Fault, Gap
from widelane.gnss.simulation.sky import Sky
from widelane.gnss.simulation.spoofers import FalseDelays, Spoofer
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.gnss import ELEMENTS
from widelane.settings.gnss_simulator import (
    ADC_BITS,
    BANDWIDTH_HZ,
    CLOCK_DRIFT,
    CN0_DBHZ,
    COUPLING_DB,
    DC_OFFSETS,
    DELAY_ERRORS_S,
    GAIN_ERRORS_DB,
    HORIZON_DEG,
    HORIZON_LOSS_DB,
    IQ_GAIN_ERRORS_DB,
    IQ_PHASE_ERRORS_DEG,
    NOISE_COUNTS,
    PATTERN_RIPPLE_DB,
    PHASE_ERRORS_DEG,
    SAMPLE_OFFSETS,
    SATELLITES,
    SEED,
    SIMULATED_SIGNAL,
)
from widelane.settings.kinds import Count, Number
from widelane.utc import as_utc

DEFAULT_START = datetime(2026, 6, 1, 12, tzinfo=UTC)

# Samples are made a frame at a time. A frame is a whole number of segments, each a millisecond
# long, over which a satellite's delay changes at a steady rate.
_FRAME_VALUES = 1 << 20  # of all elements together: 8 MB of complex64
_FEWEST_SEGMENTS, _MOST_SEGMENTS = 10, 50

# The converter's gain, unless `noise_counts` sets it.
_HEADROOM_RMS = 4.0  # full scale over the complex RMS: a Gaussian value clips once in 1e8
_LEAST_NOISE_COUNTS = 1.5  # rounding then adds 0.3 dB to the noise
_MOST_NOISE_COUNTS = 100.0

_GPU_WINS_FROM_SPS = 40e6  # of all elements together
# Added to the seed, so that these are independent.
_JAMMER_STREAM, _CLOCK_STREAM, _PATTERN_STREAM, _DC_STREAM, _SPOOFER_STREAM = range(1, 6)
_NOISE_STREAMS = {"L1": 0, "L5": 6}
_SKY_STREAMS = {System.GPS: [], System.GALILEO: [7], System.BEIDOU: [8]}


class Simulator:
    """Makes `sc16` samples of a known sky, the same for the same settings however they are read.

    `satellites` lists a SatelliteTruth for each satellite in view at the first sample. `skies` has
    their orbits for each signal, and `sky` is the first of those. `antenna` has the array's true
    response, and truth() tells where the array is. For two bands, make two with the same settings.

    Args:
        rate_hz: The sample rate.
        position: Where the array stands, or where a Turn starts.
        path: How the array moves. It turns with the heading, so that its own north faces forward.
        array: A number of elements, or their positions [element, east north up] in metres.
        jammers: The jammers; set_jammers() replaces them.
        spoofers: Transmitters of false signals.
        echoes: Reflections of satellites, and repeaters.
        fades: Times at which satellites are weaker, or blocked.
        faults: Satellites whose ranges go wrong.
        gaps: Stretches of samples that the radio drops.
        signal: The signals of one band, or their names joined by commas. The built-in sky has QZSS
            when there are several.
        start: The time of the first sample. By default it is the middle of `navigation`, or else
            noon UTC on 1 June 2026.
        navigation: The orbits to use in place of the built-in constellation.
        satellites: How many satellites each signal has. If this is given, no other rises.
        horizon_deg: The elevation at which satellites rise and set.
        cn0_dbhz: The C/N0 at one element, for all satellites or for each. A pilot has this
            much, and so have its data but for B1C's. Any beyond a list for GPS have its mean.
        horizon_loss_db: How much weaker a satellite is at the horizon than overhead, where it has
            `cn0_dbhz`. The loss falls with the sine of the elevation.
        pattern_ripple_db: The RMS by which each element's own pattern varies over the sky. Each dB
            comes with 6.6 degrees of phase.
        coupling_db: What an element picks up from another half a wavelength away, such as -20.
        gain_errors_db: The gain error of all elements, or of each.
        phase_errors_deg: The phase error of all elements, or of each.
        delay_errors_s: The delay error of all elements, or of each.
        sample_offsets: How many samples each channel misses at the start, as radios do that do not
            start together. All that such a channel receives comes that much earlier in its stream.
        bandwidth_hz: The width of the front end's filter between its -6 dB points, or None.
        dc_offsets: The DC offset of all channels, or of each, over the noise's RMS.
        iq_gain_errors_db: How much stronger Q is than I, in all channels or in each.
        iq_phase_errors_deg: How far Q leans towards I, likewise.
        clock_drift: The fractional error of the receiver's one oscillator.
        oscillator: That oscillator's noise.
        adc_bits: The size at which the converter clips.
        noise_counts: The noise's complex RMS in steps of the converter, before any filter. By
            default it is as high as the interference allows without clipping, up to 100.
        seed: Chooses the built-in constellation, the noise, the patterns and the phases of DC.
        device: "auto", "cpu" or "cuda".
        threads: Threads for the CPU kernels.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        position: Position | None = None,
        path: Turn | Trajectory | None = None,
        array: int | ArrayLike = ELEMENTS.default,
        jammers: Sequence[Jammer] = (),
        spoofers: Sequence[Spoofer] = (),
        echoes: Sequence[Echo] = (),
        fades: Sequence[Fade] = (),
        faults: Sequence[Fault] = (),
        gaps: Sequence[Gap] = (),
        signal: SignalChoice = SIMULATED_SIGNAL.default,
        start: datetime | None = None,
        navigation: NavigationFile | None = None,
        satellites: int | None = SATELLITES.default,
        horizon_deg: float = HORIZON_DEG.default,
        cn0_dbhz: ArrayLike = CN0_DBHZ.default,
        horizon_loss_db: float = HORIZON_LOSS_DB.default,
        pattern_ripple_db: float = PATTERN_RIPPLE_DB.default,
        coupling_db: float | None = COUPLING_DB.default,
        gain_errors_db: ArrayLike = GAIN_ERRORS_DB.default,
        phase_errors_deg: ArrayLike = PHASE_ERRORS_DEG.default,
        delay_errors_s: ArrayLike = DELAY_ERRORS_S.default,
        sample_offsets: ArrayLike = SAMPLE_OFFSETS.default,
        bandwidth_hz: float | None = BANDWIDTH_HZ.default,
        dc_offsets: ArrayLike = DC_OFFSETS.default,
        iq_gain_errors_db: ArrayLike = IQ_GAIN_ERRORS_DB.default,
        iq_phase_errors_deg: ArrayLike = IQ_PHASE_ERRORS_DEG.default,
        clock_drift: float = CLOCK_DRIFT.default,
        oscillator: Oscillator | None = None,
        adc_bits: int = ADC_BITS.default,
        noise_counts: float | None = NOISE_COUNTS.default,
        seed: int = SEED.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self.signals = choose_signals(signal, rate_hz)
        self.rate_hz = self.signals.check_rate(rate_hz)
        self.band = BAND_NAMES[self.signals.carrier_hz]
        _check_senders([*echoes, *fades, *faults], self.signals)
        self.position, trajectory = _start_and_trajectory(position, path)
        self.positions_m = _element_positions_m(array, self.signals)
        self.elements = len(self.positions_m)
        self.start = _start_time(start, navigation)
        self._seed = SEED.check(seed)
        self._adc_bits = ADC_BITS.check(adc_bits)
        self._threads = check_threads(threads)
        gpu_is_faster = self.elements * rate_hz >= _GPU_WINS_FROM_SPS
        self.device = choose_device(device, gpu_is_faster=gpu_is_faster)

        clock = Clock(
            CLOCK_DRIFT.check(clock_drift), oscillator or Oscillator(), (self._seed, _CLOCK_STREAM)
        )
        self._platform = Platform(self.position, trajectory, clock)
        self.skies = [
            Sky(
                where=self.position,
                trajectory=trajectory,
                start=self.start,
                signal=each,
                navigation=navigation,
                count=None if satellites is None else SATELLITES.check(satellites),
                horizon_deg=HORIZON_DEG.check(horizon_deg),
                rng=np.random.default_rng([self._seed, *_SKY_STREAMS[each.systems[0]]]),
                has_qzss=len(self.signals) > 1,
            )
            for each in self.signals
        ]
        self.sky = self.skies[0]
        strengths_dbhz = _strengths_dbhz(self.skies, cn0_dbhz)
        make_paths = partial(
            SatellitePaths,
            platform=self._platform,
            rate_hz=self.rate_hz,
            horizon_loss_db=HORIZON_LOSS_DB.check(horizon_loss_db),
        )
        self._true_paths = [
            make_paths(
                sky,
                Delays(sky, self.start, self._platform),
                cn0_dbhz=strengths,
                fades=fades,
                echoes=echoes,
                faults=faults,
            )
            for sky, strengths in zip(self.skies, strengths_dbhz)
        ]
        self.spoofers, rng = list(spoofers), np.random.default_rng([self._seed, _SPOOFER_STREAM])
        self._false_paths = [
            make_paths(
                sky,
                FalseDelays(spoofer, sky, self.start, self._platform, rng),
                cn0_dbhz=strengths + spoofer.gain_db,
                spoofer=spoofer,
            )
            for spoofer in spoofers
            for sky, strengths in zip(self.skies, strengths_dbhz)
            if spoofer.sends(sky.signal)
        ]
        self.satellites = [each for paths in self._true_paths for each in paths.truth()]

        def each_channel(setting: Number[float] | Count[int], values: ArrayLike) -> np.ndarray:
            return _one_for_each(setting, values, self.elements)

        elements = Elements(
            positions_m=self.positions_m,
            carrier_hz=self.signals.carrier_hz,
            ripple_db=PATTERN_RIPPLE_DB.check(pattern_ripple_db),
            coupling_db=None if coupling_db is None else COUPLING_DB.check(coupling_db),
            rng=np.random.default_rng([self._seed, _PATTERN_STREAM]),
        )
        gains = 10 ** (each_channel(GAIN_ERRORS_DB, gain_errors_db) / 20)
        dc_sizes = each_channel(DC_OFFSETS, dc_offsets)
        if noise_counts is None:
            noise_counts = self._unclipped_noise_counts(jammers, elements, gains, dc_sizes)
        self.antenna = Antenna(
            elements=elements,
            noise_counts=gains * NOISE_COUNTS.check(noise_counts),
            phase_errors_deg=each_channel(PHASE_ERRORS_DEG, phase_errors_deg),
            delay_errors_s=each_channel(DELAY_ERRORS_S, delay_errors_s),
        )
        dc_cycles = np.random.default_rng([self._seed, _DC_STREAM]).random(self.elements)
        self._front_end = FrontEnd(
            bandwidth=_cycles_per_sample(bandwidth_hz, self.rate_hz),
            iq_gain_errors_db=each_channel(IQ_GAIN_ERRORS_DB, iq_gain_errors_db),
            iq_phase_errors_deg=each_channel(IQ_PHASE_ERRORS_DEG, iq_phase_errors_deg),
            dc_counts=dc_sizes * self.antenna.noise_counts * np.exp(2j * np.pi * dc_cycles),
            adc_bits=self._adc_bits,
            sample_offsets=each_channel(SAMPLE_OFFSETS, sample_offsets),
            device=self.device,
        )
        self.set_jammers(jammers)

        self._gaps = [gap.samples(rate_hz) for gap in gaps]
        self._segment_samples = round(self.rate_hz * SLICE_S)
        segments = _FRAME_VALUES // (self.elements * self._segment_samples)
        self._segments = min(max(segments, _FEWEST_SEGMENTS), _MOST_SEGMENTS)
        self._next_frame_sample = 0
        self._next_read_sample = 0
        self._unread = np.empty((self.elements, 0, 2), np.int16)  # the end of the last frame

    def set_jammers(self, jammers: Sequence[Jammer]) -> None:
        """Change the jammers from the next frame on. The converter's gain stays as it is.

        Args:
            jammers: They replace all that there were.
        """
        self._jammer_paths = [
            JammerPath(
                jammer,
                rate_hz=self.rate_hz,
                signal=L1CA if self.signals.carrier_hz == L1_HZ else L5,
                antenna=self.antenna,
                platform=self._platform,
                seed=(self._seed, _JAMMER_STREAM, index),
                device=self.device,
            )
            for index, jammer in enumerate(jammers)
            if jammer.reaches(self.band)
        ]
        self.jammers = list(jammers)

    def truth(self, time_s: float) -> ReceiverTruth:
        """The array's true position, velocity and heading, and its clock's error.

        Args:
            time_s: A sample's index over the rate, counting the samples that gaps leave out.
        """
        return self._platform.truth(time_s)

    def cn0_dbhz(self, time_s: float) -> dict[int, float]:
        """The C/N0 at an ideal element of each satellite that is then in view, by extended PRN.

        Args:
            time_s: A sample's index over the rate, counting the samples that gaps leave out.
        """
        return {
            prn: dbhz for paths in self._true_paths for prn, dbhz in paths.cn0_dbhz(time_s).items()
        }

    def read(self, count: int) -> np.ndarray:
        """The next samples, as int16 [element, sample, I and Q].

        Args:
            count: How many, counting those that gaps leave out.
        """
        no_samples = self._unread[:, :0]
        return np.concatenate([no_samples, *self.pieces(count)], axis=1)

    def pieces(self, count: int) -> Iterator[np.ndarray]:
        """As read(), but a few megabytes at a time, so that memory does not grow with `count`.

        Args:
            count: How many samples in all, counting those that gaps leave out.
        """
        return (piece for _, piece in self.timed_pieces(count))

    def timed_pieces(self, count: int) -> Iterator[tuple[int, np.ndarray]]:
        """As pieces(), each after the index of its first sample, which shows where the gaps are.

        Args:
            count: How many samples in all, counting those that gaps leave out.
        """
        while count > 0:
            while not self._unread.size:
                self._unread = self._front_end.process(self._make_frame())
            first = self._next_read_sample
            # A piece ends at the edge of a gap, so it lies wholly inside one or wholly outside.
            edges = [edge for gap in self._gaps for edge in (gap.start, gap.stop)]
            most = min([count, *(edge - first for edge in edges if edge > first)])
            piece, self._unread = self._unread[:, :most], self._unread[:, most:]
            count -= piece.shape[1]
            self._next_read_sample += piece.shape[1]
            is_dropped = any(gap.start <= first < gap.stop for gap in self._gaps)
            if not is_dropped:
                yield first, piece

    def _unclipped_noise_counts(
        self, jammers: Sequence[Jammer], elements: Elements, gains: np.ndarray, dc_sizes: np.ndarray
    ) -> float:
        """The noise's level at which all that is received just fits the converter."""
        all_paths = *self._true_paths, *self._false_paths
        power = sum(paths.power_at_start() for paths in all_paths)  # over that of the noise
        power += sum(each.peak_power(self.rate_hz) for each in jammers if each.reaches(self.band))
        peak = _HEADROOM_RMS * math.sqrt(1 + power * elements.highest_gain() ** 2) + dc_sizes.max()
        counts = 2 ** (self._adc_bits - 1) / (gains.max() * peak)
        return min(max(counts, _LEAST_NOISE_COUNTS), _MOST_NOISE_COUNTS)

    def _make_frame(self) -> Any:
        """The sum of noise, satellites and jammers, as [element, sample] on the device."""
        xp, first = self.device.xp, self._next_frame_sample
        count = self._segments * self._segment_samples
        frame = xp.empty((self.elements, count), np.complex64)
        for element, rms in enumerate(self.antenna.noise_counts.tolist()):
            fill_noise(frame[element], rms, self._seed, _NOISE_STREAMS[self.band], element, first)
        segment_starts = first + self._segment_samples * np.arange(self._segments)
        for paths in (*self._true_paths, *self._false_paths):
            paths.add(
                frame,
                segment_starts,
                antenna=self.antenna,
                device=self.device,
                threads=self._threads,
            )
        for path in self._jammer_paths:
            path.add(frame, segment_starts)
        self._next_frame_sample += count
        return frame


def _start_and_trajectory(
    position: Position | None, path: Turn | Trajectory | None
) -> tuple[Position, Trajectory | None]:
    if isinstance(path, Trajectory):
        if position is not None:
            raise InputError("this path has its own positions, so give no position beside it")
        return path.position(0.0).checked(), path
    if position is None:
        raise InputError("the simulator needs a position, or a path that has its own")
    return position.checked(), None if path is None else path.starting_at(position)


def _element_positions_m(array: int | ArrayLike, signals: SignalSet) -> np.ndarray:
    if isinstance(array, int | np.integer):
        return default_array(int(array), carrier_hz=signals.carrier_hz)
    return check_positions(array)


def _check_senders(named: Sequence[Echo | Fade | Fault], signals: SignalSet) -> None:
    """BeiDou has no signal in the L5 band, so what is said of it there is of the other band."""
    for satellite in (satellite_of(each.prn) for each in named if each.prn is not None):
        if satellite.system != System.BEIDOU or signals.carrier_hz == L1_HZ:
            signals.satellite(satellite.extended_prn)


def _strengths_dbhz(skies: list[Sky], cn0_dbhz: ArrayLike) -> list[np.ndarray]:
    """For each sky, the C/N0 of those in view at the start."""
    systems = [each.system for sky in skies for each in sky.ephemerides]
    is_given = np.array([system == System.GPS for system in systems])
    if np.size(cn0_dbhz) != is_given.sum():
        is_given[:] = True
    given = _one_for_each(CN0_DBHZ, cn0_dbhz, int(is_given.sum()))
    strengths = np.full(len(systems), given.mean())
    strengths[is_given] = given
    return np.split(strengths, np.cumsum([len(sky.ephemerides) for sky in skies])[:-1])


def _start_time(start: datetime | None, navigation: NavigationFile | None) -> datetime:
    if start is None and navigation is not None:
        start = utc_of(navigation.middle_s)
    return as_utc(start or DEFAULT_START)


def _cycles_per_sample(bandwidth_hz: float | None, rate_hz: float) -> float | None:
    if bandwidth_hz is None:
        return None
    if BANDWIDTH_HZ.check(bandwidth_hz) > rate_hz:
        raise InputError(f"bandwidth_hz is {bandwidth_hz:g}, more than the rate of {rate_hz:g}")
    return bandwidth_hz / rate_hz


def _one_for_each(setting: Number[float] | Count[int], values: ArrayLike, count: int) -> np.ndarray:
    """Check a setting that is one value or `count` of them, and return `count`."""
    given = np.asarray(values, float).ravel()
    if len(given) not in (1, count):
        raise InputError(f"{setting.name} needs one value or {count}, not {len(given)}")
    return np.resize([setting.check(value) for value in given], count)
