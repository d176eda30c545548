"""The beams in which acquisition looks for satellites whose direction it does not know."""

import numpy as np

from widelane.array.weights import invert

_WEAKEST_DIMENSION = 0.05  # of the strongest; a nulled jammer's is far below
_TINY = 1e-30  # keeps a steering vector of zeros from dividing by zero


class Nulling:
    """What the elements' covariance says about where the jammers are not.

    Attributes:
        covariance: As it was given.
        inverse: Of the covariance, with zeros for dead and duplicate elements.
        live_elements: The other elements.
        live: Their number.
        combiner: [beam, element]: beams that together cover all directions but the jammers'.
    """

    def __init__(self, covariance: np.ndarray) -> None:
        self.covariance, self.inverse = covariance, invert(covariance)
        # This is one over each element's power once the others have cancelled what they can.
        self._diagonal = self.inverse.diagonal().real
        self._is_live = self._diagonal > 0
        self.live_elements: list[int] = np.flatnonzero(self._is_live).tolist()
        self.live = len(self.live_elements)
        # Power inversion about each element in turn. Unlike whitening, which leaves a jammer level
        # with the noise and its cross-correlation above weak satellites, this buries it.
        beams = self.inverse / np.sqrt(np.where(self._is_live, self._diagonal, np.inf))[:, None]
        # Each jammer leaves those beams one dimension fewer, which need not be searched.
        powers, dimensions = np.linalg.eigh(beams @ covariance @ beams.conj().T)
        is_kept = powers > _WEAKEST_DIMENSION * powers[-1]
        self.combiner = dimensions[:, is_kept].conj().T @ beams

    def beam(self, steering: np.ndarray) -> np.ndarray:
        """The combiner for a known steering vector: one MVDR beam, with noise of unit power."""
        weights = self.inverse @ steering
        noise_rms = np.sqrt(np.vdot(steering, weights).real)
        return weights.conj()[None] / max(noise_rms, _TINY)

    def noise_of(self, combiner: np.ndarray) -> np.ndarray:
        """The power that each of a combiner's beams lets through."""
        return np.maximum(np.sum(combiner @ self.covariance * combiner.conj(), axis=1).real, _TINY)

    def alone(self, element: int) -> np.ndarray:
        """The steering vector whose beam is one element alone."""
        return self.covariance[:, element]

    def coherence(self) -> np.ndarray:
        """[element, element]: how alike the noise of two live elements is, with 0 for the same."""
        live = self.covariance[np.ix_(self.live_elements, self.live_elements)]
        rms = np.sqrt(live.diagonal().real)
        return np.abs(live) / np.outer(rms, rms) - np.eye(self.live)

    def with_jammers(self, vector: np.ndarray) -> np.ndarray:
        """The reverse of without_jammers(), for one vector."""
        return self.covariance @ (vector * self._diagonal)

    def without_jammers(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors [..., element], each element less what the others predict of it.

        That takes out what jammers have added to measured steering vectors.
        """
        solved = vectors @ self.inverse.T
        return np.divide(solved, self._diagonal, out=vectors.copy(), where=self._is_live)
