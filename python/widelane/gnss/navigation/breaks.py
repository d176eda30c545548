"""Notices samples that were dropped without a tag.

After a drop of whole code periods every channel stays locked, and only the time is wrong. But each
carrier has turned by its own Doppler, so most prompts leave the real axis, or vanish, at once.
"""

from typing import NamedTuple

import numpy as np

_WINDOWS = (1, 4, 16)  # periods over which disturbances are summed; the longer serve weak signals
_STEADY_PERIODS = 150  # a channel counts once it has been locked for longer than its test takes
_KEPT_PERIODS = _STEADY_PERIODS + 2 * _WINDOWS[-1]

# A prompt's disturbance is twice the power by which it lies off the real axis, or short of it.
_FADED = 0.6  # of its expected amplitude, below which a prompt counts as short
_QUIET_MEAN = 1.3  # noise gives 1, and real oscillators a little more
_SIGMAS = 7.0  # of all channels together: one false alarm in 1e12 windows
# Half of the channels must each be disturbed by more than noise and a share of their SNR.
_LEAST_DISTURBANCE = 1.5
_LEAST_SHARE = 0.06  # which is a turn of 10 degrees

# A jammer that starts or stops disturbs the prompts too, but it changes their strength. So a
# channel counts only if that is the same as it was these many periods before.
_SAME_SINCE = (24, 100)
_SAME_DB = 1.0

# Bounds that keep a damaged record from overflowing.
_LARGEST_CN0_DBHZ = 100
_LARGEST_DISTURBANCE = 1e9


class _Prompts(NamedTuple):
    """Locked prompts, as columns."""

    ticks: np.ndarray  # when each ended, in nominal code periods from the first sample
    prns: np.ndarray
    disturbances: np.ndarray
    cn0_dbhz: np.ndarray


class BreakDetector:
    """Watches the records of all channels, whose nominal periods are of the given length."""

    def __init__(self, period_samples: float, period_s: float) -> None:
        self._period_samples, self._period_s = period_samples, period_s
        self._kept = _Prompts(
            *(np.empty(0, dtype) for dtype in (np.int64, np.int32, np.float32, np.float32))
        )
        self._end_tick = 0

    def find(self, records: np.ndarray, end_sample: int) -> int | None:
        """Take the records up to `end_sample`; return a sample just after the last break."""
        prompts = _Prompts(*map(np.concatenate, zip(self._kept, self._measure(records))))
        first_new_tick, self._end_tick = self._end_tick, int(end_sample / self._period_samples)
        is_recent = prompts.ticks >= self._end_tick - _KEPT_PERIODS
        self._kept = _Prompts(*(column[is_recent] for column in prompts))
        if not len(prompts.ticks):
            return None

        first_tick = int(prompts.ticks.min())
        prompts = prompts._replace(ticks=prompts.ticks - first_tick)
        first_new = max(first_new_tick - first_tick, 0)
        if not _may_be_broken(prompts, first_new):
            return None
        broken = np.flatnonzero(self._broken_ticks(prompts))
        if not len(broken) or broken[-1] < first_new:
            return None
        return round((first_tick + int(broken[-1]) + 1) * self._period_samples)

    def _measure(self, records: np.ndarray) -> _Prompts:
        prompt, cn0_dbhz = records["beam"][:, 1], records["cn0_dbhz"]
        root_cn0 = np.exp(np.minimum(cn0_dbhz, _LARGEST_CN0_DBHZ) * np.float32(np.log(10) / 20))
        shortfall = np.maximum(_FADED * self._period_s**0.5 * root_cn0 - np.abs(prompt.real), 0)
        with np.errstate(over="ignore"):
            disturbances = np.minimum(2 * (prompt.imag**2 + shortfall**2), _LARGEST_DISTURBANCE)
        ticks = (records["sample"] * (1 / self._period_samples)).astype(np.int64)
        locked = records["locked"] != 0
        return _Prompts(
            ticks[locked], records["prn"][locked], disturbances[locked], cn0_dbhz[locked]
        )

    def _broken_ticks(self, prompts: _Prompts) -> np.ndarray:
        """For each tick, whether a window that ends there shows a break."""
        prns, columns = np.unique(prompts.prns, return_inverse=True)
        present, disturbance, cn0_dbhz = np.zeros((3, prompts.ticks.max() + 1, len(prns)))
        present[prompts.ticks, columns] = 1
        disturbance[prompts.ticks, columns] = prompts.disturbances
        cn0_dbhz[prompts.ticks, columns] = prompts.cn0_dbhz

        # With Doppler, a channel now and then has no period that ends in a tick.
        is_steady = _window_sums(present.cumsum(axis=0), _STEADY_PERIODS) >= _STEADY_PERIODS - 1
        is_counted = is_steady & (present > 0)
        for ticks in _SAME_SINCE:
            is_counted &= np.abs(cn0_dbhz - np.roll(cn0_dbhz, ticks, axis=0)) < _SAME_DB
        least = _LEAST_DISTURBANCE + _LEAST_SHARE * self._period_s * 10 ** (cn0_dbhz / 10)
        running_sums = np.where(is_counted, disturbance, 0).cumsum(axis=0)
        running_counts = is_counted.cumsum(axis=0)

        steady_channels = is_steady.sum(axis=1)
        broken = np.zeros(len(present), bool)
        for width in _WINDOWS:
            sums, counts = _window_sums(running_sums, width), _window_sums(running_counts, width)
            disturbed_channels = np.sum(is_steady & (sums > width * least), axis=1)
            half_are_disturbed = (2 * disturbed_channels >= steady_channels) & (steady_channels > 0)
            broken |= half_are_disturbed & _exceeds_noise(sums.sum(axis=1), counts.sum(axis=1))
        return broken


def _may_be_broken(prompts: _Prompts, first_new: int) -> bool:
    """A quick test of all channels together, which spares the full one nearly always."""
    running_sums = np.bincount(prompts.ticks, prompts.disturbances).cumsum()
    running_counts = np.bincount(prompts.ticks).cumsum()
    for width in _WINDOWS:
        sums, counts = _window_sums(running_sums, width), _window_sums(running_counts, width)
        if _exceeds_noise(sums[first_new:], counts[first_new:]).any():
            return True
    return False


def _window_sums(running: np.ndarray, width: int) -> np.ndarray:
    """Sums of the last `width` rows, from running sums."""
    sums = running.copy()
    sums[width:] -= running[:-width]
    return sums


def _exceeds_noise(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The cube root of a chi-squared mean is close to normal (Wilson and Hilferty)."""
    count = np.maximum(count, 1)
    variance = 2 / 9 / count
    root = 1 - variance + _SIGMAS * np.sqrt(variance)
    return total > _QUIET_MEAN * count * root * root * root
