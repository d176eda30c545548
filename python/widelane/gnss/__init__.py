"""GPS on antenna arrays: the receiver, its parts, and a simulator."""

from widelane.gnss._acquisition import Acquisition, Detection
from widelane.gnss._bank import BEAMFORMERS, CorrelatorBank, Loops, Satellite
from widelane.gnss._correlations import Correlations
from widelane.gnss._earth import Ionosphere, Position
from widelane.gnss._ephemeris import Ephemeris, best_ephemerides
from widelane.gnss._fix import Fix, Observation
from widelane.gnss._guidance import Calibration
from widelane.gnss._jammers import JAMMER_KINDS, Jammer
from widelane.gnss._monitor import Status
from widelane.gnss._navigation import Navigator
from widelane.gnss._nmea import nmea_sentences
from widelane.gnss._receiver import Receiver
from widelane.gnss._rinex import NavigationFile, read_navigation
from widelane.gnss._rinex_writer import RinexWriter
from widelane.gnss._scenario import Echo, Gap, read_scenario
from widelane.gnss._signal import L1CA, L5, SIGNALS, Signal
from widelane.gnss._simulator import SatelliteTruth, Simulator
from widelane.gnss._snapshot import Snapshot
from widelane.gnss._solver import Solution, solve_position
from widelane.gnss._steering_table import SteeringTable
from widelane.gnss._threats import JammerReport

__all__ = [
    "BEAMFORMERS",
    "JAMMER_KINDS",
    "L1CA",
    "L5",
    "SIGNALS",
    "Acquisition",
    "Calibration",
    "Correlations",
    "CorrelatorBank",
    "Detection",
    "Echo",
    "Ephemeris",
    "Fix",
    "Gap",
    "Ionosphere",
    "Jammer",
    "JammerReport",
    "Loops",
    "NavigationFile",
    "Navigator",
    "Observation",
    "Position",
    "Receiver",
    "RinexWriter",
    "Satellite",
    "SatelliteTruth",
    "Signal",
    "Simulator",
    "Snapshot",
    "Solution",
    "Status",
    "SteeringTable",
    "best_ephemerides",
    "nmea_sentences",
    "read_navigation",
    "read_scenario",
    "solve_position",
]
