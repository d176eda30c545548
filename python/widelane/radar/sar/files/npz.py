"""Phase histories as .npz files, whose samples are read and written in pieces.

An .npz file is a zip archive with one .npy member for each array. NumPy would load the samples
whole, so their member is handled here.
"""

import math
import struct
import threading
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from widelane.archive import add_arrays
from widelane.errors import InputError
from widelane.radar.common.files import VERSION, check_version, reading
from widelane.radar.common.frequencies import even_steps
from widelane.radar.common.provenance import provenance_from
from widelane.radar.common.values import LARGEST_SAMPLE
from widelane.radar.sar.projection.grid import Grid
from widelane.radar.sar.projection.history import PhaseHistory
from widelane.radar.sar.projection.waveform import (
    WAVEFORM_KEYS,
    SteppedFrequency,
    Waveform,
    describe,
    waveform_from,
)
from widelane.radar.sar.projection.worker import Progress

_MEMBER = "samples.npy"
# Other arrays are never loaded, so a file may hold anything besides.
_OPTIONAL = "tuning", "receivers_m", "times_s", "velocities_mps"  # as PhaseHistory names them
_SMALL_ARRAYS = {"positions_m", "reference_m", "grid_m", "frequencies_hz", "origin", *_OPTIONAL}
_SMALL_ARRAYS |= {"start_s", "collector", "classification", *WAVEFORM_KEYS}
_CHECKED_BYTES, _WRITTEN_SAMPLES = 1 << 20, 1 << 19  # at a time
# A zip member's local header ends with the lengths of the name and the extra field that follow it.
_LOCAL_HEADER = struct.Struct("<26x2H")


class _Samples:
    """The `samples` array of a file, in C or Fortran order, compressed or not."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._file: IO[bytes] | None = None
        self._first_byte = 0  # of the samples in that file
        with zipfile.ZipFile(path) as archive, archive.open(_MEMBER) as member:
            self._entry = archive.getinfo(_MEMBER)
            if np.lib.format.read_magic(member) == (1, 0):
                header = np.lib.format.read_array_header_1_0(member)
            else:
                header = np.lib.format.read_array_header_2_0(member)
            self.shape, self._is_fortran, self.dtype = header
            self._header_bytes = member.tell()
        array_bytes = math.prod(self.shape) * self.dtype.itemsize
        if self._entry.file_size != self._header_bytes + array_bytes:
            raise InputError(f"'samples' is not a whole array of numbers of shape {self.shape}")

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker opens the file for itself."""
        return _reopened, (self._path.resolve(),)

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def _open(self) -> IO[bytes]:
        """zipfile would seek by reading, so what is stored plainly is read from the file itself."""
        if self._entry.compress_type != zipfile.ZIP_STORED:
            self._first_byte = self._header_bytes
            with zipfile.ZipFile(self._path) as archive:
                return archive.open(_MEMBER)
        file = self._path.open("rb")
        file.seek(self._entry.header_offset)
        name_bytes, extra_bytes = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        self._first_byte = file.tell() + name_bytes + extra_bytes + self._header_bytes
        return file

    def _read_into(self, values: np.ndarray, first_item: int) -> None:
        if self._file is None:
            self._file = self._open()
        self._file.seek(self._first_byte + first_item * self.dtype.itemsize)
        if self._file.readinto(values.view(np.uint8)) != values.nbytes:  # type: ignore[attr-defined]
            raise EOFError("the samples end early")

    def __getitem__(self, pulses: slice) -> np.ndarray:
        total, length = self.shape
        first, stop, _ = pulses.indices(total)
        with self._lock, reading(self._path):
            if self._is_fortran:
                columns = np.empty((length, stop - first), self.dtype)
                for sample, column in enumerate(columns):
                    self._read_into(column, sample * total + first)
                return columns.T
            rows = np.empty((stop - first, length), self.dtype)
            self._read_into(rows.reshape(-1), first * length)
            return rows

    def check(self) -> None:
        """Read through zipfile in the file's own order, which also verifies its checksum."""
        order: Any = "F" if self._is_fortran else "C"
        with reading(self._path), zipfile.ZipFile(self._path) as archive:
            member, done = archive.open(_MEMBER), 0
            member.read(self._header_bytes)
            while len(values := np.frombuffer(member.read(_CHECKED_BYTES), self.dtype)):
                is_finite = np.abs(values) < LARGEST_SAMPLE
                if not is_finite.all():
                    pulse = np.unravel_index(done + is_finite.argmin(), self.shape, order)[0]
                    raise InputError(f"pulse {pulse} has a sample that is not finite")
                done += len(values)


def _reopened(path: Path) -> _Samples:
    with reading(path):
        return _Samples(path)


def _waveform(arrays: Mapping[str, Any], length: int) -> Waveform:
    """A file either lists its frequencies, or names a waveform and gives that one's keys."""
    if "frequencies_hz" not in arrays:
        return waveform_from(arrays)
    if arrays["frequencies_hz"].size != length:
        raise InputError(
            f"there are {arrays['frequencies_hz'].size} frequencies, but 'samples' [pulse, sample] "
            f"has {length} samples in a pulse"
        )
    first_hz, step_hz = even_steps(arrays["frequencies_hz"])
    keys = {"waveform": SteppedFrequency.kind, "first_hz": first_hz, "step_hz": step_hz}
    if "nearest_m" in arrays:
        keys["nearest_m"] = arrays["nearest_m"]
    elif np.any(arrays.get("reference_m", 0)):
        return SteppedFrequency.centred(first_hz, step_hz)
    return waveform_from(keys)


def read_npz(path: Path) -> PhaseHistory:
    with np.load(path) as file:
        names = file.files  # NumPy 1 would load an array to answer `name in file`.
        if "version" in names:
            check_version(file["version"])
        for name in ("samples", "positions_m"):
            if name not in names:
                present = ", ".join(names) or "none"
                raise InputError(f"it lacks the array {name!r}; it has {present}")
        arrays = {name: file[name] for name in names if name in _SMALL_ARRAYS}
    samples, grid = _Samples(path), None
    if "grid_m" in arrays:
        if arrays["grid_m"].shape != (2, 3):
            raise InputError("'grid_m' must be a start, stop and step for x and for y")
        grid = Grid(*arrays["grid_m"])
    return PhaseHistory(
        samples,
        arrays["positions_m"],
        _waveform(arrays, length=samples.shape[-1] if samples.shape else 0),
        reference_m=arrays.get("reference_m", 0.0),
        grid=grid,
        provenance=provenance_from(arrays),
        **{name: arrays.get(name) for name in _OPTIONAL},
    )


def write_npz(file: BinaryIO, history: PhaseHistory, progress: Progress) -> None:
    arrays: dict[str, Any] = {
        "version": VERSION,
        "positions_m": history.positions_m,
        "reference_m": history.reference_m,
    }
    for name in _OPTIONAL:
        if (values := getattr(history, name)) is not None:
            arrays[name] = values
    arrays |= history.provenance.as_keys()
    if history.grid:
        arrays["grid_m"] = history.grid.spans
    header = {"descr": "<c8", "fortran_order": False, "shape": (history.pulses, history.length)}
    with zipfile.ZipFile(file, "w") as archive:
        add_arrays(archive, arrays | describe(history.waveform))
        with archive.open(_MEMBER, "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(member, header)
            step = max(_WRITTEN_SAMPLES // history.length, 1)
            for first in range(0, history.pulses, step):
                pulses = history.read(first, first + step)
                member.write(pulses.astype("<c8").tobytes())
                progress(len(pulses) / history.pulses)
