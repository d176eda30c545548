"""Three-dimensional images of planar near-field scans, by range migration.

Each scan is first surveyed for what the settings leave open: the sign of its phase (sign.py),
the order of its lines (serpentine.py), the instrument's own echo (echo.py) and the padding that it
needs (padding.py). A back end (cpu.py or gpu.py) then images it by a plan (plan.py).
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError
from widelane.radar.common.findings import RemovedEcho
from widelane.radar.common.image import Image
from widelane.radar.common.pattern import even_out_volume
from widelane.radar.common.values import is_on_gpu, to_host
from widelane.radar.mmwave.cpu import CpuMigration
from widelane.radar.mmwave.echo import describe_echo, find_echo
from widelane.radar.mmwave.gpu import GpuMigration
from widelane.radar.mmwave.padding import padded_points
from widelane.radar.mmwave.plan import MigrationPlan
from widelane.radar.mmwave.serpentine import find_serpentine
from widelane.radar.mmwave.settings import MigrationSettings
from widelane.radar.mmwave.sign import is_conjugate, sharpness
from widelane.radar.mmwave.view import ScanView
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.mmwave import PATTERN

_GPU_START_VALUES = 1e8  # roughly what one core does while a GPU starts up
_KEPT_BACK_ENDS = 2  # so that scans on the edge between two paddings do not plan anew each time
_SQUARE_OVERFLOWS = 1e19  # the kernels find a bad sample by its square, in float32


class RangeMigration:
    """Plans once for a scanner, and then images any number of its scans.

    `scan_shape` is the shape of a scan, and `shape` that of a volume. `axes` has the volume's x, y
    and z in metres: 0 is the middle of the aperture, and z the distance from it.

    Of the latest scan, `padded` is the size of the transform across the aperture, `serpentine` the
    axis along which every other line ran backwards, and `removed_echo` the constant subtracted.
    `conjugate` is None until a scan has shown its sign, which then holds for all that follow.

    Args:
        device: "cpu", "cuda", or "auto" for whichever is faster.
        threads: The threads of the CPU's back end.
        scans: How many scans are expected, which tells "auto" whether starting a GPU pays.
        **settings: The fields of MigrationSettings.
    """

    def __init__(
        self,
        *,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
        scans: float = 1,
        **settings: Any,
    ) -> None:
        self._settings = MigrationSettings(**settings)
        plan = self._plan = MigrationPlan(self._settings)
        plan.warn_of_aliasing()
        self.scan_shape, self.shape = plan.shape, (len(plan.x), len(plan.y), len(plan.z))
        self.axes = {"x": plan.x, "y": plan.y, "z": plan.z}
        self.padded, self.serpentine = plan.padded, plan.serpentine
        self.conjugate = self._settings.conjugate
        self._pattern_deg = PATTERN.check(self._settings.pattern_deg)
        self.removed_echo: RemovedEcho | None = None
        self._threads = check_threads(threads)
        values = scans * math.prod(plan.padded) * (plan.frequencies + plan.bins)
        gpu_is_faster = values > _GPU_START_VALUES * self._threads
        self.device = choose_device(device, gpu_is_faster=gpu_is_faster)
        self._echo: np.ndarray | None = None  # the sweep to subtract from the latest scan
        self._evening: np.ndarray | None = None  # the factors that even out the pattern
        self._probe_indices: dict[Any, Any] = {}
        self._back_ends: dict[tuple[Any, ...], CpuMigration | GpuMigration] = {}

    def form(self, scan: Any) -> Image:
        """Form a new volume [x, y, z].

        Args:
            scan: A complex array [x, y, frequency], or [x, y] for one frequency.
        """
        volume = np.empty(self.shape, np.complex64)
        self.form_into(scan, volume)
        return Image(volume, self.axes, removed_echo=self.removed_echo)

    def form_into(self, scan: Any, volume: Any) -> None:
        """Form a volume in an array that is used again, for video rates.

        On the GPU, either array may be a CuPy one, or a page-locked one whose copy overlaps the
        work.

        Args:
            scan: A complex array [x, y, frequency], or [x, y] for one frequency.
            volume: A contiguous complex64 array of `shape`.
        """
        if not self.device.is_gpu and (is_on_gpu(scan) or is_on_gpu(volume)):
            raise InputError("CuPy arrays need the cuda device")
        xp = self.device.xp if is_on_gpu(scan) else np
        scan = xp.asarray(scan)
        self._check_arrays(scan, volume)
        with np.errstate(all="ignore"):
            scan = xp.ascontiguousarray(scan, np.complex64).reshape(self.scan_shape)
            if self.conjugate is None:
                self._find_sign(ScanView(self._plan, scan, xp, self._probe_indices))
            is_finite = self._run(ScanView(self._plan, scan, xp, self._probe_indices), volume)
            if not is_finite:
                first_bad = int((abs(scan) < _SQUARE_OVERFLOWS).argmin())
                place = [int(index) for index in np.unravel_index(first_bad, scan.shape)]
                raise InputError(f"the scan is not finite at [x, y, frequency] = {place}")
        if self._pattern_deg:
            self._even_out(volume)

    def _even_out(self, volume: Any) -> None:
        if self._evening is None:
            x_m, y_m = np.meshgrid(self.axes["x"], self.axes["y"], indexing="ij")
            positions_m = np.c_[x_m.ravel(), y_m.ravel(), np.zeros(x_m.size)]
            gains = np.ones(self.shape, np.float32)
            even_out_volume(gains, self.axes, positions_m, self._pattern_deg, is_migrated=True)
            self._evening = gains
        volume *= self.device.xp.asarray(self._evening) if is_on_gpu(volume) else self._evening

    def _find_sign(self, view: ScanView) -> None:
        plan = self._plan
        if self._settings.serpentine == "auto":
            view.serpentine = find_serpentine(view)
        middle = plan.frequencies // 2
        plane = to_host(view.scan[..., middle]) - view.background[..., middle]
        plane = plane.ravel()[view.recorded_at(*np.indices(plane.shape))]
        signs = sharpness(plane, plan.steps_m, view.wavenumbers[middle], plan.distance_m)
        self.conjugate = is_conjugate(signs[0], signs[1], plane.size)
        if self.conjugate:
            self._settings = replace(self._settings, conjugate=True)
            self._plan = MigrationPlan(self._settings)
            self._back_ends.clear()

    def _check_arrays(self, scan: Any, volume: Any) -> None:
        if scan.dtype.kind != "c":
            raise InputError(f"a scan must be complex, not {scan.dtype}")
        shape = (*scan.shape, 1) if scan.ndim == 2 else scan.shape
        if shape != self.scan_shape:
            raise InputError(
                f"the scan must be [x, y, frequency] of {self.scan_shape}, not {scan.shape}"
            )
        fits = volume.shape == self.shape and volume.dtype == np.complex64
        if not (fits and volume.flags.c_contiguous):
            raise InputError(f"the volume must be a contiguous complex64 array of {self.shape}")

    def _run(self, view: ScanView, volume: Any) -> bool:
        """Survey and image a scan. The result is false if a sample is not finite."""
        previous = self._back_ends.get((self.padded, self.serpentine))
        if isinstance(previous, GpuMigration) and self._echo is None:
            # A scan is usually like the one before, so the GPU need not wait for the survey.
            is_finite = previous.run(view.scan, volume, None, meanwhile=lambda: self._survey(view))
            was_alike = self._echo is None and self._back_end() is previous
            if was_alike:
                return is_finite
        else:
            self._survey(view)
        return self._back_end().run(view.scan, volume, self._echo)

    def _survey(self, view: ScanView) -> None:
        """Measure what the settings leave open. Each step sees the scan as the last one left it."""
        if self._settings.serpentine == "auto":
            self.serpentine = view.serpentine = find_serpentine(view)
        echo = self.removed_echo = None
        if self._plan.background_kind == "auto":
            echo = find_echo(view)
        elif self._plan.background_kind == "mean":
            echo = view.mean_sweep().astype(np.complex64)
        if echo is not None:
            view.background = echo
            self.removed_echo = describe_echo(view, echo)
            # A missing sweep must stay zero when the echo is taken off, so it is given the echo.
            is_recorded = view.is_recorded()
            if not is_recorded.all():
                view.scan = view.xp.where(is_recorded[..., None], view.scan, view.xp.asarray(echo))
        if not self._settings.padding:
            self.padded = padded_points(view)
        self._echo = echo

    def _back_end(self) -> CpuMigration | GpuMigration:
        """The back end that is planned for what the latest survey found."""
        key = self.padded, self.serpentine
        if key not in self._back_ends:
            if len(self._back_ends) == _KEPT_BACK_ENDS:
                oldest = next(iter(self._back_ends))
                del self._back_ends[oldest]
            settings = replace(
                self._settings, serpentine=self.serpentine, depths_m=self._plan.depths_m
            )
            plan = MigrationPlan(settings, self.padded)
            if self.device.is_gpu:
                self._back_ends[key] = GpuMigration(plan)
            else:
                self._back_ends[key] = CpuMigration(plan, self._threads)
        return self._back_ends[key]
