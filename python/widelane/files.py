"""Output files that stay valid whatever ends the run."""

import errno
import fcntl
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from widelane.errors import InputError

STANDARD_OUTPUT = Path("-")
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


def check_room(path: Path, size: int) -> None:
    """Refuse a file of `size` bytes that cannot fit. An old one stays until the new is whole."""
    if check_writable(path).exists() and not path.is_file():
        return
    free = shutil.disk_usage(path.resolve().parent).free
    if size > free:
        raise InputError(
            f"{path} would take {size / 1e9:.4g} GB, and its disk has {free / 1e9:.4g} GB free"
        )


def holds_data(path: Path) -> bool:
    """Whether anything would be lost by replacing it."""
    return path.is_file() and path.stat().st_size > 0


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Makes runs take turns at choosing a name in a folder, or at updating a file there."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems cannot lock a folder
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place and the permissions of `path`, if the body writes to it and
    succeeds."""
    if check_writable(path).exists() and not path.is_file():  # a pipe or a device is not replaced
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    partial = target.with_name(f".widelane-{secrets.token_hex(8)}.partial")
    _partials.add(partial)
    try:
        try:
            file = partial.open("wb")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        with file:
            if target.exists():
                _copy_permissions(target, file)
            yield file
        if holds_data(partial):
            partial.replace(target)
    except OSError as error:
        if error.errno in _FULL and not error.filename:
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
        _partials.discard(partial)


def _copy_permissions(old: Path, new: BinaryIO) -> None:
    """As far as this user and this file system can: only root gives a file away."""
    status = old.stat()
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.fchown(new.fileno(), owner, group)
    with suppress(OSError):
        os.fchmod(new.fileno(), stat.S_IMODE(status.st_mode))


def discard_unfinished() -> None:
    """For a process that must end without unwinding."""
    for partial in list(_partials):
        partial.unlink(missing_ok=True)


class Appender:
    """Adds whole records to a file, unbuffered. On a full disk it ends after a whole record.

    The first write() makes the file, and empties an old one unless `extend` is set. A write() after
    close() carries it on. The `path` - is standard output.
    """

    def __init__(self, path: str | os.PathLike[str], *, extend: bool = False) -> None:
        self.size = 0  # of what was written here
        self._is_standard = Path(path) == STANDARD_OUTPUT
        self.path = Path("standard output") if self._is_standard else check_writable(Path(path))
        self._fd = os.dup(1) if self._is_standard else None
        self._flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        if not extend:
            self._flags |= os.O_TRUNC

    @property
    def would_replace(self) -> bool:
        """Whether the next write() would do away with an old file's content."""
        return not self._is_standard and bool(self._flags & os.O_TRUNC) and holds_data(self.path)

    def write(self, records: Any, record_bytes: int | None = None) -> None:
        """Append one record, or several of `record_bytes` each, from any contiguous buffer."""
        view = memoryview(records)
        data = view.cast("B") if view.nbytes else memoryview(b"")
        start = self.size
        try:
            if self._fd is None:
                self._fd = (
                    os.dup(1) if self._is_standard else os.open(self.path, self._flags, 0o666)
                )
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
