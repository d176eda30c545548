"""Range migration beside the same algorithm in NumPy and SciPy, and in CuPy."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import migration_peer
from measure import Row, measured, median_s, require
from widelane.device import gpu_problem
from widelane.device.transfer import page_locked
from widelane.radar import NearFieldSimulator, RangeMigration, ScanImager
from widelane.radar.mmwave.files import write_scan

_DEPTHS_M = 0.2, 0.4, 0.2 / 256
_TARGETS = (0, 0, 0.21), (0.03, -0.02, 0.39)
_STEPS_M, _BAND_HZ = (1.5e-3, 1.5e-3), np.linspace(75e9, 110e9, 201)
_SIDES = 128, 192, 256, 320
# By default each scan is surveyed for these. The peers are told them, and survey nothing.
_STATED: dict[str, Any] = {"padding": 1, "background": "none", "serpentine": "none"}


def scan_of(side: int) -> np.ndarray:
    return NearFieldSimulator(targets=_TARGETS, points=(side, side), noise=0.1, device="cpu").scan()


def _engine(side: int, device: str, **settings: Any) -> RangeMigration:
    geometry: dict[str, Any] = {"step_m": _STEPS_M, "frequencies_hz": _BAND_HZ, "distance_m": 0.3}
    settings |= geometry
    return RangeMigration(points=(side, side), depths_m=_DEPTHS_M, device=device, **settings)


def _peer_arguments(engine: RangeMigration) -> tuple[Any, ...]:
    return _STEPS_M, _BAND_HZ, 0.3, engine.axes["z"], engine.padded


def _check(volume: Any, expected: Any) -> None:
    require(float(abs(volume - expected).max() / abs(expected).max()) < 1e-4, "range migration")


def form_command(folder: Path, scan: np.ndarray) -> list[str]:
    """Write a scan into `folder`, and return the arguments that image it there."""
    with (folder / "scan.npz").open("wb") as file:
        write_scan(file, scan, step_m=_STEPS_M, frequencies_hz=_BAND_HZ, distance_m=0.3)
    return ["mmwave", "form", "scan.npz", "-o", "out.npz", "--depths={}:{}:{}".format(*_DEPTHS_M)]


def check_volume_file(folder: Path) -> None:
    """That of form_command() must hold what the engine makes of the 161 x 161 scan."""
    engine = _engine(161, "cpu")
    expected = np.empty(engine.shape, np.complex64)
    engine.form_into(scan_of(161), expected)
    _check(np.load(folder / "out.npz")["volume"], expected)


def _projection_rows(device: str, side: int, depths: int) -> Iterator[Row]:
    """A hand-held scan, with as many voxels across as it has sweeps."""
    positions_m = np.random.default_rng(0).uniform(-0.06, 0.06, (side, side, 3)) * (1, 1, 0.02)
    scan = scan_of(side)
    for name, medium in (
        ("in air", {}),
        ("through a surface", {"permittivity": 2, "surface_m": 0.1}),
    ):
        settings: dict[str, Any] = {"step_m": 0.12 / side, "frequencies_hz": _BAND_HZ, **medium}
        depths_m = 0.2, 0.4, 0.2 / depths
        imager = ScanImager(
            positions_m=positions_m,
            distance_m=0.3,
            depths_m=depths_m,
            conjugate=False,
            device=device,
            **settings,
        )
        work = side**2 * imager.form(scan).values.size
        seconds = median_s(partial(imager.form, scan), runs=3)
        yield Row(f"back-projection {name}", work / seconds / 1e9, "G voxel-sweeps/s")


def cpu(folder: Path) -> Iterator[Row]:
    scan, engine = scan_of(161), _engine(161, "cpu")
    volume = np.empty(engine.shape, np.complex64)
    ours_s = median_s(partial(engine.form_into, scan, volume))
    yield Row("161 x 161 x 201 to 256 depths, one core", ours_s * 1e3, "ms")
    stated_s = median_s(partial(_engine(161, "cpu", **_STATED).form_into, scan, volume.copy()))
    yield Row("  with nothing left to survey", stated_s * 1e3, "ms")
    peers: dict[str, Any] = {
        "batched NumPy and SciPy": lambda s: migration_peer.batched(s, *_peer_arguments(engine)),
        "NumPy with tables made beforehand": migration_peer.Planned(np, *_peer_arguments(engine)),
    }
    for (name, peer), least in zip(peers.items(), (10, None)):
        _check(volume, peer(scan))
        theirs_s = median_s(partial(peer, scan), 3)
        yield Row(f"  {name}", theirs_s * 1e3, "ms")
        yield Row("  ours over that", theirs_s / ours_s, "x", at_least=least)

    def megabytes(values: np.ndarray) -> float:
        arguments = [*form_command(folder, values), "--device=cpu"]
        return measured([sys.executable, "-m", "widelane_cli", *arguments], folder)[2]

    used = (megabytes(scan) - megabytes(scan[:2, :2])) * 1e6 / (scan.nbytes + volume.nbytes)
    yield Row("  the command's memory over input plus output", used, "x", at_most=4)
    for side in _SIDES:
        engine = _engine(side, "cpu")
        work = partial(engine.form_into, scan_of(side), np.empty(engine.shape, np.complex64))
        seconds = median_s(work, 3)
        yield Row(
            "{0} x {0} in {1} x {2}, one core".format(side, *engine.padded), seconds * 1e3, "ms"
        )
    yield from _projection_rows("cpu", side=40, depths=32)


def gpu(_: Path) -> Iterator[Row]:
    if gpu_problem():
        return
    import cupy

    for side in (161, *_SIDES):
        pool = cupy.cuda.MemoryPool()
        with cupy.cuda.using_allocator(pool.malloc):
            engine, is_main = _engine(side, "cuda"), side == 161
            scan, volume = (page_locked(s, np.complex64) for s in (engine.scan_shape, engine.shape))
            scan[:] = scan_of(side)
            copied_s = median_s(partial(engine.form_into, scan, volume), 21)
        used = pool.total_bytes() / (scan.nbytes + volume.nbytes)
        resident = cupy.asarray(scan), cupy.empty(engine.shape, np.complex64)
        resident_s = median_s(partial(engine.form_into, *resident), 21)
        peer = migration_peer.Planned(cupy, *_peer_arguments(engine))
        _check(resident[1], peer(resident[0]))
        _check(volume, resident[1].get())
        peer_s = median_s(partial(_waited, peer, resident[0]), 21)
        stated_s = median_s(partial(_engine(side, "cuda", **_STATED).form_into, *resident), 21)
        name = "{0} x {0} in {1} x {2}, GPU".format(side, *engine.padded)
        yield Row(f"{name}: resident", resident_s * 1e3, "ms", at_most=2.5 if is_main else None)
        yield Row(f"{name}: resident, with nothing left to survey", stated_s * 1e3, "ms")
        yield Row(f"{name}: page-locked", copied_s * 1e3, "ms", at_most=5 if is_main else None)
        least = 2 if is_main else None
        over = peer_s / resident_s
        yield Row(f"{name}: over CuPy, which surveys nothing", over, "x", at_least=least)
        yield Row(f"{name}: over CuPy, for the same work", peer_s / stated_s, "x", at_least=least)
        yield Row(f"{name}: memory over input plus output", used, "x", at_most=4)
    yield from _projection_rows("cuda", side=128, depths=128)


def _waited(peer: migration_peer.Planned, scan: Any) -> None:
    peer(scan).device.synchronize()
