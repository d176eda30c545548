"""Adaptive beamforming for any signal. R is E[x xᴴ], and a beam is y = wᴴx."""

from widelane.array.beamformer import AdaptiveBeamformer, Beamformer
from widelane.array.covariance import Covariance, CovarianceEstimator
from widelane.array.geometry import default_array, read_array, steering_vectors
from widelane.array.weights import METHODS, WeightSolver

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
