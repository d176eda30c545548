"""Notices samples that were dropped without a tag.

After most drops all signals vanish at once, as they also do under a bridge. After a drop of whole
code periods every channel stays locked, and only the time is wrong. But each carrier has then
turned by its own Doppler, in a step. Motion turns the carriers smoothly, and the oscillator turns
them all alike, so neither passes for a drop.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from widelane.gnss.tracking.correlations import PHASE_LOCK

_STEADY_PERIODS = 150  # a channel counts once it has been locked for longer than its test takes
_KEPT_PERIODS = _STEADY_PERIODS + 300  # and the longest windows

# Weak prompts are summed into bins. Longer ones would too often span a change of the data bit.
_BIN_SNR = 3.0
_LONGEST_BIN = 8

# The signals have vanished if over so many bins they clearly have under this share of their power.
_VANISH_WINDOWS = (1, 4, 16, 32)
_VANISHED_SHARE = 0.25
_VANISH_SIGMAS = 6.0

# A turn is measured on the squared prompts, which have no data bits, between two windows.
_TURN_SIGMA_RAD = 0.4  # the shortest windows are made long enough for this
_LONGEST_TURN_WINDOW = 12
_LARGEST_TURN_VARIANCE = 1.0  # beyond this, too little of a signal is left to tell
_MOTION_SIGMA_RAD = 0.15  # what the loops may let through of a jerk
# A turn that channels share is the oscillator's. Fewer than this may share one by chance, so it
# is then believed only up to a size.
_CHANNELS_TO_SHARE, _LARGEST_COMMON_RAD = 4, 1.0
# The evidence is the logarithm of the odds that the channels have turned at random.
_MOST_EVIDENCE_OF_ONE = 7.0  # as any one may be disturbed by something else
_ENOUGH_EVIDENCE, _SUSPECT_EVIDENCE = 15.0, 6.0
_WORTH_WEIGHING_RAD = 0.7  # in a third of the channels; nearly always the rest is spared

# A jammer that starts or stops disturbs the prompts too, but it changes their strength. So a
# channel counts only if that is the same after the step as it was this many bins before it.
_SAME_BINS = 24
_SAME_RATIO = 1.26  # 1 dB

# Bounds that keep a damaged record from overflowing.
_LARGEST_CN0_DBHZ = 100
_LARGEST_PROMPT = 1e4

_Snr = TypeVar("_Snr", float, np.ndarray)


class Breaks(NamedTuple):
    """For each kind, a sample just after the last that was found, or None."""

    turned_at: int | None = None  # samples were dropped
    suspect_at: int | None = None  # the carriers may have turned, and slower signs have to tell
    vanished_at: int | None = None  # samples were dropped, or the sky was blocked


class _Prompts(NamedTuple):
    """Locked prompts, as columns."""

    ticks: np.ndarray  # when each ended, in nominal code periods from the first sample
    prns: np.ndarray
    values: np.ndarray
    snr: np.ndarray  # as expected
    has_phase: np.ndarray


class _Bins(NamedTuple):
    """Sums of prompts with unit noise, as [bin, channel]. An unsteady channel has zeros."""

    values: np.ndarray
    snr: np.ndarray
    has_phase: np.ndarray


class BreakDetector:
    """Watches the records of all channels, whose nominal periods are of the given length."""

    def __init__(self, period_samples: float, period_s: float) -> None:
        self._period_samples, self._period_s = period_samples, period_s
        dtypes = (np.int64, np.int32, np.complex64, np.float32, bool)
        self._kept = _Prompts(*(np.empty(0, dtype) for dtype in dtypes))
        self._end_tick = 0

    def find(self, records: np.ndarray, end_sample: int) -> Breaks:
        """Take the records up to `end_sample`, and return the breaks that they show."""
        prompts = _Prompts(*map(np.concatenate, zip(self._kept, self._measure(records))))
        first_new_tick, self._end_tick = self._end_tick, int(end_sample / self._period_samples)
        is_recent = prompts.ticks >= self._end_tick - _KEPT_PERIODS
        self._kept = _Prompts(*(column[is_recent] for column in prompts))
        if not len(prompts.ticks):
            return Breaks()

        first_tick = int(prompts.ticks.min())
        snr = max(float(np.median(prompts.snr[::97])), 1e-3)  # a sample of them will do
        bin_periods = min(math.ceil(_BIN_SNR / snr), _LONGEST_BIN)
        bins = _as_bins(prompts._replace(ticks=prompts.ticks - first_tick), bin_periods)

        def last_new_sample(is_broken: np.ndarray) -> int | None:
            end_ticks = first_tick + (np.flatnonzero(is_broken) + 1) * bin_periods
            if not len(end_ticks) or end_ticks[-1] <= first_new_tick:
                return None
            return round(int(end_ticks[-1]) * self._period_samples)

        evidence = _evidence_of_turns(bins, snr * bin_periods)
        return Breaks(
            turned_at=last_new_sample(evidence >= _ENOUGH_EVIDENCE),
            suspect_at=last_new_sample(evidence >= _SUSPECT_EVIDENCE),
            vanished_at=last_new_sample(_have_vanished(bins)),
        )

    def _measure(self, records: np.ndarray) -> _Prompts:
        cn0_dbhz = np.clip(records["cn0_dbhz"], 0, _LARGEST_CN0_DBHZ)
        snr = np.exp(cn0_dbhz * np.float32(np.log(10) / 10)) * np.float32(self._period_s)
        ticks = (records["sample"] * (1 / self._period_samples)).astype(np.int64)
        values, locks = records["beam"][:, 1], records["locked"]
        is_kept = (locks != 0) & (np.abs(values) < _LARGEST_PROMPT)
        columns = ticks, records["prn"], values, snr, locks == PHASE_LOCK
        return _Prompts(*(column[is_kept] for column in columns))


def _as_bins(prompts: _Prompts, periods: int) -> _Bins:
    column_of_prn = np.cumsum(np.bincount(prompts.prns) > 0) - 1
    shape = int(prompts.ticks.max()) + 1, int(column_of_prn[-1]) + 1
    places = prompts.ticks * shape[1] + column_of_prn[prompts.prns]

    def spread(column: np.ndarray) -> np.ndarray:
        table = np.zeros(shape, column.dtype)
        table.ravel()[places] = column
        return table

    def in_bins(table: np.ndarray) -> np.ndarray:
        return table[: len(table) // periods * periods].reshape(-1, periods, shape[1])

    snr = spread(prompts.snr)
    # With Doppler, a channel now and then has no period that ends in a tick.
    is_steady = _window_sums((snr > 0).astype(np.float32), _STEADY_PERIODS) >= _STEADY_PERIODS - 1
    is_whole = in_bins(is_steady & (snr > 0)).all(axis=1)
    return _Bins(
        values=in_bins(spread(prompts.values)).sum(axis=1) * (is_whole * np.float32(periods**-0.5)),
        snr=in_bins(snr).sum(axis=1) * is_whole,
        has_phase=in_bins(spread(prompts.has_phase)).all(axis=1) & is_whole,
    )


def _have_vanished(bins: _Bins) -> np.ndarray:
    """For each bin, whether the signals are missing from a window that ends with it."""
    weights = bins.snr / (bins.snr**2 + _BIN_SNR)  # strong channels count alike, and weak ones less
    power = bins.values.real**2 + bins.values.imag**2
    terms = weights * (power - 1), weights * bins.snr, weights**2 * (2 * bins.snr + 1)
    totals = np.stack([term.sum(axis=1, dtype=float) for term in terms], axis=1)
    vanished = np.zeros(len(totals), bool)
    for width in _VANISH_WINDOWS:
        found, expected, variance = _window_sums(totals, width).T
        is_clear = (expected - found) ** 2 > _VANISH_SIGMAS**2 * variance + 1e-6
        vanished |= is_clear & (found < _VANISHED_SHARE * expected)
    return vanished


def _evidence_of_turns(bins: _Bins, typical_snr: float) -> np.ndarray:
    """For each bin, that the carriers jumped just before a window that ends with it."""
    snr = np.maximum(bins.snr, np.float32(1e-3))
    running = (bins.values**2 / snr).cumsum(axis=0)
    # A wide loop takes a step out before a long window ends. But a long drop moves the codes and
    # leaves little of the signals, which a short one cannot measure.
    least = math.ceil(2 * _angle_variance(typical_snr) / _TURN_SIGMA_RAD**2)
    strongest = np.zeros(len(snr))
    for width in {min(factor * least, _LONGEST_TURN_WINDOW) for factor in (1, 3)}:
        squares = (running - _delayed(running, width)) * np.float32(1 / width)
        # One bin lies between the windows, as the drop cuts it in two.
        products = squares * _delayed(squares, width + 1).conj()
        is_counted = _delayed(bins.has_phase, width + 1) & (bins.snr > 0)
        has_moved = np.abs(products.imag) > math.tan(_WORTH_WEIGHING_RAD) * products.real
        needed = np.clip(is_counted.sum(axis=1) // 3, 1, None)
        rows = np.flatnonzero(np.sum(has_moved & is_counted, axis=1) >= needed)
        if not len(rows):
            continue
        is_counted = is_counted[rows]
        for lag in (1, _SAME_BINS):
            ratio = snr[rows - width + 1] / snr[np.maximum(rows - width - lag, 0)]
            is_counted &= (ratio < _SAME_RATIO) & (ratio > 1 / _SAME_RATIO)
        is_counted &= snr[rows] < _SAME_RATIO * snr[rows - width - 1]  # a drop can only weaken it
        sizes = np.clip(np.abs(squares[[rows, rows - width - 1],]), 1e-3, 1)
        variances = _angle_variance(snr[rows] * sizes).sum(axis=0) / width + _MOTION_SIGMA_RAD**2
        is_left = (bins.snr[rows] > 0) & (variances < _LARGEST_TURN_VARIANCE)
        is_counted &= is_left
        evidence = _evidence(np.angle(products[rows]), variances, is_counted)
        evidence *= 2 * is_counted.sum(axis=1) >= is_left.sum(axis=1)
        strongest[rows] = np.maximum(strongest[rows], evidence)
    return strongest


def _evidence(angles: np.ndarray, variances: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """For each row of [row, channel]. Without a drop, the angles have von Mises distributions."""
    weights = is_counted / (variances + _TURN_SIGMA_RAD**2)
    common = np.angle(np.sum(weights * np.exp(1j * angles), axis=1, keepdims=True))
    are_few = is_counted.sum(axis=1, keepdims=True) < _CHANNELS_TO_SHARE
    largest = np.where(are_few, _LARGEST_COMMON_RAD, np.pi)
    own = angles - np.clip(common, -largest, largest)
    each = (1 - np.cos(own)) / variances + np.log(variances / (2 * np.pi)) / 2
    return np.sum(np.minimum(each, _MOST_EVIDENCE_OF_ONE) * is_counted, axis=1)


def _angle_variance(snr: _Snr) -> _Snr:
    """Of one bin's square."""
    return (2 * snr + 1) / snr**2


def _window_sums(table: np.ndarray, width: int) -> np.ndarray:
    """For each row, the sum of the `width` rows that end with it."""
    running = table.cumsum(axis=0)
    return running - _delayed(running, width)


def _delayed(table: np.ndarray, rows: int) -> np.ndarray:
    delayed = np.zeros_like(table)
    delayed[rows:] = table[:-rows]
    return delayed
