"""Lines that are written as they come, such as NMEA, to a file or to another program."""

import errno
import logging
import os
import select
import stat
from collections import deque
from pathlib import Path

from widelane.files import (
    STANDARD_OUTPUT,
    STANDARD_OUTPUT_FD,
    Appender,
    check_writable,
    holds_data,
    is_pipe_or_device,
)
from widelane.safeguards import check_kind, check_not_input

_MOST_WAITING_BYTES = 1 << 20  # half an hour of NMEA
_MOST_HELD = 10_000  # fillers, beyond which the oldest are dropped
_LAST_WAIT_S = 0.3  # for a reader that has stopped reading, at the end of a run
_READER_IS_GONE = errno.ENXIO, errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.ENODEV, errno.ENOENT
_log = logging.getLogger("widelane")


class FileLog:
    """A log in a plain file. An old file is left alone until the first line comes.

    Args:
        path: The file, or - for a standard output that is redirected to one.
        kind: What the lines are, as check_kind() names it.
        overwrite: Whether to replace an old file. Otherwise it is added to.
    """

    def __init__(self, path: Path, kind: str, *, overwrite: bool) -> None:
        self._path, self._overwrite = path, overwrite
        self._file = Appender(path, extend=not overwrite)
        self._held: deque[bytes] = deque(maxlen=_MOST_HELD)
        self._is_named = path != STANDARD_OUTPUT
        if self._is_named:
            check_kind(path, kind)

    def write(self, lines: bytes) -> None:
        """Add whole lines."""
        lines = b"".join([*self._held, lines])
        self._held.clear()
        is_first_write = self._file.size == 0
        if self._is_named and is_first_write:
            check_not_input(self._path)
            if holds_data(self._path) and not self._overwrite:
                _log.warning("adding to %s, which an earlier run wrote", self._path)
                lines = self._missing_line_end() + lines
        self._file.write(lines)

    def write_filler(self, lines: bytes) -> None:
        """Add lines that are no result. A file gets them once a result follows, or at the end."""
        if self._file.size == 0 and self._is_named:
            self._held.append(lines)
        else:
            self.write(lines)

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


class PipeLog:
    """A pipe or a serial port, whose reader may come late, stall or leave without holding us up.

    Lines are dropped while there is no reader, and while too many are waiting for a slow one.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._name = "standard output" if path == STANDARD_OUTPUT else str(check_writable(path))
        self._fd = os.dup(STANDARD_OUTPUT_FD) if path == STANDARD_OUTPUT else None
        self._waiting = bytearray()
        self._has_warned = False

    def write(self, lines: bytes) -> None:
        """Send whole lines, or keep them for later, without ever waiting."""
        if len(self._waiting) < _MOST_WAITING_BYTES:
            self._waiting += lines
        else:
            self._warn("is not being read")
        self._send(wait_s=0)

    def write_filler(self, lines: bytes) -> None:
        """A reader wants these as promptly as any others."""
        self.write(lines)

    def finish(self) -> None:
        """Opening the pipe lets a reader that still waits for the first line see the end."""
        self._send(wait_s=0)

    def close(self) -> None:
        """Give the reader a moment to take what is waiting. A later write() opens it again."""
        if self._waiting:
            self._send(_LAST_WAIT_S)
        if self._waiting:
            self._warn("is not being read")
        self._disconnect()

    def _send(self, wait_s: float) -> None:
        try:
            if self._fd is None:
                self._fd = self._open()
            while self._waiting and _has_room(self._fd, wait_s):
                sent = os.write(self._fd, self._next_piece())
                del self._waiting[:sent]
        except BlockingIOError:
            pass  # a serial port may have room for less than a piece
        except OSError as error:
            if error.errno not in _READER_IS_GONE:
                raise OSError(error.errno, error.strerror, self._name) from error
            if self._waiting:
                self._warn("has no reader")
            self._disconnect()

    def _open(self) -> int:
        if self._path == STANDARD_OUTPUT:
            return os.dup(STANDARD_OUTPUT_FD)
        return os.open(self._path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)

    def _next_piece(self) -> bytearray:
        """The whole lines that fit in PIPE_BUF, which a pipe with any room takes at once."""
        last_line_end = self._waiting.rfind(b"\n", 0, select.PIPE_BUF)
        if last_line_end < 0:
            return self._waiting[: select.PIPE_BUF]
        return self._waiting[: last_line_end + 1]

    def _disconnect(self) -> None:
        self._waiting.clear()
        if self._fd is not None:
            os.close(self._fd)
        self._fd = None

    def _warn(self, problem: str) -> None:
        if not self._has_warned:
            _log.warning("%s %s; its lines are dropped until that changes", self._name, problem)
        self._has_warned = True


def _has_room(descriptor: int, wait_s: float) -> bool:
    _, writable, _ = select.select([], [descriptor], [], wait_s)
    return bool(writable)


LineLog = FileLog | PipeLog


def open_log(path: str | os.PathLike[str], kind: str, *, overwrite: bool) -> LineLog:
    """A log of NMEA or JSON Lines in a file, a pipe, a device or, for -, standard output."""
    path = Path(path)
    if path == STANDARD_OUTPUT:
        is_file = stat.S_ISREG(os.fstat(STANDARD_OUTPUT_FD).st_mode)
    else:
        is_file = not is_pipe_or_device(path)
    return FileLog(path, kind, overwrite=overwrite) if is_file else PipeLog(path)
