"""Adaptive beamforming for any signal. R is E[x xᴴ], and a beam is y = wᴴx."""

from widelane.array._beamformer import AdaptiveBeamformer, Beamformer
from widelane.array._covariance import Covariance, CovarianceEstimator
from widelane.array._geometry import default_array, read_array, steering_vectors
from widelane.array._weights import METHODS, WeightSolver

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
