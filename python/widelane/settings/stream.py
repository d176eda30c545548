"""The settings of the Stream Program block."""

from widelane.settings.kinds import Choice, Count

PROGRAM_NAME = "program"  # what the block looks for in a file, unless it is given another name

# The types of port that Companion offers. Python users need not give these settings.
_PORT_TYPES = ("byte", "short", "int", "float", "complex")
INPUT_TYPE = Choice(
    name="input_type",
    description="The type of the input port, which must match the program's.",
    default=None,
    choices=(*_PORT_TYPES, "pdu"),
)
OUTPUT_TYPE = Choice(
    name="output_type",
    description="The type of the output port, which must match the program's.",
    default=None,
    choices=(*_PORT_TYPES, "pdu", "none"),
)
INPUTS = Count(
    name="inputs",
    description="How many stream inputs there are. The program takes an item from each in turn.",
    default=1,
    low=1,
    high=64,
)
OUTPUTS = Count(
    name="outputs",
    description="How many stream outputs there are. The program emits an item to each in turn.",
    default=1,
    low=1,
    high=64,
)
