"""The space-time filter and L5: how much jamming they stand, and how fast they run."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gps import CORES, PLACE, RATE, START, error_m
from measure import Row, devices, require
from widelane.device import gpu_problem
from widelane.device.transfer import page_locked
from widelane.gnss import JAMMER_KINDS, Fix, Jammer, Receiver, Simulator

SECONDS = 40
L5_START = datetime.fromisoformat("2026-06-01T12:00:05Z")
RECEIVERS: dict[str, dict[str, Any]] = {
    "none": {"beamformer": "none"},
    "power-inversion, 1 tap": {"beamformer": "power-inversion", "taps": 1},
    "applebaum, 1 tap": {"beamformer": "applebaum", "taps": 1},
    "mvdr, 1 tap": {"taps": 1},
    "power-inversion, 5 taps": {"beamformer": "power-inversion", "taps": 5},
    "mvdr, 5 taps": {"taps": 5},
    "default": {},
}
LEVELS_DB = range(10, 131, 5)
_STEP_S = 3  # longer than a channel coasts


def _sky(jammers: Iterable[Jammer] = (), **settings: Any) -> Simulator:
    """Four mismatched channels of 14 bits."""
    errors = {"delay_errors_s": [0, 20e-9, 5e-9, 12e-9], "phase_errors_deg": [0, 50, -120, 170]}
    settings = {"start": START, "adc_bits": 14, **errors, **settings}
    return Simulator(rate_hz=RATE, position=PLACE, jammers=list(jammers), threads=CORES, **settings)


def _pair(js_db: float, start_s: float) -> list[Jammer]:
    return [Jammer("noise", js_db, 40, 10, start_s), Jammer("noise", js_db, 200, 25, start_s)]


@cache
def _buffer() -> np.ndarray:
    return (np.empty if gpu_problem() else page_locked)((4, RATE, 2), np.int16)


def _next_second(sky: Simulator) -> np.ndarray:
    return np.concatenate(list(sky.pieces(RATE)), axis=1, out=_buffer())


def _timed(
    title: str, sky: Simulator, targets: tuple[float, float], **settings: Any
) -> Iterator[Row]:
    """A cold start on one core and on the GPU, and the fixes of the last 15 s."""
    settings["signal"] = sky.signals
    if not gpu_problem():  # compiles the kernels
        Receiver(rate_hz=RATE, elements=4, device="cuda", **settings).process(
            _sky(signal=sky.signals).read(RATE // 5)
        )
    receivers = [Receiver(rate_hz=RATE, elements=4, device=d, **settings) for d in devices()]
    spent_s, events = [0.0] * len(receivers), [list[Any]() for _ in receivers]
    for _ in range(SECONDS):
        samples = _next_second(sky)
        for index, receiver in enumerate(receivers):
            began_s = time.perf_counter()
            events[index] += receiver.process(samples)
            receiver.bank.satellites()  # waits for the GPU, which must not work off the clock
            spent_s[index] += time.perf_counter() - began_s
    for receiver, seconds, seen in zip(receivers, spent_s, events):
        target = targets[1] if receiver.device.is_gpu else targets[0]
        fixes = [e for e in seen if isinstance(e, Fix) and SECONDS - 16 < e.time_s < SECONDS]
        require(len(fixes) == 15, f"{title}, which lost its fix")
        name = f"{title}, {receiver.device}"
        yield Row(name, SECONDS / seconds, "x real time", at_least=target)
        rms_m = np.sqrt(np.mean([error_m(fix) ** 2 for fix in fixes]))
        yield Row("  3-D RMS error", rms_m, "m", at_most=3 if sky.band == "L5" else 5)
        sixth = min(sorted(o.cn0_dbhz for o in fix.observations)[-6] for fix in fixes)
        yield Row("  sixth best satellite", sixth, "dB-Hz", at_least=40)


def taps(_: Path) -> Iterator[Row]:
    """Five taps under two full-band jammers that start after the first fix, or are always on."""
    yield from _timed("5 taps, 2 x 85 dB", _sky(_pair(85, 24.0003)), (3.4, 20), taps=5)
    yield from _timed("5 taps, 2 x 70 dB from cold", _sky(_pair(70, 0)), (3.4, 20), taps=5)


def l5(_: Path) -> Iterator[Row]:
    sky = _sky(signal="l5", start=L5_START, delay_errors_s=0)
    yield from _timed("L5", sky, (3.8, 40))


def limits(_: Path) -> Iterator[Row]:
    """One jammer that rises 5 dB every 3 s after the first fix, until no fix is within 30 m.

    The converter's gain is fixed, with the noise at two steps.
    """
    for kind in JAMMER_KINDS:
        sky = _sky(noise_counts=2)
        alive = {
            name: Receiver(rate_hz=RATE, elements=4, signal="l1ca", **s)
            for name, s in RECEIVERS.items()
        }
        for _second in range(22):
            samples = _next_second(sky)
            for receiver in alive.values():
                receiver.process(samples)
        for js_db in LEVELS_DB:
            print(f"{kind} at {js_db} dB", end="\r", file=sys.stderr)
            sky.set_jammers([Jammer(kind, js_db, 40, 10)])
            for _second in range(_STEP_S):
                samples = _next_second(sky)
                last = {n: r.process(samples) for n, r in alive.items()}
            for name, events in last.items():
                if not any(isinstance(e, Fix) and error_m(e) < 30 for e in events):
                    del alive[name]
                    yield Row(f"Fix lost to {kind}: {name}", js_db, "dB J/S")
            if not alive:
                break
        for name in alive:
            yield Row(f"Fix still held under {kind}: {name}", LEVELS_DB[-1], "dB J/S")
