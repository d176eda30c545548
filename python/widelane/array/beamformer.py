"""Combines an array's elements into beams, with weights that are given or adapted."""

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.geometry import check_elements
from widelane.array.kernels import array_device, beamform, sum_covariance
from widelane.array.weights import WeightSolver, check_vectors, single_element_vectors
from widelane.dsp.rows import Gatherer, Rows, Streams, as_rows, cut
from widelane.dsp.schedule import Schedule
from widelane.errors import InputError
from widelane.settings.array import ADAPTIVE_METHOD, ADAPTIVE_WINDOW, BEAMS, LOADING
from widelane.settings.common import DEVICE


def _for_every_beam(name: str, vectors: ArrayLike, elements: int, beams: int) -> np.ndarray:
    """The checked vectors as [beam, element], with zeros for the beams that they leave out."""
    rows = check_vectors(name, vectors, elements)
    if len(rows) > beams:
        raise InputError(f"{name} has {len(rows)} beams, and there are only {beams} outputs")
    return np.pad(rows, ((0, beams - len(rows)), (0, 0)))


class Beamformer:
    """Forms beams with weights that it is given. Until then, every beam is the first element.

    Args:
        elements: The number of input streams.
        beams: The number of output streams.
        device: Where the kernel runs: "auto", "cpu" or "cuda".
    """

    def __init__(
        self, *, elements: int, beams: int = BEAMS.default, device: str = DEVICE.default
    ) -> None:
        self.elements = check_elements(elements)
        self.beams = BEAMS.check(beams)
        self.device = array_device(device)
        self.weights = single_element_vectors(0, elements=self.elements, beams=self.beams)
        self._position = 0  # the number of samples taken so far
        self._schedule: Schedule[np.ndarray] = Schedule()

    def set_weights(self, weights: ArrayLike, *, sample: int = 0) -> None:
        """Change the weights.

        Args:
            weights: [beam, element]. The beams that it leaves out go silent.
            sample: The first sample to use them on. If it has passed, they apply at once.
        """
        self._schedule.add(sample, _for_every_beam("weights", weights, self.elements, self.beams))

    def process(self, streams: Streams) -> np.ndarray:
        """Form the beams of the next samples, and return them as complex64 [beam, sample].

        Args:
            streams: [element, sample], complex or as pairs of int16.
        """
        rows = as_rows(streams, self.elements)
        count = len(rows[0])
        out = np.empty((self.beams, count), np.complex64)
        start = 0
        while start < count:
            for weights in self._schedule.due(self._position + start):
                self.weights = weights
            stop = self._schedule.quiet_for(self._position, count)
            beamform(self.device, cut(rows, start, stop), self.weights, list(out[:, start:stop]))
            start = stop
        self._position += count
        return out

    def flush(self) -> np.ndarray:
        """End the input. No samples are held back, so the [beam, sample] result is empty."""
        return np.empty((self.beams, 0), np.complex64)


class AdaptiveBeamformer:
    """Nulls jammers by solving for weights in each window of samples.

    The weights are applied to the window that they came from, so a jammer is nulled from its first
    sample. Without steering vectors, every beam minimises its power at unit gain on the first live
    element.

    Args:
        elements: The number of input streams.
        beams: The number of output streams.
        method: "power-inversion", "mvdr" or "applebaum", as for WeightSolver.
        window: How many samples share one set of weights. Output lags input by up to this.
        loading: The diagonal loading, as a multiple of the noise power.
        device: Where the kernels run: "auto", "cpu" or "cuda".
    """

    def __init__(
        self,
        *,
        elements: int,
        beams: int = BEAMS.default,
        method: str = ADAPTIVE_METHOD.default,
        window: int = ADAPTIVE_WINDOW.default,
        loading: float = LOADING.default,
        device: str = DEVICE.default,
    ) -> None:
        self.solver = WeightSolver(elements=elements, method=method, loading=loading)
        self.elements = self.solver.elements
        self.beams = BEAMS.check(beams)
        self.device = array_device(device)
        self._gatherer = Gatherer(ADAPTIVE_WINDOW.check(window))
        self._steering: np.ndarray | None = None
        self._covariance = np.zeros((self.elements, self.elements), complex)  # a sum, not a mean
        self._position = 0  # the number of samples returned so far
        self._schedule: Schedule[np.ndarray] = Schedule()

    def set_steering(self, steering: ArrayLike, *, sample: int = 0) -> None:
        """Point the beams.

        Args:
            steering: [beam, element], the array's response to each wanted signal. The beams that
                it leaves out go silent.
            sample: They apply from the start of the window that holds this sample.
        """
        vectors = _for_every_beam("steering", steering, self.elements, self.beams)
        self._schedule.add(sample, vectors)

    def process(self, streams: Streams) -> np.ndarray:
        """Return complex64 [beam, sample] for each window that the next samples complete.

        Args:
            streams: [element, sample], complex or as pairs of int16.
        """
        rows = as_rows(streams, self.elements)
        size = self._gatherer.size
        windows = (self._gatherer.count + len(rows[0])) // size
        out = np.empty((self.beams, windows * size), np.complex64)
        for index, (window, _) in enumerate(self._gatherer.blocks(rows)):
            self._covariance = sum_covariance(self.device, window)
            self._form_beams(window, out[:, index * size : (index + 1) * size])
        return out

    def flush(self) -> np.ndarray:
        """End the input, and return the beams of the last, short window."""
        out = np.empty((self.beams, self._gatherer.count), np.complex64)
        if self._gatherer.count:
            window = self._gatherer.take()
            # It may be too short for a covariance of its own, so the one before is counted too.
            self._covariance += sum_covariance(self.device, window)
            self._form_beams(window, out)
        return out

    def _form_beams(self, window: Rows, out: np.ndarray) -> None:
        self._position += out.shape[1]
        last_sample = self._position - 1
        for steering in self._schedule.due(last_sample):
            self._steering = steering
        weights = self.solver.solve(self._covariance, self._steering)
        weights = np.broadcast_to(weights, (self.beams, self.elements))
        beamform(self.device, window, weights, list(out))
