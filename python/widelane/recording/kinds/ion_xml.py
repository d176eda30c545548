"""The elements and values of an ION metadata document. Whatever is wrong raises ValueError."""

import codecs
import re
from datetime import datetime
from fractions import Fraction
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from widelane.recording.captures import unix_seconds

_HERTZ = {"hz": 1, "khz": 10**3, "mhz": 10**6, "ghz": 10**9}
_HIGHEST_HZ = 1e12  # any more is taken for damage
# Looser than XML's dateTime, as real files have "17:30:0.0Z" and "11:18Z".
_TIME = re.compile(
    r"(\d{4})-(\d\d?)-(\d\d?)[T ](\d\d?):(\d\d?)(?::(\d\d?(?:\.\d+)?))?(Z|[-+]\d\d:?\d\d)"
)


class Document:
    """A parsed document, with its tags in lower case.

    An element may be defined where it is used, or anywhere else and referred to by its id. A
    definition has children, and a reference has none.
    """

    def __init__(self, content: bytes) -> None:
        try:
            # Real files have white space before the declaration, which XML forbids.
            self.root = ElementTree.fromstring(content.removeprefix(codecs.BOM_UTF8).lstrip())
        except (ElementTree.ParseError, LookupError) as error:
            raise ValueError(f"its XML is damaged ({error})") from error
        for element in self.root.iter():
            element.tag = element.tag.rpartition("}")[2].lower()  # without the namespace
        if self.root.tag != "metadata":
            raise ValueError(f"it starts with <{self.root.tag}>, not <metadata>")

    def definitions(self, tag: str) -> list[Element]:
        """Every element of that kind that is defined, wherever it is."""
        return [element for element in self.root.iter(tag) if len(element)]

    def children(self, parent: Element, tag: str) -> list[Element]:
        """The definitions of a parent's children of one kind; there must be some."""
        found = [child if len(child) else self._defined(child) for child in parent.findall(tag)]
        if not found:
            raise ValueError(f"a <{parent.tag}> has no <{tag}>")
        return found

    def _defined(self, reference: Element) -> Element:
        name = reference.get("id")
        for element in self.definitions(reference.tag):
            if element.get("id") == name:
                return element
        raise ValueError(f"the {reference.tag} {name!r} is not defined in this file")


def text(parent: Element, tag: str, default: str | None = None) -> str:
    """The text of a child. Without a `default`, it must be there."""
    value = (parent.findtext(tag) or "").strip() or default
    if value is None:
        raise ValueError(f"a <{parent.tag}> has no <{tag}>")
    return value


def count(parent: Element, tag: str, low: int, high: int, default: str | None = None) -> int:
    """A child that is a whole number from `low` to `high`."""
    value = text(parent, tag, default)
    if not value.isdecimal() or not low <= int(value) <= high:
        raise ValueError(f"<{tag}> must be from {low} to {high}, not {value!r}")
    return int(value)


def choice(parent: Element, tag: str, *names: str) -> str | None:
    """Which of the names is given, in full or by its initial; None if it is left undefined."""
    value = text(parent, tag, "undefined").lower()
    for name in names:
        if value in (name, name[0]):
            return name
    if value not in ("undefined", "u", "none", "n"):
        raise ValueError(f"<{tag}> must be {' or '.join(names)}, not {value!r}")
    return None


def frequency_hz(parent: Element, tag: str, default: str | None = None) -> float:
    """A child that is a frequency, in the unit that its `format` gives or as a ratio."""
    value, element = text(parent, tag, default), parent.find(tag)
    unit = "Hz" if element is None else element.get("format", "Hz")
    numerator, _, denominator = value.partition("/")
    try:
        # By way of the shortest decimal, so that 1.57542 GHz is a whole number of hertz.
        number = Fraction(repr(float(numerator))) / int(denominator or 1)
        hertz = number * (1 if unit.lower() == "ratio" else _HERTZ[unit.lower()])
    except (ValueError, KeyError, ZeroDivisionError):
        hertz = None
    if hertz is None or abs(hertz) > _HIGHEST_HZ:
        raise ValueError(f"<{tag}> is not a frequency: {value} {unit}")
    return float(hertz)


def time_s(parent: Element, tag: str) -> Fraction | None:
    """Unix time, or None if there is no date or it lacks its time zone."""
    match = _TIME.fullmatch(text(parent, tag, ""))
    if not match:
        return None
    *fields, second, zone = match.groups()
    try:
        minute = datetime.strptime(" ".join([*fields, zone]), "%Y %m %d %H %M %z")
    except ValueError:
        return None
    return unix_seconds(minute) + Fraction(second or 0)
