"""The settings that SAR and millimetre-wave imaging share."""

from widelane.settings.kinds import Choice, Count, Number

WINDOW = Choice(
    name="window",
    description="The taper across the band, which trades resolution for lower sidelobes.",
    default="none",
    choices=("none", "taylor", "hamming", "hann", "blackman"),
)
APERTURE_WINDOW = Choice(
    name="aperture_window",
    description="The taper across the aperture: a spotlight's pulses, or a scan's x and y.",
    default="none",
    choices=WINDOW.choices,
)
BACKGROUND = Choice(
    name="background",
    description=(
        "What to subtract: a recording of the empty scene, the instrument's own echo (auto), "
        "the mean of the data, or nothing."
    ),
    default="auto",
    choices=("auto", "none", "mean"),
)
DELAY = Number(
    name="delay_s",
    description="The instrument's own delay, there and back.",
    default=0.0,
    unit="s",
    low=-1e-3,
    high=1e-3,
)
PERMITTIVITY = Number(
    name="permittivity",
    description="That of the medium in which the scene lies, relative to air's.",
    default=1.0,
    low=1,
    high=100,
)

# Simulators
NOISE = Number(
    name="noise",
    description="The RMS of each sample's noise, where a target's echo is 1.",
    default=0.0,
    low=0,
    high=1e9,
)
SEED = Count(
    name="seed",
    description="Chooses everything that is random, so that a run can be repeated.",
    default=0,
    low=0,
    high=2**63 - 1,
)

# Saved images
RANGE_DB = Number(
    name="range_db",
    description="How far below its peak the picture reaches.",
    default=50.0,
    unit="dB",
    low=1,
    high=200,
)
IMAGE_FORMATS = Choice(
    name="formats",
    description="What is saved: an array and a picture, one of those, GeoTIFF, VTK or SICD.",
    default="both",
    choices=("both", "npz", "png", "tif", "vti", "sicd"),
)
