"""Sample formats, by their SigMF datatype names."""

import re
from dataclasses import dataclass

import numpy as np

from widelane._errors import InputError

_ALIASES = {
    "fc64": "cf64", "fc32": "cf32", "sc16": "ci16", "cs16": "ci16", "sc8": "ci8", "cs8": "ci8",
}  # fmt: skip
_NAME = re.compile(r"([cr])(f32|f64|[iu](?:8|16|32))(?:_([lb])e)?")


@dataclass(frozen=True)
class Format:
    component: np.dtype
    is_complex: bool

    @classmethod
    def parse(cls, name: str) -> "Format":
        text = str(name).strip().lower()
        match = _NAME.fullmatch(_ALIASES.get(text, text))
        if not match:
            raise InputError(
                f"unknown sample format {name!r}: use a SigMF datatype such as cf32_le, ci16_le, "
                "ci8, cu8 or ri8"
            )
        kind, number, order = match.groups()
        code = f"{'>' if order == 'b' else '<'}{number[0]}{int(number[1:]) // 8}"
        return cls(np.dtype(code), kind == "c")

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
