"""Finds out what kind of file a path names."""

import os
from pathlib import Path

from widelane.errors import InputError
from widelane.recording.dataset import Dataset
from widelane.recording.kinds.file_meta import detached_pair, is_file_meta, read_file_meta
from widelane.recording.kinds.foreign import HEAD_BYTES, refuse_foreign
from widelane.recording.kinds.heimdall_frames import is_heimdall
from widelane.recording.kinds.ion import ion_holds, is_ion, read_ion
from widelane.recording.kinds.names import described_by_name
from widelane.recording.kinds.sdriq import is_sdriq, read_sdriq
from widelane.recording.kinds.sigmf import is_sigmf, read_sigmf, resolve
from widelane.recording.kinds.wav import is_wav, read_wav


def datasets(
    path: Path, *, carrier_hz: float | None, if_hz: float | None, skip_bytes: int
) -> list[Dataset]:
    """The datasets that a path stands for. A file of no known kind is one raw dataset.

    Args:
        path: The name that the user gave.
        carrier_hz: The wanted carrier, which chooses among the bands of an ION recording.
        if_hz: The user's IF. With it, an ION recording's only band need not hold the carrier.
        skip_bytes: The user's bytes to skip. With any, a header need not be understood.
    """
    try:
        path = resolve(path)
        if path.is_dir():
            raise InputError(f"{path} is a folder")
        if not os.access(path, os.R_OK):
            raise InputError(f"cannot read {path}: permission denied")
        if not path.is_file():  # a named pipe, whose first bytes must be left for the reader
            return read_sigmf(path) if is_sigmf(path) else [Dataset(path)]
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        refuse_foreign(path, head)
        if is_sigmf(path):
            return read_sigmf(path)
        if is_ion(path, head):
            return read_ion(path, carrier_hz, if_hz)
        try:
            return [_recorders_file(path, head, carrier_hz)]
        except InputError:
            if skip_bytes:  # the user passes over the header, so it need not be understood
                return [Dataset(path)]
            raise
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from error


def are_frames(paths: list[Path]) -> bool:
    """Whether the files hold a KrakenSDR's frames. Those that cannot be read are reported later."""
    kinds = set()
    for path in paths:
        if not (path.is_file() and os.access(path, os.R_OK)):
            kinds.add(False)
            continue
        with path.open("rb") as file:
            kinds.add(is_heimdall(file.read(HEAD_BYTES)))
    if len(kinds) > 1:
        raise InputError("some of the inputs hold a KrakenSDR's frames, and others do not")
    return True in kinds


def holds(path: Path, carrier_hz: float) -> bool:
    """Whether a file's metadata say that its band holds a carrier. Faults are told later."""
    try:
        path = resolve(path)
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if is_ion(path, head):
            return ion_holds(path, carrier_hz)
        found = read_sigmf(path) if is_sigmf(path) else [_recorders_file(path, head, carrier_hz)]
    except (InputError, OSError):
        return False
    return all(
        each.frequency_hz
        and each.rate_hz
        and abs(carrier_hz - each.frequency_hz) <= each.rate_hz / 2
        for each in found
    )


def _recorders_file(path: Path, head: bytes, carrier_hz: float | None) -> Dataset:
    """The dataset of a file that an SDR program wrote, by its header or else by its name."""
    if is_wav(head):
        with path.open("rb") as file:
            return read_wav(path, file, path.stat().st_size, carrier_hz)
    if is_sdriq(head) or path.suffix.lower() == ".sdriq":
        return read_sdriq(path, head, path.stat().st_size)
    if pair := detached_pair(path):
        return read_file_meta(*pair)
    if is_file_meta(head):
        return read_file_meta(path, path)
    return described_by_name(path)
