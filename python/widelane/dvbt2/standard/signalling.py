"""The fields of the L1 signalling (clause 7.2)."""

from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

import numpy as np

from widelane.dvbt2.standard.cells import CELL_BITS, Coding
from widelane.dvbt2.standard.frame import GUARDS, PATTERNS, Frame
from widelane.dvbt2.standard.p1 import Preamble

Layout = tuple[tuple[str, int], ...]  # names and widths; a field without a name is not used here
CRC_BITS = 32
PRE_BITS = 168 + CRC_BITS
COMMON_PLP, SLICED_PLP, TRANSPORT_STREAM = 0, 2, 3  # two types of PLP, and one of payload
_RATES = "1/2", "3/5", "2/3", "3/4", "4/5", "5/6", "1/3", "2/5"
_FRAMES = "short", "normal"
_POST_CELL_BITS = 1, 2, 4, 6
_CRC_POLYNOMIAL = 0x104C11DB7

_PRE: Layout = (
    ("", 8), ("is_extended", 1), ("s1", 3), ("s2", 4), ("", 1), ("guard", 3), ("papr", 4),
    ("post_modulation", 4), ("", 4), ("post_cells", 18), ("post_bits", 18), ("pilot_pattern", 4),
    ("", 8), ("cell_id", 16), ("network_id", 16), ("system_id", 16), ("frames", 8),
    ("data_symbols", 12), ("", 4), ("channels", 3), ("", 7), ("post_is_scrambled", 1), ("", 5),
)  # fmt: skip
_HEAD: Layout = (("slices", 15), ("plp_count", 8), ("auxiliaries", 4), ("", 8))
_CHANNEL: Layout = (("", 35),)
_FEF: Layout = (("", 4), ("fef_samples", 22), ("fef_interval", 8))
_PLP: Layout = (
    ("number", 8), ("type", 3), ("payload", 5), ("", 4), ("first_frame", 8), ("", 8), ("rate", 3),
    ("constellation", 3), ("is_rotated", 1), ("frame_size", 2), ("", 10), ("frame_interval", 8),
    ("interleaving_length", 8), ("spans_frames", 1), ("", 17),
)  # fmt: skip
_TAIL: Layout = (("fef_high_bits", 2), ("", 30))
_AUXILIARY: Layout = (("", 32),)
_DYNAMIC: Layout = (("frame_number", 8), ("slice_interval", 22), ("", 41))
_DYNAMIC_PLP: Layout = (("", 8), ("start", 22), ("blocks", 10), ("", 8))
_DYNAMIC_TAIL: Layout = (("", 8),)


@dataclass(frozen=True, kw_only=True)
class Pre:
    """L1-pre, with each field as the standard codes it."""

    s1: int
    s2: int
    guard: int
    pilot_pattern: int
    data_symbols: int
    is_extended: int = 0
    papr: int = 0
    post_modulation: int = 0
    post_cells: int = 0
    post_bits: int = 0
    post_is_scrambled: int = 0
    cell_id: int = 0
    network_id: int = 0
    system_id: int = 0
    frames: int = 2
    channels: int = 1

    @property
    def is_known(self) -> bool:
        """Whether no field has a value that is reserved for the future."""
        is_named = self.guard < len(GUARDS) and self.pilot_pattern < len(PATTERNS)
        has_frames = self.frames > 0 and self.data_symbols > 0
        return is_named and has_frames and self.post_modulation < len(_POST_CELL_BITS)

    @property
    def post_cell_bits(self) -> int:
        return _POST_CELL_BITS[self.post_modulation]

    @property
    def shape(self) -> Frame:
        preamble = Preamble(self.s1, self.s2)
        return Frame(
            preamble.fft_size,
            GUARDS[self.guard],
            preamble.is_miso,
            is_extended=bool(self.is_extended) and preamble.fft_size >= 8192,
            pilot_pattern=self.pilot_pattern + 1,
            data_symbols=self.data_symbols,
            reserves_tones=bool(self.papr & 2),
        )


@dataclass(frozen=True, kw_only=True)
class Plp:
    """One physical layer pipe in one frame, with each field as the standard codes it."""

    number: int
    rate: int
    constellation: int
    frame_size: int
    is_rotated: int = 0
    type: int = 1
    payload: int = TRANSPORT_STREAM
    first_frame: int = 0
    frame_interval: int = 1
    interleaving_length: int = 0
    spans_frames: int = 0
    start: int = 0
    blocks: int = 0

    @property
    def coding(self) -> Coding | None:
        """None if a field has a value that is reserved for the future."""
        if self.constellation >= len(CELL_BITS) or self.frame_size >= len(_FRAMES):
            return None
        frame, rate = _FRAMES[self.frame_size], _RATES[self.rate]
        if frame == "normal" and rate in ("1/3", "2/5"):
            return None
        return Coding(frame, rate, list(CELL_BITS)[self.constellation], bool(self.is_rotated))

    @property
    def frames_spanned(self) -> int:
        """The T2 frames of one interleaving frame."""
        return max(self.interleaving_length, 1) if self.spans_frames else 1

    @property
    def interleavings(self) -> int:
        """The time interleavings of one interleaving frame."""
        return min(self.interleaving_length, 1) if self.spans_frames else self.interleaving_length

    def part_in(self, frame_number: int) -> int | None:
        """Which part of its interleaving frame a T2 frame carries, or None if it has none."""
        visits, rest = divmod(frame_number - self.first_frame, max(self.frame_interval, 1))
        return None if rest else visits % self.frames_spanned


@dataclass(frozen=True, kw_only=True)
class Post:
    """L1-post. A future extension frame of `fef_samples` follows each `fef_interval` frames."""

    plps: tuple[Plp, ...]
    frame_number: int = 0
    slices: int = 1
    slice_interval: int = 0
    fef_samples: int = 0
    fef_interval: int = 0

    def runs_of(self, plp: Plp, cells: int) -> list[slice]:
        """The addresses of a PLP's cells in this frame."""
        count = max(self.slices, 1) if plp.type == SLICED_PLP else 1
        starts = plp.start + self.slice_interval * np.arange(count)
        return [slice(start, start + cells // count) for start in starts.tolist()]


def _crc(bits: str) -> int:
    register = (1 << CRC_BITS) - 1
    for bit in bits:
        register = register << 1 ^ int(bit) << CRC_BITS
        if register >> CRC_BITS:
            register ^= _CRC_POLYNOMIAL
    return register


class _Reader:
    def __init__(self, bits: bytes) -> None:
        self._text, self._at = "".join(map(str, bits)), 0
        self.is_intact = _crc(self._text) == 0

    def take(self, layout: Layout) -> dict[str, int]:
        values = {}
        for name, width in layout:
            values[name] = int(self._text[self._at : self._at + width] or "0", 2)
            self._at += width
        return values


def _made(kind: Any, values: dict[str, Any]) -> Any:
    return kind(**{each.name: values[each.name] for each in fields(kind) if each.name in values})


@lru_cache(16)
def read_pre(bits: bytes) -> Pre | None:
    """From a byte for each bit. None unless the check holds."""
    reader = _Reader(bits)
    return _made(Pre, reader.take(_PRE)) if reader.is_intact else None


@lru_cache(256)  # it repeats with each superframe
def read_post(bits: bytes, pre: Pre) -> Post | None:
    """Likewise."""
    reader = _Reader(bits[: pre.post_bits + CRC_BITS])
    if not reader.is_intact:
        return None
    values: dict[str, Any] = reader.take(_HEAD)
    reader.take(_CHANNEL * pre.channels)
    values |= reader.take(_FEF) if Preamble(pre.s1, pre.s2).is_mixed else {"fef_samples": 0}
    fixed = [reader.take(_PLP) for _ in range(values["plp_count"])]
    high_bits = reader.take(_TAIL)["fef_high_bits"]
    if Preamble(pre.s1, pre.s2).is_lite:  # they were reserved before that profile came
        values["fef_samples"] |= high_bits << dict(_FEF)["fef_samples"]
    reader.take(_AUXILIARY * values["auxiliaries"])
    values |= reader.take(_DYNAMIC)
    values["plps"] = tuple(_made(Plp, each | reader.take(_DYNAMIC_PLP)) for each in fixed)
    return _made(Post, values)


def _written(parts: list[tuple[Layout, dict[str, Any]]]) -> np.ndarray:
    text = "".join(
        f"{values.get(name, 0):0{width}b}" for layout, values in parts for name, width in layout
    )
    return np.array(list(text + f"{_crc(text):0{CRC_BITS}b}"), np.uint8)


def write_pre(pre: Pre) -> np.ndarray:
    return _written([(_PRE, vars(pre))])


def write_post(post: Post) -> np.ndarray:
    own = vars(post) | {"plp_count": len(post.plps)}
    parts = [(_HEAD + _CHANNEL + (_FEF if post.fef_interval else ()), own)]
    parts += [(_PLP, vars(plp)) for plp in post.plps]
    parts.append((_TAIL + _DYNAMIC, own))
    parts += [(_DYNAMIC_PLP, vars(plp)) for plp in post.plps]
    return _written([*parts, (_DYNAMIC_TAIL, {})])
