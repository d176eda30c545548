"""The settings of the GPS receiver, its parts, its outputs and its simulator."""

from dataclasses import replace

from widelane.settings import array, recording
from widelane.settings.kinds import Choice, Count, Number

# The samples

ELEMENTS = array.ELEMENTS
SIGNAL = Choice(
    name="signal",
    description="The GPS signal: L1 C/A or L5.",
    default="l1ca",
    choices=("l1ca", "l5"),
)
RATE_HZ = Number(
    name="rate_hz",
    description="The sample rate. L1 C/A needs 2.046 Msps or more, and L5 12.276 Msps.",
    unit="Hz",
    default=None,
    low=2.046e6,  # two samples for each C/A chip
    high=65e6,  # a millisecond of full-scale sc16 samples must sum within 32 bits
)
TAPS = Count(
    name="taps",
    description="Taps of the space-time filter on each element; 5 suits wideband jammers, and 1 "
    "is no filter.",
    default=1,
    low=1,
    high=15,  # the kernels' kMaxTaps
)

# Acquisition

MAX_DOPPLER_HZ = Number(
    name="max_doppler_hz",
    description="Search this far either side of the carrier; allow 1.6 kHz more for each ppm of "
    "oscillator error.",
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
    "samples: on L1 at least half a chip, and on L5 at most about one.",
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
RINEX_MARKER = "WIDE"  # the station's name, unless one is given
RINEX_ANTENNA = "UNKNOWN"  # the antenna's type, unless one is given
SHOWN_PRN = Count(
    name="prn",
    description="The satellite whose beam pattern is shown; 0 shows that of the strongest.",
    default=0,
    low=0,
    high=32,
)

# The simulator

# What `gps simulate` takes unless it is given a rate.
SIMULATED_RATES_HZ = {"l1ca": 4e6, "l5": 20e6}
SIMULATED_DURATION_S = replace(
    recording.DURATION_S, description="How much signal the simulator block plays; 0 has no end."
)
CN0_DBHZ = Number(
    name="cn0_dbhz",
    description="The C/N0 at one element, for all satellites or for each.",
    unit="dB-Hz",
    default=45.0,
    low=-50,
    high=100,
)
GAIN_ERRORS_DB = Number(
    name="gain_errors_db",
    description="The gain error of all elements, or of each.",
    unit="dB",
    default=0.0,
    low=-200,
    high=60,
)
PHASE_ERRORS_DEG = Number(
    name="phase_errors_deg",
    description="The phase error of all elements, or of each.",
    unit="deg",
    default=0.0,
    low=-720,
    high=720,
)
DELAY_ERRORS_S = Number(
    name="delay_errors_s",
    description="The delay error of all elements, or of each.",
    unit="s",
    default=0.0,
    low=-1e-5,
    high=1e-5,
)
CLOCK_DRIFT = Number(
    name="clock_drift",
    description="The fractional error of the receiver's one oscillator.",
    default=0.0,
    low=-6e-5,
    high=6e-5,
)
ADC_BITS = Count(
    name="adc_bits",
    description="The converter clips at this size.",
    default=16,
    low=2,
    high=16,
)
NOISE_COUNTS = Number(
    name="noise_counts",
    description="The noise's complex RMS in steps of the converter. By default it is as high as "
    "the jammers allow without clipping, up to 100.",
    unit="ADC steps",
    default=None,
    low=0.01,
    high=1e6,
)
HORIZON_DEG = Number(
    name="horizon_deg",
    description="The elevation at which satellites rise and set.",
    unit="deg",
    default=5.0,
    low=0,
    high=85,
)
SATELLITES = Count(
    name="satellites",
    description="How many satellites are simulated; by default, all that are in view.",
    default=None,
    low=1,
    high=32,
)
SEED = Count(
    name="seed",
    description="Chooses the constellation and the noise.",
    default=0,
    low=0,
    high=2**63,
)
