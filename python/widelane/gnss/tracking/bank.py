"""Tracks satellites on every element, and forms a beam towards each."""

import logging
import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import _widelane
from widelane.array.geometry import check_elements
from widelane.array.weights import METHODS, check_vectors
from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.dsp.rows import Gatherer, Rows, Streams, as_rows, cut
from widelane.errors import InputError, check_choice, check_count, check_range
from widelane.gnss.acquisition.acquisition import MAX_DOPPLER_HZ
from widelane.gnss.frontend.spacetime import make_filter
from widelane.gnss.signals.signal import L1CA, PERIODS_PER_BIT, PRNS, Signal, as_signal, check_prn
from widelane.gnss.tracking.correlations import Correlations
from widelane.gnss.tracking.track_cpu import CpuTracker, Tables

BEAMFORMERS = (*METHODS, "none")  # in the order of Method in solve.h
_BATCH_BLOCKS = 100
INTERVAL_BLOCKS = 500  # between looks at the channels and their delays
_FILTERED_BATCH_VALUES = 2 << 20
_GPU_BATCH_VALUES = 16 << 20
_GPU_WINS_FROM_SPS = 40e6  # over all elements
_LARGEST_TURN_CYCLES = 0.08  # of the carrier within one run of chips
_WIDEST_SPACING_CHIPS = 1.1
_GIVEN_STEERING_PERIODS = 20
_SILENT_BLOCKS = 3  # either side of a jump, for the filter to empty
_log = logging.getLogger("widelane")


@dataclass(frozen=True, kw_only=True)
class Loops:
    """Tracking loop settings.

    `spacing_chips`, early to late, is by default two samples: on L1 at least half a chip, and on
    L5 at most about one.
    """

    pll_bandwidth_hz: float = 18.0
    fll_bandwidth_hz: float = 5.0
    dll_bandwidth_hz: float = 0.5
    spacing_chips: float | None = None
    steering_time_s: float = 0.5

    def __post_init__(self) -> None:
        check_range("pll_bandwidth_hz", self.pll_bandwidth_hz, 1, 100)
        check_range("fll_bandwidth_hz", self.fll_bandwidth_hz, 0, 50)
        check_range("dll_bandwidth_hz", self.dll_bandwidth_hz, 0.01, 20)
        check_range("steering_time_s", self.steering_time_s, 0.01, 1000)
        if self.spacing_chips is not None:
            check_range("spacing_chips", self.spacing_chips, 0.05, 1)


@dataclass(frozen=True)
class Satellite:
    """One channel's state. C/N0 counts jammers and other satellites as noise."""

    prn: int
    locked: bool
    doppler_hz: float
    cn0_dbhz: float
    element_cn0_dbhz: list[float]
    steering: np.ndarray
    weights: np.ndarray
    tracked_s: float
    unlocked_s: float


class CorrelatorBank:
    """Early, prompt and late for every element and beam of up to 32 satellites.

    Samples are taken in blocks of one nominal code period, fixed by sample index. A change to the
    channels applies from the block that holds the next sample.

    More than one of `taps` puts a space-time filter in front. `blanking` silences pulses, and is
    by default on with such a filter.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        elements: int,
        beamformer: str = "mvdr",
        taps: int = 1,
        blanking: bool | None = None,
        loops: Loops | None = None,
        signal: Signal | str = L1CA,
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        self.signal = signal = as_signal(signal)
        self.rate_hz = signal.check_rate(rate_hz)
        self.elements = check_elements(elements)
        self.block_samples = round(self.rate_hz * signal.period_s)
        threads = check_threads(threads)
        busy = self.rate_hz * self.elements >= _GPU_WINS_FROM_SPS
        self.device = choose_device(device, gpu_is_faster=busy)
        self.filter = make_filter(self.rate_hz, self.elements, taps, blanking, signal)
        self._lag = self.filter.lag if self.filter else 0
        batch_blocks = _BATCH_BLOCKS
        if self.device.is_gpu or self.filter:
            values = _GPU_BATCH_VALUES if self.device.is_gpu else threads * _FILTERED_BATCH_VALUES
            batch_blocks = min(batch_blocks, values // (self.block_samples * self.elements))

        setup = np.zeros((), _widelane.gnss.SETUP)
        for name, value in {
            "rate_hz": self.rate_hz,
            "chip_rate_hz": signal.chip_rate_hz,
            "carrier_hz": signal.carrier_hz,
            "elements": self.elements,
            "code_chips": signal.code_chips,
            "channels": len(PRNS),
            "table_size": signal.code_chips + _widelane.gnss.TABLE_PADDING,
            "capacity": batch_blocks + 2,
            "aligns": taps > 2,
            "chip_step": max(signal.code_chips // L1CA.code_chips, 1),
            "codes": len(signal.codes(PRNS[0])),
            "pilot_overlay": int(signal.pilot_overlay[::-1], 2),
            "data_overlay": int(signal.data_overlay[::-1], 2),
        }.items():
            setup[name] = value
        self._tables = Tables(setup, self.block_samples, batch_blocks, self.filter)
        self._tracker: Any
        if self.device.is_gpu:
            from widelane.gnss.tracking.track_gpu import GpuTracker

            self._tracker = GpuTracker(self._tables)
        else:
            self._tracker = CpuTracker(self._tables, threads)
        self._gatherer = Gatherer(self.block_samples)
        self._block_start = 0
        self._ready: list[Correlations] = []
        self._warned = False
        self.set_beamformer(beamformer)
        self.set_loops(loops or Loops())

    @property
    def position(self) -> int:
        """The number of samples taken so far."""
        return self._block_start + self._gatherer.count

    def set_beamformer(self, beamformer: str) -> None:
        self.beamformer = check_choice("beamformer", beamformer, BEAMFORMERS)
        self._editable().setup["method"] = BEAMFORMERS.index(beamformer)

    def set_loops(self, loops: Loops) -> None:
        settings = asdict(loops)
        two_samples = 2 * self.signal.chip_rate_hz / self.rate_hz
        default_spacing = two_samples if self.signal.data_code else max(0.5, two_samples)
        default_spacing = default_spacing if default_spacing < _WIDEST_SPACING_CHIPS else 1
        settings["half_spacing_chips"] = (settings.pop("spacing_chips") or default_spacing) / 2
        setup = self._editable().setup
        for name, value in settings.items():
            setup[name] = value
        if self.filter:
            samples_per_chip = self.rate_hz / self.signal.chip_rate_hz
            self.filter.setup["half_spacing"] = settings["half_spacing_chips"] * samples_per_chip
        self.loops = loops

    def add(
        self,
        prn: int,
        *,
        doppler_hz: float,
        code_phase_chips: float,
        sample: int = 0,
        steering: ArrayLike | None = None,
        overlay_phase: int = 0,
    ) -> None:
        """Start or restart a channel whose code starts `code_phase_chips` after `sample`.

        The code phase is carried to the present with the Doppler. Without `steering` the channel
        starts by power inversion, and learns its steering vector from there. On L5, that period is
        number `overlay_phase` of the pilot's 20.
        """
        index = check_prn(prn) - PRNS[0]
        check_range("doppler_hz", doppler_hz, -1.5 * MAX_DOPPLER_HZ, 1.5 * MAX_DOPPLER_HZ)
        check_range("code_phase_chips", code_phase_chips, 0, self.signal.code_chips)
        check_count("overlay_phase", overlay_phase, 0, PERIODS_PER_BIT - 1)
        vector = np.zeros(self.elements) if steering is None else self._vector("steering", steering)
        tables, chips = self._editable(), self.signal.code_chips
        nominal = self.rate_hz / self.signal.chip_rate_hz
        samples_per_chip = nominal / (1 + doppler_hz / self.signal.carrier_hz)
        start = sample + self._lag - self._block_start + code_phase_chips * nominal

        tables.channels[index] = np.zeros((), tables.channels.dtype)
        channel = tables.channels[index]
        channel["prn"], channel["doppler_hz"] = prn, doppler_hz
        self._lay_runs(index, doppler_hz)
        periods_ahead, channel["start"] = divmod(start, chips * samples_per_chip)
        if self.signal.data_code:
            first = (overlay_phase - int(periods_ahead)) % PERIODS_PER_BIT
            channel["first_period"] = channel["period"] = first
        channel["samples_per_chip"] = samples_per_chip
        channel["steering"][: self.elements] = vector
        channel["steering_periods"] = 4 if steering is None else _GIVEN_STEERING_PERIODS

    def drop(self, prn: int) -> None:
        self._editable().channels["prn"][check_prn(prn) - PRNS[0]] = 0

    def set_weights(self, prn: int, weights: ArrayLike | None) -> None:
        """Override a channel's weights, up to a complex scale; None lets it adapt again."""
        channel = self._editable().channels[check_prn(prn) - PRNS[0]]
        if weights is not None:
            channel["weights"][: self.elements] = self._vector("weights", weights)
        channel["fixed_weights"] = weights is not None

    def set_steering(self, prn: int, steering: ArrayLike) -> None:
        """Point a channel along `steering`. Its strength and carrier phase carry on."""
        channel = self._editable().channels[check_prn(prn) - PRNS[0]]
        old, new = channel["steering"][: self.elements], self._vector("steering", steering)
        weights = channel["weights"][: self.elements]
        if response := np.vdot(weights, new):
            old[:] = new * (np.vdot(weights, old) / response)

    def process(self, streams: Streams, *, lock_pages: bool = False) -> list[Correlations]:
        """Take [element, sample], and return the batches that are ready.

        With `lock_pages` the GPU page-locks the rows' memory and reads it in place, which is much
        faster. It is for ring buffers: the memory must live until unlock_pages().
        """
        rows = as_rows(streams, self.elements)
        most = len(rows[0]) if self.device.is_gpu else self._tables.batch_blocks
        lock_pages = lock_pages and all(np.may_share_memory(*pair) for pair in zip(rows, streams))
        self._gatherer.fill([row[:0] for row in rows])  # refuses a change of sample type
        for blocks, borrowed in self._gatherer.blocks(rows, most):
            self._feed(blocks, borrowed and lock_pages)
        return self._take_ready()

    def skip(self, samples: int) -> list[Correlations]:
        """Coast across samples that never arrived. A long gap costs no more than a short one."""
        samples = check_count("samples", samples, 0, 2**53)
        if self.position == 0:
            raise InputError("a gap cannot come before the first sample")
        size = self.block_samples
        lead = min(samples, _SILENT_BLOCKS * size - self._gatherer.count)
        jump = max((samples - lead) // size - _SILENT_BLOCKS, 0) * size
        ready = self.process(self._gatherer.silence(lead))
        if jump:
            self._jump(jump)
        return ready + self.process(self._gatherer.silence(samples - lead - jump))

    def drain(self) -> list[Correlations]:
        """Wait for every whole block taken so far."""
        self._ready += self._tracker.drain()
        return self._take_ready()

    def flush(self) -> list[Correlations]:
        """Track to the last sample, at the end of the input."""
        if self._gatherer.count:
            self._feed(self._gatherer.take(), False)
        return self.drain()

    def unlock_pages(self) -> None:
        self._tracker.release()

    def satellites(self) -> list[Satellite]:
        """The state of the channels after the last whole block."""
        covariance = self.covariance()
        n, period_s = self.elements, self.signal.period_s
        channels = self._tables.channels[self._tables.channels["prn"] > 0]
        steering, noise = channels["steering"][:, :n], covariance.diagonal().real
        snr = np.abs(steering) ** 2 / np.where(noise > 0, noise, np.inf)
        snr *= channels["updates"][:, None] > 0
        channels["period"] -= channels["first_period"]
        names = ("prn", "doppler_hz", "cn0_dbhz", "period", "unlocked_periods")
        return [
            Satellite(
                prn,
                unlocked == 0 < periods,
                doppler_hz,
                cn0_dbhz,
                elements_dbhz,
                a,
                w,
                periods * period_s,
                unlocked * period_s,
            )
            for prn, doppler_hz, cn0_dbhz, periods, unlocked, elements_dbhz, a, w in zip(
                *(channels[name].tolist() for name in names),
                self.signal.cn0_dbhz(snr).tolist(),
                _unit_rms(steering),
                _unit_rms(channels["weights"][:, :n]),
            )
        ]

    def covariance(self) -> np.ndarray:
        """Of the noise and interference in the elements' prompts, over the last 7 ms."""
        self._ready += self._tracker.drain()
        total = self._tables.window.sum(axis=0)
        scale = self.signal.code_chips / max(total[-1].real, 1)
        return total[:-1].reshape(self.elements, self.elements) * scale

    def _jump(self, samples: int) -> None:
        channels = self._editable().channels
        used = np.flatnonzero(channels["prn"])
        period = self.signal.code_chips * channels["samples_per_chip"][used]
        periods = np.floor((samples - channels["start"][used] - 0.5) / period)
        channels["start"][used] += periods * period - samples
        cycles = channels["doppler_hz"][used] * periods * period / self.rate_hz
        channels["carrier_cycles"][used] += cycles
        for name in ("period", "unlocked_periods"):
            channels[name][used] += periods.astype(np.int64)
        self._block_start += samples

    def _lay_runs(self, index: int, doppler_hz: float) -> None:
        tables, chips = self._tables, self.signal.code_chips
        channel, chip = tables.channels[index], np.arange(chips)
        # Long runs are split where the Doppler would turn the carrier too far within them.
        longest = max(_LARGEST_TURN_CYCLES * self.signal.chip_rate_hz // (abs(doppler_hz) + 1e3), 1)
        tables.edges[index], tables.signs[index] = chips, 0
        for number, code in enumerate(self.signal.codes(PRNS[index])):
            run_start = np.maximum.accumulate(np.where(np.diff(code, prepend=0), chip, 0))
            edges = np.flatnonzero((chip - run_start) % longest == 0)
            runs = channel["runs"][number] = len(edges)
            tables.edges[index, number, :runs] = edges
            tables.signs[index, number, :runs] = code[edges]
            slack = np.abs(chip[:runs] - edges * (runs / chips)).max()
            channel["run_slack"] = max(channel["run_slack"], int(slack) + 5)

    def _editable(self) -> Tables:
        self._ready += self._tracker.drain()
        self._tracker.tables_changed()
        return self._tables

    def _vector(self, name: str, values: ArrayLike) -> np.ndarray:
        vectors = check_vectors(name, values, self.elements)
        if len(vectors) != 1:
            raise InputError(f"{name} must have {self.elements} values, not {vectors.size}")
        return _unit_rms(vectors)[0]

    def _feed(self, rows: Rows, lock_pages: bool) -> None:
        interval = INTERVAL_BLOCKS * self.block_samples
        while count := len(rows[0]):
            if self.filter:
                count = min(count, interval - self._block_start % interval)
            first_sample = self._block_start - self._lag
            self._ready += self._tracker.feed(cut(rows, 0, count), first_sample, lock_pages)
            self._block_start += count
            rows = cut(rows, count)
            if self.filter and self._block_start % interval == 0:
                covariance, channels = self.covariance(), self._tables.channels
                locked = (channels["prn"] > 0) & (channels["locked"] > 0)
                self.filter.end_interval(channels[locked], covariance)

    def _take_ready(self) -> list[Correlations]:
        if (self.filter or self._tables).damaged_values and not self._warned:
            self._warned = True
            _log.warning("some samples are NaN, infinite or absurdly large; they are read as zero")
        ready, self._ready = self._ready, []
        return ready


def _unit_rms(vectors: np.ndarray) -> np.ndarray:
    rms = np.linalg.norm(vectors, axis=1, keepdims=True) / math.sqrt(vectors.shape[1])
    return vectors / np.where(rms > 0, rms, 1)
