"""How long the signals take to reach a known place."""

from typing import NamedTuple

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.orbits.earth import NIGHT, Ionosphere, Position, troposphere_m, turned_by_earth
from widelane.gnss.orbits.ephemeris import Orbits
from widelane.gnss.signals.signal import Signal

TYPICAL_FLIGHT_S = 0.075


class Paths(NamedTuple):
    """[time, satellite], in seconds and radians.

    A delay runs from the satellite's own clock at transmission to GPS time at reception.
    """

    code_s: np.ndarray
    carrier_s: np.ndarray
    azimuth: np.ndarray
    elevation: np.ndarray


def trace_paths(
    orbits: Orbits,
    where: Position,
    gps_s: np.ndarray,
    ionosphere: Ionosphere | None,
    signal: Signal,
) -> Paths:
    received_s, flight_s = gps_s[:, None], np.array(TYPICAL_FLIGHT_S)
    for _ in range(3):
        position, clock_s = orbits.at(received_s - flight_s)
        towards = turned_by_earth(position, flight_s) - where.ecef_m()
        flight_s = np.linalg.norm(towards, axis=-1) / LIGHT_MPS
    azimuth, elevation = where.look_angles(towards)
    common_s = flight_s - clock_s + troposphere_m(where, elevation) / LIGHT_MPS
    plasma_m = (ionosphere or NIGHT).delay_m(where, azimuth, elevation, received_s)
    plasma_s = plasma_m / LIGHT_MPS * signal.dispersion
    return Paths(common_s + plasma_s, common_s - plasma_s, azimuth, elevation)
