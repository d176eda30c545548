"""Arithmetic in GF(256), and the Reed-Solomon encoder, which is little more."""

import numpy as np

from widelane.errors import InputError

ORDER = 255  # of the field's group
DVB_POLYNOMIAL = 0x11D  # x⁸ + x⁴ + x³ + x² + 1 (EN 300 744 clause 4.3.2)


class Field:
    """`powers` are those of x, and `logs` their inverse."""

    def __init__(self, polynomial: int) -> None:
        powers = [1]
        while len(powers) < ORDER:
            doubled = powers[-1] << 1
            powers.append(doubled ^ polynomial if doubled > 0xFF else doubled)
        if len(set(powers) - {0}) < ORDER:
            raise InputError(f"the field's polynomial {polynomial:#x} is not primitive")
        self.powers, self.logs = np.array(powers, np.uint8), np.zeros(ORDER + 1, np.uint8)
        self.logs[self.powers] = np.arange(ORDER)

    def times(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        product = self.powers[(self.logs[a].astype(int) + self.logs[b]) % ORDER]
        return np.where((a == 0) | (b == 0), np.uint8(0), product)

    def remainders(self, parity_bytes: int) -> np.ndarray:
        """[byte, parity byte] for one-byte messages, if the code's roots are the first powers."""
        generator = np.ones(1, np.uint8)
        for root in self.powers[:parity_bytes]:
            generator = np.pad(generator, (0, 1)) ^ np.pad(self.times(generator, root), (1, 0))
        return self.times(np.arange(ORDER + 1)[:, None], generator[1:])


class ReedSolomonEncoder:
    """For a code whose roots are the first powers of x, and whose parity is whole 64-bit words."""

    def __init__(self, polynomial: int, message_bytes: int, parity_bytes: int) -> None:
        last = Field(polynomial).remainders(parity_bytes)
        shares = [last]  # of each value of each byte in the parity, from the last byte back
        while len(shares) < message_bytes:
            shares.append(np.pad(shares[-1][:, 1:], [(0, 0), (0, 1)]) ^ last[shares[-1][:, 0]])
        self._shares = np.array(shares[::-1]).view(np.uint64)

    def encode(self, messages: np.ndarray) -> np.ndarray:
        """Each row of bytes, with its parity after it."""
        parity = np.zeros((len(messages), self._shares.shape[2]), np.uint64)
        for shares, values in zip(self._shares, messages.T):
            parity ^= shares.take(values, axis=0)
        return np.hstack([messages, parity.view(np.uint8)])
