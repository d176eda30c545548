"""From samples to spectra: tuning, resampling, the FFT, and a first look at the pilots."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import launch
from widelane.device.workspace import Workspace
from widelane.dsp.resample import Mixer, Resampler
from widelane.dsp.rows import as_complex
from widelane.dsp.stopwatch import Stopwatch
from widelane.dvbt.standard.frame import (
    GUARDS,
    OCCUPIED,
    PERIODS_PER_HZ,
    PILOT_BOOST,
    Frame,
    frame_of,
)
from widelane.dvbt.symbols.bursts import Bursts, blank_bursts
from widelane.ofdm import OfdmTransform

Span = Callable[[int, int], Any]  # the samples between two indices
_STOPBAND = 0.526  # of the elementary rate
_CPU_PIECE = 1 << 17
_LEVEL_SAMPLES = 1 << 14
_KEPT_RESAMPLERS = 32
_LEAST_DC = 1e-3  # of the power. The centre pilot of 8K is 2.4e-4, and must be left alone.
_INSPECTION = np.dtype(
    [(name, "i4") for name in ("carriers", "width", "continual", "tps", "phase")]
    + [("level", "f4")]
)
_PRODUCTS = np.dtype(
    [(name, "c8") for name in ("turn", "slope", "tps", "continual", "scattered")]
    + [("thirds", "c8", 2), ("continual_size", "f4"), ("scattered_size", "f4")]
    + [("thirds_size", "f4", 2)]
)


@dataclass
class Tuning:
    """All that is known of a signal. Each batch of symbols is read from this alone."""

    bandwidth_hz: float
    mode: str
    guard: str
    start: float  # the input sample at which the next symbol's FFT window begins
    step: float  # input samples an elementary period
    offset: float = 0.0  # cycles an input sample, once any inversion is undone
    inverted: bool = False
    phase: int = 0  # of the next symbol
    power: float = 1.0  # the channel's, on a carrier
    coherence: float = 0.0  # of the pilots, as last seen
    noise: np.ndarray | None = None  # on each carrier, over `power`

    @property
    def frame(self) -> Frame:
        return frame_of(self.mode)

    @property
    def guard_size(self) -> int:
        return self.frame.size // GUARDS[self.guard]

    @property
    def period(self) -> int:
        return self.frame.size + self.guard_size

    @property
    def trust(self) -> np.ndarray:
        """From 0 to 1 for each carrier: the least noise over its own."""
        noise = np.ones(self.frame.carriers) if self.noise is None else self.noise
        return (noise.min() / noise).astype(np.float32)

    def centre_hz(self, rate_hz: float) -> float:
        """Where the channel lies in the samples as they come."""
        cycles = -self.offset if self.inverted else self.offset
        return float((cycles - round(cycles)) * rate_hz)

    def position(self, symbols: float) -> float:
        return self.start + symbols * self.period * self.step

    def advance(self, symbols: int) -> None:
        self.start, self.phase = self.position(symbols), (self.phase + symbols) % 4

    def correct(self, products: np.ndarray) -> float:
        """Remove the carrier and clock errors. Returns the worse, in carrier spacings."""
        frame, turn = self.frame, complex(products["turn"].sum())
        if not turn:
            return 0.0
        # Each symbol's slope is taken against its own turn, which phase noise moves.
        slope = np.vdot(products["turn"], products["slope"]).imag / np.sum(
            np.abs(products["turn"]) ** 2
        )
        per_spacing = 2 * np.pi * self.period / frame.size
        carrier = math.atan2(turn.imag, turn.real) / per_spacing
        clock = -float(slope / np.var(frame.continual)) / per_spacing
        self.offset += carrier / frame.size / self.step
        self.step *= 1 + clock
        return max(abs(carrier), abs(clock) * frame.carriers / 2)


@dataclass(frozen=True)
class Symbols:
    """Consecutive symbols, the first of phase `phase`. Only `products` is on the host."""

    spectra: Any
    pilots: Any
    products: np.ndarray
    phase: int
    bursts: Sequence[Bursts] = ()

    def first(self, count: int) -> "Symbols":
        parts = self.spectra[:count], self.pilots[:count], self.products[:count]
        return Symbols(*parts, self.phase, self.bursts)

    def coherence(self) -> np.ndarray:
        """From 0 to 1: how well the pilots of each symbol match those four symbols later."""
        p = self.products[4:]
        kinds = (
            np.abs(p[kind]) / (p[f"{kind}_size"] + 1e-30) for kind in ("continual", "scattered")
        )
        # Pilots lie on multiples of three, so only TPS carriers show a slip of a third of a symbol.
        first, second = (p["thirds"] / (p["thirds_size"] + 1e-30)).T
        return np.minimum(*kinds) * ((first * second.conj()).real > -0.15)

    def tps_bits(self) -> np.ndarray:
        return (self.products["tps"] * self.products["turn"].conj()).real < 0


class FrontEnd:
    def __init__(self, rate_hz: float, device: Device, threads: int, stopwatch: Stopwatch) -> None:
        self.rate_hz, self.device, self.threads, self.stopwatch = (
            rate_hz,
            device,
            threads,
            stopwatch,
        )
        self.workspace = Workspace(device)
        # Cached methods would make a cycle, which holds GPU memory until a full collection.
        self._resampler = lru_cache(_KEPT_RESAMPLERS)(partial(_make_resampler, device, threads))
        self._transform = cache(partial(_make_transform, device, threads))
        self._inverse = cache(partial(_make_inverse, device, threads))
        self._tables = cache(partial(_make_tables, device))

    def resampler(self, bandwidth_hz: float) -> Resampler:
        return self._resampler(self.nominal_step(bandwidth_hz))

    def nominal_step(self, bandwidth_hz: float) -> float:
        return self.rate_hz / (bandwidth_hz * PERIODS_PER_HZ)

    def tps_carriers(self, mode: str) -> Any:
        return self._tables(mode)[0][len(frame_of(mode).continual) :]

    def to_carriers(self, mode: str, windows: Any) -> Any:
        return self._transform(mode, False).process(windows)

    def to_windows(self, mode: str, spectra: Any) -> Any:
        """The inverse of to_carriers(), times the FFT's size."""
        return self._inverse(mode).process(spectra)

    def whitened(self, span: Span, tuning: Tuning, rows: int) -> np.ndarray:
        """`rows` FFT sizes of elementary periods, less bursts, neighbours and tones. CPU only."""
        size, transform = tuning.frame.size, self._transform(tuning.mode, True)
        blocks = np.empty((rows, size), np.complex64)
        self._reader(span, tuning, tuning.start, rows, size)(0, blocks)
        blank_bursts(self.device, blocks, 0)
        bins = transform.process(blocks)
        parts = bins.view(np.float32).reshape(rows, -1, 16)
        power = np.einsum("rbi,rbi->b", parts, parts) + np.float32(1e-30)
        parts *= np.minimum(np.median(power) * 2 / power, 1)[:, None]
        # The inverse, up to a factor, is the forward transform between two conjugations.
        transform.process(np.conjugate(bins, out=bins), blocks)
        return np.conjugate(blocks, out=blocks).ravel()

    def spectra(
        self, span: Span, tuning: Tuning, first: int, rows: int, *, whole: bool = False
    ) -> tuple[Any, list[Bursts]]:
        """[symbol, carrier] from `first` symbols after the next one, or all bins if `whole`.

        It is valid until the next call. With it come the bursts that were blanked.
        """
        size = tuning.frame.size
        read = self._reader(span, tuning, tuning.position(first), rows, tuning.period)
        transform = self._transform(tuning.mode, whole)
        spectra = self.workspace.empty("spectra", (rows, transform.output_size), np.complex64)
        most = rows if self.device.is_gpu else _CPU_PIECE * self.threads // size
        windows = self.workspace.empty("windows", (min(most, rows), size), np.complex64)
        bursts = []
        for row in range(0, rows, most):
            read(row, windows[: rows - row])
            self.stopwatch.lap("derotator and resampler")
            if found := blank_bursts(self.device, windows[: rows - row], row):
                bursts.append(found)
            self.stopwatch.lap("impulse blanker")
            transform.process(windows[: rows - row], spectra[row : row + most])
            self.stopwatch.lap("FFT")
        return spectra, bursts

    def inspect(self, spectra: Any, tuning: Tuning, first: int) -> Symbols:
        xp, frame, rows, phase = (
            self.device.xp,
            tuning.frame,
            len(spectra),
            (tuning.phase + first) % 4,
        )
        sizes = frame.carriers, frame.pilot_width, len(frame.continual), len(frame.tps)
        plan = np.array((*sizes, phase, PILOT_BOOST**2 * tuning.power), _INSPECTION)[()]
        trust = xp.asarray(tuning.trust)
        pilots = xp.empty((rows, frame.pilot_width), np.complex64)
        products = xp.empty((rows, _PRODUCTS.itemsize // 4), np.float32)
        arguments = spectra, *self._tables(tuning.mode), trust, pilots, products
        if self.device.is_gpu:
            launch("dvbt/cells.cu", "inspect_rows", 32 * rows, plan, *arguments)
        else:
            _widelane.dvbt.inspect_rows(plan.tobytes(), *arguments)
        return Symbols(spectra, pilots, self.device.to_host(products).view(_PRODUCTS)[:, 0], phase)

    def read(self, span: Span, tuning: Tuning, first: int, rows: int) -> Symbols:
        spectra, bursts = self.spectra(span, tuning, first, rows)
        return replace(self.inspect(spectra, tuning, first), bursts=bursts)

    def _reader(
        self, span: Span, tuning: Tuning, start: float, rows: int, period: int
    ) -> Callable[[int, Any], None]:
        resampler, step, size = self.resampler(tuning.bandwidth_hz), tuning.step, tuning.frame.size
        low = math.floor(start) - resampler.reach
        samples = span(
            low, math.ceil(start + ((rows - 1) * period + size) * step) + resampler.reach + 1
        )
        dc, rms = self._levels(samples)
        mixer = Mixer(tuning.offset, tuning.inverted, dc, 1 / (rms * math.sqrt(size)))

        def read(row: int, out: Any) -> None:
            position = start - low + row * period * step
            resampler.run(samples, mixer, start=position, step=step, period=period, out=out)

        return read

    def _levels(self, samples: Any) -> tuple[complex, float]:
        """The DC offset, and the RMS without it."""
        some = as_complex(self.device.to_host(samples[:: len(samples) // _LEVEL_SAMPLES | 1]))
        dc, power = (
            complex(some.mean()),
            2 * float(np.square(some.view(np.float32), dtype=float).mean()),
        )
        dc = dc if abs(dc) ** 2 > _LEAST_DC * power else 0j
        return dc, math.sqrt(max(power - abs(dc) ** 2, 1e-6 * power, 1e-50))


def _make_resampler(device: Device, threads: int, step: float) -> Resampler:
    edge = OCCUPIED / 2 / step
    # Near the elementary rate the radio has removed the neighbours, and only images are left.
    stopband = 1 - edge if step < 1.02 else _STOPBAND / step
    return Resampler(step, edge, stopband, device, threads)


def _make_transform(device: Device, threads: int, mode: str, whole: bool) -> OfdmTransform:
    frame = frame_of(mode)
    carriers = None if whole else np.arange(frame.carriers) - frame.carriers // 2
    return OfdmTransform(
        frame.size, carriers=carriers, device=device.kind, threads=threads, repeatable=True
    )


def _make_inverse(device: Device, threads: int, mode: str) -> OfdmTransform:
    frame = frame_of(mode)
    return OfdmTransform(
        frame.size,
        forward=False,
        carriers=np.arange(frame.carriers) - frame.carriers // 2,
        device=device.kind,
        threads=threads,
        repeatable=True,
    )


def _make_tables(device: Device, mode: str) -> tuple[Any, Any]:
    frame, xp = frame_of(mode), device.xp
    watched = np.concatenate([frame.continual, frame.tps])
    return xp.asarray(watched, np.int32), xp.asarray(1 / frame.pilot_values, np.float32)
