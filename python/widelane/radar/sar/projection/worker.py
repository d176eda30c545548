"""Does a job's work on one back end: reads and compresses each piece, and adds it to each tile."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widelane.radar.common.windows import taper
from widelane.radar.sar.projection.compress import Compressor
from widelane.radar.sar.projection.grid import Tile
from widelane.radar.sar.projection.job import Job
from widelane.radar.sar.projection.pairs import PairProjector
from widelane.radar.sar.projection.projector import Canvas, Projector, Sources

# Is called with shares of the work, which add up to 1.
Progress = Callable[[float], None]
# Fills a host array with the image that a job's pulses make, given their rows as in Job.pulses.
Painter = Callable[[np.ndarray, np.ndarray, Progress], None]

_MOST_COMPRESSION_BYTES = 512 << 20  # of one batch on the GPU
_CPU_PAIR_PIXELS, _GPU_PAIR_PIXELS = 256, 1024  # a side, whose points are listed at one time


def silent(_: float) -> None:
    """A Progress that tells nobody."""


class Worker:
    """Forms a job's tiles. Its methods take the rows of Job.pulses, which autofocus may change.

    Args:
        job: What to form.
        projector: The back end.
        compressor: An earlier worker's, which serves again if the job has the same compression.
    """

    def __init__(
        self, job: Job, projector: Projector, compressor: Compressor | None = None
    ) -> None:
        self.job, self.projector = job, projector
        if compressor is None or compressor.plan is not job.compression:
            batch_bytes = min(job.memory.workspace_bytes // 2, _MOST_COMPRESSION_BYTES)
            compressor = Compressor(
                job.compression, projector.device, projector.threads, batch_bytes
            )
        self.compressor = compressor
        window = job.settings.aperture_window
        self._gains = None if window == "none" else taper(window, job.history.pulses)
        self._held_piece: slice | None = None
        self._held_profiles: Any = None

    def profiles(self, piece: slice) -> Any:
        """A piece's range profiles on the device. They are valid until another is asked for."""
        if piece != self._held_piece:
            self._held_piece = self._held_profiles = None
            self._held_profiles = self._compress(piece)
            self._held_piece = piece
        return self._held_profiles

    def _compress(self, piece: slice) -> Any:
        job, xp = self.job, self.projector.device.xp
        shape = piece.stop - piece.start, job.compression.size
        profiles = self.projector.memory.empty("profiles", shape, np.complex64)
        pulses = job.history.read(piece.start, piece.stop)
        if job.echo is not None:
            pulses = xp.asarray(pulses, np.complex64) - xp.asarray(job.echo, np.complex64)
        self.compressor.run(pulses, profiles, None if self._gains is None else self._gains[piece])
        # The kernels clamp a range outside the swath to the ends of its profile.
        profiles[:, 0] = profiles[:, job.bins - 2 :] = 0
        return profiles

    def paint(self, pulses: np.ndarray, out: np.ndarray, progress: Progress) -> None:
        """The Painter that works on this machine."""
        self.paint_tiles(pulses, self.job.tiles, self.job.whole, out, progress)

    def paint_tiles(
        self,
        pulses: np.ndarray,
        tiles: list[Tile],
        within: Tile,
        out: np.ndarray,
        progress: Progress,
    ) -> None:
        """Form some tiles in the host array `out`, which holds the pixels of `within`."""
        device = self.projector.device
        image: Any = device.xp.empty(out.shape, np.complex64) if device.is_gpu else out
        image.fill(0)
        self.add(pulses, tiles, within, image, progress)
        if device.is_gpu:
            image.get(out=out)

    def add(
        self, pulses: np.ndarray, tiles: list[Tile], within: Tile, image: Any, progress: Progress
    ) -> None:
        """Add to some tiles of the device array `image`, which holds the pixels of `within`."""
        job, heights = self.job, None
        if job.grid.heights_m is not None:
            heights_m = np.ascontiguousarray(job.grid.heights_m[within.rows, within.columns])
            heights = self.projector.device.xp.asarray(heights_m)
        for piece in job.pieces:
            for tile in tiles:
                if job.needs_pairs:
                    self._add_pairs(pulses, piece, tile, within, image)
                elif job.reaching(pulses[piece], tile).any():
                    self._add_piece(pulses, piece, tile, within, image, heights)
                progress(1 / (len(job.pieces) * len(tiles)))

    def _add_pairs(
        self, pulses: np.ndarray, piece: slice, tile: Tile, within: Tile, image: Any
    ) -> None:
        job, device = self.job, self.projector.device
        projector = PairProjector(device, self.projector.threads, job.beam, job.ways.medium)
        pairs, profiles = job.pairs(pulses, piece), self.profiles(piece)
        for part in job.grid.split(tile, _GPU_PAIR_PIXELS if device.is_gpu else _CPU_PAIR_PIXELS):
            rows, columns = np.ogrid[part.rows, part.columns]
            points_m = job.grid.points(rows, columns).reshape(-1, 3).T
            top, left = (
                part.rows.start - within.rows.start,
                part.columns.start - within.columns.start,
            )
            sums = projector.project(pairs, profiles, points_m).reshape(part.shape)
            image[top : top + part.shape[0], left : left + part.shape[1]] += sums

    def _add_piece(
        self, pulses: np.ndarray, piece: slice, tile: Tile, within: Tile, image: Any, heights: Any
    ) -> None:
        job = self.job
        # The profiles come first, so that a GPU makes them while the host lays the plans.
        sources = Sources(pulses[piece], self.profiles(piece), job.beam)
        for part, plan in job.plans(sources.pulses, tile, within):
            canvas = Canvas(job.grid.record(part, within), part.shape, image, heights)
            self.projector.project(plan, sources, canvas)
