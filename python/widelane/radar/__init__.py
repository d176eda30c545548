"""Radar imaging: synthetic apertures by back-projection, and near fields by range migration."""

from widelane.radar.common.beam import Beam
from widelane.radar.common.grid import Grid
from widelane.radar.common.history import PhaseHistory
from widelane.radar.common.image import Correction, Image, RemovedEcho
from widelane.radar.common.simulator import SarSimulator, Target
from widelane.radar.common.waveform import Compressed, Fmcw, MatchedFilter, SteppedFrequency
from widelane.radar.mmwave.assembler import Scan, ScanAssembler
from widelane.radar.mmwave.migration import RangeMigration
from widelane.radar.mmwave.migration_plan import MigrationSettings
from widelane.radar.mmwave.near_field import NearFieldSimulator
from widelane.radar.mmwave.scan_files import read_scan
from widelane.radar.sar.files.opening import open_history, write_history
from widelane.radar.sar.files.track import Track, read_track
from widelane.radar.sar.framer import Framed, PulseFramer
from widelane.radar.sar.imager import SarImager
from widelane.radar.sar.projection.compress import RangeCompressor
from widelane.radar.sar.projection.settings import SarSettings
from widelane.radar.sar.survey import Survey

__all__ = [
    "Beam",
    "Compressed",
    "Correction",
    "Fmcw",
    "Framed",
    "Grid",
    "Image",
    "MatchedFilter",
    "MigrationSettings",
    "NearFieldSimulator",
    "PhaseHistory",
    "PulseFramer",
    "RangeCompressor",
    "RangeMigration",
    "RemovedEcho",
    "SarImager",
    "SarSettings",
    "SarSimulator",
    "Scan",
    "ScanAssembler",
    "SteppedFrequency",
    "Survey",
    "Target",
    "Track",
    "open_history",
    "read_scan",
    "read_track",
    "write_history",
]
