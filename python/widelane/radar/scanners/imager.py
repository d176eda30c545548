"""Images of near-field scans of any geometry."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from widelane.device import Device, choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError, check_range
from widelane.radar.common.findings import RemovedEcho
from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.common.image import Image
from widelane.radar.common.pattern import even_out_volume
from widelane.radar.common.spans import points_of
from widelane.radar.common.values import are_finite_numbers
from widelane.radar.common.windows import taper, taper_at
from widelane.radar.mmwave.geometry import MOST_VALUES, centred, check_aperture, check_frequencies
from widelane.radar.mmwave.migration import RangeMigration
from widelane.radar.mmwave.plan import MigrationPlan, in_shape
from widelane.radar.mmwave.serpentine import find_serpentine
from widelane.radar.mmwave.settings import MigrationSettings
from widelane.radar.mmwave.view import ScanView
from widelane.radar.sar.projection.pairs import Medium
from widelane.radar.scanners.antennas import Antennas
from widelane.radar.scanners.direct import back_project
from widelane.radar.scanners.survey import describe_echoes, echo_span_m, find_sign, own_echoes
from widelane.radar.scanners.virtual import VirtualArray
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.mmwave import DISTANCE, PATTERN
from widelane.settings.radar import BACKGROUND, DELAY, PERMITTIVITY

# Two antennas may count as one between them if that puts no echo further out than this, in cycles.
_ONE_ANTENNA_CYCLES = 0.05
_VOXELS_PER_CELL = 2  # across, where no step is given
_GPU_START_WORK = 1e9  # in sweeps times voxels: what one core does while a GPU starts up


class ScanImager:
    """Images a scan by range migration where that is exact enough, and else by back-projection.

    Of the latest scan, `method` is "migration" or "projection", and `engine` is the RangeMigration
    of a single channel. `conjugate`, `serpentine` and `device` are what was used.

    Args:
        positions_m: Where the scanner's head was for each sweep, as [..., 3] with z towards the
            scene. It replaces `points`, and `step_m` is then the voxels' spacing, if it is given.
        transmitters_m: The x, y and perhaps z of each transmitting antenna on that head.
        receivers_m: The same for the receiving ones. A channel is one of each, and the receiver
            changes faster.
        surface_m: The z at which the medium begins. Without it, the antennas are in it too.
        device: "cpu", "cuda", or "auto" for whichever is faster.
        threads: The threads of the CPU's back end.
        **settings: The fields of MigrationSettings. A background or a calibration may also be
            [channel, frequency], and a calibration [channel].
    """

    def __init__(
        self,
        *,
        positions_m: Any = None,
        transmitters_m: Any = None,
        receivers_m: Any = None,
        surface_m: float | None = None,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
        **settings: Any,
    ) -> None:
        own = self._settings = MigrationSettings(**{"points": None, "step_m": None, **settings})
        self._antennas = Antennas(
            points=own.points,
            step_m=own.step_m,
            positions_m=positions_m,
            transmitters_m=transmitters_m,
            receivers_m=receivers_m,
        )
        self._frequencies_hz = check_frequencies(own.frequencies_hz)
        self._ends_m = self._antennas.ends_m()
        self._middles_m = (self._ends_m[0] + self._ends_m[1]) / 2
        self._aperture_z_m = float(self._middles_m[:, 2].mean())
        self._distance_m = DISTANCE.check(own.distance_m)
        self._index, self._medium = PERMITTIVITY.check(own.permittivity) ** 0.5, None
        if surface_m is not None and self._index > 1:
            nearest_m = max(end_m[:, 2].max() for end_m in self._ends_m)
            check_range(
                "the surface's z, beyond the antennas,", surface_m, nearest_m, DISTANCE.high
            )
            self._index, self._medium = 1.0, Medium(surface_m, 1, self._index)
        self._device_name, self._threads = DEVICE.check(device), check_threads(threads)
        self.engine: RangeMigration | None = None
        self.method, self.conjugate, self.serpentine = "projection", own.conjugate, "none"
        self.device: Device | None = None
        self._virtual = VirtualArray(
            self._antennas, self._index * self._frequencies_hz, self._distance_m
        )
        if self._virtual.axis is not None and self._medium is None:
            self.method = "migration"
        elif self._suits_migration():
            self.method = "migration"
            excess_m = self._excess_m(self._distance_m, 0.0)
            delay_s = DELAY.check(own.delay_s) + 2 * self._index * excess_m / LIGHT_MPS
            plain = vars(replace(own, delay_s=delay_s))
            self.engine = RangeMigration(device=device, threads=threads, **plain)

    def _excess_m(self, range_m: float, sine: float) -> float:
        """How much one channel's way exceeds that from its middle, at that angle to broadside."""
        baseline_m = np.linalg.norm(self._antennas.senders_m[0] - self._antennas.receivers_m[0])
        return float(baseline_m**2 * (1 - sine**2) / (8 * range_m))

    def _suits_migration(self) -> bool:
        antennas = self._antennas
        if not (antennas.steps_m and antennas.is_level) or antennas.channels > 1 or self._medium:
            return False
        width_m = float(np.linalg.norm(np.ptp(self._middles_m, axis=0)))
        far_m = math.hypot(width_m, 2 * self._distance_m)
        spread_m = self._excess_m(self._distance_m / 2, 0.0) - self._excess_m(
            far_m, width_m / far_m
        )
        cycles_per_m = 2 * self._index * self._frequencies_hz.max() / LIGHT_MPS
        return bool(spread_m * cycles_per_m < _ONE_ANTENNA_CYCLES)

    def form(self, scan: np.ndarray) -> Image:
        """Form a volume [x, y, z], in the frame of the positions.

        Args:
            scan: Complex sweeps: the positions' axes, then any channels, then the frequencies.
        """
        if self.engine is None:
            shaped = self._shaped("scan", scan)
            sweeps, removed_echo = self._without_echoes(self._corrected(shaped))
            if self.method == "migration":
                image = self._migrated(sweeps.reshape(shaped.shape))
            else:
                image = self._projected(sweeps)
            return replace(image, removed_echo=removed_echo)
        if np.ndim(scan) == 4:
            scan = self._shaped("scan", scan)[:, :, 0]
        image, engine = self.engine.form(scan), self.engine
        self.conjugate, self.serpentine, self.device = (
            engine.conjugate,
            engine.serpentine,
            engine.device,
        )
        middle_m = (self._antennas.senders_m[0] + self._antennas.receivers_m[0]) / 2
        return replace(
            image, axes={name: image.axes[name] + at for name, at in zip("xyz", middle_m)}
        )

    def _shaped(self, name: str, scan: Any) -> np.ndarray:
        """As [..., channel, frequency]."""
        channels, values = self._antennas.channels, np.asarray(scan)
        shape = (*self._antennas.positions_m.shape[:-1], channels, len(self._frequencies_hz))
        if values.squeeze().shape != tuple(side for side in shape if side != 1):
            raise InputError(
                f"the {name} must be {shape} for its positions, {channels} pairs of transmitter "
                f"and receiver, and its frequencies, not {values.shape}"
            )
        if not (np.iscomplexobj(values) and are_finite_numbers(values)):
            raise InputError(f"the {name} must be finite complex numbers")
        return values.reshape(shape).astype(np.complex64)

    def _straighten(self, scan: np.ndarray) -> None:
        """Turn back the lines that ran backwards."""
        if self._antennas.steps_m is None:
            return
        plan = MigrationPlan(replace(self._settings, background="none", calibration=None))
        self.serpentine = plan.serpentine
        if self._settings.serpentine == "auto":
            view = ScanView(plan, np.ascontiguousarray(scan[:, :, 0]), np, {})
            self.serpentine = find_serpentine(view)
        if self.serpentine != "none":
            lines = scan if self.serpentine == "y" else scan.swapaxes(0, 1)
            lines[1::2] = lines[1::2, ::-1]

    def _response(self) -> np.ndarray:
        """The calibration, as [channel, frequency]."""
        channels, count = self._antennas.channels, len(self._frequencies_hz)
        if self._settings.calibration is None:
            return np.ones((channels, count))
        shapes = [(channels, count), (1, count), (channels, 1)]
        if channels == count > 1:  # one row could then be either
            shapes = shapes[:1]
        response = in_shape("calibration", self._settings.calibration, list(shapes))
        if not response.all():
            raise InputError("the calibration has a zero")
        return response

    def _corrected(self, scan: np.ndarray) -> np.ndarray:
        """[stop, channel, frequency] in the usual sign, with the instrument taken out."""
        own, frequencies_hz = self._settings, self._frequencies_hz
        if not isinstance(own.background, str):
            shapes = [scan.shape, scan.shape[-2:], scan.shape[-1:]]
            scan -= in_shape("background", own.background, shapes)
        self._straighten(scan)
        scan = scan.reshape(-1, *scan.shape[-2:])
        scan /= self._response()
        if own.conjugate is None:
            middle = len(frequencies_hz) // 2
            values = (scan[..., middle] - scan[..., middle].mean(axis=0)).T.ravel()
            frequency_hz = self._index * frequencies_hz[middle]
            self.conjugate = find_sign(values, self._middles_m, frequency_hz, self._distance_m)
        if self.conjugate:
            np.conj(scan, out=scan)
        scan *= np.exp(2j * np.pi * frequencies_hz * DELAY.check(own.delay_s))
        return scan

    def _in_air_m(self, depth_m: Any) -> Any:
        """The range of what lies straight ahead at that z."""
        inside_m = np.maximum(depth_m - self._medium.surface_m, 0) if self._medium else 0
        extra = self._medium.refractive_index - 1 if self._medium else 0
        excess_m = np.hypot(depth_m - self._aperture_z_m, self._half_baseline_m())
        return self._index * excess_m + extra * inside_m

    def _half_baseline_m(self) -> float:
        baselines_m = self._antennas.senders_m - self._antennas.receivers_m
        return float(np.linalg.norm(baselines_m, axis=1).mean() / 2)

    def _axes(self, sweeps: np.ndarray) -> dict[str, np.ndarray]:
        own, axes, steps_m = self._settings, {}, []
        low_m, widths_m = self._middles_m.min(axis=0), np.ptp(self._middles_m, axis=0)
        wavelength_m = LIGHT_MPS / (self._index * self._frequencies_hz.max())
        has_own_steps = self._antennas.channels == 1 or self._antennas.steps_m is None
        for axis, name in enumerate("xy"):
            sine = max(widths_m[axis] / math.hypot(widths_m[axis], 2 * self._distance_m), 1e-9)
            step_m = wavelength_m / (4 * sine * _VOXELS_PER_CELL)
            if own.step_m is not None and has_own_steps:
                step_m = check_aperture((1, 1), own.step_m)[1][axis]
            count = round(widths_m[axis] / step_m) + 1
            axes[name] = low_m[axis] + widths_m[axis] / 2 + centred(count, step_m)
            steps_m.append(step_m if count > 1 else wavelength_m)
        if own.depths_m is not None:
            axes["z"] = points_of("the depths", own.depths_m)
        else:
            axes["z"] = self._default_depths_m(sweeps, (len(axes["x"]), len(axes["y"])), steps_m)
        if math.prod(map(len, axes.values())) > MOST_VALUES:
            raise InputError(f"the volume would have more than {MOST_VALUES:,} voxels")
        return axes

    def _default_depths_m(
        self, sweeps: np.ndarray, points: tuple[int, int], steps_m: list[float]
    ) -> np.ndarray:
        """Those of range migration, as far as there are echoes from them."""
        index = self._medium.refractive_index if self._medium else self._index
        like = MigrationSettings(
            points=points,
            step_m=steps_m,
            frequencies_hz=self._frequencies_hz,
            distance_m=self._distance_m,
            permittivity=index**2,
        )
        depths_m = self._aperture_z_m + MigrationPlan(like).z
        ranges_m = self._in_air_m(depths_m)
        nearest_m, farthest_m = echo_span_m(sweeps, self._frequencies_hz, ranges_m)
        return depths_m[(ranges_m >= nearest_m) & (ranges_m <= farthest_m)]

    def _without_echoes(self, scan: np.ndarray) -> tuple[np.ndarray, RemovedEcho | None]:
        own, frequencies_hz = self._settings, self._frequencies_hz
        echoes = np.zeros(1)
        if isinstance(own.background, str) and BACKGROUND.check(own.background) == "mean":
            echoes = scan.mean(axis=0)
        elif isinstance(own.background, str) and own.background == "auto":
            range_m = self._in_air_m(self._aperture_z_m + self._distance_m)
            echoes = own_echoes(scan, frequencies_hz, range_m)
        scan -= echoes
        return scan, describe_echoes(echoes, scan)

    def _migrated(self, scan: np.ndarray) -> Image:
        """The image of a MIMO array whose channels fill in the scanner's steps."""
        virtual, own = self._virtual, self._settings
        points = virtual.points[0], virtual.points[1]
        depths_m = own.depths_m
        if depths_m is None:
            z_m = self._default_depths_m(scan.reshape(-1, scan.shape[-1]), points, virtual.steps_m)
            step_m = z_m[1] - z_m[0] if len(z_m) > 1 else 1.0
            depths_m = z_m[0], z_m[-1] + step_m / 2, step_m
        done = {"conjugate": False, "delay_s": 0, "background": "none", "calibration": None}
        single = {"points": points, "step_m": virtual.steps_m, "serpentine": "none"}
        settings = vars(own) | done | single | {"depths_m": depths_m}
        engine = RangeMigration(device=self._device_name, threads=self._threads, **settings)
        self.device, volume = engine.device, np.empty(engine.shape, np.complex64)
        for is_in_slab, depth_m in virtual.slabs(engine.axes["z"]):
            whole = engine.form(virtual.scan_for(scan, depth_m)).values
            volume[..., is_in_slab] = whole[..., is_in_slab]
        return Image(
            volume, {name: engine.axes[name] + at for name, at in zip("xyz", virtual.middle_m)}
        )

    def _projected(self, scan: np.ndarray) -> Image:
        own, frequencies_hz = self._settings, self._frequencies_hz
        sweeps = scan.swapaxes(0, 1).reshape(-1, len(frequencies_hz))
        axes = self._axes(sweeps)
        sweeps *= taper(own.window, len(frequencies_hz))
        for across_m in self._middles_m[:, :2].T:
            if width_m := np.ptp(across_m):
                places = (across_m - across_m.min()) / width_m - 0.5
                sweeps *= taper_at(own.aperture_window, places)[:, None]
        work = len(sweeps) * math.prod(map(len, axes.values()))
        is_large = work > _GPU_START_WORK * self._threads
        self.device = choose_device(self._device_name, gpu_is_faster=is_large)
        volume = back_project(
            sweeps,
            self._ends_m,
            self._index * frequencies_hz,
            axes,
            medium=self._medium,
            device=self.device,
            threads=self._threads,
        )
        if beamwidth_deg := PATTERN.check(own.pattern_deg):
            even_out_volume(volume, axes, self._middles_m, beamwidth_deg, is_migrated=False)
        return Image(volume, axes)
