"""A batch of symbols after the FFT, and what their pilots show before the channel is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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
# After such a slip a window may straddle two symbols, and then 2K's 17 TPS carriers are too noisy
# to be judged one symbol at a time. So the four symbols that it affects are also judged together.
# In simulation their mean reaches about 0.4 in the direction of ±120°. That of a steady signal
# stays under 0.05, even for QPSK 1/2 in the Rayleigh channel, near the least C/N that decodes.
_LEAST_SLIP_EVIDENCE = 0.25
# A receiver counts as moving if most rows' coherence over four symbols is under this share of that
# over one. In an urban channel in 8K that starts at about 20 Hz of Doppler.
_MOST_MOVING_RATIO, _LEAST_STEP_COHERENCE = 0.97, 0.5
_THIRD_OF_A_TURN = np.exp(2j * np.pi / 3)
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
        tps_agrees = self._tps_agreement().real > _LEAST_TPS_AGREEMENT
        still = np.minimum(continual, scattered) * tps_agrees
        return np.maximum(still, self._coherence_in_motion()) if self.is_moving else still

    @cached_property
    def is_moving(self) -> bool:
        """Whether the channel changes much more in four symbols than in one."""
        products = self.products[PILOT_PHASES:]
        over_one, over_four = np.abs(products["rotation"]), np.abs(products["continual"])
        has_signal = over_one > _LEAST_STEP_COHERENCE * products["continual_size"]
        has_changed = has_signal & (over_four < _MOST_MOVING_RATIO * over_one)
        return np.sum(has_changed) > max(np.sum(has_signal) / 2, PILOT_PHASES)

    def _coherence_in_motion(self) -> np.ndarray:
        """Each row must be like the one before, and its scattered pilots like their neighbours."""
        sizes = np.pad(self.products["continual_size"][PILOT_PHASES:], (PILOT_PHASES, 0), "edge")
        steps = np.abs(self.products["rotation"]) / (sizes + _TINY)
        products = self.pilots[:, 1:] * self.pilots[:, :-1].conj()
        products /= abs(products) ** 0.5 + _TINY  # so that a tone does not rule them
        smoothness = abs(products.sum(axis=1)) / (abs(products).sum(axis=1) + _TINY)
        both = np.minimum(steps, smoothness.tolist())[1:]
        return sliding_window_view(both, PILOT_PHASES).min(axis=1)

    def slip_of_a_third(self) -> int | None:
        """The first value of coherence() that a slip of a third of a symbol affects, if any."""
        agreement = self._tps_agreement()
        if len(agreement) < PILOT_PHASES or self.is_moving:
            return None
        means = np.convolve(agreement, np.full(PILOT_PHASES, 1 / PILOT_PHASES), "valid")
        evidence = np.maximum((means * _THIRD_OF_A_TURN).real, (means / _THIRD_OF_A_TURN).real)
        slips = np.flatnonzero(evidence > np.maximum(means.real, _LEAST_SLIP_EVIDENCE))
        if not len(slips):
            return None
        # Means that take in only part of the slip may pass too, so the best nearby is taken.
        first = int(slips[0])
        return first + int(evidence[first : first + PILOT_PHASES].argmax())

    def tps_bits(self) -> np.ndarray:
        """Each row's TPS bit, which is 1 if the TPS carriers changed sign against the pilots."""
        return (self.products["tps"] * self.products["rotation"].conj()).real < 0

    def _tps_agreement(self) -> np.ndarray:
        """How one set of TPS carriers turns over four rows, against how the other set does."""
        products = self.products[PILOT_PHASES:]
        one_above, two_above = (products["thirds"] / (products["thirds_size"] + _TINY)).T
        return one_above * two_above.conj()
