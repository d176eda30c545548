"""Parameters that blocks of several areas take in the same form."""

from datetime import datetime

from widelane.settings.recording import DURATION_S
from widelane.utc import parse_utc

_ENDLESS_SAMPLES = 2**62  # more than any run reaches, and still safe to add to in 64 bits


def sample_limit(duration_s: float, rate_hz: float) -> int:
    """How many samples a source plays in `duration_s`. A duration of 0 has no end."""
    if not duration_s:
        return _ENDLESS_SAMPLES
    return round(DURATION_S.check(duration_s) * rate_hz)


def as_start(start: str | datetime | None) -> datetime | None:
    """The time of the first sample. GRC passes it as text, and empty text for none."""
    if not isinstance(start, str):
        return start
    return parse_utc(start) if start else None
