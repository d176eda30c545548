"""Finds bursts of impulsive noise in FFT windows, and blanks them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import launch

BLOCK: int = _widelane.dvbt.BURST_BLOCK  # samples
# For runs of these many blocks, the mean power that OFDM, which is Gaussian and fills 83% of the
# band, exceeds about once in 10⁸ blocks.
RUN_LIMITS = {1: 5.2, 4: 2.55, 12: 1.8}
_TEST = np.array(
    (list(RUN_LIMITS), list(RUN_LIMITS.values())), [("blocks", "i4", 3), ("limits", "f4", 3)]
)[()]
_GPU_THREADS = 256  # one block of them
_QUIET_LIMIT = 3.0  # blocks over this many times the mean are left out of the next mean
_WORTH_BLANKING = 2.0  # above twice its power, a block holds more noise than signal
_LARGEST_SHARE = 0.4  # of a window. More than this is a change of level, and no burst.


@dataclass(frozen=True)
class Bursts:
    """The `rows` that were hit, their `suspect` blocks, and their `windows` before blanking.

    Only `windows` is on the device.
    """

    rows: np.ndarray
    suspect: np.ndarray
    windows: Any


def screen(device: Device, windows: Any) -> tuple[np.ndarray, Any]:
    """The rows that may hold a burst, and the energy of every [row, block]."""
    xp, blocks = device.xp, windows.shape[1] // BLOCK
    energies, hit = xp.empty((len(windows), blocks), np.float32), xp.empty(len(windows), np.uint8)
    if device.is_gpu:
        arguments = _TEST, windows, np.int32(blocks), energies, hit
        launch("dvbt/bursts.cu", "screen", _GPU_THREADS, *arguments, rows=len(windows))
    else:
        _widelane.dvbt.screen(_TEST.tobytes(), windows, blocks, energies, hit)
    return np.flatnonzero(device.to_host(hit)), energies


def blank_bursts(device: Device, windows: Any, first_row: int) -> Bursts | None:
    """Zeroes the bursts in `windows`, whose rows are numbered from `first_row`."""
    xp, (rows, energies) = device.xp, screen(device, windows)
    if not len(rows):
        return None
    levels = _over_quiet(device.to_host(energies[xp.asarray(rows)]))
    suspect = _suspect_blocks(levels)
    is_burst = suspect.mean(axis=1) < _LARGEST_SHARE
    if not is_burst.any():
        return None
    rows, levels, suspect = rows[is_burst], levels[is_burst], suspect[is_burst]
    bursts = Bursts(first_row + rows, suspect, windows[xp.asarray(rows)])
    row, block = np.nonzero(suspect & (levels > _WORTH_BLANKING))
    windows.reshape(len(windows), -1, BLOCK)[xp.asarray(rows[row]), xp.asarray(block)] = 0
    return bursts


def _over_quiet(energies: np.ndarray) -> np.ndarray:
    """Each block's energy over the mean of its row's blocks that hold no burst."""
    mean = energies.mean(axis=1, keepdims=True)
    for _ in range(4):
        quiet = energies <= _QUIET_LIMIT * mean
        mean = np.where(quiet, energies, 0).sum(axis=1, keepdims=True)
        mean /= np.count_nonzero(quiet, axis=1, keepdims=True)
    return energies / np.maximum(mean, 1e-12 * energies.max(axis=1, keepdims=True))


def _suspect_blocks(levels: np.ndarray) -> np.ndarray:
    """The runs that are over their limits, and a block either side for the filters' ringing."""
    suspect = np.zeros(levels.shape, bool)
    for length, limit in RUN_LIMITS.items():
        # A burst that a shorter run has found must not raise the longer runs around it.
        running = np.cumsum(np.where(suspect, 1, levels), axis=1, dtype=float)
        sums = running[:, length - 1 :].copy()
        sums[:, 1:] -= running[:, :-length]
        row, first = np.nonzero(sums > limit * length)
        blocks = first[:, None] + np.arange(-1, length + 1)
        suspect[row[:, None], blocks.clip(0, levels.shape[1] - 1)] = True
    return suspect
