"""The settings that every area takes."""

from widelane.settings.kinds import Choice, Count

DEVICE = Choice(
    name="device",
    description="Where the kernels run; auto takes the GPU only where it is faster.",
    default="auto",
    choices=("auto", "cpu", "cuda"),
)
THREADS = Count(
    name="threads",
    description="Threads for the CPU kernels; results do not depend on their number.",
    default=1,
    low=1,
    high=256,
)
SAMPLE_TYPE = Choice(
    name="sample_type",
    description="The items of a stream: complex float32, or pairs of int16.",
    default="fc32",
    choices=("fc32", "sc16"),
)
BAUD = Count(
    name="baud",
    description="The speed of a serial port; 0 leaves it as it is.",
    default=0,
    low=0,
    high=4_000_000,
)
