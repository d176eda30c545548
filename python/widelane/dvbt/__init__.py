"""A receiver for DVB-T (EN 300 744) and DVB-T2 that needs no settings, and a DVB-T transmitter.

The folders follow the signal. `standard` describes what is sent, `symbols` turns samples into
soft bits once their timing is known, `search` finds that timing, `decoding` turns soft bits into
transport packets, `services` reads the tables in those, and `receiver` joins them.
"""

from typing import TYPE_CHECKING

from widelane.lazy import import_on_use

if TYPE_CHECKING:
    from widelane.dvbt.decoding.decoder import Decoder, DecoderStatus
    from widelane.dvbt.receiver.demodulator import Demodulator
    from widelane.dvbt.receiver.engine import Status
    from widelane.dvbt.receiver.receiver import Receiver
    from widelane.dvbt.search.scope import BANDWIDTHS_HZ
    from widelane.dvbt.services.tables import Service
    from widelane.dvbt.standard.events import ImpulseResponse, OtherChannel, SignalStatus, SoftBits
    from widelane.dvbt.standard.parameters import Parameters
    from widelane.dvbt.transmitter.modulator import Transmitter
    from widelane.dvbt2.parameters import ListedPlp, T2Parameters
else:
    __getattr__, __dir__ = import_on_use(__name__)

__all__ = [
    "BANDWIDTHS_HZ",
    "Decoder",
    "DecoderStatus",
    "Demodulator",
    "ImpulseResponse",
    "ListedPlp",
    "OtherChannel",
    "Parameters",
    "Receiver",
    "Service",
    "SignalStatus",
    "SoftBits",
    "Status",
    "T2Parameters",
    "Transmitter",
]
