"""The radio's one oscillator, which times the samples and tunes every channel."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from widelane.errors import check_range

# The noise is drawn at this rate, and joined by straight lines. What that leaves out of L1's phase
# is 0.04 rad RMS at h0 = 2e-19.
_STEPS_PER_SECOND = 1000
_CACHED_SECONDS = 4


@dataclass(frozen=True)
class Oscillator:
    """An oscillator's noise, as the one-sided spectrum of its fractional frequency.

    That is h0 + h_minus2 / f². The Allan variance is h0 / (2 τ) + 2 π² h_minus2 τ / 3.

    Attributes:
        h0: White frequency noise, in seconds. A good TCXO has 1e-21, and a poor one 2e-19.
        h_minus2: The frequency's random walk, in hertz. A TCXO has about 2e-20.
    """

    h0: float = 0.0
    h_minus2: float = 0.0

    def __post_init__(self) -> None:
        check_range("the oscillator's h0", self.h0, 0, 1e-16)
        check_range("the oscillator's h_minus2", self.h_minus2, 0, 1e-16)


class _Second(NamedTuple):
    """The noise's part of the clock's error at each step of one second, both ends included."""

    number: int
    offsets_s: np.ndarray
    drifts: np.ndarray  # the random walk alone, as white noise has no value at an instant


class Clock:
    """How far the recording's time is ahead of the true time: a steady part, and a wander.

    All its times are the recording's. The wander depends on the seed and the time alone.
    """

    def __init__(self, drift: float, oscillator: Oscillator, seed: tuple[int, ...]) -> None:
        self.drift, self._oscillator, self._seed = drift, oscillator, seed
        self.wanders = oscillator != Oscillator()
        self._latest: _Second | None = None
        self._second = lru_cache(_CACHED_SECONDS)(self._walk_to)

    def gained_s(self, time_s: np.ndarray) -> np.ndarray:
        """What the steady drift has added by these times."""
        return time_s * self.drift / (1 + self.drift)

    def wander_s(self, time_s: ArrayLike) -> np.ndarray:
        """What the noise has added by these times."""
        return self._interpolate(time_s, "offsets_s")

    def wander_drift(self, time_s: ArrayLike) -> np.ndarray:
        """What the random walk has added to the drift by these times."""
        return self._interpolate(time_s, "drifts")

    def _interpolate(self, time_s: ArrayLike, field: str) -> np.ndarray:
        times_s = np.maximum(time_s, 0.0)
        values = np.zeros(np.shape(times_s))
        if not self.wanders:
            return values
        steps = np.arange(_STEPS_PER_SECOND + 1)
        for number in np.unique(np.floor(times_s)).astype(int).tolist():
            known = getattr(self._second(number), field)
            within = np.interp((times_s - number) * _STEPS_PER_SECOND, steps, known)
            values = np.where(times_s >= number, within, values)
        return values

    def _walk_to(self, number: int) -> _Second:
        """Each second starts where the last one ended, so going back means starting again."""
        second = self._latest
        if second is None or second.number > number:
            second = self._draw(0, offset_s=0.0, drift=0.0)
        while second.number < number:
            second = self._draw(second.number + 1, second.offsets_s[-1], second.drifts[-1])
        self._latest = second
        return second

    def _draw(self, number: int, offset_s: float, drift: float) -> _Second:
        step_s, oscillator = 1 / _STEPS_PER_SECOND, self._oscillator
        rng = np.random.default_rng([*self._seed, number])
        white, walk = rng.standard_normal((2, _STEPS_PER_SECOND))
        drift_steps = walk * math.sqrt(2 * math.pi**2 * oscillator.h_minus2 * step_s)
        drifts = np.cumsum(np.append(drift, drift_steps))
        offset_steps_s = white * math.sqrt(oscillator.h0 / 2 * step_s)
        offset_steps_s += (drifts[:-1] + drifts[1:]) / 2 * step_s
        return _Second(number, np.cumsum(np.append(offset_s, offset_steps_s)), drifts)
