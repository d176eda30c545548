"""Covariance and beamforming of raw samples, on either back end."""

from typing import Any

import numpy as np

import _widelane
from widelane.device import Device, choose_device
from widelane.device.kernels import kernel
from widelane.dsp.rows import Rows

_SOURCE = "array/beams.cu"


def array_device(device: str) -> Device:
    # Both kernels take less time on the CPU than their samples take to cross the bus.
    return choose_device(device, gpu_is_faster=False)


def _upload(device: Device, rows: Rows) -> tuple[Any, np.int32, np.int64]:
    samples = device.xp.empty((len(rows), *rows[0].shape), rows[0].dtype)
    for target, row in zip(samples, rows):
        target.set(row)
    return samples, np.int32(rows[0].ndim == 2), np.int64(len(rows[0]))


def sum_covariance(device: Device, rows: Rows) -> np.ndarray:
    """The sum of x xᴴ over the samples, with `sc16` scaled to a full scale of one."""
    if not device.is_gpu:
        return _widelane.array.covariance(rows)
    shape = (min(len(rows[0]) // 1024 + 1, 256), len(rows), len(rows))
    sums = device.xp.empty(shape, np.complex128)
    kernel(_SOURCE, "covariance")(shape, (32,), (*_upload(device, rows), sums))
    return sums.get().sum(axis=0)


def beamform(device: Device, rows: Rows, weights: np.ndarray, beams: Rows) -> None:
    """beams[b][n] = weights[b]ᴴ x[n]"""
    weights = np.ascontiguousarray(weights, np.complex64)
    count = len(rows[0])
    if not device.is_gpu:
        _widelane.array.beamform(rows, weights, beams)
    elif count:
        out = device.xp.empty((len(beams), count), np.complex64)
        arguments = (*_upload(device, rows), np.int32(len(rows)), device.xp.asarray(weights), out)
        kernel(_SOURCE, "beamform")((-(-count // 256), len(beams)), (256,), arguments)
        for beam, result in zip(beams, out):
            result.get(out=beam)
