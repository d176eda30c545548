"""Cuts a radio's stream into pulses."""

import logging
from dataclasses import dataclass

import numpy as np

from widelane.errors import check_count, check_range
from widelane.radar.common.waveform import MOST_SAMPLES
from widelane.radar.sar.files.track import Track

_log = logging.getLogger("widelane")


@dataclass(frozen=True)
class Framed:
    """`samples` [pulse, sample], with the track's time and position at the middle of each."""

    samples: np.ndarray
    times_s: np.ndarray
    positions_m: np.ndarray


class PulseFramer:
    """Keeps `samples` samples of every `interval`, starting `offset` samples into the stream.

    The track's time is the radio's plus `time_offset_s`. The radio's is 0 at the first sample until
    set_time() says otherwise. `dropped` counts the pulses lost to gaps or to the track's ends.
    """

    def __init__(
        self,
        track: Track,
        *,
        rate_hz: float,
        interval: int,
        samples: int,
        offset: int = 0,
        time_offset_s: float = 0.0,
    ) -> None:
        self._track, self._rate_hz = track, check_range("rate_hz", rate_hz, 1, 1e11)
        self._interval = check_count("interval", interval, 2, 1 << 40)
        self.samples = check_count("samples", samples, 2, min(self._interval, MOST_SAMPLES))
        self._time_offset_s = check_range("time_offset_s", time_offset_s, -1e11, 1e11)
        # Indices count lost samples too.
        self._next, self._now = check_count("offset", offset, 0, 1 << 40), 0
        self._clock = 0, 0, 0.0  # an index, and its whole and fractional seconds
        self._is_timed = self._warned = False
        self._held = np.empty(0, np.complex64)
        self.dropped = 0

    def set_time(self, whole_s: int, fraction_s: float) -> None:
        """The radio's time at the next sample. If that is late, samples were lost."""
        index, old_whole_s, old_fraction_s = self._clock
        elapsed_s = whole_s - old_whole_s + (fraction_s - old_fraction_s)
        lost = round(elapsed_s * self._rate_hz) - (self._now - index) if self._is_timed else 0
        if lost < 0:
            _log.warning("the radio's time went back by %d samples; the pulses go on", -lost)
        if lost > 0:
            self._now += lost
            missed = max(-((self._next - self._now) // self._interval), 0)
            self._next += missed * self._interval
            self._held = self._held[:0]
            self.dropped += missed
            _log.warning("a gap of %d samples cost %d pulses", lost, missed)
        self._clock, self._is_timed = (self._now, whole_s, fraction_s), True

    def process(self, stream: np.ndarray) -> Framed:
        ahead = stream[max(self._next - self._now, 0) :]
        self._now += len(stream)
        ahead = np.concatenate([self._held, ahead]) if len(self._held) else ahead
        count = max((len(ahead) - self.samples) // self._interval + 1, 0)
        starts = self._interval * np.arange(count)
        index, whole_s, fraction_s = self._clock
        middles = self._next - index + starts + (self.samples - 1) / 2
        times_s = whole_s + self._time_offset_s + (fraction_s + middles / self._rate_hz)
        self._next += count * self._interval
        self._held = ahead[count * self._interval :].astype(np.complex64)
        covered = self._track.covers(times_s)
        self.dropped += count - int(covered.sum())
        if not (covered.all() or self._warned):
            self._warned = True
            _log.warning(
                "pulses outside the track's %.3f to %.3f s are dropped, the first at %.3f s",
                *(*self._track.times_s[[0, -1]], times_s[covered.argmin()]),
            )
        pulses = np.empty((int(covered.sum()), self.samples), np.complex64)
        if len(pulses):
            pulses[:] = np.lib.stride_tricks.sliding_window_view(ahead, self.samples)[
                starts[covered]
            ]
        return Framed(pulses, times_s[covered], self._track.at(times_s[covered]))
