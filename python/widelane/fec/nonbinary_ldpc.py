"""LDPC codes over GF(64), as BeiDou's navigation messages have."""

from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike

SYMBOL_BITS = 6
_SIZE = 1 << SYMBOL_BITS
_POLYNOMIAL = 0b1000011  # x^6 + x + 1
_MOST_ITERATIONS = 30
_LEAST_CHANCE = 1e-12  # keeps rounding from making a value impossible


def _product(a: int, b: int) -> int:
    product = 0
    for bit in reversed(range(SYMBOL_BITS)):
        product = product << 1 ^ (a if b >> bit & 1 else 0)
        if product & _SIZE:
            product ^= _POLYNOMIAL
    return product


_TIMES = np.array([[_product(a, b) for b in range(_SIZE)] for a in range(_SIZE)])
_INVERSES = (_TIMES == 1).argmax(axis=1)
_BITS = np.arange(_SIZE)[:, None] >> np.arange(SYMBOL_BITS)[::-1] & 1  # the highest first
# The transform that turns a sum in the field, an exclusive or, into a product.
_HADAMARD = reduce(np.kron, [np.array([[1.0, 1.0], [1.0, -1.0]])] * SYMBOL_BITS)


class NonbinaryLdpc:
    """A systematic code. Each symbol is sent as six bits, the highest first.

    Args:
        columns: [check, entry]: the symbols that each check sums.
        factors: [check, entry]: what it multiplies them by.
    """

    def __init__(self, columns: ArrayLike, factors: ArrayLike) -> None:
        self._columns, self._factors = np.array(columns), np.array(factors)
        self._symbols = int(self._columns.max()) + 1
        self._message_symbols = self._symbols - len(self._columns)

    def encode(self, bits: np.ndarray) -> np.ndarray:
        """The message's bits, followed by those of its parity."""
        message = bits.reshape(-1, SYMBOL_BITS) @ (1 << np.arange(SYMBOL_BITS)[::-1])
        parity = np.bitwise_xor.reduce(_TIMES[self._generator, message], axis=1)
        return _BITS[np.concatenate([message, parity])].ravel()

    def decode(self, ratios: np.ndarray) -> np.ndarray | None:
        """The message's bits by belief propagation, or None if no codeword is found.

        Args:
            ratios: For each bit, the logarithm of the odds that it is 0 rather than 1.
        """
        columns, scaled = self._columns, _TIMES[self._factors]  # [check, entry, value]
        unscaled = _TIMES[_INVERSES[self._factors]]
        priors = -ratios.reshape(-1, SYMBOL_BITS) @ _BITS.T  # [symbol, value], as logarithms
        beliefs, from_checks = priors, np.zeros(scaled.shape)
        for _ in range(_MOST_ITERATIONS):
            word = beliefs.argmax(axis=1)
            if not np.bitwise_xor.reduce(_TIMES[self._factors, word[columns]], axis=1).any():
                return _BITS[word[: self._message_symbols]].ravel()
            to_checks = beliefs[columns] - from_checks
            chances = np.exp(to_checks - to_checks.max(axis=2, keepdims=True))
            spectra = np.take_along_axis(chances, unscaled, axis=2) @ _HADAMARD
            spectra /= spectra[..., :1]
            others = [np.delete(spectra, own, axis=1).prod(axis=1) for own in range(len(columns.T))]
            sums = np.take_along_axis(np.stack(others, axis=1) @ _HADAMARD, scaled, axis=2)
            from_checks = np.log(np.maximum(sums, _LEAST_CHANCE))
            beliefs = priors.copy()
            np.add.at(beliefs, columns, from_checks)
        return None

    @cached_property
    def _generator(self) -> np.ndarray:
        """[parity symbol, message symbol], by Gauss-Jordan elimination."""
        rows = np.zeros((len(self._columns), self._symbols), int)
        np.put_along_axis(rows, self._columns, self._factors, axis=1)
        for row, column in enumerate(range(self._message_symbols, self._symbols)):
            pivot = row + np.flatnonzero(rows[row:, column])[0]
            rows[[row, pivot]] = rows[[pivot, row]]
            unit = _TIMES[_INVERSES[rows[row, column]], rows[row]]
            rows ^= _TIMES[rows[:, column, None], unit]
            rows[row] = unit
        return rows[:, : self._message_symbols]
