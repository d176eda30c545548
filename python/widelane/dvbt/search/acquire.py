"""Finds a signal of one bandwidth in a short stretch of samples.

There are four steps. The guard gives the mode, the timing and the carrier offset's fraction. The
continual pilots give the whole offset, any inversion and the clock. The scattered pilots give their
phase. Last, the channel's echoes place the FFT window.
"""

from dataclasses import replace

import numpy as np

from widelane.dvbt.standard.frame import GUARDS, MODES, PILOT_PHASES
from widelane.dvbt.standard.parameters import Parameters
from widelane.dvbt.symbols.cells import Demapper
from widelane.dvbt.symbols.channel import estimate_channel
from widelane.dvbt.symbols.front import FrontEnd, Span
from widelane.dvbt.symbols.quality import measure_quality
from widelane.dvbt.symbols.tuning import Tuning

# These three are lengths in FFT sizes: what is read before and after the start, and the part of it
# that is searched for guards. Fifteen symbols with the longest guard take under 19.
SIZES_BEFORE = 1
SIZES_AFTER = 22
CORRELATED_SIZES = 20
_SYMBOLS = 15

_MOST_OFFSET = 0.06  # from the guessed centre, over the elementary rate: 550 kHz at 8 MHz
_MOST_CLOCK_ERROR = 250e-6
_CLOCK_TRIALS = 101  # 5 ppm apart
_LAG_ERRORS = {"2k": (0,), "8k": (-1, 0, 1)}  # a clock error of 122 ppm is one sample in 8K
_GUARD_SIGMAS = 6.0  # noise reaches this at one timing in e³⁶
# A pilot's steadiness is near 1 in a clean signal, and a data carrier's is about 1/14, as it is the
# mean of that many random phases. The pilots must stand this far over the rest.
_PILOT_CONTRAST = 0.15
_LEAST_COHERENCE = 0.25  # a little over the least that the tracker keeps its lock with
_MOST_NOISE = 4.0  # over the signal, which is 9 dB more than any constellation bears
_REFINEMENTS = 2
_WINDOW_TRIES = 3
_SETTLED_GUARDS = 1 / 32  # a window that would move by less than this share of the guard stays


def acquire(front: FrontEnd, span: Span, initial: Tuning, modes: list[str]) -> Tuning | None:
    """The tuning of the signal, or None if there is no DVB-T there.

    Args:
        front: A front end on the CPU.
        span: The samples.
        initial: The bandwidth, start and offset to look near, with the last of `modes`.
        modes: Those to try, the largest last.
    """
    tuning = _find_guard(front.whitened(span, initial, CORRELATED_SIZES), initial, modes)
    if tuning is None:
        return None
    all_bins, _ = front.spectra(span, tuning, 0, _SYMBOLS, all_bins=True)
    if not _find_continual_pilots(all_bins, tuning):
        return None
    for _ in range(_REFINEMENTS):
        _find_pilot_phase(front, span, tuning)
    _place_window(front, span, tuning)
    # In 8K the continual pilots repeat every 1704 carriers, but that far off no channel fits them.
    channel_fits = tuning.noise is not None and tuning.noise.min() < _MOST_NOISE
    return tuning if channel_fits and tuning.coherence > _LEAST_COHERENCE else None


def _find_guard(baseband: np.ndarray, initial: Tuning, modes: list[str]) -> Tuning | None:
    """The mode and guard whose correlation stands out most, if any does.

    A guard repeats the end of its symbol, so the signal there matches itself an FFT size later.
    """
    best_sigmas, best = _GUARD_SIGMAS, None
    for mode in modes:
        size = MODES[mode]
        for lag_error in _LAG_ERRORS[mode]:
            lag = size + lag_error
            products = baseband[lag:] * baseband[:-lag].conj()
            variance = float(np.vdot(products, products).real) / len(products) + 1e-30
            for guard, divisor in GUARDS.items():
                length = size // divisor
                symbols = len(products) // (size + length)
                sums = _guard_sums(products, symbols, size + length, length)
                sigmas = np.abs(sums).max() / np.sqrt(variance * symbols * length)
                if sigmas > best_sigmas:
                    best_sigmas = sigmas
                    best = _at_guard_peak(replace(initial, mode=mode, guard=guard), sums)
                    best.step *= 1 + lag_error / size
    return best


def _guard_sums(products: np.ndarray, symbols: int, period: int, length: int) -> np.ndarray:
    """For each timing within a symbol's `period`, the sum of the products in all the guards."""
    folded = products[: symbols * period].reshape(symbols, period).sum(axis=0)
    folded -= folded.mean()  # which is all that a steady tone adds
    running = np.cumsum(np.concatenate([folded, folded[:length]]))
    return running[length:] - running[:-length]


def _at_guard_peak(tuning: Tuning, sums: np.ndarray) -> Tuning:
    """Start the window halfway through the guard, and remove the offset's fraction of a carrier."""
    period, magnitudes = tuning.symbol_periods, np.abs(sums)
    # Echoes make the peak a plateau, so the circular mean of its upper half is taken.
    top = np.maximum(magnitudes - magnitudes.max() / 2, 0)
    peak_cycles = np.angle(top @ np.exp(2j * np.pi * np.arange(period) / period)) / (2 * np.pi)
    mid_guard_periods = (peak_cycles * period + tuning.guard_periods / 2) % period
    offset_spacings = float(np.angle(top @ sums)) / (2 * np.pi)
    return replace(
        tuning,
        start=tuning.start + mid_guard_periods * tuning.step,
        offset_cycles=tuning.offset_cycles + offset_spacings / (tuning.frame.size * tuning.step),
    )


def _find_continual_pilots(all_bins: np.ndarray, tuning: Tuning) -> bool:
    """Set the tuning's offset, inversion and clock. Returns whether the pilots were found.

    They are the carriers that turn by the same angle from each symbol to the next.
    """
    frame = tuning.frame
    products = all_bins[1:] * all_bins[:-1].conj()
    rotations = np.mean(products / (np.abs(products) + 1e-30), axis=0)
    steadiness = np.abs(rotations) ** 2

    pilots = frame.continual - frame.carriers // 2
    most_shift = int(_MOST_OFFSET * frame.size)
    shifts = np.arange(-most_shift, most_shift + 1)
    scores = np.array(
        [steadiness[shifts[:, None] + sign * pilots].mean(axis=1) for sign in (1, -1)]
    )
    background = np.median(scores)
    if scores.max() - background < _PILOT_CONTRAST:
        return False
    inverted, index = divmod(int(scores.argmax()), len(shifts))
    sign = -1 if inverted else 1
    pilot_bins = shifts[index] + sign * pilots
    # A 2K channel of a quarter of the width has the same pilots as one quarter of an 8K channel.
    quarters = sorted(each.mean() for each in np.array_split(steadiness[pilot_bins], 4))
    if quarters[-2] - background < _PILOT_CONTRAST:
        return False
    tuning.inverted = bool(inverted)
    tuning.offset_cycles = sign * (tuning.offset_cycles + shifts[index] / frame.size / tuning.step)

    # A clock error turns each pilot in proportion to its distance from the centre.
    errors = np.linspace(-_MOST_CLOCK_ERROR, _MOST_CLOCK_ERROR, _CLOCK_TRIALS)
    exponents = 2j * np.pi * tuning.symbol_periods / frame.size * errors[:, None] * sign * pilots
    tuning.step *= 1 + errors[np.abs(np.exp(exponents) @ rotations[pilot_bins]).argmax()]
    return True


def _find_pilot_phase(front: FrontEnd, span: Span, tuning: Tuning) -> None:
    """Take the phase whose scattered pilots are most coherent, and refine the offset and clock."""
    spectra, _ = front.spectra(span, tuning, 0, _SYMBOLS)
    tuning.power = float(np.median(np.abs(spectra[0]))) ** 2 + 1e-20
    trials = [
        front.inspect(spectra, replace(tuning, pilot_phase=phase), 0)
        for phase in range(PILOT_PHASES)
    ]
    symbols = max(trials, key=lambda trial: trial.coherence().sum())
    tuning.pilot_phase = symbols.pilot_phase
    tuning.correct(symbols.products)


def _place_window(front: FrontEnd, span: Span, tuning: Tuning) -> None:
    """Place the FFT window among the echoes, and measure the power, noise and coherence."""
    for attempt in range(_WINDOW_TRIES):
        symbols = front.read(span, tuning, 0, _SYMBOLS)
        channel = estimate_channel(front, symbols, tuning, range(_SYMBOLS))
        tuning.shift_window(channel.window_shift_periods)
        has_settled = abs(channel.window_shift_periods) < _SETTLED_GUARDS * tuning.guard_periods
        if attempt > 0 and has_settled:
            break
    # TPS has not been read yet. Only the pilots' errors are used, so any constellation serves.
    demapped = Demapper(front.device, threads=1).demap(
        symbols.spectra,
        pilot_phase=symbols.pilot_phase,
        channel=channel,
        noise=None,
        parameters=Parameters(tuning.mode, tuning.guard, "qpsk", "1/2"),
    )
    quality = measure_quality(
        tuning.frame, demapped, pilot_phase=symbols.pilot_phase, constellation_is_known=False
    )
    tuning.power, tuning.noise = channel.power, quality.noise
    tuning.coherence = float(symbols.coherence().min())
