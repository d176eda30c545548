"""Measures from which directions each tracked code arrives, whatever its beam does.

A signal is the same in two successive periods, and noise and jammers are not. So the products of
such pairs hold the signals alone, and their differences hold the rest. A false signal that lies on
the true one shows as a second direction: its phase beats against the true one's, it differs between
the early and the late correlator, or it was not there a moment ago.
"""

from typing import NamedTuple

import numpy as np

from widelane.array.subspace import Subspaces
from widelane.gnss.acquisition.signatures import Arrival
from widelane.gnss.integrity.recent import Recent, Stretches
from widelane.gnss.signals.signal import Signal
from widelane.gnss.tracking.pool import Role

_PERIODS = 96
_MEMORY = 0.5  # what is kept from one look to the next
# A direction counts if its SNR in a period has this much, more with more elements, and this share.
_LEAST_SNR, _LEAST_SNR_PER_ELEMENT, _LEAST_SHARE = 1.0, 0.1, 0.01


class Seen(NamedTuple):
    """The arrivals of the locked channels, and the interference that they are whitened by."""

    space: Subspaces
    arrivals: list[Arrival]
    roles: list[Role]


class Arrivals:
    """Averages each channel's spatial covariance over a few looks."""

    def __init__(self, signal: Signal) -> None:
        self._signal = signal
        self._signals: dict[tuple[int, bool], np.ndarray] = {}
        self._noise: np.ndarray | None = None

    def forget(self) -> None:
        """Be told that the samples are no longer like the earlier ones."""
        self._signals, self._noise = {}, None

    def look(self, recent: Recent, covariance: np.ndarray, false_prns: set[int]) -> Seen | None:
        """None if no channel is locked. `covariance` is the bank's."""
        keys, strengths_dbhz, products, differences = [], [], [], []
        for of_twins in (False, True):
            if stretches := recent.last(_PERIODS, of_twins=of_twins):
                keys += [(prn, of_twins) for prn in stretches.prns]
                strengths_dbhz += stretches.records["cn0_dbhz"][:, -1].tolist()
                product, difference = _pair_statistics(stretches)
                products.append(product)
                differences.append(difference)
        if not keys or not covariance.any():
            self.forget()
            return None
        now, noise = np.concatenate(products), np.concatenate(differences).mean(axis=0)
        self._noise = noise if self._noise is None else _blend(self._noise, noise)
        lately = np.array([_blend(self._signals.get(k, c), c) for k, c in zip(keys, now)])
        self._signals = dict(zip(keys, lately))

        space = Subspaces((covariance + self._noise) / 2)
        whitening = space.whitened(np.eye(len(covariance))).T / np.sqrt(space.noise)
        both = whitening @ np.stack([now, lately]) @ whitening.conj().T
        powers, vectors = np.linalg.eigh(both)  # [now or lately, channel, ...], weakest first
        least = np.maximum(
            _LEAST_SNR + _LEAST_SNR_PER_ELEMENT * len(space.live), _LEAST_SHARE * powers[..., -1:]
        )
        ranks = np.count_nonzero(powers[1] > least[1], axis=1)
        seen = Seen(space, [], [])
        for index, (prn, is_twin) in enumerate(keys):
            role = Role.OWN if not is_twin else Role.FALSE if prn in false_prns else Role.TWIN
            # More than two directions are those of an array that turns, which leaves the latest.
            when, rank = (1, 2) if ranks[index] == 2 and role != Role.FALSE else (0, 1)
            if (snr := powers[when, index, -rank] * _PERIODS) > 1:
                span = vectors[when, index].T[::-1][:rank]
                satellite = self._signal.satellite_id(prn)
                seen.arrivals.append(Arrival(satellite, span, snr, strengths_dbhz[index]))
                seen.roles.append(role)
        return seen


def _blend(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return _MEMORY * old + (1 - _MEMORY) * new


def _pair_statistics(stretches: Stretches) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's covariance [channel, element, element] of its signals, and of the rest."""
    early, prompt, late = np.moveaxis(stretches.elements.astype(complex), 3, 0)
    slope = (early - late) / np.sqrt(2)
    beam = stretches.records["beam"][..., 1]
    signs = np.sign((beam[:, 0::2] * beam[:, 1::2].conj()).real)[..., None]  # of the data
    first = np.concatenate([prompt[:, 0::2], slope[:, 0::2]], axis=1)
    second = np.concatenate([signs * prompt[:, 1::2], signs * slope[:, 1::2]], axis=1)
    pairs = signs.shape[1]
    products = first.swapaxes(1, 2) @ second.conj() / pairs
    changes = (first - second)[:, :pairs]
    noise = changes.swapaxes(1, 2) @ changes.conj() / (2 * pairs)
    return (products + products.conj().swapaxes(1, 2)) / 2, noise
