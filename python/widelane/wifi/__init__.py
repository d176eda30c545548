"""The OFDM PHY of 802.11a, g, p and n, written in the stream language.

engines.py has the classes for users, which run these two programs at any sample rate:

transmit.py   bytes, scrambler, encoder, interleaver, mapper, OFDM symbols
receive.py    synchronise.py (with long_field.py and timing.py), channel.py, header.py,
              equalise.py (with fading.py), decode.py
"""

from widelane.wifi.engines import Frame, Receiver, Transmitter

__all__ = ["Frame", "Receiver", "Transmitter"]
