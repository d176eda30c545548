"""Bit fields of navigation messages. A message is one integer, with the first bit sent highest."""

from collections.abc import Mapping
from typing import Any, NamedTuple

SEMICIRCLE = 3.1415926535898  # the standards' value


class Field(NamedTuple):
    shift: int  # of its last bit from the message's
    length: int
    scale: float = 1
    signed: bool = False


def unpack(layout: Mapping[str, Field], data: int) -> dict[str, Any]:
    values = {}
    for name, field in layout.items():
        raw = data >> field.shift & ((1 << field.length) - 1)
        values[name] = (
            raw - (field.signed * (raw >> (field.length - 1)) << field.length)
        ) * field.scale
    return values


def pack(layout: Mapping[str, Field], values: Mapping[str, Any]) -> int:
    return sum(
        (values[name] if field.scale == 1 else round(values[name] / field.scale))
        % (1 << field.length)
        << field.shift
        for name, field in layout.items()
    )
