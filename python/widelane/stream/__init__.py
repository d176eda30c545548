"""A stream language after Ziria: plain item-at-a-time Python, compiled to native code."""

from typing import Any

from widelane.stream.language import parts, types
from widelane.stream.language.functions import external
from widelane.stream.language.parts import Stage, computer, map, repeat, seq, transformer
from widelane.stream.language.tags import Tag, tag
from widelane.stream.language.types import ProgramError
from widelane.stream.parameters import parameter
from widelane.stream.program import Program
from widelane.stream.running import Result

# Lengths are part of these types, which Python's type checkers cannot express. Ours checks them.
Stream: Any = parts.Stream
array: Any = types.array
bit: Any = types.bit
int8: Any = types.int8
int16: Any = types.int16
int32: Any = types.int32
uint8: Any = types.uint8
uint16: Any = types.uint16
uint32: Any = types.uint32
uint64: Any = types.uint64
float32: Any = types.FLOAT32
complex64: Any = types.COMPLEX64

__all__ = [
    "Program",
    "ProgramError",
    "Result",
    "Stage",
    "Stream",
    "Tag",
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
    "parameter",
    "repeat",
    "seq",
    "tag",
    "transformer",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
