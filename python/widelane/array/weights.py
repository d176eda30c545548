"""Solves for adaptive weights, which null what is strong in a covariance matrix."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

import _widelane
from widelane.array.geometry import check_elements
from widelane.errors import InputError, check_count
from widelane.settings.array import BEAMS, ITERATIONS, LOADING, METHOD

METHODS = METHOD.choices
# How far a covariance may be from Hermitian and positive semidefinite, as a share of its largest
# entry. This is about a hundred times the rounding of a matrix that was summed in float32.
_SEMIDEFINITE_TOLERANCE = 1e-5
_NULL_POWER = 1e4  # over all else from that direction, as kNullPower in gnss/beams.h


def check_vectors(name: str, vectors: ArrayLike, elements: int) -> np.ndarray:
    """Return one vector or several, flat or nested, as [beam, element], or raise InputError."""
    try:
        array = np.array(vectors, complex)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be complex numbers") from None
    is_flat_or_rows = array.shape[1:] in ((), (elements,))
    if array.size == 0 or array.size % elements or not is_flat_or_rows:
        raise InputError(f"{name} must have {elements} values a beam, not shape {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite")
    check_count(f"the number of beams in {name}", array.size // elements, BEAMS.low, BEAMS.high)
    return array.reshape(-1, elements)


def check_vector(name: str, values: ArrayLike, elements: int) -> np.ndarray:
    """As check_vectors(), where there must be just one."""
    vectors = check_vectors(name, values, elements)
    if len(vectors) != 1:
        raise InputError(f"{name} must have {elements} values, not {vectors.size}")
    return vectors[0]


def single_element_vectors(element: int, *, elements: int, beams: int) -> np.ndarray:
    """[beam, element], in which every beam takes that one element alone."""
    vectors = np.zeros((beams, elements), complex)
    vectors[:, element] = 1
    return vectors


def invert(covariance: np.ndarray, load: float = 0.0) -> np.ndarray:
    """(R + load I)⁻¹, with a zero row and column for each dead or duplicated element."""
    return _widelane.array.invert(np.ascontiguousarray(covariance, complex), load)


def with_nulls(covariance: np.ndarray, nulls: Sequence[np.ndarray]) -> np.ndarray:
    """The covariance as if each of some signatures were a jammer, so that beams null it."""
    for null in nulls:
        if (snr := np.vdot(null, invert(covariance) @ null).real) > 0:
            covariance = covariance + _NULL_POWER / snr * np.outer(null, null.conj())
    return covariance


class WeightSolver:
    """Finds the weights of least output power that keep unit gain towards each steering vector.

    Dead and duplicated elements get no weight.

    Args:
        elements: The number of antenna elements.
        method: "mvdr" solves for the weights, and "applebaum" iterates towards the same ones.
            "power-inversion" ignores steering, and keeps unit gain on the first live element.
        loading: What is added to the covariance's diagonal, as a multiple of the noise power. More
            of it tolerates a worse steering vector, and gives shallower nulls.
        iterations: The number of Applebaum steps for each covariance.
    """

    def __init__(
        self,
        *,
        elements: int,
        method: str = METHOD.default,
        loading: float = LOADING.default,
        iterations: int = ITERATIONS.default,
    ) -> None:
        self.elements = check_elements(elements)
        self.set_method(method)
        self.set_loading(loading)
        self._iterations = ITERATIONS.check(iterations)
        self._applebaum_weights: dict[int, np.ndarray] = {}  # the latest, by each beam's id

    def set_method(self, method: str) -> None:
        """Change the method.

        Args:
            method: "mvdr", "applebaum" or "power-inversion".
        """
        self.method = METHOD.check(method)

    def set_loading(self, loading: float) -> None:
        """Change the diagonal loading.

        Args:
            loading: A multiple of the noise power.
        """
        self._loading = LOADING.check(loading)

    def solve(
        self,
        covariance: ArrayLike,
        steering: ArrayLike | None = None,
        ids: list[int] | None = None,
    ) -> np.ndarray:
        """Return the weights as [beam, element].

        Args:
            covariance: [element, element], flat or nested, at any scale.
            steering: [beam, element]. Without it there is one beam, by power inversion.
            ids: A name for each beam, so that Applebaum's iteration follows each one as others
                come and go. By default, beams are known by their order.
        """
        loaded, is_live = self._loaded(self._check_covariance(covariance))
        vectors = None if steering is None else check_vectors("steering", steering, self.elements)
        if vectors is None or self.method == "power-inversion":
            first_live = int(is_live.argmax())
            beams = 1 if vectors is None else len(vectors)
            vectors = single_element_vectors(first_live, elements=self.elements, beams=beams)
        vectors = np.where(is_live, vectors, 0)

        if self.method == "applebaum":
            weights = self._iterate(loaded, vectors, is_live, ids)
        else:
            weights = vectors @ invert(loaded).T
        gains = np.sum(vectors.conj() * weights, axis=1, keepdims=True)
        return np.divide(weights, gains, out=np.zeros_like(weights), where=gains != 0)

    def _loaded(self, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The covariance with its loading and without its dead elements, and which are live."""
        # 1 / R⁻¹[i, i] is what the others cannot predict of element i, which is its noise.
        inverse_noise = invert(covariance).diagonal().real
        if inverse_noise.any():
            is_live = inverse_noise > 0
            load = self._loading / inverse_noise.max()
        else:
            # The input is silent. Any loading then gives the weights for white noise.
            is_live = np.ones(self.elements, bool)
            load = 1.0
        loaded = covariance + load * np.eye(self.elements)
        return np.where(np.outer(is_live, is_live), loaded, 0), is_live

    def _iterate(
        self, loaded: np.ndarray, vectors: np.ndarray, is_live: np.ndarray, ids: list[int] | None
    ) -> np.ndarray:
        """Applebaum's steps, from each beam's latest weights or else from its steering vector."""
        if ids is None:
            ids = list(range(len(vectors)))
        starts = [self._applebaum_weights.get(beam, vector) for beam, vector in zip(ids, vectors)]
        weights = np.where(is_live, starts, 0)
        _widelane.array.applebaum(loaded, vectors, weights, self._iterations)
        self._applebaum_weights = dict(zip(ids, weights))
        return weights

    def _check_covariance(self, covariance: ArrayLike) -> np.ndarray:
        matrix = check_vectors("covariance", covariance, self.elements)
        if len(matrix) != self.elements:
            raise InputError(f"covariance must have {self.elements**2} values, not {matrix.size}")
        tolerance = _SEMIDEFINITE_TOLERANCE * np.abs(matrix).max()
        is_hermitian = np.abs(matrix - matrix.conj().T).max() <= tolerance
        if not is_hermitian or np.linalg.eigvalsh(matrix)[0] < -tolerance:
            raise InputError("covariance must be Hermitian and positive semidefinite")
        return matrix
