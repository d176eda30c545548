"""The BCH code that lies within each LDPC code."""

from functools import cache

import numpy as np

import _widelane
from widelane.fec.ldpc.code import LdpcCode

# The fields' polynomials, which are g1 of EN 302 755 tables 7(a) and 7(b).
_FIELDS = {"normal": 0x1002D, "short": 0x402B}
_ERRORS = {
    ("normal", "2/3"): 10,
    ("normal", "5/6"): 10,
    ("normal", "8/9"): 8,
    ("normal", "9/10"): 8,
}
_USUAL_ERRORS = 12


def _product(a: int, b: int, field: int = 0) -> int:
    """Of two binary polynomials, and modulo a `field` if one is given."""
    result = 0
    for place in reversed(range(b.bit_length())):
        result = result << 1 ^ a * (b >> place & 1)
        if field and result.bit_length() == field.bit_length():
            result ^= field
    return result


def _minimal_polynomial(root: int, field: int) -> int:
    """The product of x + r, over the root and its repeated squares."""
    terms = [1]
    for _ in range(field.bit_length() - 1):
        scaled = [_product(term, root, field) for term in terms]
        terms = [high ^ low for high, low in zip([*terms, 0], [0, *scaled])]
        root = _product(root, root, field)
    return int("".join(map(str, terms)), 2)


@cache
def _generator(field: int, errors: int) -> int:
    generator, root = 1, 2
    for _ in range(errors):
        generator = _product(generator, _minimal_polynomial(root, field))
        root = _product(root, 4, field)
    return generator


@cache
def _native(field: int, errors: int) -> "_widelane.fec.Bch":
    generator = _generator(field, errors)
    degree = generator.bit_length() - 1
    lower_terms = (generator ^ 1 << degree).to_bytes(degree // 8, "big")
    return _widelane.fec.Bch(field, errors, list(lower_terms))


@cache
def bit_remainders(code: LdpcCode) -> np.ndarray:
    """What each bit of a word leaves when it is divided by the generator, as uint64 [bit, 3]."""
    generator = _generator(_FIELDS[code.frame], BchCode(code).errors)
    remainder, parts = 1, []
    for _ in range(code.information_bits):
        parts.append(remainder.to_bytes(24, "little"))
        remainder = min(remainder << 1, remainder << 1 ^ generator)
    return np.frombuffer(b"".join(reversed(parts)), np.uint64).reshape(-1, 3)


class BchCode:
    """A word is the LDPC code's information, as bytes. Its first `message_bytes` are as given.

    It can mend `errors` bits.

    Args:
        outer_of: The LDPC code.
    """

    def __init__(self, outer_of: LdpcCode) -> None:
        self.errors = _ERRORS.get((outer_of.frame, outer_of.rate), _USUAL_ERRORS)
        self._native = _native(_FIELDS[outer_of.frame], self.errors)
        self._word_bytes = outer_of.information_bits // 8
        self.message_bytes = self._word_bytes - self._native.parity_bytes

    def encode(self, messages: np.ndarray) -> np.ndarray:
        """The code words, as [word, byte].

        Args:
            messages: As [word, `message_bytes`].
        """
        words = np.zeros((len(messages), self._word_bytes), np.uint8)
        words[:, : self.message_bytes] = messages
        self._native.encode(words)
        return words

    def correct(self, words: np.ndarray) -> np.ndarray:
        """Mend words in place, and return the bits changed in each, or -1 if it is beyond repair.

        Args:
            words: Contiguous bytes, as [word, byte].
        """
        return self._native.correct(words)
