"""Notices samples that were dropped without a tag.

After a drop of whole code periods every channel stays locked, and only the time is wrong. But each
carrier has turned by its own Doppler, so most prompts leave the real axis, or vanish, at once.
"""

import numpy as np

from widelane.gnss.signals.signal import PRNS

_WINDOWS = (1, 4, 16)  # periods; the longer serve weak signals
_STEADY_PERIODS = 150
_KEPT_PERIODS = _STEADY_PERIODS + 2 * _WINDOWS[-1]
_SIGMAS = 7.0
_QUIET_MEAN = 1.3  # of the disturbance; noise gives 1, and real oscillators a little more
_LEAST_SHARE = 0.06  # of the SNR, which is a turn of 10 degrees
_FADED = 0.6
_SAME_DB = 1.0
_SAME_SINCE = (24, 100)


class BreakDetector:
    def __init__(self, period_samples: float, period_s: float) -> None:
        self._period_samples, self._period_s = period_samples, period_s
        self._kept = [np.empty(0, dtype) for dtype in (np.int64, np.int32, np.float32, np.float32)]
        self._seen = 0  # periods

    def find(self, records: np.ndarray, end_sample: int) -> int | None:
        """Take the records up to `end_sample`; return a sample just after the last break."""
        prompt, cn0_dbhz = records["beam"][:, 1], records["cn0_dbhz"]
        amplitude = np.exp(np.minimum(cn0_dbhz, 100) * np.float32(np.log(10) / 20))
        lack = np.maximum(_FADED * self._period_s**0.5 * amplitude - np.abs(prompt.real), 0)
        with np.errstate(over="ignore"):
            disturbance = np.minimum(2 * (prompt.imag**2 + lack**2), 1e9)
        slots = (records["sample"] * (1 / self._period_samples)).astype(np.int64)
        locked = records["locked"] != 0
        new = slots, records["prn"], disturbance, cn0_dbhz
        columns = [np.concatenate([old, each[locked]]) for old, each in zip(self._kept, new)]
        seen, self._seen = self._seen, int(end_sample / self._period_samples)
        recent = columns[0] >= self._seen - _KEPT_PERIODS
        self._kept = [column[recent] for column in columns]
        slots, prns, disturbance, cn0_dbhz = columns
        if not len(slots):
            return None
        first = int(slots.min())
        slot = self._last_break(slots - first, prns, disturbance, cn0_dbhz, seen - first)
        return None if slot is None else round((first + slot + 1) * self._period_samples)

    def _last_break(
        self, slots: np.ndarray, prns: np.ndarray, values: np.ndarray, cn0: np.ndarray, new: int
    ) -> int | None:
        totals = np.cumsum([np.bincount(slots, values), np.bincount(slots)], axis=1)
        if not any(_is_high(*_last(totals.T, width).T)[max(new, 0) :].any() for width in _WINDOWS):
            return None

        present, disturbance, level = np.zeros((3, totals.shape[1], len(PRNS)))
        at = slots, prns - PRNS[0]
        present[at], disturbance[at], level[at] = 1, values, cn0
        steady = _last(present.cumsum(axis=0), _STEADY_PERIODS) >= _STEADY_PERIODS - 1
        # A jammer that starts or stops disturbs the prompts too, but it changes their strength.
        counted = steady * present
        for lag in _SAME_SINCE:
            counted *= np.abs(level - np.roll(level, lag, axis=0)) < _SAME_DB
        least = 1.5 + _LEAST_SHARE * self._period_s * 10 ** (level / 10)
        sums, counts = (disturbance * counted).cumsum(axis=0), counted.cumsum(axis=0)
        broken = np.zeros(len(present), bool)
        for width in _WINDOWS:
            each, count = _last(sums, width), _last(counts, width)
            most = 2 * np.sum(steady & (each > width * least), axis=1) >= steady.sum(axis=1)
            broken |= most & steady.any(axis=1) & _is_high(each.sum(axis=1), count.sum(axis=1))
        found = np.flatnonzero(broken)
        return int(found[-1]) if len(found) and found[-1] >= new else None


def _last(running: np.ndarray, width: int) -> np.ndarray:
    """Sums of the last `width` rows, from running sums."""
    sums = running.copy()
    sums[width:] -= running[:-width]
    return sums


def _is_high(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The cube root of a chi-squared mean is close to normal."""
    spread = 2 / 9 / np.maximum(count, 1)
    root = 1 - spread + _SIGMAS * np.sqrt(spread)
    return total > _QUIET_MEAN * np.maximum(count, 1) * root * root * root
