"""The receiver as a stream program, from samples at 20 Msps to frames."""

from widelane.stream import Stream, complex64, computer, float32, int8, repeat, transformer, uint8
from widelane.wifi.decode import decode_data, decode_signal
from widelane.wifi.equalise import DATA_BITS, demodulate, estimate_channel, start_loops
from widelane.wifi.standard import SIGNAL_RATE_NUMBER, data_symbols
from widelane.wifi.synchronise import await_frame, synchronise


@transformer
def discard(io: Stream[int8, None]) -> None:
    while True:
        io.take()


@computer
def frame(io: Stream[complex64, uint8]) -> tuple[int, int, int, float32, float32]:
    """Receives one frame from the synchroniser's records.

    It emits the PSDU, and then a byte that says whether the FCS holds. It emits nothing if the
    SIGNAL field is not valid, or if another frame starts too soon.

    Returns:
        The index of the frame's first sample; the rate's number; the PSDU's length, or 0 if none
        was emitted; the ratio of signal to noise; and the carrier's offset in radians a sample.
    """
    first_sample, offset, dc = io.run(await_frame())
    derotation, response, snr = io.run(estimate_channel(offset, dc))
    # The SIGNAL field's soft bits come as a control value, so the emitted ones are not needed.
    is_whole, loops, signal_bits = io.run(
        demodulate(
            dc=dc,
            derotation=derotation,
            response=response,
            loops=start_loops(offset),
            rate_number=SIGNAL_RATE_NUMBER,
            first_symbol=0,
            symbols=1,
        )
        >> discard()
    )
    rate_number, length = decode_signal(signal_bits)
    if is_whole and length > 0:
        symbols = data_symbols(length, DATA_BITS[rate_number])
        is_whole, loops, signal_bits = io.run(
            demodulate(
                dc=dc,
                derotation=derotation,
                response=response,
                loops=loops,
                rate_number=rate_number,
                first_symbol=1,
                symbols=symbols,
            )
            >> decode_data(length, symbols=symbols, symbol_bits=DATA_BITS[rate_number])
        )
    return first_sample, rate_number, length if is_whole else 0, snr, offset


receiver = synchronise() >> repeat(frame())
