"""The frames of RTCM 3: a preamble, a length, a message, and its CRC."""

from widelane.gnss.messages.fields import CRC_BITS, Term, crc_remainder

_PREAMBLE = 0xD3


def fits(term: Term, value: float) -> bool:
    """Whether a field can hold a value. A signed field's lowest stands for "not valid"."""
    steps = value / term.scale
    if term.signed:
        return abs(steps) < 2 ** (term.length - 1) - 0.5
    return -0.5 < steps < 2**term.length - 0.5


class Message:
    """One message, whose fields are added in order."""

    def __init__(self, number: int) -> None:
        self._data, self._bits = 0, 0
        self.add(number, 12)

    def add(self, value: int, bits: int) -> None:
        """A whole number, which is in two's complement if it is negative."""
        self._data = self._data << bits | value % (1 << bits)
        self._bits += bits

    def add_term(self, term: Term, value: float) -> None:
        self.add(round(value / term.scale), term.length)

    def add_or_invalid(self, term: Term, value: float) -> None:
        """A signed value, or the mark of one that is NaN or too large."""
        if fits(term, value):
            self.add_term(term, value)
        else:
            self.add(1 << (term.length - 1), term.length)

    def add_text(self, text: str) -> None:
        """ASCII, after its length."""
        for value in (len(text), *text.encode("ascii")):
            self.add(value, 8)

    def frame(self) -> bytes:
        padding = -self._bits % 8
        size = (self._bits + padding) // 8
        body = bytes([_PREAMBLE]) + size.to_bytes(2) + (self._data << padding).to_bytes(size)
        return body + crc_remainder(int.from_bytes(body) << CRC_BITS).to_bytes(CRC_BITS // 8)
