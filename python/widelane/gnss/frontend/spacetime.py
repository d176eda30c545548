"""The space-time filter and pulse blanker in front of the correlators, and its CPU back end.

spacetime.h has the arithmetic, and defines the setup and the statistics.
"""

import numpy as np

import _widelane
from widelane.array.subspace import Subspaces
from widelane.dsp.rows import Rows, cut
from widelane.errors import InputError
from widelane.gnss.frontend.alignment import Alignment
from widelane.gnss.frontend.band import Band
from widelane.gnss.signals.signal import Signal
from widelane.settings.gnss import TAPS

HISTORY: int = _widelane.gnss.WINDOW_BLOCKS - 1  # earlier blocks whose statistics a block uses too
MAX_TAPS: int = _widelane.gnss.MAX_TAPS
_MAX_DIMENSIONS: int = _widelane.gnss.MAX_DIMENSIONS
_LEAST_TAPS_TO_ALIGN = 3  # fewer cannot delay a channel both ways

# A block's statistics are its sum of products, and then two complex values that hold counts.
_PRODUCTS = slice(None, -2)
_SNAPSHOTS_AND_DAMAGED = -2  # as the real and the imaginary part
_BLANKED = -1  # as the real part

# An element's code delay has a variance, in chips², of one over its SNR and these two factors.
_DISCRIMINATOR_GAIN = 8
_AVERAGED_PERIODS = 400  # twice the time constant of the running mean, kCodeDelayPeriods


def _statistics_size(dimensions: int) -> int:
    return dimensions**2 + 2


class SpaceTime:
    """The filter's settings, and what its statistics have shown. Both back ends share it.

    Attributes:
        dimensions: The filter's inputs: every tap of every element.
        lag: The samples by which the filter delays.
        aligns: Whether it has taps enough to undo the channels' delays.
        alignment: Those delays.
        setup: The kernels' FilterSetup.
        window: The statistics of the last HISTORY blocks.
        damaged_values: How many NaNs and huge values have been read as zero.
        blanked_samples: How many were blanked in the last whole interval.
    """

    def __init__(self, band: Band, signal: Signal, *, taps: int, blanking: bool) -> None:
        self.taps, self.elements = TAPS.check(taps), band.elements
        self.dimensions = self.elements * self.taps
        if self.dimensions > _MAX_DIMENSIONS:
            raise InputError(
                f"{self.elements} elements can have {_MAX_DIMENSIONS // self.elements} taps at "
                f"most, not {taps}"
            )
        self.lag = self.taps // 2
        self.aligns = self.taps >= _LEAST_TAPS_TO_ALIGN
        self.alignment = Alignment(rate_hz=band.rate_hz, elements=self.elements, taps=self.taps)
        self._chip_samples = round(band.rate_hz / signal.pulse_rate_hz)

        self._samples_per_chip = round(band.rate_hz / signal.chip_rate_hz)

        self.setup = np.zeros((), _widelane.gnss.FILTER_SETUP)
        self.setup["elements"] = self.elements
        self.setup["taps"] = self.taps
        self.setup["blanking"] = blanking
        self.setup["chip_samples"] = self._chip_samples
        self.setup["half_spacing"] = self._chip_samples / 2  # until a bank sets its own

        self.window = np.zeros((HISTORY, _statistics_size(self.dimensions)), complex)
        self.damaged_values = 0
        self.blanked_samples = 0
        self._interval_total = np.zeros_like(self.window[0])

    def collect(self, statistics: np.ndarray) -> None:
        """Keep what a batch has shown. `statistics` is the history and then its own blocks."""
        self.window = statistics[-HISTORY:].copy()
        new = statistics[HISTORY:]
        self.damaged_values += int(new[:, _SNAPSHOTS_AND_DAMAGED].imag.sum())
        # Summed in order, so that the batches' lengths do not change the last bit.
        self._interval_total = np.add.reduce(np.vstack([self._interval_total, new]))

    def end_interval(self, channels: np.ndarray, covariance: np.ndarray) -> None:
        """Learn the delays anew, given the bank's locked channels and its covariance."""
        total, self._interval_total = self._interval_total, np.zeros_like(self._interval_total)
        self.blanked_samples = int(total[_BLANKED].real)
        if Subspaces(covariance).jammers:
            self.alignment.follow_jammers(self._products(total))
        elif len(channels):
            self._follow_satellites(channels, noise=covariance.diagonal().real)
        self.setup["delays"][: self.elements] = self.alignment.delays

    def input_covariance(self) -> np.ndarray:
        """Of the unfiltered elements in the code's band, with white noise at its power a sample."""
        total = self.window.sum(axis=0)
        snapshots = max(total[_SNAPSHOTS_AND_DAMAGED].real, 1)
        received = self.alignment.covariance(self._products(total) / snapshots)
        # Two taps' chip-long sums of white noise correlate by the samples that they share.
        lags = np.arange(self.taps)
        shared_samples = np.maximum(self._chip_samples - np.abs(lags - lags[:, None]), 0)
        white = self.alignment.covariance(np.kron(np.eye(self.elements), shared_samples))
        gains = white.diagonal() ** 0.5
        return received / np.outer(gains, gains)

    def _products(self, statistics: np.ndarray) -> np.ndarray:
        return statistics[_PRODUCTS].reshape(self.dimensions, self.dimensions)

    def _follow_satellites(self, channels: np.ndarray, noise: np.ndarray) -> None:
        """Average each element's code delay over the satellites, weighted by their power there."""
        n, chip_samples = self.elements, self._samples_per_chip
        power = np.sum(np.abs(channels["steering"][:, :n].astype(complex)) ** 2, axis=0)
        is_live = (power > 0) & (noise > 0)
        power[~is_live] = 1  # anything but zero, as these elements get no weight
        code_delays = chip_samples * channels["code_delays"][:, :n].sum(axis=0) / power
        variances = chip_samples**2 * noise / power / (_DISCRIMINATOR_GAIN * _AVERAGED_PERIODS)
        self.alignment.follow_satellites(code_delays, np.where(is_live, variances, np.inf))


class CpuFilter:
    """Filters one stream, up to `most_samples` at a time.

    `statistics` is the history, and then the blocks of the last call.
    """

    def __init__(self, setup: np.ndarray, most_samples: int, threads: int) -> None:
        elements, taps = int(setup["elements"]), int(setup["taps"])
        self._setup, self._threads = setup, threads
        self._last_samples = np.zeros((elements, MAX_TAPS), np.complex64)
        self._out = np.empty((elements, most_samples), np.complex64)
        self.statistics = np.zeros((HISTORY, _statistics_size(elements * taps)), complex)

    def process(self, rows: Rows, length: int) -> Rows:
        """Filter whole blocks of `length` samples. The result is valid until the next call."""
        count, window = len(rows[0]), self.statistics[-HISTORY:]
        self.statistics = np.empty((HISTORY + count // length, window.shape[1]), complex)
        self.statistics[:HISTORY] = window
        _widelane.gnss.filter(
            setup=self._setup,
            samples=rows,
            length=length,
            history=self._last_samples,
            statistics=self.statistics,
            out=self._out,
            threads=self._threads,
        )
        return list(self._out[:, :count])


def filter_once(setup: np.ndarray, rows: Rows, length: int, threads: int) -> Rows:
    """Filter samples that stand alone, in blocks of about `length`, and take the lag out."""
    count, lag = len(rows[0]), int(setup["taps"]) // 2
    blocks = max(round(count / length), 1)
    block_samples = count // blocks
    used = blocks * block_samples
    filtered = CpuFilter(setup, used, threads).process(cut(rows, 0, used), block_samples)
    out = np.zeros((len(rows), count), np.complex64)
    for target, row in zip(out, filtered):
        target[lag : used - lag] = row[2 * lag :]  # the first outputs lack some of their taps
    return list(out)
