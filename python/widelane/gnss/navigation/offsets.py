"""The offsets of Galileo's and BeiDou's ranges from those of GPS, which QZSS shares.

Each is the difference of two system times, plus what the radio's filters add to another signal.
Both change slowly, so they are averaged, and a satellite or two of another system then help.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from widelane.gnss.navigation.epoch import OFFSET_SIGMA_M, OWN_TIME_SYSTEMS, Solution
from widelane.gnss.signals.identity import System

_MEMORY_S = 100.0
_WANDER_M2_S = 1e-3  # 6 ns in an hour
_WORTH_SOLVING_AGAIN = 4.0  # a variance that has fallen so many times


@dataclass
class _Offset:
    value_m: float = 0.0
    variance_m2: float = OFFSET_SIGMA_M**2  # of one epoch, as the errors of the next are alike
    weight: float = 0.0  # of all the epochs in the mean


class SystemOffsets:
    """Learns them from the residuals of each solution."""

    def __init__(self) -> None:
        self._offsets = {system: _Offset() for system in OWN_TIME_SYSTEMS}
        self._time_s = 0.0

    def values_m(self) -> dict[System, float]:
        return {system: each.value_m for system, each in self._offsets.items()}

    def variances_m2(self, systems: Sequence[System]) -> list[float]:
        """What they add to the variance of some ranges. An offset that all share adds nothing."""
        times = [system if system in self._offsets else System.GPS for system in systems]
        reference = min(times, key=list(System).index, default=None)
        variances = {System.GPS: 0.0} | {s: each.variance_m2 for s, each in self._offsets.items()}
        return [0.0 if each == reference else variances[each] for each in times]

    def learn(self, solution: Solution, time_s: float) -> bool:
        """Say whether an offset has moved or narrowed enough to solve the epoch again."""
        since_s, self._time_s = time_s - self._time_s, time_s
        for each in self._offsets.values():
            each.variance_m2 = min(each.variance_m2 + _WANDER_M2_S * since_s, OFFSET_SIGMA_M**2)
            each.weight *= np.exp(-since_s / _MEMORY_S)
        systems = solution.offset_systems
        if not systems:
            return False
        design, values_m, variances_m2, used, _ = solution.range_residuals()
        weighted = design.T * (used / variances_m2)
        covariance = np.linalg.inv(weighted @ design)
        changes_m = (covariance @ weighted @ values_m)[-len(systems) :]
        is_news = False
        for system, change_m, variance_m2 in zip(
            systems, changes_m, covariance.diagonal()[-len(systems) :]
        ):
            offset = self._offsets[system]
            offset.weight += 1 / variance_m2
            step_m = change_m / variance_m2 / offset.weight
            offset.value_m += step_m
            is_news |= step_m**2 > variance_m2
            if offset.variance_m2 > _WORTH_SOLVING_AGAIN * variance_m2:
                # A wrong range could hide in so wide a variance, so the next solution starts anew.
                is_news, offset.weight = True, 0.0
            offset.variance_m2 = min(offset.variance_m2, variance_m2)
        return is_news
