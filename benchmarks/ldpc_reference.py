"""Noisy LDPC words, and plain belief propagation in float64 to hold the decoder against."""

import numpy as np

from widelane.fec import BchCode, LdpcCode


def noisy_words(code: LdpcCode, snr_db: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Words, and their log-likelihood ratios after QPSK at that Es/N0. The noise is the same."""
    rng, outer = np.random.default_rng(0), BchCode(code)
    messages = rng.integers(0, 256, (count, outer.message_bytes), np.uint8)
    words = code.encode(np.unpackbits(outer.encode(messages), axis=1))
    variance = 10 ** (-snr_db / 10)
    noise = variance**0.5 * rng.standard_normal(words.shape, np.float32)
    return words, (2 / variance * (2 * words.astype(np.float32) - 1 + noise)).astype(np.float32)


def belief_propagation(code: LdpcCode, ratios: np.ndarray, iterations: int = 100) -> bool:
    """Whether flooding with the exact rule satisfies all checks."""
    edges, starts = code.matrix
    own = np.arange(360)
    bits = (360 * edges[:, :1] + (own + edges[:, 1:2]) % 360).ravel()
    checks = (360 * np.repeat(np.arange(code.layers), np.diff(starts))[:, None] + own).ravel()
    is_real = (checks != 0) | (bits != code.bits - 1)
    bits, checks = bits[is_real], checks[is_real]
    parity = ratios[code.information_bits :].reshape(360, -1).T.ravel()
    given = -np.r_[ratios[: code.information_bits], parity].astype(float)
    totals, messages = given, np.zeros(len(bits))
    for _ in range(iterations):
        heard = totals[bits] - messages
        doubts = -np.log(np.tanh(np.clip(np.abs(heard), 1e-12, 30) / 2))
        signs = 1 - 2 * ((np.bincount(checks, heard < 0)[checks] + (heard < 0)) % 2)
        rest = np.maximum(np.bincount(checks, doubts)[checks] - doubts, 1e-12)
        messages = -signs * np.log(np.tanh(rest / 2))
        totals = given + np.bincount(bits, messages)
        if not (np.bincount(checks, totals[bits] < 0) % 2).any():
            return True
    return False
