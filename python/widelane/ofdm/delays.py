"""The channel's paths, and the interpolation across carriers that suits them best."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import launch
from widelane.dsp.fft import fft_rows

_PROFILED_SYMBOLS, _LEAST_BINS = 12, 64
_OVER_CHANCE = 6.0  # standard deviations of the noise's profile, by which a path must stand out
_LEAST_NOISE = 3e-5  # of the signal's power, which is about the resampler's error
_WINDOW, _BLOCK = 24, 8  # pilots: those that are weighed together, and those in their middle
_WEAKEST_PATH = 2e-4  # of the strongest, that is still kept within the guard


@dataclass(frozen=True, eq=False)
class Profile:
    """The power of each delay, as pilots `spacing` carriers apart show it.

    Attributes:
        powers: Over one period of delays from `first` on, without the noise. They sum to the power.
        first: The first delay, in bins.
        spacing: In carriers.
        fft_size: That of the symbols.
        noise: The power of the noise on a pilot.
    """

    powers: np.ndarray
    first: int
    spacing: int
    fft_size: float
    noise: float

    @property
    def bin_samples(self) -> float:
        return self.fft_size / self.spacing / len(self.powers)

    @property
    def delays(self) -> np.ndarray:
        """In samples."""
        return (self.first + np.arange(len(self.powers))) * self.bin_samples

    def starting_at(self, first: int) -> "Profile":
        """The same paths, taken to lie in another period."""
        cut = (first - self.first) % len(self.powers)
        powers = np.concatenate([self.powers[cut:], self.powers[:cut]])
        return Profile(powers, first, self.spacing, self.fft_size, self.noise)

    def best_shift(self, guard_samples: int) -> float:
        """How much later the FFT window should start, so that the paths lie within the guard."""
        is_path = self.powers > _WEAKEST_PATH * self.powers.max()
        if not is_path.any():
            return 0.0
        delays, powers = self.delays[is_path], self.powers[is_path]
        if delays[-1] - delays[0] <= guard_samples:
            return float(delays[0] + delays[-1] - guard_samples) / 2
        # The interference grows with each path's distance from the guard. It is least where the
        # power before the guard has come to equal that after it.
        shifts = np.sort(np.r_[delays, delays - guard_samples])
        totals = np.r_[0, np.cumsum(powers)]
        before = totals[np.searchsorted(delays, shifts, "right")]
        after = totals[-1] - totals[np.searchsorted(delays, shifts + guard_samples, "right")]
        return float(shifts[np.argmax(before >= after)])


@lru_cache(16)
def _taper(count: int) -> np.ndarray:
    return np.blackman(count + 2)[1:-1].astype(np.float32)


def profiled_rows(symbols: int) -> slice:
    """Those of so many that a profile is measured on."""
    step = -(-symbols // _PROFILED_SYMBOLS)
    return slice(step // 2, None, step)


def measure_profile(
    pilots: Any, spacing: int, fft_size: float, middle_delay: float, device: Device
) -> Profile:
    """From the response [symbol, pilot]. The paths are taken to lie about a delay in samples."""
    some, count = pilots[profiled_rows(len(pilots))], pilots.shape[1]
    window = _taper(count)
    size = max(1 << (3 * count // 2).bit_length(), _LEAST_BINS)
    responses = fft_rows(device.to_host(some.copy()) * window, size, forward=False)
    parts = responses.view(np.float32).astype(float)
    energies = np.einsum("sb,sb->b", parts, parts)
    powers = (energies[::2] + energies[1::2]) / (len(some) * size * np.sum(window**2))
    looks = max(len(some) / 2, 1)  # neighbouring symbols may share pilots
    median = np.partition(powers[::2], size // 4)[size // 4]
    floor = float(median) / (1 - 1 / (3 * looks))
    is_path = powers > floor * (1 + _OVER_CHANCE * (looks**-0.5 + 1 / looks))
    powers = np.where(is_path, powers - floor, 0)
    noise = max(floor * size, _LEAST_NOISE * powers.sum(), np.finfo(np.float32).tiny)
    first = round(middle_delay * spacing / fft_size * size) - size // 2
    return Profile(powers, 0, spacing, fft_size, noise).starting_at(first)


@lru_cache(16)
def _distances(spacing: int, pilots: int) -> tuple[np.ndarray, np.ndarray]:
    """In carriers, from each pilot: to each pilot, and as [gap, pilot, carrier] to each carrier."""
    known, wanted = spacing * np.arange(pilots), np.arange(-spacing, (pilots + 1) * spacing)
    return known - known[:, None], wanted.reshape(-1, 1, spacing) - known[:, None]


def _wiener_weights(profile: Profile, pilots: int) -> np.ndarray:
    """From so many neighbouring pilots to the carriers among them, and one spacing beyond."""
    spacing, bins = profile.spacing, len(profile.powers) * profile.spacing
    by_delay = np.zeros(bins, np.float32)
    by_delay[np.arange(profile.first, profile.first + len(profile.powers))] = (
        profile.powers / profile.noise
    )
    likeness = fft_rows(by_delay, bins)  # of two carriers, by their distance
    to_known, to_wanted = _distances(spacing, pilots)
    inverse = np.linalg.inv(likeness[to_known] + np.eye(pilots))
    # One large product would wake BLAS's threads, which then spin on the other cores.
    pieces = inverse @ likeness.take(to_wanted).astype(complex)
    return pieces.astype(np.complex64).swapaxes(0, 1).reshape(pilots, -1)


def interpolate(pilots: Any, profile: Profile, offset: int, carriers: int, xp: Any) -> Any:
    """The response [symbol, carrier], from that at the carriers `offset`, and each spacing on."""
    spacing, (symbols, count) = profile.spacing, pilots.shape
    window = min(_WINDOW, count)
    weights, pilots = xp.asarray(_wiener_weights(profile, window)), xp.ascontiguousarray(pilots)
    response = xp.empty((symbols, carriers), np.complex64)
    blocks = (count - window) // _BLOCK + 1 if count > window else 0
    start = offset + _BLOCK * spacing
    stop = start + blocks * _BLOCK * spacing

    def weigh(first_pilot: int, first_carrier: int, columns: int, times: int) -> None:
        """So many blocks of carriers, each from a window that is _BLOCK pilots further on."""
        own = weights[:, first_carrier - offset - (first_pilot - 1) * spacing :][:, :columns]
        table = xp.ascontiguousarray(own)
        if xp is np:
            _widelane.ofdm.weigh_pilots(
                pilots, first_pilot, _BLOCK, table, times, response, first_carrier
            )
        else:
            sizes = map(
                np.int32, (count, first_pilot, _BLOCK, window, columns, carriers, first_carrier)
            )
            arguments = pilots, table, response, *sizes
            launch("ofdm/interpolate.cu", "weigh_pilots", times * columns, *arguments, rows=symbols)

    weigh(0, 0, start, 1)
    if blocks:
        weigh(0, start, _BLOCK * spacing, blocks)
    weigh(count - window, stop, carriers - stop, 1)
    return response
