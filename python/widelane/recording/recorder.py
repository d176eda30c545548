"""Records a running radio as SigMF."""

import itertools
import logging
import math
import os
import time
from datetime import datetime
from fractions import Fraction
from pathlib import Path

from widelane.dsp.rows import as_rows
from widelane.files import Appender, check_writable, holds_data, locked_folder, replacing
from widelane.recording.captures import unix_seconds
from widelane.recording.timeline import Stretch, is_date
from widelane.recording.writer import Metadata, interleaved, sigmf_paths
from widelane.safeguards import is_input

_SAVE_INTERVAL_S = (
    1.0  # a radio that drops many samples must not also rewrite the metadata for each
)
_log = logging.getLogger("widelane")


class Recorder:
    """Keeps a valid pair of files on the disk while it runs, with a timed capture at each gap.

    The date is that of `start`, else of the radio's clock if that is set to Unix time, else of this
    computer's. The fraction of the second is the radio's.

    Args:
        path: Either file of the pair, or their name without its ending.
        rate_hz: The sample rate.
        frequency_hz: The radio frequency that lies at 0 Hz.
        start: The time of the first sample.
        description: Text for the metadata.
        overwrite: Whether to replace a recording of that name, unless it is an input. Otherwise
            this one is `name_2`, `name_3` and so on.

    Attributes:
        path: The metadata file, which has its final name once the first samples have come.
        samples: How many of each channel have been written.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        rate_hz: float,
        frequency_hz: float,
        start: datetime | None = None,
        description: str = "",
        overwrite: bool = False,
    ) -> None:
        meta, _ = sigmf_paths(path)
        # A recording that may take another name needs only a folder that can be written.
        check_writable(meta if overwrite else meta.with_name(f".{meta.name}"))
        self.path = meta
        self._data: Appender | None = None  # named when the first samples come
        self._metadata = Metadata(
            rate_hz=rate_hz,
            frequency_hz=frequency_hz,
            description=description,
            recorder="gr-widelane Recording Sink",
        )
        self._start, self._overwrite = start, overwrite
        # While the metadata on the disk lacks a capture, this is the data that it does describe.
        self._described_bytes: int | None = None
        self._saved_s = -math.inf
        self.samples = 0

    def add(self, stretch: Stretch) -> None:
        """Write the next samples, and start a capture if they do not follow on from the last."""
        frames = interleaved(as_rows(stretch.rows))
        self._metadata.check_layout(frames)
        if self._data is None:
            self._data = self._claim_name()
        if self.samples == 0 or stretch.missing or stretch.clock_s is not None:
            self._metadata.add_capture(self.samples, stretch.missing, self._date(stretch.clock_s))
            self._note_unsaved_capture(self._data)
        may_save_again = time.monotonic() > self._saved_s + _SAVE_INTERVAL_S
        if self._described_bytes is not None and may_save_again:
            self._save(self._data)
        self._data.write(frames, frames[0].nbytes)
        self.samples += len(frames)

    def mark_unknown_gap(self) -> None:
        """Samples may have been lost since the last were added, and nothing says how many."""
        if self._data is not None:
            _log.warning("%s may lack samples after its first %d", self.path, self.samples)
            self._metadata.add_unknown_gap(self.samples)
            self._note_unsaved_capture(self._data)

    def close(self) -> None:
        """Bring the files up to date. A later add() carries them on."""
        if self._data is None:
            return
        try:
            if self._described_bytes is not None:
                self._save(self._data)
        finally:
            self._data.close()

    def _note_unsaved_capture(self, data: Appender) -> None:
        if self._described_bytes is None:
            self._described_bytes = data.size

    def _claim_name(self) -> Appender:
        """Choose a name that is free, and make the data file under it."""
        wanted = self.path
        with locked_folder(wanted.parent):
            for number in itertools.count(2):
                if self._is_free(*sigmf_paths(self.path)):
                    break
                self.path = wanted.with_stem(f"{wanted.stem}_{number}")
            _, data_path = sigmf_paths(self.path)
            data = Appender(data_path)
            data.write(b"")  # this takes the name, and old samples do not outlive their metadata
        if self.path != wanted:
            _log.warning("%s exists, so this recording is %s", wanted.stem, self.path)
        return data

    def _is_free(self, meta: Path, data: Path) -> bool:
        if is_input(meta) or is_input(data):
            return False
        return self._overwrite or not (holds_data(meta) or data.is_file())

    def _date(self, clock_s: Fraction | None) -> Fraction | None:
        """The Unix time for a new capture, or None to let it follow on from the last one's."""
        if clock_s is None:
            return unix_seconds(self._start) if self._start and self.samples == 0 else None
        if self._metadata.clock_offset_s is None:
            if self._start:
                date_s = unix_seconds(self._start)
            elif is_date(clock_s):
                date_s = clock_s
            else:
                date_s = Fraction(time.time())
            self._metadata.clock_offset_s = round(clock_s - date_s)
        return clock_s - self._metadata.clock_offset_s

    def _save(self, data: Appender) -> None:
        """Rewrite the metadata. If that fails, take back the samples that it would misplace."""
        described_bytes, self._described_bytes = self._described_bytes, None
        try:
            with replacing(self.path) as file:
                file.write(self._metadata.dumps())
        except OSError:
            data.cut(described_bytes or 0)
            raise
        self._saved_s = time.monotonic()
