"""A DVB-T receiver (EN 300 744) that needs no settings, and its two halves.

The folders follow the signal. `standard` describes what is sent, `symbols` turns samples into
soft bits once their timing is known, `search` finds that timing, `decoding` turns soft bits into
transport packets, and `receiver` joins them.
"""

from typing import TYPE_CHECKING

from widelane.lazy import import_on_use

if TYPE_CHECKING:
    from widelane.dvbt.decoding.decoder import Decoder, DecoderStatus
    from widelane.dvbt.receiver.demodulator import Demodulator
    from widelane.dvbt.receiver.receiver import Receiver, Status
    from widelane.dvbt.search.scope import BANDWIDTHS_HZ
    from widelane.dvbt.standard.events import OtherChannel, SignalStatus, SoftBits
    from widelane.dvbt.standard.parameters import Parameters
else:
    __getattr__, __dir__ = import_on_use(__name__)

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
