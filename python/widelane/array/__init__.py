"""Adaptive beamforming for any signal. R is E[x xᴴ], and a beam is y = wᴴx."""

from typing import TYPE_CHECKING

from widelane.lazy import import_on_use

if TYPE_CHECKING:
    from widelane.array.beamformer import AdaptiveBeamformer, Beamformer
    from widelane.array.covariance import Covariance, CovarianceEstimator
    from widelane.array.geometry import default_array, read_array, steering_vectors
    from widelane.array.weights import METHODS, WeightSolver
else:
    __getattr__, __dir__ = import_on_use(__name__)

__all__ = [
    "METHODS",
    "AdaptiveBeamformer",
    "Beamformer",
    "Covariance",
    "CovarianceEstimator",
    "WeightSolver",
    "default_array",
    "read_array",
    "steering_vectors",
]
