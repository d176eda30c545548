"""The settings of millimetre-wave imaging. Those that it shares with SAR are in radar."""

from dataclasses import replace
from typing import Any

from widelane.settings import radar
from widelane.settings.kinds import Choice, Count, Number

# The scan. The defaults describe the simulator's W-band scanner, and no imager assumes them.
POINTS = Count(
    name="points",
    description="The positions along one side of the aperture.",
    default=161,
    low=1,
    high=16_384,
)
STEP = Number(
    name="step_m",
    description="The distance between neighbouring positions, along x and perhaps along y.",
    default=1.5e-3,
    unit="m",
    low=1e-7,
    high=10,
)
SIMULATED_FREQUENCIES = Count(
    name="frequencies",
    description="The evenly spaced frequencies of a sweep.",
    default=201,
    low=1,
    high=6001,  # kMostFrequencies in stolt.h
)
SIMULATED_FIRST_FREQUENCY = Number(
    name="first_hz",
    description="The first frequency of a sweep.",
    default=75e9,
    unit="Hz",
    low=1e6,
    high=1e14,
)
SIMULATED_LAST_FREQUENCY = replace(
    SIMULATED_FIRST_FREQUENCY,
    name="last_hz",
    description="The last frequency of a sweep.",
    default=110e9,
)
SIMULATED_DISTANCE = Number(
    name="distance_m",
    description="The distance from the aperture to the middle of the scene.",
    default=0.3,
    unit="m",
    low=1e-6,
    high=1e4,
)

# An imager or an assembler must be told the same things.
_REQUIRED: dict[str, Any] = {"default": None}
FREQUENCIES = replace(SIMULATED_FREQUENCIES, **_REQUIRED)
FIRST_FREQUENCY = replace(SIMULATED_FIRST_FREQUENCY, **_REQUIRED)
LAST_FREQUENCY = replace(SIMULATED_LAST_FREQUENCY, **_REQUIRED)
DISTANCE = replace(SIMULATED_DISTANCE, **_REQUIRED)

FAST_AXIS = Choice(
    name="fast_axis",
    description="The axis along which the scanner's lines run.",
    default="y",
    choices=("x", "y"),
)

# Image formation
SERPENTINE = Choice(
    name="serpentine",
    description="The axis along which every other line runs backwards; auto finds it.",
    default="auto",
    choices=("auto", "none", "x", "y"),
)
PADDING = Number(
    name="padding",
    description="Widens the aperture so many times with zeros; 0 is as far as the echoes need.",
    default=0.0,
    low=1,
    high=16,
)
PATTERN = Number(
    name="pattern_deg",
    description="Evens out the gain of an antenna with this one-way half-power width; 0 does not.",
    default=0.0,
    unit="deg",
    low=0,
    high=180,
)
VOLUME_RANGE_DB = replace(radar.RANGE_DB, default=30.0)

# The simulator
ANTENNA_BEAMWIDTH = Number(
    name="beamwidth_deg",
    description="The antenna's one-way half-power beamwidth; 0 is isotropic.",
    default=30.0,
    unit="deg",
    low=0,
    high=180,
)
SCANS = Count(
    name="scans",
    description="The scans to play, or 0 for no end.",
    default=1,
    low=0,
    high=1 << 30,
)
