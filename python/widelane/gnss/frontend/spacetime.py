"""The space-time filter and pulse blanker in front of the correlators, and its CPU back end."""

import numpy as np

import _widelane
from widelane.array.subspace import Subspaces
from widelane.dsp.rows import Rows, cut
from widelane.errors import InputError
from widelane.gnss.frontend.alignment import Alignment
from widelane.gnss.frontend.band import Band
from widelane.gnss.signals.signal import Signal
from widelane.settings.gnss import TAPS

HISTORY: int = _widelane.gnss.WINDOW_BLOCKS - 1
MAX_TAPS: int = _widelane.gnss.MAX_TAPS
_MAX_DIMENSIONS: int = _widelane.gnss.MAX_DIMENSIONS
_DELAY_GAIN = 8 * 400  # of the discriminator, times the periods in its running mean


class SpaceTime:
    """The filter's settings, and what its statistics have shown. It delays by `lag` samples."""

    def __init__(self, band: Band, signal: Signal, *, taps: int, blanking: bool) -> None:
        rate_hz, elements = band.rate_hz, band.elements
        self.taps, self.elements = TAPS.check(taps), elements
        self.aligns = self.taps > 2  # fewer taps cannot delay a channel both ways
        self.dimensions = elements * self.taps
        if self.dimensions > _MAX_DIMENSIONS:
            raise InputError(
                f"{elements} elements can have {_MAX_DIMENSIONS // elements} taps at most, "
                f"not {taps}"
            )
        self.lag = self.taps // 2
        self.setup = np.zeros((), _widelane.gnss.FILTER_SETUP)
        self.setup["elements"], self.setup["taps"] = elements, self.taps
        self.setup["blanking"] = blanking
        self.setup["box"] = self.setup["half_spacing"] = round(rate_hz / signal.chip_rate_hz)
        self.setup["half_spacing"] /= 2
        self.alignment = Alignment(rate_hz=rate_hz, elements=elements, taps=self.taps)
        self.window = np.zeros((HISTORY, self.dimensions**2 + 2), complex)  # the last statistics
        self.damaged_values = 0
        self.blanked_samples = 0  # in the last whole interval
        self._total = np.zeros_like(self.window[0])

    def collect(self, statistics: np.ndarray) -> None:
        """Take the history and then a batch's own blocks."""
        self.window = statistics[-HISTORY:].copy()
        self.damaged_values += int(statistics[HISTORY:, -2].imag.sum())
        # Summed in order, so that the batches' lengths do not change the last bit.
        self._total = np.add.reduce(np.vstack([self._total, statistics[HISTORY:]]))

    def end_interval(self, channels: np.ndarray, covariance: np.ndarray) -> None:
        """Learn the delays anew, given the bank's locked channels and its covariance."""
        total, self._total = self._total, np.zeros_like(self._total)
        self.blanked_samples = int(total[-1].real)
        if Subspaces(covariance).jammers:
            self.alignment.follow_jammers(total[:-2].reshape(self.dimensions, -1))
        elif len(channels):
            n, box = self.elements, int(self.setup["box"])
            power = np.sum(np.abs(channels["steering"][:, :n]) ** 2, axis=0)
            noise = covariance.diagonal().real
            live = (power > 0) & (noise > 0)
            power[~live] = 1
            code_delays = box * channels["code_delays"][:, :n].sum(axis=0) / power
            variances = box**2 * noise / power / _DELAY_GAIN
            self.alignment.follow_satellites(code_delays, np.where(live, variances, np.inf))
        self.setup["delays"][: self.elements] = self.alignment.delays

    def input_covariance(self) -> np.ndarray:
        """Of the unfiltered elements in the code's band, with white noise at its power a sample."""
        total = self.window.sum(axis=0)
        products = total[:-2].reshape(self.dimensions, -1) / max(total[-2].real, 1)
        lags = np.arange(self.taps)
        white = np.maximum(int(self.setup["box"]) - np.abs(lags - lags[:, None]), 0)
        gains = self.alignment.covariance(np.kron(np.eye(self.elements), white)).diagonal() ** 0.5
        return self.alignment.covariance(products) / np.outer(gains, gains)


def make_filter(band: Band, signal: Signal, taps: int, blanking: bool | None) -> SpaceTime | None:
    """None if it would pass the samples unchanged."""
    blanking = taps != 1 if blanking is None else blanking
    if taps == 1 and not blanking:
        return None
    return SpaceTime(band, signal, taps=taps, blanking=blanking)


class CpuFilter:
    """Filters one stream, up to `most` samples at a time."""

    def __init__(self, setup: np.ndarray, most: int, threads: int) -> None:
        n, taps = int(setup["elements"]), int(setup["taps"])
        self._setup, self._threads = setup, threads
        self._history = np.zeros((n, MAX_TAPS), np.complex64)
        self._out = np.empty((n, most), np.complex64)
        self.statistics = np.zeros((HISTORY, (n * taps) ** 2 + 2), complex)

    def process(self, rows: Rows, length: int) -> Rows:
        """Whole blocks of `length`. The result is valid until the next call."""
        count, window = len(rows[0]), self.statistics[-HISTORY:]
        self.statistics = np.empty((HISTORY + count // length, window.shape[1]), complex)
        self.statistics[:HISTORY] = window
        _widelane.gnss.filter(
            self._setup, rows, length, self._history, self.statistics, self._out, self._threads
        )
        return list(self._out[:, :count])


def filter_once(setup: np.ndarray, rows: Rows, length: int, threads: int) -> Rows:
    """Filter samples that stand alone, in blocks of about `length`, and take the lag out."""
    count, lag = len(rows[0]), int(setup["taps"]) // 2
    blocks = max(round(count / length), 1)
    whole = count // blocks * blocks
    out = np.zeros((len(rows), count), np.complex64)
    filtered = CpuFilter(setup, whole, threads).process(cut(rows, 0, whole), whole // blocks)
    for target, row in zip(out, filtered):
        target[lag : whole - lag] = row[2 * lag :]  # the first outputs lack some of their taps
    return list(out)
