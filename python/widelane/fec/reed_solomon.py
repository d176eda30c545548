"""The Reed-Solomon decoder, for codes over GF(256)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import _widelane
from widelane.errors import InputError, check_count
from widelane.fec.bits import as_bytes
from widelane.fec.field import DVB_POLYNOMIAL, Field
from widelane.settings.fec import INTERLEAVING, REED_SOLOMON_PRESET

_LONGEST = 255  # bytes in a word, and the order of the field's group
_DUAL_ELEMENT = 117  # CCSDS's basis is the dual of the powers of this power of x


class _Code(NamedTuple):
    """Its roots are x to the powers `root_step` * (`first_root` + n), modulo the polynomial."""

    polynomial: int
    parity_bytes: int
    first_root: int
    root_step: int


_CODES = {
    "ccsds": _Code(0x187, 32, 112, 11),
    "ccsds-239": _Code(0x187, 16, 120, 11),
    "dvb": _Code(DVB_POLYNOMIAL, 16, 0, 1),
}


class ReedSolomonDecoder:
    """Corrects frames of one word, or of several that are interleaved byte by byte.

    A word is shortened by as much as its frame's length shows.

    Args:
        code: One of REED_SOLOMON_CODES, or four numbers: the field's polynomial, the number of
            parity bytes, the first root, and the step between roots.
        interleaving: The number of words in a frame.
    """

    def __init__(
        self, code: str | Sequence[int], *, interleaving: int = INTERLEAVING.default
    ) -> None:
        self._interleaving = INTERLEAVING.check(interleaving)
        if isinstance(code, str):
            numbers = _CODES[REED_SOLOMON_PRESET.check(code).removesuffix("-conventional")]
        else:
            numbers = _checked(code)
        powers = Field(numbers.polynomial).powers
        is_dual = isinstance(code, str) and code in ("ccsds", "ccsds-239")
        self._to_sent = _dual_basis(powers) if is_dual else np.arange(256, dtype=np.uint8)
        self._from_sent = np.argsort(self._to_sent).astype(np.uint8)
        self._parity_bytes = numbers.parity_bytes
        stepped = powers[numbers.root_step * np.arange(_LONGEST) % _LONGEST]
        self._kernel = _widelane.fec.ReedSolomon(
            stepped.tolist(), numbers.parity_bytes, numbers.first_root
        )

    def decode(self, frame: ArrayLike | bytes) -> tuple[np.ndarray, int | None]:
        """The frame without its parity, and how many bytes were corrected.

        That number is None if any word had too many errors. Such a word is left as it came.

        Args:
            frame: Its bytes.
        """
        sent, depth = as_bytes(frame), self._interleaving
        if len(sent) % depth or not self._parity_bytes < len(sent) // depth <= _LONGEST:
            raise InputError(
                f"its {len(sent)} bytes are not {depth} word(s) of "
                f"{self._parity_bytes + 1} to {_LONGEST} bytes"
            )
        words = np.ascontiguousarray(self._from_sent[sent].reshape(-1, depth).T)
        counts = [self._kernel.correct(word) for word in words]
        data = self._to_sent[words[:, : -self._parity_bytes].T.ravel()]
        return data, sum(counts) if min(counts) >= 0 else None


def _checked(numbers: Sequence[int]) -> _Code:
    if np.shape(numbers) != (4,):
        raise InputError("a code is a preset, or (polynomial, parity_bytes, first_root, root_step)")
    code = _Code(
        check_count("polynomial", numbers[0], 0x100, 0x1FF),
        check_count("parity_bytes", numbers[1], 1, _LONGEST - 1),
        check_count("first_root", numbers[2], 0, _LONGEST - 1),
        check_count("root_step", numbers[3], 1, _LONGEST - 1),
    )
    if math.gcd(code.root_step, _LONGEST) > 1:
        raise InputError(f"root_step must share no factor with 255, as {code.root_step} does")
    return code


def _dual_basis(powers: np.ndarray) -> np.ndarray:
    """For each element z, its byte in CCSDS's basis: from the top, the traces of z times beta^k."""
    exponents = np.arange(_LONGEST)[:, None] + _DUAL_ELEMENT * np.arange(8)
    conjugates = powers[(exponents[..., None] << np.arange(8)) % _LONGEST]
    table = np.zeros(256, np.uint8)
    table[powers] = np.packbits(np.bitwise_xor.reduce(conjugates, axis=-1))
    return table
