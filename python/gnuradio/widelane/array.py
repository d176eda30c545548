"""Array Covariance, MVDR Weights and CRPA Beamformer."""

from collections.abc import Callable
from functools import partial
from typing import TypeGuard

import numpy as np
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Fields, Pmt
from numpy.typing import ArrayLike

from widelane import InputError
from widelane.array import (
    METHODS,
    AdaptiveBeamformer,
    Beamformer,
    Covariance,
    CovarianceEstimator,
    WeightSolver,
)
from widelane.array.weights import check_vectors
from widelane.dsp.rows import Rows, sample_dtype
from widelane.errors import check_choice


def read_vectors(message: Pmt, key: str, elements: int) -> tuple[int, np.ndarray, list[int] | None]:
    """The sample, [beam, element] and ids of a `steering` or `weights` message."""
    fields = Fields(message)
    fields.check_elements(elements)
    vectors = check_vectors(key, fields.vector(key), elements)
    return fields.integer("sample", 0), vectors, fields.ids(len(vectors))


def _given(vectors: ArrayLike | None) -> TypeGuard[ArrayLike]:
    """GRC passes an empty list for none."""
    return vectors is not None and not (isinstance(vectors, list | tuple) and not vectors)


class array_covariance(Block):
    """Publishes `covariance`, the mean of x xᴴ, for each `window` samples."""

    def __init__(
        self,
        *,
        elements: int = 4,
        sample_type: str = "fc32",
        window: int = 262144,
        device: str = "auto",
    ) -> None:
        self._make = partial(CovarianceEstimator, elements=elements, window=window, device=device)
        self._begin()
        inputs = [sample_dtype(sample_type)] * self._engine.elements
        super().__init__("Array Covariance", inputs=inputs, message_outputs=["covariance"])

    def set_window(self, window: int) -> None:
        self._later("window", lambda: self._engine.set_window(window))

    def _begin(self) -> None:
        self._engine = self._make()

    def _consume(self, rows: Rows) -> None:
        self._send(self._engine.process(rows))

    def _flush(self) -> None:
        self._send(self._engine.flush())

    def _send(self, windows: list[Covariance]) -> None:
        for window in windows:
            self._publish("covariance", {**vars(window), "elements": self._engine.elements})


class mvdr_weights(Block):
    """Publishes `weights` for each `covariance` or `steering` message, from the latest of both."""

    def __init__(
        self,
        *,
        elements: int = 4,
        method: str = "mvdr",
        steering: ArrayLike | None = None,
        loading: float = 0.1,
        iterations: int = 16,
    ) -> None:
        self._make = partial(
            WeightSolver, elements=elements, method=method, loading=loading, iterations=iterations
        )
        self._first_steering = steering
        self._begin()
        handlers = {"covariance": self._on_covariance, "steering": self._on_steering}
        super().__init__("MVDR Weights", handlers=handlers, message_outputs=["weights"])

    def set_method(self, method: str) -> None:
        self._later("method", lambda: self._engine.set_method(method))

    def set_loading(self, loading: float) -> None:
        self._later("loading", lambda: self._engine.set_loading(loading))

    def set_steering(self, steering: ArrayLike | None) -> None:
        self._later("steering", lambda: self._steer(steering))

    def _begin(self) -> None:
        self._engine = self._make()
        self._covariance: ArrayLike | None = None
        self._steer(self._first_steering)

    def _steer(self, steering: ArrayLike | None, ids: list[int] | None = None) -> None:
        elements = self._engine.elements
        self._steering = check_vectors("steering", steering, elements) if _given(steering) else None
        self._ids = ids

    def _on_covariance(self, message: Pmt) -> None:
        fields = Fields(message)
        fields.check_elements(self._engine.elements)
        self._solve(fields.vector("matrix"), fields.integer("sample", 0))

    def _on_steering(self, message: Pmt) -> None:
        sample, vectors, ids = read_vectors(message, "vectors", self._engine.elements)
        self._steer(vectors, ids)
        if self._covariance is not None:
            self._solve(self._covariance, sample)

    def _solve(self, covariance: ArrayLike, sample: int) -> None:
        weights = self._engine.solve(covariance, self._steering, self._ids)
        self._covariance = covariance
        message = {"sample": sample, "elements": self._engine.elements, "weights": weights}
        self._publish("weights", message | ({"ids": self._ids} if self._ids else {}))


class crpa_beamformer(Block):
    """Elements in, `fc32` beams out, sample for sample; tags follow from the first input.

    With `method="messages"` it applies `weights`. The others adapt inside, towards `steering`.
    """

    def __init__(
        self,
        *,
        elements: int = 4,
        beams: int = 1,
        sample_type: str = "fc32",
        method: str = "power-inversion",
        weights: ArrayLike | None = None,
        steering: ArrayLike | None = None,
        window: int = 16384,
        loading: float = 0.1,
        device: str = "auto",
    ) -> None:
        if check_choice("method", method, (*METHODS, "messages")) == "messages":
            self._make: Callable[..., Beamformer | AdaptiveBeamformer] = partial(Beamformer)
        else:
            self._make = partial(AdaptiveBeamformer, method=method, window=window, loading=loading)
        self._make = partial(self._make, elements=elements, beams=beams, device=device)
        self._first = weights, steering
        self._begin()
        super().__init__(
            "CRPA Beamformer",
            inputs=[sample_dtype(sample_type)] * self._engine.elements,
            outputs=[sample_dtype("fc32")] * self._engine.beams,
            handlers={"weights": self._on_weights, "steering": self._on_steering},
        )

    def set_weights(self, weights: ArrayLike | None) -> None:
        self._later("weights", lambda: self._weigh(weights))

    def set_steering(self, steering: ArrayLike | None) -> None:
        self._later("steering", lambda: self._steer(steering))

    def set_loading(self, loading: float) -> None:
        self._later("loading", lambda: self._load(loading))

    def _begin(self) -> None:
        self._engine = self._make()
        self._weigh(self._first[0])
        self._steer(self._first[1])

    def _weigh(self, weights: ArrayLike | None, sample: int = 0) -> None:
        if _given(weights):
            if not isinstance(self._engine, Beamformer):
                raise InputError("weights are taken only with the method 'messages'")
            self._engine.set_weights(weights, sample=sample)

    def _steer(self, steering: ArrayLike | None, sample: int = 0) -> None:
        if _given(steering):
            if isinstance(self._engine, Beamformer):
                raise InputError("steering is not taken with the method 'messages'")
            self._engine.set_steering(steering, sample=sample)

    def _load(self, loading: float) -> None:
        if isinstance(self._engine, AdaptiveBeamformer):
            self._engine.solver.set_loading(loading)

    def _on_weights(self, message: Pmt) -> None:
        sample, weights, _ = read_vectors(message, "weights", self._engine.elements)
        self._weigh(weights, sample)

    def _on_steering(self, message: Pmt) -> None:
        sample, vectors, _ = read_vectors(message, "vectors", self._engine.elements)
        self._steer(vectors, sample)

    def _consume(self, rows: Rows) -> None:
        self._emit(self._engine.process(rows))

    def _flush(self) -> None:
        self._emit(self._engine.flush())
