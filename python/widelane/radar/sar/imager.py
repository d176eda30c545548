"""SAR images by global or fast factorized back-projection."""

import dataclasses
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError
from widelane.radar.common.beam import Beam
from widelane.radar.common.grid import Grid
from widelane.radar.common.history import PhaseHistory
from widelane.radar.common.image import Correction, Image
from widelane.radar.sar.autofocus import focus
from widelane.radar.sar.files.track import check_not_degrees
from widelane.radar.sar.projection.compress import Compressor
from widelane.radar.sar.projection.interpolation import INTERPOLATIONS
from widelane.radar.sar.projection.job import Job
from widelane.radar.sar.projection.projector import Projector
from widelane.radar.sar.projection.settings import SarSettings
from widelane.radar.sar.projection.worker import Painter, Progress, Worker, silent
from widelane.radar.sar.pulse_echo import stated_echo
from widelane.radar.sar.survey import Survey, take_survey

_GPU_WINS_FROM = 4e9  # pixel-pulses, which one core does while a GPU starts up
_FFBP_PULSES = 250  # what FFBP costs a pixel, in pulses of GBP


class SarImager:
    """Forms images on `grid`, or on each phase history's own. The settings are SarSettings'.

    With `scheduler`, the address of a Dask scheduler, the tiles are formed on its workers, which
    must see any input file at the same path. `device` is the back end of the latest image.
    """

    def __init__(self, grid: Grid | None = None, *, scheduler: str = "", **settings: Any) -> None:
        self.grid, self.settings, self._scheduler = grid, SarSettings(**settings), scheduler
        asked = self.settings.device
        self.device = choose_device("cpu" if asked == "auto" else asked, gpu_is_faster=False)
        self._threads = check_threads(self.settings.threads)
        self._projector: Projector | None = None
        self._compressor: Compressor | None = None

    def form(self, history: PhaseHistory, progress: Progress = silent) -> Image:
        """The matched-filter sum at each pixel, as complex64 [y, x].

        `progress` is called with shares of the work, which add up to 1.
        """
        worker = self._prepare(history, None)
        job = worker.job
        check_not_degrees(history.positions_m, 2 / job.band[1])
        job.check_swath()
        history.check()
        found = take_survey(worker)
        values = np.empty(job.grid.shape, np.complex64)
        correction: Correction | None = None
        with self._painter(worker) as paint:
            if self.settings.autofocus:
                correction = focus.focus(worker, paint, values, progress)
            else:
                paint(job.pulses, values, progress)
        return Image(
            values,
            {"y": job.grid.y, "x": job.grid.x},
            correction,
            found.removed_echo,
            found.measured_beam,
        )

    def survey(self, history: PhaseHistory, *, is_a_start: bool = False) -> Survey:
        """What form() would find in these pulses before it images them, for add().

        With `is_a_start`, more pulses will follow, so a very short path is no sign of degrees.
        """
        worker = self._prepare(history, None)
        if not is_a_start:
            check_not_degrees(history.positions_m, 2 / worker.job.band[1])
        history.check()
        return take_survey(worker)

    def add(self, history: PhaseHistory, image: Any, *, survey: Survey | None = None) -> None:
        """Add the image of more pulses to a complex64 NumPy array, or a CuPy one on the GPU.

        There is no autofocus, and no check of the swath. A few pulses cannot show the beam or the
        instrument's echo, so those come from `survey`, or else only as the settings state them.
        """
        on_gpu = not isinstance(image, np.ndarray)
        worker = self._prepare(history, survey.beam if survey else None, on_gpu=on_gpu)
        job = worker.job
        job.echo = survey.echo if survey else stated_echo(job)
        if (
            image.shape != job.grid.shape
            or image.dtype != np.complex64
            or not image.flags.c_contiguous
        ):
            raise InputError(f"the image must be a contiguous complex64 array of {job.grid.shape}")
        history.check()
        own = self.device.xp.asarray(image)
        worker.add(job.pulses, job.tiles, job.whole, own, job.grid.heights_m, silent)
        if own is not image:
            own.get(out=image)

    def _prepare(self, history: PhaseHistory, beam: Beam | None, on_gpu: bool = False) -> Worker:
        grid, settings = self.grid or history.grid, self.settings
        if grid is None:
            raise InputError("a grid is needed, and the phase history does not suggest one")
        on_gpu |= hasattr(history.samples, "__cuda_array_interface__")
        if settings.device == "auto" and not (self._scheduler or self.device.is_gpu):
            pulses = (
                history.pulses if settings.method == "gbp" else min(history.pulses, _FFBP_PULSES)
            )
            work = pulses * grid.shape[0] * grid.shape[1] + 40 * history.pulses * history.length
            work *= 1 + 5 * settings.autofocus
            self.device = choose_device(
                "auto", gpu_is_faster=on_gpu or work > _GPU_WINS_FROM * self._threads
            )
        if on_gpu and (self._scheduler or not self.device.is_gpu):
            raise InputError("CuPy arrays need the cuda device, and no scheduler")
        settings = dataclasses.replace(settings, device=self.device.kind)
        if self._projector is None or self._projector.device != self.device:
            interpolation = INTERPOLATIONS[settings.interpolation]
            self._projector = Projector(self.device, self._threads, interpolation)
            self._compressor = None
        earlier = self._compressor.plan if self._compressor else None
        job = Job(history, grid, settings, self.device.is_gpu, beam, earlier)
        worker = Worker(job, self._projector, self._compressor)
        self._compressor = worker.compressor
        return worker

    def _painter(self, worker: Worker) -> AbstractContextManager[Painter]:
        if self._scheduler:
            from widelane.radar.sar.cluster import painter

            return painter(self._scheduler, worker.job)
        return nullcontext(worker.paint)
