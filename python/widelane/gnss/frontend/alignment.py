"""Learns how much each channel delays its samples, from wideband jammers or from satellites.

The space-time filter must know those delays to pass a code unbiased. Each interval gives an
estimate and its information matrix, and these are blended as in a Kalman filter that forgets.
"""

import math
from typing import NamedTuple

import numpy as np

from widelane.array.weights import invert

_PRIOR_S = 30e-9  # the deviation that is assumed of a delay before anything is known
_BEST_UPDATE_S = 2e-9  # no update counts as better, as an echo of a jammer can mislead it
_MEMORY_UPDATES = 120  # the time constant with which old updates are forgotten

# The Newton iteration that makes the channels coherent. Delays are in samples.
_MOST_STEPS = 20
_CONVERGED = 1e-3
_LEAST_CURVATURE = 0.01  # about that of a wideband jammer as strong as the noise
_DERIVATIVE_STEP = 1e-4  # of the central difference that gives an interpolator's slope

_TAPS_FOR_CUBIC = 5  # a cubic spline covers four taps, and needs room to move


class _Aligned(NamedTuple):
    """Covariances of the aligned elements' values, and of their slopes against delay."""

    values: np.ndarray
    slopes_with_values: np.ndarray
    slopes: np.ndarray


class _Derivatives(NamedTuple):
    """Of half the log-determinant of the aligned elements' coherence, against their delays."""

    gradient: np.ndarray
    curvature: np.ndarray
    curvature_bound: np.ndarray  # never less, so that a step made with it does not overshoot


class Alignment:
    """The channels' `delays`, in samples and with a mean of zero, and how well they are known.

    `products`, wherever it is an argument, is the sum of x xᴴ over all elements' taps.
    """

    def __init__(self, *, rate_hz: float, elements: int, taps: int) -> None:
        self.delays = np.zeros(elements)
        middle_tap = (taps - 1) // 2
        self._lags = np.arange(taps) - middle_tap
        self._degree = 3 if taps >= _TAPS_FOR_CUBIC else 2
        # Beyond this, the spline would reach past the taps.
        self._largest_delay = max(middle_tap - (self._degree - 1) / 2, 0)
        # Information is in samples^-2.
        self._information = np.zeros((elements, elements))
        self._prior_information = np.eye(elements) / (_PRIOR_S * rate_hz) ** 2
        self._most_from_update = 1 / (_BEST_UPDATE_S * rate_hz) ** 2

    def covariance(self, products: np.ndarray) -> np.ndarray:
        """The elements' covariance once they are aligned."""
        return self._align(products, self.delays).values

    def follow_jammers(self, products: np.ndarray) -> None:
        """Move towards the delays that make the channels as coherent as can be."""
        if self._largest_delay == 0:
            return
        delays = self.delays
        damping = _LEAST_CURVATURE * np.eye(len(delays))
        for _ in range(_MOST_STEPS):
            found = self._derivatives(products, delays)
            step = np.linalg.solve(found.curvature_bound + damping, found.gradient)
            delays = self._within_reach(delays - step + step.mean())
            if np.abs(step).max() < _CONVERGED:
                break
        # The jammers may show only some combinations of the delays, and a tone shows none.
        curvatures, combinations = np.linalg.eigh(found.curvature)
        shown = combinations[:, curvatures > _LEAST_CURVATURE]
        self._blend(delays - self.delays, self._most_from_update * shown @ shown.T)

    def follow_satellites(self, code_delays: np.ndarray, variances: np.ndarray) -> None:
        """Move by the code delay that each element still shows behind the filter, in samples."""
        weights = 1 / (variances + 1 / self._most_from_update)
        if weights.any():
            # A delay that is common to all elements is the code loop's, and tells nothing here.
            common = np.outer(weights, weights) / weights.sum()
            self._blend(code_delays, np.diag(weights) - common)

    def _blend(self, errors: np.ndarray, information: np.ndarray) -> None:
        self._information = self._information * (1 - 1 / _MEMORY_UPDATES) + information
        step = np.linalg.solve(self._information + self._prior_information, information @ errors)
        self.delays = self._within_reach(self.delays + step)

    def _within_reach(self, delays: np.ndarray) -> np.ndarray:
        return np.clip(delays, -self._largest_delay, self._largest_delay)

    def _align(self, products: np.ndarray, delays: np.ndarray) -> _Aligned:
        """Interpolate each element's taps at its delay."""
        n = len(delays)
        offsets = self._lags - delays[:, None]
        shifts = np.array([0, -_DERIVATIVE_STEP, _DERIVATIVE_STEP])[:, None, None]
        value, later, earlier = _spline(offsets + shifts, self._degree)
        slope = (later - earlier) / (2 * _DERIVATIVE_STEP)
        filters = np.stack([value, slope])  # [value or slope, element, tap]
        # A row of this matrix takes one element's taps, and none of the others'.
        matrix = (filters[:, :, None] * np.eye(n)[:, :, None]).reshape(2 * n, -1)
        both = matrix @ products @ matrix.T
        return _Aligned(values=both[:n, :n], slopes_with_values=both[n:, :n], slopes=both[n:, n:])

    def _derivatives(self, products: np.ndarray, delays: np.ndarray) -> _Derivatives:
        values, mixed, slopes = self._align(products, delays)
        inverse = invert(values)
        is_live = inverse.diagonal().real > 0
        powers = np.where(is_live, values.diagonal().real, np.inf)
        gradient = (mixed @ inverse).diagonal().real - mixed.diagonal().real / powers
        # A tone's slope is a multiple of its value, and says nothing about delay. So only the part
        # of the slopes that the values do not predict counts.
        unpredicted = slopes - mixed @ inverse @ mixed.conj().T
        coupling = (inverse * unpredicted.T).real
        return _Derivatives(
            gradient=gradient - gradient.mean(),
            curvature=coupling - np.diag(coupling.sum(axis=1)),
            curvature_bound=(inverse * slopes.T).real,
        )


def _spline(x: np.ndarray, degree: int) -> np.ndarray:
    """The centred B-spline. Sampled at any offset it is a filter with exactly that delay."""
    knots = np.arange(degree + 2)
    weights = [(-1) ** k * math.comb(degree + 1, k) / math.factorial(degree) for k in knots]
    from_edge = (degree + 1) / 2 - np.abs(x)
    return np.maximum(from_edge[..., None] - knots, 0) ** degree @ weights
