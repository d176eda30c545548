"""The settings of the GPS simulator."""

from dataclasses import replace

from widelane.settings import gnss, recording
from widelane.settings.kinds import Count, Number

# What `gps simulate` takes unless it is given a rate.
SIMULATED_RATES_HZ = {"L1": 4e6, "L5": 20e6}
SIMULATED_SIGNAL = replace(
    gnss.SIGNAL,
    description="The signals, joined by commas: l1ca, e1, b1c, l5 and e5a. auto makes all of L1 "
    "that the rate holds.",
    default="l1ca",
)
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
HORIZON_LOSS_DB = Number(
    name="horizon_loss_db",
    description="How much weaker a satellite is at the horizon than overhead.",
    unit="dB",
    default=0.0,
    low=0,
    high=60,
)
PATTERN_RIPPLE_DB = Number(
    name="pattern_ripple_db",
    description="The RMS by which each element's own pattern varies over the sky.",
    unit="dB",
    default=0.0,
    low=0,
    high=6,
)
COUPLING_DB = Number(
    name="coupling_db",
    description="What an element picks up from another half a wavelength away; by default nothing.",
    unit="dB",
    default=None,
    low=-100,
    high=-6,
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
SAMPLE_OFFSETS = Count(
    name="sample_offsets",
    description="How many samples each channel misses at the start.",
    default=0,
    low=0,
    high=2_000_000,
)
BANDWIDTH_HZ = Number(
    name="bandwidth_hz",
    description="The width of the front end's filter, up to the sample rate; by default none.",
    unit="Hz",
    default=None,
    low=1e6,
    high=100e6,
)
DC_OFFSETS = Number(
    name="dc_offsets",
    description="The DC offset of all channels, or of each, over the noise's RMS.",
    default=0.0,
    low=0,
    high=1000,
)
IQ_GAIN_ERRORS_DB = Number(
    name="iq_gain_errors_db",
    description="How much stronger Q is than I, in all channels or in each.",
    unit="dB",
    default=0.0,
    low=-6,
    high=6,
)
IQ_PHASE_ERRORS_DEG = Number(
    name="iq_phase_errors_deg",
    description="How far Q leans towards I, in all channels or in each.",
    unit="deg",
    default=0.0,
    low=-45,
    high=45,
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
