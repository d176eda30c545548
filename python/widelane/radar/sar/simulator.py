"""Echoes of point targets, for any waveform and path."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError
from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.common.targets import Target, complex_noise, targets_from
from widelane.radar.sar.projection.beam import heading_of
from widelane.radar.sar.projection.grid import Grid
from widelane.radar.sar.projection.history import PhaseHistory
from widelane.radar.sar.projection.waveform import Compressed, Fmcw, MatchedFilter, Sweep, Waveform
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.radar import NOISE, SEED
from widelane.settings.sar import (
    PATH_ERROR,
    SIMULATED_BEAMWIDTH,
    SIMULATED_PULSES,
    SIMULATED_SAMPLES,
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
SIX_TARGET_WAVEFORM = Compressed(carrier_hz=300e6, bandwidth_hz=120e6, step_m=1.0, nearest_m=1500.0)
SIX_TARGET_START_M, SIX_TARGET_STEP_M = (0, -383.625, 1000), (0, 0.75, 0)
_SIX_TARGET_SPANS = (1150.0, 2151.0, 1.0), (-384.0, 384.0, 0.75)

_BATCH_SAMPLES = 1 << 16
_SIDELOBE_SAMPLES = 16  # a target this far outside the swath still shows in it
_GUARD_SAMPLES = 128  # let the sidelobes die away before they wrap round
_WANDER_TERMS = 4  # the Legendre polynomials in a path error, from the second degree on
_LEAST_PULSES_TO_WANDER = 8


def straight_path(start_m: ArrayLike, step_m: ArrayLike, pulses: int) -> np.ndarray:
    """Positions [pulse, 3] in equal steps."""
    if not np.shape(start_m) == np.shape(step_m) == (3,):
        raise InputError("a path's start and step must each be x, y and z")
    steps = np.arange(SIMULATED_PULSES.check(pulses))
    return np.asarray(start_m, float) + np.outer(steps, np.asarray(step_m, float))


@dataclass(frozen=True, kw_only=True)
class _Band:
    """The even frequencies at which echoes are made, and the delays at which they show.

    `response` is the pulse's spectrum at those frequencies, or None for a sweep, whose samples
    are the spectrum itself.
    """

    first_hz: float
    step_hz: float
    count: int
    earliest_s: float
    latest_s: float
    response: np.ndarray | None = None


def _band_of(waveform: Waveform, samples: int) -> _Band:
    start_s = 2 * waveform.nearest_m / LIGHT_MPS
    if isinstance(waveform, Sweep):
        return _Band(
            first_hz=waveform.first_hz,
            step_hz=waveform.step_hz,
            count=samples,
            earliest_s=start_s,
            latest_s=start_s + 1 / abs(waveform.step_hz),
        )
    # The pulse is one period of an inverse transform, long enough that no echo wraps round.
    lead = len(waveform.replica) if isinstance(waveform, MatchedFilter) else _SIDELOBE_SAMPLES
    count = scipy.fft.next_fast_len(samples + 2 * lead + _GUARD_SAMPLES)
    step_hz = waveform.rate_hz / count
    offsets_hz = (np.arange(count) - count // 2) * step_hz
    if isinstance(waveform, MatchedFilter):
        response = np.fft.fftshift(np.fft.fft(waveform.replica, count))
    else:
        is_in_band = np.abs(offsets_hz) <= waveform.bandwidth_hz / 2
        response = np.where(is_in_band, count / is_in_band.sum(), 0.0)
    return _Band(
        first_hz=waveform.carrier_hz - count // 2 * step_hz,
        step_hz=step_hz,
        count=count,
        earliest_s=start_s - lead / waveform.rate_hz,
        latest_s=start_s + (samples + _SIDELOBE_SAMPLES) / waveform.rate_hz,
        response=response * np.exp(2j * np.pi * offsets_hz * start_s),
    )


class SarSimulator:
    """Makes the pulses of a scene of point targets; by default the six-target scene.

    `history` is the PhaseHistory to image, whose samples are made as they are read. Slicing the
    simulator gives the same samples. `true_positions_m` is where the antenna really flew.

    Args:
        targets: Each is a Target, or x, y and z in metres and perhaps an amplitude.
        positions_m: The path as the radar records it, [pulse, 3].
        waveform: What the samples are.
        samples: The samples in a pulse.
        reference_m: The range to which each pulse is deramped, or one for all.
        beamwidth_deg: A target is lit only within this beam about broadside; 0 lights them all.
        path_error_m: How far the antenna strays from the path, at most. It does so level and
            across its track, along a smooth random curve with no mean or slope.
        noise: The RMS of each sample's noise, where a target's own samples have its amplitude.
        seed: Chooses the path error and the noise.
        device: "cpu", "cuda", or "auto", which takes the CPU.
        threads: The threads that make the echoes on the CPU.
    """

    def __init__(
        self,
        *,
        targets: Sequence[Target | Sequence[float]] = SIX_TARGETS,
        positions_m: ArrayLike | None = None,
        waveform: Waveform = SIX_TARGET_WAVEFORM,
        samples: int = SIMULATED_SAMPLES.default,
        reference_m: ArrayLike = 0.0,
        beamwidth_deg: float = SIMULATED_BEAMWIDTH.default,
        path_error_m: float = PATH_ERROR.default,
        noise: float = NOISE.default,
        seed: int = SEED.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self.device = choose_device(device, gpu_is_faster=False)
        self._threads = 1 if self.device.is_gpu else check_threads(threads)
        self.targets, self.waveform = targets_from(targets), waveform
        grid = None
        if positions_m is None:
            pulses = SIMULATED_PULSES.default
            positions_m = straight_path(SIX_TARGET_START_M, SIX_TARGET_STEP_M, pulses)
            grid = Grid(*_SIX_TARGET_SPANS)
        self.shape = len(np.atleast_2d(positions_m)), SIMULATED_SAMPLES.check(samples)
        self._noise, self._seed = NOISE.check(noise), SEED.check(seed)
        self.history = PhaseHistory(self, positions_m, waveform, reference_m=reference_m, grid=grid)
        self.true_positions_m = self.history.positions_m
        if PATH_ERROR.check(path_error_m):
            self.true_positions_m = self.true_positions_m + self._wander_m(path_error_m)
        self._edge_sine = np.sin(np.radians(SIMULATED_BEAMWIDTH.check(beamwidth_deg) / 2))
        self._heading = heading_of(self.history.positions_m) if beamwidth_deg else None

    def _wander_m(self, peak_m: float) -> np.ndarray:
        across = np.cross(heading_of(self.history.positions_m), [0, 0, 1])
        if self.shape[0] < _LEAST_PULSES_TO_WANDER or not across.any():
            raise InputError(
                "a path error needs eight or more pulses on a path that is not vertical"
            )
        weights = np.r_[0, 0, np.random.default_rng(self._seed).normal(size=_WANDER_TERMS)]
        curve = np.polynomial.legendre.legval(np.linspace(-1, 1, self.shape[0]), weights)
        return np.outer(curve * peak_m / np.abs(curve).max(), across / np.linalg.norm(across))

    def check(self) -> None:
        """Spare PhaseHistory.check() the work, since the samples are finite as they are made."""

    def __getitem__(self, pulses: slice) -> np.ndarray:
        first, stop, _ = pulses.indices(self.shape[0])
        length = self.shape[1]
        out = np.empty((max(stop - first, 0), length), np.complex64)
        band, step = _band_of(self.waveform, length), max(_BATCH_SAMPLES // length, 1)

        def fill(start: int) -> None:
            batch = slice(start, min(start + step, stop))
            out[batch.start - first : batch.stop - first] = self._echoes(batch, band)

        with ThreadPoolExecutor(self._threads, "simulate") as pool:
            list(pool.map(fill, range(first, stop, step)))
        if self._noise:
            for pulse in range(first, stop):
                out[pulse - first] += complex_noise([self._seed, pulse], (length,), self._noise)
        return out

    def _delays_and_gains(self, pulses: slice, band: _Band) -> tuple[np.ndarray, np.ndarray]:
        """Each echo's delay in seconds and its amplitude, as [pulse, target]."""
        table = np.array([astuple(target) for target in self.targets]).reshape(-1, 4)
        rays_m = table[:, :3] - self.true_positions_m[pulses, None]
        ranges_m = np.linalg.norm(rays_m, axis=2)
        delays_s = 2 * (ranges_m - self.history.reference_m[pulses, None]) / LIGHT_MPS
        is_seen = (delays_s >= band.earliest_s) & (delays_s < band.latest_s)
        if self._heading is not None:
            is_seen &= np.abs(rays_m @ self._heading) <= self._edge_sine * ranges_m
        gains = np.where(is_seen, table[:, 3], 0.0)
        if isinstance(self.waveform, Fmcw):  # Dechirping leaves the residual video phase.
            gains = gains * np.exp(1j * np.pi * self.waveform.slope_hz_per_s * delays_s**2)
        return delays_s, gains

    def _echoes(self, pulses: slice, band: _Band) -> np.ndarray:
        xp = self.device.xp
        delays_s, gains = self._delays_and_gains(pulses, band)
        # On even frequencies, exp(−2πjft) is the outer product of a coarse and a fine series. So
        # the sum over the targets is a product of matrices, and takes few exponentials.
        side = int(band.count**0.5) + 1
        coarse_hz = xp.asarray(band.first_hz + band.step_hz * side * np.arange(side))
        fine_hz = xp.asarray(band.step_hz * np.arange(side))
        per_hz = xp.asarray(-2j * np.pi * delays_s)
        coarse = xp.asarray(gains)[:, None] * xp.exp(per_hz[:, None] * coarse_hz[:, None])
        fine = xp.exp(per_hz[..., None] * fine_hz)
        spectra = self.device.to_host(coarse @ fine).reshape(len(delays_s), -1)[:, : band.count]
        if band.response is None:
            return spectra.conj() if isinstance(self.waveform, Fmcw) else spectra
        return scipy.fft.ifft(np.fft.ifftshift(spectra * band.response, axes=1))[:, : self.shape[1]]
