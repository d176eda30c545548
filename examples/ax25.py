"""An AX.25 receiver in the stream language, for G3RUH's modem after an FM demodulator."""

from widelane.stream import Stage, Stream, array, bit, float32, map, repeat, transformer
from widelane.stream.library import clock_recovery, descrambler, hdlc_frame, nrzi_decoder

OFFSET_SYMBOLS = 500  # over which the offset that a tuning error leaves is averaged


@transformer
def smoother(io: Stream[float32, float32], length: int) -> None:
    """The sum over a symbol, without its mean."""
    latest, mean = array(float32, length), float32(0)
    while True:
        latest[1:] = latest[:-1]
        latest[0] = io.take()
        total = sum(latest)
        mean += (total - mean) * (1 / (OFFSET_SYMBOLS * length))
        io.emit(total - mean)


def slicer(value: float32) -> bit:
    return value > 0


def receiver(rate_hz: float, baud: float) -> Stage:
    samples_per_symbol = rate_hz / baud
    return (
        smoother(round(samples_per_symbol))
        >> clock_recovery(samples_per_symbol)
        >> map(slicer)
        >> descrambler((17, 12))
        >> nrzi_decoder()
        >> repeat(hdlc_frame())
    )
