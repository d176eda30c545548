"""What the interpreter and native code have in common, so that a program can use either."""

from enum import Enum
from typing import Any, NamedTuple, Protocol

import numpy as np

from widelane.stream.compiler.ir import Parameter, Report
from widelane.stream.language.tags import Tag
from widelane.stream.language.types import ProgramError


class Fault(Enum):
    """The ways in which a running program can fail, with their messages."""

    INDEX = "the index is outside the array"
    ZERO_DIVISOR = "division by zero"
    INTERRUPTED = "the program was interrupted in this loop"

    def at(self, where: str) -> ProgramError:
        """The error for this fault at that file and line."""
        return ProgramError(f"{where}: {self.value}")


class Progress(NamedTuple):
    """The items and control values that one run made, and how many items it took.

    Each control value follows the number of items that had been emitted before it. Tags count
    as control values here.
    """

    output: np.ndarray
    controls: list[tuple[int, Any]]
    taken: int


class Runner(Protocol):
    """The state of one thread's part of a program.

    Attributes:
        done: Whether it has ended.
        fault: The error that has stopped it for good, if any.
    """

    done: bool
    fault: ProgramError | None

    def run(self, items: np.ndarray, most: int) -> Progress:
        """Go on until it needs more items, ends, faults, or has emitted at least `most`."""

    def set(self, parameter: Parameter, value: Any) -> None:
        """Between two runs: give a parameter a value of its type, if this part uses it."""

    def interrupt(self) -> None:
        """From any thread: make it fault in the next loop that could be endless."""


def deliver(
    report: Report, values: list[Any], emitted: int, controls: list[tuple[int, Any]]
) -> None:
    """Add a report to the control values, print it, or raise it as a fault.

    The caller gets Python's numbers, and copies of arrays.
    """
    plain = [v.copy() if v.ndim else v.item() for v in map(np.asarray, values)]
    if report.tag_name is not None:
        controls.append((emitted, Tag(emitted, report.tag_name, *plain)))
    elif report.text is None:
        controls.append((emitted, tuple(plain) if report.is_tuple else plain[0]))
    elif report.is_fault:
        raise ProgramError(report.text.format(*plain))
    else:
        print(report.text.format(*plain), end="", flush=True)
