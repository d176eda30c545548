"""What a program's LLVM text and the code that runs it agree on: memory, channels and statuses."""

from dataclasses import dataclass, field
from typing import Any

from widelane.stream.backends.runner import Fault
from widelane.stream.compiler import ir
from widelane.stream.language.types import Scalar

# The status that a compiled function returns, which says why it stopped. A fault is negative.
REPORTED = 0  # it has a control value for the caller
FILLED = 1  # its channel holds what the reader wants
STARVED = 2  # the program's input is used up
ENDED = 3  # a stage has ended; the number of the channel that it wrote is added to this

SLOT_BYTES = 8
ARRAY_ALIGNMENT = 64  # bytes: a cache line, and the widest vector
# The keys of two slots that the caller uses.
INTERRUPT_FLAG = "interrupted"
REPORT_NUMBER = "report"


@dataclass
class Layout:
    """Gives offsets, as they are first asked for, in the two memories of a running program.

    One has the slots for scalars, and the other the arrays. They are apart so that LLVM knows that
    no store to an array changes a scalar. A key is a variable, or any other object that stands
    for some state.
    """

    scalar_bytes: int = 0
    array_bytes: int = 0
    offsets: dict[Any, int] = field(default_factory=dict)

    def scalar(self, key: Any) -> int:
        if key not in self.offsets:
            self.offsets[key] = self.scalar_bytes
            size = key.type.size if isinstance(key, ir.Var) else 0
            self.scalar_bytes += max(size, SLOT_BYTES)
        return self.offsets[key]

    def array(self, key: Any, size: int) -> int:
        if key not in self.offsets:
            self.offsets[key] = self.array_bytes
            padding = -size % ARRAY_ALIGNMENT
            self.array_bytes += size + padding
        return self.offsets[key]


@dataclass(eq=False, kw_only=True)
class Channel:
    """The buffer between two stages, or at an end of the program.

    Its state is in five slots, whose keys are pairs of the channel and a name. It holds the items
    from `read` to `write`, its writer stops at `want`, and `resume` is where the writer goes on.
    `origin` is the index in the stream of the buffer's first item.

    Attributes:
        number: 0 for the program's input, 1 for its output, and more for pipes.
        item: The type of its items.
        parameter: The function's parameter that points to it, or "" if it lies among the arrays.
        ahead: How many items its writer may make before they are asked for.
        most_wanted: The most items that its reader ever asks for.
        most_emitted: The most by which its writer's last emit can go beyond that.
    """

    number: int
    item: Scalar
    parameter: str = ""
    ahead: int = 0
    most_wanted: int = 1
    most_emitted: int = 1

    @property
    def writer(self) -> str:
        """The name of the function that writes to it."""
        return f"stage{self.number}"

    @property
    def placeholder(self) -> str:
        """Stands for its offset in the text until all the code is written and its size is known."""
        return f"BUFFER{self.number}_"


@dataclass
class Module:
    """A program as LLVM text, with all that is needed to run it.

    Attributes:
        input: The channel that the caller fills.
        output: The channel whose writer is the whole program.
        pipes: The channels within the program.
        functions: The text of each function.
        constants: The name that the text has for each constant array.
        reports: Each Report, by the number that the code leaves in the slot REPORT_NUMBER.
        faults: Each fault with its file and line. The first has the status -1.
        kernels: The C functions. Their addresses go in slots, and not in the text, so that compiled
            code can serve another process.
        text: The whole text.
    """

    input: Channel
    output: Channel
    pipes: list[Channel] = field(default_factory=list)
    layout: Layout = field(default_factory=Layout)
    functions: list[str] = field(default_factory=list)
    constants: dict[bytes, str] = field(default_factory=dict)
    reports: list[ir.Report] = field(default_factory=list)
    faults: list[tuple[Fault, str]] = field(default_factory=list)
    kernels: set[Any] = field(default_factory=set)
    text: str = ""
