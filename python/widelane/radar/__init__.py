"""Radar imaging: synthetic apertures by back-projection, and near fields by range migration."""

from typing import TYPE_CHECKING

from widelane.lazy import import_on_use

if TYPE_CHECKING:
    from widelane.radar.common.findings import Beam, Correction, RemovedEcho
    from widelane.radar.common.image import Image
    from widelane.radar.common.provenance import Provenance
    from widelane.radar.common.targets import Target
    from widelane.radar.formats.writing import write_image
    from widelane.radar.mmwave.assembler import Scan, ScanAssembler
    from widelane.radar.mmwave.files import read_scan
    from widelane.radar.mmwave.migration import RangeMigration
    from widelane.radar.mmwave.settings import MigrationSettings
    from widelane.radar.mmwave.simulator import NearFieldSimulator
    from widelane.radar.sar.files.opening import open_history, write_history
    from widelane.radar.sar.files.track import Track, read_track
    from widelane.radar.sar.framer import Framed, PulseFramer
    from widelane.radar.sar.imager import SarImager
    from widelane.radar.sar.instruments import open_sweeps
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
    from widelane.radar.scanners.imager import ScanImager
    from widelane.radar.scanners.opening import open_scan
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
    "Provenance",
    "PulseFramer",
    "RangeCompressor",
    "RangeMigration",
    "RemovedEcho",
    "SarImager",
    "SarSettings",
    "SarSimulator",
    "Scan",
    "ScanAssembler",
    "ScanImager",
    "SteppedFrequency",
    "Survey",
    "Target",
    "Track",
    "open_history",
    "open_scan",
    "open_sweeps",
    "read_scan",
    "read_track",
    "write_history",
    "write_image",
]
