"""Measures how much of each beam's signal comes from a spoofer's direction.

A null is placed twice a second, so it lags a spoofer while the array turns. A false signal that
lies on the true one then takes the channel over, and all channels together still agree.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from widelane.array.subspace import Subspaces
from widelane.gnss.integrity.recent import Stretches

_MOST_LEAK = 0.15  # of the power in a beam


def leaking_prns(
    stretches: Stretches, space: Subspaces, signatures: Sequence[np.ndarray]
) -> set[int]:
    """The channels whose beams have let in too much from where the spoofers are now."""
    elements = space.whitened(stretches.elements[..., 1].astype(complex))  # [channel, period, ...]
    beams = stretches.records["beam"][..., 1].astype(complex)
    weights = (np.linalg.pinv(elements) @ beams[..., None])[..., 0]  # those that made the beams
    leaks = np.zeros(len(beams))
    for signature in signatures:
        direction = space.direction(signature)
        leaks += np.abs(weights @ direction) ** 2 * _signal_power(elements @ direction.conj())
    return set(compress(stretches.prns, leaks > _MOST_LEAK * _signal_power(beams)))


def _signal_power(prompts: np.ndarray) -> np.ndarray:
    """Of each row. A signal carries on from one period to the next, and noise does not."""
    return np.abs(np.mean(prompts[:, 1:] * prompts[:, :-1].conj(), axis=1))
