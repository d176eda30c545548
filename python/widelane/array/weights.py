"""Adaptive weights from a covariance matrix."""

import numpy as np
from numpy.typing import ArrayLike

import _widelane
from widelane.array.geometry import check_elements
from widelane.errors import InputError, check_choice, check_count, check_range

METHODS = ("mvdr", "applebaum", "power-inversion")
MAX_BEAMS = 64
_SEMIDEFINITE_TOLERANCE = 1e-5


def check_vectors(name: str, vectors: ArrayLike, elements: int) -> np.ndarray:
    """[beam, element] from one vector or several, flat or nested."""
    try:
        array = np.array(vectors, complex)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be complex numbers") from None
    if array.size == 0 or array.size % elements or array.shape[1:] not in ((), (elements,)):
        raise InputError(f"{name} must have {elements} values a beam, not shape {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite")
    check_count(f"the number of beams in {name}", array.size // elements, 1, MAX_BEAMS)
    return array.reshape(-1, elements)


def invert(covariance: np.ndarray, load: float = 0.0) -> np.ndarray:
    """(R + load I)⁻¹, with a zero row and column for each dead or duplicated element."""
    return _widelane.array.invert(np.ascontiguousarray(covariance, complex), load)


class WeightSolver:
    """Weights with unit gain towards each steering vector, or on the first live element.

    `loading` is added to the covariance's diagonal, as a multiple of the noise power; more of it
    tolerates a worse steering vector and gives shallower nulls. `iterations` is the number of
    Applebaum steps for each covariance.
    """

    def __init__(
        self, *, elements: int, method: str = "mvdr", loading: float = 0.1, iterations: int = 16
    ) -> None:
        self.elements = check_elements(elements)
        self.set_method(method)
        self.set_loading(loading)
        self._iterations = check_count("iterations", iterations, 1, 100_000)
        self._last: dict[int, np.ndarray] = {}

    def set_method(self, method: str) -> None:
        self.method = check_choice("method", method, METHODS)

    def set_loading(self, loading: float) -> None:
        self._loading = check_range("loading", loading, 0, 1e9)

    def solve(
        self,
        covariance: ArrayLike,
        steering: ArrayLike | None = None,
        ids: list[int] | None = None,
    ) -> np.ndarray:
        """[beam, element]. Without steering, one beam by power inversion.

        `ids` name the beams, so that Applebaum's iteration follows each as others come and go.
        """
        matrix = self._checked(covariance)
        inverse = invert(matrix)
        diagonal = inverse.diagonal().real
        # With no live element, any loading gives the quiescent weights.
        load = self._loading / diagonal.max() if diagonal.any() else 1.0
        live = diagonal > 0 if diagonal.any() else np.ones(self.elements, bool)
        loaded = (matrix + load * np.eye(self.elements)) * np.outer(live, live)

        vectors = None if steering is None else check_vectors("steering", steering, self.elements)
        if vectors is None or self.method == "power-inversion":
            beams = 1 if vectors is None else len(vectors)
            vectors = np.eye(self.elements, dtype=complex)[[live.argmax()] * beams]
        vectors = vectors * live
        if self.method == "applebaum":
            names = list(range(len(vectors))) if ids is None else ids
            weights = np.array([self._last.get(i, v) * live for i, v in zip(names, vectors)])
            _widelane.array.applebaum(loaded, vectors, weights, self._iterations)
            self._last = dict(zip(names, weights))
        else:
            weights = vectors @ invert(loaded).T
        response = np.sum(vectors.conj() * weights, axis=1, keepdims=True)
        return np.divide(weights, response, out=np.zeros_like(weights), where=response != 0)

    def _checked(self, covariance: ArrayLike) -> np.ndarray:
        matrix = check_vectors("covariance", covariance, self.elements)
        if len(matrix) != self.elements:
            raise InputError(f"covariance must have {self.elements**2} values, not {matrix.size}")
        tolerance = _SEMIDEFINITE_TOLERANCE * np.abs(matrix).max()
        skew = np.abs(matrix - matrix.conj().T).max()
        if skew > tolerance or np.linalg.eigvalsh(matrix)[0] < -tolerance:
            raise InputError("covariance must be Hermitian and positive semidefinite")
        return matrix
