"""Equalises the cells, weighs their bits by each carrier's noise, and de-interleaves them."""

import math
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import launch
from widelane.device.workspace import Workspace
from widelane.dvbt.standard.frame import PILOT_PHASES, frame_of
from widelane.dvbt.standard.parameters import Parameters
from widelane.dvbt.symbols.channel import Channel

_SOURCE = "dvbt/cells.cu"
# The struct Demapping of widelane/dvbt/cells.h.
_DEMAPPING = np.dtype(
    [(name, "i4") for name in ("rows", "carriers", "padded", "grid_width", "phase")]
    + [("hierarchical", "i4"), ("levels", "i4")]
    + [("alpha", "f4"), ("unit", "f4")]
)
# A soft bit is its log-likelihood ratio times this, so that int8 holds ratios up to ±21.
_STEPS_PER_NEPER = 6
# In a clean signal that scale would clip every bit. So it is lowered until a bit that lies one unit
# from its decision boundary has this value, which leaves room for stronger carriers.
_LARGEST_TYPICAL_BIT = 48


class Demapped(NamedTuple):
    """What the demapper makes of a batch of symbols.

    Attributes:
        soft_bits: int8 [row, coded bit], on the device. It is valid until the next batch.
        first_cells: The first row's equalised data cells.
        error_sums: [pilot phase, carrier]: the squared distance of the cells, before equalising,
            from their pilots or nearest constellation points, summed over the rows of that phase.
        power_sums: [pilot phase, carrier]: the channel's power, summed likewise.
    """

    soft_bits: Any
    first_cells: np.ndarray
    error_sums: np.ndarray
    power_sums: np.ndarray


class Demapper:
    """Runs the kernels that compare cells with the constellation, and keeps their tables."""

    def __init__(self, device: Device, threads: int) -> None:
        self._device, self._threads = device, threads
        self._workspace = Workspace(device)
        self._known_cells = cache(partial(_make_known_cells, device))
        self._bit_order = cache(partial(_make_bit_order, device))

    def demap(
        self,
        spectra: Any,
        *,
        pilot_phase: int,
        channel: Channel,
        noise: np.ndarray | None,
        parameters: Parameters,
    ) -> Demapped:
        """Turn symbols into soft bits.

        Args:
            spectra: [row, carrier], on the device.
            pilot_phase: That of the first row.
            channel: Its estimate for the same rows.
            noise: That on each carrier over the channel's power, or None if it is not yet known.
            parameters: They give the constellation.
        """
        device, xp = self._device, self._device.xp
        frame, rows, unit = frame_of(parameters.mode), len(spectra), parameters.lattice.unit
        plan = _plan(parameters, channel, pilot_phase)
        inputs = (
            spectra,
            channel.grid,
            xp.asarray(channel.filter),
            self._known_cells(frame.mode, unit),
            xp.asarray(_soft_bit_gains(parameters, channel, noise)),
        )
        soft = self._workspace.empty("soft", (rows, parameters.symbol_bits), np.int8)
        # Each group of rows is four jobs, one for each pilot phase, and each job gives two sums.
        groups = math.ceil(rows / _widelane.dvbt.JOB_ROWS)
        sums = self._workspace.empty("sums", (groups, PILOT_PHASES, 2, frame.padded), np.float32)
        cells = xp.empty(frame.padded, np.complex64)
        if device.is_gpu:
            order = self._bit_order(frame.mode, parameters.cell_bits, bool(parameters.hierarchy))
            interleaved = xp.empty((rows, parameters.cell_bits * frame.padded), np.int8)
            outputs = interleaved, sums, cells
            jobs = PILOT_PHASES * groups
            launch(_SOURCE, "demap", frame.padded, plan, *inputs, *outputs, rows=jobs)
            stride = np.int32(interleaved.shape[1])
            arguments = interleaved, stride, order, np.int32(pilot_phase), soft
            launch(_SOURCE, "deinterleave", soft.shape[1], *arguments, rows=rows)
        else:
            order = frame.word_carriers
            _widelane.dvbt.demap(plan.tobytes(), *inputs, order, soft, sums, cells, self._threads)

        # The kernels work in the constellation's units, and count phases from the first row's.
        totals = device.to_host(sums.sum(axis=0))[:, :, : frame.carriers]
        totals = np.roll(totals, pilot_phase, axis=0)
        first_cells = device.to_host(cells)[: frame.carriers][frame.is_data[pilot_phase]]
        return Demapped(
            soft_bits=soft,
            first_cells=first_cells * np.float32(unit),
            error_sums=totals[:, 0] * np.float32(unit**2),
            power_sums=totals[:, 1],
        )

    def residuals(
        self,
        spectra: Any,
        *,
        rows: np.ndarray,
        pilot_phase: int,
        channel: Channel,
        reliability: np.ndarray,
        parameters: Parameters,
    ) -> Any:
        """What is left of some symbols once the cells most likely sent are taken away.

        Args:
            spectra: [symbol, carrier], on the device. The result is the same shape.
            rows: The row of the channel that belongs to each symbol.
            pilot_phase: That of the channel's first row.
            channel: Its estimate for the whole batch.
            reliability: The result is weighted by this on each carrier.
            parameters: They give the constellation.
        """
        xp, frame = self._device.xp, frame_of(parameters.mode)
        plan = _plan(parameters, channel, pilot_phase)
        weights = np.zeros(frame.padded, np.float32)
        weights[: frame.carriers] = reliability
        residuals = xp.empty_like(spectra)
        arguments = (
            xp.asarray(rows, np.int32),
            spectra,
            channel.grid,
            xp.asarray(channel.filter),
            self._known_cells(frame.mode, parameters.lattice.unit),
            xp.asarray(weights),
            residuals,
        )
        if self._device.is_gpu:
            launch(_SOURCE, "residuals", frame.carriers, plan, *arguments, rows=len(rows))
        else:
            _widelane.dvbt.residuals(plan.tobytes(), *arguments)
        return residuals


def _plan(parameters: Parameters, channel: Channel, pilot_phase: int) -> Any:
    frame = frame_of(parameters.mode)
    rows, _, grid_width = channel.grid.shape
    sizes = rows, frame.carriers, frame.padded, grid_width
    return np.array(
        (*sizes, pilot_phase, bool(parameters.hierarchy), *parameters.lattice), _DEMAPPING
    )[()]


def _soft_bit_gains(
    parameters: Parameters, channel: Channel, noise: np.ndarray | None
) -> np.ndarray:
    """For each padded carrier, the factor from a distance in units to a soft bit."""
    frame = frame_of(parameters.mode)
    if noise is None:
        noise = np.ones(frame.carriers)
    # A cell one unit from a decision boundary has a log-likelihood ratio of 4 unit² over the noise.
    typical_bit = _STEPS_PER_NEPER * 4 * parameters.lattice.unit**2 / noise.min()
    typical_bit = min(typical_bit, _LARGEST_TYPICAL_BIT)
    gains = np.zeros(frame.padded, np.float32)
    gains[: frame.carriers] = typical_bit / channel.power * noise.min() / noise
    return gains


def _make_known_cells(device: Device, mode: str, unit: float) -> Any:
    """The table `known` of widelane/dvbt/cells.h."""
    frame = frame_of(mode)
    known = np.zeros((PILOT_PHASES, frame.padded), np.float32)
    known[:, : frame.carriers] = np.where(frame.is_pilot, frame.pilot_values / unit, 0)
    known[:, frame.tps] = _widelane.dvbt.TPS_MARK
    return device.xp.asarray(known)


def _make_bit_order(device: Device, mode: str, cell_bits: int, hierarchical: bool) -> Any:
    return device.xp.asarray(frame_of(mode).bit_order(cell_bits, hierarchical))
