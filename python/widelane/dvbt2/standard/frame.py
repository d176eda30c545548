"""What each carrier of each symbol of a frame holds (clauses 8.3, 8.5 and 9)."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property

import numpy as np

from widelane.dvbt2.standard import p1
from widelane.dvbt2.standard.sequences import carriers, frame_signs, permutation, pilot_signs

# A channel's width, and the rate at which the standard counts its samples.
RATES_HZ = {
    8e6: 64e6 / 7,
    7e6: 8e6,
    6e6: 48e6 / 7,
    5e6: 40e6 / 7,
    1.7e6: 131e6 / 71,
    10e6: 80e6 / 7,
}
GUARDS = "1/32", "1/16", "1/8", "1/4", "1/128", "19/128", "19/256"  # in the order of their codes
# For each pilot pattern: the carriers between those with pilots, the symbols between two pilots of
# one, and their amplitude.
PATTERNS = {
    1: (3, 4, 4 / 3), 2: (6, 2, 4 / 3), 3: (6, 4, 7 / 4), 4: (12, 2, 7 / 4),
    5: (12, 4, 7 / 3), 6: (24, 2, 7 / 3), 7: (24, 4, 7 / 3), 8: (6, 16, 7 / 3),
}  # fmt: skip
_NOT_CLOSED_IN_SISO = {("1/128", 7), ("1/32", 4), ("1/16", 2), ("19/256", 2)}

# These tables go by the FFT size in units of 1024.
_EXTENSIONS = {8: 48, 16: 144, 32: 288}  # the carriers that are added on each side
_CONTINUAL_MODULI = {1: 1632, 2: 1632, 4: 3264, 8: 6528, 16: 13_056, 32: 32_768}
_CONTINUAL_AMPLITUDES = {1: 4 / 3, 2: 4 / 3, 4: 4 * 2**0.5 / 3}
_USUAL_CONTINUAL_AMPLITUDE = 8 / 3
_MOVES = {  # of the frequency interleaver's bits, for even and for odd symbols
    1: ((4, 3, 2, 1, 0, 5, 6, 7, 8), (3, 2, 5, 0, 1, 4, 7, 8, 6)),
    2: ((0, 7, 5, 1, 8, 2, 6, 9, 3, 4), (3, 2, 7, 0, 1, 5, 8, 4, 9, 6)),
    4: ((7, 10, 5, 8, 1, 2, 4, 9, 0, 3, 6), (6, 2, 7, 10, 8, 0, 3, 4, 1, 9, 5)),
    8: ((5, 11, 3, 0, 10, 8, 6, 9, 2, 4, 1, 7), (8, 10, 7, 6, 0, 5, 2, 1, 3, 9, 4, 11)),
    16: ((8, 4, 3, 2, 0, 11, 1, 5, 12, 10, 6, 7, 9), (7, 9, 5, 3, 11, 1, 4, 0, 2, 12, 10, 8, 6)),
    32: ((6, 5, 0, 10, 8, 1, 11, 12, 2, 9, 4, 3, 13, 7),) * 2,
}


@cache
def guard_samples(fft_size: int, guard: str) -> int:
    return int(fft_size * Fraction(guard))


@dataclass(frozen=True, eq=False)
class SymbolKind:
    """One symbol's carriers.

    Attributes:
        pilots: The value of each carrier's pilot before the symbol's own sign, or 0.
        is_inverted: Where MISO's second transmitters invert that.
        data: The carriers of the data cells, in the order before the frequency interleaver.
        partners: For each of those, the other carrier of its MISO pair.
    """

    pilots: np.ndarray
    is_inverted: np.ndarray
    data: np.ndarray
    partners: np.ndarray


@dataclass(frozen=True)
class Frame:
    """The shape of a T2 frame. Without data symbols it is just the P2 symbols, as P1 tells."""

    fft_size: int
    guard: str
    is_miso: bool
    is_extended: bool = False
    pilot_pattern: int = 1
    data_symbols: int = 0
    reserves_tones: bool = False

    @property
    def _kilo(self) -> int:
        return self.fft_size // 1024

    @property
    def extension(self) -> int:
        return _EXTENSIONS.get(self._kilo, 0) if self.is_extended else 0

    @property
    def carriers(self) -> int:
        return 852 * self._kilo + 1 + 2 * self.extension

    @property
    def p2_symbols(self) -> int:
        return max(16 // self._kilo, 1)

    @property
    def symbols(self) -> int:
        return self.p2_symbols + self.data_symbols

    @property
    def guard_samples(self) -> int:
        return guard_samples(self.fft_size, self.guard)

    @property
    def symbol_samples(self) -> int:
        return self.fft_size + self.guard_samples

    @property
    def samples(self) -> int:
        return p1.SAMPLES + self.symbols * self.symbol_samples

    @property
    def p2_spacing(self) -> int:
        return 6 if self._kilo == 32 and not self.is_miso else 3

    @property
    def pilot_spacing(self) -> int:
        """Between the carriers that have a pilot in some symbol, in every kind of symbol."""
        return PATTERNS[self.pilot_pattern][0] if self.data_symbols else self.p2_spacing

    @property
    def has_closing_symbol(self) -> bool:
        if not self.data_symbols or self.pilot_pattern == 8:
            return False
        return self.is_miso or (self.guard, self.pilot_pattern) not in _NOT_CLOSED_IN_SISO

    @property
    def normal_symbols(self) -> slice:
        return slice(self.p2_symbols, self.symbols - self.has_closing_symbol)

    @cached_property
    def signs(self) -> np.ndarray:
        return frame_signs(self.symbols)

    @cached_property
    def continual_carriers(self) -> np.ndarray:
        groups = range(1, self._kilo.bit_length() + 1)
        listed = np.concatenate([carriers(f"continual {self.pilot_pattern} {n}") for n in groups])
        own = listed % _CONTINUAL_MODULI[self._kilo]
        if self.extension:
            own = np.r_[own, carriers(f"extended {self._kilo} {self.pilot_pattern}")]
        return np.unique(own[own < self.carriers])

    @cached_property
    def kinds(self) -> list[SymbolKind]:
        """That of each symbol. Alike ones are one object."""
        made: dict[tuple[str, int], SymbolKind] = {}
        period, kinds = PATTERNS[self.pilot_pattern][1], []
        for symbol in range(self.symbols):
            key, make = ("normal", symbol % period), self._normal
            if symbol < self.p2_symbols:
                key, make = ("p2", symbol % 2), self._p2
            elif symbol >= self.normal_symbols.stop:
                key, make = ("closing", 0), self._closing
            if key not in made:
                made[key] = self._kind(symbol, *make(symbol))
            kinds.append(made[key])
        return kinds

    def _p2(self, symbol: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pilots' amplitudes, where MISO inverts them, and the reserved tones."""
        k, edge = np.arange(self.carriers), self.extension
        reserved = carriers(f"p2 tones {self._kilo}") + edge
        is_pilot = (k % self.p2_spacing == 0) | (k < edge) | (k >= self.carriers - edge)
        if self.is_miso:
            is_pilot[[edge + 1, edge + 2, -edge - 2, -edge - 3]] = True
            beside = reserved + np.choose(reserved % 3, [0, 1, -1])
            is_pilot[np.setdiff1d(beside, reserved)] = True
        amplitude = (37 if self.p2_spacing == 6 else 31) ** 0.5 / 5
        return amplitude * is_pilot, k % 6 == 3, reserved

    def _spaced(self, symbol: int, is_pilot: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The amplitudes of those pilots and the edge pilots, and where MISO inverts any."""
        spacing, _, amplitude = PATTERNS[self.pilot_pattern]
        is_pilot[[0, -1]] = True
        is_inverted = np.arange(self.carriers) % (2 * spacing) == spacing
        is_inverted[[0, -1]] = symbol % 2
        return amplitude * is_pilot, is_inverted

    def _normal(self, symbol: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        spacing, period, _ = PATTERNS[self.pilot_pattern]
        shift = (spacing * symbol + self.extension) % (spacing * period)
        is_scattered = np.arange(self.carriers) % (spacing * period) == shift
        amplitudes, is_inverted = self._spaced(symbol, is_scattered)
        continual = self.continual_carriers[amplitudes[self.continual_carriers] == 0]
        amplitudes[continual] = _CONTINUAL_AMPLITUDES.get(self._kilo, _USUAL_CONTINUAL_AMPLITUDE)
        reserved = carriers(f"tones {self._kilo}" if self.reserves_tones else "") + shift
        return amplitudes, is_inverted, reserved

    def _closing(self, symbol: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        is_pilot = np.arange(self.carriers) % self.pilot_spacing == 0
        is_pilot[-2] = (self._kilo, self.pilot_pattern) in ((1, 4), (1, 5), (2, 7))
        reserved = carriers(f"p2 tones {self._kilo}" if self.reserves_tones else "")
        return *self._spaced(symbol, is_pilot), reserved + self.extension

    def _kind(
        self, symbol: int, amplitudes: np.ndarray, is_inverted: np.ndarray, reserved: np.ndarray
    ) -> SymbolKind:
        is_data = amplitudes == 0
        is_data[reserved] = False
        data = np.flatnonzero(is_data)
        order = permutation(
            self.fft_size.bit_length() - 1, len(data), _MOVES[self._kilo][symbol % 2]
        )
        if self._kilo != 32 or symbol % 2:  # 32K's even symbols use the permutation backwards
            order = np.argsort(order)
        signs = pilot_signs(_EXTENSIONS.get(self._kilo, 0) - self.extension, self.carriers)
        pilots = (amplitudes * signs).astype(np.float32)
        partners = data[np.minimum(order ^ 1, len(data) - 1)]
        return SymbolKind(pilots, is_inverted & self.is_miso, data[order], partners)

    def places(self, skipped: int = 0, *, of_partners: bool = False) -> list[np.ndarray]:
        """For each symbol, where its cells lie in a flat [symbol, carrier].

        The first `skipped` cells of each P2 symbol, which hold the signalling, are left out.
        """
        places = []
        for symbol, kind in enumerate(self.kinds):
            own = (kind.partners if of_partners else kind.data) + symbol * self.carriers
            places.append(own[skipped if symbol < self.p2_symbols else 0 :].astype(np.int32))
        return places
