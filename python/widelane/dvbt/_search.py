"""Decides which bandwidth to try next, and where in the stream."""

import math
from dataclasses import dataclass

from widelane._errors import InputError, check_range
from widelane.dvbt._acquire import SIZES_AFTER, SIZES_BEFORE
from widelane.dvbt._frame import MODES, PERIODS_PER_HZ

BANDWIDTHS_HZ = (8e6, 7e6, 6e6, 5e6, 4e6, 3e6, 2e6, 1.5e6, 1e6, 500e3, 1e6 / 3, 333e3, 250e3, 150e3)
# Sample rates, over the bandwidth. The most bound the memory that a search holds.
_LEAST_RATE, _MOST_RATES = 0.98, {"2k": 64, "8k": 14}
_LONGEST_HOP = 6  # times the stretch that one attempt reads


def bandwidths_for(rate_hz: float, bandwidth_hz: float | None) -> list[float]:
    """Those to try: the one given, or all the usual ones that the sample rate holds."""
    rate_hz, most = check_range("the sample rate in Hz", rate_hz, 1e4, 5e8), _MOST_RATES["2k"]
    if not bandwidth_hz:
        fitting = [each for each in BANDWIDTHS_HZ if _LEAST_RATE <= rate_hz / each <= most]
        if not fitting:
            raise InputError(f"a sample rate of {rate_hz:g} Hz is too low for any usual channel")
        return fitting
    bandwidth_hz = check_range("the bandwidth in Hz", bandwidth_hz, 1e4, 2e7)
    if not _LEAST_RATE <= rate_hz / bandwidth_hz <= most:
        fault = "low" if rate_hz < bandwidth_hz else "high"
        raise InputError(
            f"a sample rate of {rate_hz / 1e6:g} Msps is too {fault} "
            f"for a channel of {bandwidth_hz / 1e6:g} MHz, which needs "
            f"{_LEAST_RATE * bandwidth_hz / 1e6:g} to {most * bandwidth_hz / 1e6:g} Msps"
        )
    return [bandwidth_hz]


@dataclass
class Attempt:
    """One bandwidth's next try, at `start`. A signal found there is followed back to `since`."""

    bandwidth_hz: float
    modes: list[str]
    size: float  # input samples in the largest FFT
    since: float
    start: float
    hop: int = 1

    @property
    def first(self) -> int:
        return math.floor(self.start - SIZES_BEFORE * self.size)

    @property
    def end(self) -> int:
        return math.ceil(self.start + SIZES_AFTER * self.size)

    def postpone(self) -> None:
        self.since, self.start = self.start, self.start + self.hop * SIZES_AFTER * self.size
        self.hop = min(2 * self.hop, _LONGEST_HOP)


class Search:
    """Attempts from `start` on, in the order in which their samples arrive."""

    def __init__(
        self,
        rate_hz: float,
        bandwidths_hz: list[float],
        start: float,
        likely_hz: float | None = None,
    ) -> None:
        self._attempts = []
        for each in bandwidths_hz:
            modes = [mode for mode in MODES if rate_hz <= _MOST_RATES[mode] * each]
            size = MODES[modes[-1]] * rate_hz / (each * PERIODS_PER_HZ)
            self._attempts.append(Attempt(each, modes, size, start, start))
            if likely_hz not in (None, each):
                self._attempts[-1].postpone()

    @property
    def oldest(self) -> int:
        """The first sample that may still be wanted."""
        return math.floor(min(each.since - 2 * each.size for each in self._attempts))

    def next(self) -> Attempt:
        return min(self._attempts, key=lambda each: each.end)

    def last_attempts(self, end: int) -> list[Attempt]:
        """One more try for each bandwidth, on the last samples of a stream that has ended."""
        for each in self._attempts:
            each.start = max(each.since, end - SIZES_AFTER * each.size)
        return [each for each in self._attempts if each.start + 5 * each.size < end]
