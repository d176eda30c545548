"""Cuts a radio's stream into pulses."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from widelane.errors import check_count
from widelane.radar.common.values import ceil_div
from widelane.radar.sar.files.track import Track
from widelane.settings.sar import (
    FIRST_PULSE_OFFSET,
    PULSE_INTERVAL,
    SAMPLES,
    STREAM_RATE,
    TIME_OFFSET,
)

_log = logging.getLogger("widelane")


@dataclass(frozen=True)
class Framed:
    """The pulses that a PulseFramer cut from one part of a stream.

    Attributes:
        samples: The pulses, as [pulse, sample].
        times_s: The track's time at the middle of each.
        positions_m: Where the antenna was then, as [pulse, 3].
        velocities_mps: How it moved then, likewise.
    """

    samples: np.ndarray
    times_s: np.ndarray
    positions_m: np.ndarray
    velocities_mps: np.ndarray


class _TimeMark(NamedTuple):
    """The radio's time at one sample. One float would not resolve a sample at today's date."""

    sample: int
    whole_s: int
    fraction_s: float


class PulseFramer:
    """Cuts pulses from a stream at a fixed interval, and places each on a track.

    The radio's time is 0 at the first sample, until set_time() says otherwise. `dropped` counts
    the pulses that were lost to gaps in the stream, or that lay beyond the track's ends.

    Args:
        track: Where the antenna was, by time.
        rate_hz: The stream's sample rate.
        interval: The samples from the start of one pulse to the start of the next.
        samples: How many of those to keep as the pulse.
        offset: The samples of the stream before the first pulse.
        time_offset_s: What is added to the radio's time to give the track's.
    """

    def __init__(
        self,
        track: Track,
        *,
        rate_hz: float,
        interval: int,
        samples: int,
        offset: int = FIRST_PULSE_OFFSET.default,
        time_offset_s: float = TIME_OFFSET.default,
    ) -> None:
        self._track, self._rate_hz = track, STREAM_RATE.check(rate_hz)
        self._interval = PULSE_INTERVAL.check(interval)
        most_samples = min(self._interval, SAMPLES.high)
        self.samples = check_count(SAMPLES.name, samples, SAMPLES.low, most_samples)
        self._time_offset_s = TIME_OFFSET.check(time_offset_s)
        # Samples are numbered as the radio took them, so those that were lost count too.
        self._next_pulse, self._next_sample = FIRST_PULSE_OFFSET.check(offset), 0
        self._mark: _TimeMark | None = None
        self._unfinished = np.empty(0, np.complex64)  # what has come of the next pulse
        self._has_warned = False
        self.dropped = 0

    def set_time(self, whole_s: int, fraction_s: float) -> None:
        """Give the radio's time at the next sample. If that is late, samples were lost.

        Args:
            whole_s: The whole seconds, as in an `rx_time` tag.
            fraction_s: The rest.
        """
        if mark := self._mark:
            elapsed_s = whole_s - mark.whole_s + (fraction_s - mark.fraction_s)
            lost = round(elapsed_s * self._rate_hz) - (self._next_sample - mark.sample)
            if lost < 0:
                _log.warning("the radio's time went back by %d samples; the pulses go on", -lost)
            if lost > 0:
                self._pass_over(lost)
        self._mark = _TimeMark(self._next_sample, whole_s, fraction_s)

    def _pass_over(self, lost: int) -> None:
        self._next_sample += lost
        missed = max(ceil_div(self._next_sample - self._next_pulse, self._interval), 0)
        self._next_pulse += missed * self._interval
        self._unfinished = self._unfinished[:0]
        self.dropped += missed
        _log.warning("a gap of %d samples cost %d pulses", lost, missed)

    def process(self, stream: np.ndarray) -> Framed:
        """Take more of the stream, and return the pulses that it completes.

        Args:
            stream: The next complex samples, of any number.
        """
        from_pulse = stream[max(self._next_pulse - self._next_sample, 0) :]
        if len(self._unfinished):
            from_pulse = np.concatenate([self._unfinished, from_pulse])
        count = max((len(from_pulse) - self.samples) // self._interval + 1, 0)
        starts = self._interval * np.arange(count)
        times_s = self._middle_times_s(starts)
        self._next_sample += len(stream)
        self._next_pulse += count * self._interval
        self._unfinished = from_pulse[count * self._interval :].astype(np.complex64)

        is_covered = self._track.covers(times_s)
        if not is_covered.all():
            self._drop_uncovered(times_s[~is_covered])
        starts, times_s = starts[is_covered], times_s[is_covered]
        pulses = np.empty((len(starts), self.samples), np.complex64)
        if len(pulses):
            pulses[:] = sliding_window_view(from_pulse, self.samples)[starts]
        return Framed(pulses, times_s, self._track.at(times_s), self._track.velocity_at(times_s))

    def _middle_times_s(self, starts: np.ndarray) -> np.ndarray:
        """The track's time at the middle of pulses that start so far after the next one."""
        mark = self._mark or _TimeMark(sample=0, whole_s=0, fraction_s=0.0)
        since_mark = self._next_pulse - mark.sample + starts + (self.samples - 1) / 2
        return mark.whole_s + self._time_offset_s + (mark.fraction_s + since_mark / self._rate_hz)

    def _drop_uncovered(self, times_s: np.ndarray) -> None:
        self.dropped += len(times_s)
        if not self._has_warned:
            self._has_warned = True
            _log.warning(
                "pulses outside the track's %.3f to %.3f s are dropped, the first at %.3f s",
                self._track.times_s[0],
                self._track.times_s[-1],
                times_s[0],
            )
