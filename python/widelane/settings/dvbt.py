"""The settings of the television receiver and transmitter."""

from widelane.settings.kinds import Choice, Count, Number

RATE = Number(
    name="rate_hz",
    description="The sample rate.",
    default=None,
    unit="Hz",
    low=1e4,
    high=5e8,
)
BANDWIDTH = Number(
    name="bandwidth_hz",
    description="Take only a channel of this width, such as 8M. Otherwise any width is found.",
    default=None,
    unit="Hz",
    low=1e4,
    high=2e7,
)
STREAM = Choice(
    name="stream",
    description="The high-priority or the low-priority stream of a hierarchical signal.",
    default="hp",
    choices=("hp", "lp"),
)
STANDARD = Choice(
    name="standard",
    description="Take only a signal of this standard. Otherwise either is found.",
    default="auto",
    choices=("auto", "dvbt", "dvbt2"),
)
PLP = Count(
    name="plp",
    description="The physical layer pipe of a DVB-T2 signal. Otherwise the first is taken.",
    default=None,
    low=0,
    high=255,
)

# The transmitter's. Its choices are in the order of their TPS codes (EN 300 744 clause 4.6.2).
MODE = Choice(name="mode", description="The FFT's size.", default="8k", choices=("2k", "8k"))
GUARD = Choice(
    name="guard",
    description="The guard interval, as a share of the useful symbol.",
    default="1/32",
    choices=("1/32", "1/16", "1/8", "1/4"),
)
CONSTELLATION = Choice(
    name="constellation",
    description="That of the data cells.",
    default="64qam",
    choices=("qpsk", "16qam", "64qam"),
)
CODE_RATE = Choice(
    name="code_rate",
    description="The inner code's rate.",
    default="2/3",
    choices=("1/2", "2/3", "3/4", "5/6", "7/8"),
)
CELL_ID = Count(
    name="cell_id", description="The transmitter's cell id.", default=0, low=0, high=0xFFFF
)
SENT_BANDWIDTH = Number(
    name="bandwidth_hz",
    description="The channel's width. The sample rate is 8/7 of it.",
    default=8e6,
    unit="Hz",
    low=BANDWIDTH.low,
    high=BANDWIDTH.high,
)
DURATION = Number(
    name="duration_s",
    description="The length of the test stream that is sent without a file. It is usually 1 s.",
    default=None,
    unit="s",
    low=0.01,
    high=3600,
)
RECORDED_FREQUENCY = Number(
    name="frequency",
    description="The centre frequency that the recording names.",
    default=474e6,
    unit="Hz",
    low=0,
    high=1e11,
)
