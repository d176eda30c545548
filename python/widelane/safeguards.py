"""What an output may not be written over: an input, a recording, or a file of another kind."""

import os
import stat
import zipfile
from collections.abc import Iterable
from pathlib import Path
from weakref import WeakKeyDictionary

from widelane.errors import InputError
from widelane.files import holds_data

Identity = tuple[int, int] | Path
Name = str | os.PathLike[str]

# The endings of samples, their metadata and RINEX, none of which can be made again.
_PRECIOUS_SUFFIXES = {
    ".sigmf", ".sigmf-meta", ".sigmf-data", ".sigmf-collection", ".sdrx", ".smfx", ".sdriq", ".wav",
    ".raw", ".iq", ".dat", ".bin", ".stream", ".cfile", ".cf32", ".fc32", ".cs16", ".sc16", ".ci16",
    ".cs8", ".ci8", ".cu8", ".mat", ".npy", ".npz", ".cphd", ".rnx",
    ".iqf",
}  # fmt: skip
# How the files that we write begin.
_BEGINNINGS = {
    "NMEA": b"$G",
    "RTCM": b"\xd3",
    "JSON Lines": b'{"event"',
    "a picture": b"\x89PNG",
    "a transport stream": b"\x47",  # the sync byte
    "a pcap file": b"\x4d\x3c\xb2\xa1",  # the magic number for times in nanoseconds
}
_PACKET_BYTES = 188  # of a transport stream
_CHECKED_PACKETS = 4
_STANDARD_INPUT_FD = 0
# The files that each living reader has declared.
_inputs: WeakKeyDictionary[object, set[Identity]] = WeakKeyDictionary()


def identity(file: Name | int) -> Identity | None:
    """A value that is the same for all names, links and descriptors of one file.

    It is None for a device such as /dev/null, which any number of inputs and outputs may share. A
    file that does not exist yet is known by its full path.
    """
    try:
        status = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    except OSError:
        return None if isinstance(file, int) else Path(file).resolve()
    if stat.S_ISCHR(status.st_mode) or stat.S_ISSOCK(status.st_mode):
        return None
    return status.st_dev, status.st_ino


def input_identity(name: Name) -> Identity | None:
    """The identity() of an input, for which - is standard input."""
    return identity(_STANDARD_INPUT_FD if Path(name) == Path("-") else name)


def declare_inputs(reader: object, files: Iterable[Name | None]) -> None:
    """Keep every writer in this process off those files, for as long as `reader` lives.

    Empty names are passed over, and - is standard input.
    """
    identities = [input_identity(file) for file in files if file]
    _inputs.setdefault(reader, set()).update(each for each in identities if each is not None)


def is_input(file: Name | int) -> bool:
    """Whether any reader in this process has declared the file."""
    own = identity(file)
    return any(own in files for files in list(_inputs.values()))


def check_not_input(path: Path) -> None:
    if is_input(path):
        raise InputError(f"cannot write {path}: it is an input")


def check_kind(path: Path, kind: str, input_suffixes: Iterable[str] = ()) -> None:
    """Refuse to write over samples or RINEX, unless the file is really of the output's kind.

    This catches an output's name that is forgotten before a pattern such as *.dat.

    Args:
        path: The output.
        kind: What is to be written: "NMEA", "RTCM", "JSON Lines", "a picture", "a transport
            stream" or "a pcap file".
        input_suffixes: The endings of the inputs, which count as endings of samples too.
    """
    suffixes = (_PRECIOUS_SUFFIXES | {suffix.lower() for suffix in input_suffixes}) - {""}
    if path.suffix.lower() not in suffixes or not holds_data(path):
        return
    with path.open("rb") as file:
        start = file.read(_CHECKED_PACKETS * _PACKET_BYTES)
    is_same_kind = start.startswith(_BEGINNINGS[kind])
    if kind == "a transport stream":  # one byte would prove little, but each packet starts with it
        is_same_kind = set(start[::_PACKET_BYTES]) == set(_BEGINNINGS[kind])
    if not is_same_kind:
        raise InputError(f"{path} holds something other than {kind}: name another output")


def check_holds_no_measurements(path: Path) -> None:
    """Refuse to write an image over a phase history, a scan or a steering table: all are .npz."""
    if path.is_file() and zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                names = set(archive.namelist())
        except zipfile.BadZipFile:
            return
        if not names & {"image.npy", "volume.npy"}:
            raise InputError(f"{path} holds something other than an image: name another output")
