"""A stream language after Ziria: plain item-at-a-time Python, compiled to native code."""

from widelane.stream._parts import Stage, Stream, computer, external, map, repeat, seq, transformer
from widelane.stream._program import Program, Result
from widelane.stream._types import (
    ProgramError,
    array,
    bit,
    int8,
    int16,
    int32,
    uint8,
    uint16,
    uint32,
)

__all__ = [
    "Program",
    "ProgramError",
    "Result",
    "Stage",
    "Stream",
    "array",
    "bit",
    "computer",
    "external",
    "int8",
    "int16",
    "int32",
    "map",
    "repeat",
    "seq",
    "transformer",
    "uint8",
    "uint16",
    "uint32",
]
