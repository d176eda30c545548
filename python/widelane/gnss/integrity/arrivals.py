"""Measures from which directions each tracked code arrives, whatever its beam does.

A signal carries on from one period to the next, and noise does not. So the products of such pairs
hold the signals alone. A false signal that lies on the true one shows as a second direction: its
phase beats against the true one's, it differs between the early and the late correlator, or it was
not there a moment ago.
"""

from typing import NamedTuple

import numpy as np

from widelane.array.subspace import Subspaces
from widelane.gnss.integrity.recent import Recent, Stretches
from widelane.gnss.scouting.signatures import Arrival
from widelane.gnss.signals.identity import BY_EXTENDED_PRN
from widelane.gnss.tracking.pool import Role

PERIODS = 96
_MEMORY = 0.5  # what is kept from one look to the next
# A direction counts if its SNR in a period has this much, more with more elements, and this share.
_LEAST_SNR, _LEAST_SNR_PER_ELEMENT, _LEAST_SHARE = 1.0, 0.1, 0.01
_SKY_OVER_NOISE = 1.7  # what the satellites themselves make of some directions
_LINE_SNR = 12.0  # the most that a tone or a CDMA jammer gives, by lying on a line of the code


class Seen(NamedTuple):
    """The arrivals of the locked channels, and the interference that they are whitened by."""

    space: Subspaces
    arrivals: list[Arrival]
    roles: list[Role]
    changing: int  # how many have had more than one direction lately


class Arrivals:
    """Averages each channel's spatial covariance over a few looks."""

    def __init__(self) -> None:
        self._signals: dict[tuple[int, bool], np.ndarray] = {}
        self._noise: np.ndarray | None = None

    def forget(self) -> None:
        """Be told that the samples are no longer like the earlier ones."""
        self._signals, self._noise = {}, None

    def look(self, recent: Recent, covariance: np.ndarray, false_prns: set[int]) -> Seen | None:
        """None if no channel is locked. `covariance` is that of the prompts' noise."""
        keys, strengths_dbhz, products = [], [], []
        for of_twins in (False, True):
            if stretches := recent.last(PERIODS, of_twins=of_twins):
                keys += [(prn, of_twins) for prn in stretches.prns]
                strengths_dbhz += stretches.records["cn0_dbhz"][:, -1].tolist()
                products.append(_pair_products(stretches))
        if not keys or not covariance.any():
            self.forget()
            return None
        now = np.concatenate(products)
        self._noise = covariance if self._noise is None else _blend(self._noise, covariance)
        lately = np.array([_blend(self._signals.get(k, c), c) for k, c in zip(keys, now)])
        self._signals = dict(zip(keys, lately))

        space = Subspaces(self._noise)
        whitening = space.whitened(np.eye(len(covariance))).T / np.sqrt(space.noise)
        both = whitening @ np.stack([now, lately]) @ whitening.conj().T
        vectors, powers, _ = np.linalg.svd(both)  # [now or lately, channel, ...], strongest first
        is_there = powers > _least_snr(
            vectors, powers, space, whitening @ covariance @ whitening.conj().T
        )
        directions_now, directions_lately = is_there.sum(axis=2)
        seen = Seen(space, [], [], int(np.sum(directions_lately > 1)))
        for index, (prn, is_twin) in enumerate(keys):
            role = Role.OWN if not is_twin else Role.FALSE if prn in false_prns else Role.TWIN
            when, rank = 0, 1  # the strongest direction of now
            if role != Role.FALSE and directions_lately[index] == 2:
                when, rank = 1, 2
            elif role != Role.FALSE and directions_lately[index] > directions_now[index] == 2:
                when, rank = 0, 2  # the array turns, so only the latest two count
            if is_there[when, index, rank - 1]:
                snr = powers[when, index, rank - 1] * PERIODS
                span = vectors[when, index].T[:rank]
                satellite = BY_EXTENDED_PRN[prn]
                seen.arrivals.append(Arrival(satellite, span, snr, strengths_dbhz[index]))
                seen.roles.append(role)
        return seen


def _least_snr(
    vectors: np.ndarray, powers: np.ndarray, space: Subspaces, present: np.ndarray
) -> np.ndarray:
    """What each direction must have to be a signal's. `present` is the whitened noise of now."""
    quietness = (1 / space.ratios) @ np.abs(vectors) ** 2
    jammers_share = np.maximum(1 - _SKY_OVER_NOISE * quietness, 0)
    # A jammer that moves is stronger where it is now than it has been there on average.
    excess = np.maximum(np.sum(vectors.conj() * (present @ vectors), axis=-2).real, 1)
    of_noise = _LEAST_SNR + _LEAST_SNR_PER_ELEMENT * len(space.live)
    return np.maximum(
        excess * (of_noise + _LINE_SNR * jammers_share), _LEAST_SHARE * powers[..., :1]
    )


def _blend(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return _MEMORY * old + (1 - _MEMORY) * new


def _pair_products(stretches: Stretches) -> np.ndarray:
    """[channel, element, element]. The few pairs that straddle a data bit's edge do no harm."""
    early, prompt, late = np.moveaxis(stretches.elements.astype(complex), 3, 0)
    values = np.concatenate([prompt, (early - late) / np.sqrt(2)], axis=1)
    return values[:, 0::2].swapaxes(1, 2) @ values[:, 1::2].conj() / (PERIODS // 2)
