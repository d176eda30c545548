"""A DVB-T receiver (EN 300 744) that needs no settings, and its two halves."""

from widelane.dvbt.decoding.decoder import Decoder, DecoderStatus
from widelane.dvbt.receiver.demodulator import Demodulator
from widelane.dvbt.receiver.receiver import Receiver, Status
from widelane.dvbt.search import BANDWIDTHS_HZ
from widelane.dvbt.standard.events import OtherChannel, SignalStatus, SoftBits
from widelane.dvbt.standard.tps import Parameters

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
