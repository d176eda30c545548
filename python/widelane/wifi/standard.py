"""The tables of the 802.11a/g OFDM PHY (IEEE 802.11, clause 17). Carriers are in FFT order."""

from dataclasses import dataclass

import numpy as np

from widelane.errors import InputError

RATE_HZ = 20e6
MOST_BYTES = 4095
SERVICE_BITS, TAIL_BITS = 16, 6
CARRIERS = np.fft.fftfreq(64, 1 / 64).astype(int)
PILOT_CARRIERS, PILOT_SIGNS = np.array([-21, -7, 7, 21]), np.array([1.0, 1, 1, -1])
DATA_BINS = np.array([k % 64 for k in range(-26, 27) if k and k not in PILOT_CARRIERS])


def _spectrum(carriers: range, signs: str) -> np.ndarray:
    spectrum = np.zeros(64, complex)
    spectrum[list(carriers)] = ["-0+".index(sign) - 1 for sign in signs]
    return spectrum


def _polarities() -> np.ndarray:
    """The scrambler's sequence from all ones."""
    bits = [1] * 7
    for _ in range(127):
        bits.append(bits[-7] ^ bits[-4])
    return 1.0 - 2 * np.array(bits[7:])


SHORT = _spectrum(range(-24, 25, 4), "+-+--+0--++++") * (1 + 1j) * (13 / 6) ** 0.5
LONG = _spectrum(range(-26, 27), "++--++-+-++++++--++-+-++++0+--++-+-+-----++--+-+-++++")
POLARITIES = _polarities()


@dataclass(frozen=True)
class Rate:
    """`code` is the SIGNAL field's, first bit lowest. `kept` is the puncturing of A0 B0 A1 B1 …"""

    mbps: int
    code: int
    carrier_bits: int
    kept: tuple[int, ...]

    @property
    def data_bits(self) -> int:
        return 4 * self.mbps

    @property
    def coded_bits(self) -> int:
        return 48 * self.carrier_bits

    @property
    def unit(self) -> float:
        """Half the distance between neighbouring points."""
        return {1: 1, 2: 2, 4: 10, 6: 42}[self.carrier_bits] ** -0.5

    @property
    def places(self) -> np.ndarray:
        """Where the interleaver puts each coded bit."""
        k, half = np.arange(self.coded_bits), max(self.carrier_bits // 2, 1)
        i = self.coded_bits // 16 * (k % 16) + k // 16
        return half * (i // half) + (i + self.coded_bits - 16 * i // self.coded_bits) % half

    @property
    def sent(self) -> np.ndarray:
        """Which of a symbol's encoder outputs survive the puncturing."""
        return np.flatnonzero(np.resize(self.kept, 2 * self.data_bits))


_HALF, _TWO_THIRDS, _THREE_QUARTERS = (1, 1), (1, 1, 1, 0), (1, 1, 1, 0, 0, 1)
RATES = (
    Rate(6, 0b1011, 1, _HALF),
    Rate(9, 0b1111, 1, _THREE_QUARTERS),
    Rate(12, 0b1010, 2, _HALF),
    Rate(18, 0b1110, 2, _THREE_QUARTERS),
    Rate(24, 0b1001, 4, _HALF),
    Rate(36, 0b1101, 4, _THREE_QUARTERS),
    Rate(48, 0b1000, 6, _TWO_THIRDS),
    Rate(54, 0b1100, 6, _THREE_QUARTERS),
)


def rate_of(mbps: float) -> Rate:
    for rate in RATES:
        if rate.mbps == mbps:
            return rate
    raise InputError(
        f"the rate must be one of {', '.join(str(r.mbps) for r in RATES)} Mbit/s, not {mbps}"
    )
