"""Values that are not plain machine numbers: a few bits each, or in an unusual code."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Literal

import numpy as np

Code = Literal["twos_complement", "offset", "gray", "sign_magnitude", "magnitude_sign", "float"]
_LARGEST_STEP = 32  # of int8: one bit is read as a quarter of full scale, which leaves headroom


@dataclass(frozen=True)
class Encoding:
    """What a value's bits mean.

    Attributes:
        code: How they count. "sign_magnitude" has the sign on top, and "magnitude_sign" below.
        bits: How many there are.
        symmetric: The levels are the odd numbers, such as ±1 and ±3, and so have no zero.
    """

    code: Code
    bits: int
    symmetric: bool = False

    @property
    def dtype(self) -> np.dtype:
        """The smallest type that holds the levels, which take one bit more than the code."""
        if self.bits < 8:
            return np.dtype(np.int8)
        return np.dtype(np.int16 if self.bits < 16 else np.float32)

    @property
    def is_wide_integer(self) -> bool:
        """Whether it is a plain signed integer that is read as a float."""
        return self.code == "twos_complement" and not self.symmetric and self.bits >= 16

    def decode(self, codes: np.ndarray, negated: bool) -> np.ndarray:
        """The value of each uint64 code, as `dtype` at its full scale."""
        sign = -1 if negated else 1
        if self.code == "float":
            numbers = codes.astype(f"u{self.bits // 8}").view(f"f{self.bits // 8}")
            with np.errstate(over="ignore", invalid="ignore"):
                return (sign * numbers).astype(self.dtype)
        levels = sign * self._levels(codes.astype(np.int64))
        if self.dtype.kind == "f":
            return (levels / 2**self.bits).astype(self.dtype)
        largest = np.iinfo(self.dtype).max
        step = (largest + 1) >> self.bits
        if self.dtype == np.int8:
            step = min(step, _LARGEST_STEP)
        return np.minimum(levels * step, largest).astype(self.dtype)

    def _levels(self, codes: np.ndarray) -> np.ndarray:
        """Each code's level in half steps of the quantiser, so that symmetric ones are whole."""
        top_bit = 1 << (self.bits - 1)
        half_step = 1 if self.symmetric else 0
        if self.code == "sign_magnitude":
            return np.where(codes >= top_bit, -1, 1) * (2 * (codes % top_bit) + half_step)
        if self.code == "magnitude_sign":
            return np.where(codes & 1, -1, 1) * (2 * (codes >> 1) + half_step)
        # The other codes are first turned into offset binary.
        if self.code == "twos_complement":
            codes = codes ^ top_bit
        elif self.code == "gray":
            for shift in (1, 2, 4, 8, 16):  # each of 32 bits takes the parity of all above it
                codes = codes ^ (codes >> shift)
        return 2 * (codes - top_bit) + half_step


@dataclass(frozen=True)
class Field:
    """Where one value lies in a unit of bytes.

    Attributes:
        places: The bytes to join into a word, the most significant first.
        shift: The bits of that word that lie below the value.
        negated: The value is stored with its sign reversed.
    """

    places: tuple[int, ...]
    shift: int = 0
    negated: bool = False


@dataclass(frozen=True)
class _Run:
    """Successive fields that lie in the same bytes.

    If that is a single byte, `table` holds their values as [content of the byte, field].
    """

    places: tuple[int, ...]
    fields: list[Field]
    table: np.ndarray | None


@dataclass(frozen=True)
class Packing:
    """A unit of bytes that repeats, and its values in the order in which they are wanted."""

    unit_bytes: int
    encoding: Encoding
    fields: tuple[Field, ...]

    def unpack(self, stored: np.ndarray) -> np.ndarray:
        """The values of whole units of uint8, one after another."""
        units = stored.reshape(-1, self.unit_bytes)
        columns = [self._unpack_run(units, run) for run in self._runs]
        return (columns[0] if len(columns) == 1 else np.hstack(columns)).ravel()

    @cached_property
    def _runs(self) -> list[_Run]:
        every_byte = np.arange(256, dtype=np.uint64)
        runs = []
        for places, group in groupby(self.fields, lambda field: field.places):
            fields = list(group)
            table = self._decode(every_byte, fields) if len(places) == 1 else None
            runs.append(_Run(places, fields, table))
        return runs

    def _unpack_run(self, units: np.ndarray, run: _Run) -> np.ndarray:
        """The run's values as [unit, field], by the quickest way that suits it."""
        if run.table is not None:
            return run.table.take(units[:, run.places[0]], axis=0)
        fills_its_bytes = self.encoding.bits == 8 * len(run.places)
        if self.encoding.is_wide_integer and fills_its_bytes:
            return _wide_integers(units, run.fields[0])
        words = np.zeros(len(units), np.uint64)
        for place in run.places:
            words = (words << np.uint64(8)) | units[:, place]
        return self._decode(words, run.fields)

    def _decode(self, words: np.ndarray, fields: list[Field]) -> np.ndarray:
        """The values in uint64 words, as [word, field]."""
        mask = np.uint64(2**self.encoding.bits - 1)
        values = [
            self.encoding.decode((words >> np.uint64(field.shift)) & mask, field.negated)
            for field in fields
        ]
        return np.stack(values, axis=1)


def _wide_integers(units: np.ndarray, field: Field) -> np.ndarray:
    """[unit, 1]: whole bytes become the top of an int32, which is far quicker than decoding."""
    words = np.zeros((len(units), 4), np.uint8)
    for rank, place in enumerate(field.places):
        words[:, 3 - rank] = units[:, place]
    values = words.view("<i4").astype(np.float32)
    values *= -(2.0**-31) if field.negated else 2.0**-31
    return values
