"""The beams in which acquisition looks for satellites whose direction it does not know."""

import numpy as np

from widelane.array.weights import invert

_WEAKEST_DIMENSION = 0.05  # of the strongest; a nulled jammer's is far below


class Nulling:
    """What the covariance says about where the jammers are not."""

    def __init__(self, covariance: np.ndarray) -> None:
        self.inverse = invert(covariance)
        self._own = self.inverse.diagonal().real
        self.live = np.count_nonzero(self._own)
        # Power inversion about each element in turn. Unlike whitening, which leaves a jammer level
        # with the noise and its cross-correlation above weak satellites, this buries it.
        inverted = self.inverse / np.sqrt(np.where(self._own > 0, self._own, np.inf))[:, None]
        values, vectors = np.linalg.eigh(inverted @ covariance @ inverted.conj().T)
        self.combiner = vectors[:, values > _WEAKEST_DIMENSION * values[-1]].conj().T @ inverted

    def beam(self, steering: np.ndarray) -> np.ndarray:
        """A combiner of one row."""
        weights = self.inverse @ steering
        return weights.conj()[None] / max(np.sqrt(np.vdot(steering, weights).real), 1e-30)

    def without_jammers(self, vectors: np.ndarray) -> np.ndarray:
        solved = vectors @ self.inverse.T
        return np.divide(solved, self._own, out=vectors.copy(), where=self._own > 0)
