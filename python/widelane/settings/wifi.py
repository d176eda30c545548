"""The settings of the Wi-Fi transmitter and receiver."""

import math

from widelane.settings.kinds import Number

CHANNEL_RATE_HZ = 20e6  # the standard's own sample rate
BANDWIDTHS_HZ = CHANNEL_RATE_HZ, 10e6, 5e6
RATES_MBPS = (6, 9, 12, 18, 24, 36, 48, 54)  # at 20 MHz

SAMPLE_RATE = Number(
    name="rate_hz",
    description="The sample rate, from the channel's width to 500M.",
    default=CHANNEL_RATE_HZ,
    unit="Hz",
    low=min(BANDWIDTHS_HZ),
    high=500e6,
)
BANDWIDTH = Number(
    name="bandwidth_hz",
    description="The channel's width: 20M, or 10M or 5M for 802.11p. Otherwise it is the widest "
    "that the sample rate holds.",
    default=None,
    unit="Hz",
    low=min(BANDWIDTHS_HZ),
    high=max(BANDWIDTHS_HZ),
)
MBPS = Number(
    name="mbps",
    description=f"The data rate in Mbit/s: one of {', '.join(map(str, RATES_MBPS))}, or at 10 or 5 "
    "MHz a half or a quarter of one.",
    default=RATES_MBPS[0],
    low=RATES_MBPS[0] / 4,
    high=RATES_MBPS[-1],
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
