"""Steering priors: what a stored table, or the array's geometry, says the vectors should be."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from widelane.array.calibration import GainFit
from widelane.array.subspace import Subspaces
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.tracking.satellite import Satellite

# A misfit is the share of the satellites' power that a prior does not explain.
_WORST_MISFIT = 0.1  # half a decibel
_AS_GOOD_MISFIT = 0.02  # a tenth of a decibel
# From this C/N0 and age, a channel has averaged its steering vector to an SNR of over 30 dB.
_STRONG_DBHZ = 38.0
_SETTLED_S = 0.4
_WORTH_CHANGING = 0.1  # of a vector's length; less would gain under 0.05 dB, and stall the GPU
_LARGEST_GAIN_DB = 200  # a dead channel is reported this far down
_log = logging.getLogger("widelane")


@dataclass(frozen=True)
class Calibration:
    """The radio's channels, as the satellites show them.

    Attributes:
        gain_db: Each channel's gain against the first live one.
        phase_deg: Its phase against that one.
        misfit: The share of the satellites' power that these and the geometry do not explain.
    """

    gain_db: list[float]
    phase_deg: list[float]
    misfit: float


def beam_gain_db(
    weights: np.ndarray, responses: np.ndarray, calibration: Calibration | None
) -> np.ndarray:
    """A beam's gain over one element, towards ideal steering vectors [..., element]."""
    if calibration:
        gain_db = np.clip(calibration.gain_db, -_LARGEST_GAIN_DB, _LARGEST_GAIN_DB)
        weights = weights * 10 ** (gain_db / 20) * np.exp(-1j * np.radians(calibration.phase_deg))
    power = np.abs(np.einsum("...e,e", responses, weights.conj())) ** 2
    return 10 * np.log10(power / np.vdot(weights, weights).real + 1e-9)


def is_well_measured(satellite: Satellite) -> bool:
    """Whether its steering vector is good enough to judge a prior by, or to be stored."""
    return _is_strong(satellite) and satellite.tracked_s >= _SETTLED_S


def _is_strong(satellite: Satellite) -> bool:
    return satellite.locked and satellite.cn0_dbhz >= _STRONG_DBHZ


class PriorState(StrEnum):
    """How a prior has fared against the satellites. The values are those of Status."""

    UNCHECKED = "unchecked"
    ALIGNED = "aligned"
    REJECTED = "rejected"


class SteeringPrior:
    """Holds a model's vectors against the tracked satellites, and finds the gains between them.

    Attributes:
        models: The vectors that the model gives for now, which its owner keeps up to date.
        gains: The complex gain of each channel that makes them fit, or None unless aligned.
    """

    def __init__(self, warning: str) -> None:
        """`warning` is logged the first time that the model is rejected."""
        self.state = PriorState.UNCHECKED
        self.models: Mapping[SatelliteId, np.ndarray] = {}
        self.gains: np.ndarray | None = None
        self._misfit = 0.0
        self._free_dimensions = 0  # those without jammers when the gains were found
        self._warning, self._has_warned = warning, False

    def restart(self) -> None:
        self.state, self.gains = PriorState.UNCHECKED, None

    def check(self, satellites: Sequence[Satellite], space: Subspaces) -> None:
        """Fit the gains anew to well-measured satellites, and accept or reject the model."""
        known = [each for each in satellites if each.satellite_id in self.models]
        if not known:
            return
        models = np.array([self.models[each.satellite_id] for each in known])
        fit = GainFit(models, np.array([each.steering for each in known]), space)
        gains = fit.best()
        if self._keeps_gains(fit, gains, space):
            gains = self.gains
        elif gains is not None:
            self._free_dimensions = space.free
        if gains is None:
            return

        self._misfit = fit.misfit(gains)
        if self._misfit <= _WORST_MISFIT:
            self.state, self.gains = PriorState.ALIGNED, gains
            return
        self.state, self.gains = PriorState.REJECTED, None
        if not self._has_warned:
            self._has_warned = True
            _log.warning("%s (%.0f%% of their power is off)", self._warning, 100 * self._misfit)

    def steering(self) -> dict[SatelliteId, np.ndarray]:
        """The vectors that it predicts, which are none unless it is aligned."""
        if self.gains is None:
            return {}
        return {satellite: model * self.gains for satellite, model in self.models.items()}

    def calibration(self) -> Calibration | None:
        if self.gains is None:
            return None
        sizes = np.abs(self.gains)
        relative = np.maximum(sizes / sizes[sizes > 0][0], 10 ** (-_LARGEST_GAIN_DB / 20))
        return Calibration(
            gain_db=(20 * np.log10(relative)).tolist(),
            phase_deg=np.degrees(np.angle(self.gains)).tolist(),
            misfit=max(self._misfit, 0.0),
        )

    def _keeps_gains(self, fit: GainFit, new_gains: np.ndarray | None, space: Subspaces) -> bool:
        """Gains found under a clearer sky are kept for as long as they fit about as well."""
        if self.gains is None or not fit.equations:
            return False
        if new_gains is None:
            return True
        is_as_good = fit.misfit(self.gains) < fit.misfit(new_gains) + _AS_GOOD_MISFIT
        return is_as_good and space.free < self._free_dimensions


def better_steering(
    satellite: Satellite, predicted: np.ndarray, space: Subspaces
) -> np.ndarray | None:
    """A steering vector that is better than the satellite's own, if the prediction gives one.

    A weak satellite takes the prediction. A strong one keeps what it can measure, and takes only
    the part that jammers hide.
    """
    own = satellite.steering
    response = np.vdot(satellite.weights, predicted)
    if not response:
        return None
    change = predicted * (np.vdot(satellite.weights, own) / response) - own
    if _is_strong(satellite):
        change = space.along_jammers(change)
    return own + change if np.linalg.norm(change) > _WORTH_CHANGING * np.linalg.norm(own) else None
