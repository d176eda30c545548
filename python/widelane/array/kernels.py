"""Covariance and beamforming of raw samples, on either back end."""

import math
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device, choose_device
from widelane.device.kernels import kernel
from widelane.dsp.rows import Rows

_SOURCE = "array/beams.cu"
_WARP_THREADS = 32
# On the GPU, each entry of a covariance is summed in slices by one warp each, and the host adds up
# the slices.
_SAMPLES_PER_SLICE = 1024
_MOST_SLICES = 256
_BEAMFORM_THREADS = 256  # in a block


def array_device(device: str) -> Device:
    """The back end for a `device` setting.

    "auto" is the CPU, where both kernels take less time than their samples take to cross the bus.
    """
    return choose_device(device, gpu_is_faster=False)


def _upload(device: Device, rows: Rows) -> tuple[Any, np.int32, np.int64]:
    """Copy samples to the GPU, and return the arguments that both kernels begin with."""
    samples = device.xp.empty((len(rows), *rows[0].shape), rows[0].dtype)
    for target, row in zip(samples, rows):
        target.set(row)
    is_sc16 = rows[0].ndim == 2
    return samples, np.int32(is_sc16), np.int64(len(rows[0]))


def sum_covariance(device: Device, rows: Rows) -> np.ndarray:
    """The sum of x xᴴ over the samples, with `sc16` scaled to a full scale of one."""
    if not device.is_gpu:
        return _widelane.array.covariance(rows)
    slices = min(len(rows[0]) // _SAMPLES_PER_SLICE + 1, _MOST_SLICES)
    grid = (slices, len(rows), len(rows))
    sums = device.xp.empty(grid, np.complex128)
    kernel(_SOURCE, "covariance")(grid, (_WARP_THREADS,), (*_upload(device, rows), sums))
    return sums.get().sum(axis=0)


def beamform(device: Device, rows: Rows, weights: np.ndarray, beams: Rows) -> None:
    """Fill `beams`, so that beams[b][n] = weights[b]ᴴ x[n]."""
    weights = np.ascontiguousarray(weights, np.complex64)
    count = len(rows[0])
    if not device.is_gpu:
        _widelane.array.beamform(rows, weights, beams)
    elif count:
        out = device.xp.empty((len(beams), count), np.complex64)
        arguments = (*_upload(device, rows), np.int32(len(rows)), device.xp.asarray(weights), out)
        grid = (math.ceil(count / _BEAMFORM_THREADS), len(beams))
        kernel(_SOURCE, "beamform")(grid, (_BEAMFORM_THREADS,), arguments)
        for beam, result in zip(beams, out):
            result.get(out=beam)
