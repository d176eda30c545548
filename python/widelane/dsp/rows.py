"""Multi-channel samples as engines take them: one contiguous row for each channel.

A row is complex64 of shape (n,), which is `fc32`, or int16 of shape (n, 2), which is `sc16`.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from widelane.errors import InputError
from widelane.settings.common import SAMPLE_TYPE

Streams = np.ndarray | Sequence[np.ndarray]
Rows = list[np.ndarray]
SAMPLE_TYPES = {"fc32": np.dtype(np.complex64), "sc16": np.dtype((np.int16, 2))}
SC16_FULL_SCALE = 32768
_LARGEST_SAMPLE = 1e12  # kLargestSample in portable.h; this size or more counts as damage


def sample_dtype(sample_type: str) -> np.dtype:
    """The type of one item of a stream of `fc32` or `sc16`."""
    return SAMPLE_TYPES[SAMPLE_TYPE.check(sample_type)]


def as_rows(streams: Streams, channels: int | None = None) -> Rows:
    """Check `streams[channel][sample]`, copying only rows that the kernels could not read."""
    has_wrong_count = channels and len(streams) != channels
    if len(streams) == 0 or has_wrong_count:
        raise InputError(f"expected {channels or 'some'} rows of samples, not {len(streams)}")
    rows = []
    for stream in streams:
        row = np.asarray(stream)
        if row.ndim == 1 and row.dtype.kind == "c":
            rows.append(np.ascontiguousarray(row, np.complex64))
        elif row.shape[1:] == (2,) and row.dtype == np.int16:
            rows.append(np.ascontiguousarray(row))
        else:
            raise InputError(
                "a row of samples must be complex of shape (n,) or int16 of shape (n, 2), "
                f"not {row.dtype} of shape {row.shape}"
            )
        if rows[-1].shape != rows[0].shape:
            raise InputError("the rows of samples differ in length or type")
    return rows


def as_complex(row: np.ndarray) -> np.ndarray:
    """A copy as the kernels read it: `sc16` at a full scale of one, and damaged values zeroed."""
    if row.dtype == np.int16:
        return (row.ravel() * np.float32(1 / SC16_FULL_SCALE)).view(np.complex64)
    values = row.copy().view(np.float32)
    is_undamaged = np.abs(values) < _LARGEST_SAMPLE  # which is false of a NaN too
    values[~is_undamaged] = 0
    return values.view(np.complex64)


def cut(rows: Rows, start: int, stop: int | None = None) -> Rows:
    """Views of the same samples of every row."""
    return [row[start:stop] for row in rows]


class Gatherer:
    """Collects `size` samples of every row, across calls. `count` is how many it holds."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.count = 0
        self._rows: Rows = []

    @property
    def full(self) -> bool:
        return self.count == self.size

    def fill(self, rows: Rows) -> int:
        """Copy as many samples as fit, and return their number."""
        if not self._rows:
            self._rows = [np.empty((self.size, *row.shape[1:]), row.dtype) for row in rows]
        elif rows[0].dtype != self._rows[0].dtype:
            raise InputError("the sample type changed between fc32 and sc16 in mid-stream")
        taken = min(len(rows[0]), self.size - self.count)
        for held, row in zip(self._rows, rows):
            held[self.count : self.count + taken] = row[:taken]
        self.count += taken
        return taken

    def silence(self, count: int) -> Rows:
        """Zeros like the rows given so far."""
        return [np.zeros((count, *row.shape[1:]), row.dtype) for row in self._rows]

    def take(self) -> Rows:
        """The samples so far, valid until the next fill()."""
        count, self.count = self.count, 0
        return cut(self._rows, 0, count)

    def blocks(self, rows: Rows, most: int = 1) -> Iterator[tuple[Rows, bool]]:
        """Cut the stream into blocks of `size` samples, and keep what is left for the next call.

        Yields up to `most` blocks at a time, with whether they are a view of `rows`. They are,
        except for a block that began in an earlier call.
        """
        done = self.fill(rows) if self.count else 0
        if self.full:
            yield self.take(), False
        while whole_blocks := min((len(rows[0]) - done) // self.size, most):
            end = done + whole_blocks * self.size
            yield cut(rows, done, end), True
            done = end
        self.fill(cut(rows, done))
