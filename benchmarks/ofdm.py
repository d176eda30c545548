"""The OFDM transform, beside fft_vcc and cupy.fft."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import fft as gr_fft  # type: ignore[attr-defined]
from gnuradio import widelane

from measure import Row, bus_s, devices, flow, median_s, require
from widelane.device import gpu_problem
from widelane.device.transfer import page_locked
from widelane.ofdm import OfdmTransform

HOST_TO_HOST_US = {2048: 0.6, 8192: 2.4}
SAMPLES = 1 << 26
OFFSET = 0.37


def _check(values: np.ndarray, truth: np.ndarray, what: str) -> None:
    require(np.linalg.norm(values.ravel() - truth.ravel()) < 1e-5 * np.linalg.norm(truth), what)


def fft(folder: Path) -> Iterator[Row]:
    noise = np.random.default_rng(0).standard_normal(2 << 20, np.float32).view(np.complex64)
    noise.tofile(path := folder / "noise")
    for size in HOST_TO_HOST_US:
        yield from _flowgraphs(size, noise.reshape(-1, size), path)
        if not gpu_problem():
            yield from _host_to_host(size, noise)
            yield from _on_the_device(size, noise)


def _with_large_buffers(*arguments: Any) -> Any:
    block = gr_fft.fft_vcc(*arguments)
    block.set_output_multiple((1 << 19) // arguments[0])
    return block


def _flowgraphs(size: int, symbols: np.ndarray, path: Path) -> Iterator[Row]:
    """Forward and shifted, with no window, from a null source, by the wall clock."""
    truth = np.fft.fftshift(np.fft.fft(symbols), axes=1)
    blocks = {"fft_vcc": gr_fft.fft_vcc, "fft_vcc, given large buffers": _with_large_buffers}
    for device in devices():
        blocks[device] = partial(widelane.ofdm_fft, device=device)
    times = {}
    for name, block in blocks.items():
        run = flow(partial(block, size, True, [], True, 1), path, timed_on_zeros=True)
        _check(np.frombuffer(run.output, np.complex64), truth, name)
        times[name] = run.wall_s
        yield Row(f"{size}: flowgraph, {name}", 1e6 * run.wall_s, "us")
        if target := {"cpu": 1, "cuda": 2}.get(name):
            ratio = times["fft_vcc"] / run.wall_s
            yield Row("  fft_vcc's time over this", ratio, "x", at_least=target)


def _host_to_host(size: int, noise: np.ndarray) -> Iterator[Row]:
    symbols, out = (page_locked((SAMPLES // size, size), np.complex64) for _ in range(2))
    symbols.reshape(-1, len(noise))[:] = noise
    engine = OfdmTransform(size, device="cuda")
    seconds = median_s(lambda: engine.process(symbols, out))
    _check(out[-9:], np.fft.fft(symbols[-9:]), "the GPU")
    microseconds = 1e6 * seconds / len(symbols)
    yield Row(
        f"{size}: GPU, page-locked host to host", microseconds, "us", at_most=HOST_TO_HOST_US[size]
    )
    yield Row("  the copies alone", 1e6 * bus_s(symbols, out) / len(symbols), "us")


def _on_the_device(size: int, noise: np.ndarray) -> Iterator[Row]:
    """DVB-T's steps (a guard of 1/8, derotation, shift, carriers), and then the FFT alone."""
    import cupy

    guard, rows, half = size // 8, SAMPLES // size, 852 * size // 2048
    symbols = cupy.resize(cupy.asarray(noise), (rows, guard + size))
    plain = symbols[:, :size].copy()
    carriers = np.arange(-half, half + 1)
    bins = cupy.asarray(carriers % size)
    # The peer gets its phasors ready made, and multiplies by both in one kernel.
    ramp, turns = (
        cupy.exp(-2j * np.pi * OFFSET / size * samples).astype(np.complex64)
        for samples in (
            cupy.arange(guard, guard + size),
            cupy.arange(rows)[:, None] * (guard + size),
        )
    )
    derotate = cupy.ElementwiseKernel("T x, T a, T b", "T y", "y = x * (a * b)", "derotate")
    fused = OfdmTransform(size, guard=guard, offset=OFFSET, carriers=carriers, device="cuda")
    bare = OfdmTransform(size, device="cuda")
    cases = {
        "all steps": (
            lambda: fused.process(symbols),
            lambda: cupy.fft.fft(derotate(symbols[:, guard:], ramp, turns)).take(bins, axis=1),
        ),
        "FFT alone": (lambda: bare.process(plain), lambda: cupy.fft.fft(plain)),
    }

    def ten_times(work: Any) -> None:
        for _ in range(10):
            work()
        cupy.cuda.Device().synchronize()

    for name, works in cases.items():
        _check(works[0]()[-99:].get(), works[1]()[-99:].get(), name)
        ours, theirs = (1e8 * median_s(partial(ten_times, work)) / rows for work in works)
        yield Row(f"{size}: on the device, {name}, cupy.fft", theirs, "ns")
        yield Row(f"{size}: on the device, {name}", ours, "ns")
        yield Row(
            "  cupy.fft's time over this",
            theirs / ours,
            "x",
            at_least=1.8 if name == "all steps" else None,
        )
