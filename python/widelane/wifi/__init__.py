"""The 802.11a/g OFDM PHY, written in the stream language.

engines.py has the classes for users, which run these two programs at any sample rate:

transmit.py   bytes, scrambler, encoder, interleaver, mapper, OFDM symbols
receive.py    synchronise.py (with long_field.py and timing.py), equalise.py, decode.py
"""

from widelane.wifi.engines import Frame, Receiver, Transmitter

__all__ = ["Frame", "Receiver", "Transmitter"]
