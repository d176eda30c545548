"""The 802.11a/g OFDM PHY, written in the stream language."""

from widelane.wifi.engines import Frame, Receiver, Transmitter

__all__ = ["Frame", "Receiver", "Transmitter"]
