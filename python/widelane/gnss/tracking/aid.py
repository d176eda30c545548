"""What the channels show navigation of their carriers, and what it sends back."""

from typing import NamedTuple

import numpy as np

from widelane.gnss.tracking.correlations import PHASE_LOCK


class Carrier(NamedTuple):
    """The state of a channel's carrier loop."""

    is_locked: bool
    has_phase: bool
    doppler_hz: float
    rate_hz_s: float


class Aid(NamedTuple):
    """The Doppler that a channel should have, and its rate."""

    doppler_hz: float
    rate_hz_s: float


def carrier_of(channel: np.void) -> Carrier:
    is_locked = bool(channel["unlocked_periods"] == 0 and channel["locked"])
    has_phase = is_locked and bool(channel["locked"] == PHASE_LOCK)
    rate_hz_s = float(channel["carrier"]["steady_rate_hz_s"])
    return Carrier(is_locked, has_phase, float(channel["doppler_hz"]), rate_hz_s)


def apply_aid(aid: Aid, channel: np.void) -> None:
    """A channel takes only what it cannot measure itself."""
    carrier = carrier_of(channel)
    if not carrier.has_phase:
        channel["carrier"]["steady_rate_hz_s"] = aid.rate_hz_s
    if not carrier.is_locked:
        channel["doppler_hz"], channel["carrier"]["rate_hz_s"] = aid
