"""GPS, Galileo, BeiDou and QZSS on antenna arrays: the receiver, its parts, and a simulator."""

from typing import TYPE_CHECKING

from widelane.lazy import import_on_use

if TYPE_CHECKING:
    from widelane.earth.position import Position
    from widelane.gnss.acquisition.acquisition import Acquisition
    from widelane.gnss.acquisition.detection import Detection
    from widelane.gnss.formats.nmea import nmea_sentences, void_sentences
    from widelane.gnss.formats.rinex_reader import read_navigation
    from widelane.gnss.formats.rinex_writer import RinexWriter
    from widelane.gnss.formats.rtcm import RtcmEncoder
    from widelane.gnss.frontend.repairs import Repairs
    from widelane.gnss.integrity.reasons import Reason, Trust
    from widelane.gnss.navigation.epoch import Solution
    from widelane.gnss.navigation.fix import Fix, NoFix, Observation, Observed
    from widelane.gnss.navigation.navigator import Navigator
    from widelane.gnss.navigation.solver import solve_position
    from widelane.gnss.orbits.atmosphere import Ionosphere
    from widelane.gnss.orbits.ephemeris import Ephemeris, best_ephemerides
    from widelane.gnss.orbits.navigation_file import NavigationFile
    from widelane.gnss.receiver.receiver import Receiver
    from widelane.gnss.signals.beidou import B1C
    from widelane.gnss.signals.catalogue import SIGNALS, SignalSet
    from widelane.gnss.signals.galileo import E1, E5A
    from widelane.gnss.signals.gps import L1CA, L5
    from widelane.gnss.signals.identity import SatelliteId, System
    from widelane.gnss.signals.signal import Component, Signal
    from widelane.gnss.simulation.jammers import JAMMER_KINDS, Jammer
    from widelane.gnss.simulation.motion.path_file import read_path
    from widelane.gnss.simulation.motion.platform import ReceiverTruth
    from widelane.gnss.simulation.motion.turn import Turn
    from widelane.gnss.simulation.motion.waypoints import Waypoints
    from widelane.gnss.simulation.radio.oscillator import Oscillator
    from widelane.gnss.simulation.satellites import SatelliteTruth
    from widelane.gnss.simulation.scenario import Echo, Fade, Fault, Gap, read_scenario
    from widelane.gnss.simulation.simulator import Simulator
    from widelane.gnss.simulation.spoofers import Spoofer
    from widelane.gnss.snapshot.snapshot import Snapshot
    from widelane.gnss.steering.priors import Calibration
    from widelane.gnss.steering.status import Status
    from widelane.gnss.steering.table import SteeringTable
    from widelane.gnss.steering.threats import JammerReport, SpooferReport
    from widelane.gnss.tracking.bank import BEAMFORMERS, CorrelatorBank
    from widelane.gnss.tracking.correlations import Correlations
    from widelane.gnss.tracking.loops import Loops
    from widelane.gnss.tracking.pool import Role
    from widelane.gnss.tracking.satellite import Satellite
else:
    __getattr__, __dir__ = import_on_use(__name__)

__all__ = [
    "B1C",
    "BEAMFORMERS",
    "E1",
    "E5A",
    "JAMMER_KINDS",
    "L1CA",
    "L5",
    "SIGNALS",
    "Acquisition",
    "Calibration",
    "Component",
    "Correlations",
    "CorrelatorBank",
    "Detection",
    "Echo",
    "Ephemeris",
    "Fade",
    "Fault",
    "Fix",
    "Gap",
    "Ionosphere",
    "Jammer",
    "JammerReport",
    "Loops",
    "NavigationFile",
    "Navigator",
    "NoFix",
    "Observation",
    "Observed",
    "Oscillator",
    "Position",
    "Reason",
    "Receiver",
    "ReceiverTruth",
    "Repairs",
    "RinexWriter",
    "Role",
    "RtcmEncoder",
    "Satellite",
    "SatelliteId",
    "SatelliteTruth",
    "Signal",
    "SignalSet",
    "Simulator",
    "Snapshot",
    "Solution",
    "Spoofer",
    "SpooferReport",
    "Status",
    "SteeringTable",
    "System",
    "Trust",
    "Turn",
    "Waypoints",
    "best_ephemerides",
    "nmea_sentences",
    "read_navigation",
    "read_path",
    "read_scenario",
    "solve_position",
    "void_sentences",
]
