"""The settings of the DVB-T receiver."""

from widelane.settings.kinds import Choice, Number

RATE = Number(
    name="rate_hz",
    description="The sample rate.",
    default=None,
    unit="Hz",
    low=1e4,
    high=5e8,
)
BANDWIDTH = Number(
    name="bandwidth_hz",
    description="Take only a channel of this width, such as 8M. Otherwise any width is found.",
    default=None,
    unit="Hz",
    low=1e4,
    high=2e7,
)
STREAM = Choice(
    name="stream",
    description="The high-priority or the low-priority stream of a hierarchical signal.",
    default="hp",
    choices=("hp", "lp"),
)
