"""The numbers and tables of the 802.11a/g OFDM PHY (IEEE 802.11, clause 17).

Lengths of time are in samples at 20 Msps; 802.11p is the same with a half or a quarter of that
clock. A carrier's number runs from -32 to 31, and its bin is its place in the FFT's output, from 0
to 63.
"""

from dataclasses import dataclass

import numpy as np

from widelane.errors import InputError
from widelane.settings.wifi import CHANNEL_RATE_HZ

FFT_SIZE = 64
GUARD = 16
SYMBOL_SAMPLES = GUARD + FFT_SIZE
SYMBOL_US = 4

# The preamble is the short training field, of ten periods, and then the long training field,
# which is a double guard and two periods of FFT_SIZE.
SHORT_PERIOD = 16
FIELD_SAMPLES = 160
LONG_GUARD = 2 * GUARD
PREAMBLE_SAMPLES = 2 * FIELD_SAMPLES

# The SIGNAL field is one symbol at the slowest rate. From its first bit on, it has the rate's code,
# a reserved bit, the PSDU's length in bytes, an even parity bit, and a tail.
RATE_CODE_BITS = 4
LENGTH_SHIFT, LENGTH_BITS = 5, 12
PARITY_PLACE = LENGTH_SHIFT + LENGTH_BITS
SIGNAL_BITS = 24
MOST_BYTES = (1 << LENGTH_BITS) - 1

# The DATA field has the service bits, the PSDU, a tail, and padding up to a whole symbol.
SERVICE_BITS, TAIL_BITS = 16, 6
FCS_BYTES = 4
SCRAMBLER_STAGES = 7
SCRAMBLER_PERIOD = (1 << SCRAMBLER_STAGES) - 1

CARRIERS = np.fft.fftfreq(FFT_SIZE, 1 / FFT_SIZE).astype(int)  # by bin
USED_CARRIERS, DATA_CARRIERS, PILOTS = 52, 48, 4
PILOT_CARRIERS = np.array([-21, -7, 7, 21])
PILOT_SIGNS = np.array([1.0, 1.0, 1.0, -1.0])
PILOT_BINS = PILOT_CARRIERS % FFT_SIZE


def _spectrum(carriers: range, signs: str) -> np.ndarray:
    """By bin: -1, 0 or 1 on those carriers, and 0 on the others."""
    spectrum = np.zeros(FFT_SIZE, complex)
    spectrum[list(carriers)] = [{"-": -1, "0": 0, "+": 1}[sign] for sign in signs]
    return spectrum


def _polarities() -> np.ndarray:
    """The scrambler's sequence from a seed of all ones, with 1 for a zero and -1 for a one."""
    bits = [1] * SCRAMBLER_STAGES
    for _ in range(SCRAMBLER_PERIOD):
        bits.append(bits[-7] ^ bits[-4])
    return 1.0 - 2 * np.array(bits[SCRAMBLER_STAGES:])


# The spectra of the training fields. The short one's 12 carriers have as much power as 52 others.
SHORT = _spectrum(range(-24, 25, 4), "+-+--+0--++++") * (1 + 1j) * (13 / 6) ** 0.5
LONG = _spectrum(range(-26, 27), "++--++-+-++++++--++-+-++++0+--++-+-+-----++--+-+-++++")
POLARITIES = _polarities()  # of each symbol's pilots, from the SIGNAL field's on


@dataclass(frozen=True, kw_only=True)
class Rate:
    """A modulation with a code rate.

    Attributes:
        code: Its four bits in the SIGNAL field, with the first lowest; or in 802.11n its MCS.
        carrier_bits: The coded bits on each carrier: 1, 2, 4 or 6 for BPSK to 64-QAM.
        kept: The puncturing pattern, over the encoder's outputs A0 B0 A1 B1 and so on.
        highest_carrier: The number of the last that is used.
        columns: Those of the interleaver.
    """

    code: int
    carrier_bits: int
    kept: tuple[int, ...]
    highest_carrier: int = 26
    columns: int = 16

    @property
    def data_bins(self) -> np.ndarray:
        """From the lowest carrier."""
        carriers = np.arange(-self.highest_carrier, self.highest_carrier + 1)
        return np.setdiff1d(carriers, [0, *PILOT_CARRIERS]) % FFT_SIZE

    @property
    def coded_bits(self) -> int:
        """In a symbol, after puncturing."""
        return (2 * self.highest_carrier - PILOTS) * self.carrier_bits

    @property
    def data_bits(self) -> int:
        """In a symbol, before coding."""
        return self.coded_bits * len(self.kept) // (2 * sum(self.kept))

    @property
    def mbps(self) -> float:
        """At 20 MHz, with the long guard."""
        return self.data_bits / SYMBOL_US

    @property
    def axis_bits(self) -> int:
        """The bits that choose a carrier's level on one axis."""
        return max(self.carrier_bits // 2, 1)

    @property
    def unit(self) -> float:
        """Half the distance between neighbouring points, when their mean power is 1."""
        power_at_odd_levels = {1: 1, 2: 2, 4: 10, 6: 42}
        return power_at_odd_levels[self.carrier_bits] ** -0.5

    @property
    def places(self) -> np.ndarray:
        """Where the interleaver puts each coded bit. The letters are the standard's."""
        count, s, columns = self.coded_bits, self.axis_bits, self.columns
        k = np.arange(count)
        # Neighbouring bits go to distant carriers, and take turns at a level's reliable bits.
        i = count // columns * (k % columns) + k // columns
        return s * (i // s) + (i + count - columns * i // count) % s

    @property
    def sent(self) -> np.ndarray:
        """Which of a symbol's encoder outputs survive the puncturing."""
        return np.flatnonzero(np.resize(self.kept, 2 * self.data_bits))


_HALF, _TWO_THIRDS, _THREE_QUARTERS = (1, 1), (1, 1, 1, 0), (1, 1, 1, 0, 0, 1)
# From the slowest to the fastest. A rate's number is its place here.
RATES = (
    Rate(code=0b1011, carrier_bits=1, kept=_HALF),
    Rate(code=0b1111, carrier_bits=1, kept=_THREE_QUARTERS),
    Rate(code=0b1010, carrier_bits=2, kept=_HALF),
    Rate(code=0b1110, carrier_bits=2, kept=_THREE_QUARTERS),
    Rate(code=0b1001, carrier_bits=4, kept=_HALF),
    Rate(code=0b1101, carrier_bits=4, kept=_THREE_QUARTERS),
    Rate(code=0b1000, carrier_bits=6, kept=_TWO_THIRDS),
    Rate(code=0b1100, carrier_bits=6, kept=_THREE_QUARTERS),
)
SIGNAL_RATE_NUMBER = 0
DATA_BINS = RATES[0].data_bins


def rate_of(mbps: float, bandwidth_hz: float = CHANNEL_RATE_HZ) -> Rate:
    """The modulation that gives so many Mbit/s in a channel of that width."""
    rates = {rate.mbps * bandwidth_hz / CHANNEL_RATE_HZ: rate for rate in RATES}
    if mbps not in rates:
        raise InputError(
            f"the rate must be one of {', '.join(f'{each:g}' for each in rates)} Mbit/s "
            f"in a channel of {bandwidth_hz / 1e6:g} MHz, not {mbps}"
        )
    return rates[mbps]


def data_symbols(length: int, data_bits: int) -> int:
    """The symbols of a DATA field with `length` bytes, at that many bits a symbol."""
    return (SERVICE_BITS + 8 * length + TAIL_BITS - 1) // data_bits + 1
