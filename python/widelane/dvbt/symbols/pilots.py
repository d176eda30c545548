"""A batch of symbols after the FFT, and what their pilots show before the channel is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widelane.dvbt.standard.frame import PILOT_PHASES
from widelane.dvbt.symbols.bursts import Bursts

# The struct Products of widelane/dvbt/pilots.h, which describes the fields.
PRODUCTS = np.dtype(
    [
        ("rotation", "c8"),
        ("slope", "c8"),
        ("tps", "c8"),
        ("continual", "c8"),
        ("scattered", "c8"),
        ("thirds", "c8", 2),
        ("continual_size", "f4"),
        ("scattered_size", "f4"),
        ("thirds_size", "f4", 2),
    ]
)
# A slip of a third of a symbol turns the two sets of TPS carriers 120° apart. Their agreement is
# then -0.5 on a clean signal, where it should be 1, and noise draws both values towards 0. The
# limit lies between -0.5 and 0, so that noise alone seldom passes for a slip.
_LEAST_TPS_AGREEMENT = -0.15
_TINY = 1e-30  # keeps silence from dividing by zero


@dataclass(frozen=True, kw_only=True)
class Symbols:
    """Consecutive symbols, one in each row.

    Attributes:
        spectra: [row, carrier], on the device.
        pilots: [row, scattered pilot]: the channel as each of those shows it, on the device.
        products: A PRODUCTS for each row, on the host.
        pilot_phase: That of the first row.
        bursts: The impulses that were blanked before the FFT.
    """

    spectra: Any
    pilots: Any
    products: np.ndarray
    pilot_phase: int
    bursts: Sequence[Bursts] = ()

    @property
    def count(self) -> int:
        return len(self.products)

    def first(self, count: int) -> "Symbols":
        """The same, cut off after `count` rows."""
        return replace(
            self,
            spectra=self.spectra[:count],
            pilots=self.pilots[:count],
            products=self.products[:count],
        )

    def coherence(self) -> np.ndarray:
        """How well each row's pilots match those four rows later, from 0 to 1.

        It is near 1 while the timing holds. Dropped samples turn each carrier by a different angle,
        which takes it near 0. The last four rows have no value.
        """
        products = self.products[PILOT_PHASES:]
        continual = np.abs(products["continual"]) / (products["continual_size"] + _TINY)
        scattered = np.abs(products["scattered"]) / (products["scattered_size"] + _TINY)
        # Pilots lie on multiples of three, so only TPS carriers show a slip of a third of a symbol.
        one_above, two_above = (products["thirds"] / (products["thirds_size"] + _TINY)).T
        tps_agrees = (one_above * two_above.conj()).real > _LEAST_TPS_AGREEMENT
        return np.minimum(continual, scattered) * tps_agrees

    def tps_bits(self) -> np.ndarray:
        """Each row's TPS bit, which is 1 if the TPS carriers changed sign against the pilots."""
        return (self.products["tps"] * self.products["rotation"].conj()).real < 0
