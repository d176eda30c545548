"""Where the pilots and the data lie: EN 300 744 clauses 4.3.4, 4.4 and 4.5.

The standard counts time in elementary periods, which are the samples of the FFT. The elementary
rate is their inverse: 64/7 MHz in a channel of 8 MHz.
"""

from functools import cache, cached_property

import numpy as np

from widelane.fec import Scrambler

# Each mode's FFT size, and the FFT size over each guard's length, in the order of their TPS codes.
MODES = {"2k": 2048, "8k": 8192}
GUARDS = {"1/32": 32, "1/16": 16, "1/8": 8, "1/4": 4}
ELEMENTARY_RATE_PER_HZ = 8 / 7  # the elementary rate over the channel's width
OCCUPIED = 1705 / 2048  # the share of the elementary rate that has carriers
FILLED = OCCUPIED * ELEMENTARY_RATE_PER_HZ  # the share of the channel's width that has carriers

# Clause 4.5.3: a symbol has a scattered pilot on every twelfth carrier. They move up by three
# carriers with each symbol, and so repeat after four. A symbol's place in that cycle is its phase.
PILOT_SPACING = 3
PILOT_PHASES = 4
PILOT_BOOST = 4 / 3  # a pilot's amplitude over the data's RMS (clause 4.5.5)

# An 8K symbol is laid out as four 2K symbols side by side, which share their edge carriers.
_SPACINGS_IN_2K = 1704
_DATA_CELLS_IN_2K = 1512
# Tables 7 and 8: the carriers of the continual pilots and of TPS in 2K.
_CONTINUAL = (
    0, 48, 54, 87, 141, 156, 192, 201, 255, 279, 282, 333, 432, 450, 483, 525, 531, 618, 636, 714,
    759, 765, 780, 804, 873, 888, 918, 939, 942, 969, 984, 1050, 1101, 1107, 1110, 1137, 1140, 1146,
    1206, 1269, 1323, 1377, 1491, 1683, 1704,
)  # fmt: skip
_TPS = (34, 50, 209, 346, 413, 569, 595, 688, 790, 901, 1073, 1219, 1262, 1286, 1469, 1594, 1687)

# Clause 4.3.4.1: the bit interleaver's block, and the cyclic shift of each bit of a cell.
_BIT_BLOCK = 126
_BIT_SHIFTS = (0, 63, 105, 42, 21, 84)
# Clause 4.3.4.2: the symbol interleaver's register taps, and where each of the register's bits
# goes in the address, lowest first.
_SYMBOL_TAPS = {"2k": (0, 3), "8k": (0, 1, 4, 6)}
_SYMBOL_WIRES = {"2k": (4, 3, 9, 6, 2, 8, 1, 5, 7, 0), "8k": (7, 1, 4, 2, 9, 6, 8, 10, 0, 3, 11, 5)}

# The CPU kernels read whole vectors of up to 16 floats, and the channel's filter reads two such
# vectors past the last pilot.
_VECTOR_FLOATS = 16


def data_cells(mode: str) -> int:
    """The cells of one symbol that carry data."""
    return _DATA_CELLS_IN_2K * MODES[mode] // MODES["2k"]


class Frame:
    """The carriers of one mode. They are numbered from 0 at the lowest frequency.

    Attributes:
        mode: `2k` or `8k`.
        size: The FFT's size.
        carriers: The carriers in use.
        cells: Those of them that carry data in any one symbol.
        pilot_carriers: Those that carry a scattered pilot in some symbol: every third.
        padded: `carriers`, rounded up to whole vectors for the kernels.
        pilot_width: The room that the kernels need for one symbol's scattered pilots.
        continual: The carriers of the continual pilots.
        tps: The carriers of the transmission parameter signalling.
        pilot_values: What each carrier sends when it is a pilot.
        is_pilot: [pilot phase, carrier], for both scattered and continual pilots.
        is_data: [pilot phase, carrier].
    """

    def __init__(self, mode: str) -> None:
        self.mode = mode
        self.size = MODES[mode]
        sections = self.size // MODES["2k"]
        self.carriers = _SPACINGS_IN_2K * sections + 1
        self.cells = data_cells(mode)
        self.pilot_carriers = self.carriers // PILOT_SPACING + 1
        self.padded = _round_up(self.carriers, _VECTOR_FLOATS)
        grid_width = self.carriers // PILOT_SPACING + 2 * _VECTOR_FLOATS
        self.pilot_width = _round_up(grid_width, PILOT_PHASES * _VECTOR_FLOATS) // PILOT_PHASES

        section_starts = _SPACINGS_IN_2K * np.arange(sections)[:, None]
        self.continual = np.unique(section_starts + _CONTINUAL)
        self.tps = (section_starts + _TPS).ravel()
        # Clause 4.5.2: the pilots' signs are the sequence of x¹¹ + x² + 1, started with all ones.
        generator = Scrambler(polynomial=(11, 9), seed=0x7FF, delay=11)
        self.pilot_values = PILOT_BOOST * (1 - 2.0 * generator.process(bytes(self.carriers)))

        first_pilots = PILOT_SPACING * np.arange(PILOT_PHASES)[:, None]
        self.is_pilot = np.arange(self.carriers) % (PILOT_SPACING * PILOT_PHASES) == first_pilots
        self.is_pilot[:, self.continual] = True
        self.is_data = ~self.is_pilot
        self.is_data[:, self.tps] = False

    @property
    def bins(self) -> np.ndarray:
        """Each carrier's FFT bin, counted from 0 at the channel's centre."""
        return np.arange(self.carriers) - self.carriers // 2

    @cached_property
    def symbol_permutation(self) -> np.ndarray:
        """H(q) of the symbol interleaver (clause 4.3.4.2)."""
        wires = _SYMBOL_WIRES[self.mode]
        taps = sum(1 << tap for tap in _SYMBOL_TAPS[self.mode])
        states = [0, 0, 1]
        while len(states) < self.size:
            feedback = (states[-1] & taps).bit_count() & 1
            states.append(states[-1] >> 1 | feedback << (len(wires) - 1))
        bits = np.array(states)[:, None] >> np.arange(len(wires)) & 1
        toggling_top_bit = np.arange(self.size) % 2 * (self.size // 2)
        addresses = bits @ (1 << np.array(wires)) + toggling_top_bit
        return addresses[addresses < self.cells]

    @cached_property
    def word_carriers(self) -> np.ndarray:
        """[pilot phase, word]: where the symbol interleaver puts each."""
        # Even symbols are permuted by H, and odd ones by its inverse.
        cells = self.symbol_permutation, np.argsort(self.symbol_permutation)
        carriers = [np.flatnonzero(own)[cells[phase % 2]] for phase, own in enumerate(self.is_data)]
        return np.array(carriers, np.uint16)

    def bit_order(self, cell_bits: int, hierarchical: bool) -> np.ndarray:
        """The table that undoes both inner interleavers at once.

        Args:
            cell_bits: The bits in one cell of the constellation.
            hierarchical: Whether the first two bits of each cell are a stream of their own. That
                high-priority stream then comes first in the result.

        Returns:
            [pilot phase, coded bit]: that bit's index in a symbol's flattened soft bits, which are
            [bit of the cell, padded carrier].
        """
        streams = [range(2), range(2, cell_bits)] if hierarchical else [range(cell_bits)]
        word = np.arange(self.cells)[:, None]
        block_start = word - word % _BIT_BLOCK
        order = np.empty((PILOT_PHASES, self.cells * cell_bits), np.uint16)
        for phase, carrier_of_word in enumerate(self.word_carriers.astype(int)):
            indices = []
            for stream in streams:
                # The demultiplexer deals a stream's bits to the even bits of a cell, then the odd.
                bit_of_cell = np.array([*stream[::2], *stream[1::2]])
                sent_in = block_start + (word - np.take(_BIT_SHIFTS, bit_of_cell)) % _BIT_BLOCK
                indices.append((bit_of_cell * self.padded + carrier_of_word[sent_in]).ravel())
            order[phase] = np.concatenate(indices)
        return order


frame_of = cache(Frame)


def _round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple
