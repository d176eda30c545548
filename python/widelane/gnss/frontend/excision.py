"""Cuts jammers out of one antenna's samples, wherever they stand out in time and frequency.

The samples are cut into frames that overlap by half, under a Hann window. Every bin of a frame's
spectrum that noise could hardly have filled is zeroed, and the frames are added up again. Long
frames suit tones, short ones suit chirps, and frames of two samples blank pulses.
"""

from dataclasses import dataclass

import numpy as np

from widelane.dsp.fft import plan_fft
from widelane.dsp.rows import Rows, as_complex, cut

BLANKING_FRAME = 2  # its window is 0 and 1, so each sample is judged alone
FRAME_SIZES = (BLANKING_FRAME, 8, 16, 32, 64, 256, 1024, 4096)

_THRESHOLD = 6.0  # over the noise's mean power; cutting clean noise there costs 0.08 dB
_QUIET_SHARE = 0.2  # of the bins, which are taken to hold noise alone
_MAIN_LOBE = 0.3  # of the code's peak density; the noise is measured where it has more
_SLOPE_SPAN = 1.25  # either side of the threshold, where the density of powers is counted
_BATCH_SAMPLES = 16384  # these stay in the cache


@dataclass(frozen=True)
class Excision:
    """How to excise: the frames' size, and each element's mean and its bins' limit of power."""

    frame_samples: int
    means: tuple[complex, ...]
    limits: tuple[float, ...]
    passed: float = 1.0  # the share of a weak code's amplitude that is left


class Frames:
    """Transforms frames of one size that lie end to end, a batch at a time."""

    def __init__(self, size: int) -> None:
        self.size = size
        shape = _BATCH_SAMPLES // size, size
        self._forward = plan_fft(shape, forward=True, keeps_input=False)
        self._inverse = plan_fft(shape, forward=False, keeps_input=False)
        window = np.sin(np.pi * np.arange(size) / size) ** 2 / size  # the inverse is not scaled
        self._windows = np.tile(window.repeat(2), shape[0]).astype(np.float32)  # for I and Q

    def powers(self, samples: np.ndarray) -> np.ndarray:
        """[frame, bin] of as many whole frames as there are."""
        batches = self._batches(len(samples))
        powers = [np.abs(self._spectra(samples[batch])) ** 2 for batch in batches]
        return np.concatenate(powers).reshape(-1, self.size)

    def add_excised(self, samples: np.ndarray, limit: float, out: np.ndarray) -> int:
        """Add the whole frames of `samples` to `out`, excised. Return how many bins were cut."""
        cut_bins = 0
        for batch in self._batches(len(samples)):
            spectra = self._spectra(samples[batch])
            squares = np.square(spectra.view(np.float32))
            is_kept = squares[0::2] + squares[1::2] <= np.float32(limit)
            count = len(spectra)
            np.multiply(spectra, is_kept, out=self._inverse.input_array.ravel()[:count])
            self._inverse.execute()
            out[batch] += self._inverse.output_array.ravel()[:count]
            cut_bins += count - np.count_nonzero(is_kept)
        return cut_bins

    def _batches(self, count: int) -> list[slice]:
        end = count // self.size * self.size
        return [slice(at, min(at + _BATCH_SAMPLES, end)) for at in range(0, end, _BATCH_SAMPLES)]

    def _spectra(self, samples: np.ndarray) -> np.ndarray:
        values, staged = samples.view(np.float32), self._forward.input_array.view(np.float32)
        np.multiply(values, self._windows[: len(values)], out=staged.ravel()[: len(values)])
        self._forward.execute()
        return self._forward.output_array.ravel()[: len(samples)]


def measure_limit(frames: Frames, samples: np.ndarray, chip_samples: float) -> tuple[float, float]:
    """The limit for some samples' bins, and the share of a weak code's amplitude that it passes."""
    density = np.sinc(np.fft.fftfreq(frames.size, 1) * chip_samples) ** 2
    powers = frames.powers(samples)
    noise = powers[:, density > _MAIN_LOBE]
    noise, limit = noise[noise > 0], np.inf
    if not len(noise):
        return limit, 1.0
    for _ in range(2):  # the second pass leaves out the bins that the first has found jammed
        quiet = np.quantile(noise[noise <= limit], _QUIET_SHARE)
        limit = float(_THRESHOLD * quiet / -np.log(1 - _QUIET_SHARE))
    # A signal also pushes bins across the limit, which takes as much again as lies just at it.
    is_near = (powers > limit / _SLOPE_SPAN) & (powers < limit * _SLOPE_SPAN)
    passed = np.mean(powers <= limit, axis=0) - is_near.mean(axis=0) / (2 * np.log(_SLOPE_SPAN))
    return limit, max(float(np.average(passed, weights=density)), 0.0)


class Excisor:
    """Excises a stream, and gives it back `delay` samples later, at a full scale of one.

    Attributes:
        excision: It may be replaced by another with frames of the same size.
    """

    def __init__(self, excision: Excision, delay: int, frames: Frames | None = None) -> None:
        self.excision, self._delay = excision, delay
        self._frames = frames or Frames(excision.frame_samples)
        self._hop = excision.frame_samples // 2
        # Both start with the next frame, of which the first half overlaps the one before.
        silence = np.zeros(self._hop, np.complex64)
        self._inputs = self._overlaps = [silence] * len(excision.limits)
        self._finished = [silence[:0]] * len(excision.limits)
        self._lead = self._hop  # finished samples that come before the stream's first
        self._owed = 0  # samples that were taken and have not been given back
        self._bins = self._cut_bins = 0

    def process(self, rows: Rows) -> Rows:
        """Take samples, and return those that are due. `delay` must be at least a frame."""
        self._owed += len(rows[0])
        self._excise([as_complex(row) - mean for row, mean in zip(rows, self._means())])
        return self._give(max(self._owed - self._delay, 0))

    def flush(self) -> Rows:
        """Return the rest. This ends the stream."""
        self._excise([np.zeros(self._frames.size, np.complex64)] * len(self._inputs))
        return self._give(self._owed)

    def take_cut_share(self) -> float:
        """The share of the bins that were cut since the last call."""
        share = self._cut_bins / max(self._bins, 1)
        self._bins = self._cut_bins = 0
        return share

    def _means(self) -> np.ndarray:
        return np.array(self.excision.means, np.complex64)

    def _excise(self, rows: Rows) -> None:
        hop, states = self._hop, []
        earlier = zip(self._inputs, self._overlaps, self._finished, self.excision.limits)
        for row, (unused, overlap, finished, limit) in zip(rows, earlier):
            samples = np.concatenate([unused, row])
            done = (len(samples) // hop - 1) * hop
            out = np.zeros(done + hop, np.complex64)
            out[:hop] = overlap
            for first in (0, hop):  # the even frames, and the odd ones
                self._cut_bins += self._frames.add_excised(samples[first:], limit, out[first:])
            self._bins += 2 * done
            states.append((samples[done:], out[done:], np.concatenate([finished, out[:done]])))
        self._inputs, self._overlaps, self._finished = map(list, zip(*states))

    def _give(self, count: int) -> Rows:
        if not count:
            return cut(self._finished, 0, 0)
        first, self._lead = self._lead, 0
        rows = cut(self._finished, first, first + count)
        self._finished = cut(self._finished, first + count)
        self._owed -= count
        return rows


def excise_once(excision: Excision, rows: Rows, frames: Frames | None = None) -> Rows:
    """Excise samples that stand alone."""
    excisor = Excisor(excision, delay=len(rows[0]), frames=frames)
    excisor.process(rows)
    return excisor.flush()
