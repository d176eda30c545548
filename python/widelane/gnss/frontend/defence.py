"""Chooses what to do about jammers ahead of the beams, by trying it on a few milliseconds.

An array has the space-time filter and the blanker. One antenna has excision, and so has an array
that is out of nulls. Each is judged by the SNR that it would give a satellite.
"""

from dataclasses import dataclass, field, replace

import numpy as np

import _widelane
from widelane.array.subspace import Subspaces
from widelane.array.weights import invert
from widelane.dsp.rows import Rows, as_complex, cut
from widelane.gnss.frontend import excision as excising
from widelane.gnss.frontend.band import Band
from widelane.gnss.frontend.excision import Excision, Frames
from widelane.gnss.frontend.spacetime import SpaceTime, filter_once
from widelane.gnss.signals.signal import Signal
from widelane.settings.gnss import TAPS

TRIAL_BLOCKS = 8
_HELPS = 10**0.1  # a gain of 1 dB is worth the work
_TAPS, _TAPS_OF_LARGE_ARRAYS = 5, 3  # the filter's work grows with the cube of elements times taps
_LARGE_ARRAY = 9
_MOST_EXCISED_SAMPLES = 1 << 16  # in a trial
_PULSED_SPREAD = 2.5  # the mean square of the power over its squared mean; noise has 2


@dataclass(frozen=True, kw_only=True)
class Defence:
    """What is done to the samples before the beams are formed. By default that is nothing."""

    taps: int = 1
    blanking: bool = False
    excision: Excision | None = None
    gain: float = field(default=1.0, compare=False)  # in SNR, when it was tried


class Defender:
    """Knows which defences the settings allow, and picks among them.

    Attributes:
        least: What the settings ask for whatever the samples are.
        is_automatic: Whether anything may be added to that.
    """

    def __init__(
        self, band: Band, signal: Signal, *, taps: int, blanking: bool | None, threads: int
    ) -> None:
        self._band, self._threads = band, threads
        self.defend(signal)
        self._may_blank = blanking is not False
        self.is_automatic = TAPS.check(taps) == 0
        self.least = Defence(taps=taps or 1, blanking=taps > 1 if blanking is None else blanking)
        self.make_filter(self.least)  # this refuses too many taps
        self._frames: dict[int, Frames] = {}

    def defend(self, signal: Signal) -> None:
        """Judge jammers as this signal sees them. BOC's half chips span plain chips' band too."""
        self._signal, self._chip_samples = signal, self._band.rate_hz / signal.pulse_rate_hz

    def make_filter(self, defence: Defence) -> SpaceTime | None:
        """A defence's filter, or None if that would pass the samples unchanged."""
        if defence.taps == 1 and not defence.blanking:
            return None
        return SpaceTime(self._band, self._signal, taps=defence.taps, blanking=defence.blanking)

    def choose(self, rows: Rows, *, one_antenna: bool = False) -> Defence:
        """The best defence for some samples, or the least if none helps."""
        rows = cut(rows, 0, TRIAL_BLOCKS * self._band.block_samples)
        if not self.is_automatic or len(rows[0]) < self._band.block_samples:
            return self.least
        chips = self.chip_sums(rows)
        space = Subspaces(_covariance(chips))
        if not len(space.live):
            return self.least
        best = self.least
        if best.blanking:
            best = replace(best, gain=self._gain(best, rows))
        if one_antenna or len(space.live) == 1:
            return _better(best, self._best_excision(rows))

        is_pulsed = self._may_blank and spread(chips).max() > _PULSED_SPREAD
        # Excision goes first, as the blanker fails in any block that pulses nearly fill.
        if is_pulsed or space.jammers >= len(space.live) - 1:  # the nulls may have run out
            excision = self._best_excision(rows)
            if excision.gain > _HELPS:
                best = _better(best, replace(excision, gain=self._gain(excision, rows)))
        tried = []
        if is_pulsed and not best.blanking:
            tried.append(Defence(blanking=True))
        if space.jammers:
            taps = _TAPS if len(rows) < _LARGE_ARRAY else _TAPS_OF_LARGE_ARRAYS
            tried.append(Defence(taps=taps, blanking=self._may_blank))
        for defence in tried:
            best = _better(best, replace(defence, gain=self._gain(defence, rows)))
        return best

    def _best_excision(self, rows: Rows) -> Defence:
        sizes = [size for size in excising.FRAME_SIZES if size <= self._band.block_samples]
        if not self._may_blank:
            sizes.remove(excising.BLANKING_FRAME)
        return max((self.try_excision(rows, size) for size in sizes), key=lambda each: each.gain)

    def try_excision(self, rows: Rows, frame_samples: int) -> Defence:
        """Excision with frames of one size, and what it gains on the strongest element."""
        if frame_samples not in self._frames:
            self._frames[frame_samples] = Frames(frame_samples)
        frames = self._frames[frame_samples]
        rows = [as_complex(row[:_MOST_EXCISED_SAMPLES]) for row in rows]
        means = tuple(complex(row.mean()) for row in rows)
        rows = [row - np.complex64(mean) for row, mean in zip(rows, means)]
        limits, passed = zip(*(excising.measure_limit(frames, r, self._chip_samples) for r in rows))

        before = _powers(self.chip_sums(rows))
        best = int(before.argmax())
        alone = Excision(frame_samples, (0,), (limits[best],))
        (excised,) = excising.excise_once(alone, [rows[best]], frames)
        whole_frames = excised[frame_samples // 2 : -frame_samples // 2]
        (after,) = _powers(self.chip_sums([whole_frames]))
        gain = passed[best] ** 2 * before[best] / after if after > 0 else 1.0
        return replace(
            self.least,
            excision=Excision(frame_samples, means, limits, passed[best]),
            gain=float(gain),
        )

    def apply_once(self, defence: Defence, rows: Rows) -> Rows:
        """Defend samples that stand alone."""
        if defence.excision:
            rows = excising.excise_once(defence.excision, rows)
        if filter := self.make_filter(defence):
            rows = filter_once(filter.setup, rows, self._band.block_samples, self._threads)
        return rows

    def chip_sums(self, rows: Rows) -> np.ndarray:
        """[element, chip], less their means. These hold the noise as a correlator sees it."""
        count = int(len(rows[0]) / self._chip_samples)
        chips = _widelane.dsp.integrate(rows, self._chip_samples, count, self._threads)
        return chips - chips.mean(axis=1, keepdims=True)

    def _gain(self, defence: Defence, rows: Rows) -> float:
        """What a defence gains for an array's beams."""
        rows = [as_complex(row) for row in rows]  # at the scale of the defence's output
        defended = self.apply_once(defence, rows)
        passed = max(np.count_nonzero(row) for row in defended) / len(rows[0])
        if defence.excision:
            passed = defence.excision.passed
        return passed**2 * self._mean_snr(defended) / self._mean_snr(rows)

    def _mean_snr(self, rows: Rows) -> float:
        """That of a beam, over all directions and up to a constant."""
        return float(invert(_covariance(self.chip_sums(rows))).trace().real)


def _better(best: Defence, other: Defence) -> Defence:
    """`other` if it clearly gains more than `best` does."""
    return other if other.gain > _HELPS * best.gain else best


def spread(chips: np.ndarray) -> np.ndarray:
    """Each element's mean squared power over its squared mean power: 1 for a tone, 2 for noise."""
    powers = (chips.real.astype(float) ** 2 + chips.imag.astype(float) ** 2) + 1e-100
    return np.mean(powers**2, axis=1) / powers.mean(axis=1) ** 2


def _powers(chips: np.ndarray) -> np.ndarray:
    return _covariance(chips).diagonal().real


def _covariance(chips: np.ndarray) -> np.ndarray:
    exact = chips.astype(complex)  # float32 sums would lose the noise under a strong jammer
    return exact @ exact.conj().T / chips.shape[1]
