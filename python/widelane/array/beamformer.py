"""Elements to beams, with weights that are given or adapted."""

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.geometry import check_elements
from widelane.array.kernels import array_device, beamform, sum_covariance
from widelane.array.weights import MAX_BEAMS, WeightSolver, check_vectors
from widelane.dsp.rows import Gatherer, Rows, Streams, as_rows, cut
from widelane.dsp.schedule import Schedule
from widelane.errors import InputError, check_count

MAX_ADAPTIVE_WINDOW = 1 << 22


def _padded(name: str, vectors: ArrayLike, elements: int, beams: int) -> np.ndarray:
    rows = check_vectors(name, vectors, elements)
    if len(rows) > beams:
        raise InputError(f"{name} has {len(rows)} beams, and there are only {beams} outputs")
    return np.pad(rows, ((0, beams - len(rows)), (0, 0)))


class Beamformer:
    """Applies given weights. Until there are any, every beam is the first element."""

    def __init__(self, *, elements: int, beams: int = 1, device: str = "auto") -> None:
        self.elements = check_elements(elements)
        self.beams = check_count("beams", beams, 1, MAX_BEAMS)
        self.device = array_device(device)
        self.weights = np.eye(self.elements, dtype=complex)[[0] * self.beams]
        self._position = 0
        self._schedule: Schedule[np.ndarray] = Schedule()

    def set_weights(self, weights: ArrayLike, *, sample: int = 0) -> None:
        """Use [beam, element] from `sample` on, or at once if past. Other beams go silent."""
        self._schedule.add(sample, _padded("weights", weights, self.elements, self.beams))

    def process(self, streams: Streams) -> np.ndarray:
        """[element, sample] to complex64 [beam, sample]."""
        rows = as_rows(streams, self.elements)
        out = np.empty((self.beams, len(rows[0])), np.complex64)
        done = 0
        while done < out.shape[1]:
            for weights in self._schedule.due(self._position + done):
                self.weights = weights
            stop = self._schedule.quiet_for(self._position, out.shape[1])
            beamform(self.device, cut(rows, done, stop), self.weights, list(out[:, done:stop]))
            done = stop
        self._position += out.shape[1]
        return out

    def flush(self) -> np.ndarray:
        """Nothing is held back, so this is empty."""
        return np.empty((self.beams, 0), np.complex64)


class AdaptiveBeamformer:
    """Solves for weights in each window of samples and applies them to that same window.

    A jammer is therefore nulled from its first sample. Without steering vectors every beam
    minimises its power at unit gain on the first live element.
    """

    def __init__(
        self,
        *,
        elements: int,
        beams: int = 1,
        method: str = "power-inversion",
        window: int = 16384,
        loading: float = 0.1,
        device: str = "auto",
    ) -> None:
        self.solver = WeightSolver(elements=elements, method=method, loading=loading)
        self.elements = self.solver.elements
        self.beams = check_count("beams", beams, 1, MAX_BEAMS)
        self.device = array_device(device)
        self._gatherer = Gatherer(check_count("window", window, 256, MAX_ADAPTIVE_WINDOW))
        self._steering: np.ndarray | None = None
        self._last_sum = np.zeros((self.elements, self.elements), complex)
        self._position = 0
        self._schedule: Schedule[np.ndarray] = Schedule()

    def set_steering(self, steering: ArrayLike, *, sample: int = 0) -> None:
        """Steer by [beam, element] from the window that holds `sample`. Other beams go silent."""
        self._schedule.add(sample, _padded("steering", steering, self.elements, self.beams))

    def process(self, streams: Streams) -> np.ndarray:
        """[element, sample] to complex64 [beam, sample], in whole windows."""
        rows = as_rows(streams, self.elements)
        size = self._gatherer.size
        windows = (self._gatherer.count + len(rows[0])) // size
        out = np.empty((self.beams, windows * size), np.complex64)
        for index, (window, _) in enumerate(self._gatherer.blocks(rows)):
            self._last_sum = sum_covariance(self.device, window)
            self._apply(window, out[:, index * size : (index + 1) * size])
        return out

    def flush(self) -> np.ndarray:
        """The last, short window, which borrows the covariance of the one before."""
        out = np.empty((self.beams, self._gatherer.count), np.complex64)
        if self._gatherer.count:
            window = self._gatherer.take()
            self._last_sum += sum_covariance(self.device, window)
            self._apply(window, out)
        return out

    def _apply(self, window: Rows, out: np.ndarray) -> None:
        self._position += out.shape[1]
        for steering in self._schedule.due(self._position - 1):
            self._steering = steering
        weights = self.solver.solve(self._last_sum, self._steering)
        beamform(
            self.device, window, np.broadcast_to(weights, (self.beams, self.elements)), list(out)
        )
