"""Steering from what is known beforehand: a stored table, or the array's geometry."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from widelane.array.calibration import GainFit
from widelane.array.subspace import Subspaces
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.steering.table import SteeringTable, repeat_period_s
from widelane.gnss.tracking.bank import Satellite

_WORST_MISFIT = 0.1  # half a decibel
_AS_GOOD = 0.02
_SOUND_DBHZ = 38.0
_SETTLED_S = 0.4
_WORTH_CHANGING = 0.1
_ENTRY_INTERVAL_S = 10.0
_MOST_WAITING = 360
_log = logging.getLogger("widelane")


@dataclass(frozen=True)
class Calibration:
    """Each channel against the first live one. `misfit` is the share of power not explained."""

    gain_db: list[float]
    phase_deg: list[float]
    misfit: float


def beam_gain_db(
    weights: np.ndarray, responses: np.ndarray, calibration: Calibration | None
) -> np.ndarray:
    """A beam's gain over one element, towards ideal steering vectors [..., element]."""
    if calibration:
        gain_db, phase = np.clip(calibration.gain_db, -200, 200), np.radians(calibration.phase_deg)
        weights = weights * 10 ** (gain_db / 20) * np.exp(-1j * phase)
    gain = (
        np.abs(np.einsum("...e,e", responses, weights.conj())) ** 2 / np.vdot(weights, weights).real
    )
    return 10 * np.log10(gain + 1e-9)


def is_sound(satellite: Satellite) -> bool:
    """Whether its steering vector has been measured well."""
    settled = satellite.locked and satellite.tracked_s >= _SETTLED_S
    return settled and satellite.cn0_dbhz >= _SOUND_DBHZ


class Guide:
    """Holds a model's vectors against the tracked satellites, and finds the gains between them.

    `state` is "unchecked", "aligned" or "rejected", and `gains` is None unless aligned.
    """

    def __init__(self, rejection: str) -> None:
        self.state = "unchecked"
        self.gains: np.ndarray | None = None
        self.models: Mapping[int, np.ndarray] = {}
        self._misfit = 0.0
        self._free = 0  # directions without jammers when the gains were found
        self._rejection = rejection

    def restart(self) -> None:
        self.state, self.gains = "unchecked", None

    def check(self, tracked: Sequence[Satellite], space: Subspaces) -> None:
        known = [s for s in tracked if s.prn in self.models and is_sound(s)]
        if not known:
            return
        models = np.array([self.models[s.prn] for s in known])
        fit = GainFit(models, np.array([s.steering for s in known]), space)
        gains = fit.best()
        if self.gains is not None and fit.equations:
            # Gains found under a clearer sky are kept for as long as they fit about as well.
            as_good = gains is None or fit.misfit(self.gains) < fit.misfit(gains) + _AS_GOOD
            if gains is None or (as_good and space.free < self._free):
                gains = self.gains
        if gains is None:
            return
        if gains is not self.gains:
            self._free = space.free
        self._misfit = fit.misfit(gains)
        self.state = "aligned" if self._misfit <= _WORST_MISFIT else "rejected"
        self.gains = gains if self.state == "aligned" else None
        if self.gains is None and self._rejection:
            _log.warning("%s (%.0f%% of their power is off)", self._rejection, 100 * self._misfit)
            self._rejection = ""

    def steering(self) -> dict[int, np.ndarray]:
        gains = self.gains
        return {} if gains is None else {prn: v * gains for prn, v in self.models.items()}

    def calibration(self) -> Calibration | None:
        if self.gains is None:
            return None
        sizes = np.abs(self.gains)
        gain_db = 20 * np.log10(np.maximum(sizes / sizes[sizes > 0][0], 1e-10))
        phase_deg = np.degrees(np.angle(self.gains))
        return Calibration(gain_db.tolist(), phase_deg.tolist(), max(self._misfit, 0.0))


def guided(satellite: Satellite, predicted: np.ndarray, space: Subspaces) -> np.ndarray | None:
    """A better steering vector, if there is one.

    A weak satellite takes the prediction. A strong one keeps what it can measure, and takes only
    the part that jammers hide.
    """
    own = satellite.steering
    response = np.vdot(satellite.weights, predicted)
    if not response:
        return None
    change = predicted * (np.vdot(satellite.weights, own) / response) - own
    if satellite.locked and satellite.cn0_dbhz >= _SOUND_DBHZ:
        change = space.along_jammers(change)
    return own + change if np.linalg.norm(change) > _WORTH_CHANGING * np.linalg.norm(own) else None


class Learner:
    """Adds to a table while the sky is clean. Vectors wait until their time is known."""

    def __init__(self, table: SteeringTable) -> None:
        self._table, self._run = table, table.new_run()
        self.entries = 0
        self._waiting: list[tuple[float, dict[int, np.ndarray]]] = []
        self._last_s = dict.fromkeys(table.repeat_s, -_ENTRY_INTERVAL_S)

    def observe(self, time_s: float, tracked: Sequence[Satellite]) -> None:
        due = (s for s in tracked if time_s - self._last_s[s.prn] >= _ENTRY_INTERVAL_S)
        if vectors := {s.prn: s.steering for s in due if is_sound(s)}:
            self._last_s.update(dict.fromkeys(vectors, time_s))
            self._waiting = [*self._waiting[-_MOST_WAITING:], (time_s, vectors)]

    def commit(self, origin_s: float, ephemerides: Mapping[int, Ephemeris]) -> None:
        """`origin_s` is the GPS time of the first sample."""
        self._table.repeat_s.update({prn: repeat_period_s(e) for prn, e in ephemerides.items()})
        for time_s, vectors in self._waiting:
            for prn, vector in vectors.items():
                self._table.add(prn, origin_s + time_s, vector, run=self._run)
            self.entries += len(vectors)
        self._waiting = []
