"""From samples to spectra: derotation, resampling, the FFT, and a first look at the pilots."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import launch
from widelane.device.workspace import Workspace
from widelane.dsp.resample import Mixer, Resampler
from widelane.dsp.rows import as_complex
from widelane.dsp.stopwatch import Stopwatch
from widelane.dvbt.standard.frame import (
    ELEMENTARY_RATE_PER_HZ,
    OCCUPIED,
    PILOT_BOOST,
    PILOT_PHASES,
    frame_of,
)
from widelane.dvbt.symbols.bursts import Bursts, blank_bursts
from widelane.dvbt.symbols.pilots import PRODUCTS, Symbols
from widelane.dvbt.symbols.tuning import Tuning
from widelane.ofdm import OfdmTransform

# Gives the input samples from one index up to another, with zeros where there are none.
Span = Callable[[int, int], Any]

# The resampler's stopband starts here, over the elementary rate. That is between 0.459, where a
# neighbour's carriers start, and 0.584, from where they would fold onto this channel's.
_STOPBAND = 0.526
_STEP_WITHOUT_NEIGHBOURS = 1.02  # below this the sampled band has no room for them
_KEPT_RESAMPLERS = 32  # more than the widths that one search tries
_CPU_PIECE_SAMPLES = 1 << 17  # 1 MB for each thread, which stays in the cache between the steps
_LEVEL_SAMPLES = 1 << 14  # enough to measure the power to about 1%
# A DC offset is removed only above this share of the power. The centre pilot of 8K has 2.4e-4 of
# it, and must be left alone.
_LEAST_DC = 1e-3
# Whitening limits each group of bins to this many times the median group's power.
_WHITENING_BINS = 8
_MOST_OVER_MEDIAN = 2
_WARP_THREADS = 32

# The struct Inspection of widelane/dvbt/pilots.h.
_INSPECTION = np.dtype(
    [(name, "i4") for name in ("carriers", "width", "continual", "tps", "phase")]
    + [("level", "f4")]
)


class _PilotTables(NamedTuple):
    watched: Any  # the carriers of the continual pilots, and then those of TPS
    reciprocals: Any  # one over each carrier's pilot value


class FrontEnd:
    """Reads symbols from the input samples, for any tuning. It keeps no state of the signal."""

    def __init__(self, rate_hz: float, device: Device, threads: int, stopwatch: Stopwatch) -> None:
        self.rate_hz = rate_hz
        self.device = device
        self.threads = threads
        self.stopwatch = stopwatch
        self.workspace = Workspace(device)
        # Cached methods would make a cycle, which holds GPU memory until a full collection.
        self._resampler = lru_cache(_KEPT_RESAMPLERS)(partial(_make_resampler, device, threads))
        self._transform = cache(partial(_make_transform, device, threads))
        self._pilot_tables = cache(partial(_make_pilot_tables, device))

    def nominal_step(self, bandwidth_hz: float) -> float:
        """The input samples in an elementary period, if the sample clock has no error."""
        return self.rate_hz / (bandwidth_hz * ELEMENTARY_RATE_PER_HZ)

    def tps_carriers(self, mode: str) -> Any:
        """Frame.tps, on the device."""
        return self._pilot_tables(mode).watched[len(frame_of(mode).continual) :]

    def to_carriers(self, mode: str, windows: Any) -> Any:
        """[row, carrier] from FFT windows, which are [row, elementary period]."""
        return self._transform(mode, forward=True, all_bins=False).process(windows)

    def to_windows(self, mode: str, spectra: Any) -> Any:
        """The inverse of to_carriers(), times the FFT's size."""
        return self._transform(mode, forward=False, all_bins=False).process(spectra)

    def read(self, span: Span, tuning: Tuning, first: int, rows: int) -> Symbols:
        """`rows` symbols, from `first` symbols after the tuning's next one.

        Their spectra are valid until the next call of this or of spectra().
        """
        spectra, bursts = self.spectra(span, tuning, first, rows)
        return replace(self.inspect(spectra, tuning, first), bursts=bursts)

    def spectra(
        self, span: Span, tuning: Tuning, first: int, rows: int, *, all_bins: bool = False
    ) -> tuple[Any, list[Bursts]]:
        """The first half of read(): [row, carrier], and the bursts that were blanked.

        With `all_bins` a row is the whole FFT, from DC up.
        """
        size = tuning.frame.size
        resample = self._window_reader(
            span, tuning, start=tuning.position(first), rows=rows, stride=tuning.symbol_periods
        )
        transform = self._transform(tuning.mode, forward=True, all_bins=all_bins)
        spectra = self.workspace.empty("spectra", (rows, transform.output_size), np.complex64)
        piece_rows = rows if self.device.is_gpu else _CPU_PIECE_SAMPLES * self.threads // size
        room = self.workspace.empty("windows", (min(piece_rows, rows), size), np.complex64)
        bursts = []
        for row in range(0, rows, piece_rows):
            windows = room[: rows - row]
            resample(row, windows)
            self.stopwatch.lap("derotator and resampler")
            if found := blank_bursts(self.device, windows, first_row=row):
                bursts.append(found)
            self.stopwatch.lap("impulse blanker")
            transform.process(windows, spectra[row : row + piece_rows])
            self.stopwatch.lap("FFT")
        return spectra, bursts

    def inspect(self, spectra: Any, tuning: Tuning, first: int) -> Symbols:
        """The second half of read(): picks out the pilots, and compares them between rows."""
        xp, frame, rows = self.device.xp, tuning.frame, len(spectra)
        pilot_phase = (tuning.pilot_phase + first) % PILOT_PHASES
        pilot_power = PILOT_BOOST**2 * tuning.power
        sizes = frame.carriers, frame.pilot_width, len(frame.continual), len(frame.tps)
        plan = np.array((*sizes, pilot_phase, pilot_power), _INSPECTION)[()]
        reliability = xp.asarray(tuning.reliability)
        pilots = xp.empty((rows, frame.pilot_width), np.complex64)
        products = xp.empty((rows, PRODUCTS.itemsize // 4), np.float32)
        arguments = spectra, *self._pilot_tables(tuning.mode), reliability, pilots, products
        if self.device.is_gpu:
            launch("dvbt/cells.cu", "inspect_rows", _WARP_THREADS * rows, plan, *arguments)
        else:
            _widelane.dvbt.inspect_rows(plan.tobytes(), *arguments)
        return Symbols(
            spectra=spectra,
            pilots=pilots,
            products=self.device.to_host(products).view(PRODUCTS)[:, 0],
            pilot_phase=pilot_phase,
        )

    def whitened(self, span: Span, tuning: Tuning, rows: int) -> np.ndarray:
        """Baseband at the elementary rate, with bursts, neighbours and tones held down.

        The search correlates it, and works on the CPU only. It is `rows` FFT sizes long.
        """
        size = tuning.frame.size
        transform = self._transform(tuning.mode, forward=True, all_bins=True)
        blocks = np.empty((rows, size), np.complex64)
        resample = self._window_reader(span, tuning, start=tuning.start, rows=rows, stride=size)
        resample(0, blocks)
        blank_bursts(self.device, blocks, first_row=0)
        bins = transform.process(blocks)
        groups = bins.view(np.float32).reshape(rows, -1, 2 * _WHITENING_BINS)
        power = np.einsum("rbi,rbi->b", groups, groups) + np.float32(1e-30)
        groups *= np.minimum(np.median(power) * _MOST_OVER_MEDIAN / power, 1)[:, None]
        # The inverse, up to a factor, is the forward transform between two conjugations.
        transform.process(np.conjugate(bins, out=bins), blocks)
        return np.conjugate(blocks, out=blocks).ravel()

    def _window_reader(
        self, span: Span, tuning: Tuning, *, start: float, rows: int, stride: int
    ) -> Callable[[int, Any], None]:
        """A function that fills an array with FFT windows, from a given row on.

        There are `rows` windows in all. The first begins at input sample `start`, and they follow
        each other by `stride` elementary periods.
        """
        step, size = tuning.step, tuning.frame.size
        resampler = self._resampler(self.nominal_step(tuning.bandwidth_hz))
        low = math.floor(start) - resampler.reach
        high = math.ceil(start + ((rows - 1) * stride + size) * step) + resampler.reach + 1
        samples = span(low, high)
        dc, rms = self._levels(samples)
        gain = 1 / (rms * math.sqrt(size))  # which brings the cells near a power of one
        mixer = Mixer(tuning.offset_cycles, tuning.inverted, dc, gain)

        def resample(row: int, out: Any) -> None:
            position = start - low + row * stride * step
            resampler.run(samples, mixer, start=position, step=step, period=stride, out=out)

        return resample

    def _levels(self, samples: Any) -> tuple[complex, float]:
        """The DC offset, and the RMS without it."""
        stride = len(samples) // _LEVEL_SAMPLES | 1  # odd, so as not to keep step with the symbols
        some = as_complex(self.device.to_host(samples[::stride]))
        power = 2 * float(np.square(some.view(np.float32), dtype=float).mean())
        mean = complex(some.mean())
        dc = mean if abs(mean) ** 2 > _LEAST_DC * power else 0j
        # The floors keep the gain finite when the input is pure DC or silence.
        return dc, math.sqrt(max(power - abs(dc) ** 2, 1e-6 * power, 1e-50))


def _make_resampler(device: Device, threads: int, step: float) -> Resampler:
    passband = OCCUPIED / 2 / step
    # Near the elementary rate the radio has removed the neighbours, and only images are left.
    stopband = 1 - passband if step < _STEP_WITHOUT_NEIGHBOURS else _STOPBAND / step
    return Resampler(step, passband, stopband, device, threads)


def _make_transform(
    device: Device, threads: int, mode: str, *, forward: bool, all_bins: bool
) -> OfdmTransform:
    frame = frame_of(mode)
    return OfdmTransform(
        frame.size,
        forward=forward,
        carriers=None if all_bins else frame.bins,
        device=device.kind,
        threads=threads,
        repeatable=True,
    )


def _make_pilot_tables(device: Device, mode: str) -> _PilotTables:
    frame, xp = frame_of(mode), device.xp
    return _PilotTables(
        watched=xp.asarray(np.concatenate([frame.continual, frame.tps]), np.int32),
        reciprocals=xp.asarray(1 / frame.pilot_values, np.float32),
    )
