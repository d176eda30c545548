"""The settings of SAR imaging. Those that it shares with millimetre-wave imaging are in radar."""

from dataclasses import replace

from widelane.settings.kinds import Choice, Count, Number

# Image formation
METHOD = Choice(
    name="method",
    description="Fast factorized back-projection (ffbp), or the exact global one (gbp).",
    default="ffbp",
    choices=("ffbp", "gbp"),
)
MERGE_BASE = Count(
    name="merge_base",
    description="The subapertures that FFBP merges at once.",
    default=4,
    low=2,
    high=64,
)
INTERPOLATION = Choice(
    name="interpolation",
    description="How FFBP reads between the samples of a subaperture; the last two are coarse.",
    default="sinc",
    choices=("sinc", "cubic", "linear", "nearest"),
)
BEAMWIDTH = Number(
    name="beamwidth_deg",
    description="A stripmap's beamwidth. With 0 the pulses show it, and 180 takes all pulses.",
    default=0.0,
    unit="deg",
    low=0,
    high=180,
)
SQUINT = Number(
    name="squint_deg",
    description="How far ahead of broadside the stated beam points.",
    default=0.0,
    unit="deg",
    low=-80,
    high=80,
)
MEMORY = Number(
    name="memory_bytes",
    description="The cap on the image, the pulses and the workspace together.",
    default=4e9,
    unit="bytes",
    low=1e6,
    high=1e15,
)
TILE_PIXELS = Count(
    name="tile_pixels",
    description="The longest side of a tile in pixels, or 0 for what suits the device.",
    default=0,
    low=32,
    high=16384,
)
OVERSAMPLING = Count(
    name="oversampling",
    description="The bins of a range profile for each sample of its pulse.",
    default=2,
    low=1,
    high=64,
)

# Pulses
SAMPLES = Count(
    name="samples",
    description="The samples in one pulse.",
    default=None,
    low=2,
    high=1 << 22,
)
POSITIONS = Choice(
    name="positions",
    description="Whether each pulse brings its position, or the positions come as messages.",
    default="tags",
    choices=("tags", "messages"),
)
FRAME_PULSES = Count(
    name="frame_pulses",
    description="The pulses in each image, or 0 for one image of them all.",
    default=0,
    low=0,
    high=1 << 30,
)
UPDATE_PULSES = Count(
    name="update_pulses",
    description="The pulses between running images, or 0 for none.",
    default=0,
    low=0,
    high=1 << 30,
)

# Waveforms. Each kind has some of these values; the ranges only keep the arithmetic finite.
WAVEFORM_KIND = Choice(
    name="kind",
    description="What the samples of a pulse are.",
    default=None,
    choices=("stepped", "fmcw", "matched", "compressed"),
)
FIRST_FREQUENCY = Number(
    name="first_hz",
    description="The frequency of a sweep's first sample.",
    default=None,
    unit="Hz",
    low=1e-3,
    high=1e15,
)
CARRIER = replace(FIRST_FREQUENCY, name="carrier_hz", description="The middle of the band.")
WAVEFORM_RATE = replace(FIRST_FREQUENCY, name="rate_hz", description="A pulse's sample rate.")
BANDWIDTH = replace(
    FIRST_FREQUENCY,
    name="bandwidth_hz",
    description="The band that the echoes fill: from a thousandth of the sample rate to all of it.",
    low=0,
)
FREQUENCY_STEP = replace(
    FIRST_FREQUENCY,
    name="step_hz",
    description="The step from one frequency to the next; negative for a falling sweep.",
    low=-FIRST_FREQUENCY.high,
)
SLOPE = Number(
    name="slope_hz_per_s",
    description="How fast an FMCW sweep rises; negative for a falling one.",
    default=None,
    unit="Hz/s",
    low=-1e20,
    high=1e20,
)
BIN_SPACING = Number(
    name="step_m",
    description="The range from one bin of a compressed pulse to the next.",
    default=None,
    unit="m",
    low=1e-9,
    high=1e9,
)
NEAREST_RANGE = Number(
    name="nearest_m",
    description="Where the swath starts, counted from each pulse's reference range.",
    default=0.0,
    unit="m",
    low=-1e9,
    high=1e9,
)

# Cutting a radio's stream into pulses
STREAM_RATE = Number(
    name="rate_hz",
    description="The radio's sample rate.",
    default=None,
    unit="Hz",
    low=1,
    high=1e11,
)
PULSE_INTERVAL = Count(
    name="interval",
    description="The samples from the start of one pulse to the start of the next.",
    default=None,
    low=2,
    high=1 << 40,
)
FIRST_PULSE_OFFSET = Count(
    name="offset",
    description="The samples of the stream before the first pulse.",
    default=0,
    low=0,
    high=1 << 40,
)
TIME_OFFSET = Number(
    name="time_offset_s",
    description="What is added to the radio's time to give the track's.",
    default=0.0,
    unit="s",
    low=-1e11,
    high=1e11,
)

# The simulator, whose default scene has the size of Zain-ul-Abdin, Åhlander and Svensson's (2013)
SIMULATED_SAMPLES = Count(
    name=SAMPLES.name,
    description=SAMPLES.description,
    default=1001,
    low=SAMPLES.low,
    high=SAMPLES.high,
)
SIMULATED_PULSES = Count(
    name="pulses",
    description="The pulses along a straight path.",
    default=1024,
    low=1,
    high=1 << 26,
)
SIMULATED_BEAMWIDTH = replace(
    BEAMWIDTH, description="The beam about broadside that lights the targets; 0 lights them all."
)
PATH_ERROR = Number(
    name="path_error_m",
    description="How far the antenna strays from the recorded path, at most.",
    default=0.0,
    unit="m",
    low=0,
    high=1e4,
)
