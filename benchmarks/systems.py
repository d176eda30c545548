"""Several systems, and two bands: how fast they run, and what they add under jamming."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from gps import CORES, PLACE, RATE, START, error_m
from measure import Row, devices, require
from widelane.device import gpu_problem
from widelane.device.transfer import page_locked
from widelane.gnss import Fix, Jammer, NavigationFile, Receiver, Simulator

ALL_OF_L1 = "l1ca,e1,b1c"
_SECONDS = 40
_SKIES, _SKY_SATELLITES, _SKY_RATE_HZ, _SKY_S = 50, 10, 4_000_000, 18
_COUNTED_FROM_S = 9  # an assisted start has had two headers to read by then


def _band(signal: str) -> Simulator:
    return Simulator(
        rate_hz=RATE, position=PLACE, start=START, signal=signal, satellites=12, threads=CORES
    )


def _timed(title: str, names: Sequence[str], targets: dict[str, float]) -> Iterator[Row]:
    """A cold start with default settings on each device that has a target."""
    settings: dict[str, Any] = {"rate_hz": RATE, "elements": 4}
    settings["l5_rate_hz"] = RATE if len(names) > 1 else None
    buffers = [(np.empty if gpu_problem() else page_locked)((4, RATE, 2), np.int16) for _ in names]

    def second_of(bands: list[Simulator]) -> None:
        for sky, buffer in zip(bands, buffers):
            np.concatenate(list(sky.pieces(RATE)), axis=1, out=buffer)

    def take(receiver: Receiver) -> tuple[float, list[Fix]]:
        began_s, events = time.perf_counter(), []
        for half in (slice(RATE // 2), slice(RATE // 2, None)):
            for band, buffer in enumerate(buffers):
                events += receiver.process(buffer[:, half], band=band)
        for each in receiver.bands:
            each.bank.satellites()  # waits for the GPU, which must not work off the clock
        return time.perf_counter() - began_s, [each for each in events if isinstance(each, Fix)]

    if not gpu_problem():  # compiles the kernels
        second_of([_band(name) for name in names])
        take(Receiver(device="cuda", **settings))
    bands = [_band(name) for name in names]
    receivers = [Receiver(device=each, **settings) for each in devices() if each in targets]
    taken: list[list[tuple[float, list[Fix]]]] = [[] for _ in receivers]
    for _ in range(_SECONDS if receivers else 0):
        second_of(bands)
        for receiver, own in zip(receivers, taken):
            own.append(take(receiver))
    for receiver, own in zip(receivers, taken):
        spent_s, fixes = [each for each, _ in own], [fix for _, some in own for fix in some]
        signals = sum(len(sky.satellites) for sky in bands)
        is_right = len(fixes[-1].observations) == signals and error_m(fixes[-1]) < 3
        require(is_right and fixes[0].time_s < 21.5, title)
        speed, target = _SECONDS / sum(spent_s), targets[receiver.device.kind]
        yield Row(f"{title}, {receiver.device}", speed, "x real time", at_least=target)
        yield Row("  its first second, with the search", spent_s[0], "s")
        yield Row("  the rest", (_SECONDS - 1) / sum(spent_s[1:]), "x real time")


def one_band(_: Path) -> Iterator[Row]:
    """Four elements at 20 Msps, with twelve satellites each of GPS, Galileo and BeiDou."""
    yield from _timed("36 satellites", [ALL_OF_L1], {"cpu": 1.5, "cuda": 40})


def two_bands(_: Path) -> Iterator[Row]:
    """The same, and L5 and E5a at 20 Msps beside it."""
    yield from _timed("60 signals on two bands", [ALL_OF_L1, "l5,e5a"], {"cuda": 20})


def jammed_sky(seed: int) -> Simulator:
    rng = np.random.default_rng(seed)
    jammers = [
        Jammer(kind, 60, rng.uniform(0, 360), rng.uniform(0, 30))
        for kind in ("noise", "chirp", "cdma")
    ]
    return Simulator(
        rate_hz=_SKY_RATE_HZ,
        position=PLACE,
        start=START,
        signal=ALL_OF_L1,
        satellites=_SKY_SATELLITES,
        jammers=jammers,
        cn0_dbhz=44,
        horizon_loss_db=6,
        pattern_ripple_db=0.5,
        coupling_db=-25,
        seed=seed,
    )


def _checked_shares(seed: int) -> list[list[float]]:
    """For GPS alone and for all systems, in one sky: the share of checked fixes, the worst one's
    error, and the last one's satellites and protection levels.
    """
    sky = jammed_sky(seed)
    orbits = [each for sent in sky.skies for each in sent.ephemerides]
    settings: dict[str, Any] = {"rate_hz": sky.rate_hz, "elements": 4, "start": START}
    settings["navigation"] = NavigationFile(orbits, sky.sky.ionosphere)
    receivers = [Receiver(signal=each, device="cpu", **settings) for each in ("l1ca", "auto")]
    events: list[list[Any]] = [[], []]
    for piece in sky.pieces(round((_SKY_S + 0.2) * sky.rate_hz)):
        for receiver, own in zip(receivers, events):
            own += receiver.process(piece)
    outcomes = []
    for own in events:
        checked = [each for each in own if isinstance(each, Fix) and each.integrity == "checked"]
        counted = sum(fix.time_s > _COUNTED_FROM_S - 0.5 for fix in checked)
        worst_m = max(map(error_m, checked), default=0.0)
        last = (
            [checked[-1].satellites, *(checked[-1].protection_m or ())] if checked else [np.nan] * 3
        )
        outcomes.append([counted / (_SKY_S - _COUNTED_FROM_S + 1), worst_m, *last])
    return outcomes


def skies(_: Path) -> Iterator[Row]:
    """Three jammers of 60 dB leave four elements no freedom to point their beams."""
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        outcomes = np.array(list(pool.map(_checked_shares, range(_SKIES))))
    for name, own in zip(("GPS alone", "All systems"), outcomes.transpose(1, 2, 0)):
        shares, worst_m, satellites, horizontal_m, vertical_m = own
        yield Row(f"{name}: time with a checked fix", 100 * shares.mean(), "%")
        yield Row("  skies with none", np.count_nonzero(shares == 0), f"of {_SKIES}")
        yield Row("  the worst such fix", worst_m.max(), "m")
        yield Row("  satellites used, median", np.nanmedian(satellites), "")
        yield Row("  horizontal protection level, median", np.nanmedian(horizontal_m), "m")
        yield Row("  vertical protection level, median", np.nanmedian(vertical_m), "m")
