"""What the channels measure at one instant, and what the filter makes of it.

An Epoch needs no position, so it exists whether or not a fix follows from it.
"""

from dataclasses import dataclass

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.integrity.protection import Residuals
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.earth import Position
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.signals.identity import SatelliteId


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A channel at one instant, before it is known when its signal was sent."""

    period: int  # the number of the code period that is arriving
    into_period_s: float  # how much of it has arrived, by the satellite's clock
    doppler_hz: float
    carrier_cycles: float  # the Doppler's integral since the channel started
    cn0_dbhz: float
    lock_s: float  # for how long the carrier's phase has been unbroken; 0 if it is not followed
    doppler_sigma_hz: float = 0.1  # the deviation of that Doppler's noise
    echo_m: float = 0.0  # about how far an echo may have pulled the code, by the peak's shape

    def pseudorange_m(self, ago_ms: int) -> float:
        """Against a clock by which the arriving period left `ago_ms` before."""
        return LIGHT_MPS * (ago_ms / 1000 - self.into_period_s)


@dataclass(frozen=True)
class Measurement:
    """A reading with its time of transmission, and the orbit that goes with it."""

    reading: Reading
    transmit_ms: int  # when the arriving code period left, from the GPS epoch
    ephemeris: Ephemeris

    def pseudorange_m(self, clock_ms: int) -> float:
        """Against a receiver's clock that reads `clock_ms` from the GPS epoch."""
        return self.reading.pseudorange_m(clock_ms - self.transmit_ms)


@dataclass(frozen=True)
class Epoch:
    """The measurements of one instant, at which a rough clock reads `clock_ms` of GPS time."""

    time_s: float  # from the first sample
    clock_ms: int
    measurements: dict[SatelliteId, Measurement]
    ionosphere: Ionosphere | None


@dataclass(frozen=True, kw_only=True)
class State:
    """Where the receiver is, how it moves, and what its clock does."""

    position: Position
    velocity_enu_mps: np.ndarray
    clock_bias_s: float
    clock_drift: float
    covariance_m2: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Solution(State):
    """The receiver's state at one epoch, and how well the measurements bear it out.

    Attributes:
        position: Where it is.
        velocity_enu_mps: East, north and up; NaN without Dopplers.
        clock_bias_s: The epoch's clock less GPS time.
        clock_drift: The rate of that bias, in seconds a second.
        covariance_m2: Of the errors in east, north, up and the clock's bias times the speed of
            light, as the variances assumed for the ranges give it.
        hdop: The horizontal dilution of precision.
        pdop: The same in three dimensions.
        used: For each measurement, whether it was used, and not masked or dropped as an outlier.
        visible: For each, whether it is above the mask.
        bounds_m2: The most that the variance of each should be while its satellite is sound.
        rates: How the used Dopplers, as metres a second, differ from the velocity and the drift.
        azimuth_deg: Of each measurement's satellite.
        elevation_deg: Of each measurement's satellite.
        residual_m: Each pseudorange less the one that the state predicts.
        geometry: How each pseudorange grows with the receiver's ECEF x, y, z and clock.
        noise: The covariance of those four, and then of their rates, in metres and seconds. It
            holds only the errors that change from one epoch to the next.
    """

    hdop: float
    pdop: float
    used: np.ndarray
    visible: np.ndarray
    bounds_m2: np.ndarray
    rates: Residuals | None
    azimuth_deg: np.ndarray
    elevation_deg: np.ndarray
    residual_m: np.ndarray
    geometry: np.ndarray
    noise: np.ndarray

    def range_residuals(self) -> Residuals:
        """Those above the mask, against east, north, up and the clock, or the clock alone."""
        design = self.geometry.copy()
        design[:, :3] = design[:, :3] @ self.position.enu_axes().T
        is_time_only = self.pdop == 0
        rows = design[:, 3:] if is_time_only else design, self.residual_m, self.bounds_m2, self.used
        return Residuals(*(each[self.visible] for each in rows))
