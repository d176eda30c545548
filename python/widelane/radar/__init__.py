"""Radar imaging: synthetic apertures by back-projection, and near fields by range migration."""

from widelane.radar._assembler import Scan, ScanAssembler
from widelane.radar._beam import Beam
from widelane.radar._compress import RangeCompressor
from widelane.radar._files import open_history, write_history
from widelane.radar._framer import Framed, PulseFramer
from widelane.radar._grid import Grid
from widelane.radar._history import PhaseHistory
from widelane.radar._image import Correction, Image, RemovedEcho
from widelane.radar._imager import SarImager
from widelane.radar._migration import RangeMigration
from widelane.radar._migration_plan import MigrationSettings
from widelane.radar._near_field import NearFieldSimulator
from widelane.radar._scan_files import read_scan
from widelane.radar._settings import SarSettings
from widelane.radar._simulator import SarSimulator, Target
from widelane.radar._survey import Survey
from widelane.radar._track import Track, read_track
from widelane.radar._waveform import Compressed, Fmcw, MatchedFilter, SteppedFrequency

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
