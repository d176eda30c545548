"""A DVB-T receiver (EN 300 744) that needs no settings, and its two halves."""

from widelane.dvbt._decoder import Decoder, DecoderStatus
from widelane.dvbt._demodulator import Demodulator
from widelane.dvbt._events import OtherChannel, SignalStatus, SoftBits
from widelane.dvbt._receiver import Receiver, Status
from widelane.dvbt._tps import Parameters
from widelane.dvbt.search import BANDWIDTHS_HZ

__all__ = [
    "BANDWIDTHS_HZ",
    "Decoder",
    "DecoderStatus",
    "Demodulator",
    "OtherChannel",
    "Parameters",
    "Receiver",
    "SignalStatus",
    "SoftBits",
    "Status",
]
