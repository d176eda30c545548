"""Reads a frame's symbols, measures the channel, and gives the cells with their weights."""

import statistics
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import by_value, launch
from widelane.dvbt2.standard import p1
from widelane.dvbt2.standard.frame import Frame
from widelane.dvbt2.symbols.front import Front, Tuning
from widelane.dvbt2.symbols.pilots import PilotGrid, Turning, measure_turning
from widelane.ofdm import OfdmTransform
from widelane.ofdm.delays import Profile, interpolate, measure_profile

_OVER_CHANCE = 5.0  # standard deviations, by which a symbol must be noisier than most to count so


def read_windows(front: Front, tuning: Tuning, frame: Frame) -> Any:
    """The samples that each symbol's FFT takes, as [symbol, sample]."""
    first = p1.SAMPLES + frame.guard_samples
    return front.read(tuning, first, frame.fft_size, frame.symbols, frame.symbol_samples)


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
        if self.device.is_gpu:
            sums, differences = [*(each.data.ptr for each in self.responses), 0][:2]
            pointers = self.spectra.data.ptr, sums, differences, self._trust.data.ptr
            frame = by_value(struct.pack("5q", *pointers, self.spectra.shape[1]))
            launch("dvbt2/demap.cu", "gather_cells", len(places), frame, places, partners, cells)
        else:
            arrays = self.spectra, self.responses, self._trust
            _widelane.dvbt2.gather_cells(*arrays, places, partners, cells)
        return cells


class Equaliser:
    """Has the tables for one shape of frame."""

    def __init__(self, frame: Frame, device: Device, threads: int) -> None:
        self.frame, self._device = frame, device
        self._transform = OfdmTransform(
            frame.fft_size,
            carriers=np.arange(frame.carriers) - frame.carriers // 2,
            device=device.kind,
            threads=threads,
            repeatable=True,
        )
        self._grids = [PilotGrid(frame, device.xp)]
        if frame.is_miso:
            self._grids.append(PilotGrid(frame, device.xp, is_difference=True))

    def spectra(self, windows: Any) -> Any:
        """As [symbol, carrier]."""
        return self._transform.process(windows)

    def _profile_of(self, pilots: list[Any]) -> Profile:
        rows, count = pilots[0], min(each.shape[1] for each in pilots)
        if len(pilots) > 1:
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
        energies = [grid.error_energies(spectra, own) for grid, own in zip(grids, responses)]
        counts = np.maximum(np.sum([grid.pilots_per_symbol for grid in grids], axis=0), 1)
        noises = np.sum([device.to_host(each) for each in energies], axis=0, dtype=float) / counts
        # The response follows part of the pilots' own noise, which the profile's floor does show.
        usual = max(statistics.median(noises.tolist()), profile.noise / grids[0].noise_gain)
        noises = np.where(noises > usual * (1 + _OVER_CHANCE / np.sqrt(counts)), noises, usual)
        return Equalised(spectra, responses, noises, profile, turning, device)
