"""How a signal is described. The rest of the receiver works from these descriptions alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from widelane.errors import InputError
from widelane.gnss.signals.identity import PRNS_OF, SatelliteId, System
from widelane.settings.gnss import RATE_HZ

L1_HZ, L5_HZ = 1575.42e6, 1176.45e6
L5_DISPERSION = (L1_HZ / L5_HZ) ** 2
# Every signal is tracked a millisecond at a time. A longer code is cut into slices of that length,
# and in tracking, in its records and in navigation a "period" is one slice.
SLICE_S = 0.001
_BOC_PEAK_SLOPE = 3.0

# These two are as in cn0_dbhz() of lock.h, which gives their reasons.
_POWER_IN_CHIP_SUM = 2 / 3
_LEAST_NOISE_SHARE = 0.1


def as_chips(bits: np.ndarray) -> np.ndarray:
    """Bits as +1 for 0 and -1 for 1."""
    chips = 1 - 2 * bits.astype(np.float32)
    chips.flags.writeable = False  # they are cached, and so shared
    return chips


def same_for_all(digits: str) -> Callable[[int], np.ndarray]:
    """A secondary code that all satellites share."""
    chips = as_chips(np.array([int(digit) for digit in digits]))
    return lambda _: chips


@dataclass(frozen=True, kw_only=True)
class Component:
    """One spreading code of a signal: its data, or its pilot.

    Attributes:
        code: Gives, for a PRN, one period of chips as +1 and -1.
        secondary_code: Gives, for a PRN, the sign of each code period, repeating; or None.
        phase: The component's carrier against that of the tracked component. 1j leads by a
            quarter cycle.
        amplitude: Over that of the tracked component.
        periods_per_symbol: The code periods in one symbol of the navigation message. A pilot has
            no symbols, and leaves this at 1.
    """

    code: Callable[[int], np.ndarray]
    secondary_code: Callable[[int], np.ndarray] | None = None
    phase: complex = 1
    amplitude: float = 1.0
    periods_per_symbol: int = 1

    def secondary_signs(self, prn: int, periods: np.ndarray) -> np.ndarray:
        """The secondary code as +1 and -1.

        Args:
            prn: The satellite's number.
            periods: Numbers of code periods, counted from a start of the secondary code.
        """
        signs = self.secondary_code(prn) if self.secondary_code else np.ones(1, np.float32)
        return signs[periods % len(signs)]


@dataclass(frozen=True, kw_only=True)
class Signal:
    """A spread-spectrum signal that satellites send on one carrier.

    Attributes:
        name: What users type to choose it.
        systems: The systems that send it. Their PRNs differ.
        carrier_hz: The carrier's frequency.
        chip_rate_hz: The rate of its codes.
        code_chips: The chips in one period of each code.
        is_boc: Whether the second half of each chip is inverted, as in BOC(1,1).
        data: The component that carries the navigation message.
        pilot: A component without data, which the loops then follow, or None.
        message: The navigation message, and so the framer: a key of FORMATS in messages/formats.py.
        rinex_code: The band and attribute by which RINEX 3 names its observations.
        least_samples_per_chip: The lowest sample rate at which it is received.
        least_spacing_chips: The narrowest default distance from the early correlator to the late.
    """

    name: str
    systems: tuple[System, ...]
    carrier_hz: float
    chip_rate_hz: float
    code_chips: int
    is_boc: bool = False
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
    def slice_chips(self) -> int:
        """The chips in a millisecond."""
        return self.code_chips // self.period_ms

    @property
    def symbol_ms(self) -> int:
        """The length of a symbol of the navigation message."""
        return self.data.periods_per_symbol * self.period_ms

    @property
    def pulse_rate_hz(self) -> float:
        """How often its sign can change: once a chip, or twice with BOC."""
        return 2 * self.chip_rate_hz if self.is_boc else self.chip_rate_hz

    @property
    def peak_slope(self) -> float:
        """The share of the correlation's peak that is lost with each chip of delay."""
        return _BOC_PEAK_SLOPE if self.is_boc else 1.0

    @property
    def tracked(self) -> Component:
        """The component that is searched for, and that the loops follow."""
        return self.pilot or self.data

    @property
    def components(self) -> list[Component]:
        """The tracked component first."""
        return [self.pilot, self.data] if self.pilot else [self.data]

    @cached_property
    def pattern_periods(self) -> int:
        """The code periods after which all secondary codes and symbols start together again."""
        codes = [each.secondary_code for each in self.components if each.secondary_code]
        return math.lcm(self.data.periods_per_symbol, *(len(code(self.prns[0])) for code in codes))

    @property
    def pattern_ms(self) -> int:
        """The same in milliseconds."""
        return self.pattern_periods * self.period_ms

    @property
    def dispersion(self) -> float:
        """The ionosphere's delay of this signal, over its delay on L1."""
        return (L1_HZ / self.carrier_hz) ** 2

    @cached_property
    def satellites(self) -> list[SatelliteId]:
        """Those that may send it."""
        return [SatelliteId(system, prn) for system in self.systems for prn in PRNS_OF[system]]

    @cached_property
    def prns(self) -> list[int]:
        """Their numbers."""
        return [each.number for each in self.satellites]

    def satellite_id(self, prn: int) -> SatelliteId:
        """The satellite that sends one of this signal's codes.

        Args:
            prn: The code's number. InputError is raised if there is no such code.
        """
        if prn not in self.prns:
            spans = (f"{PRNS_OF[each][0]} to {PRNS_OF[each][-1]}" for each in self.systems)
            raise InputError(f"prn must be from {' or '.join(spans)}, not {prn}")
        return self.satellites[self.prns.index(prn)]

    def code(self, prn: int) -> np.ndarray:
        """One period of the tracked code as +1 and -1, at `pulse_rate_hz`.

        Args:
            prn: The satellite's number.
        """
        return self._pulses(self.tracked.code(prn))

    def codes(self, prn: int) -> list[np.ndarray]:
        """The same of each component, the tracked one first.

        Args:
            prn: The satellite's number.
        """
        return [self._pulses(component.code(prn)) for component in self.components]

    def cn0_dbhz(self, snr: np.ndarray, least_dbhz: float = 0.0) -> np.ndarray:
        """The C/N0 that an SNR shows.

        Args:
            snr: Of a millisecond, against a covariance that includes the satellite itself.
            least_dbhz: What anything less is given as.
        """
        own_share = snr * _POWER_IN_CHIP_SUM / self.slice_chips
        noise_share = np.maximum(1 - own_share, _LEAST_NOISE_SHARE)
        return 10 * np.log10(np.maximum(snr / noise_share / SLICE_S, 10 ** (least_dbhz / 10)))

    def fits(self, rate_hz: float) -> bool:
        """Whether a sample rate is high enough for it.

        Args:
            rate_hz: The sample rate.
        """
        return rate_hz >= self._least_rate_hz or math.isclose(rate_hz, self._least_rate_hz)

    def check_rate(self, rate_hz: float) -> float:
        """Return the sample rate, or raise InputError if the signal cannot be received at it.

        Args:
            rate_hz: The sample rate.
        """
        least_hz = self._least_rate_hz
        if math.isclose(rate_hz, least_hz):  # Companion's 12.276M may be a hair short
            return least_hz
        if not least_hz <= rate_hz <= RATE_HZ.high:
            raise InputError(
                f"the sample rate must be from {least_hz / 1e6:g} to {RATE_HZ.high / 1e6:g} Msps, "
                f"not {rate_hz / 1e6:.9g}, for {self.name}"
            )
        return float(rate_hz)

    @property
    def _least_rate_hz(self) -> float:
        return float(round(self.least_samples_per_chip * self.chip_rate_hz))

    def _pulses(self, chips: np.ndarray) -> np.ndarray:
        return np.column_stack([chips, -chips]).ravel() if self.is_boc else chips
