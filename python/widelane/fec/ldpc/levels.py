"""Brings soft bits of any level to the scale that the decoder needs."""

from typing import Any

import numpy as np

import _widelane
from widelane.fec.ldpc.code import LdpcCode

STEPS_PER_NAT = _widelane.fec.LDPC_STEPS_PER_NAT
_SAMPLED_BITS = 2048  # of each word
_CLASSES = 32  # into which their sizes are sorted
_SPARE_CAPACITY = 0.045  # in bits for each: about what these codes need beyond their rate
_HALVINGS, _LOG_RANGE = 12, 6.0  # of the search, about the scale that makes the mean size 1


def as_steps(ratios: Any, xp: Any = np) -> Any:
    """Log-likelihood ratios as the decoder's bytes. One that is not a number tells nothing."""
    steps = xp.rint(ratios * np.float32(STEPS_PER_NAT))
    return xp.where(xp.isnan(steps), 0, steps).clip(-127, 127).astype(np.int8)


def scales_for(code: LdpcCode, soft: np.ndarray) -> np.ndarray:
    """For each word [word, bit], the factor that would make it ratios at the code's threshold.

    The scale matters only there, and there the bits' information is known: a little over the rate.
    """
    chosen = np.random.default_rng(0).integers(0, code.bits, _SAMPLED_BITS)
    sizes = np.sort(np.nan_to_num(np.abs(soft[:, chosen].astype(np.float32)), posinf=0), axis=1)
    sizes = sizes.reshape(len(soft), _CLASSES, -1).mean(axis=2, dtype=float)
    means = sizes.mean(axis=1) + np.finfo(np.float32).tiny
    wanted = code.information_bits / code.bits + _SPARE_CAPACITY
    logs, step = np.zeros(len(soft)), _LOG_RANGE / 2
    for _ in range(_HALVINGS):
        ratios = sizes * (np.exp(logs) / means)[:, None]
        odds = np.exp(-ratios)
        doubts = (np.log1p(odds) + ratios * odds / (1 + odds)) / np.log(2)
        logs += np.where(1 - doubts.mean(axis=1) < wanted, step, -step)
        step /= 2
    return np.minimum(np.exp(logs) / means, np.finfo(np.float32).max).astype(np.float32)
