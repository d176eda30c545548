"""A log in a pipe or a serial port."""

import errno
import logging
import os
import select
from pathlib import Path

from widelane.files import STANDARD_OUTPUT, STANDARD_OUTPUT_FD, check_writable
from widelane.logs import serial_port

_MOST_WAITING_BYTES = 1 << 20  # half an hour of NMEA
_LAST_WAIT_S = 0.3  # for a reader that has stopped reading, at the end of a run
_READER_IS_GONE = errno.ENXIO, errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.ENODEV, errno.ENOENT
_log = logging.getLogger("widelane")


class PipeLog:
    """A pipe or a serial port, whose reader may come late, stall or leave without holding us up.

    Records are dropped while there is no reader, and while too many are waiting for a slow one. For
    a serial port that is a second's worth, so that one which is too slow sends nothing stale.
    """

    def __init__(self, path: Path, baud: int) -> None:
        self._path, self._baud = path, baud
        self._name = "standard output" if path == STANDARD_OUTPUT else str(check_writable(path))
        self._most_waiting, self._too_slow = _MOST_WAITING_BYTES, "is not being read"
        self._fd = self._open() if path == STANDARD_OUTPUT else None
        self._waiting = bytearray()
        self._has_warned = False

    def write(self, records: bytes) -> None:
        """Send whole records, or keep them for later, without ever waiting."""
        if self._waiting:
            self._send(wait_s=0)
        if len(self._waiting) < self._most_waiting:
            self._waiting += records
        else:
            self._warn(self._too_slow)
        self._send(wait_s=0)

    def write_filler(self, records: bytes) -> None:
        """A reader wants these as promptly as any others."""
        self.write(records)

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
            descriptor = os.dup(STANDARD_OUTPUT_FD)
        else:
            descriptor = os.open(self._path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
        if serial_port.is_serial_port(descriptor):
            self._most_waiting = max(serial_port.set_up(descriptor, self._baud), 1)
            self._too_slow = "needs a higher baud rate"
        return descriptor

    def _next_piece(self) -> bytearray:
        """As many whole lines as fit in PIPE_BUF, which a pipe with any room takes at once.

        If all fits it is not cut, as a serial port would then keep the rest until the next epoch.
        """
        last_line_end = self._waiting.rfind(b"\n", 0, select.PIPE_BUF)
        if last_line_end < 0 or len(self._waiting) <= select.PIPE_BUF:
            return self._waiting[: select.PIPE_BUF]
        return self._waiting[: last_line_end + 1]

    def _disconnect(self) -> None:
        self._waiting.clear()
        if self._fd is not None:
            os.close(self._fd)
        self._fd = None

    def _warn(self, problem: str) -> None:
        if not self._has_warned:
            _log.warning("%s %s; its records are dropped until that changes", self._name, problem)
        self._has_warned = True


def _has_room(descriptor: int, wait_s: float) -> bool:
    _, writable, _ = select.select([], [descriptor], [], wait_s)
    return bool(writable)
