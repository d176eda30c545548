"""Splits a covariance into the wavefronts that stand out and the noise."""

import numpy as np

from widelane.array.weights import invert

JAMMER_OVER_NOISE = 10.0


class Subspaces:
    """Eigenvalues over the noise, strongest first, of the live elements at equal noise.

    `vectors` are columns, in units where an element's value is multiplied by `scale`. The noise is
    measured on `quiet`, if given: the same elements with less interference.
    """

    def __init__(self, covariance: np.ndarray, quiet: np.ndarray | None = None) -> None:
        reference = covariance if quiet is None else quiet
        # 1 / R⁻¹[i, i] is what the others cannot predict of element i: its noise, at its own gain.
        own = invert(reference).diagonal().real
        self.live = np.flatnonzero(own > 0)
        self.scale = np.sqrt(own[self.live])
        self.scaled = self._scaled(covariance)
        values, vectors = np.linalg.eigh(self.scaled)
        floor = values if quiet is None else np.linalg.eigvalsh(self._scaled(quiet))
        self.noise = float(floor[0]) if len(floor) else 1.0
        self.ratios, self.vectors = values[::-1] / self.noise, vectors[:, ::-1]
        self.jammers = int(np.count_nonzero(self.ratios > JAMMER_OVER_NOISE))

    @property
    def free(self) -> int:
        return len(self.live) - self.jammers

    def powers_db(self) -> list[float]:
        """J/N per element of each wavefront that stands 10 dB over the noise across the array."""
        return (10 * np.log10((self.ratios[: self.jammers] - 1) / len(self.live))).tolist()

    def equalised(self, vectors: np.ndarray) -> np.ndarray:
        return vectors[..., self.live] * self.scale

    def along_jammers(self, vector: np.ndarray) -> np.ndarray:
        """The part of a vector that the jammers hide."""
        basis, part = self.vectors[:, : self.jammers], np.zeros_like(vector)
        part[self.live] = basis @ (basis.conj().T @ self.equalised(vector)) / self.scale
        return part

    def _scaled(self, covariance: np.ndarray) -> np.ndarray:
        return covariance[np.ix_(self.live, self.live)] * np.outer(self.scale, self.scale)
