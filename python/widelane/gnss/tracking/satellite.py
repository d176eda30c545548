"""A tracking channel's state, as the rest of the receiver and its users see it."""

import math
from dataclasses import dataclass

import numpy as np

from widelane.gnss.signals.catalogue import SignalSet
from widelane.gnss.signals.identity import BY_EXTENDED_PRN, OfSatellite, System
from widelane.gnss.signals.signal import SLICE_S
from widelane.gnss.tracking.correlations import PHASE_LOCK
from widelane.gnss.tracking.ghosts import may_be_ghosts

_YOUNG_PERIODS = 5000
_VECTORS = "steering", "weights"
_LEAST_DBHZ = -100.0  # far below what any jammer leaves


@dataclass(frozen=True)
class Satellite(OfSatellite):
    """A satellite's signal that is being tracked.

    Attributes:
        prn: The satellite's number.
        locked: Whether the signal is being followed: its phase, or if it is weak its frequency.
        doppler_hz: The carrier's offset, the receiver's oscillator error included.
        cn0_dbhz: In the satellite's beam. Jammers and other satellites count as noise.
        element_cn0_dbhz: The same for each element alone, or 0 if that is less.
        best_element_dbhz: The highest of those, which under a strong jammer may be negative.
        steering: How the signal reaches each element, scaled to an RMS of one.
        weights: The beam's weights, scaled likewise.
        tracked_s: How long ago the channel was started.
        unlocked_s: How long it has been out of lock, or 0.
        system: The satellite's system.
        signal: The signal's name.
    """

    prn: int
    locked: bool
    doppler_hz: float
    cn0_dbhz: float
    element_cn0_dbhz: list[float]
    best_element_dbhz: float
    steering: np.ndarray
    weights: np.ndarray
    tracked_s: float
    unlocked_s: float
    system: System = System.GPS
    signal: str = "l1ca"


def describe(channels: np.ndarray, covariances: np.ndarray, signals: SignalSet) -> list[Satellite]:
    """The kernel's channels as satellites. `covariances` has that of each one's prompts."""
    noise = covariances.diagonal(axis1=1, axis2=2).real
    elements = noise.shape[1]
    steering, weights = (channels[name][:, :elements].astype(complex) for name in _VECTORS)
    element_snr = np.abs(steering) ** 2 / np.where(noise > 0, noise, np.inf)
    element_snr[channels["updates"] == 0] = 0  # a given steering vector has no true scale yet
    each_dbhz = signals.first.cn0_dbhz(element_snr, _LEAST_DBHZ)
    element_cn0_dbhz, best_dbhz = np.maximum(each_dbhz, 0).tolist(), each_dbhz.max(axis=1).tolist()
    steering, weights = unit_rms(steering), unit_rms(weights)
    dopplers_hz, cn0_dbhz = channels["doppler_hz"].tolist(), channels["cn0_dbhz"].tolist()
    ages = channels["period"] - channels["first_period"]
    # A young channel that may be a ghost counts as never having locked, and so is given up.
    has_phase = channels["locked"] == PHASE_LOCK
    is_ghost = may_be_ghosts(dopplers_hz, cn0_dbhz, has_phase)
    is_ghost &= (ages < _YOUNG_PERIODS) & (channels["unlocked_periods"] == 0)
    tracked_periods = ages.tolist()
    unlocked_periods = np.where(is_ghost, ages, channels["unlocked_periods"]).tolist()
    satellites = [BY_EXTENDED_PRN[prn] for prn in channels["prn"].tolist()]
    return [
        Satellite(
            system=satellite.system,
            prn=satellite.number,
            signal=signals.senders[satellite].name,
            locked=tracked_periods[i] > 0 and unlocked_periods[i] == 0,
            doppler_hz=dopplers_hz[i],
            cn0_dbhz=cn0_dbhz[i],
            element_cn0_dbhz=element_cn0_dbhz[i],
            best_element_dbhz=best_dbhz[i],
            steering=steering[i],
            weights=weights[i],
            tracked_s=tracked_periods[i] * SLICE_S,
            unlocked_s=unlocked_periods[i] * SLICE_S,
        )
        for i, satellite in enumerate(satellites)
    ]


def unit_rms(vectors: np.ndarray) -> np.ndarray:
    """Each row scaled to an RMS of one, unless it is zero."""
    rms = np.linalg.norm(vectors, axis=1, keepdims=True) / math.sqrt(vectors.shape[1])
    return vectors / np.where(rms > 0, rms, 1)
