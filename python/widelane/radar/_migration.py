"""Three-dimensional images of planar near-field scans, by range migration."""

from typing import Any

import numpy as np

from widelane._errors import InputError
from widelane.device import choose_device
from widelane.device._choice import check_threads
from widelane.radar._image import Image
from widelane.radar._migration_cpu import CpuMigration
from widelane.radar._migration_gpu import GpuMigration
from widelane.radar._migration_plan import MigrationPlan, MigrationSettings

_GPU_WINS_FROM = 1e8  # values, which one core does while a GPU starts up


class RangeMigration:
    """Plans once for the settings of MigrationSettings, and then images any number of scans.

    `scans` says how many are expected, for `device="auto"`. `axes` has the volume's x, y and z in
    metres: 0 is the middle of the aperture, and z the distance from it. `padded` is the
    size of the transform across the aperture.
    """

    def __init__(
        self, *, device: str = "auto", threads: int = 1, scans: float = 1, **settings: Any
    ) -> None:
        plan = MigrationPlan(MigrationSettings(**settings))
        self.scan_shape, self.axes = plan.shape, {"x": plan.x, "y": plan.y, "z": plan.z}
        self.padded = tuple(plan.padded)
        self.shape = len(plan.x), len(plan.y), len(plan.z)
        threads = check_threads(threads)
        work = scans * plan.padded[0] * plan.padded[1] * (plan.shape[2] + plan.bins)
        self.device = choose_device(device, gpu_is_faster=work > _GPU_WINS_FROM * threads)
        self._engine = GpuMigration(plan) if self.device.is_gpu else CpuMigration(plan, threads)

    def form(self, scan: Any) -> Image:
        """A complex scan [x, y, frequency], or [x, y] for one frequency, to a volume [x, y, z]."""
        volume = np.empty(self.shape, np.complex64)
        self.form_into(scan, volume)
        return Image(volume, self.axes)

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
            if not self._engine.run(scan, volume):
                place = np.unravel_index(int((abs(scan) < 1e19).argmin()), scan.shape)
                raise InputError(
                    f"the scan is not finite at [x, y, frequency] = {list(map(int, place))}"
                )
