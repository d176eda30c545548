"""Echoes of point targets, for any waveform and path."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError, check_count, check_range
from widelane.radar.common.beam import heading_of
from widelane.radar.common.grid import Grid
from widelane.radar.common.history import PhaseHistory
from widelane.radar.common.waveform import (
    LIGHT_MPS,
    MOST_SAMPLES,
    Compressed,
    Fmcw,
    MatchedFilter,
    SteppedFrequency,
    Waveform,
)

# Six targets, 1024 pulses and 1001 range bins, as in Zain-ul-Abdin, Åhlander and Svensson (2013).
# They give no other figure; these are for a wideband UHF radar flown at 1000 m.
SIX_TARGETS = (
    (1350.0, -210.0, 0.0),
    (1350.0, 150.0, 0.0),
    (1650.0, -60.0, 0.0),
    (1650.0, 240.0, 0.0),
    (1950.0, -240.0, 0.0),
    (1950.0, 90.0, 0.0),
)
SIX_TARGET_WAVEFORM = Compressed(300e6, 120e6, 1.0, 1500.0)
SIX_TARGET_GRID = (1150.0, 2151.0, 1.0), (-384.0, 384.0, 0.75)
_BATCH_SAMPLES = 1 << 16


@dataclass(frozen=True)
class Target:
    x_m: float
    y_m: float
    z_m: float
    amplitude: float = 1.0


def targets_from(rows: Sequence[Target | Sequence[float]]) -> list[Target]:
    try:
        targets = [row if isinstance(row, Target) else Target(*map(float, row)) for row in rows]
    except (TypeError, ValueError):
        raise InputError("a target must be x, y, z in metres, and perhaps an amplitude") from None
    if not all(abs(value) < 1e9 for target in targets for value in vars(target).values()):
        raise InputError("a target has a value that is not finite")
    return targets


def straight_path(start_m: ArrayLike, step_m: ArrayLike, pulses: int) -> np.ndarray:
    if not np.shape(start_m) == np.shape(step_m) == (3,):
        raise InputError("a path's start and step must each be x, y and z")
    steps = np.arange(check_count("pulses", pulses, 1, 1 << 26))
    return np.asarray(start_m, float) + np.outer(steps, np.asarray(step_m, float))


class SarSimulator:
    """Point targets seen from `positions_m`; by default the six-target scene.

    The antenna really flies up to `path_error_m` from those positions, level and across its track,
    along a smooth random curve with no mean or slope; `true_positions_m` has that path. `noise` is
    the RMS of each sample's noise, where a target's own samples have its amplitude. With
    `beamwidth_deg`, a target is lit only that near broadside. Samples are made as they are read.
    """

    def __init__(
        self,
        *,
        targets: Sequence[Target | Sequence[float]] = SIX_TARGETS,
        positions_m: ArrayLike | None = None,
        waveform: Waveform = SIX_TARGET_WAVEFORM,
        samples: int = 1001,
        reference_m: ArrayLike = 0.0,
        beamwidth_deg: float = 0.0,
        path_error_m: float = 0.0,
        noise: float = 0.0,
        seed: int = 0,
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        self.device = choose_device(device, gpu_is_faster=False)
        self._threads = 1 if self.device.is_gpu else check_threads(threads)
        self.targets, self.waveform = targets_from(targets), waveform
        grid = Grid(*SIX_TARGET_GRID) if positions_m is None else None
        if positions_m is None:
            positions_m = straight_path((0, -383.625, 1000), (0, 0.75, 0), 1024)
        self.shape = (
            len(np.atleast_2d(positions_m)),
            check_count("samples", samples, 2, MOST_SAMPLES),
        )
        self._noise = check_range("noise", noise, 0, 1e9)
        self._seed = check_count("seed", seed, 0, 2**63 - 1)
        self.history = PhaseHistory(self, positions_m, waveform, reference_m=reference_m, grid=grid)
        self.true_positions_m = self.history.positions_m
        if check_range("path_error_m", path_error_m, 0, 1e4):
            self.true_positions_m = self.true_positions_m + self._wander(path_error_m)
        self._edge = np.sin(np.radians(check_range("beamwidth_deg", beamwidth_deg, 0, 180) / 2))
        self._heading = heading_of(self.history.positions_m) if self._edge else np.zeros(3)

    def _wander(self, peak_m: float) -> np.ndarray:
        across = np.cross(heading_of(self.history.positions_m), [0, 0, 1])
        if self.shape[0] < 8 or not across.any():
            raise InputError(
                "a path error needs eight or more pulses on a path that is not vertical"
            )
        weights = np.r_[0, 0, np.random.default_rng(self._seed).normal(size=4)]
        curve = np.polynomial.legendre.legval(np.linspace(-1, 1, self.shape[0]), weights)
        return np.outer(curve * peak_m / np.abs(curve).max(), across / np.linalg.norm(across))

    def check(self) -> None:
        """The samples are finite as made."""

    def __getitem__(self, pulses: slice) -> np.ndarray:
        first, stop, _ = pulses.indices(self.shape[0])
        out = np.empty((max(stop - first, 0), self.shape[1]), np.complex64)
        step = max(_BATCH_SAMPLES // self.shape[1], 1)

        def fill(start: int) -> None:
            part = slice(start, min(start + step, stop))
            out[part.start - first : part.stop - first] = self._echoes(part)

        with ThreadPoolExecutor(self._threads, "simulate") as pool:
            list(pool.map(fill, range(first, stop, step)))
        for row, pulse in zip(out, range(first, stop) if self._noise else ()):
            pairs = np.random.default_rng([self._seed, pulse]).normal(size=2 * len(row))
            row += pairs.view(complex) * (self._noise * 0.5**0.5)
        return out

    def _echoes(self, pulses: slice) -> np.ndarray:
        waveform, samples = self.waveform, self.shape[1]
        start_s, shape = 2 * waveform.nearest_m / LIGHT_MPS, np.ones(1)
        if isinstance(waveform, SteppedFrequency | Fmcw):
            first_hz, step_hz, count = waveform.first_hz, waveform.step_hz, samples
            lead_s, span_s = 0.0, 1 / abs(step_hz)
        else:  # one period of a spectrum, long enough that no echo wraps round
            lead = len(waveform.replica) if isinstance(waveform, MatchedFilter) else 16
            count = scipy.fft.next_fast_len(samples + 2 * lead + 128)
            step_hz = waveform.rate_hz / count
            first_hz = waveform.carrier_hz - count // 2 * step_hz
            lead_s, span_s = lead / waveform.rate_hz, (samples + 16) / waveform.rate_hz
            offsets_hz = (np.arange(count) - count // 2) * step_hz
            if isinstance(waveform, MatchedFilter):
                shape = np.fft.fftshift(np.fft.fft(waveform.replica, count))
            else:
                inside = np.abs(offsets_hz) <= waveform.bandwidth_hz / 2
                shape = inside * count / inside.sum()
            shape = shape * np.exp(2j * np.pi * offsets_hz * start_s)

        # exp(-2 pi j f t) on an even f is the outer product of a coarse and a fine series.
        fine = int(count**0.5) + 1
        coarse_hz, fine_hz = first_hz + step_hz * fine * np.arange(fine), step_hz * np.arange(fine)
        table = np.array([list(vars(target).values()) for target in self.targets]).reshape(-1, 4)
        rays = table[:, :3] - self.true_positions_m[pulses, None]
        ranges_m = np.linalg.norm(rays, axis=2)
        delays_s = 2 * (ranges_m - self.history.reference_m[pulses, None]) / LIGHT_MPS
        lit = (delays_s >= start_s - lead_s) & (delays_s < start_s + span_s)
        gains = table[:, 3] * (lit & (np.abs(rays @ self._heading) <= self._edge * ranges_m))
        if isinstance(waveform, Fmcw):
            gains = gains * np.exp(1j * np.pi * waveform.slope_hz_per_s * delays_s**2)
        xp = self.device.xp
        turns = xp.asarray(-2j * np.pi * delays_s)
        left = xp.asarray(gains)[:, None] * xp.exp(turns[:, None] * xp.asarray(coarse_hz)[:, None])
        product = left @ xp.exp(turns[..., None] * xp.asarray(fine_hz))
        spectra = self.device.to_host(product).reshape(len(rays), -1)[:, :count]
        if isinstance(waveform, SteppedFrequency | Fmcw):
            return spectra.conj() if isinstance(waveform, Fmcw) else spectra
        return scipy.fft.ifft(np.fft.ifftshift(spectra * shape, axes=1))[:, :samples]
