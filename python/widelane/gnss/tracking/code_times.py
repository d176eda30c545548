"""What a channel knows of its signal's time without navigation: enough to start another channel."""

from typing import NamedTuple

import numpy as np

from widelane.gnss.signals.signal import Signal
from widelane.gnss.tracking.aid import carrier_of


class CodeTime(NamedTuple):
    """When the signal that arrives at some sample was sent, modulo the signal's `pattern_ms`."""

    sent_ms: float
    doppler_hz: float  # without the tuner's error


def code_time(
    channel: np.void, signal: Signal, *, ahead_samples: int, tuning_error_hz: float
) -> CodeTime | None:
    """At so many samples into the channel's block, if it is in phase lock and knows that time."""
    has_place = not channel["seeks_overlay"] if signal.pilot else channel["edges"]["known"]
    if not (has_place and carrier_of(channel).has_phase):
        return None
    place = channel["place"] - (0 if signal.pilot else channel["edges"]["last_period"] + 1)
    into_period = (
        (ahead_samples - channel["start"]) / channel["samples_per_chip"] / signal.slice_chips
    )
    return CodeTime(float(place + into_period), float(channel["doppler_hz"] - tuning_error_hz))
