"""The DVB-T transmitter (EN 300 744 clause 4), for signals without hierarchy."""

from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from widelane.dsp.fft import fft_rows
from widelane.dvbt.standard.frame import (
    ELEMENTARY_RATE_PER_HZ,
    GUARDS,
    PILOT_BOOST,
    PILOT_PHASES,
    frame_of,
)
from widelane.dvbt.standard.packets import (
    CODED_BYTES,
    GROUP_PACKETS,
    INTERLEAVER_DELAY_PACKETS,
    PACKET_BYTES,
    PARITY_BYTES,
)
from widelane.dvbt.standard.parameters import Parameters
from widelane.dvbt.standard.tps import FRAME_SYMBOLS, SUPERFRAME_SYMBOLS, superframe_signs
from widelane.dvbt.transmitter.packets import Packetiser
from widelane.dvbt2.standard.baseband import NULL_PACKET
from widelane.dvbt2.standard.cells import to_cells
from widelane.fec import ConvolutionalEncoder, Scrambler
from widelane.fec.bits import as_bytes
from widelane.fec.field import DVB_POLYNOMIAL, ReedSolomonEncoder
from widelane.settings.dvbt import CELL_ID, CODE_RATE, CONSTELLATION, GUARD, MODE, SENT_BANDWIDTH

RMS = 0.2  # of a radio's full scale, which leaves 14 dB for the peaks
_BRANCHES = INTERLEAVER_DELAY_PACKETS + 1


class Transmitter:
    """Turns a transport stream into a DVB-T signal. Results do not depend on how it is cut up.

    Args:
        mode: `2k` or `8k`.
        guard: `1/32`, `1/16`, `1/8` or `1/4`.
        constellation: `qpsk`, `16qam` or `64qam`.
        code_rate: From `1/2` to `7/8`.
        cell_id: The transmitter's cell id.
        bandwidth_hz: The channel's width. It sets only the two rates below.

    Attributes:
        rate_hz: The sample rate.
        bits_per_s: The rate at which the transport stream is sent.
        packets: Those that it has been given.
    """

    def __init__(
        self,
        *,
        mode: str = MODE.default,
        guard: str = GUARD.default,
        constellation: str = CONSTELLATION.default,
        code_rate: str = CODE_RATE.default,
        cell_id: int = CELL_ID.default,
        bandwidth_hz: float = SENT_BANDWIDTH.default,
    ) -> None:
        self._parameters = parameters = Parameters(mode, guard, constellation, code_rate)
        self._frame = frame = frame_of(mode)
        self._guard_samples = frame.size // GUARDS[guard]
        self._packets_per_symbol = parameters.symbol_bits * Fraction(code_rate) / (8 * CODED_BYTES)
        self.rate_hz = SENT_BANDWIDTH.check(bandwidth_hz) * ELEMENTARY_RATE_PER_HZ
        symbols_per_s = self.rate_hz / (frame.size + self._guard_samples)
        self.bits_per_s = 8 * PACKET_BYTES * float(self._packets_per_symbol) * symbols_per_s
        self.packets = self._coded_packets = self._symbols = 0

        self._packetiser = Packetiser()
        self._dispersal = Scrambler("dvb-ts", packing="packed")
        self._outer = ReedSolomonEncoder(DVB_POLYNOMIAL, PACKET_BYTES, PARITY_BYTES)
        self._inner = ConvolutionalEncoder(f"dvbt-{code_rate}", input_type="packed")
        # An interleaver that started with zeros would make a first symbol of one huge peak.
        nulls = np.tile(NULL_PACKET, (2 * GROUP_PACKETS, 1))
        self._earlier_words = self._words(nulls)[-INTERLEAVER_DELAY_PACKETS:]
        self._bits = np.empty(0, np.uint8)  # that do not yet fill a symbol
        self._bit_order = frame.bit_order(parameters.cell_bits, hierarchical=False)
        self._tps_signs = superframe_signs(parameters, CELL_ID.check(cell_id))
        self._points = _points(parameters.cell_bits)

    def process(self, data: ArrayLike | bytes) -> np.ndarray:
        """Take more of the stream, and return the samples of the symbols that it fills.

        Args:
            data: Its next bytes, in any number. Any that are not in a packet are left out.
        """
        packets = self._packetiser.process(
            as_bytes(np.ravel(data) if isinstance(data, np.ndarray) else data)
        )
        self.packets += len(packets)
        return self._modulated(packets)

    def flush(self) -> np.ndarray:
        """End the stream. Null packets push the last ones out, and fill two frames at the least."""
        if not self.packets:
            return np.empty(0, np.complex64)
        last_symbol = (self._coded_packets + 2 * _BRANCHES) / self._packets_per_symbol
        symbols = max(last_symbol // FRAME_SYMBOLS + 1, 2) * FRAME_SYMBOLS
        count = -(-symbols * self._packets_per_symbol // 1) - self._coded_packets
        return self._modulated(np.tile(NULL_PACKET, (count, 1)))

    def _words(self, packets: np.ndarray) -> np.ndarray:
        return self._outer.encode(self._dispersal.process(packets.ravel()).reshape(packets.shape))

    def _interleaved(self, words: np.ndarray) -> np.ndarray:
        """Branch n of the outer interleaver delays its bytes by n packets."""
        both, out = np.concatenate([self._earlier_words, words]), np.empty_like(words)
        self._earlier_words = both[-INTERLEAVER_DELAY_PACKETS:]
        for branch in range(_BRANCHES):
            delayed = both[INTERLEAVER_DELAY_PACKETS - branch :][: len(words)]
            out[:, branch::_BRANCHES] = delayed[:, branch::_BRANCHES]
        return out.ravel()

    def _modulated(self, packets: np.ndarray) -> np.ndarray:
        if not len(packets):
            return np.empty(0, np.complex64)
        self._coded_packets += len(packets)
        coded = self._inner.process(self._interleaved(self._words(packets)))
        bits, size = np.concatenate([self._bits, coded]), self._parameters.symbol_bits
        whole, self._bits = np.split(bits, [len(bits) // size * size])
        if not len(whole):
            return np.empty(0, np.complex64)
        cells = self._cells(whole.reshape(-1, size))
        self._symbols += len(cells)

        frame = self._frame
        bins = np.zeros((len(cells), frame.size), np.complex64)
        below = frame.carriers // 2
        bins[:, -below:], bins[:, : below + 1] = cells[:, :below], cells[:, below:]
        power = frame.carriers + (PILOT_BOOST**2 - 1) * frame.is_pilot[0].sum()
        bins *= np.float32(RMS / power**0.5)
        useful = fft_rows(bins, frame.size, forward=False)
        return np.hstack([useful[:, -self._guard_samples :], useful]).ravel()

    def _cells(self, bits: np.ndarray) -> np.ndarray:
        """As [symbol, carrier], from the coded bits [symbol, bit]."""
        frame, cell_bits = self._frame, self._parameters.cell_bits
        cells = np.empty((len(bits), frame.carriers), np.complex64)
        for row, own in enumerate(bits):
            number = (self._symbols + row) % SUPERFRAME_SYMBOLS
            planes = np.zeros((cell_bits, frame.padded), np.uint8)
            planes.ravel()[self._bit_order[number % PILOT_PHASES]] = own
            labels = np.bitwise_or.reduce(planes << np.arange(cell_bits, dtype=np.uint8)[:, None])
            data = self._points.take(labels[: frame.carriers])
            cells[row] = np.where(frame.is_data[number % PILOT_PHASES], data, frame.pilot_values)
            cells[row, frame.tps] *= self._tps_signs[number] / PILOT_BOOST
        return cells


def _points(cell_bits: int) -> np.ndarray:
    """The point of each label, whose bit i is the standard's y(i). DVB-T2 has the same points."""
    bits = np.arange(1 << cell_bits)[:, None] >> np.arange(cell_bits) & 1
    return to_cells(bits.ravel(), cell_bits).astype(np.complex64)
