"""Three-dimensional images of planar near-field scans, by range migration."""

from dataclasses import replace
from typing import Any

import numpy as np

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError
from widelane.radar.common.image import Image, RemovedEcho
from widelane.radar.mmwave import scan_echo
from widelane.radar.mmwave.migration_cpu import CpuMigration
from widelane.radar.mmwave.migration_gpu import GpuMigration
from widelane.radar.mmwave.migration_plan import MigrationPlan, MigrationSettings
from widelane.radar.mmwave.scan_padding import padded_points
from widelane.radar.mmwave.scan_view import ScanView, find_serpentine

_GPU_WINS_FROM = 1e8  # values, which one core does while a GPU starts up
_KEPT_ENGINES = 2  # so that scans on the edge between two paddings do not plan anew each time


class RangeMigration:
    """Plans once for the settings of MigrationSettings, and then images any number of scans.

    `scans` says how many are expected, for `device="auto"`. `axes` has the volume's x, y and z in
    metres: 0 is the middle of the aperture, and z the distance from it.

    Of the latest scan, `padded` is the size of the transform across the aperture, `serpentine` the
    axis along which every other line ran backwards, and `removed_echo` the constant subtracted.
    """

    def __init__(
        self, *, device: str = "auto", threads: int = 1, scans: float = 1, **settings: Any
    ) -> None:
        self._settings = MigrationSettings(**settings)
        plan = self._plan = MigrationPlan(self._settings)
        plan.warn_of_aliasing()
        self.scan_shape, self.axes = plan.shape, {"x": plan.x, "y": plan.y, "z": plan.z}
        self.padded, self.serpentine = plan.padded, plan.serpentine
        self.removed_echo: RemovedEcho | None = None
        self.shape = len(plan.x), len(plan.y), len(plan.z)
        threads = self._threads = check_threads(threads)
        work = scans * plan.padded[0] * plan.padded[1] * (plan.shape[2] + plan.bins)
        self.device = choose_device(device, gpu_is_faster=work > _GPU_WINS_FROM * threads)
        self._echo: np.ndarray | None = None  # the sweep to subtract from the latest scan
        self._probe_indices: dict[Any, Any] = {}
        self._engines: dict[tuple[Any, ...], CpuMigration | GpuMigration] = {}

    def form(self, scan: Any) -> Image:
        """A complex scan [x, y, frequency], or [x, y] for one frequency, to a volume [x, y, z]."""
        volume = np.empty(self.shape, np.complex64)
        self.form_into(scan, volume)
        return Image(volume, self.axes, removed_echo=self.removed_echo)

    def form_into(self, scan: Any, volume: Any) -> None:
        """For video rates: into a complex64 array that is used again.

        On the GPU, either may be a CuPy array, or a page-locked one whose copy overlaps the work.
        """
        if not self.device.is_gpu and any(
            hasattr(a, "__cuda_array_interface__") for a in (scan, volume)
        ):
            raise InputError("CuPy arrays need the cuda device")
        xp = self.device.xp if hasattr(scan, "__cuda_array_interface__") else np
        scan = xp.asarray(scan)
        if scan.dtype.kind != "c":
            raise InputError(f"a scan must be complex, not {scan.dtype}")
        if (*scan.shape, 1)[: max(scan.ndim, 3)] != self.scan_shape:
            raise InputError(
                f"the scan must be [x, y, frequency] of {self.scan_shape}, not {scan.shape}"
            )
        if (volume.shape, volume.dtype, volume.flags.c_contiguous) != (self.shape, "F", True):
            raise InputError(f"the volume must be a contiguous complex64 array of {self.shape}")
        with np.errstate(all="ignore"):
            scan = xp.ascontiguousarray(scan, np.complex64).reshape(self.scan_shape)
            if not self._run(ScanView(self._plan, scan, xp, self._probe_indices), volume):
                place = np.unravel_index(int((abs(scan) < 1e19).argmin()), scan.shape)
                raise InputError(
                    f"the scan is not finite at [x, y, frequency] = {list(map(int, place))}"
                )

    def _run(self, view: ScanView, volume: Any) -> bool:
        """False if a sample is not finite."""
        before = self._engines.get((self.padded, self.serpentine))
        if isinstance(before, GpuMigration) and self._echo is None:
            # A scan is usually like the one before, so the GPU need not wait for the survey.
            is_finite = before.run(view.scan, volume, None, meanwhile=lambda: self._survey(view))
            if self._echo is None and self._engine() is before:
                return is_finite
        else:
            self._survey(view)
        return self._engine().run(view.scan, volume, self._echo)

    def _survey(self, view: ScanView) -> None:
        """Measure what the settings leave open."""
        if self._settings.serpentine == "auto":
            self.serpentine = view.serpentine = find_serpentine(view)
        echo = self.removed_echo = None
        if self._plan.background_kind == "auto":
            echo = scan_echo.find_echo(view)
        elif self._plan.background_kind == "mean":
            echo = scan_echo.mean_sweep(view).astype(np.complex64)
        if echo is not None:
            view.background = echo
            self.removed_echo = scan_echo.describe(view, echo)
            is_recorded = scan_echo.recorded_points(view)
            if not is_recorded.all():  # a missing sweep must stay zero when the echo is taken off
                view.scan = view.xp.where(is_recorded[..., None], view.scan, view.xp.asarray(echo))
        if not self._settings.padding:
            self.padded = padded_points(view)
        self._echo = echo

    def _engine(self) -> CpuMigration | GpuMigration:
        key = self.padded, self.serpentine
        if key not in self._engines:
            if len(self._engines) == _KEPT_ENGINES:
                del self._engines[next(iter(self._engines))]
            settings = replace(
                self._settings, serpentine=self.serpentine, depths_m=self._plan.depths_m
            )
            plan = MigrationPlan(settings, self.padded)
            self._engines[key] = (
                GpuMigration(plan) if self.device.is_gpu else CpuMigration(plan, self._threads)
            )
        return self._engines[key]
