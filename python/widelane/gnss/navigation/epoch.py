"""What the channels measure at one instant, and what the filter makes of it.

An Epoch needs no position, so it exists whether or not a fix follows from it.
"""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from widelane.earth.position import Position
from widelane.gnss.integrity.protection import Residuals
from widelane.gnss.measuring.reading import Reading
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.signals.identity import SatelliteId, System

OWN_TIME_SYSTEMS = (System.GALILEO, System.BEIDOU)  # whose ranges have an offset from GPS's
OFFSET_SIGMA_M = 15.0  # of such an offset, before it has been measured


@dataclass(frozen=True)
class Measurement:
    """A reading with its time of transmission, and the orbit that goes with it."""

    reading: Reading
    transmit_ms: int  # when the arriving code period left, from the GPS epoch
    ephemeris: Ephemeris

    def pseudorange_m(self, clock_ms: int) -> float:
        """Against a receiver's clock that reads `clock_ms` from the GPS epoch."""
        return self.reading.pseudorange_m(clock_ms - self.transmit_ms)


@dataclass(frozen=True, kw_only=True)
class Range:
    """All that is known of one satellite's distance, put as if it had been measured on L1."""

    ephemeris: Ephemeris
    range_m: float
    doppler_hz: float
    doppler_sigma_hz: float
    cn0_dbhz: float
    echo_m: float
    dispersion: float  # how much of L1's delay in the ionosphere it has: 1, 1.79 or 0


@dataclass(frozen=True)
class Epoch:
    """The ranges of one instant, at which a rough clock reads `clock_ms` of GPS time."""

    time_s: float  # from the first sample
    clock_ms: int
    ranges: dict[SatelliteId, Range]
    ionosphere: Ionosphere | None
    is_combined: bool  # whether two bands have freed most of them of the ionosphere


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
        ionosphere_m: The model's delay on L1 for each.
        systems: Each one's system.
        offsets_m: What has been taken off the ranges of each system that has its own time.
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
    ionosphere_m: np.ndarray
    systems: list[System]
    offsets_m: dict[System, float] = field(default_factory=dict)

    @property
    def offset_systems(self) -> list[System]:
        """Those above the mask whose offsets are unknowns, as they are not the first time scale."""
        seen = set(compress(self.systems, self.visible))
        own = [system for system in OWN_TIME_SYSTEMS if system in seen]
        return own if len(seen) > len(own) else own[1:]

    def range_residuals(self) -> Residuals:
        """Those above the mask, against east, north, up and the clock, or the clock alone.

        Each of `offset_systems` adds an unknown, and a measurement that says that it is small.
        """
        design = self.geometry.copy()
        design[:, :3] = design[:, :3] @ self.position.enu_axes().T
        is_time_only = self.pdop == 0
        rows = design[:, 3:] if is_time_only else design, self.residual_m, self.bounds_m2, self.used
        design, values_m, bounds_m2, used = (each[self.visible] for each in rows)
        systems = np.array(self.systems)[self.visible]
        for system in self.offset_systems:
            design = np.pad(design, (0, 1))
            design[: len(systems), -1], design[-1, -1] = systems == system, 1
            values_m = np.append(values_m, -self.offsets_m.get(system, 0.0))
            bounds_m2, used = np.append(bounds_m2, OFFSET_SIGMA_M**2), np.append(used, True)
        return Residuals(design, values_m, bounds_m2, used, has_position=not is_time_only)
