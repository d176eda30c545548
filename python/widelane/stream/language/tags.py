"""Tags: named numbers that ride on single items of a stream."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from widelane.stream.language.types import ProgramError, Scalar, type_from


@dataclass(frozen=True)
class TagKey:
    """The result of tag()."""

    name: str
    type: Scalar | None


class Tag(NamedTuple):
    """A tag as a program's caller gives or gets it.

    Attributes:
        at: The index of its item, within one call's input or output.
        name: Its key.
        value: The number that it carries, if any.
    """

    at: int
    name: str
    value: Any = None


def tag(name: str, kind: Any = None) -> TagKey:
    """A kind of tag, for a stream's has_tag(), tag() and put_tag().

    Args:
        name: Its key in a flowgraph.
        kind: The type of number that it carries, or None if it only marks an item.
    """
    scalar = type_from(kind)
    if not (isinstance(name, str) and isinstance(scalar, Scalar | None)):
        raise ProgramError("a tag has a text for its name, and carries one number or nothing")
    return TagKey(name, scalar)
