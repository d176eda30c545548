"""Finds bursts of impulsive noise in FFT windows, and blanks them.

Left alone, a burst would spread over all the cells of its symbol. A kernel screens every window
in blocks of a few samples, and only the few that it marks are looked at closely here.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import launch

BLOCK_SAMPLES: int = _widelane.dvbt.BURST_BLOCK
# For a run of each of these numbers of blocks, the limit on its mean power over the window's.
# OFDM, which is Gaussian and fills 83% of the band, exceeds it about once in 10⁸ blocks.
RUN_LIMITS = {1: 5.2, 4: 2.55, 12: 1.8}
# The struct BurstTest of widelane/dvbt/bursts.h.
_BURST_TEST = np.array(
    (list(RUN_LIMITS), list(RUN_LIMITS.values())), [("blocks", "i4", 3), ("limits", "f4", 3)]
)[()]
_GPU_THREADS = 256  # for each window
# A strong burst raises its window's mean. So the mean is taken again a few times, each time
# without the blocks that are over this many times the last mean.
_QUIET_LIMIT = 3.0
_QUIET_ROUNDS = 4
_WORTH_BLANKING = 2.0  # above twice the signal's power, a block holds more noise than signal
_LARGEST_BURST = 0.4  # of a window. More than this is a change of level, and no burst.


@dataclass(frozen=True)
class Bursts:
    """The symbols of a batch that were hit by bursts.

    Attributes:
        rows: Their rows in the batch, in rising order.
        suspect: [hit row, block]: whether a burst may have touched that block.
        windows: [hit row, sample]: their FFT windows before blanking, on the device.
    """

    rows: np.ndarray
    suspect: np.ndarray
    windows: Any

    @property
    def suspect_shares(self) -> np.ndarray:
        """The share of each window that is suspect."""
        return self.suspect.mean(axis=1)


def screen(device: Device, windows: Any) -> tuple[np.ndarray, Any]:
    """The rows that may hold a burst, and the energy of every [row, block] on the device."""
    rows, blocks = len(windows), windows.shape[1] // BLOCK_SAMPLES
    energies = device.xp.empty((rows, blocks), np.float32)
    is_hit = device.xp.empty(rows, np.uint8)
    if device.is_gpu:
        arguments = _BURST_TEST, windows, np.int32(blocks), energies, is_hit
        launch("dvbt/bursts.cu", "screen", _GPU_THREADS, *arguments, rows=rows)
    else:
        _widelane.dvbt.screen(_BURST_TEST.tobytes(), windows, blocks, energies, is_hit)
    return np.flatnonzero(device.to_host(is_hit)), energies


def blank_bursts(device: Device, windows: Any, first_row: int) -> Bursts | None:
    """Zero the bursts in `windows`, whose rows are those of a batch from `first_row` on."""
    xp = device.xp
    rows, energies = screen(device, windows)
    if not len(rows):
        return None
    levels = _over_quiet_mean(device.to_host(energies[xp.asarray(rows)]))
    suspect = _suspect_blocks(levels)
    is_burst = suspect.mean(axis=1) < _LARGEST_BURST
    if not is_burst.any():
        return None
    rows, levels, suspect = rows[is_burst], levels[is_burst], suspect[is_burst]
    bursts = Bursts(first_row + rows, suspect, windows[xp.asarray(rows)])
    hit, block = np.nonzero(suspect & (levels > _WORTH_BLANKING))
    blocks = windows.reshape(len(windows), -1, BLOCK_SAMPLES)
    blocks[xp.asarray(rows[hit]), xp.asarray(block)] = 0
    return bursts


def _over_quiet_mean(energies: np.ndarray) -> np.ndarray:
    """Each block's energy over the mean of its row's blocks that hold no burst."""
    mean = energies.mean(axis=1, keepdims=True)
    for _ in range(_QUIET_ROUNDS):
        is_quiet = energies <= _QUIET_LIMIT * mean
        mean = np.where(is_quiet, energies, 0).sum(axis=1, keepdims=True)
        mean /= np.count_nonzero(is_quiet, axis=1, keepdims=True)
    floor = 1e-12 * energies.max(axis=1, keepdims=True)  # for a burst in silence
    return energies / np.maximum(mean, floor)


def _suspect_blocks(levels: np.ndarray) -> np.ndarray:
    """The runs that are over their limits, and a block either side for the filters' ringing."""
    suspect = np.zeros(levels.shape, bool)
    for length, limit in RUN_LIMITS.items():
        # A burst that a shorter run has found must not raise the longer runs around it.
        running = np.cumsum(np.where(suspect, 1, levels), axis=1, dtype=float)
        run_sums = running[:, length - 1 :].copy()
        run_sums[:, 1:] -= running[:, :-length]
        row, first = np.nonzero(run_sums > limit * length)
        blocks = first[:, None] + np.arange(-1, length + 1)
        suspect[row[:, None], blocks.clip(0, levels.shape[1] - 1)] = True
    return suspect
