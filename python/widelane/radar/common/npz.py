"""Phase histories as .npz files, whose samples are read and written in pieces."""

import math
import struct
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, BinaryIO

import numpy as np

from widelane.archive import add_arrays
from widelane.errors import InputError
from widelane.radar.common.grid import Grid
from widelane.radar.common.history import LARGEST_SAMPLE, PhaseHistory
from widelane.radar.common.waveform import SteppedFrequency, describe, even_steps, waveform_from

VERSION = 1
_MEMBER = "samples.npy"
_PIECE_BYTES = 1 << 20
# What NumPy, SciPy and zipfile raise for a damaged file.
_DAMAGE = (
    ValueError,
    EOFError,
    OverflowError,
    RuntimeError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Names the file in whatever goes wrong."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from error


def check_version(version: Any) -> None:
    if np.ravel(version).tolist() != [VERSION]:
        raise InputError(f"its version is {version}, and this release reads {VERSION}")


class _Samples:
    """The `samples` array of a file, in either order, compressed or not."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._file: IO[bytes] | None = None
        with zipfile.ZipFile(path) as archive, archive.open(_MEMBER) as member:
            self._entry = archive.getinfo(_MEMBER)
            npy = np.lib.format
            is_first = npy.read_magic(member) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            self.shape, self._by_column, self.dtype = read_header(member)
            self._header = member.tell()
        if self._entry.file_size != self._header + math.prod(self.shape) * self.dtype.itemsize:
            raise InputError(f"'samples' is not a whole array of numbers of shape {self.shape}")

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (self._path.resolve(),)

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def _open(self) -> IO[bytes]:
        """zipfile would seek by reading, so what is stored plainly is read from the file itself."""
        self._start = self._header
        if self._entry.compress_type != zipfile.ZIP_STORED:
            with zipfile.ZipFile(self._path) as archive:
                return archive.open(_MEMBER)
        file = self._path.open("rb")
        file.seek(self._entry.header_offset)
        self._start += self._entry.header_offset + 30 + sum(struct.unpack("<26x2H", file.read(30)))
        return file

    def __getitem__(self, pulses: slice) -> np.ndarray:
        first, stop, _ = pulses.indices(self.shape[0])
        count, length = stop - first, self.shape[1]
        with self._lock, reading(self._path):
            file = self._file = self._file or self._open()
            out = np.empty((length, count) if self._by_column else (1, count * length), self.dtype)
            for row, values in enumerate(out):
                item = row * self.shape[0] + first if self._by_column else first * length
                file.seek(self._start + item * self.dtype.itemsize)
                if file.readinto(values.view(np.uint8)) != values.nbytes:  # type: ignore[attr-defined]
                    raise EOFError("the samples end early")
        return out.T if self._by_column else out.reshape(count, length)

    def check(self) -> None:
        """In the file's own order, which also verifies its checksum."""
        with reading(self._path), zipfile.ZipFile(self._path) as archive:
            member, done = archive.open(_MEMBER), 0
            member.read(self._header)
            while len(values := np.frombuffer(member.read(_PIECE_BYTES), self.dtype)):
                good = np.abs(values) < LARGEST_SAMPLE
                if not good.all():
                    order: Any = "F" if self._by_column else "C"
                    pulse = np.unravel_index(done + good.argmin(), self.shape, order)[0]
                    raise InputError(f"pulse {pulse} has a sample that is not finite")
                done += len(values)


def _reopened(path: Path) -> _Samples:
    with reading(path):
        return _Samples(path)


def _waveform(values: Mapping[str, Any], length: int) -> Any:
    if "frequencies_hz" not in values:
        return waveform_from(values)
    if values["frequencies_hz"].size != length:
        raise InputError(
            f"there are {values['frequencies_hz'].size} frequencies, but 'samples' [pulse, sample] "
            f"has {length} samples in a pulse"
        )
    first_hz, step_hz = even_steps(values["frequencies_hz"])
    given = {"waveform": "stepped", "first_hz": first_hz, "step_hz": step_hz}
    if np.any(values.get("reference_m", 0)):
        given |= describe(SteppedFrequency.centred(first_hz, step_hz))
    return waveform_from(given | {key: values[key] for key in values if key == "nearest_m"})


def read_npz(path: Path) -> PhaseHistory:
    with np.load(path) as file:
        if "version" in file.files:
            check_version(file["version"])
        for key in ("samples", "positions_m"):
            if key not in file.files:  # NumPy 1 would load the array to answer `in file`
                raise InputError(f"it lacks the array {key!r}; it has {', '.join(file) or 'none'}")
        wanted = "positions_m reference_m tuning grid_m frequencies_hz waveform first_hz step_hz "
        wanted += "slope_hz_per_s rate_hz carrier_hz bandwidth_hz step_m nearest_m replica"
        values = {key: file[key] for key in wanted.split() if key in file.files}
    samples, grid = _Samples(path), None
    if "grid_m" in values:
        if values["grid_m"].shape != (2, 3):
            raise InputError("'grid_m' must be a start, stop and step for x and for y")
        grid = Grid(*values["grid_m"])
    return PhaseHistory(
        samples,
        values["positions_m"],
        _waveform(values, samples.shape[-1] if samples.shape else 0),
        reference_m=values.get("reference_m", 0.0),
        tuning=values.get("tuning"),
        grid=grid,
    )


def write_npz(file: BinaryIO, history: PhaseHistory, progress: Callable[[float], None]) -> None:
    values = {
        "version": VERSION,
        "positions_m": history.positions_m,
        "reference_m": history.reference_m,
        "tuning": history.tuning,
        "grid_m": history.grid and history.grid.spans,
        **describe(history.waveform),
    }
    header = {"descr": "<c8", "fortran_order": False, "shape": (history.pulses, history.length)}
    with zipfile.ZipFile(file, "w") as archive:
        add_arrays(archive, {key: value for key, value in values.items() if value is not None})
        with archive.open(_MEMBER, "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(member, header)
            step = max(_PIECE_BYTES // (2 * history.length), 1)
            for first in range(0, history.pulses, step):
                pulses = history.read(first, first + step)
                member.write(pulses.astype("<c8").tobytes())
                progress(len(pulses) / history.pulses)
