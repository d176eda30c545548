"""Recording Source and Recording Sink."""

import os
import time
from collections import deque
from datetime import datetime
from fractions import Fraction
from functools import partial
from pathlib import Path

from gnuradio.widelane.base.control import WORK_DONE
from gnuradio.widelane.base.parameters import as_start, sample_limit
from gnuradio.widelane.base.source import SampleSource
from gnuradio.widelane.base.timed_block import TimedBlock

from widelane import InputError
from widelane.dsp.rows import Rows, cut, sample_dtype
from widelane.errors import check_count
from widelane.recording import Reader, Recording, open_recording
from widelane.recording.describe import MAX_CHANNELS, Paths
from widelane.recording.recorder import Recorder
from widelane.recording.timeline import Stretch
from widelane.safeguards import declare_inputs

_RECORDER_BUFFER_S = 0.25  # twice this rides out a disk's pauses


class recording_source(SampleSource):
    """Plays a recording at baseband, one port for each channel, for `duration_s` or to its end.

    The settings are those of open_recording(), or `paths` is its result. `outputs`, if given, must
    be the number of channels. `samples` counts what has been played. The first sample and each
    after a gap get an `rx_time` tag, if the recording gives its time or has gaps.
    """

    def __init__(
        self,
        paths: Paths | Recording,
        *,
        outputs: int | None = None,
        sample_type: str = "fc32",
        sample_format: str | None = None,
        rate_hz: float | None = None,
        channels: int | None = None,
        if_hz: float | None = None,
        carrier_hz: float | None = None,
        conjugate: bool = False,
        skip_bytes: int = 0,
        duration_s: float = 0.0,
    ) -> None:
        if not isinstance(paths, Recording):
            paths = open_recording(
                paths,
                sample_format=sample_format or None,
                rate_hz=rate_hz,
                channels=channels,
                if_hz=if_hz,
                carrier_hz=carrier_hz,
                conjugate=conjugate,
                skip_bytes=skip_bytes,
            )
        self.recording = paths
        if outputs not in (None, paths.channels):
            raise InputError(f"the recording has {paths.channels} channels, not {outputs}")
        self._sample_type = sample_type
        self._limit = sample_limit(duration_s, paths.rate_hz)
        self._reader: Reader | None = None
        self.first_read_s = time.perf_counter()
        self._times: deque[tuple[int, Fraction]] = deque()
        self.samples = 0
        super().__init__(
            "Recording Source", sample_dtype(sample_type), paths.channels, paths.rate_hz
        )
        declare_inputs(self, paths.files)

    def _play(self, rows: Rows) -> tuple[int, dict[int, Fraction]]:
        if self._reader is None:
            self._reader = Reader(self.recording, sample_type=self._sample_type)
            self.first_read_s = time.perf_counter()
            self._times = self._tag_times()
            self.samples = 0
        count = 0
        if self.samples < self._limit:
            count = self._reader.read_into(cut(rows, 0, self._limit - self.samples))
        times = {}
        while self._times and self._times[0][0] < self.samples + count:
            sample, clock_s = self._times.popleft()
            times[sample - self.samples] = clock_s
        self.samples += count
        has_ended = not count and (self._reader.ended or self.samples == self._limit)
        return (WORK_DONE if has_ended else count), times

    def _tag_times(self) -> deque[tuple[int, Fraction]]:
        recording = self.recording
        times: deque[tuple[int, Fraction]] = deque()
        if recording.clock_s is not None or recording.gaps:
            lost, rate_hz = 0, Fraction(recording.rate_hz)
            for sample, missing in ((0, 0), *recording.gaps):
                lost += missing
                times.append((sample, (recording.clock_s or 0) + (sample + lost) / rate_hz))
        return times

    def _close(self) -> None:
        super()._close()
        if self._reader:
            self._reader.close()
        self._reader = None


class recording_sink(TimedBlock):
    """Writes its inputs as one SigMF pair, and starts a timed capture at each gap in `rx_time`.

    The settings are a Recorder's. `samples` counts what has been written, and `path` is where.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        rate_hz: float,
        frequency_hz: float,
        channels: int = 1,
        sample_type: str = "fc32",
        start: str | datetime | None = None,
        description: str = "",
        overwrite: bool = False,
    ) -> None:
        self._make = partial(
            Recorder,
            path,
            rate_hz=rate_hz,
            frequency_hz=frequency_hz,
            start=as_start(start),
            description=description,
            overwrite=overwrite,
        )
        self._begin()
        inputs = [sample_dtype(sample_type)] * check_count("channels", channels, 1, MAX_CHANNELS)
        super().__init__(
            "Recording Sink", inputs=inputs, rate_hz=rate_hz, buffer_s=_RECORDER_BUFFER_S
        )

    @property
    def samples(self) -> int:
        return self._engine.samples

    @property
    def path(self) -> Path:
        return self._engine.path

    def _begin(self) -> None:
        self._engine = self._make()
        self._was_stopped = False

    def _take_stretch(self, stretch: Stretch) -> None:
        # What GNU Radio discarded at a restart can be counted only if the source tags it.
        if self._was_stopped and not (stretch.missing or self._starts_with_time):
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
