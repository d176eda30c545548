"""Sample formats, by their SigMF datatype names."""

import re
from dataclasses import dataclass

import numpy as np

from widelane.errors import InputError
from widelane.recording.packing import Code, Encoding, Field, Packing

_ALIASES = {
    "fc64": "cf64", "fc32": "cf32", "gr_complex": "cf32",
    "sc16": "ci16", "cs16": "ci16", "sc8": "ci8", "cs8": "ci8",
}  # fmt: skip
_NAME = re.compile(r"([cr])(f32|f64|i24|[iu](?:8|16|32))(?:_([lb])e)?")
_PACKED = re.compile(r"([cr])([ius])([124])(?:_(lsb|msb))?")
_PACKED_CODES: dict[str, Code] = {"i": "twos_complement", "u": "offset", "s": "sign_magnitude"}


@dataclass(frozen=True)
class Format:
    """`component` is the type of I or Q: as stored, or as `packing` gives it if there is one."""

    component: np.dtype
    is_complex: bool
    packing: Packing | None = None

    @classmethod
    def packed(cls, packing: Packing, is_complex: bool) -> "Format":
        return cls(packing.encoding.dtype, is_complex, packing)

    @classmethod
    def parse(cls, name: str) -> "Format":
        text = str(name).strip().lower()
        if match := _PACKED.fullmatch(text):
            kind, letter, bits, order = match.groups()
            shifts = sorted(range(0, 8, int(bits)), reverse=order == "msb")
            encoding = Encoding(_PACKED_CODES[letter], int(bits), symmetric=True)
            fields = tuple(Field((0,), shift) for shift in shifts)
            return cls.packed(Packing(1, encoding, fields), kind == "c")
        match = _NAME.fullmatch(_ALIASES.get(text, text))
        if not match:
            raise InputError(
                f"unknown sample format {name!r}: use a SigMF datatype such as cf32_le, ci16_le, "
                "ci8, cu8 or ri8, or a packed one such as ri1, cs2_msb or ci4"
            )
        kind, number, order = match.groups()
        if number == "i24":
            field = Field((0, 1, 2) if order == "b" else (2, 1, 0))
            return cls.packed(Packing(3, Encoding("twos_complement", 24), (field,)), kind == "c")
        code = f"{'>' if order == 'b' else '<'}{number[0]}{int(number[1:]) // 8}"
        return cls(np.dtype(code), kind == "c")

    def samples_in(self, stored_bytes: int, channels: int) -> tuple[int, int]:
        """How many samples of every channel those bytes hold, and the whole bytes left over."""
        unit_bytes, unit_values = self.component.itemsize, 1
        if self.packing:
            unit_bytes, unit_values = self.packing.unit_bytes, len(self.packing.fields)
        frame_values = channels * (2 if self.is_complex else 1)
        samples = stored_bytes // unit_bytes * unit_values // frame_values
        units_used = -(-samples * frame_values // unit_values)
        return samples, stored_bytes - units_used * unit_bytes

    @property
    def sample_bytes(self) -> int:
        """Once unpacked."""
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
