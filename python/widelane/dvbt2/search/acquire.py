"""From a P1 symbol to a tuning with which its frame can be read, and that frame's L1-pre."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from widelane.dsp.fft import fft_rows
from widelane.dvbt2.decoding.signalling import SignallingDecoder
from widelane.dvbt2.standard import p1
from widelane.dvbt2.standard.frame import GUARDS, Frame, guard_samples
from widelane.dvbt2.standard.signalling import Pre
from widelane.dvbt2.symbols.equaliser import Equaliser, read_windows
from widelane.dvbt2.symbols.front import Front, Tuning
from widelane.ofdm.delays import Profile

_LEAST_SYMBOLS, _LEAST_SAMPLES = 6, 1 << 16  # that the guard is looked for in
_MOST_CLOCK_ERROR, _SPARE_LAGS = 150e-6, 4
_P1_ERROR_CYCLES = 1.5e-4  # the most by which P1 misjudges the carrier, in cycles a sample
_TRIED_GUARDS = 2
_P1_BLUR = 4  # samples either side of a path, at which it counts as heard
_P1_SIDELOBES = 0.06  # of its strongest path
_NEARNESS_WORTH = 0.02  # of that path: how much it counts for a weak one to lie near the others


def samples_needed(preamble: p1.Preamble) -> int:
    """From the start of the P1 symbol."""
    return max(_LEAST_SYMBOLS * preamble.fft_size * 5 // 4, _LEAST_SAMPLES) + 3 * p1.SAMPLES


def _guards(samples: np.ndarray, size: int) -> list[tuple[str, float, float]]:
    """The likeliest guards of symbols that start with the samples.

    Each has the samples by which a symbol is too long, and the cycles by which it turns.
    """
    reach = round(size * _MOST_CLOCK_ERROR) + _SPARE_LAGS
    lags, count = np.arange(-reach, reach + 1), len(samples) - size - reach
    sums, counts = np.zeros((len(GUARDS), len(lags)), complex), np.zeros(len(GUARDS))
    for column, lag in enumerate(lags):
        products = samples[size + lag :][:count] * samples[:count].conj()
        for row, guard in enumerate(GUARDS):
            length = guard_samples(size, guard)
            starts = range(0, count - length, size + length)
            sums[row, column] = sum(products[at : at + length].sum() for at in starts)
            counts[row] = length * len(starts)
    excesses = np.arange(-reach, reach, 1 / 128)
    between = np.einsum("gl,le->ge", sums, np.sinc(lags[:, None] - excesses))
    best = np.abs(between).argmax(axis=1)
    peaks = between[np.arange(len(GUARDS)), best]
    # A guard that is too long holds a true one too, but its symbols soon fall out of step.
    order = np.argsort(-(np.abs(peaks) ** 2) / counts)[:_TRIED_GUARDS]
    return [(GUARDS[n], excesses[best[n]], np.angle(peaks[n]) / (2 * np.pi)) for n in order]


def _whole_carriers(frame: Frame, windows: np.ndarray) -> int:
    """How many the signal lies too high: only the right pilots make a few sharp paths."""
    bins = fft_rows(windows, frame.fft_size)
    reach = round(_P1_ERROR_CYCLES * frame.fft_size) + 1
    pilots = frame.kinds[0].pilots[:: frame.p2_spacing]
    scores = []
    for shift in range(-reach, reach + 1):
        carriers = np.arange(0, frame.carriers, frame.p2_spacing) - frame.carriers // 2 + shift
        powers = (
            np.abs(fft_rows(bins[:, carriers] * pilots, frame.fft_size // 2)).astype(float) ** 2
        )
        scores.append(np.sum(powers.sum(axis=0, dtype=float) ** 2))
    return int(np.argmax(scores)) - reach


def _placed_by_p1(heard: np.ndarray, first_delay: int, guard: int, profile: Profile) -> Profile:
    """Pilots show delays only within a period. P1 is heard at each true one, though roughly."""
    size = len(profile.powers)
    bins = np.arange(profile.first - size // 2, profile.first + size + size // 2)
    delays = bins * profile.bin_samples
    loudness = np.interp(delays, first_delay + np.arange(len(heard)), heard, left=0, right=0)
    worth = np.maximum(loudness - _P1_SIDELOBES, 0)
    worth -= _NEARNESS_WORTH * np.abs(delays - guard / 2) / np.ptp(delays)
    totals = np.cumsum(np.r_[0, worth * profile.powers[(bins - profile.first) % size]])
    return profile.starting_at(int(bins[np.argmax(totals[size:] - totals[:-size])]))


def _hear_p1(front: Front, tuning: Tuning, preamble: p1.Preamble, reach: int) -> np.ndarray:
    """The power with which P1 comes at each delay from -reach to reach, over the strongest's."""
    samples = front.device.to_host(front.read(tuning, -reach, 2 * reach + p1.SAMPLES))[0]
    size = 1 << len(samples).bit_length()
    spectrum = fft_rows(samples, size) * fft_rows(p1.waveform(preamble), size).conj()
    sizes = np.abs(fft_rows(spectrum, size, forward=False)[: 2 * reach]).astype(float)
    powers = sliding_window_view(np.pad(sizes**2, _P1_BLUR), 2 * _P1_BLUR + 1).max(axis=1)
    return powers / (powers.max() + np.finfo(float).tiny)


def acquire(
    front: Front, rough: Tuning, preamble: p1.Preamble, decoder: SignallingDecoder
) -> tuple[Tuning, Pre] | None:
    """`rough` has the P1 symbol's own frequency, and its start as the origin."""
    size, device = preamble.fft_size, front.device
    reach = 2 * p1.MAIN
    start = int(_hear_p1(front, rough, preamble, reach // 8).argmax()) - reach // 8 + _P1_BLUR
    count = samples_needed(preamble) - 2 * p1.SAMPLES
    samples = device.to_host(front.read(rough, start + p1.SAMPLES, count))[0]
    for guard, excess, cycles in _guards(samples, size):
        frame = Frame(size, guard, preamble.is_miso)
        equaliser, step = Equaliser(frame, device, threads=1), rough.step * (1 + excess / size)
        tuning = replace(
            rough,
            origin=rough.origin + (start - frame.guard_samples / 2) * step,
            step=step,
            offset_cycles=rough.offset_cycles + cycles / (size * step),
        )
        shift = _whole_carriers(frame, device.to_host(read_windows(front, tuning, frame)))
        tuning = replace(tuning, offset_cycles=tuning.offset_cycles + shift / (size * step))
        reach = size // frame.p2_spacing + frame.guard_samples
        for is_centred in (False, True):
            heard = _hear_p1(front, tuning, preamble, reach)
            spectra = equaliser.spectra(read_windows(front, tuning, frame))
            equalised = equaliser.equalise(
                spectra, partial(_placed_by_p1, heard, -reach, frame.guard_samples)
            )
            if not is_centred:
                later = equalised.profile.best_shift(frame.guard_samples)
                tuning = replace(tuning, origin=tuning.origin + later * step)
        if pre := decoder.pre(equalised, frame):
            return tuning, pre
    return None
