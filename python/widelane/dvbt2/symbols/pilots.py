"""What a frame's pilots show: how its symbols turn, and the response at their carriers."""

import struct
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import by_value, launch
from widelane.dvbt2.standard.frame import Frame
from widelane.ofdm.delays import profiled_rows

_SOURCE = "dvbt2/symbols.cu"
_BLOCK_THREADS = 256  # as there


@dataclass(frozen=True, eq=False)
class Turning:
    """How the carriers turn through a frame, which errors of frequency and clock cause.

    Attributes:
        phases_rad: That of each symbol at the middle carrier.
        phase_step_rad: Its mean step from one symbol to the next.
        slope_step_rad: How much more that step is for each carrier upward.
    """

    phases_rad: np.ndarray
    phase_step_rad: float = 0.0
    slope_step_rad: float = 0.0


@lru_cache(8)
def _continual_places(frame: Frame, xp: Any) -> Any:
    """As [normal symbol, pilot], in a flat [symbol, carrier]."""
    starts = frame.carriers * np.arange(frame.symbols)[frame.normal_symbols]
    return xp.asarray(starts[:, None] + frame.continual_carriers)


def measure_turning(spectra: Any, frame: Frame, device: Device) -> Turning:
    """By the continual pilots, which the first and last symbols lack."""
    normal, symbols = frame.normal_symbols, np.arange(frame.symbols)
    if normal.stop - normal.start < 2:
        return Turning(np.zeros(frame.symbols))
    values = device.to_host(spectra.take(_continual_places(frame, device.xp)))
    values *= frame.signs[normal, None]
    from_middle = (frame.continual_carriers - frame.carriers // 2).astype(np.int32)
    jitter_rad = np.empty(len(values))
    step_rad, slope_rad = _widelane.dvbt2.measure_turning(values, from_middle, jitter_rad)
    phases_rad = step_rad * symbols + np.interp(symbols, symbols[normal], jitter_rad)
    return Turning(phases_rad, step_rad, slope_rad)


class PilotGrid:
    """Evenly spaced carriers that have a pilot in some symbols, and are interpolated in the rest.

    In MISO there are two grids: one of the sum of the two responses, and one of their difference.
    """

    def __init__(self, frame: Frame, xp: Any, *, is_difference: bool = False) -> None:
        self._xp = xp
        self.spacing = frame.pilot_spacing * (2 if frame.is_miso else 1)
        self.offset = frame.pilot_spacing if is_difference else 0
        self.columns = slice(self.offset, None, self.spacing)
        sent = (
            np.array(
                [
                    (kind.pilots * (kind.is_inverted == is_difference))[self.columns]
                    for kind in frame.kinds
                ]
            )
            * frame.signs[:, None]
        )
        is_pilot, symbols = sent != 0, np.arange(frame.symbols)[:, None]
        before = np.maximum.accumulate(np.where(is_pilot, symbols, -1))
        after = np.minimum.accumulate(np.where(is_pilot, symbols, len(sent))[::-1])[::-1]
        before, after = (
            np.where(before < 0, after, before),
            np.where(after == len(sent), before, after),
        )
        before, after = before.clip(0, len(sent) - 1), after.clip(0, len(sent) - 1)
        later_share = np.where(
            after > before, (symbols - before) / np.maximum(after - before, 1), 0
        )
        columns = np.arange(sent.shape[1])
        inverse = np.divide(1, sent, out=np.zeros_like(sent), where=is_pilot)
        weights = [
            inverse[before, columns] * (1 - later_share),
            inverse[after, columns] * later_share,
        ]
        # The noise on the profile's rows of the response, over that on a cell.
        self.noise_gain = float(np.square(weights).sum(axis=0)[profiled_rows(len(sent))].mean())
        self._weights = xp.asarray(np.array(weights, np.float32))
        self._sources = xp.asarray(
            (np.array([before, after]) * len(columns) + columns).astype(np.int32)
        )
        from_middle = np.arange(frame.carriers)[self.columns] - frame.carriers // 2
        self._from_middle = from_middle.astype(np.float32)
        self._sent, self._is_pilot = xp.asarray(sent, np.float32), is_pilot.astype(np.float32)
        shape = frame.carriers, self.offset, self.spacing, len(columns)
        self._grid = by_value(struct.pack("4i", *shape))
        self.pilots_per_symbol = is_pilot.sum(axis=1)

    def response(self, spectra: Any, turning: Turning) -> Any:
        """As [symbol, carrier of the grid]. It is interpolated with the turning taken out."""
        xp, phases_rad = self._xp, (turning.phases_rad % (2 * np.pi)).astype(np.float32)
        if xp is not np:
            response = xp.empty(self._sent.shape, np.complex64)
            angles = xp.asarray(phases_rad), np.float32(turning.slope_step_rad)
            arguments = self._grid, spectra, self._sources, self._weights, *angles, response
            launch(_SOURCE, "grid_response", response.shape[1], *arguments, rows=len(spectra))
            return response
        slopes = (turning.slope_step_rad * np.arange(len(spectra))).astype(np.float32)
        angles_rad = phases_rad[:, None] + slopes[:, None] * self._from_middle
        turns = np.cos(angles_rad) + np.complex64(1j) * np.sin(angles_rad)
        steady = (spectra[:, self.columns] * turns.conj()).ravel()
        return (steady.take(self._sources) * self._weights).sum(axis=0) * turns

    def error_energies(self, spectra: Any, response: Any) -> Any:
        """For each symbol, how far its pilots are from what a whole response makes of them."""
        if self._xp is not np:
            energies = self._xp.empty(len(spectra), np.float32)
            arguments = self._grid, spectra, response, self._sent, energies
            launch(_SOURCE, "error_energies", _BLOCK_THREADS, *arguments, rows=len(spectra))
            return energies
        errors = np.abs(spectra[:, self.columns] - self._sent * response[:, self.columns])
        return (errors * errors * self._is_pilot).sum(axis=1)
