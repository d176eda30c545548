"""How a signal is described. The rest of the receiver works from these descriptions alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from widelane.errors import InputError
from widelane.gnss.signals.identity import PRNS_OF, SatelliteId, System, check_prn
from widelane.settings.gnss import RATE_HZ

L1_HZ = 1575.42e6

# These two are as in cn0_dbhz() of lock.h, which gives their reasons.
_POWER_IN_CHIP_SUM = 2 / 3
_LEAST_NOISE_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Component:
    """One spreading code of a signal: its data, or its pilot.

    Attributes:
        code: Gives, for a PRN, one period of chips as +1 and -1.
        secondary_code: One digit for each code period, repeating; a 1 inverts that period.
        phase: The component's carrier against that of the tracked component. 1j leads by a
            quarter cycle.
        periods_per_symbol: The code periods in one symbol of the navigation message. A pilot has
            no symbols, and leaves this at 1.
    """

    code: Callable[[int], np.ndarray]
    secondary_code: str = ""
    phase: complex = 1
    periods_per_symbol: int = 1

    def secondary_signs(self, periods: np.ndarray) -> np.ndarray:
        """The secondary code as +1 and -1.

        Args:
            periods: Numbers of code periods, counted from a start of the secondary code.
        """
        digits = self.secondary_code or "0"
        signs = np.array([1 - 2 * int(digit) for digit in digits], np.float32)
        return signs[periods % len(signs)]


@dataclass(frozen=True, kw_only=True)
class Signal:
    """A spread-spectrum signal that the satellites of one system send on one carrier.

    Attributes:
        name: What users type to choose it.
        system: The system that sends it.
        carrier_hz: The carrier's frequency.
        chip_rate_hz: The rate of its codes.
        code_chips: The chips in one period of each code.
        data: The component that carries the navigation message.
        pilot: A component without data, which the loops then follow, or None.
        message: The navigation message, and so the framer: a key of FORMATS in messages/formats.py.
        rinex_code: The band and attribute by which RINEX 3 names its observations.
        least_samples_per_chip: The lowest sample rate at which it is received.
        least_spacing_chips: The narrowest default distance from the early correlator to the late.
    """

    name: str
    system: System
    carrier_hz: float
    chip_rate_hz: float
    code_chips: int
    data: Component
    pilot: Component | None = None
    message: str
    rinex_code: str
    least_samples_per_chip: float
    least_spacing_chips: float

    @cached_property
    def period_s(self) -> float:
        """The length of a code period."""
        return self.code_chips / self.chip_rate_hz

    @cached_property
    def period_ms(self) -> int:
        """The length of a code period, which is a whole number of milliseconds."""
        return round(1000 * self.period_s)

    @property
    def tracked(self) -> Component:
        """The component that is searched for, and that the loops follow."""
        return self.pilot or self.data

    @property
    def components(self) -> list[Component]:
        """The tracked component first."""
        return [self.pilot, self.data] if self.pilot else [self.data]

    @property
    def pattern_periods(self) -> int:
        """The code periods after which all secondary codes and symbols start together again."""
        lengths = [len(component.secondary_code) or 1 for component in self.components]
        return math.lcm(self.data.periods_per_symbol, *lengths)

    @property
    def dispersion(self) -> float:
        """The ionosphere's delay of this signal, over its delay on L1."""
        return (L1_HZ / self.carrier_hz) ** 2

    @property
    def prns(self) -> range:
        """The numbers of the satellites that may send it."""
        return PRNS_OF[self.system]

    def satellite_id(self, prn: int) -> SatelliteId:
        """The satellite that sends one of this signal's codes.

        Args:
            prn: The code's number. InputError is raised if there is no such code.
        """
        return SatelliteId(self.system, check_prn(prn, self.system))

    def code(self, prn: int) -> np.ndarray:
        """One period of the tracked code, as +1 and -1.

        Args:
            prn: The satellite's number.
        """
        return self.tracked.code(prn)

    def codes(self, prn: int) -> list[np.ndarray]:
        """One period of each component's code, the tracked one first.

        Args:
            prn: The satellite's number.
        """
        return [component.code(prn) for component in self.components]

    def cn0_dbhz(self, snr: np.ndarray) -> np.ndarray:
        """The C/N0 that an SNR shows.

        Args:
            snr: Of one code period, against a covariance that includes the satellite itself.
        """
        own_share = snr * _POWER_IN_CHIP_SUM / self.code_chips
        noise_share = np.maximum(1 - own_share, _LEAST_NOISE_SHARE)
        return 10 * np.log10(np.maximum(snr / noise_share / self.period_s, 1))

    def check_rate(self, rate_hz: float) -> float:
        """Return the sample rate, or raise InputError if the signal cannot be received at it.

        Args:
            rate_hz: The sample rate.
        """
        least_hz = float(round(self.least_samples_per_chip * self.chip_rate_hz))
        if math.isclose(rate_hz, least_hz):  # Companion's 12.276M may be a hair short
            return least_hz
        if not least_hz <= rate_hz <= RATE_HZ.high:
            raise InputError(
                f"the sample rate must be from {least_hz / 1e6:g} to {RATE_HZ.high / 1e6:g} Msps, "
                f"not {rate_hz / 1e6:.9g}"
            )
        return float(rate_hz)
