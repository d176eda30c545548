"""The signals that can be received, by name."""

from widelane.gnss.signals.gps import L1CA, L5
from widelane.gnss.signals.signal import Signal
from widelane.settings.gnss import SIGNAL

SIGNALS = {signal.name: signal for signal in (L1CA, L5)}


def as_signal(signal: Signal | str) -> Signal:
    """The description of a signal that may be given by its name."""
    if isinstance(signal, Signal):
        return signal
    return SIGNALS[SIGNAL.check(signal)]
