"""A log in a plain file."""

import logging
import os
from collections import deque
from pathlib import Path

from widelane.files import STANDARD_OUTPUT, Appender, holds_data
from widelane.safeguards import check_kind, check_not_input

_MOST_HELD = 10_000  # fillers, beyond which the oldest are dropped
_log = logging.getLogger("widelane")


class FileLog:
    """A log in a plain file. An old file is left alone until the first record comes.

    Args:
        path: The file, or - for a standard output that is redirected to one.
        kind: What the records are, as check_kind() names it.
        overwrite: Whether to replace an old file. Otherwise it is added to.
    """

    def __init__(self, path: Path, kind: str, *, overwrite: bool) -> None:
        self._path, self._overwrite = path, overwrite
        self._file = Appender(path, extend=not overwrite)
        self._held: deque[bytes] = deque(maxlen=_MOST_HELD)
        self._is_text = kind != "RTCM"
        self._is_named = path != STANDARD_OUTPUT
        if self._is_named:
            check_kind(path, kind)

    def write(self, records: bytes) -> None:
        """Add whole records."""
        records = b"".join([*self._held, records])
        self._held.clear()
        is_first_write = self._file.size == 0
        if self._is_named and is_first_write:
            check_not_input(self._path)
            if holds_data(self._path) and not self._overwrite:
                _log.warning("adding to %s, which an earlier run wrote", self._path)
                if self._is_text:
                    records = self._missing_line_end() + records
        self._file.write(records)

    def write_filler(self, records: bytes) -> None:
        """Add records that are no result. A file gets them once a result follows, or at the end."""
        if self._file.size == 0 and self._is_named:
            self._held.append(records)
        else:
            self.write(records)

    def finish(self) -> None:
        """A run without a result leaves a file of its fillers, but only where there was none."""
        if self._held and not holds_data(self._path):
            self.write(b"")
        elif not self._file.would_replace:
            self._file.write(b"")

    def close(self) -> None:
        self._file.close()

    def _missing_line_end(self) -> bytes:
        """A power cut may have ended the last run in the middle of a line."""
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return b"" if file.read(1) == b"\n" else b"\r\n"
