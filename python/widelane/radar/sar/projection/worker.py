"""Does a job's work on one back end: reads and compresses each piece, and adds it to each tile."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widelane.radar.common.grid import Tile
from widelane.radar.common.windows import taper
from widelane.radar.sar.projection.compress import Compressor
from widelane.radar.sar.projection.job import Job
from widelane.radar.sar.projection.projector import Canvas, Projector

Progress = Callable[[float], None]
# Fills a host array with the image that a job's pulses make when placed as given.
Painter = Callable[[np.ndarray, np.ndarray, Progress], None]


def silent(_: float) -> None:
    pass


class Worker:
    def __init__(
        self, job: Job, projector: Projector, compressor: Compressor | None = None
    ) -> None:
        self.job, self.projector = job, projector
        if not (compressor and compressor.plan is job.compression):
            batch_bytes = min(job.workspace_bytes // 2, 512 << 20)
            compressor = Compressor(
                job.compression, projector.device, projector.threads, batch_bytes
            )
        self.compressor = compressor
        name = job.settings.aperture_window
        self._gains = None if name == "none" else taper(name, job.history.pulses)
        self._held: tuple[slice, Any] | None = None

    def profiles(self, piece: slice) -> Any:
        """Valid until another piece is asked for."""
        if self._held is None or self._held[0] != piece:
            self._held, plan = None, self.job.compression
            shape = piece.stop - piece.start, plan.size
            out = self.projector.memory.empty("profiles", shape, np.complex64)
            gains = None if self._gains is None else self._gains[piece]
            pulses = self.job.history.read(piece.start, piece.stop)
            if self.job.echo is not None:
                xp = self.projector.device.xp
                pulses = xp.asarray(pulses, np.complex64) - xp.asarray(self.job.echo, np.complex64)
            self.compressor.run(pulses, out, gains)
            out[:, 0] = out[:, self.job.bins - 2 :] = 0
            self._held = piece, out
        return self._held[1]

    def paint(self, pulses: np.ndarray, out: np.ndarray, progress: Progress) -> None:
        job = self.job
        self.paint_tiles(pulses, job.tiles, job.whole, out, progress)

    def paint_tiles(
        self,
        pulses: np.ndarray,
        tiles: list[Tile],
        within: Tile,
        out: np.ndarray,
        progress: Progress,
    ) -> None:
        """`out` holds the pixels of `within`."""
        device, heights_m = self.projector.device, self.job.grid.heights_m
        if heights_m is not None:
            heights_m = np.ascontiguousarray(heights_m[within.rows, within.columns])
        image: Any = device.xp.empty(out.shape, np.complex64) if device.is_gpu else out
        image.fill(0)
        self.add(pulses, tiles, within, image, heights_m, progress)
        if device.is_gpu:
            image.get(out=out)

    def add(
        self,
        pulses: np.ndarray,
        tiles: list[Tile],
        within: Tile,
        image: Any,
        heights_m: np.ndarray | None,
        progress: Progress,
    ) -> None:
        """`image` is on the device, and holds the pixels of `within`."""
        job = self.job
        heights = None if heights_m is None else self.projector.device.xp.asarray(heights_m)
        for piece in job.pieces:
            for tile in tiles:
                if job.reaching(pulses[piece], tile).any():
                    self.profiles(piece)  # which a GPU makes while the plans are laid
                    for part, plan in job.plans(pulses[piece], tile, within):
                        canvas = Canvas(job.grid.record(part, within), part.shape, image, heights)
                        self.projector.project(
                            plan, pulses[piece], self.profiles(piece), job.beam, canvas
                        )
                progress(1 / (len(job.pieces) * len(tiles)))
