"""Planar scans of point targets."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError, check_count, check_range
from widelane.radar.common.simulator import Target, targets_from
from widelane.radar.common.waveform import LIGHT_MPS
from widelane.radar.mmwave.migration_plan import centred, check_aperture, check_frequencies

DISTANCE_M = 0.3


class NearFieldSimulator:
    """Scans that follow exp(−j2kR), with no spreading loss. A target's z is its distance from the
    aperture. The defaults are a W-band scanner of 161 × 161 points, with one target on its axis.

    The antenna's beam is Gaussian, with a one-way half-power width of `beamwidth_deg`, or isotropic
    if that is 0. `noise` is the RMS of each sample's noise.
    """

    def __init__(
        self,
        *,
        targets: Sequence[Target | Sequence[float]] = ((0.0, 0.0, DISTANCE_M),),
        points: tuple[int, int] = (161, 161),
        step_m: Any = 1.5e-3,
        frequencies_hz: Any = None,
        beamwidth_deg: float = 30.0,
        noise: float = 0.0,
        seed: int = 0,
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        self.targets = targets_from(targets)
        if any(target.z_m <= 0 for target in self.targets):
            raise InputError("a target's z is its distance from the aperture, and must be positive")
        points, self.step_m = check_aperture(points, step_m)
        usual = frequencies_hz is None
        self.frequencies_hz = check_frequencies(
            np.linspace(75e9, 110e9, 201) if usual else frequencies_hz
        )
        self.shape = (*points, len(self.frequencies_hz))
        self._x, self._y = (centred(*axis) for axis in zip(points, self.step_m))
        self._width = np.radians(check_range("beamwidth_deg", beamwidth_deg, 0, 180)) or np.inf
        self._noise = check_range("noise", noise, 0, 1e9)
        self._seed = check_count("seed", seed, 0, 2**63 - 1)
        self.device = choose_device(device, gpu_is_faster=False)
        self._threads = check_threads(threads)

    def line(self, x: int, frame: int = 0) -> np.ndarray:
        """[y, frequency]. Frames differ only in their noise."""
        xp = self.device.xp
        total = xp.zeros(self.shape[1:], np.complex64)
        for target in self.targets:
            aside_m = np.hypot(self._x[x] - target.x_m, self._y - target.y_m)
            gains = target.amplitude * 16 ** -((np.arctan2(aside_m, target.z_m) / self._width) ** 2)
            delays_s = xp.asarray(2 * np.hypot(aside_m, target.z_m) / LIGHT_MPS)
            cycles = xp.outer(delays_s, xp.asarray(self.frequencies_hz))
            angles = (2 * np.pi * (cycles - xp.rint(cycles))).astype(np.float32)
            total += xp.asarray(gains, np.float32)[:, None] * (xp.cos(angles) - 1j * xp.sin(angles))
        line = self.device.to_host(total)
        if self._noise:
            pairs = np.random.default_rng([self._seed, frame, x]).normal(size=(*line.shape, 2))
            line += pairs.view(complex)[..., 0] * (self._noise * 0.5**0.5)
        return line

    def scan(self) -> np.ndarray:
        """[x, y, frequency]"""
        out = np.empty(self.shape, np.complex64)
        with ThreadPoolExecutor(self._threads, "simulate") as pool:
            list(pool.map(lambda x: np.copyto(out[x], self.line(x)), range(len(out))))
        return out
