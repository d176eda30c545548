"""Planar scans of point targets."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError
from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.common.targets import Target, complex_noise, targets_from
from widelane.radar.mmwave.geometry import centred, check_aperture, check_frequencies
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.mmwave import (
    ANTENNA_BEAMWIDTH,
    POINTS,
    SIMULATED_DISTANCE,
    SIMULATED_FIRST_FREQUENCY,
    SIMULATED_FREQUENCIES,
    SIMULATED_LAST_FREQUENCY,
    STEP,
)
from widelane.settings.radar import NOISE, SEED

ONE_TARGET = ((0.0, 0.0, SIMULATED_DISTANCE.default),)
# The amplitude there and back is the power one way. That is 1/2 at half a beamwidth off the axis,
# and so for a Gaussian beam it is 1/16 at a whole one.
_LOSS_AT_ONE_BEAMWIDTH = 16


class NearFieldSimulator:
    """Makes scans of point targets, which follow exp(−j2kR) with no spreading loss.

    The defaults are a W-band scanner with one target on its axis. `shape` is that of a scan.

    Args:
        targets: Each is a Target, or x, y and z in metres and perhaps an amplitude. Its z is its
            distance from the aperture.
        points: The positions along x and y.
        step_m: The distance between neighbouring positions: one value, or one for x and one for y.
        frequencies_hz: The evenly spaced frequencies; by default 201 from 75 to 110 GHz.
        beamwidth_deg: The one-way half-power width of the antenna's Gaussian beam; 0 is isotropic.
        noise: The RMS of each sample's noise.
        seed: Chooses the noise.
        device: "cpu", "cuda", or "auto", which takes the CPU.
        threads: The threads that make the lines of a scan.
    """

    def __init__(
        self,
        *,
        targets: Sequence[Target | Sequence[float]] = ONE_TARGET,
        points: tuple[int, int] = (POINTS.default, POINTS.default),
        step_m: Any = STEP.default,
        frequencies_hz: Any = None,
        beamwidth_deg: float = ANTENNA_BEAMWIDTH.default,
        noise: float = NOISE.default,
        seed: int = SEED.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self.targets = targets_from(targets)
        if any(target.z_m <= 0 for target in self.targets):
            raise InputError("a target's z is its distance from the aperture, and must be positive")
        points, self.step_m = check_aperture(points, step_m)
        if frequencies_hz is None:
            band_hz = SIMULATED_FIRST_FREQUENCY.default, SIMULATED_LAST_FREQUENCY.default
            frequencies_hz = np.linspace(*band_hz, SIMULATED_FREQUENCIES.default)
        self.frequencies_hz = check_frequencies(frequencies_hz)
        self.shape = (*points, len(self.frequencies_hz))
        self._x_m = centred(points[0], self.step_m[0])
        self._y_m = centred(points[1], self.step_m[1])
        is_isotropic = ANTENNA_BEAMWIDTH.check(beamwidth_deg) == 0
        self._beamwidth_rad = np.inf if is_isotropic else np.radians(float(beamwidth_deg))
        self._noise, self._seed = NOISE.check(noise), SEED.check(seed)
        self.device = choose_device(device, gpu_is_faster=False)
        self._threads = check_threads(threads)

    def line(self, x: int, frame: int = 0) -> np.ndarray:
        """One line of sweeps along y, as [y, frequency].

        Args:
            x: The line's index along x.
            frame: The scan's number. Scans differ only in their noise.
        """
        xp = self.device.xp
        total = xp.zeros(self.shape[1:], np.complex64)
        for target in self.targets:
            aside_m = np.hypot(self._x_m[x] - target.x_m, self._y_m - target.y_m)
            beamwidths_off = np.arctan2(aside_m, target.z_m) / self._beamwidth_rad
            gains = target.amplitude * _LOSS_AT_ONE_BEAMWIDTH ** -(beamwidths_off**2)
            delays_s = xp.asarray(2 * np.hypot(aside_m, target.z_m) / LIGHT_MPS)
            cycles = xp.outer(delays_s, xp.asarray(self.frequencies_hz))
            angles = (2 * np.pi * (cycles - xp.rint(cycles))).astype(np.float32)
            total += xp.asarray(gains, np.float32)[:, None] * (xp.cos(angles) - 1j * xp.sin(angles))
        line = self.device.to_host(total)
        if self._noise:
            line += complex_noise([self._seed, frame, x], line.shape, self._noise)
        return line

    def scan(self) -> np.ndarray:
        """The whole of the first scan, as [x, y, frequency]."""
        scan = np.empty(self.shape, np.complex64)

        def fill(x: int) -> None:
            scan[x] = self.line(x)

        with ThreadPoolExecutor(self._threads, "simulate") as pool:
            list(pool.map(fill, range(len(scan))))
        return scan
