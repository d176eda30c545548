"""Lines that are written as they come, such as NMEA, to a file or to another program."""

import errno
import logging
import os
import select
import stat
from pathlib import Path

from widelane.files import STANDARD_OUTPUT, Appender, check_writable, holds_data
from widelane.safeguards import check_kind, check_not_input

_MOST_WAITING_BYTES = 1 << 20  # half an hour of NMEA
_LAST_WAIT_S = 0.3  # for a reader that has stopped reading, at the end of a run
_READER_IS_GONE = errno.ENXIO, errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.ENODEV, errno.ENOENT
_log = logging.getLogger("widelane")


class FileLog:
    """An old file is left alone until the first line comes. It is then added to, or with
    `overwrite` replaced."""

    def __init__(self, path: Path, kind: str, *, overwrite: bool) -> None:
        self._path, self._overwrite = path, overwrite
        self._file = Appender(path, extend=not overwrite)
        self._is_named = path != STANDARD_OUTPUT
        if self._is_named:
            check_kind(path, kind)

    def write(self, lines: bytes) -> None:
        if self._is_named and not self._file.size:
            check_not_input(self._path)
            if holds_data(self._path) and not self._overwrite:
                _log.warning("adding to %s, which an earlier run wrote", self._path)
                lines = self._missing_line_end() + lines
        self._file.write(lines)

    def finish(self) -> None:
        """A run without a line leaves an empty file, but only where there was none."""
        if not self._file.would_replace:
            self._file.write(b"")

    def close(self) -> None:
        self._file.close()

    def _missing_line_end(self) -> bytes:
        """A power cut may have ended the last run in the middle of a line."""
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return b"" if file.read(1) == b"\n" else b"\r\n"


class PipeLog:
    """A pipe or a serial port, whose reader may come late, stall or leave without holding us up.

    Lines are dropped while there is no reader, and while too many are waiting for a slow one.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._name = "standard output" if path == STANDARD_OUTPUT else str(check_writable(path))
        self._fd = os.dup(1) if path == STANDARD_OUTPUT else None
        self._waiting = bytearray()
        self._has_warned = False

    def write(self, lines: bytes) -> None:
        if len(self._waiting) < _MOST_WAITING_BYTES:
            self._waiting += lines
        else:
            self._warn("is not being read")
        self._send(0)

    def finish(self) -> None:
        """Opening the pipe lets a reader that still waits for the first line see the end."""
        self._send(0)

    def close(self) -> None:
        """A later write() opens it again."""
        if self._waiting:
            self._send(_LAST_WAIT_S)
        if self._waiting:
            self._warn("is not being read")
        self._disconnect()

    def _send(self, wait_s: float) -> None:
        try:
            if self._fd is None and self._path == STANDARD_OUTPUT:
                self._fd = os.dup(1)
            elif self._fd is None:
                self._fd = os.open(self._path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
            while self._waiting and select.select([], [self._fd], [], wait_s)[1]:
                # A pipe that has room takes this much at once, so its reader gets whole lines.
                end = self._waiting.rfind(b"\n", 0, select.PIPE_BUF) + 1 or select.PIPE_BUF
                del self._waiting[: os.write(self._fd, self._waiting[:end])]
        except BlockingIOError:
            pass  # a serial port may have less room
        except OSError as error:
            if error.errno not in _READER_IS_GONE:
                raise OSError(error.errno, error.strerror, self._name) from error
            if self._waiting:
                self._warn("has no reader")
            self._disconnect()

    def _disconnect(self) -> None:
        self._waiting.clear()
        if self._fd is not None:
            os.close(self._fd)
        self._fd = None

    def _warn(self, problem: str) -> None:
        if not self._has_warned:
            _log.warning("%s %s; its lines are dropped until that changes", self._name, problem)
        self._has_warned = True


LineLog = FileLog | PipeLog


def open_log(path: str | os.PathLike[str], kind: str, *, overwrite: bool) -> LineLog:
    """A log of NMEA or JSON Lines in a file, a pipe, a device or, for -, standard output."""
    path = Path(path)
    if path == STANDARD_OUTPUT:
        is_file = stat.S_ISREG(os.fstat(1).st_mode)
    else:
        is_file = path.is_file() or not path.exists()
    return FileLog(path, kind, overwrite=overwrite) if is_file else PipeLog(path)
