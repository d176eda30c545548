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
# Both kinds of name start with c for complex or r for real.
_PLAIN_NAME = re.compile(r"(?P<kind>[cr])(?P<number>f32|f64|i24|[iu](8|16|32))(_(?P<order>[lb]e))?")
_PACKED_NAME = re.compile(r"(?P<kind>[cr])(?P<code>[ius])(?P<bits>[124])(_(?P<order>lsb|msb))?")
_PACKED_CODES: dict[str, Code] = {"i": "twos_complement", "u": "offset", "s": "sign_magnitude"}


@dataclass(frozen=True)
class Format:
    """How samples are stored.

    Attributes:
        component: The type of I or Q: as stored, or as `packing` gives it if there is one.
        is_complex: Whether a sample is I and Q, rather than one real value.
        packing: How to unpack values that are not plain machine numbers.
    """

    component: np.dtype
    is_complex: bool
    packing: Packing | None = None

    @classmethod
    def packed(cls, packing: Packing, is_complex: bool) -> "Format":
        return cls(packing.encoding.dtype, is_complex, packing)

    @classmethod
    def parse(cls, name: str) -> "Format":
        """The format of a name such as cf32_le, sc16 or cs2_msb. Little-endian is the default."""
        text = str(name).strip().lower()
        if match := _PACKED_NAME.fullmatch(text):
            packing = _byte_packing(match["code"], int(match["bits"]), match["order"] == "msb")
            return cls.packed(packing, is_complex=match["kind"] == "c")
        match = _PLAIN_NAME.fullmatch(_ALIASES.get(text, text))
        if not match:
            raise InputError(
                f"unknown sample format {name!r}: use a SigMF datatype such as cf32_le, ci16_le, "
                "ci8, cu8 or ri8, or a packed one such as ri1, cs2_msb or ci4"
            )
        is_complex, is_big_endian = match["kind"] == "c", match["order"] == "be"
        if match["number"] == "i24":  # NumPy has no such type
            field = Field((0, 1, 2) if is_big_endian else (2, 1, 0))
            return cls.packed(Packing(3, Encoding("twos_complement", 24), (field,)), is_complex)
        letter, bits = match["number"][0], int(match["number"][1:])
        order = ">" if is_big_endian else "<"
        return cls(np.dtype(f"{order}{letter}{bits // 8}"), is_complex)

    @property
    def components(self) -> int:
        """The values in one sample."""
        return 2 if self.is_complex else 1

    def samples_in(self, stored_bytes: int, channels: int) -> tuple[int, int]:
        """How many samples of every channel those bytes hold, and the whole bytes left over."""
        unit_bytes, unit_values = self.component.itemsize, 1
        if self.packing:
            unit_bytes, unit_values = self.packing.unit_bytes, len(self.packing.fields)
        frame_values = channels * self.components
        samples = stored_bytes // unit_bytes * unit_values // frame_values
        units_used = -(-samples * frame_values // unit_values)
        return samples, stored_bytes - units_used * unit_bytes

    @property
    def sample_bytes(self) -> int:
        """The size of one sample of one channel, once it is unpacked."""
        return self.component.itemsize * self.components

    @property
    def fits_sc16(self) -> bool:
        """Whether int16 pairs hold these samples exactly."""
        in_either_byte_order = self.component.str[1:]
        return self.is_complex and in_either_byte_order in ("i1", "u1", "i2")

    def to_sc16(self, raw: np.ndarray) -> np.ndarray:
        """Bytes of a format that fits_sc16, as int16 pairs at full scale."""
        values = raw.view(self.component).astype(np.int16, copy=False)
        if self.component.kind == "u":
            values = 2 * values - 255  # zero lies at 127.5, so count in half steps
            values <<= 7
        elif self.component.itemsize == 1:
            values <<= 8
        return values.reshape(-1, 2)

    def to_fc32(self, raw: np.ndarray) -> np.ndarray:
        """Bytes as complex64, integers scaled to a full scale of one."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = raw.view(self.component).astype(np.float32, copy=False)
        if self.component.kind != "f":
            full_scale = 2.0 ** (8 * self.component.itemsize - 1)
            if self.component.kind == "u":
                values -= full_scale - 0.5  # zero lies between the two middle codes
            values *= 1 / full_scale
        return values.view(np.complex64) if self.is_complex else values.astype(np.complex64)


def _byte_packing(code_letter: str, bits: int, highest_first: bool) -> Packing:
    """Values of `bits` bits that fill each byte, the first in its lowest or its highest bits."""
    shifts = sorted(range(0, 8, bits), reverse=highest_first)
    encoding = Encoding(_PACKED_CODES[code_letter], bits, symmetric=True)
    return Packing(1, encoding, tuple(Field((0,), shift) for shift in shifts))
