"""A stream language after Ziria: plain item-at-a-time Python, compiled to native code."""

from typing import Any

from widelane.stream import _parts, _types
from widelane.stream._parts import Stage, computer, external, map, repeat, seq, transformer
from widelane.stream._program import Program, Result
from widelane.stream._types import ProgramError

# Lengths are part of these types, which Python's type checkers cannot express. Ours checks them.
Stream: Any = _parts.Stream
array: Any = _types.array
bit: Any = _types.bit
int8: Any = _types.int8
int16: Any = _types.int16
int32: Any = _types.int32
uint8: Any = _types.uint8
uint16: Any = _types.uint16
uint32: Any = _types.uint32
uint64: Any = _types.uint64
float32: Any = _types.FLOAT32
complex64: Any = _types.COMPLEX64

__all__ = [
    "Program",
    "ProgramError",
    "Result",
    "Stage",
    "Stream",
    "array",
    "bit",
    "complex64",
    "computer",
    "external",
    "float32",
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
    "uint64",
]
