"""The signals that can be received: their rates and spreading codes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from widelane._errors import InputError, check_count

PRNS = range(1, 33)
MAX_RATE_HZ = 65e6  # a millisecond of full-scale sc16 samples must sum within 32 bits

# IS-GPS-200, table 3-Ia: the delay of the G2 sequence for PRN 1 to 37, in chips.
_G2_DELAYS = (
    5, 6, 7, 8, 17, 18, 139, 140, 141, 251, 252, 254, 255, 256, 257, 258, 469, 470, 471,
    472, 473, 474, 509, 512, 513, 514, 515, 516, 859, 860, 861, 862, 863, 950, 947, 948, 950,
)  # fmt: skip


@dataclass(frozen=True)
class Signal:
    """A spread-spectrum signal. `code(prn)` gives one period of chips as ±1."""

    name: str
    carrier_hz: float
    chip_rate_hz: float
    code_chips: int
    code: Callable[[int], np.ndarray]

    @property
    def period_s(self) -> float:
        return self.code_chips / self.chip_rate_hz

    def cn0_dbhz(self, snr: np.ndarray) -> np.ndarray:
        """From a period's SNR against a covariance that includes the satellite, as in loops.h."""
        noise = np.maximum(1 - snr * 2 / 3 / self.code_chips, 0.1)
        return 10 * np.log10(np.maximum(snr / noise / self.period_s, 1))

    def check_rate(self, rate_hz: float) -> float:
        if not 2 * self.chip_rate_hz <= rate_hz <= MAX_RATE_HZ:
            raise InputError(
                f"the sample rate must be from {2 * self.chip_rate_hz / 1e6:g} to "
                f"{MAX_RATE_HZ / 1e6:g} Msps, not {rate_hz / 1e6:g}"
            )
        return float(rate_hz)


def check_prn(prn: int) -> int:
    return check_count("prn", prn, PRNS[0], PRNS[-1])


@cache
def _maximal_sequence(*taps: int) -> np.ndarray:
    bits = [1] * 10
    while len(bits) < 1023:
        bits.append(sum(bits[-tap] for tap in taps) % 2)
    return np.array(bits)


@cache
def _ca_code(prn: int) -> np.ndarray:
    g2 = np.roll(_maximal_sequence(2, 3, 6, 8, 9, 10), _G2_DELAYS[prn - 1])
    chips = (1 - 2 * (_maximal_sequence(3, 10) ^ g2)).astype(np.float32)
    chips.flags.writeable = False
    return chips


L1CA = Signal("l1ca", 1575.42e6, 1.023e6, 1023, _ca_code)
