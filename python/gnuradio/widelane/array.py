"""Adaptive beams for any signal: Array Covariance, MVDR Weights and CRPA Beamformer."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeGuard

import numpy as np
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Fields, Pmt
from numpy.typing import ArrayLike

from widelane import InputError
from widelane.array import (
    AdaptiveBeamformer,
    Beamformer,
    Covariance,
    CovarianceEstimator,
    WeightSolver,
)
from widelane.array.weights import check_vectors
from widelane.dsp.rows import Rows, sample_dtype
from widelane.settings.array import (
    ADAPTIVE_WINDOW,
    BEAMS,
    ELEMENTS,
    ITERATIONS,
    LOADING,
    MESSAGE_WINDOW,
    METHOD,
    WEIGHT_SOURCE,
)
from widelane.settings.common import DEVICE, SAMPLE_TYPE


class BeamVectors(NamedTuple):
    """What a `steering` or `weights` message holds."""

    sample: int  # the first that they apply to
    vectors: np.ndarray  # [beam, element]
    ids: list[int] | None  # a name for each beam


def read_vectors(message: Pmt, key: str, elements: int) -> BeamVectors:
    """Read a `steering` or `weights` message, whose vectors are under `key`."""
    fields = Fields(message)
    fields.check_elements(elements)
    vectors = check_vectors(key, fields.vector(key), elements)
    return BeamVectors(fields.integer("sample", 0), vectors, fields.ids(len(vectors)))


def _is_given(vectors: ArrayLike | None) -> TypeGuard[ArrayLike]:
    """False for None, and for the empty list that GRC passes in its place."""
    if isinstance(vectors, list | tuple):
        return len(vectors) > 0
    return vectors is not None


class array_covariance(Block):
    """Measures an array's spatial covariance, for MVDR Weights to solve from.

    It publishes the mean of x xᴴ over each window of samples as a `covariance` message.

    Args:
        elements: The number of input streams.
        sample_type: Their items: "fc32" or "sc16".
        window: How many samples each covariance averages.
        device: Where the kernel runs: "auto", "cpu" or "cuda".
    """

    def __init__(
        self,
        *,
        elements: int = ELEMENTS.default,
        sample_type: str = SAMPLE_TYPE.default,
        window: int = MESSAGE_WINDOW.default,
        device: str = DEVICE.default,
    ) -> None:
        self._make_engine = partial(
            CovarianceEstimator, elements=elements, window=window, device=device
        )
        self._begin()
        inputs = [sample_dtype(sample_type)] * self._engine.elements
        super().__init__("Array Covariance", inputs=inputs, message_outputs=["covariance"])

    def set_window(self, window: int) -> None:
        """Change the length of the windows while running.

        Args:
            window: How many samples each covariance averages.
        """
        self._later("window", lambda: self._engine.set_window(window))

    def _begin(self) -> None:
        self._engine = self._make_engine()

    def _consume(self, rows: Rows) -> None:
        self._send(self._engine.process(rows))

    def _flush(self) -> None:
        self._send(self._engine.flush())

    def _send(self, windows: list[Covariance]) -> None:
        for window in windows:
            self._publish("covariance", {**vars(window), "elements": self._engine.elements})


class mvdr_weights(Block):
    """Solves for the weights that null jammers, for a CRPA Beamformer to apply.

    It publishes `weights` for each `covariance` or `steering` message, from the latest of both.

    Args:
        elements: The number of antenna elements.
        method: "mvdr", "applebaum" or "power-inversion".
        steering: [beam, element], used until a `steering` message comes. With none, there is one
            beam by power inversion.
        loading: The diagonal loading, as a multiple of the noise power.
        iterations: The number of Applebaum steps for each message.
    """

    def __init__(
        self,
        *,
        elements: int = ELEMENTS.default,
        method: str = METHOD.default,
        steering: ArrayLike | None = None,
        loading: float = LOADING.default,
        iterations: int = ITERATIONS.default,
    ) -> None:
        self._make_engine = partial(
            WeightSolver, elements=elements, method=method, loading=loading, iterations=iterations
        )
        self._initial_steering = steering
        self._begin()
        handlers = {"covariance": self._on_covariance, "steering": self._on_steering}
        super().__init__("MVDR Weights", handlers=handlers, message_outputs=["weights"])

    def set_method(self, method: str) -> None:
        """Change the method, from the next message on.

        Args:
            method: "mvdr", "applebaum" or "power-inversion".
        """
        self._later("method", lambda: self._engine.set_method(method))

    def set_loading(self, loading: float) -> None:
        """Change the diagonal loading, from the next message on.

        Args:
            loading: A multiple of the noise power.
        """
        self._later("loading", lambda: self._engine.set_loading(loading))

    def set_steering(self, steering: ArrayLike | None) -> None:
        """Point the beams, from the next message on.

        Args:
            steering: [beam, element], or None for one beam by power inversion.
        """
        self._later("steering", lambda: self._use_steering(steering))

    def _begin(self) -> None:
        self._engine = self._make_engine()
        self._covariance: ArrayLike | None = None
        self._use_steering(self._initial_steering)

    def _use_steering(self, steering: ArrayLike | None, ids: list[int] | None = None) -> None:
        self._steering = (
            check_vectors("steering", steering, self._engine.elements)
            if _is_given(steering)
            else None
        )
        self._ids = ids

    def _on_covariance(self, message: Pmt) -> None:
        fields = Fields(message)
        fields.check_elements(self._engine.elements)
        self._solve(fields.vector("matrix"), fields.integer("sample", 0))

    def _on_steering(self, message: Pmt) -> None:
        steering = read_vectors(message, "vectors", self._engine.elements)
        self._use_steering(steering.vectors, steering.ids)
        if self._covariance is not None:
            self._solve(self._covariance, steering.sample)

    def _solve(self, covariance: ArrayLike, sample: int) -> None:
        weights = self._engine.solve(covariance, self._steering, self._ids)
        self._covariance = covariance  # It is kept only now that the engine has accepted it.
        message = {"sample": sample, "elements": self._engine.elements, "weights": weights}
        if self._ids:
            message["ids"] = self._ids
        self._publish("weights", message)


class crpa_beamformer(Block):
    """Combines an array's elements into `fc32` beams that are free of jammers.

    Each beam has one sample for each input sample, and carries the tags of the first input.

    Args:
        elements: The number of input streams.
        beams: The number of output streams.
        sample_type: The items of the inputs: "fc32" or "sc16".
        method: "power-inversion", "mvdr" and "applebaum" adapt inside the block. "messages" applies
            the weights that it is sent.
        weights: [beam, element] to start with. It is only for the method "messages".
        steering: [beam, element] to start with. It is only for the adaptive methods.
        window: How many samples share one set of adapted weights.
        loading: The diagonal loading of the adaptive methods, as a multiple of the noise power.
        device: Where the kernels run: "auto", "cpu" or "cuda".
    """

    def __init__(
        self,
        *,
        elements: int = ELEMENTS.default,
        beams: int = BEAMS.default,
        sample_type: str = SAMPLE_TYPE.default,
        method: str = WEIGHT_SOURCE.default,
        weights: ArrayLike | None = None,
        steering: ArrayLike | None = None,
        window: int = ADAPTIVE_WINDOW.default,
        loading: float = LOADING.default,
        device: str = DEVICE.default,
    ) -> None:
        kind: Callable[..., Beamformer | AdaptiveBeamformer]
        if WEIGHT_SOURCE.check(method) == "messages":
            kind = Beamformer
        else:
            kind = partial(AdaptiveBeamformer, method=method, window=window, loading=loading)
        self._make_engine = partial(kind, elements=elements, beams=beams, device=device)
        self._initial_weights = weights
        self._initial_steering = steering
        self._begin()
        super().__init__(
            "CRPA Beamformer",
            inputs=[sample_dtype(sample_type)] * self._engine.elements,
            outputs=[sample_dtype("fc32")] * self._engine.beams,
            handlers={"weights": self._on_weights, "steering": self._on_steering},
        )

    def set_weights(self, weights: ArrayLike | None) -> None:
        """Change the weights while running, with the method "messages".

        Args:
            weights: [beam, element]. None changes nothing.
        """
        self._later("weights", lambda: self._use_weights(weights))

    def set_steering(self, steering: ArrayLike | None) -> None:
        """Point the beams while running, with an adaptive method.

        Args:
            steering: [beam, element]. None changes nothing.
        """
        self._later("steering", lambda: self._use_steering(steering))

    def set_loading(self, loading: float) -> None:
        """Change the diagonal loading of an adaptive method while running.

        Args:
            loading: A multiple of the noise power.
        """
        self._later("loading", lambda: self._use_loading(loading))

    def _begin(self) -> None:
        self._engine = self._make_engine()
        self._use_weights(self._initial_weights)
        self._use_steering(self._initial_steering)

    def _use_weights(self, weights: ArrayLike | None, sample: int = 0) -> None:
        if not _is_given(weights):
            return
        if not isinstance(self._engine, Beamformer):
            raise InputError("weights are taken only with the method 'messages'")
        self._engine.set_weights(weights, sample=sample)

    def _use_steering(self, steering: ArrayLike | None, sample: int = 0) -> None:
        if not _is_given(steering):
            return
        if not isinstance(self._engine, AdaptiveBeamformer):
            raise InputError("steering is not taken with the method 'messages'")
        self._engine.set_steering(steering, sample=sample)

    def _use_loading(self, loading: float) -> None:
        if isinstance(self._engine, AdaptiveBeamformer):
            self._engine.solver.set_loading(loading)

    def _on_weights(self, message: Pmt) -> None:
        weights = read_vectors(message, "weights", self._engine.elements)
        self._use_weights(weights.vectors, weights.sample)

    def _on_steering(self, message: Pmt) -> None:
        steering = read_vectors(message, "vectors", self._engine.elements)
        self._use_steering(steering.vectors, steering.sample)

    def _consume(self, rows: Rows) -> None:
        self._emit(self._engine.process(rows))

    def _flush(self) -> None:
        self._emit(self._engine.flush())
