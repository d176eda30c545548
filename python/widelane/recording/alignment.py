"""Starts the files of a recording's elements at one instant."""

import logging
from dataclasses import dataclass, replace
from fractions import Fraction

from widelane.errors import InputError
from widelane.recording.captures import find_gaps, format_time
from widelane.recording.dataset import Part

_log = logging.getLogger("widelane")

Gaps = tuple[tuple[int, int], ...]  # the samples that follow a gap, and the number missing


@dataclass(frozen=True)
class _Timing:
    """The Unix time of a file's first sample, if known, and the gaps after it."""

    unix_s: Fraction | None
    gaps: Gaps
    rate_hz: Fraction

    @classmethod
    def of(cls, part: Part, rate_hz: float) -> "_Timing":
        """The timing of a part, from its first sample after the skipped bytes."""
        captures = part.dataset.captures
        gaps = tuple(find_gaps(captures, rate_hz, part.dataset.path))
        unix_s = captures[0].unix_s if captures else None
        if unix_s is not None:
            unix_s -= captures[0].sample / Fraction(rate_hz)
        skipped, _ = part.format.samples_in(part.skip_bytes, part.channels)
        return cls(unix_s, gaps, Fraction(rate_hz)).after(skipped)

    def after(self, samples: int) -> "_Timing":
        """The timing of what remains when that many samples are passed over."""
        passed = samples + sum(missing for sample, missing in self.gaps if sample <= samples)
        return replace(
            self,
            unix_s=None if self.unix_s is None else self.unix_s + passed / self.rate_hz,
            gaps=tuple((at - samples, missing) for at, missing in self.gaps if at > samples),
        )

    def samples_before(self, unix_s: Fraction) -> int:
        """How many of the file's samples were taken before that time."""
        assert self.unix_s is not None
        count = round((unix_s - self.unix_s) * self.rate_hz)
        for sample, missing in self.gaps:  # the file lacks those that would have fallen in a gap
            if count > sample:
                count = max(count - missing, sample)
        return count


def align(parts: list[Part], rate_hz: float) -> tuple[list[Part], Fraction | None, Gaps]:
    """The parts from the first instant that all hold, its Unix time, and the gaps after it."""
    timings = [_Timing.of(part, rate_hz) for part in parts]
    timed = {
        index: timing
        for index, (part, timing) in enumerate(zip(parts, timings))
        if part.dataset.timed_to_the_sample and timing.unix_s is not None
    }
    parts = list(parts)
    for index, early in _early_samples(timed).items():
        parts[index] = _without(parts[index], early)
        timings[index] = timings[index].after(early)
    if any(timing.gaps != timings[0].gaps for timing in timings):
        raise InputError("the recordings differ in their gaps, so their channels would slip")
    unix_s = next((timing.unix_s for timing in timings if timing.unix_s is not None), None)
    _report_lost_samples(parts, unix_s)
    return parts, unix_s, timings[0].gaps


def _report_lost_samples(parts: list[Part], unix_s: Fraction | None) -> None:
    """Say so if the files do not all cover the same stretch of time."""
    lengths = {part.samples for part in parts if part.samples is not None}
    if unix_s is not None and any(part.early_samples for part in parts):
        _log.info(
            "the files start at different times, so the %d samples that all hold from %s are read",
            min(lengths),
            format_time(unix_s),
        )
    elif len(lengths) > 1:
        _log.warning(
            "the files differ in length (%d to %d samples), so reading stops with the shortest",
            min(lengths),
            max(lengths),
        )


def _early_samples(timings: dict[int, _Timing]) -> dict[int, int]:
    """How many samples each file holds from before the first instant that all of them hold."""
    early = dict.fromkeys(timings, 0)
    if not timings:
        return early
    while True:
        before = {index: timing.after(early[index]) for index, timing in timings.items()}
        latest_s = max(rest.unix_s or Fraction(0) for rest in before.values())
        early = {index: timing.samples_before(latest_s) for index, timing in timings.items()}
        # The latest start can fall into another file's gap, which moves the start once more.
        crossed_a_gap = any(
            len(timing.after(early[index]).gaps) < len(before[index].gaps)
            for index, timing in timings.items()
        )
        if not crossed_a_gap:
            return early


def _without(part: Part, early_samples: int) -> Part:
    assert part.samples is not None  # metadata never describes a pipe
    if early_samples >= part.samples:
        raise InputError(
            f"{part.dataset.path} ends before another element's file starts, by the times in "
            "their metadata"
        )
    return replace(part, samples=part.samples - early_samples, early_samples=early_samples)
