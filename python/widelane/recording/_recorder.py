"""Records a running radio as SigMF."""

import math
import os
import time
from datetime import datetime
from fractions import Fraction

from widelane._files import Appender, check_writable, replacing
from widelane.dsp._rows import as_rows
from widelane.recording._captures import unix_seconds
from widelane.recording._timeline import Stretch, is_date
from widelane.recording._writer import Metadata, interleaved, sigmf_paths

_SAVE_INTERVAL_S = 1.0


class Recorder:
    """Keeps a valid pair of files on the disk while it runs, with a timed capture at each gap.

    The date is that of `start`, else of the radio's clock if that is set to Unix time, else of this
    computer's. The fraction of the second is the radio's.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        rate_hz: float,
        frequency_hz: float,
        start: datetime | None = None,
        description: str = "",
    ) -> None:
        meta, data = sigmf_paths(path)
        self._meta, self._data = check_writable(meta), Appender(data)
        self._metadata = Metadata(rate_hz, frequency_hz, description)
        self._start = start
        self._unsaved: int | None = None  # the size of the data before the first unsaved capture
        self._saved_s = -math.inf
        self.samples = 0

    def add(self, stretch: Stretch) -> None:
        frames, metadata = interleaved(as_rows(stretch.rows)), self._metadata
        metadata.check_layout(frames)
        if self.samples == 0 or stretch.missing or stretch.clock_s is not None:
            metadata.add_capture(self.samples, stretch.missing, self._date(stretch.clock_s))
            self._unsaved = self._data.size if self._unsaved is None else self._unsaved
        if self._unsaved is not None and time.monotonic() > self._saved_s + _SAVE_INTERVAL_S:
            self._data.write(b"")  # old samples must not outlive their metadata
            self._save()
        self._data.write(frames, frames[0].nbytes)
        self.samples += len(frames)

    def close(self) -> None:
        """Bring the files up to date. A later add() carries them on."""
        try:
            if self._unsaved is not None:
                self._save()
        finally:
            self._data.close()

    def _date(self, clock_s: Fraction | None) -> Fraction | None:
        if clock_s is None:
            return unix_seconds(self._start) if self._start and not self.samples else None
        if self._metadata.clock_offset_s is None:
            date_s = clock_s if is_date(clock_s) else Fraction(time.time())
            date_s = unix_seconds(self._start) if self._start else date_s
            self._metadata.clock_offset_s = round(clock_s - date_s)
        return clock_s - self._metadata.clock_offset_s

    def _save(self) -> None:
        size, self._unsaved = self._unsaved, None
        try:
            with replacing(self._meta) as file:
                file.write(self._metadata.dumps())
        except OSError:
            self._data.cut(size or 0)  # or a gap would pass for none
            raise
        self._saved_s = time.monotonic()
