"""The range model: how far a signal travels, and what delays it on the way.

The solver, the snapshot, the prediction of time and the simulator all use line_of_sight() and
through_atmosphere(). They differ only in how they know when the signal left: the solver has a
measured pseudorange, and trace_paths() works back from the place and time of arrival.
"""

from typing import NamedTuple

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.earth.position import Position, turned_by_earth
from widelane.gnss.orbits.atmosphere import NIGHT, Ionosphere, troposphere_m
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits
from widelane.gnss.signals.identity import System
from widelane.gnss.signals.signal import L5_HZ, Signal

TYPICAL_FLIGHT_S = 0.075
_TYPICAL_FLIGHTS_S = {System.GALILEO: 0.086, System.BEIDOU: 0.08, System.QZSS: 0.128}
_TYPICAL_NEARER_M = 4e6  # than the Earth's centre, a receiver is to the satellites that it sees
_FLIGHT_STEPS = 3  # each shrinks the error by the range rate over the speed of light


class Slants(NamedTuple):
    """Each satellite's direction in radians, and the atmosphere's delays along it.

    The ionosphere delays the code by `ionosphere_m`, and advances the carrier by as much.
    """

    azimuth: np.ndarray
    elevation: np.ndarray
    troposphere_m: np.ndarray
    ionosphere_m: np.ndarray


class Paths(NamedTuple):
    """The delays of code and carrier, and the directions in radians, each as [time, satellite].

    A delay runs from the satellite's own clock at transmission to GPS time at reception.
    """

    code_s: np.ndarray
    carrier_s: np.ndarray
    azimuth: np.ndarray
    elevation: np.ndarray


def typical_flight_s(system: System, ephemeris: Ephemeris | None) -> float:
    """From a satellite's own clock to GPS time at a receiver, to within about 20 ms."""
    if ephemeris is None:
        return _TYPICAL_FLIGHTS_S.get(system, TYPICAL_FLIGHT_S)
    return (ephemeris.sqrt_a**2 - _TYPICAL_NEARER_M) / LIGHT_MPS - ephemeris.af0


def line_of_sight(
    satellites_m: np.ndarray, receiver_m: np.ndarray, flight_s: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The vectors from a receiver to satellites, and their lengths.

    `satellites_m` is where they were as the signals left. The Earth has turned since then.
    """
    towards_m = turned_by_earth(satellites_m, flight_s) - receiver_m
    return towards_m, np.linalg.norm(towards_m, axis=-1)


def through_atmosphere(
    where: Position,
    towards_m: np.ndarray,
    gps_s: float | np.ndarray,
    ionosphere: Ionosphere | None,
    dispersions: float | np.ndarray,
) -> Slants:
    """The slant paths along lines of sight. An unknown ionosphere is taken as at night."""
    azimuth, elevation = where.look_angles(towards_m)
    on_l1_m = (ionosphere or NIGHT).delay_m(where, azimuth, elevation, gps_s)
    return Slants(azimuth, elevation, troposphere_m(where, elevation), on_l1_m * dispersions)


def trace_paths(
    orbits: Orbits,
    where: Position,
    gps_s: np.ndarray,
    ionosphere: Ionosphere | None,
    signal: Signal,
) -> Paths:
    """The paths of the signals that reach a known place at the times `gps_s`."""
    received_s, receiver_m = gps_s[:, None], where.ecef_m()
    flight_s = np.array(TYPICAL_FLIGHT_S)
    for _ in range(_FLIGHT_STEPS):
        satellites_m, clock_s = orbits.at(received_s - flight_s)
        towards_m, distance_m = line_of_sight(satellites_m, receiver_m, flight_s)
        flight_s = distance_m / LIGHT_MPS
    slants = through_atmosphere(where, towards_m, received_s, ionosphere, signal.dispersion)
    common_s = flight_s - clock_s + slants.troposphere_m / LIGHT_MPS
    if signal.carrier_hz == L5_HZ:
        common_s = common_s + orbits.l5_later_s
    ionosphere_s = slants.ionosphere_m / LIGHT_MPS
    return Paths(common_s + ionosphere_s, common_s - ionosphere_s, slants.azimuth, slants.elevation)
