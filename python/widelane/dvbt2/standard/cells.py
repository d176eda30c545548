"""How a code word's bits become cells, and how those are interleaved (clauses 6.1.3 to 6.5)."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from widelane.dvbt2.standard.sequences import permutation
from widelane.fec import LdpcCode

CELL_BITS = {"qpsk": 2, "16qam": 4, "64qam": 6, "256qam": 8}
COLUMNS_PER_BLOCK = 5  # of the time interleaver
_ROTATIONS_RAD = {
    2: math.radians(29),
    4: math.radians(16.8),
    6: math.radians(8.6),
    8: math.atan(1 / 16),
}
_TWISTS = {  # by the frame and the bits of a cell
    ("normal", 4): (0, 0, 2, 4, 4, 5, 7, 7),
    ("short", 4): (0, 0, 0, 1, 7, 20, 20, 21),
    ("normal", 6): (0, 0, 2, 2, 3, 4, 4, 5, 5, 7, 8, 9),
    ("short", 6): (0, 0, 0, 2, 2, 2, 3, 3, 3, 6, 7, 7),
    ("normal", 8): (0, 2, 2, 2, 2, 3, 7, 15, 16, 20, 22, 22, 27, 27, 28, 32),
    ("short", 8): (0, 0, 0, 1, 7, 20, 20, 21),
}
# Where each bit of a row goes within one or two cells (tables 13 and I.3).
USUAL_DEMULTIPLEXING = {4: (7, 1, 4, 2, 5, 3, 6, 0), 6: (11, 7, 3, 10, 6, 2, 9, 5, 1, 8, 4, 0)}
_DEMULTIPLEXING = {
    ("normal", 8, ""): (15, 1, 13, 3, 8, 11, 9, 5, 10, 6, 4, 7, 12, 2, 14, 0),
    ("short", 8, ""): (7, 3, 1, 5, 2, 6, 4, 0),
    ("normal", 4, "3/5"): (0, 5, 1, 2, 4, 7, 3, 6),
    ("normal", 6, "3/5"): (2, 7, 6, 9, 0, 3, 1, 8, 4, 11, 5, 10),
    ("normal", 8, "3/5"): (2, 11, 3, 4, 0, 9, 1, 8, 10, 13, 7, 14, 6, 15, 5, 12),
    ("normal", 8, "2/3"): (7, 2, 9, 0, 4, 6, 13, 3, 14, 10, 15, 5, 8, 12, 11, 1),
    ("short", 4, "1/3"): (6, 0, 3, 4, 5, 2, 1, 7),
    ("short", 6, "1/3"): (4, 2, 0, 5, 6, 1, 3, 7, 8, 9, 10, 11),
    ("short", 8, "1/3"): (4, 0, 1, 2, 5, 3, 6, 7),
    ("short", 4, "2/5"): (7, 5, 4, 0, 3, 1, 2, 6),
    ("short", 6, "2/5"): (4, 0, 1, 6, 2, 3, 5, 8, 7, 10, 9, 11),
    ("short", 8, "2/5"): (4, 0, 5, 1, 2, 3, 6, 7),
}


@cache
def ldpc_code(frame: str, rate: str) -> LdpcCode:
    return LdpcCode("dvbt2", frame, rate)


def grouped_order(code: LdpcCode) -> np.ndarray:
    """For each bit of a word whose parity is interleaved, its place in the plain word."""
    plain = np.arange(code.bits)
    parity = plain[code.information_bits :].reshape(-1, code.layers).T.ravel()
    return np.r_[plain[: code.information_bits], parity]


def through_columns(count: int, twists: tuple[int, ...], outputs: tuple[int, ...]) -> np.ndarray:
    """Where each bit is sent: written by twisted columns, read by rows, and then demultiplexed."""
    rows = count // len(twists)
    column, row = np.divmod(np.arange(count), rows)
    return (row + np.take(twists, column)) % rows * len(twists) + np.take(outputs, column)


def unit_of(cell_bits: int) -> float:
    """Half the distance between a constellation's points, whose mean power is 1."""
    return (1.5 / (2**cell_bits - 1)) ** 0.5


def to_cells(bits: np.ndarray, cell_bits: int) -> np.ndarray:
    """The points for bits in the order in which they are sent. One bit to a cell is BPSK."""
    if cell_bits == 1:
        return 1.0 - 2 * bits + 0j
    by_axis = bits.reshape(-1, cell_bits // 2, 2)
    weights = 1 << np.arange(cell_bits // 2)[::-1]
    from_the_top = np.bitwise_xor.accumulate(by_axis, axis=1).swapaxes(1, 2) @ weights
    levels = 2 ** (cell_bits // 2) - 1 - 2 * from_the_top
    return unit_of(cell_bits) * (levels[:, 0] + 1j * levels[:, 1])


@dataclass(frozen=True)
class Coding:
    """How a PLP's words are coded and mapped. Each becomes one block of `cells`."""

    frame: str
    rate: str
    constellation: str
    is_rotated: bool

    @property
    def code(self) -> LdpcCode:
        return ldpc_code(self.frame, self.rate)

    @property
    def cell_bits(self) -> int:
        return CELL_BITS[self.constellation]

    @property
    def cells(self) -> int:
        return self.code.bits // self.cell_bits

    @property
    def rotation_rad(self) -> float:
        return _ROTATIONS_RAD[self.cell_bits] if self.is_rotated else 0.0

    @cached_property
    def bit_places(self) -> np.ndarray:
        """Where each bit of a word is sent, for a word whose parity is interleaved."""
        if self.cell_bits == 2:
            is_interleaved = self.rate in ("1/3", "2/5")
            return np.arange(self.code.bits) if is_interleaved else grouped_order(self.code)
        key = self.frame, self.cell_bits
        usual = USUAL_DEMULTIPLEXING.get(self.cell_bits) or _DEMULTIPLEXING[(*key, "")]
        outputs = _DEMULTIPLEXING.get((*key, self.rate), usual)
        return through_columns(self.code.bits, _TWISTS[key], outputs)

    @cached_property
    def cell_order(self) -> np.ndarray:
        """Where the cell interleaver puts each cell of the first block."""
        return permutation((self.cells - 1).bit_length(), self.cells)

    @cached_property
    def cell_shifts(self) -> np.ndarray:
        """What it adds for each later block of one time interleaving."""
        bits = (self.cells - 1).bit_length()
        turned = sum((np.arange(1 << bits) >> at & 1) << (bits - 1 - at) for at in range(bits))
        return np.asarray(turned)[np.asarray(turned) < self.cells]

    def block_layout(self, blocks: int, interleavings: int) -> np.ndarray:
        """Where the blocks of an interleaving frame lie. With 0 interleavings they lie in a row.

        Each row is the kernels' struct Block, in dvbt2/demap.h.
        """
        if not interleavings:
            return np.array(
                [(n * self.cells, 0, 1, self.cells // COLUMNS_PER_BLOCK) for n in range(blocks)],
                np.int32,
            ).reshape(-1, 4)
        rows, done = [], 0
        for part in range(interleavings):
            count = blocks // interleavings + (part >= interleavings - blocks % interleavings)
            for n in range(count):
                first = done * self.cells + COLUMNS_PER_BLOCK * n
                rows.append((first, self.cell_shifts[n], COLUMNS_PER_BLOCK * count, 1))
            done += count
        return np.array(rows, np.int32).reshape(-1, 4)
