"""The receiver as a stream program, from samples at the channel's own rate to frames."""

from widelane.stream import Stage, Stream, complex64, computer, float32, repeat, uint8
from widelane.wifi.channel import PHASE, SLOPE, estimate_channel, estimate_ht_channel, start_loops
from widelane.wifi.decode import decode_data
from widelane.wifi.equalise import DATA_BITS, demodulate
from widelane.wifi.header import HAS_SHORT_GUARD, IS_AGGREGATE, LENGTH, RATE, Header, read_header
from widelane.wifi.high_throughput import FIRST_HT_NUMBER
from widelane.wifi.kernels import Window
from widelane.wifi.standard import FFT_SIZE, data_symbols
from widelane.wifi.synchronise import await_frame, synchronise

# At 20 MHz the response is refined on one symbol in so many, for speed. 802.11p's symbols are
# longer and its channels faster, so there it is refined on each.
_FADING_INTERVAL = 4


@computer
def frame(
    io: Stream[complex64, uint8], fading_interval: int
) -> tuple[int, Header, float32, float32, Window]:
    """Receives one frame from the synchroniser's symbols.

    It emits the PSDU, and then a byte that says whether the FCS holds. It emits nothing if the
    header is not valid, or if another frame starts too soon.

    Returns:
        The index of the frame's first sample; its header, whose length is 0 if nothing was emitted;
        the ratio of signal to noise; the carrier's offset in radians a sample; and the channel's
        response by bin, at the samples' own level.
    """
    first_sample, offset, dc = io.run(await_frame())
    derotation, response, snr = io.run(estimate_channel(offset, dc))
    header, loops, last_taken = io.run(read_header(dc, derotation, response, start_loops(offset)))
    is_whole = header[LENGTH] > 0
    if is_whole and header[RATE] >= FIRST_HT_NUMBER:
        is_whole, derotation, response = io.run(estimate_ht_channel(dc, derotation))
        loops[PHASE], loops[SLOPE] = 0, 0  # the new response has those in it
    if is_whole:
        symbol_bits = DATA_BITS[header[RATE]]
        symbols = data_symbols(header[LENGTH], symbol_bits)
        is_whole = io.run(
            demodulate(
                dc=dc,
                derotation=derotation,
                response=response,
                loops=loops,
                last_taken=last_taken,
                rate_number=header[RATE],
                has_short_guard=header[HAS_SHORT_GUARD] != 0,
                symbols=symbols,
                fading_interval=fading_interval,
            )
            >> decode_data(header[LENGTH], symbols, symbol_bits, header[IS_AGGREGATE] != 0)
        )
    if not is_whole:
        header[LENGTH] = 0
    level = 1 / abs(derotation[0])
    for i in range(FFT_SIZE):
        response[i] *= level
    return first_sample, header, snr, offset, response


def receiver(*, is_vehicular: bool = False) -> Stage:
    """The whole program. `is_vehicular` makes that for 802.11p."""
    return synchronise() >> repeat(frame(1 if is_vehicular else _FADING_INTERVAL))
