"""Finds a signal of one bandwidth in a short stretch: its mode, guard, offsets and timing."""

from dataclasses import replace

import numpy as np

from widelane.dvbt.standard.frame import GUARDS, MODES
from widelane.dvbt.standard.tps import Parameters
from widelane.dvbt.symbols.cells import Demapper, judge
from widelane.dvbt.symbols.channel import estimate_channel
from widelane.dvbt.symbols.front import FrontEnd, Span, Tuning

SIZES_BEFORE, SIZES_AFTER = 1, 22  # FFT sizes that are read either side of the start
MAX_OFFSET = 0.06  # of the elementary rate
CORRELATED_SIZES = 20
_ROWS = 15
_LAG_ERRORS = {"2k": (0,), "8k": (-1, 0, 1)}  # a clock error of 122 ppm is one sample in 8K
_MAX_CLOCK_ERROR = 250e-6
_GUARD_SIGMAS = 6.0
_PILOT_CONTRAST = 0.15
_LEAST_COHERENCE = 0.25
_MOST_NOISE = 4.0  # over the signal, which is 9 dB more than any constellation bears


def acquire(front: FrontEnd, span: Span, blank: Tuning, modes: list[str]) -> Tuning | None:
    """Near the start and offset of `blank`, whose mode is the last and largest of `modes`.

    `front` is on the CPU.
    """
    tuning = _find_guard(front.whitened(span, blank, CORRELATED_SIZES), blank, modes)
    if tuning is None or not _find_carriers(
        front.spectra(span, tuning, 0, _ROWS, whole=True)[0], tuning
    ):
        return None
    for _ in range(2):
        spectra, _ = front.spectra(span, tuning, 0, _ROWS)
        tuning.power = float(np.median(np.abs(spectra[0]))) ** 2 + 1e-20
        trials = [front.inspect(spectra, replace(tuning, phase=phase), 0) for phase in range(4)]
        symbols = max(trials, key=lambda trial: trial.coherence().sum())
        tuning.phase = symbols.phase
        tuning.correct(symbols.products)
    _settle(front, span, tuning)
    # In 8K the continual pilots repeat every 1704 carriers, but that far off no channel fits them.
    fits = tuning.noise is not None and tuning.noise.min() < _MOST_NOISE
    return tuning if fits and tuning.coherence > _LEAST_COHERENCE else None


def _find_guard(baseband: np.ndarray, blank: Tuning, modes: list[str]) -> Tuning | None:
    """A guard repeats the end of its symbol. That gives the offset's fraction of a carrier too."""
    best, found = _GUARD_SIGMAS, None
    for mode, error in [(m, e) for m in modes for e in _LAG_ERRORS[m]]:
        size = MODES[mode]
        products = baseband[size + error :] * baseband[: -size - error].conj()
        variance = float(np.vdot(products, products).real) / len(products) + 1e-30
        for guard, fraction in GUARDS.items():
            length = size // fraction
            period, count = size + length, len(products) // (size + length)
            folded = products[: count * period].reshape(count, period).sum(axis=0)
            folded -= folded.mean()  # which is all that a steady tone adds
            running = np.cumsum(np.concatenate([folded, folded[:length]]))
            sums = running[length:] - running[:-length]
            sizes = np.abs(sums)
            sigmas = sizes.max() / np.sqrt(variance * count * length)
            if sigmas > best:
                # Echoes make a plateau, so its centre is taken.
                top = np.maximum(sizes - sizes.max() / 2, 0)
                middle = np.angle(top @ np.exp(2j * np.pi * np.arange(period) / period)) / (
                    2 * np.pi
                )
                start = blank.start + (middle * period + length / 2) % period * blank.step
                turn = float(np.angle(top @ sums)) / (2 * np.pi)
                offset = blank.offset + turn / (size * blank.step)
                step = blank.step * (1 + error / size)
                best, found = (
                    sigmas,
                    replace(blank, mode=mode, guard=guard, start=start, offset=offset, step=step),
                )
    return found


def _find_carriers(bins: np.ndarray, tuning: Tuning) -> bool:
    """The continual pilots keep their phase. They show the offset, any inversion and the clock."""
    frame = tuning.frame
    products = bins[1:] * bins[:-1].conj()
    steady = np.mean(products / (np.abs(products) + 1e-30), axis=0)
    reach, pilots = int(MAX_OFFSET * frame.size), frame.continual - frame.carriers // 2
    shifts = np.arange(-reach, reach + 1)
    power = np.abs(steady) ** 2
    scores = np.array([power[shifts[:, None] + sign * pilots].mean(axis=1) for sign in (1, -1)])
    if scores.max() - np.median(scores) < _PILOT_CONTRAST:
        return False
    inverted, index = divmod(int(scores.argmax()), len(shifts))
    sign = -1 if inverted else 1
    # A 2K channel of a quarter of the width has the same pilots as one quarter of an 8K channel.
    quarters = np.array_split(power[shifts[index] + sign * pilots], 4)
    second_best = sorted(each.mean() for each in quarters)[-2]
    if second_best - np.median(scores) < _PILOT_CONTRAST:
        return False
    tuning.inverted = bool(inverted)
    tuning.offset = sign * (tuning.offset + shifts[index] / frame.size / tuning.step)

    errors = np.linspace(-_MAX_CLOCK_ERROR, _MAX_CLOCK_ERROR, 101)
    ramps = np.exp(2j * np.pi * tuning.period / frame.size * errors[:, None] * sign * pilots)
    tuning.step *= 1 + errors[np.abs(ramps @ steady[shifts[index] + sign * pilots]).argmax()]
    return True


def _settle(front: FrontEnd, span: Span, tuning: Tuning) -> None:
    """Places the FFT window among the echoes, and measures the noise."""
    for attempt in range(3):
        symbols = front.read(span, tuning, 0, _ROWS)
        channel = estimate_channel(front, symbols, tuning, range(_ROWS))
        tuning.start += channel.lateness * tuning.step
        if attempt and abs(channel.lateness) < tuning.guard_size / 32:
            break
    unknown = Parameters(tuning.mode, tuning.guard, "qpsk", "1/2")
    demapper = Demapper(front.device, 1)
    _, _, sums = demapper.demap(symbols.spectra, symbols.phase, channel, None, unknown)
    quality = judge(tuning.frame, sums, symbols.phase, _ROWS, data_known=False)
    tuning.power, tuning.noise = channel.power, quality.noise
    tuning.coherence = float(symbols.coherence().min())
