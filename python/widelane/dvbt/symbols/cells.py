"""Equalises the cells, weighs their bits by each carrier's noise, and de-interleaves them."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import launch
from widelane.device.workspace import Workspace
from widelane.dvbt.standard.frame import Frame, frame_of
from widelane.dvbt.standard.tps import Parameters
from widelane.dvbt.symbols.channel import Channel

_SOURCE = "dvbt/cells.cu"
_PLAN = np.dtype(
    [(name, "i4") for name in ("rows", "carriers", "padded", "grid_width", "phase", "levels")]
    + [("alpha", "f4"), ("unit", "f4")]
)
_STEPS_A_NEPER = 6  # of the log-likelihood ratio
_LARGEST_TYPICAL = 48  # keeps soft bits soft in a clean signal
_SMOOTHED_PILOTS = 9
_LEAST_NOISE = 3e-4


@dataclass(frozen=True)
class Quality:
    """Powers over the channel's mean. `noise` and `response` are for each carrier."""

    noise: np.ndarray
    response: np.ndarray
    data_error: float  # from the nearest constellation point, on average


class Demapper:
    def __init__(self, device: Device, threads: int) -> None:
        self._device, self._threads = device, threads
        self._workspace = Workspace(device)
        self._known = cache(partial(_make_known, device))
        self._order = cache(partial(_make_order, device))

    def demap(
        self,
        spectra: Any,
        phase: int,
        channel: Channel,
        noise: np.ndarray | None,
        parameters: Parameters,
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        """Soft bits (valid until the next call), the first data cells, and judge()'s sums."""
        xp, frame, rows = self._device.xp, frame_of(parameters.mode), len(spectra)
        unit = parameters._lattice()[2]
        noise = np.ones(frame.carriers) if noise is None else noise
        gains = np.zeros(frame.padded, np.float32)
        typical = min(_STEPS_A_NEPER * 4 * unit**2 / noise.min(), _LARGEST_TYPICAL)
        gains[: frame.carriers] = typical / channel.power * noise.min() / noise
        plan = _plan(parameters, channel, phase)
        soft = self._workspace.empty("soft", (rows, parameters.symbol_bits), np.int8)
        shape = -(-rows // _widelane.dvbt.JOB_ROWS), 4, 2, frame.padded
        sums, cells = (
            self._workspace.empty("sums", shape, np.float32),
            xp.empty(frame.padded, np.complex64),
        )
        tables = xp.asarray(channel.filter), self._known(frame.mode, unit), xp.asarray(gains)
        inputs = spectra, channel.grid, *tables
        order = self._order(frame.mode, parameters.cell_bits, bool(parameters.hierarchy))
        if self._device.is_gpu:
            mixed = xp.empty((rows, parameters.cell_bits * frame.padded), np.int8)
            launch(
                _SOURCE,
                "demap",
                frame.padded,
                plan,
                *inputs,
                mixed,
                sums,
                cells,
                rows=4 * len(sums),
            )
            arguments = mixed, np.int32(mixed.shape[1]), order, np.int32(phase), soft
            launch(_SOURCE, "deinterleave", soft.shape[1], *arguments, rows=rows)
        else:
            _widelane.dvbt.demap(plan.tobytes(), *inputs, order, soft, sums, cells, self._threads)
        totals = self._device.to_host(sums.sum(axis=0))[:, :, : frame.carriers]
        totals[:, 0] *= np.float32(unit**2)
        data = self._device.to_host(cells)[: frame.carriers][frame.is_data[phase]]
        return soft, data * np.float32(unit), np.roll(totals, phase, axis=0)

    def misfit(
        self,
        spectra: Any,
        rows: np.ndarray,
        phase: int,
        channel: Channel,
        trust: np.ndarray,
        parameters: Parameters,
    ) -> Any:
        """What is left of `spectra` without the cells most likely sent, times each one's `trust`.

        The spectra are those of the channel's `rows`, and `phase` is that of its first row.
        """
        xp, frame = self._device.xp, frame_of(parameters.mode)
        plan, errors = _plan(parameters, channel, phase), xp.empty_like(spectra)
        weights = np.zeros(frame.padded, np.float32)
        weights[: frame.carriers] = trust
        known = self._known(frame.mode, parameters._lattice()[2])
        tables = xp.asarray(channel.filter), known, xp.asarray(weights)
        arguments = xp.asarray(rows, np.int32), spectra, channel.grid, *tables, errors
        if self._device.is_gpu:
            launch(_SOURCE, "misfit", frame.carriers, plan, *arguments, rows=len(rows))
        else:
            _widelane.dvbt.misfit(plan.tobytes(), *arguments)
        return errors


def _plan(parameters: Parameters, channel: Channel, phase: int) -> Any:
    frame, (rows, _, width) = frame_of(parameters.mode), channel.grid.shape
    sizes = rows, frame.carriers, frame.padded, width
    return np.array((*sizes, phase, *parameters._lattice()), _PLAN)[()]


def _make_known(device: Device, mode: str, unit: float) -> Any:
    frame = frame_of(mode)
    known = np.zeros((4, frame.padded), np.float32)
    known[:, : frame.carriers] = frame.is_pilot * frame.pilot_values / unit
    known[:, frame.tps] = _widelane.dvbt.TPS_MARK
    return device.xp.asarray(known)


def _make_order(device: Device, mode: str, bits: int, hierarchical: bool) -> Any:
    return device.xp.asarray(frame_of(mode).bit_order(bits, hierarchical))


def _middle(values: np.ndarray) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def judge(frame: Frame, sums: np.ndarray, phase: int, rows: int, *, data_known: bool) -> Quality:
    """From [pilot phase, (error, channel power), carrier], summed over `rows` symbols.

    Pilots show noise truly but only near themselves; data shows a narrow interferer anywhere.
    """
    response = sums[:, 1].sum(axis=0)
    power = float(response.mean()) / rows
    errors, counts = (
        sums[:, 0] / power,
        np.bincount((phase + np.arange(rows)) % 4).astype(np.float32),
    )
    carriers = np.arange(0, frame.carriers, 3)
    phases = np.arange(len(carriers)) % 4
    pilots = np.pad(errors[phases, carriers] / counts[phases], _SMOOTHED_PILOTS // 2, "reflect")
    nearby = np.convolve(pilots, np.full(_SMOOTHED_PILOTS, 1 / _SMOOTHED_PILOTS), "valid")
    typical, own = _middle(nearby), errors.sum(axis=0) / rows
    # The divisors keep the estimates' own scatter from weighing the bits.
    noise = np.maximum(nearby.repeat(3)[1:-1] / 1.3, max(typical, _LEAST_NOISE))
    return Quality(
        noise=np.maximum(noise, own / 2) if data_known else noise,
        response=response / (power * rows),
        data_error=float((errors * frame.is_data).sum()) / (rows * frame.cells),
    )
