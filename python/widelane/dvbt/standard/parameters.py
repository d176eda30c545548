"""The choices that a DVB-T transmitter makes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from widelane.dvbt.standard.frame import GUARDS, MODES, data_cells
from widelane.errors import InputError, check_choice
from widelane.settings.dvbt import CODE_RATE, CONSTELLATION

# Each is in the order of its TPS codes (EN 300 744 clause 4.6.2).
CONSTELLATIONS = CONSTELLATION.choices
CODE_RATES = CODE_RATE.choices
ALPHAS = (0, 1, 2, 4)


class Lattice(NamedTuple):
    """A constellation. On each axis its points lie at ±(alpha + 2 i) units (clause 4.3.5).

    Attributes:
        levels: The values that i takes, from 0.
        alpha: The innermost level, in units.
        unit: The unit that gives the constellation a mean power of one.
    """

    levels: int
    alpha: int
    unit: float


@dataclass(frozen=True)
class Parameters:
    """How a signal is modulated and coded, as its transmission parameter signalling tells.

    Attributes:
        mode: The FFT's size, `2k` or `8k`.
        guard: The guard interval as a share of the useful symbol: `1/32`, `1/16`, `1/8` or `1/4`.
        constellation: `qpsk`, `16qam` or `64qam`.
        code_rate: The inner code's rate, from `1/2` to `7/8`, for the only stream or the
            high-priority one.
        hierarchy: Alpha of a hierarchical signal, which is 1, 2 or 4, or 0 for none.
        lp_code_rate: The low-priority stream's rate, or None without hierarchy.
    """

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
        """The coded bits in one cell: 2, 4 or 6."""
        return 2 + 2 * CONSTELLATIONS.index(self.constellation)

    @property
    def symbol_bits(self) -> int:
        """The coded bits in one OFDM symbol, of both streams together."""
        return self.cell_bits * data_cells(self.mode)

    @property
    def lattice(self) -> Lattice:
        """Where the constellation's points lie."""
        levels = 1 << (self.cell_bits // 2 - 1)
        alpha = max(self.hierarchy, 1)
        sum_of_squares = sum((alpha + 2 * i) ** 2 for i in range(levels))
        return Lattice(levels, alpha, unit=math.sqrt(levels / 2 / sum_of_squares))
