"""The settings of codes, scramblers and frames."""

from widelane.settings.kinds import Choice, Count, Number

# Positions in a stream must fit in 64 bits, with room to add two of them.
MOST_STREAM_BITS = 2**62
PACKINGS = ("unpacked", "packed", "packed-lsb")

CODE_PRESET = Choice(
    name="preset",
    description="The code of a standard, in place of polynomials and puncturing.",
    default=None,
    choices=(
        *("dvbt-1/2", "dvbt-2/3", "dvbt-3/4", "dvbt-5/6", "dvbt-7/8"),
        *("802.11-1/2", "802.11-2/3", "802.11-3/4", "802.11-5/6"),
        *("ccsds-1/2", "ccsds-2/3", "ccsds-3/4", "ccsds-5/6", "ccsds-7/8"),
        "lte-1/3",
    ),
)
CONSTRAINT = Count(
    name="constraint",
    description="The constraint length K: how many input bits each output depends on.",
    default=7,
    low=3,
    high=9,
)
NOTATION = Choice(
    name="notation",
    description="Which bit taps the newest input: the top one (standard), or bit 0 (gr-fec).",
    default="standard",
    choices=("standard", "gr-fec"),
)
UNPUNCTURED = "1"  # the puncturing pattern that sends every output

INTERFACE = Choice(
    name="interface",
    description="Whether the block has stream ports, or message ports for PDUs.",
    default="stream",
    choices=("stream", "pdu"),
)
MODE = Choice(
    name="mode",
    description="How frames start and end. The mode streaming has no frames.",
    default="streaming",
    choices=("streaming", "terminated", "truncated", "tail-biting"),
)
FRAME_BITS = Count(
    name="frame_bits",
    description="A frame's length before coding, without its tail. With 0, each has its own.",
    default=0,
    unit="bits",
    low=0,
    high=1 << 24,
)
ENCODER_INPUT_TYPE = Choice(
    name="input_type",
    description="One bit in each byte, or eight with the high or the low bit first.",
    default="unpacked",
    choices=PACKINGS,
)
DECODER_INPUT_TYPE = Choice(
    name="input_type",
    description="Soft values as floats, signed bytes or bytes around 128, or hard bits.",
    default="float",
    choices=("float", "int8", "uint8", *PACKINGS),
)
OUTPUT_TYPE = Choice(
    name="output_type",
    description="One bit in each byte, or eight with the high or the low bit first.",
    default="unpacked",
    choices=PACKINGS,
)
SCALE = Number(
    name="scale",
    description="Floats are multiplied by this and rounded to int8. With 0 it follows their level.",
    default=0.0,
    low=0,
    high=1e30,
)
SEGMENT = Count(
    name="segment",
    description="Decoded bits leave this many at a time, a multiple of 32. 0 chooses the fastest.",
    default=0,
    unit="bits",
    low=0,
    high=8192,
)
REPORT_BITS = Count(
    name="report_bits",
    description="The least number of coded bits between two reports of the error rate.",
    default=1_000_000,
    unit="bits",
    low=1,
    high=MOST_STREAM_BITS,
)
LENGTH_TAG = "packet_len"  # the key that GNU Radio's tagged streams use by custom

MOST_STAGES = 32  # the scrambler's kernel keeps its register in a 32-bit word
SCRAMBLER_PRESET = Choice(
    name="preset",
    description="The scrambler of a standard, in place of a polynomial.",
    default=None,
    choices=("802.11", "dvb", "dvb-ts", "ccsds"),
)
DELAY = Count(
    name="delay",
    description="The scrambler's output is taken this many stages after its feedback.",
    default=0,
    unit="bits",
    low=0,
    high=MOST_STAGES,
)
PERIOD_BITS = Count(
    name="period_bits",
    description="The register returns to its seed this long after each reset. 0 is never.",
    default=0,
    unit="bits",
    low=0,
    high=MOST_STREAM_BITS,
)
PACKING = Choice(
    name="packing",
    description="One bit in each byte, or eight with the high or the low bit first.",
    default="unpacked",
    choices=PACKINGS,
)
PDU_PACKING = Choice(
    name="packing", description=PACKING.description, default="packed", choices=PACKINGS
)

REED_SOLOMON_PRESET = Choice(
    name="code",
    description="The Reed-Solomon code of a standard.",
    default=None,
    choices=("ccsds", "ccsds-conventional", "ccsds-239", "ccsds-239-conventional", "dvb"),
)
INTERLEAVING = Count(
    name="interleaving",
    description="The number of Reed-Solomon words in a frame, which take turns byte by byte.",
    default=1,
    low=1,
    high=256,
)
SYNC_WORD = "1ACFFC1D"  # CCSDS's
SYNC_ERRORS = Count(
    name="sync_errors",
    description="How many bits of a sync word may be wrong.",
    default=3,
    low=0,
    high=16,
)
FRAME_BYTES = Count(
    name="frame_bytes",
    description="The length of a frame, without its sync word.",
    default=None,
    unit="bytes",
    low=1,
    high=1 << 16,
)

# LDPC codes
LDPC_STANDARD = Choice(
    name="standard",
    description="Whose codes. The two differ only in normal 2/3 and short 3/5.",
    default="dvbt2",
    choices=("dvbt2", "dvbs2"),
)
LDPC_FRAME = Choice(
    name="frame",
    description="The size of a word: 64,800 bits, or 16,200.",
    default="normal",
    choices=("normal", "short"),
)
LDPC_RATE = Choice(
    name="rate",
    description="The code's rate, as the standard names it.",
    default="2/3",
    choices=("1/4", "1/3", "2/5", "1/2", "3/5", "2/3", "3/4", "4/5", "5/6", "8/9", "9/10"),
)
LDPC_ITERATIONS = Count(
    name="iterations",
    description="The most passes over all checks that a word may take.",
    default=100,
    low=1,
    high=1000,
)
