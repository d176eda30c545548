"""The settings of sample files and radios, and of the blocks that read and record them.

Most of the ranges only catch a slip of the keyboard: they are far wider than any radio's.
"""

import math
from dataclasses import replace

from widelane.settings.common import SAMPLE_TYPE
from widelane.settings.kinds import Choice, Count, Number

# Reading a recording. Where the default is None, the file's metadata gives the value.

RATE_HZ = Number(
    name="rate_hz",
    description="The sample rate.",
    default=None,
    unit="Hz",
    low=1,
    high=1e11,
)
FILE_CHANNELS = Count(
    name="channels",
    description="Channels interleaved in each file.",
    default=None,
    low=1,
    high=1024,
)
IF_HZ = Number(
    name="if_hz",
    description="The carrier's signed offset from 0 Hz, after any conjugation.",
    default=None,
    unit="Hz",
    low=-1e11,
    high=1e11,
)
SKIP_BYTES = Count(
    name="skip_bytes",
    description="Bytes to pass over at the start of each file.",
    default=0,
    low=0,
    high=2**62,
)
OUTPUTS = replace(
    FILE_CHANNELS,
    name="outputs",
    description="The number of channels that the recording must have.",
)
DURATION_S = Number(
    name="duration_s",
    description="How much of the signal to play; 0 plays it to its end.",
    default=0.0,
    unit="s",
    low=0,
    high=1e9,
)

# Writing a recording.

RECORDED_CHANNELS = Count(
    name="channels",
    description="Channels to record, which are interleaved in one file.",
    default=1,
    low=FILE_CHANNELS.low,
    high=FILE_CHANNELS.high,
)
RECORDED_FREQUENCY_HZ = Number(
    name="frequency_hz",
    description="The radio frequency that lies at 0 Hz in the samples.",
    default=None,
    unit="Hz",
    low=-1e12,
    high=1e12,
)

# Coherent USRP Source.

USRP_SAMPLE_TYPE = replace(SAMPLE_TYPE, default="sc16")  # as the samples come from the radio
USRP_RATE_HZ = replace(RATE_HZ, high=1e10)
USRP_FREQUENCY_HZ = Number(
    name="frequency_hz",
    description="The centre frequency of every channel.",
    default=1575.42e6,  # GPS L1
    unit="Hz",
    low=0,
    high=1e11,
)
USRP_CHANNELS = Count(
    name="channels",
    description="Channels over all the radios.",
    default=4,
    low=1,
    high=64,
)
REFERENCE = Choice(
    name="reference",
    description="Where the 10 MHz and the PPS come from. Several radios need external.",
    default="external",
    choices=("external", "gpsdo", "internal"),
)
LO_SHARING = Choice(
    name="lo_sharing",
    description="How the daughterboards' local oscillators are cabled together.",
    default="none",
    choices=("none", "external", "twinrx"),
)
GAIN_DB = Number(
    name="gain_db",
    description="The gain of every channel. UHD holds it to the radio's own range.",
    default=30.0,
    unit="dB",
    low=-math.inf,
    high=math.inf,
)
LO_OFFSET_HZ = Number(
    name="lo_offset_hz",
    description="Moves the local oscillator, and so its leakage, away from the centre frequency.",
    default=0.0,
    unit="Hz",
    low=-math.inf,
    high=math.inf,
)

# KrakenSDR Source.

KRAKEN_ADDRESS = "tcp://127.0.0.1:5000"  # of the IQ server, when it runs on this computer
KRAKEN_OUTPUTS = Count(
    name="outputs",
    description="The number of channels that it must have.",
    default=5,
    low=1,
    high=32,
)
