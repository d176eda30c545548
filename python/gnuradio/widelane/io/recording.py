"""Recording Source and Recording Sink."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import datetime
from fractions import Fraction
from functools import partial
from pathlib import Path

from gnuradio.widelane.base.control import WORK_DONE, log
from gnuradio.widelane.base.parameters import as_start, sample_limit
from gnuradio.widelane.base.source import SampleSource
from gnuradio.widelane.base.timed_block import TimedBlock
from gnuradio.widelane.base.tuning import TuningCheck

from widelane import InputError
from widelane.dsp.rows import Rows, cut, sample_dtype
from widelane.recording import Reader, Recording, open_recording
from widelane.recording.describe import Paths
from widelane.recording.reader import AHEAD_S
from widelane.recording.recorder import Recorder
from widelane.recording.timeline import Stretch
from widelane.safeguards import declare_inputs
from widelane.settings.common import SAMPLE_TYPE
from widelane.settings.recording import DURATION_S, OUTPUTS, RECORDED_CHANNELS, SKIP_BYTES

_RECORDER_BUFFER_S = 0.25  # twice this rides out a disk's pauses
_LIVE_AHEAD_S = 8.0  # for the time that it takes to tell a radio, and for a receiver's start
_LAST_AHEAD_S = 0.25  # of that, which is still played at an early end; more would delay the end


def _tag_times(recording: Recording) -> Iterator[tuple[int, Fraction]]:
    """The first sample and each one after a gap, with the radio's clock there.

    A recording that has gaps but no time counts from zero.
    """
    if recording.clock_s is None and not recording.gaps:
        return
    first_s = recording.clock_s or Fraction(0)
    yield 0, first_s
    lost = 0
    for sample, missing in recording.gaps:
        lost += missing
        yield sample, first_s + (sample + lost) / Fraction(recording.rate_hz)


class recording_source(SampleSource):
    """Plays a recording at baseband, with one output for each channel.

    If the recording gives its time or has gaps, the first sample and each one after a gap get an
    `rx_time` tag. A setting that is given overrides the metadata, as in open_recording().

    Args:
        paths: One file, several whose channels lie side by side, or - for standard input. It may
            also be a Recording, and then the settings from `sample_format` to `skip_bytes` are
            not used.
        outputs: If given, the number of channels that the recording must have.
        sample_type: "fc32" for complex float32, or "sc16" for pairs of int16.
        sample_format: How the samples are stored, such as "cf32_le", "ri8" or "cs2_msb".
        rate_hz: The sample rate.
        channels: The number of channels interleaved in each file.
        if_hz: The carrier's signed offset from 0 Hz, after any conjugation.
        carrier_hz: The radio frequency to bring to 0 Hz, by the metadata's centre frequency.
        conjugate: Whether to invert the spectrum.
        skip_bytes: Bytes to pass over at the start of each file.
        duration_s: How much to play; 0 plays to the end.
        on_live: Called before the first samples if they come at a radio's pace, as from a pipe.
            They wait 1.5 s for that to be known.

    Attributes:
        recording: The description of what is played.
        samples: How many samples of each channel have been played.
        first_read_s: When playing began, by time.perf_counter().
    """

    def __init__(
        self,
        paths: Paths | Recording,
        *,
        outputs: int | None = None,
        sample_type: str = SAMPLE_TYPE.default,
        sample_format: str | None = None,
        rate_hz: float | None = None,
        channels: int | None = None,
        if_hz: float | None = None,
        carrier_hz: float | None = None,
        conjugate: bool = False,
        skip_bytes: int = SKIP_BYTES.default,
        duration_s: float = DURATION_S.default,
        on_live: Callable[[], None] | None = None,
    ) -> None:
        if isinstance(paths, Recording):
            recording = paths
        else:
            recording = open_recording(
                paths,
                sample_format=sample_format or None,
                rate_hz=rate_hz,
                channels=channels,
                if_hz=if_hz,
                carrier_hz=carrier_hz,
                conjugate=conjugate,
                skip_bytes=skip_bytes,
            )
        if outputs is not None and OUTPUTS.check(outputs) != recording.channels:
            raise InputError(f"the recording has {recording.channels} channels, not {outputs}")
        self.recording = recording
        self.samples = 0
        self.first_read_s = time.perf_counter()
        self._sample_type, self._on_live = sample_type, on_live
        self._knows_pace = False
        self._ends_when_dry = False
        self._limit = sample_limit(duration_s, recording.rate_hz)
        self._reader: Reader | None = None  # made when a run begins
        self._times: deque[tuple[int, Fraction]] = deque()  # those that are still to be tagged
        super().__init__(
            "Recording Source", sample_dtype(sample_type), recording.channels, recording.rate_hz
        )
        declare_inputs(self, recording.files)

    def end_early(self) -> None:
        """End the stream, after a little of what a pipe has sent. Any thread may call this."""
        if self.recording.samples is not None:
            super().end_early()
        elif not self._ends_when_dry:
            last = self.samples + round(_LAST_AHEAD_S * self.recording.rate_hz)
            self._limit, self._ends_when_dry = min(self._limit, last), True

    def _play(self, rows: Rows) -> tuple[int, dict[int, Fraction]]:
        if self._reader is None:
            ahead_s = _LIVE_AHEAD_S if self._on_live else AHEAD_S
            self._reader = Reader(self.recording, sample_type=self._sample_type, ahead_s=ahead_s)
            self.first_read_s = time.perf_counter()
            self._times = deque(_tag_times(self.recording))
            self.samples = 0
        if not self._is_pace_known(self._reader):
            return 0, {}
        count = 0
        if self.samples < self._limit:
            count = self._reader.read_into(cut(rows, 0, self._limit - self.samples))
        self._times += self._reader.take_times()
        times = {}
        while self._times and self._times[0][0] < self.samples + count:
            sample, clock_s = self._times.popleft()
            times[sample - self.samples] = clock_s
        self.samples += count
        # A count of 0 is not the end by itself, since a pipe may just be silent.
        if count == 0 and (
            self._reader.ended or self.samples >= self._limit or self._ends_when_dry
        ):
            return WORK_DONE, times
        return count, times

    def _is_pace_known(self, reader: Reader) -> bool:
        if self._on_live is None or self._knows_pace or self._ends_when_dry:
            return True
        is_live = reader.is_live()
        if is_live:
            log.info("the input comes at a radio's pace, so it is taken as live")
            self._on_live()
        self._knows_pace = is_live is not None
        return self._knows_pace

    def _close(self) -> None:
        super()._close()
        if self._reader:
            self._reader.close()
        self._reader = None


class recording_sink(TimedBlock):
    """Writes its inputs as one SigMF pair, and starts a timed capture at each gap in `rx_time`.

    The files are valid at every moment. The date is that of `start`, else of the radio's clock if
    that is set to Unix time, else of this computer's.

    Args:
        path: Either file of the pair, or their name without its ending.
        rate_hz: The sample rate.
        frequency_hz: The radio frequency that lies at 0 Hz.
        channels: The number of inputs, which are interleaved in the file.
        sample_type: "fc32" for complex float32, or "sc16" for pairs of int16.
        start: The time of the first sample, as a datetime or as ISO text.
        description: Text for the metadata.
        overwrite: Whether to replace a recording of that name. Otherwise this one is `name_2`,
            `name_3` and so on. A recording that is being played is never replaced.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        rate_hz: float,
        frequency_hz: float,
        channels: int = RECORDED_CHANNELS.default,
        sample_type: str = SAMPLE_TYPE.default,
        start: str | datetime | None = None,
        description: str = "",
        overwrite: bool = False,
    ) -> None:
        self._make_recorder = partial(
            Recorder,
            path,
            rate_hz=rate_hz,
            frequency_hz=frequency_hz,
            start=as_start(start),
            description=description,
            overwrite=overwrite,
        )
        self._begin()
        inputs = [sample_dtype(sample_type)] * RECORDED_CHANNELS.check(channels)
        super().__init__(
            "Recording Sink",
            inputs=inputs,
            rate_hz=rate_hz,
            tuning=TuningCheck(frequency_hz, rate_hz, may_refuse=False),
            buffer_s=_RECORDER_BUFFER_S,
        )

    @property
    def samples(self) -> int:
        """How many samples of each channel have been written."""
        return self._engine.samples

    @property
    def path(self) -> Path:
        """The metadata file that is written."""
        return self._engine.path

    def _begin(self) -> None:
        self._engine = self._make_recorder()
        self._was_stopped = False

    def _take_stretch(self, stretch: Stretch) -> None:
        # What GNU Radio discarded at a restart can be counted only if the source tags it.
        gap_is_known = stretch.missing or self._starts_with_time
        if self._was_stopped and not gap_is_known:
            self._engine.mark_unknown_gap()
        self._was_stopped = False
        self._engine.add(stretch)

    def _flush(self) -> None:
        if self._was_stopped:
            self._engine.mark_unknown_gap()

    def _pause(self) -> None:
        super()._pause()
        self._was_stopped = True
        self._engine.close()
