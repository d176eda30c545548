"""GPS on antenna arrays: the receiver, its parts, and a simulator."""

from widelane.gnss._acquisition import Acquisition, Detection
from widelane.gnss._bank import BEAMFORMERS, CorrelatorBank, Loops, Satellite
from widelane.gnss._correlations import Correlations
from widelane.gnss._earth import Ionosphere, Position
from widelane.gnss._ephemeris import Ephemeris, best_ephemerides
from widelane.gnss._jammers import JAMMER_KINDS, Jammer
from widelane.gnss._navigation import Fix, Navigator, Observation
from widelane.gnss._nmea import nmea_sentences
from widelane.gnss._receiver import Receiver, Status
from widelane.gnss._rinex import NavigationFile, read_navigation
from widelane.gnss._signal import L1CA, Signal
from widelane.gnss._simulator import SatelliteTruth, Simulator
from widelane.gnss._solver import Solution, solve_position

__all__ = [
    "BEAMFORMERS",
    "JAMMER_KINDS",
    "L1CA",
    "Acquisition",
    "Correlations",
    "CorrelatorBank",
    "Detection",
    "Ephemeris",
    "Fix",
    "Ionosphere",
    "Jammer",
    "Loops",
    "NavigationFile",
    "Navigator",
    "Observation",
    "Position",
    "Receiver",
    "Satellite",
    "SatelliteTruth",
    "Signal",
    "Simulator",
    "Solution",
    "Status",
    "best_ephemerides",
    "nmea_sentences",
    "read_navigation",
    "solve_position",
]
