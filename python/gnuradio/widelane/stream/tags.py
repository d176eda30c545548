"""Carries tags between a flowgraph and a stream program."""

from collections import deque
from typing import TYPE_CHECKING, Any

import pmt
from gnuradio.widelane.base.inlet import Inlet
from gnuradio.widelane.base.messages import Pmt, make_tag, symbol, to_python, uniform_to_pmt
from gnuradio.widelane.base.outlet import Outlet

if TYPE_CHECKING:
    from widelane.stream import Program, Tag


def _number_in(value: Pmt) -> Any:
    """A time such as `rx_time`'s, in whole and fractional seconds, becomes one number."""
    plain = to_python(value)
    is_time = isinstance(plain, tuple) and [type(part) for part in plain] == [int, float]
    return sum(plain) if is_time else plain


def tag_value(tag: "Tag") -> Pmt:
    return pmt.PMT_T if tag.value is None else uniform_to_pmt(tag.value)


def tags_from_metadata(program: "Program", metadata: Pmt) -> list[Any]:
    """The keys of a PDU that the program looks for, as tags on its first item."""
    return [
        (0, name, _number_in(pmt.dict_ref(metadata, symbol(name), pmt.PMT_NIL)))
        for name in program.tags_taken
        if pmt.dict_has_key(metadata, symbol(name))
    ]


class StreamTags:
    """The tags of one run of a program, which takes from each port in turn and emits likewise.

    Args:
        program: At its start.
        inputs: How many stream inputs the block has.
        outputs: How many stream outputs.
        first_output: How many items each output had before this run.
    """

    def __init__(self, program: "Program", inputs: int, outputs: int, first_output: int) -> None:
        self._program, self._inputs, self._outputs = program, inputs, outputs
        self._passes_on = min(inputs, outputs) > 0 and program.keeps_step(inputs, outputs)
        # The program itself passes on the kinds that it also writes.
        self._not_passed = program.tags_written if inputs == outputs else set()
        self._next_input = first_output  # as an index of each output
        self._next_emitted = first_output * outputs  # over all outputs
        self._passing: deque[tuple[int, Any]] = deque()

    def read(self, inlet: Inlet, count: int) -> list[Any]:
        """Take the tags of each port's next `count` items, and return those for the program."""
        found = [
            (index - inlet.items_taken, port, tag)
            for port in range(self._inputs)
            for index, tag in inlet.tags(count, port)
        ]
        wanted = []
        for at, port, tag in sorted(found, key=lambda entry: entry[0]):
            name = str(tag.key)
            if name in self._program.tags_taken:
                wanted.append((at * self._inputs + port, name, _number_in(tag.value)))
            if self._passes_on and name not in self._not_passed:
                self._passing.append((self._next_input + at, tag))
        self._next_input += count
        return wanted

    def write(self, outlet: Outlet, written: list["Tag"], count: int) -> None:
        """Give the outlet all tags of the program's next `count` items, in order."""
        placed: list[tuple[int, Any, int | None]] = []
        for tag in written:
            index, port = divmod(self._next_emitted + tag.at, self._outputs)
            placed.append((index, make_tag(tag.name, tag_value(tag)), port))
        self._next_emitted += count
        while self._passing and self._passing[0][0] * self._outputs < self._next_emitted:
            placed.append((*self._passing.popleft(), None))
        for entry in sorted(placed, key=lambda entry: entry[0]):
            outlet.put_tag(*entry)
