"""Splits a covariance into the jammers' subspace and that of the noise."""

import numpy as np

from widelane.array.weights import invert

# A wavefront counts as a jammer when its eigenvalue is 10 dB over the noise.
JAMMER_OVER_NOISE = 10.0


class Subspaces:
    """The eigenvalues and eigenvectors of a covariance, strongest first.

    Dead and duplicated elements are left out, and the others are scaled to have equal noise.

    Args:
        covariance: [element, element], at any scale.
        quiet: A covariance of the same elements with less interference, on which to measure the
            noise. By default it is measured on `covariance`.

    Attributes:
        live: The indices of the elements that are kept.
        scale: What each live element's value is multiplied by, to equalise their noise.
        scaled: The covariance of the live elements after that scaling.
        noise: The noise power in `scaled`.
        ratios: Each eigenvalue over `noise`.
        vectors: The eigenvectors of `scaled`, as columns.
        jammers: How many of the first eigenvectors span the jammers' subspace.
    """

    def __init__(self, covariance: np.ndarray, quiet: np.ndarray | None = None) -> None:
        # 1 / R⁻¹[i, i] is what the others cannot predict of element i: its noise, at its own gain.
        inverse_noise = invert(covariance if quiet is None else quiet).diagonal().real
        self._elements = len(covariance)
        self.live = np.flatnonzero(inverse_noise > 0)
        self.scale = np.sqrt(inverse_noise[self.live])
        self.scaled = self._scaled(covariance)
        values, vectors = np.linalg.eigh(self.scaled)  # weakest first
        quiet_values = values if quiet is None else np.linalg.eigvalsh(self._scaled(quiet))
        self.noise = float(quiet_values[0]) if len(self.live) else 1.0
        self.ratios = values[::-1] / self.noise
        self.vectors = vectors[:, ::-1]
        self.jammers = int(np.count_nonzero(self.ratios > JAMMER_OVER_NOISE))

    @property
    def free(self) -> int:
        """The degrees of freedom that the jammers leave: the size of the noise's subspace."""
        return len(self.live) - self.jammers

    def powers_db(self) -> list[float]:
        """Each jammer's J/N at one element."""
        over_whole_array = self.ratios[: self.jammers] - 1  # an eigenvalue includes the noise
        return (10 * np.log10(over_whole_array / len(self.live))).tolist()

    def equalised(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors [..., element] in the units of `scaled`, with only their live elements."""
        return vectors[..., self.live] * self.scale

    def whitened(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors [..., element] along the eigenvectors, scaled so that each has equal power."""
        return self.equalised(vectors) @ self.vectors.conj() / np.sqrt(self.ratios)

    def direction(self, vector: np.ndarray) -> np.ndarray:
        """A vector, whitened and with a length of one."""
        whitened = self.whitened(vector)
        return whitened / max(float(np.linalg.norm(whitened)), 1e-300)

    def unwhitened(self, whitened: np.ndarray) -> np.ndarray:
        """The reverse of whitened(), for one vector."""
        vector = np.zeros(self._elements, complex)
        vector[self.live] = self.vectors @ (whitened * np.sqrt(self.ratios)) / self.scale
        return vector

    def along_jammers(self, vector: np.ndarray) -> np.ndarray:
        """The part of a vector that lies in the jammers' subspace, and so cannot be measured."""
        basis = self.vectors[:, : self.jammers]
        part = np.zeros_like(vector)
        part[self.live] = basis @ (basis.conj().T @ self.equalised(vector)) / self.scale
        return part

    def _scaled(self, covariance: np.ndarray) -> np.ndarray:
        return covariance[np.ix_(self.live, self.live)] * np.outer(self.scale, self.scale)
