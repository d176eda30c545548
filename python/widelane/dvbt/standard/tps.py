"""Transmission parameter signalling: EN 300 744 clause 4.6."""

import logging
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from widelane.dvbt.standard.frame import GUARDS, MODES
from widelane.errors import InputError, check_choice

FRAME_SYMBOLS = 68
SUPERFRAME_SYMBOLS = 4 * FRAME_SYMBOLS
CONSTELLATIONS = ("qpsk", "16qam", "64qam")
CODE_RATES = ("1/2", "2/3", "3/4", "5/6", "7/8")
ALPHAS = (0, 1, 2, 4)
_SYNC_WORDS = "0011010111101110", "1100101000010001"
_FRAME = re.compile(f"(?=((?:{'|'.join(_SYNC_WORDS)})[01]{{51}}))")
_BCH = 0b100001101110111
_LENGTH_WITH_CELL_ID = 31
_log = logging.getLogger("widelane")


@dataclass(frozen=True)
class Parameters:
    """`hierarchy` is alpha, or 0 for none. `code_rate` is the only or high-priority stream's."""

    mode: str
    guard: str
    constellation: str
    code_rate: str
    hierarchy: int = 0
    lp_code_rate: str | None = None

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, MODES)
        check_choice("guard", self.guard, GUARDS)
        check_choice("constellation", self.constellation, CONSTELLATIONS)
        check_choice("code_rate", self.code_rate, CODE_RATES)
        if self.hierarchy not in ALPHAS or (self.hierarchy and self.constellation == "qpsk"):
            raise InputError(f"{self.constellation} has no hierarchy of {self.hierarchy}")
        if self.hierarchy:
            check_choice("lp_code_rate", str(self.lp_code_rate), CODE_RATES)

    @property
    def cell_bits(self) -> int:
        return 2 + 2 * CONSTELLATIONS.index(self.constellation)

    @property
    def symbol_bits(self) -> int:
        return self.cell_bits * 1512 * MODES[self.mode] // 2048

    def _lattice(self) -> tuple[int, int, float]:
        """The levels on each side of an axis, the first level, and the unit for a power of one."""
        levels, alpha = 1 << (self.cell_bits // 2 - 1), max(self.hierarchy, 1)
        return (
            levels,
            alpha,
            math.sqrt(levels / 2 / sum((alpha + 2 * i) ** 2 for i in range(levels))),
        )


class TpsFrame(NamedTuple):
    start: int  # the symbol, counted from the first of the bits that were read
    number: int  # in its superframe, from 0
    parameters: Parameters


@lru_cache(16)
def _passes_bch(bits: str) -> bool:
    word = int(bits, 2)
    while word.bit_length() >= _BCH.bit_length():
        word ^= _BCH << (word.bit_length() - _BCH.bit_length())
    return word == 0


class TpsReader:
    """Finds frames wherever they lie in a stream of a bit a symbol."""

    def __init__(self) -> None:
        self._earlier = ""
        self._cell_bytes: dict[int, int] = {}
        self._warned = False

    @property
    def cell_id(self) -> int | None:
        known = self._cell_bytes
        return known[0] << 8 | known[1] if len(known) == 2 else None

    def restart(self, *, same_signal: bool) -> None:
        self._earlier = ""
        if not same_signal:
            self._cell_bytes = {}

    def frames(self, bits: np.ndarray) -> list[TpsFrame]:
        """Each frame that ends within `bits`. It may start before them."""
        found = []
        for match in _FRAME.finditer(self._earlier + _text(bits)):
            if _passes_bch(match[1]) and (parameters := self._read("0" + match[1])):
                start, number = match.start() - 1 - len(self._earlier), int(match[1][22:24], 2)
                found.append(TpsFrame(start, number, parameters))
        return found

    def advance(self, bits: np.ndarray) -> None:
        self._earlier = (self._earlier + _text(bits))[2 - FRAME_SYMBOLS :]

    def _read(self, s: str) -> Parameters | None:
        def field(first: int, last: int) -> int:
            return int(s[first : last + 1], 2)

        try:
            hierarchy = ALPHAS[field(27, 29)]
            parameters = Parameters(
                list(MODES)[field(38, 39)],
                list(GUARDS)[field(36, 37)],
                CONSTELLATIONS[field(25, 26)],
                CODE_RATES[field(30, 32)],
                hierarchy,
                CODE_RATES[field(33, 35)] if hierarchy else None,
            )
        except (IndexError, InputError):
            if not self._warned:
                _log.warning("the signal uses DVB-H's in-depth interleaver or a reserved setting")
            self._warned = True
            return None
        if field(17, 22) >= _LENGTH_WITH_CELL_ID:
            self._cell_bytes[field(24, 24)] = field(40, 47)
        else:
            self._cell_bytes = {}
        return parameters


def _text(bits: np.ndarray) -> str:
    return (bits.astype(np.uint8) + ord("0")).tobytes().decode()
