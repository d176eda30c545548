"""The signals that can be received: their rates and spreading codes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from widelane.errors import InputError, check_choice, check_count

PRNS = range(1, 33)
MAX_RATE_HZ = 65e6  # a millisecond of full-scale sc16 samples must sum within 32 bits
PERIODS_PER_BIT = 20

# IS-GPS-200, table 3-Ia: the delay of the G2 sequence for PRN 1 to 37, in chips.
_G2_DELAYS = (
    5, 6, 7, 8, 17, 18, 139, 140, 141, 251, 252, 254, 255, 256, 257, 258, 469, 470, 471,
    472, 473, 474, 509, 512, 513, 514, 515, 516, 859, 860, 861, 862, 863, 950, 947, 948, 950,
)  # fmt: skip
# IS-GPS-705, table 3-Ia: the advance of the XB sequence for the same PRNs.
_I5_ADVANCES = (
    266, 365, 804, 1138, 1509, 1559, 1756, 2084, 2170, 2303, 2527, 2687, 2930, 3471, 3940, 4132,
    4332, 4924, 5343, 5443, 5641, 5816, 5898, 5918, 5955, 6243, 6345, 6477, 6518, 6875, 7168, 7187,
    7329, 7577, 7720, 7777, 8057,
)  # fmt: skip
_Q5_ADVANCES = (
    1701, 323, 5292, 2020, 5429, 7136, 1041, 5947, 4315, 148, 535, 1939, 5206, 5910, 3595, 5135,
    6082, 6990, 3546, 1523, 4548, 4484, 1893, 3961, 7106, 5299, 4660, 276, 4389, 3783, 1591, 1601,
    749, 1387, 1661, 3210, 708,
)  # fmt: skip


@dataclass(frozen=True)
class Signal:
    """A spread-spectrum signal. `code(prn)` gives one period of the tracked code as ±1.

    With a `data_code`, that code is a pilot and lags the data by a quarter cycle. An overlay has
    one digit for each period of a data bit, and a 1 inverts that period.
    """

    name: str
    carrier_hz: float
    chip_rate_hz: float
    code_chips: int
    code: Callable[[int], np.ndarray]
    data_code: Callable[[int], np.ndarray] | None = None
    pilot_overlay: str = "0" * PERIODS_PER_BIT
    data_overlay: str = "0" * PERIODS_PER_BIT
    least_samples_per_chip: float = 2.0

    @property
    def period_s(self) -> float:
        return self.code_chips / self.chip_rate_hz

    @property
    def dispersion(self) -> float:
        """The ionosphere's delay over that on L1."""
        return (L1CA.carrier_hz / self.carrier_hz) ** 2

    def codes(self, prn: int) -> list[np.ndarray]:
        """The tracked code, then the data's if it has its own."""
        return [code(prn) for code in (self.code, self.data_code) if code]

    def cn0_dbhz(self, snr: np.ndarray) -> np.ndarray:
        """From a period's SNR against a covariance that includes the satellite, as in loops.h."""
        noise = np.maximum(1 - snr * 2 / 3 / self.code_chips, 0.1)
        return 10 * np.log10(np.maximum(snr / noise / self.period_s, 1))

    def check_rate(self, rate_hz: float) -> float:
        least_hz = self.least_samples_per_chip * self.chip_rate_hz
        if math.isclose(rate_hz, least_hz):  # Companion's 2.046M is 2045999.9999999998
            return least_hz
        if not least_hz <= rate_hz <= MAX_RATE_HZ:
            raise InputError(
                f"the sample rate must be from {least_hz / 1e6:g} to {MAX_RATE_HZ / 1e6:g} Msps, "
                f"not {rate_hz / 1e6:.9g}"
            )
        return float(rate_hz)


def check_prn(prn: int) -> int:
    return check_count("prn", prn, PRNS[0], PRNS[-1])


def overlay_signs(overlay: str) -> np.ndarray:
    return np.array([1 - 2 * int(digit) for digit in overlay], np.float32)


@cache
def _maximal_sequence(*taps: int) -> np.ndarray:
    bits = [1] * taps[-1]
    while len(bits) < 2 ** taps[-1] - 1:
        bits.append(sum(bits[-tap] for tap in taps) % 2)
    return np.array(bits)


def _as_chips(bits: np.ndarray) -> np.ndarray:
    chips = (1 - 2 * bits).astype(np.float32)
    chips.flags.writeable = False
    return chips


@cache
def _ca_code(prn: int) -> np.ndarray:
    g2 = np.roll(_maximal_sequence(2, 3, 6, 8, 9, 10), _G2_DELAYS[prn - 1])
    return _as_chips(_maximal_sequence(3, 10) ^ g2)


@cache
def _l5_code(advances: tuple[int, ...], prn: int) -> np.ndarray:
    xa = _maximal_sequence(9, 10, 12, 13)[:-1]  # restarted one chip early
    xb = np.roll(_maximal_sequence(1, 3, 4, 6, 7, 8, 12, 13), -advances[prn - 1])
    return _as_chips(np.resize(xa, 10230) ^ np.resize(xb, 10230))


L1CA = Signal("l1ca", 1575.42e6, 1.023e6, 1023, _ca_code)
L5 = Signal(
    "l5",
    1176.45e6,
    10.23e6,
    10230,
    code=partial(_l5_code, _Q5_ADVANCES),
    data_code=partial(_l5_code, _I5_ADVANCES),
    pilot_overlay="00000100110101001110",
    data_overlay="0000110101" * 2,
    least_samples_per_chip=1.2,
)
SIGNALS = {signal.name: signal for signal in (L1CA, L5)}


def as_signal(signal: Signal | str) -> Signal:
    return (
        signal if isinstance(signal, Signal) else SIGNALS[check_choice("signal", signal, SIGNALS)]
    )
