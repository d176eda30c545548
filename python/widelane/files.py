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
STANDARD_OUTPUT_FD = 1
_DISK_FULL_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_UNCHANGED = -1  # as an owner or a group for fchown()
_NEW_FILE_MODE = 0o666  # less the user's umask, as for open()
_partials: set[Path] = set()  # the temporary files that replacing() is writing


def check_writable(path: Path) -> Path:
    """Return `path`, or raise InputError if it could not be written.

    Nothing is opened, so a wrong name shows before any work is done and destroys nothing.
    """
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    folder = path.resolve().parent
    if path.exists():
        if not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
    elif not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"cannot write {path}: its folder is missing or read-only")
    return path


def check_room(path: Path, size: int) -> None:
    """Refuse a file of `size` bytes that cannot fit. An old one stays until the new is whole."""
    check_writable(path)
    if is_pipe_or_device(path):
        return
    free = shutil.disk_usage(path.resolve().parent).free
    if size > free:
        raise InputError(
            f"{path} would take {size / 1e9:.4g} GB, and its disk has {free / 1e9:.4g} GB free"
        )


def is_pipe_or_device(path: Path) -> bool:
    """Whether the path exists, and is no plain file."""
    return path.exists() and not path.is_file()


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
    """A temporary file that takes the place and the permissions of `path` at the end.

    If the body fails or writes nothing, an old file stays as it was. A pipe or a device cannot be
    replaced, and is written directly.
    """
    check_writable(path)
    if is_pipe_or_device(path):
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
        if error.errno in _DISK_FULL_ERRORS and not error.filename:  # write() names no file
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
        _partials.discard(partial)


def _copy_permissions(old: Path, new: BinaryIO) -> None:
    """Copy the group, the owner and the mode, as far as this user and this file system allow.

    The group and the owner are tried apart, since only root may give a file away.
    """
    status = old.stat()
    for owner, group in ((_UNCHANGED, status.st_gid), (status.st_uid, _UNCHANGED)):
        with suppress(OSError):
            os.fchown(new.fileno(), owner, group)
    with suppress(OSError):
        os.fchmod(new.fileno(), stat.S_IMODE(status.st_mode))


def discard_unfinished() -> None:
    """Delete the temporary files of replacing(), for a process that must exit at once."""
    for partial in list(_partials):
        partial.unlink(missing_ok=True)


class Appender:
    """Adds whole records to a file, unbuffered. On a full disk it ends after a whole record.

    The first write() makes the file. A write() after close() carries it on.

    Args:
        path: The file, or - for standard output.
        extend: Whether to add to an old file. Otherwise the first write() empties it.

    Attributes:
        path: The name to use in messages.
        size: The bytes that this object has written.
    """

    def __init__(self, path: str | os.PathLike[str], *, extend: bool = False) -> None:
        self.size = 0
        self._is_standard = Path(path) == STANDARD_OUTPUT
        self.path = Path("standard output") if self._is_standard else check_writable(Path(path))
        self._must_truncate = not (extend or self._is_standard)
        # Standard output is taken now, because a command redirects it while its flowgraph runs.
        self._fd = self._open() if self._is_standard else None

    @property
    def would_replace(self) -> bool:
        """Whether the next write() would do away with an old file's content."""
        return self._must_truncate and holds_data(self.path)

    def write(self, records: Any, record_bytes: int | None = None) -> None:
        """Append one record, or several of `record_bytes` each, from any contiguous buffer."""
        view = memoryview(records)
        data = view.cast("B") if view.nbytes else memoryview(b"")  # an empty view cannot be cast
        written = 0
        try:
            if self._fd is None:
                self._fd = self._open()
            while written < len(data):
                count = os.write(self._fd, data[written:])
                written += count
                self.size += count
        except OSError as error:
            torn_bytes = written % record_bytes if record_bytes else written
            self.cut(self.size - torn_bytes)
            raise OSError(error.errno, error.strerror, str(self.path)) from error

    def cut(self, size: int) -> None:
        """Take back all but the first `size` bytes written. A pipe's are gone for good."""
        if self._fd is not None:
            status = os.fstat(self._fd)
            if stat.S_ISREG(status.st_mode):
                surplus = self.size - size
                os.ftruncate(self._fd, max(status.st_size - surplus, 0))
        self.size = size

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
        self._fd = None

    def _open(self) -> int:
        if self._is_standard:
            return os.dup(STANDARD_OUTPUT_FD)
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        if self._must_truncate:
            flags |= os.O_TRUNC
        descriptor = os.open(self.path, flags, _NEW_FILE_MODE)
        self._must_truncate = False
        return descriptor
