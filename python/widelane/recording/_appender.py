"""Files that grow while a receiver runs."""

import os
import stat
from pathlib import Path
from typing import Any

from widelane._errors import InputError


def check_writable(path: Path) -> Path:
    """For a file that is opened later, so that a wrong name shows at once and destroys nothing."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not os.access(path if path.exists() else path.resolve().parent, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only, or its folder is missing")
    return path


class Appender:
    """Adds whole records to a new file, unbuffered. On a full disk it ends after a whole record.

    The file is made by the first write(), and a write() after close() carries it on.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = check_writable(Path(path))
        self.size = 0
        self._fd: int | None = None
        self._flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_TRUNC

    def write(self, records: Any, record_bytes: int | None = None) -> None:
        """Append one record, or several of `record_bytes` each, from any contiguous buffer."""
        view = memoryview(records)
        left = view.cast("B") if view.nbytes else memoryview(b"")
        done = 0
        try:
            if self._fd is None:
                self._fd = os.open(self.path, self._flags, 0o666)
                self._flags &= ~os.O_TRUNC
            while done < len(left):
                done += os.write(self._fd, left[done:])
        except OSError as error:
            self.cut(self.size + done - done % (record_bytes or len(left) or 1))
            raise OSError(error.errno, error.strerror, str(self.path)) from error
        self.size += done

    def cut(self, size: int) -> None:
        if self._fd is not None and stat.S_ISREG(os.fstat(self._fd).st_mode):
            os.ftruncate(self._fd, size)
        self.size = size

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
        self._fd = None
