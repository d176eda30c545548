"""GPS on antenna arrays: the receiver, its parts, and a simulator."""

from widelane.gnss.acquisition.acquisition import Acquisition, Detection
from widelane.gnss.formats.nmea import nmea_sentences
from widelane.gnss.formats.rinex_reader import NavigationFile, read_navigation
from widelane.gnss.formats.rinex_writer import RinexWriter
from widelane.gnss.navigation.fix import Fix, Observation
from widelane.gnss.navigation.navigator import Navigator
from widelane.gnss.navigation.solver import Solution, solve_position
from widelane.gnss.orbits.earth import Ionosphere, Position
from widelane.gnss.orbits.ephemeris import Ephemeris, best_ephemerides
from widelane.gnss.receiver.receiver import Receiver
from widelane.gnss.signals.signal import L1CA, L5, SIGNALS, Signal
from widelane.gnss.simulation.jammers import JAMMER_KINDS, Jammer
from widelane.gnss.simulation.scenario import Echo, Gap, read_scenario
from widelane.gnss.simulation.simulator import SatelliteTruth, Simulator
from widelane.gnss.snapshot.snapshot import Snapshot
from widelane.gnss.steering.monitor import Status
from widelane.gnss.steering.priors import Calibration
from widelane.gnss.steering.table import SteeringTable
from widelane.gnss.steering.threats import JammerReport
from widelane.gnss.tracking.bank import BEAMFORMERS, CorrelatorBank, Loops, Satellite
from widelane.gnss.tracking.correlations import Correlations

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
