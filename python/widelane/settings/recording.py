"""The settings of Recording Source, Recording Sink and Coherent USRP Source."""

from widelane.settings.kinds import Number

DURATION_S = Number(
    name="duration_s",
    description="How much of the signal to play; 0 plays it to its end.",
    default=0.0,
    unit="s",
    low=0,
    high=1e9,
)
