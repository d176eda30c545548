"""Where the bits of each stream lie in an ION block (clauses 6.2.6 to 6.2.9 of the standard).

The words of a chunk make one string of bits. Lumps fill it from the most significant end, and the
streams fill a lump likewise; a `shift` of Right only says that the last of them is the earliest.
"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element

from widelane.recording.formats import Format
from widelane.recording.kinds.ion_xml import Document, choice, count, text
from widelane.recording.packing import Code, Encoding, Field, Packing

_CODES: dict[str, Code] = {
    "TC": "twos_complement", "OB": "offset", "OG": "gray",
    "SM": "sign_magnitude", "MS": "magnitude_sign",
}  # fmt: skip
_SAMPLE = re.compile(r"(IF)(N?)|(I)(N?)(Q)(N?)|(Q)(N?)(I)(N?)")  # N negates what it follows
_MOST_WORDS = 4096  # the standard allows 255
_MOST_INTEGER_BITS = 32
_MOST_WORD_BYTES = 8
_MOST_VALUE_BITS = 64
_MOST_LUMP_SAMPLES = 65535


@dataclass
class Stream:
    """One stream of a block. `values` are those of one cycle of chunks, in order of time."""

    element: Element
    values: list[Field] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.element.get("id", "")

    @property
    def is_complex(self) -> bool:
        return len(_components(self.element)) == 2

    def sample_format(self, cycle_bytes: int, conjugate: bool) -> Format:
        """The format that picks this stream out of the cycles, and undoes an inverted band."""
        values = list(self.values)
        if conjugate and self.is_complex:
            values[1::2] = [replace(q, negated=not q.negated) for q in values[1::2]]
        packing = Packing(cycle_bytes, _encoding(self.element), tuple(values))
        if plain := _plain_name(packing):
            return Format.parse(("c" if self.is_complex else "r") + plain)
        return Format.packed(packing, self.is_complex)


def read_streams(document: Document, block: Element) -> tuple[list[Stream], int]:
    """The streams of a block, and the bytes in one cycle of its chunks."""
    streams: dict[object, Stream] = {}
    cycle_bytes = 0
    for chunk in document.children(block, "chunk"):
        places = [cycle_bytes + place for place in _byte_order(chunk)]
        cycle_bytes += len(places)
        for lump, bit in _lumps(document, chunk, 8 * len(places)):
            times_named: Counter[str | None] = Counter()
            for element in document.children(lump, "stream"):
                # One name in several lumps is one stream; twice in a lump, it is two.
                name = element.get("id")
                times_named[name] += 1
                stream = streams.setdefault((name, times_named[name]), Stream(element))
                stream.values += _values(element, bit, places)
                bit += _packed_bits(element)
    return list(streams.values()), cycle_bytes


def _byte_order(chunk: Element) -> list[int]:
    """The places of a chunk's bytes in the file, the most significant first."""
    word_bytes = count(chunk, "sizeword", 1, _MOST_WORD_BYTES)
    starts = [word_bytes * word for word in range(count(chunk, "countwords", 1, _MOST_WORDS))]
    if choice(chunk, "wordshift", "left", "right") == "right":
        starts.reverse()
    within = list(range(word_bytes))
    if choice(chunk, "endian", "big", "little") != "big":
        within.reverse()
    return [start + byte for start in starts for byte in within]


def _lumps(document: Document, chunk: Element, chunk_bits: int) -> list[tuple[Element, int]]:
    """Each lump and its first bit, in order of time. Lumps repeat as often as they fit."""
    lumps = document.children(chunk, "lump")
    sizes = [sum(map(_packed_bits, document.children(lump, "stream"))) for lump in lumps]
    repeats, padding = divmod(chunk_bits, sum(sizes))
    if not repeats:
        raise ValueError(f"streams of {sum(sizes)} bits do not fit a chunk of {chunk_bits}")
    bit = padding if choice(chunk, "padding", "head", "tail") == "head" else 0
    placed = []
    for lump, size in list(zip(lumps, sizes)) * repeats:
        placed.append((lump, bit))
        bit += size
    if choice(lumps[0], "shift", "left", "right") == "right":
        placed.reverse()
    return placed


def _value_bits(stream: Element) -> int:
    return count(stream, "quantization", 1, _MOST_VALUE_BITS)


def _packed_bits(stream: Element) -> int:
    """The bits that a stream takes in a lump, with its padding."""
    return count(stream, "packedbits", 1, 8 * _MOST_WORD_BYTES * _MOST_WORDS)


def _components(stream: Element) -> list[tuple[str, bool]]:
    """The parts of a sample as they are stored, each with whether it is negated."""
    name = text(stream, "format")
    match = _SAMPLE.fullmatch(name.upper())
    if not match:
        raise ValueError(f"the sample format {name!r} is unknown")
    parts = [part for part in match.groups() if part is not None]
    return [(part, mark == "N") for part, mark in zip(parts[::2], parts[1::2])]


def _values(stream: Element, bit: int, places: list[int]) -> list[Field]:
    """A stream's values in the lump where its bits start at `bit`: earliest first, I before Q."""
    components = _components(stream)
    bits = _value_bits(stream)
    samples = count(stream, "ratefactor", 1, _MOST_LUMP_SAMPLES)
    sample_bits = bits * len(components)
    padding = _packed_bits(stream) - samples * sample_bits
    alignment = choice(stream, "alignment", "left", "right")
    if padding < 0:
        raise ValueError(f"the samples of stream {stream.get('id')!r} exceed its <packedbits>")
    if padding and alignment is None:
        raise ValueError(f"stream {stream.get('id')!r} has spare bits but no <alignment>")
    if alignment == "right":
        bit += padding
    starts = [bit + sample * sample_bits for sample in range(samples)]
    if choice(stream, "shift", "left", "right") == "right":
        starts.reverse()
    i_then_q = sorted(range(len(components)), key=lambda index: components[index])
    values = []
    for start in starts:
        for index in i_then_q:
            _, negated = components[index]
            first_bit, end_bit = start + index * bits, start + (index + 1) * bits
            own_places = places[first_bit // 8 : (end_bit + 7) // 8]
            values.append(Field(tuple(own_places), shift=-end_bit % 8, negated=negated))
    return values


def _encoding(stream: Element) -> Encoding:
    name, bits = text(stream, "encoding").upper(), _value_bits(stream)
    if name == "SIGN" and bits == 1:
        return Encoding("sign_magnitude", 1, symmetric=True)
    if name == "FP" and bits in (32, 64):
        return Encoding("float", bits)
    if name == f"INT{bits}":  # from drafts of the standard
        name = "TC"
    code = name.removesuffix("A")  # A is for adjusted: the levels are symmetric about zero
    if code in _CODES and bits <= _MOST_INTEGER_BITS:
        return Encoding(_CODES[code], bits, symmetric=name.endswith("A"))
    raise ValueError(f"the encoding {name} of {bits} bits is not one that is read")


def _plain_name(packing: Packing) -> str | None:
    """The SigMF name, if the bytes are nothing but machine numbers, which need no unpacking."""
    encoding = packing.encoding
    letter = {"twos_complement": "i", "float": "f"}.get(encoding.code)
    if letter is None or encoding.symmetric or encoding.bits not in (8, 16, 32, 64):
        return None
    size = encoding.bits // 8
    words = [tuple(range(at, at + size)) for at in range(0, packing.unit_bytes, size)]
    for order, step in (("le", -1), ("be", 1)):
        if packing.fields == tuple(Field(word[::step]) for word in words):
            return f"{letter}{encoding.bits}_{order}"
    return None
