"""Sample formats, by their SigMF datatype names."""

import re
from dataclasses import dataclass

import numpy as np

from widelane._errors import InputError

_ALIASES = {
    "fc64": "cf64", "fc32": "cf32", "sc16": "ci16", "cs16": "ci16", "sc8": "ci8", "cs8": "ci8",
}  # fmt: skip
_NAME = re.compile(r"([cr])(f32|f64|[iu](?:8|16|32))(?:_([lb])e)?")
_PACKED = re.compile(r"([cr])([ius][12])(?:_(lsb|msb))?")
# The level of each code: two's complement, offset binary, and sign with magnitude.
_LEVELS = {
    "i1": (1, -1), "u1": (-1, 1), "s1": (1, -1),
    "i2": (1, 3, -3, -1), "u2": (-3, -1, 1, 3), "s2": (1, 3, -1, -3),
}  # fmt: skip
_PACKED_STEP = 32


@dataclass(frozen=True)
class Format:
    """Packed values are read as int8: row b of `unpacked` holds those of a byte b."""

    component: np.dtype
    is_complex: bool
    unpacked: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def parse(cls, name: str) -> "Format":
        text = str(name).strip().lower()
        if match := _PACKED.fullmatch(text):
            kind, number, order = match.groups()
            levels, bits = _LEVELS[number], int(number[1])
            shifts = range(0, 8, bits)[:: -1 if order == "msb" else 1]
            table = tuple(
                tuple(_PACKED_STEP * levels[(byte >> shift) % len(levels)] for shift in shifts)
                for byte in range(256)
            )
            return cls(np.dtype(np.int8), kind == "c", table)
        match = _NAME.fullmatch(_ALIASES.get(text, text))
        if not match:
            raise InputError(
                f"unknown sample format {name!r}: use a SigMF datatype such as cf32_le, ci16_le, "
                "ci8, cu8 or ri8, or a packed one such as ri1, ri2 or cs2_msb"
            )
        kind, number, order = match.groups()
        code = f"{'>' if order == 'b' else '<'}{number[0]}{int(number[1:]) // 8}"
        return cls(np.dtype(code), kind == "c")

    @property
    def sample_bits(self) -> int:
        """As stored."""
        return 8 * self.sample_bytes // (len(self.unpacked[0]) if self.unpacked else 1)

    @property
    def sample_bytes(self) -> int:
        return self.component.itemsize * (1 + self.is_complex)

    @property
    def fits_sc16(self) -> bool:
        """Whether int16 pairs hold these samples exactly."""
        return self.is_complex and self.component.str[1:] in ("i1", "u1", "i2")

    def to_sc16(self, raw: np.ndarray) -> np.ndarray:
        """Bytes of a format that fits_sc16, as int16 pairs at full scale."""
        values = raw.view(self.component).astype(np.int16, copy=False)
        if self.component.kind == "u":
            values = 2 * values - 255
            values <<= 7
        elif self.component.itemsize == 1:
            values <<= 8
        return values.reshape(-1, 2)

    def to_fc32(self, raw: np.ndarray) -> np.ndarray:
        """Bytes as complex64, integers scaled to a full scale of one."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = raw.view(self.component).astype(np.float32, copy=False)
        if self.component.kind != "f":
            half = 2.0 ** (8 * self.component.itemsize - 1)
            if self.component.kind == "u":
                values -= half - 0.5
            values *= 1 / half
        return values.view(np.complex64) if self.is_complex else values.astype(np.complex64)
