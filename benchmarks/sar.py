"""Back-projection beside torchbp, where that can be imported, and the autofocus criterion."""

import ctypes
import os
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import _widelane
from measure import Row, median_s, require
from widelane.device import gpu_problem
from widelane.radar import (
    Compressed,
    Grid,
    PhaseHistory,
    RangeCompressor,
    SarImager,
    SarSimulator,
    SteppedFrequency,
)
from widelane.radar.sar.autofocus import drift
from widelane.radar.sar.simulator import straight_path


def _ser_db(values: Any, reference: Any) -> float:
    return 10 * np.log10(float((abs(reference) ** 2).sum() / (abs(values - reference) ** 2).sum()))


def six_targets(scale: int) -> PhaseHistory:
    """The six-target scene, `scale` times finer, in clutter that fills the band."""
    waveform = Compressed(300e6 * scale, 120e6 * scale, 1 / scale, 1500.0)
    path = straight_path((0, -383.625, 1000), (0, 0.75 / scale, 0), 1024 * scale)
    bins = 1001 if scale == 1 else 1024 * scale
    samples = SarSimulator(positions_m=path, waveform=waveform, samples=bins, device="cpu")[:]
    spectra = np.random.default_rng(0).normal(size=(len(path), 2 * bins)).view(complex)
    spectra *= np.abs(np.fft.fftfreq(bins, 1)) < 0.4
    samples += np.fft.ifft(spectra, norm="ortho")
    grid = Grid((1140, 1140 + bins / scale, 1 / scale), (-384, 384, 0.75 / scale))
    return PhaseHistory(samples, path, waveform, grid=grid)


def _spotlight(side: int) -> PhaseHistory:
    """X band from 10 km on an arc, with pixels as large as a resolution cell."""
    angles = (np.arange(side) / side - 0.5) * 0.0722
    path = 1e4 * np.c_[0.866 * np.cos(angles), 0.866 * np.sin(angles), np.full(side, 0.5)]
    samples = np.random.default_rng(0).normal(size=(side, 2 * side)).astype("f").view("F")
    span = -side / 8, side / 8, 0.25
    waveform = SteppedFrequency.centred(9.3e9, 600e6 / side)
    return PhaseHistory(samples, path, waveform, reference_m=1e4, grid=Grid(span, span))


def _ours(
    history: PhaseHistory, device: str, method: str, threads: int = 1
) -> tuple[Callable[[], None], Any]:
    """From pulses to image, both on the device, with range upsampling and planning."""
    imager = SarImager(history.grid, method=method, device=device, threads=threads)
    xp = imager.device.xp
    arrays = xp.asarray(history.samples), history.positions_m, history.waveform
    resident = PhaseHistory(*arrays, reference_m=history.reference_m)
    assert history.grid
    image = xp.empty(history.grid.shape, np.complex64)

    def work() -> None:
        image.fill(0)
        imager.add(resident, image)
        if device == "cuda":
            xp.cuda.Device().synchronize()

    return work, image


def _torchbp(history: PhaseHistory, device: str, exact: np.ndarray) -> tuple[float, float, float]:
    """Seconds for GBP and for FFBP, and FFBP's SER. It is given profiles already upsampled, and
    the fastest of several FFBP settings that reaches 35 dB, or else the most accurate."""
    import torch
    import torchbp

    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "ffbp")
    assert history.grid
    (x0, x1, _), (y0, y1, _) = history.grid.spans
    rows, columns = history.grid.shape
    grid = {"x": (x0, x1), "y": (y0, y1), "nx": columns, "ny": rows}
    compressor = RangeCompressor(history.waveform, history.length, oversampling=8, device=device)
    data = torch.from_numpy(compressor.compress(history.samples).copy()).to(device)
    positions = torch.from_numpy(history.positions_m.astype("f")).to(device)
    profile, origin = compressor.profile, torch.tensor([0, 0, 1000.0], device=device)
    radar = profile.carrier_hz, profile.step_m, positions

    def timed(form: Callable[[], Any]) -> tuple[float, float]:
        ser_db = _ser_db(form()[0].T.cpu().numpy(), exact)
        return median_s(lambda: form().ravel()[0].item(), 3 if device == "cuda" else 1), ser_db

    def fast(fineness: float, divisions: int, stages: int) -> Any:
        sizes = {"nr": int(columns * fineness), "ntheta": int(1.3 * rows * fineness)}
        polar = {"r": (x0 - 10, x1 + 45), "theta": (-0.33, 0.33), **sizes}
        options = {"d0": -profile.nearest_m, "alias_fmod": 0.0, "guard_max_ratio": 1}
        image = torchbp.ops.ffbp(data, polar, *radar, stages, divisions, dealias=True, **options)
        return torchbp.ops.polar_to_cart(
            image, origin, polar, grid, radar[0], method=("lanczos", 6)
        )

    gbp_s, gbp_db = timed(
        lambda: torchbp.ops.backprojection_cart_2d(data, grid, *radar, d0=-profile.nearest_m)
    )
    require(gbp_db > 30, f"our GBP or torchbp's, which agree to {gbp_db:.0f} dB")
    trees = (4, 2), (4, 3), (2, 8)
    tried = [timed(partial(fast, fineness, *tree)) for fineness in (1.15, 1.3) for tree in trees]
    good = [one for one in tried if one[1] >= 35]
    return gbp_s, *(min(good) if good else max(tried, key=lambda one: one[1]))


def _joules(work: Callable[[], None]) -> float:
    """By the board's own energy counter, over three seconds of images."""
    nvml, handle = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
    require(not nvml.nvmlInit_v2(), "NVML")
    require(not nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(handle)), "NVML")

    def used() -> float:
        millijoules = ctypes.c_uint64()
        require(
            not nvml.nvmlDeviceGetTotalEnergyConsumption(handle, ctypes.byref(millijoules)), "NVML"
        )
        return millijoules.value / 1e3

    before, began_s, images = used(), time.perf_counter(), 0
    while time.perf_counter() - began_s < 3:
        work()
        images += 1
    return (used() - before) / images


def _compare(name: str, history: PhaseHistory, device: str, has_peer: bool) -> Iterator[Row]:
    on_gpu = device == "cuda"
    (gbp, exact), (ffbp, fast) = (_ours(history, device, method) for method in ("gbp", "ffbp"))
    gbp_s, ffbp_s = median_s(gbp, 3), median_s(ffbp)
    work = history.pulses * exact.size / 1e9
    yield Row(f"{name}: GBP", work / gbp_s, "G/s", at_least=850 if on_gpu else None)
    yield Row(f"{name}: FFBP", ffbp_s * 1e3, "ms", at_most=8 if on_gpu else None)
    yield Row(f"{name}: FFBP against GBP", _ser_db(fast, exact), "dB", at_least=40)
    if on_gpu:
        yield Row(f"{name}: GBP, energy", _joules(gbp), "J")
        yield Row(f"{name}: FFBP, energy", _joules(ffbp), "J")
    if has_peer:
        theirs = _torchbp(history, device, exact.get() if on_gpu else exact)
        yield Row(f"{name}: torchbp's GBP", work / theirs[0], "G/s")
        yield Row(f"{name}: torchbp's FFBP, at {theirs[2]:.0f} dB", theirs[1] * 1e3, "ms")
        for method, ratio, least in (
            ("GBP", theirs[0] / gbp_s, 1.5),
            ("FFBP", theirs[1] / ffbp_s, 3),
        ):
            yield Row(f"{name}: {method} over torchbp's", ratio, "x", None if on_gpu else least)


def cpu(_: Path) -> Iterator[Row]:
    history = six_targets(1)
    yield from _compare("1024 x 1001, one core", history, "cpu", bool(find_spec("torchbp")))
    cores = len(os.sched_getaffinity(0))
    for method in ("gbp", "ffbp"):
        one_s, all_s = (median_s(_ours(history, "cpu", method, n)[0], 3) for n in (1, cores))
        yield Row(f"{method.upper()} on {cores} threads over one", one_s / all_s, "x")
    shape = 2, 16, drift.PATCH_BEAMS, drift.PATCH_RANGES
    minus, plus = np.random.default_rng(0).normal(size=(*shape, 2)).astype("f").view("F")[..., 0]
    shifts = np.random.default_rng(0).uniform(-8, 8, (200, 2))
    seconds = median_s(lambda: _widelane.radar.criteria(minus, plus, drift.PATCH_BORDER, shifts))
    pixels = len(shifts) * shape[1] * np.prod(np.array(shape[2:]) - 2 * drift.PATCH_BORDER)
    yield Row("Autofocus criterion, one core", float(pixels / seconds / 1e6), "Mpixel/s")


def gpu(_: Path) -> Iterator[Row]:
    if not gpu_problem():
        yield from _compare("4096 x 4096, GPU", six_targets(4), "cuda", bool(find_spec("torchbp")))
        yield from _compare("X-band spotlight, GPU", _spotlight(4096), "cuda", False)
