"""SAR images by global or fast factorized back-projection."""

import dataclasses
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError
from widelane.radar.common.findings import Beam, Correction
from widelane.radar.common.image import Image
from widelane.radar.common.values import is_on_gpu
from widelane.radar.sar import cluster
from widelane.radar.sar.autofocus.focus import focus
from widelane.radar.sar.files.track import check_not_degrees
from widelane.radar.sar.illumination import even_out
from widelane.radar.sar.projection.compress import Compressor
from widelane.radar.sar.projection.grid import Grid
from widelane.radar.sar.projection.history import PhaseHistory
from widelane.radar.sar.projection.interpolation import INTERPOLATIONS
from widelane.radar.sar.projection.job import Job
from widelane.radar.sar.projection.projector import Projector
from widelane.radar.sar.projection.settings import SarSettings
from widelane.radar.sar.projection.worker import Painter, Progress, Worker, silent
from widelane.radar.sar.pulse_echo import stated_echo
from widelane.radar.sar.survey import Survey, take_survey

# Rough costs for choosing a device, where projecting one pulse onto one pixel costs 1.
_GPU_START_COST = 4e9  # what one core does while a GPU starts up
_FFBP_PIXEL_COST = 250
_COMPRESSION_SAMPLE_COST = 40
_AUTOFOCUS_FACTOR = 6


def _blank_image(job: Job) -> Image:
    return Image(
        np.broadcast_to(np.complex64(0), job.grid.shape),
        {"y": job.grid.y, "x": job.grid.x},
        provenance=job.history.provenance,
        collection=job.collection(),
    )


class SarImager:
    """Forms images of the ground from phase histories.

    `settings` is a SarSettings, and `device` is the back end of the latest image.

    Args:
        grid: The pixels; by default, those that each phase history suggests.
        scheduler: The address of a Dask scheduler, to form the tiles on its workers. They must see
            any input file at the same path.
        **settings: The fields of SarSettings.
    """

    def __init__(self, grid: Grid | None = None, *, scheduler: str = "", **settings: Any) -> None:
        self.grid, self.settings, self._scheduler = grid, SarSettings(**settings), scheduler
        # With "auto", the CPU serves until a job is large enough for the GPU.
        first_device = "cpu" if self.settings.device == "auto" else self.settings.device
        self.device = choose_device(first_device, gpu_is_faster=False)
        self._threads = check_threads(self.settings.threads)
        # These keep their buffers and transform plans from one image to the next.
        self._projector: Projector | None = None
        self._compressor: Compressor | None = None

    def form(self, history: PhaseHistory, progress: Progress = silent) -> Image:
        """Form the image, which is the matched-filter sum at each pixel, as complex64 [y, x].

        Args:
            history: The pulses.
            progress: Is called with shares of the work, which add up to 1.
        """
        worker = self._prepare(history)
        job = worker.job
        check_not_degrees(history.positions_m, job.shortest_wavelength_m)
        job.check_swath()
        history.check()
        survey = take_survey(worker)
        values = np.empty(job.grid.shape, np.complex64)
        correction: Correction | None = None
        with self._painter(worker) as paint:
            if self.settings.autofocus:
                correction = focus(worker, paint, values, progress)
            else:
                paint(job.pulses, values, progress)
        if len(self.settings.pattern_deg):
            even_out(values, job.grid, history.positions_m, self.settings, job.beam)
        return dataclasses.replace(
            _blank_image(job),
            values=values,
            correction=correction,
            removed_echo=survey.removed_echo,
            beam=survey.measured_beam,
        )

    def blank(self, history: PhaseHistory, *, survey: Survey | None = None) -> Image:
        """An image of zeros, with the axes and the description that form() would give, at once.

        Args:
            history: The pulses, of which no sample is read.
            survey: As for add().
        """
        return _blank_image(self._prepare(history, beam=survey.beam if survey else None).job)

    def survey(self, history: PhaseHistory, *, is_a_start: bool = False) -> Survey:
        """Find the beam and the instrument's echo as form() would, for use with add().

        Args:
            history: The pulses.
            is_a_start: More pulses will follow, so a very short path is no sign of degrees.
        """
        worker = self._prepare(history)
        if not is_a_start:
            check_not_degrees(history.positions_m, worker.job.shortest_wavelength_m)
        history.check()
        return take_survey(worker)

    def add(self, history: PhaseHistory, image: Any, *, survey: Survey | None = None) -> None:
        """Add more pulses to an image. There is no autofocus, and no check of the swath.

        Args:
            history: The pulses.
            image: A complex64 NumPy array [y, x], or a CuPy one, which stays on the GPU.
            survey: The beam and the instrument's echo, which a few pulses cannot show. Without
                it, only those that the settings state are used.
        """
        worker = self._prepare(
            history,
            beam=survey.beam if survey else None,
            image_is_on_gpu=not isinstance(image, np.ndarray),
        )
        job = worker.job
        job.echo = survey.echo if survey else stated_echo(job)
        fits = image.shape == job.grid.shape and image.dtype == np.complex64
        if not (fits and image.flags.c_contiguous):
            raise InputError(f"the image must be a contiguous complex64 array of {job.grid.shape}")
        history.check()
        on_device = self.device.xp.asarray(image)
        worker.add(job.pulses, job.tiles, job.whole, on_device, silent)
        if on_device is not image:
            on_device.get(out=image)

    def _cost(self, history: PhaseHistory, grid: Grid) -> float:
        pixel_cost = history.pulses
        if self.settings.method == "ffbp" and history.receivers_m is None:
            pixel_cost = min(pixel_cost, _FFBP_PIXEL_COST)
        cost = pixel_cost * grid.shape[0] * grid.shape[1]
        cost += _COMPRESSION_SAMPLE_COST * history.pulses * history.length
        return _AUTOFOCUS_FACTOR * cost if self.settings.autofocus else cost

    def _choose_device(self, history: PhaseHistory, grid: Grid, has_gpu_arrays: bool) -> None:
        """Once the GPU has started, it stays in use."""
        may_change = self.settings.device == "auto" and not self._scheduler
        if may_change and not self.device.is_gpu:
            is_large = self._cost(history, grid) > _GPU_START_COST * self._threads
            self.device = choose_device("auto", gpu_is_faster=has_gpu_arrays or is_large)
        if has_gpu_arrays and (self._scheduler or not self.device.is_gpu):
            raise InputError("CuPy arrays need the cuda device, and no scheduler")

    def _prepare(
        self, history: PhaseHistory, *, beam: Beam | None = None, image_is_on_gpu: bool = False
    ) -> Worker:
        grid = self.grid or history.grid
        if grid is None:
            raise InputError("a grid is needed, and the phase history does not suggest one")
        self._choose_device(history, grid, image_is_on_gpu or is_on_gpu(history.samples))
        if self._projector is None or self._projector.device != self.device:
            interpolation = INTERPOLATIONS[self.settings.interpolation]
            self._projector = Projector(self.device, self._threads, interpolation)
            self._compressor = None
        job = Job(
            history,
            grid,
            dataclasses.replace(self.settings, device=self.device.kind),
            is_gpu=self.device.is_gpu,
            beam=beam,
            earlier=self._compressor.plan if self._compressor else None,
        )
        worker = Worker(job, self._projector, self._compressor)
        self._compressor = worker.compressor
        return worker

    def _painter(self, worker: Worker) -> AbstractContextManager[Painter]:
        if self._scheduler:
            return cluster.painter(self._scheduler, worker.job)
        return nullcontext(worker.paint)
