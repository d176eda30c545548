"""Output files that stay valid whatever ends the run."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from widelane._errors import InputError

_FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_partials: set[Path] = set()


def check_writable(path: Path) -> Path:
    """For a file that is opened later, so that a wrong name shows at once and destroys nothing."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    folder = path.resolve().parent
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    if not (path.exists() or (folder.is_dir() and os.access(folder, os.W_OK))):
        raise InputError(f"cannot write {path}: its folder is missing or read-only")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the body succeeds."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():  # a pipe or a device is written, not replaced
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        file = partial.open("wb")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    _partials.add(partial)
    try:
        with file:
            yield file
        partial.replace(target)
    except OSError as error:
        if error.errno in _FULL and not error.filename:
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
        _partials.discard(partial)


def discard_unfinished() -> None:
    """For a process that must end without unwinding."""
    for partial in list(_partials):
        partial.unlink(missing_ok=True)


class Appender:
    """Adds whole records to a new file, unbuffered. On a full disk it ends after a whole record.

    The file is made by the first write(), and a write() after close() carries it on. With no `path`
    it is standard output.
    """

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.path = Path("standard output") if path is None else check_writable(Path(path))
        self.size = 0
        self._fd = os.dup(1) if path is None else None
        self._flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_TRUNC

    def write(self, records: Any, record_bytes: int | None = None) -> None:
        """Append one record, or several of `record_bytes` each, from any contiguous buffer."""
        view = memoryview(records)
        data = view.cast("B") if view.nbytes else memoryview(b"")
        start = self.size
        try:
            if self._fd is None:
                self._fd = os.open(self.path, self._flags, 0o666)
                self._flags &= ~os.O_TRUNC
            while self.size - start < len(data):
                self.size += os.write(self._fd, data[self.size - start :])
        except OSError as error:
            self.cut(self.size - (self.size - start) % (record_bytes or len(data) or 1))
            raise OSError(error.errno, error.strerror, str(self.path)) from error

    def cut(self, size: int) -> None:
        """Take back all but the first `size` bytes written."""
        if self._fd is not None and stat.S_ISREG((status := os.fstat(self._fd)).st_mode):
            os.ftruncate(self._fd, max(status.st_size - (self.size - size), 0))
        self.size = size

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
        self._fd = None
