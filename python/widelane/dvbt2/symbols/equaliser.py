"""Reads a frame's symbols, measures the channel, and gives the cells with their weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.fft

from widelane.device import Device
from widelane.dvbt2.standard import p1
from widelane.dvbt2.standard.frame import Frame
from widelane.dvbt2.symbols.delays import Profile, interpolate, measure_profile
from widelane.dvbt2.symbols.front import Front, Tuning
from widelane.dvbt2.symbols.pilots import PilotGrid, Turning, measure_turning

_OVER_CHANCE = 5.0  # standard deviations, by which a symbol must be noisier than most to count so
_CPU_PIECE_CELLS = 1 << 15  # whose temporary arrays stay in the cache


def read_bins(front: Front, tuning: Tuning, frame: Frame) -> Any:
    """The FFT of each symbol, as [symbol, bin]."""
    first = p1.SAMPLES + frame.guard_samples
    windows = front.read(tuning, first, frame.fft_size, frame.symbols, frame.symbol_samples)
    if front.device.is_gpu:
        return front.device.xp.fft.fft(windows, norm="ortho")
    return scipy.fft.fft(windows, norm="ortho", overwrite_x=True)


@dataclass(frozen=True, eq=False)
class Equalised:
    """A frame, with what is known of its channel.

    Attributes:
        spectra: What was received, as [symbol, carrier].
        responses: The channel, likewise. MISO has two: the sum and the difference of its own.
        noises: The power of each symbol's noise.
        profile: The paths.
        turning: What errors of frequency and clock have done.
        device: Where the arrays lie.
    """

    spectra: Any
    responses: list[Any]
    noises: np.ndarray
    profile: Profile
    turning: Turning
    device: Device

    @property
    def snr(self) -> float:
        """Of a data cell."""
        return float(self.profile.powers.sum() / np.mean(self.noises))

    @cached_property
    def _trust(self) -> Any:
        return self.device.xp.asarray(1 / self.noises, np.float32)

    def cells(self, places: Any, partners: Any) -> Any:
        """Rows that are the kernels' struct Cell, in dvbt2/demap.h. `partners` is only for MISO."""
        xp = self.device.xp
        cells = xp.empty((len(places), 3), np.float32)
        step = max(len(places), 1) if self.device.is_gpu else _CPU_PIECE_CELLS
        for first in range(0, len(places), step):
            piece = slice(first, first + step)
            if len(self.responses) == 1:
                gains = self.responses[0].take(places[piece])
                matched = self.spectra.take(places[piece]) * gains.conj()
                powers = gains.real**2 + gains.imag**2
            else:
                matched, powers = self._combined(places[piece], partners[piece])
            trust = self._trust.take(places[piece] // self.spectra.shape[1])
            for column, values in enumerate((matched.real, matched.imag, powers)):
                xp.multiply(values, trust, out=cells[piece, column])
        return cells

    def _combined(self, own: Any, other: Any) -> tuple[Any, Any]:
        """Alamouti's code: the second transmitters send each cell's conjugate on its partner."""
        sums, differences = self.responses
        direct = (sums.take(own) + differences.take(own)) / 2
        crossed = (sums.take(other) - differences.take(other)) / 2
        crossed = self.device.xp.where(own < other, crossed, -crossed)
        matched = self.spectra.take(own) * direct.conj() + self.spectra.take(other).conj() * crossed
        return matched, abs(direct) ** 2 + abs(crossed) ** 2


class Equaliser:
    """Has the tables for one shape of frame."""

    def __init__(self, frame: Frame, device: Device) -> None:
        self.frame, self._device = frame, device
        self._grids = [PilotGrid(frame, device.xp)]
        if frame.is_miso:
            self._grids.append(PilotGrid(frame, device.xp, is_difference=True))

    def carriers_of(self, bins: Any, shift: int = 0) -> Any:
        """As [symbol, carrier], for a signal that lies `shift` carriers too high."""
        below = self.frame.carriers // 2
        return self._device.xp.hstack([bins[:, shift - below :], bins[:, : shift + below + 1]])

    def profile(self, spectra: Any) -> Profile:
        """A first look, for a frame whose symbols hardly turn."""
        pilots = self._grids[0].response(spectra, Turning(np.zeros(len(spectra))))
        return self._profile_of([pilots])

    def _profile_of(self, pilots: list[Any]) -> Profile:
        count = min(each.shape[1] for each in pilots)
        rows = self._device.xp.concatenate([each[:, :count] for each in pilots])
        spacing, middle = self._grids[0].spacing, self.frame.guard_samples / 2
        return measure_profile(rows, spacing, self.frame.fft_size, middle, self._device)

    def equalise(
        self, spectra: Any, placed: Callable[[Profile], Profile] = lambda profile: profile
    ) -> Equalised:
        """`placed` may move the paths to another period than that about the guard."""
        device, grids = self._device, self._grids
        turning = measure_turning(spectra, self.frame, device)
        pilots = [grid.response(spectra, turning) for grid in grids]
        profile = placed(self._profile_of(pilots))
        responses = [
            interpolate(own, profile, grid.offset, self.frame.carriers, device.xp)
            for grid, own in zip(grids, pilots)
        ]
        energies = sum(grid.error_energies(spectra, own) for grid, own in zip(grids, responses))
        counts = np.maximum(np.sum([grid.pilots_per_symbol for grid in grids], axis=0), 1)
        noises = device.to_host(energies).astype(float) / counts
        # The response follows part of the pilots' own noise, which the profile's floor does show.
        usual = max(float(np.median(noises)), profile.noise / grids[0].noise_gain)
        noises = np.where(noises > usual * (1 + _OVER_CHANCE / np.sqrt(counts)), noises, usual)
        return Equalised(spectra, responses, noises, profile, turning, device)
