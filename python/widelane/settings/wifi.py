"""The settings of the 802.11a/g transmitter and receiver."""

import math

from widelane.settings.kinds import Choice, Number

CHANNEL_RATE_HZ = 20e6  # the standard's own sample rate
RATES_MBPS = (6, 9, 12, 18, 24, 36, 48, 54)

SAMPLE_RATE = Number(
    name="rate_hz",
    description="The sample rate, from 20M to 500M.",
    default=CHANNEL_RATE_HZ,
    unit="Hz",
    low=CHANNEL_RATE_HZ,
    high=500e6,
)
MBPS = Choice(
    name="mbps",
    description=f"The data rate in Mbit/s: one of {', '.join(map(str, RATES_MBPS))}.",
    default=RATES_MBPS[0],
    choices=tuple(map(str, RATES_MBPS)),
)
RMS = Number(
    name="rms",
    description="The RMS level of a frame. At 0.2, its peaks stay within a full scale of 1.",
    default=0.2,
    low=1e-6,
    high=1e6,
)
GAP = Number(
    name="gap_s",
    description="The silence after each frame.",
    default=16e-6,  # the standard's short interframe space
    unit="s",
    low=0,
    high=0.1,
)
NOMINAL_FREQUENCY = Number(
    name="frequency_hz",
    description="The channel's frequency. The receiver only copies it to its PDUs.",
    default=0.0,
    unit="Hz",
    low=-math.inf,
    high=math.inf,
)

# The command takes the gap in microseconds, and writes a frequency into its recording.
GAP_US = Number(
    name="gap_us",
    description=GAP.description,
    default=round(GAP.default * 1e6),
    unit="us",
    low=round(GAP.low * 1e6),
    high=round(GAP.high * 1e6),
)
RECORDED_FREQUENCY = Number(
    name="frequency",
    description="The centre frequency, for the recording's metadata.",
    default=5.18e9,  # channel 36
    unit="Hz",
    low=-math.inf,
    high=math.inf,
)
