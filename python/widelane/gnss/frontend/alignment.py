"""Learns how much each channel delays its samples, from wideband jammers or from satellites."""

import math

import numpy as np

from widelane.array.weights import invert

_PRIOR_S = 30e-9
_BEST_UPDATE_S = 2e-9  # no update counts as better, as an echo of a jammer can mislead it
_MEMORY_UPDATES = 120
_STEPS = 20
_LEAST_CURVATURE = 0.01  # about that of a wideband jammer as strong as the noise
_DERIVATIVE_STEP = 1e-4


def _spline(x: np.ndarray, degree: int) -> np.ndarray:
    """The centred B-spline. Sampled at any offset it is a filter with exactly that delay."""
    knots = np.arange(degree + 2)
    weights = [(-1) ** k * math.comb(degree + 1, k) / math.factorial(degree) for k in knots]
    return np.maximum((degree + 1) / 2 - np.abs(x)[..., None] - knots, 0) ** degree @ weights


class Alignment:
    """The channels' delays, in samples and with a mean of zero, and how well they are known."""

    def __init__(self, *, rate_hz: float, elements: int, taps: int) -> None:
        self.delays = np.zeros(elements)
        self._lags = np.arange(taps) - (taps - 1) // 2
        self._degree = 3 if taps >= 5 else 2
        self._reach = max((taps - 1) // 2 - (self._degree - 1) / 2, 0)
        self._prior = np.eye(elements) / (_PRIOR_S * rate_hz) ** 2
        self._most = 1 / (_BEST_UPDATE_S * rate_hz) ** 2
        self._known = np.zeros((elements, elements))  # information, in samples^-2

    def covariance(self, products: np.ndarray) -> np.ndarray:
        """The elements' covariance once aligned, from that of all their taps."""
        return self._project(products, self.delays)[0]

    def follow_jammers(self, products: np.ndarray) -> None:
        """Make the channels as coherent as can be. `products` sums x xᴴ over all taps."""
        delays = self.delays
        for _ in range(_STEPS if self._reach else 0):
            gradient, bound, curvature = self._derivatives(products, delays)
            step = np.linalg.solve(bound + _LEAST_CURVATURE * np.eye(len(delays)), gradient)
            delays = np.clip(delays - step + step.mean(), -self._reach, self._reach)
            if np.abs(step).max() < 1e-3:
                break
        if self._reach:
            values, vectors = np.linalg.eigh(curvature)
            shown = vectors[:, values > _LEAST_CURVATURE]
            self._blend(delays - self.delays, self._most * shown @ shown.T)

    def follow_satellites(self, code_delays: np.ndarray, variances: np.ndarray) -> None:
        """Take how late each element's code still is behind the filter, in samples."""
        weights = 1 / (variances + 1 / self._most)
        if weights.any():
            self._blend(code_delays, np.diag(weights) - np.outer(weights, weights) / weights.sum())

    def _blend(self, error: np.ndarray, information: np.ndarray) -> None:
        self._known = self._known * (1 - 1 / _MEMORY_UPDATES) + information
        step = np.linalg.solve(self._known + self._prior, information @ error)
        self.delays = np.clip(self.delays + step, -self._reach, self._reach)

    def _project(self, products: np.ndarray, delays: np.ndarray) -> tuple[np.ndarray, ...]:
        """The covariances of values with values, slopes with values, and slopes with slopes."""
        n = len(delays)
        offsets = self._lags - delays[:, None]
        shifts = np.array([0, -_DERIVATIVE_STEP, _DERIVATIVE_STEP])[:, None, None]
        value, later, earlier = _spline(offsets + shifts, self._degree)
        filters = np.stack([value, (later - earlier) / (2 * _DERIVATIVE_STEP)])
        matrix = (filters[:, :, None] * np.eye(n)[:, :, None]).reshape(2 * n, -1)
        both = matrix @ products @ matrix.T
        return both[:n, :n], both[n:, :n], both[n:, n:]

    def _derivatives(self, products: np.ndarray, delays: np.ndarray) -> tuple[np.ndarray, ...]:
        """Of half the log-determinant of the aligned elements' coherence.

        They are the gradient, a bound on the curvature that keeps steps safe, and the curvature.
        """
        values, mixed, slopes = self._project(products, delays)
        inverse = invert(values)
        own = np.where(inverse.diagonal().real > 0, values.diagonal().real, np.inf)
        gradient = (mixed @ inverse).diagonal().real - mixed.diagonal().real / own
        # A tone's slope is a multiple of its value, and says nothing about delay.
        coupling = (inverse * (slopes - mixed @ inverse @ mixed.conj().T).T).real
        curvature = coupling - np.diag(coupling.sum(axis=1))
        return gradient - gradient.mean(), (inverse * slopes.T).real, curvature
