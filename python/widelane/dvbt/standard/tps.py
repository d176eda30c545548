"""Reads the transmission parameter signalling (TPS) of EN 300 744 clause 4.6.

Each symbol carries one TPS bit, and the 68 bits of a frame tell how the signal is modulated and
coded. The standard numbers them s0 to s67. Bits are held here as text, so that a regular
expression can find frames among them.
"""

import logging
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from widelane.dvbt.standard.frame import GUARDS, MODES
from widelane.dvbt.standard.parameters import ALPHAS, CODE_RATES, CONSTELLATIONS, Parameters
from widelane.errors import InputError

FRAME_SYMBOLS = 68
SUPERFRAME_SYMBOLS = 4 * FRAME_SYMBOLS

# Clause 4.6.2: the first and the last bit of each field.
_FIELDS = {
    "length": (17, 22),
    "frame_number": (23, 24),
    "constellation": (25, 26),
    "hierarchy": (27, 29),
    "code_rate": (30, 32),
    "lp_code_rate": (33, 35),
    "guard": (36, 37),
    "mode": (38, 39),
    "cell_id_byte": (40, 47),
}
_LENGTH_WITH_CELL_ID = 31
# Bits s1 to s16, in alternate frames. Bit s0 only sets the phase of the differential modulation.
_SYNC_WORDS = "0011010111101110", "1100101000010001"
# This matches s1 to s67. As a look-ahead it also finds a frame that overlaps a false one.
_FRAME = re.compile(f"(?=((?:{'|'.join(_SYNC_WORDS)})[01]{{51}}))")
# Clause 4.6.3: x¹⁴ + x⁹ + x⁸ + x⁶ + x⁵ + x⁴ + x² + x + 1.
_BCH_GENERATOR = 0b100001101110111
_log = logging.getLogger("widelane")


class TpsFrame(NamedTuple):
    """A frame that passed its BCH check.

    Attributes:
        start: Its first symbol, counted from the first of the bits that were given. It is
            negative if the frame began before them.
        number: Its place in the superframe, from 0 to 3.
        parameters: What it signals.
    """

    start: int
    number: int
    parameters: Parameters


class TpsReader:
    """Finds frames wherever they lie in a stream of TPS bits, and collects the cell id."""

    def __init__(self) -> None:
        self._earlier_bits = ""
        self._cell_id_bytes: dict[int, int] = {}  # even frames have the high byte, odd the low
        self._has_warned = False

    @property
    def cell_id(self) -> int | None:
        """The transmitter's cell id, once both its bytes have been seen."""
        if len(self._cell_id_bytes) < 2:
            return None
        return self._cell_id_bytes[0] << 8 | self._cell_id_bytes[1]

    def restart(self, *, same_signal: bool) -> None:
        """Begin again after a break in the bits. The cell id is kept if it is the same signal."""
        self._earlier_bits = ""
        if not same_signal:
            self._cell_id_bytes = {}

    def frames(self, bits: np.ndarray) -> list[TpsFrame]:
        """Each frame that ends within `bits`, which follow those last given to advance()."""
        found = []
        for match in _FRAME.finditer(self._earlier_bits + _as_text(bits)):
            if not _passes_bch(match[1]):
                continue
            fields = _split_fields("0" + match[1])
            if parameters := self._interpret(fields):
                start = match.start() - 1 - len(self._earlier_bits)
                found.append(TpsFrame(start, fields["frame_number"], parameters))
        return found

    def advance(self, bits: np.ndarray) -> None:
        """Move past `bits`, and keep as many as an unfinished frame could have."""
        longest_unfinished = FRAME_SYMBOLS - 2  # s1 to s66
        self._earlier_bits = (self._earlier_bits + _as_text(bits))[-longest_unfinished:]

    def _interpret(self, fields: dict[str, int]) -> Parameters | None:
        """A frame's parameters, or None if they cannot be received. It notes the cell id."""
        try:
            hierarchy = ALPHAS[fields["hierarchy"]]
            parameters = Parameters(
                mode=list(MODES)[fields["mode"]],
                guard=list(GUARDS)[fields["guard"]],
                constellation=CONSTELLATIONS[fields["constellation"]],
                code_rate=CODE_RATES[fields["code_rate"]],
                hierarchy=hierarchy,
                lp_code_rate=CODE_RATES[fields["lp_code_rate"]] if hierarchy else None,
            )
        except (IndexError, InputError):
            if not self._has_warned:
                _log.warning("the signal uses DVB-H's in-depth interleaver or a reserved setting")
            self._has_warned = True
            return None
        if fields["length"] >= _LENGTH_WITH_CELL_ID:
            self._cell_id_bytes[fields["frame_number"] % 2] = fields["cell_id_byte"]
        else:
            self._cell_id_bytes = {}
        return parameters


def superframe_signs(parameters: Parameters, cell_id: int) -> np.ndarray:
    """For each symbol, the sign of its TPS cells against that of a pilot on their carrier."""
    fields = {
        "length": _LENGTH_WITH_CELL_ID,
        "constellation": CONSTELLATIONS.index(parameters.constellation),
        "hierarchy": ALPHAS.index(parameters.hierarchy),
        "code_rate": CODE_RATES.index(parameters.code_rate),
        "lp_code_rate": CODE_RATES.index(parameters.lp_code_rate or CODE_RATES[0]),
        "guard": list(GUARDS).index(parameters.guard),
        "mode": list(MODES).index(parameters.mode),
    }
    signs = []
    for number in range(SUPERFRAME_SYMBOLS // FRAME_SYMBOLS):
        fields |= {"frame_number": number, "cell_id_byte": divmod(cell_id, 256)[number % 2]}
        word = int(f"0{_SYNC_WORDS[number % 2]}".ljust(FRAME_SYMBOLS, "0"), 2)
        for name, (_, last) in _FIELDS.items():
            word |= fields[name] << FRAME_SYMBOLS - 1 - last
        bits = f"{word | _bch_remainder(word):0{FRAME_SYMBOLS}b}"
        signs.append(np.cumprod([1 - 2 * int(bit) for bit in bits]))
    return np.concatenate(signs)


def _as_text(bits: np.ndarray) -> str:
    return (bits.astype(np.uint8) + ord("0")).tobytes().decode()


def _split_fields(frame: str) -> dict[str, int]:
    return {name: int(frame[first : last + 1], 2) for name, (first, last) in _FIELDS.items()}


@lru_cache(16)  # a steady signal repeats the same four frames
def _passes_bch(bits: str) -> bool:
    return _bch_remainder(int(bits, 2)) == 0


def _bch_remainder(word: int) -> int:
    while (excess := word.bit_length() - _BCH_GENERATOR.bit_length()) >= 0:
        word ^= _BCH_GENERATOR << excess
    return word
