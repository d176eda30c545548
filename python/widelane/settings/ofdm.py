"""The settings of the OFDM transform."""

from dataclasses import replace

from widelane.settings.common import THREADS
from widelane.settings.kinds import Count, Number

FFT_SIZE = Count(
    name="fft_size",
    description="The points of the transform. It need not be a power of two.",
    default=None,
    low=1,
    high=1 << 22,
)
GUARD = Count(
    name="guard",
    description="The length of the cyclic prefix, up to the FFT's size.",
    default=0,
    unit="samples",
    low=0,
    high=FFT_SIZE.high,
)
OFFSET = Number(
    name="offset",
    description="The frequency error to remove, in carrier spacings, up to the FFT's size.",
    default=0.0,
    unit="carriers",
    low=-FFT_SIZE.high,
    high=FFT_SIZE.high,
)
# The block takes the arguments of GNU Radio's fft_vcc, which has this name for the threads.
NTHREADS = replace(THREADS, name="nthreads")
