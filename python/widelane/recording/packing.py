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
    """What a value's bits mean. `symmetric` levels are the odd numbers, and so have no zero."""

    code: Code
    bits: int
    symmetric: bool = False

    @property
    def dtype(self) -> np.dtype:
        """The smallest type that holds the levels, which take one bit more than the code."""
        return np.dtype(np.int8 if self.bits < 8 else np.int16 if self.bits < 16 else np.float32)

    @property
    def is_wide_integer(self) -> bool:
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
        """In half steps of the quantiser, so that symmetric levels are whole numbers too."""
        half = 1 << (self.bits - 1)
        odd = 1 if self.symmetric else 0
        if self.code == "sign_magnitude":
            return np.where(codes >= half, -1, 1) * (2 * (codes % half) + odd)
        if self.code == "magnitude_sign":
            return np.where(codes & 1, -1, 1) * (2 * (codes >> 1) + odd)
        if self.code == "twos_complement":
            codes = codes ^ half
        elif self.code == "gray":
            for shift in (1, 2, 4, 8, 16):
                codes = codes ^ (codes >> shift)
        return 2 * (codes - half) + odd


@dataclass(frozen=True)
class Field:
    """Where one value lies: join the bytes at `places`, most significant first, and shift down."""

    places: tuple[int, ...]
    shift: int = 0
    negated: bool = False


@dataclass(frozen=True)
class Packing:
    """A unit of bytes that repeats, and its values in the order in which they are wanted."""

    unit_bytes: int
    encoding: Encoding
    fields: tuple[Field, ...]

    def unpack(self, stored: np.ndarray) -> np.ndarray:
        """The values of whole units of uint8, one after another."""
        units = stored.reshape(-1, self.unit_bytes)
        columns = []
        for places, fields, table in self._groups:
            if table is not None:
                columns.append(table.take(units[:, places[0]], axis=0))
            elif self.encoding.is_wide_integer and self.encoding.bits == 8 * len(places):
                columns.append(_wide_integers(units, fields[0]))
            else:
                words = np.zeros(len(units), np.uint64)
                for place in places:
                    words = (words << np.uint64(8)) | units[:, place]
                columns.append(self._decode(words, fields))
        return (columns[0] if len(columns) == 1 else np.hstack(columns)).ravel()

    @cached_property
    def _groups(self) -> list[tuple[tuple[int, ...], list[Field], np.ndarray | None]]:
        """Runs of fields in the same bytes. Those in one byte get a table, with a row a byte."""
        runs = [(places, list(run)) for places, run in groupby(self.fields, lambda f: f.places)]
        every_byte = np.arange(256, dtype=np.uint64)
        return [
            (places, fields, self._decode(every_byte, fields) if len(places) == 1 else None)
            for places, fields in runs
        ]

    def _decode(self, words: np.ndarray, fields: list[Field]) -> np.ndarray:
        """[word, field]"""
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
