"""Radar imaging: synthetic apertures by back-projection, and near fields by range migration."""

from typing import TYPE_CHECKING

from widelane.lazy import import_on_use

if TYPE_CHECKING:
    from widelane.radar.common.findings import Beam, Correction, RemovedEcho
    from widelane.radar.common.image import Image
    from widelane.radar.common.targets import Target
    from widelane.radar.mmwave.assembler import Scan, ScanAssembler
    from widelane.radar.mmwave.files import read_scan
    from widelane.radar.mmwave.migration import RangeMigration
    from widelane.radar.mmwave.settings import MigrationSettings
    from widelane.radar.mmwave.simulator import NearFieldSimulator
    from widelane.radar.sar.files.opening import open_history, write_history
    from widelane.radar.sar.files.track import Track, read_track
    from widelane.radar.sar.framer import Framed, PulseFramer
    from widelane.radar.sar.imager import SarImager
    from widelane.radar.sar.projection.compress import RangeCompressor
    from widelane.radar.sar.projection.grid import Grid
    from widelane.radar.sar.projection.history import PhaseHistory
    from widelane.radar.sar.projection.settings import SarSettings
    from widelane.radar.sar.projection.waveform import (
        Compressed,
        Fmcw,
        MatchedFilter,
        SteppedFrequency,
    )
    from widelane.radar.sar.simulator import SarSimulator
    from widelane.radar.sar.survey import Survey
else:
    __getattr__, __dir__ = import_on_use(__name__)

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
