"""The settings of the GPS receiver, its parts and its outputs."""

from dataclasses import replace

from widelane.settings import array
from widelane.settings.kinds import Choice, Choices, Count, Number

# The samples

ELEMENTS = array.ELEMENTS
AUTO = "auto"
SIGNAL = Choices(
    name="signal",
    description="The signals, joined by commas: l1ca (GPS and QZSS), e1 (Galileo), b1c (BeiDou), "
    "l5 (GPS and QZSS) and e5a (Galileo). auto takes all that the samples hold.",
    default=AUTO,
    choices=("l1ca", "e1", "b1c", "l5", "e5a"),
    everything=AUTO,
)
RATE_HZ = Number(
    name="rate_hz",
    description="The sample rate. L1 C/A needs 2 Msps or more, E1 and B1C 4 Msps, and L5 and E5a "
    "12.276 Msps.",
    unit="Hz",
    default=None,
    low=2e6,  # about the width of the C/A code's main lobe
    high=100e6,  # a millisecond must fit the kernels' kMaxBlockSamples
)
L5_RATE_HZ = replace(
    RATE_HZ, name="l5_rate_hz", description="The sample rate of a second band, L5.", low=12.276e6
)
TAPS = Count(
    name="taps",
    description="Taps of the space-time filter on each element. With 0 it is switched on when it "
    "helps, and 1 is no filter.",
    default=0,
    low=0,
    high=15,  # the kernels' kMaxTaps
)

# Acquisition

MAX_DOPPLER_HZ = Number(
    name="max_doppler_hz",
    description="How far either side of the carrier to search first. The search widens by itself "
    "while it finds too little.",
    unit="Hz",
    default=5000.0,
    low=0,
    high=100e3,
)
SEARCH_DURATION_S = Number(
    name="duration_s",
    description="How much signal a search sums: by default 20 ms, or 40 ms for one or two "
    "elements.",
    unit="s",
    default=None,
    low=0.001,  # one code period
    high=0.2,
)
SEARCH_INTERVAL_S = Number(
    name="interval_s",
    description="The time from one search to the next; 0 searches only once.",
    unit="s",
    default=10.0,
    low=0,
    high=1e6,
)

# Tracking

BEAMFORMER = Choice(
    name="beamformer",
    description="How each satellite's beam is formed; none uses the first element.",
    default="mvdr",
    choices=(*array.METHOD.choices, "none"),  # in the order of Method in array/solve.h
)
PLL_BANDWIDTH_HZ = Number(
    name="pll_bandwidth_hz",
    description="The noise bandwidth of the loop that tracks the carrier's phase.",
    unit="Hz",
    default=18.0,
    low=1,
    high=100,
)
FLL_BANDWIDTH_HZ = Number(
    name="fll_bandwidth_hz",
    description="The noise bandwidth of the frequency loop that helps the phase loop to pull in.",
    unit="Hz",
    default=5.0,
    low=0,
    high=50,
)
DLL_BANDWIDTH_HZ = Number(
    name="dll_bandwidth_hz",
    description="The noise bandwidth of the loop that tracks the code's delay.",
    unit="Hz",
    default=0.5,
    low=0.01,
    high=20,
)
SPACING_CHIPS = Number(
    name="spacing_chips",
    description="The distance from the early correlator to the late one. By default it is two "
    "samples: on L1 at least a fifth of a chip, and on L5 at most about one.",
    unit="chips",
    default=None,
    low=0.05,
    high=1,
)
STEERING_TIME_S = Number(
    name="steering_time_s",
    description="The time over which each satellite's steering vector is averaged.",
    unit="s",
    default=0.5,
    low=0.01,
    high=1000,
)
REPORT_INTERVAL_S = Number(
    name="report_interval_s",
    description="The time between a correlator bank's reports of status and steering vectors.",
    unit="s",
    default=0.5,
    low=0.01,
    high=10,
)

# Navigation and its outputs

FIX_INTERVAL_S = Number(
    name="fix_interval_s",
    description="The time between fixes, which fall on its multiples in GPS time.",
    unit="s",
    default=1.0,
    low=0.01,
    high=3600,
)
ELEVATION_MASK_DEG = Number(
    name="elevation_mask_deg",
    description="Satellites below this elevation are left out of a fix.",
    unit="deg",
    default=10.0,
    low=-90,
    high=90,
)
RINEX_INTERVAL_S = replace(
    FIX_INTERVAL_S,
    name="interval_s",
    description="The time between the epochs of a RINEX file: a multiple of that between fixes.",
)
RINEX_VERSION = Count(
    name="version",
    description="The version of RINEX: 3, or 4, which holds the orbits of L5 and B1C too.",
    default=3,
    low=3,
    high=4,
)
RINEX_MARKER = "WIDE"  # the station's name, unless one is given
RINEX_ANTENNA = "UNKNOWN"  # the antenna's type, unless one is given
RTCM_INTERVAL_S = replace(
    RINEX_INTERVAL_S,
    description="The time between the epochs of RTCM: a multiple of that between fixes.",
)
SURVEY_S = Number(
    name="survey_s",
    description="For how long fixes are averaged into the station's position; 0 takes the first.",
    default=0.0,
    unit="s",
    low=0,
    high=1e7,
)
STATION_ID = Count(
    name="station_id",
    description="The number by which rovers tell the station's RTCM from another's.",
    default=0,
    low=0,
    high=4095,
)
SHOWN_PRN = Count(
    name="prn",
    description="The satellite whose beam pattern is shown, with 300 added for Galileo and 400 for "
    "BeiDou; 0 shows that of the strongest.",
    default=0,
    low=0,
    high=463,
)
