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

_SAVE_INTERVAL_S = 1.0
_log = logging.getLogger("widelane")


class Recorder:
    """Keeps a valid pair of files on the disk while it runs, with a timed capture at each gap.

    The date is that of `start`, else of the radio's clock if that is set to Unix time, else of this
    computer's. The fraction of the second is the radio's.

    Where a recording already has the name, this one takes `name_2`, `name_3` and so on, unless
    `overwrite` is set and the old one is no input. `path` is the metadata that it writes.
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
        check_writable(meta if overwrite else meta.with_name(f".{meta.name}"))
        self.path = meta
        self._data: Appender | None = None  # named when the first samples come
        self._metadata = Metadata(rate_hz, frequency_hz, description, "gr-widelane Recording Sink")
        self._start, self._overwrite = start, overwrite
        self._unsaved: int | None = None  # the size of the data before the first unsaved capture
        self._saved_s = -math.inf
        self.samples = 0

    def add(self, stretch: Stretch) -> None:
        frames, metadata = interleaved(as_rows(stretch.rows)), self._metadata
        metadata.check_layout(frames)
        if self._data is None:
            self._data = self._claim_name()
        if self.samples == 0 or stretch.missing or stretch.clock_s is not None:
            metadata.add_capture(self.samples, stretch.missing, self._date(stretch.clock_s))
            self._unsaved = self._data.size if self._unsaved is None else self._unsaved
        if self._unsaved is not None and time.monotonic() > self._saved_s + _SAVE_INTERVAL_S:
            self._save(self._data)
        self._data.write(frames, frames[0].nbytes)
        self.samples += len(frames)

    def mark_unknown_gap(self) -> None:
        """Samples may have been lost since the last were added, and nothing says how many."""
        if self._data is not None:
            _log.warning("%s may lack samples after its first %d", self.path, self.samples)
            self._metadata.add_unknown_gap(self.samples)
            self._unsaved = self._data.size if self._unsaved is None else self._unsaved

    def close(self) -> None:
        """Bring the files up to date. A later add() carries them on."""
        if self._data is None:
            return
        try:
            if self._unsaved is not None:
                self._save(self._data)
        finally:
            self._data.close()

    def _claim_name(self) -> Appender:
        wanted = self.path
        with locked_folder(wanted.parent):
            for number in itertools.count(2):
                if self._is_free(*sigmf_paths(self.path)):
                    break
                self.path = wanted.with_stem(f"{wanted.stem}_{number}")
            data = Appender(sigmf_paths(self.path)[1])
            data.write(b"")  # this takes the name, and old samples do not outlive their metadata
        if self.path != wanted:
            _log.warning("%s exists, so this recording is %s", wanted.stem, self.path)
        return data

    def _is_free(self, meta: Path, data: Path) -> bool:
        if is_input(meta) or is_input(data):
            return False
        return self._overwrite or not (holds_data(meta) or data.is_file())

    def _date(self, clock_s: Fraction | None) -> Fraction | None:
        if clock_s is None:
            return unix_seconds(self._start) if self._start and not self.samples else None
        if self._metadata.clock_offset_s is None:
            date_s = clock_s if is_date(clock_s) else Fraction(time.time())
            date_s = unix_seconds(self._start) if self._start else date_s
            self._metadata.clock_offset_s = round(clock_s - date_s)
        return clock_s - self._metadata.clock_offset_s

    def _save(self, data: Appender) -> None:
        size, self._unsaved = self._unsaved, None
        try:
            with replacing(self.path) as file:
                file.write(self._metadata.dumps())
        except OSError:
            data.cut(size or 0)  # or a gap would pass for none
            raise
        self._saved_s = time.monotonic()
