"""Where the pilots and the data lie: EN 300 744 clauses 4.3.4, 4.4 and 4.5."""

from functools import cache, cached_property

import numpy as np

from widelane.fec import Scrambler

MODES = {"2k": 2048, "8k": 8192}
GUARDS = {"1/32": 32, "1/16": 16, "1/8": 8, "1/4": 4}  # in the order of their TPS codes
PERIODS_PER_HZ = 8 / 7  # the elementary rate over the channel's width
OCCUPIED = 1705 / 2048  # of the elementary rate
PILOT_BOOST = 4 / 3

# Tables 7 and 8. The 8K lists repeat these every 1704 carriers.
_CONTINUAL = (
    0, 48, 54, 87, 141, 156, 192, 201, 255, 279, 282, 333, 432, 450, 483, 525, 531, 618, 636, 714,
    759, 765, 780, 804, 873, 888, 918, 939, 942, 969, 984, 1050, 1101, 1107, 1110, 1137, 1140, 1146,
    1206, 1269, 1323, 1377, 1491, 1683, 1704,
)  # fmt: skip
_TPS = (34, 50, 209, 346, 413, 569, 595, 688, 790, 901, 1073, 1219, 1262, 1286, 1469, 1594, 1687)
# Clause 4.3.4.2: the register's taps, and where each of its bits goes, lowest first.
_SYMBOL_TAPS = {"2k": (0, 3), "8k": (0, 1, 4, 6)}
_SYMBOL_WIRES = {"2k": (4, 3, 9, 6, 2, 8, 1, 5, 7, 0), "8k": (7, 1, 4, 2, 9, 6, 8, 10, 0, 3, 11, 5)}
_BIT_BLOCK, _BIT_SHIFTS = 126, (0, 63, 105, 42, 21, 84)


class Frame:
    """The carriers of a mode. A symbol's phase is its number modulo four."""

    def __init__(self, mode: str) -> None:
        self.mode, self.size = mode, MODES[mode]
        repeats = 1704 * np.arange(self.size // 2048)[:, None]
        self.carriers, self.cells = 1704 * len(repeats) + 1, 1512 * len(repeats)
        self.padded = -(-self.carriers // 16) * 16
        self.pilot_width = -(-(self.carriers // 3 + 32) // 64) * 16
        self.continual, self.tps = np.unique(repeats + _CONTINUAL), (repeats + _TPS).ravel()
        sequence = Scrambler(polynomial=(11, 9), seed=0x7FF, delay=11).process(bytes(self.carriers))
        self.pilot_values = PILOT_BOOST * (1 - 2.0 * sequence)
        self.is_pilot = (
            np.arange(self.carriers) % 12 == 3 * np.arange(4)[:, None]
        )  # [phase, carrier]
        self.is_pilot[:, self.continual] = True
        self.is_data = ~self.is_pilot
        self.is_data[:, self.tps] = False

    @cached_property
    def _permutation(self) -> np.ndarray:
        """H(q) of the symbol interleaver."""
        wires, words = _SYMBOL_WIRES[self.mode], [0, 0, 1]
        taps = sum(1 << tap for tap in _SYMBOL_TAPS[self.mode])
        while len(words) < self.size:
            words.append(words[-1] >> 1 | ((words[-1] & taps).bit_count() & 1) << (len(wires) - 1))
        bits = np.array(words)[:, None] >> np.arange(len(wires)) & 1
        addresses = bits @ (1 << np.array(wires)) + np.arange(self.size) % 2 * (self.size // 2)
        return addresses[addresses < self.cells]

    def bit_order(self, bits: int, hierarchical: bool) -> np.ndarray:
        """[phase, coded bit]: its place among a symbol's [bit of the cell, padded carrier].

        In a hierarchical mode the high-priority stream's bits come first.
        """
        groups = [range(2), range(2, bits)] if hierarchical else [range(bits)]
        word = np.arange(self.cells)[:, None]
        order = np.empty((4, self.cells * bits), np.uint16)
        for phase in range(4):
            cell_of_word = np.argsort(self._permutation) if phase % 2 else self._permutation
            carrier_of_word = np.flatnonzero(self.is_data[phase])[cell_of_word]
            places = []
            for group in groups:
                lanes = np.array([*group[::2], *group[1::2]])
                sent_in = (
                    word - word % _BIT_BLOCK + (word - np.take(_BIT_SHIFTS, lanes)) % _BIT_BLOCK
                )
                places.append((lanes * self.padded + carrier_of_word[sent_in]).ravel())
            order[phase] = np.concatenate(places)
        return order


frame_of = cache(Frame)
