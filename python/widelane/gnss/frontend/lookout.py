"""Looks at a stream now and then, and says when its defence should change."""

from collections.abc import Callable

import numpy as np

from widelane.dsp.rows import Gatherer, Rows, cut
from widelane.gnss.frontend.band import Band
from widelane.gnss.frontend.defence import TRIAL_BLOCKS, Defence, Defender, spread

# One antenna has nothing else against a new jammer, so it looks more often than an array does.
_INTERVAL_BLOCKS, _ARRAY_INTERVAL_BLOCKS = 100, 500
# A look is cheap. Defences are tried only if it shows a change, and otherwise this seldom.
_TRIAL_INTERVAL_BLOCKS = 15_000
_CHANGED_RATIO = 1.1  # of the power, or of its spread
_CHANGED_GAIN = 1.4
_EDGE_SAMPLES = 256
_CALM_TRIALS = 3  # in a row end a defence, as a jammer may pause


class Lookout:
    """Gathers the first blocks of each interval, fixed by sample index.

    Attributes:
        defence: The one that should now be in use.
        one_antenna: Whether the elements are known to share one.
    """

    def __init__(self, band: Band, defender: Defender) -> None:
        self.defence, self.one_antenna = defender.least, False
        self._defender, self._block_samples = defender, band.block_samples
        self._gatherer = Gatherer(TRIAL_BLOCKS * band.block_samples)
        self._levels: np.ndarray | None = None  # at the last trial
        self._power = 0.0  # that the correlators had at the start of the last interval
        self._tried_at = 0
        self._calm_trials = 0

    def watch(
        self, rows: Rows, first_sample: int, covariance: Callable[[], np.ndarray]
    ) -> tuple[int, bool]:
        """How many of the samples to go on with now, and whether a look ends with those.

        `covariance` gives the correlators' own, up to `first_sample`.
        """
        count = len(rows[0])
        if not self._defender.is_automatic:
            return count, False
        is_array = len(rows) > 1 and not self.one_antenna
        interval = (_ARRAY_INTERVAL_BLOCKS if is_array else _INTERVAL_BLOCKS) * self._block_samples
        into_interval = first_sample % interval
        if is_array and into_interval == 0 and self._is_calm(first_sample, covariance):
            return min(count, interval), False
        if into_interval != self._gatherer.count:  # between looks, or a gap has cut this one
            self._gatherer.take()
            return min(count, interval - into_interval), False
        return self._gatherer.fill(rows), self._gatherer.full

    def end_look(self, sample: int) -> Rows:
        """Judge what has been gathered, and return it."""
        rows, defender = self._gatherer.take(), self._defender
        if len(rows[0]) < self._block_samples or self._has_silence(rows):
            return rows
        # A jammer reaches every element, so the first that is not silent will do.
        chips = defender.chip_sums([next((row for row in rows if _is_heard(row)), rows[0])])
        levels = np.concatenate([np.mean(np.abs(chips), axis=1) ** 2 + 1e-30, spread(chips)])
        is_due = self._levels is None or _differ(levels, self._levels, _CHANGED_RATIO)
        is_due |= self._is_overdue(sample)
        renewed = self.defence
        if renewed.excision:  # its limits follow the noise
            renewed = defender.try_excision(rows, renewed.excision.frame_samples)
            is_due |= _differ(renewed.gain, self.defence.gain, _CHANGED_GAIN)
        self.defence = renewed
        if is_due or self._calm_trials:
            self._levels, self._tried_at = levels, sample
            self._take_up(defender.choose(rows, one_antenna=self.one_antenna))
        return rows

    def forget(self) -> None:
        """Be told that the samples are no longer like the earlier ones."""
        self._levels = None

    def _is_overdue(self, sample: int) -> bool:
        return sample - self._tried_at >= _TRIAL_INTERVAL_BLOCKS * self._block_samples

    def _is_calm(self, sample: int, covariance: Callable[[], np.ndarray]) -> bool:
        """With no defence, the correlators show any change, and an array is spared the look."""
        if self._levels is None or self.defence != self._defender.least or self._is_overdue(sample):
            return False
        before, self._power = self._power, float(covariance().trace().real)
        return not _differ(self._power, before, _CHANGED_RATIO)

    def _take_up(self, best: Defence) -> None:
        """A greater defence starts at once, and a lesser one only when it keeps being the best."""
        now = self.defence
        is_lesser = not best.excision and (best.taps, best.blanking) < (now.taps, now.blanking)
        if now.excision:
            is_lesser = best == self._defender.least
            if best.excision and best.gain < _CHANGED_RATIO * now.gain:  # not worth a change
                best = now
        self._calm_trials = self._calm_trials + 1 if is_lesser else 0
        if not is_lesser or self._calm_trials == _CALM_TRIALS:
            self.defence, self._calm_trials = best, 0

    def _has_silence(self, rows: Rows) -> bool:
        """Whether the look starts or ends in a gap."""
        return not all(any(map(_is_heard, part)) for part in (rows, cut(rows, -_EDGE_SAMPLES)))


def _is_heard(row: np.ndarray) -> bool:
    return np.count_nonzero(row[:_EDGE_SAMPLES]) > 0


def _differ(new: np.ndarray | float, old: np.ndarray | float, ratio: float) -> bool:
    return bool(np.any((new > ratio * old) | (old > ratio * new)))
