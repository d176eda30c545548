"""How much motion, oscillator noise and fading the receiver stands, with its default settings."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from gps import PLACE, START
from measure import Row, require
from widelane.gnss import (
    Echo,
    Fade,
    Fix,
    Jammer,
    NavigationFile,
    Oscillator,
    Receiver,
    Simulator,
    Turn,
)

_TCXO = Oscillator(h0=2e-21, h_minus2=2e-20)
_G_MPS2 = 9.80665


def _case(
    title: str,
    from_s: int,
    end_s: int,
    *,
    within_m: float | None = None,
    within_mps: float | None = None,
    is_assisted: bool = True,
    seeds: tuple[int, ...] = (1, 2, 3),
    **settings: Any,
) -> Iterator[Row]:
    """The share of the fixes from `from_s` on that came, and their worst errors."""
    errors_m, errors_mps = [], []
    for seed in seeds:
        shared: dict[str, Any] = {"rate_hz": 2.5e6, "array": 1, "oscillator": _TCXO, "seed": seed}
        sky = Simulator(position=PLACE, start=START, **shared | settings)
        orbits = NavigationFile(sky.sky.ephemerides, sky.sky.ionosphere) if is_assisted else None
        receiver = Receiver(
            rate_hz=sky.rate_hz,
            elements=sky.elements,
            signal="l1ca",
            start=START,
            navigation=orbits,
        )
        for piece in sky.pieces(round((end_s + 0.1) * sky.rate_hz)):
            for fix in receiver.process(piece):
                if isinstance(fix, Fix) and fix.time_s > from_s - 0.5:
                    truth = sky.truth(fix.time_s)
                    errors_m.append(np.linalg.norm(truth.position.offset_enu_m(fix.position)))
                    errors_mps.append(np.linalg.norm(truth.velocity_enu_mps - fix.velocity_enu_mps))
    share = 100 * len(errors_m) / (len(seeds) * (end_s - from_s + 1))
    is_target = within_m is not None
    yield Row(f"{title}: fixes", share, "%", at_least=100 if is_target else None)
    if errors_m:
        yield Row(f"{title}: worst position", float(max(errors_m)), "m", at_most=within_m)
        yield Row(f"{title}: worst velocity", float(max(errors_mps)), "m/s", at_most=within_mps)


def motion(_: Path) -> Iterator[Row]:
    """An abrupt turn after 5 s."""
    targets: dict[str, Any] = {"within_m": 5, "within_mps": 0.3}
    for cn0_dbhz in (45, 35, 30):
        turn = Turn(500, float(np.degrees(4 * _G_MPS2 / 500)), start_s=5)
        title, limits = f"4 g at 500 m/s, {cn0_dbhz} dB-Hz", targets if cn0_dbhz == 45 else {}
        yield from _case(title, 5, 20, path=turn, cn0_dbhz=cn0_dbhz, **limits)
    jammed: dict[str, Any] = {"array": 4, "jammers": [Jammer("noise", 60, 100, 5)]}
    for rate_dps in (30, 90):
        turn = Turn(25, rate_dps, start_s=5)
        yield from _case(f"Jammed array, {rate_dps} deg/s", 5, 20, path=turn, **jammed, **targets)


def oscillators(_: Path) -> Iterator[Row]:
    for h0, cn0_dbhz in ((2e-19, 45), (2e-19, 35), (2e-19, 30), (2e-18, 45), (2e-17, 45)):
        within_m = 5 if (h0, cn0_dbhz) == (2e-19, 45) else None
        noisy: dict[str, Any] = {"oscillator": Oscillator(h0, 2e-20), "cn0_dbhz": cn0_dbhz}
        yield from _case(f"h0 = {h0:g}, {cn0_dbhz} dB-Hz", 5, 20, within_m=within_m, **noisy)
    for ppm in (-30, 30):
        yield from _case(f"{ppm} ppm", 5, 10, within_m=5, clock_drift=ppm * 1e-6)


def weak(_: Path) -> Iterator[Row]:
    """A fade from 45 dB-Hz over 16 s, and starts with no help."""
    steady = Oscillator(h0=2e-22, h_minus2=2e-22)
    for name, oscillator in {"TCXO": _TCXO, "steady clock": steady}.items():
        for cn0_dbhz in (22, 20, 18, 16):
            fades = [Fade(loss_db=45 - cn0_dbhz, start_s=4, ramp_s=16)]
            title, within_m = f"Fade to {cn0_dbhz} dB-Hz, {name}", 60 if cn0_dbhz >= 20 else None
            yield from _case(title, 21, 50, within_m=within_m, fades=fades, oscillator=oscillator)
    for cn0_dbhz in (28, 27, 26):
        title, within_m = f"Cold start at {cn0_dbhz} dB-Hz", 30 if cn0_dbhz == 28 else None
        yield from _case(title, 60, 70, within_m=within_m, is_assisted=False, cn0_dbhz=cn0_dbhz)


def echoes(_: Path) -> Iterator[Row]:
    """Two of eight satellites have an echo at -6 dB, in four phases against the direct signal."""
    for delay_m, within_m in ((30, 5), (150, 3)):
        for quarter in range(4):
            sky: dict[str, Any] = {"rate_hz": 10e6, "satellites": 8}
            in_view = Simulator(position=PLACE, start=START, seed=quarter, **sky).satellites
            prns, sky["seeds"] = [each.prn for each in in_view], (quarter,)
            late_m = delay_m + 0.0476 * quarter
            shared: dict[str, Any] = {"gain_db": -6, "azimuth_deg": 0, "elevation_deg": 5}
            sky["echoes"] = [Echo(delay_m=late_m, prn=prn, **shared) for prn in prns[1:5:3]]
            yield from _case(f"Echoes {late_m:.2f} m late", 3, 8, within_m=within_m, **sky)


def excision(_: Path) -> Iterator[Row]:
    """What one antenna loses of its mean C/N0, from a cold start under a jammer."""

    def mean_cn0_dbhz(rate_hz: float, *jammers: Jammer) -> float:
        sky = Simulator(rate_hz=rate_hz, position=PLACE, start=START, array=1, jammers=jammers)
        receiver = Receiver(rate_hz=rate_hz, elements=1, signal="l1ca")
        receiver.process(sky.read(round(2 * rate_hz)))
        strengths = [each.cn0_dbhz for each in receiver.bank.satellites() if each.locked]
        require(len(strengths) == len(sky.satellites), f"all satellites under {jammers}")
        return float(np.mean(strengths))

    for rate_hz in (2.048e6, 10e6):
        clean_dbhz = mean_cn0_dbhz(rate_hz)
        for kind, js_db in (("cw", 60), ("chirp", 50), ("wide_chirp", 50), ("pulsed", 60)):
            lost_db = clean_dbhz - mean_cn0_dbhz(rate_hz, Jammer(kind, js_db, 100, 5))
            yield Row(f"{kind} at {js_db} dB, {rate_hz / 1e6:g} Msps", lost_db, "dB lost")


def drops(_: Path) -> Iterator[Row]:
    """Twelve untagged drops, nine of them of whole code periods, with ten fixes a second."""
    rate_hz = 2_048_000
    lengths_s = (0.001, 0.002, 0.016, 0.02, 0.064, 0.25, 0.5, 1, 2, 0.0013372, 0.0100049, 0.1372816)
    for cn0_dbhz, satellites in product((45, 38, 33, 29), (12, 6)):
        seen: dict[str, Any] = {"cn0_dbhz": cn0_dbhz, "satellites": satellites, "seed": cn0_dbhz}
        sky = Simulator(
            rate_hz=rate_hz, position=PLACE, start=START, array=1, oscillator=_TCXO, **seen
        )
        samples, orbits = (
            sky.read(13 * rate_hz),
            NavigationFile(sky.sky.ephemerides, sky.sky.ionosphere),
        )
        wrong_counts = []
        for number, length_s in enumerate(lengths_s):
            at, lost = round((8.5 + number / 120) * rate_hz) + 777, round(length_s * rate_hz)
            shared: dict[str, Any] = {"start": START, "navigation": orbits, "fix_interval_s": 0.1}
            receiver = Receiver(rate_hz=rate_hz, elements=1, signal="l1ca", **shared)
            receiver.process(samples[:, :at])
            events = receiver.process(samples[:, at + lost :])
            after = [e for e in events if isinstance(e, Fix) and e.time_s > at / rate_hz]
            wrong_counts.append(sum(abs(f.clock_bias_s + lost / rate_hz) > 1e-6 for f in after))
        title = f"{satellites} satellites at {cn0_dbhz} dB-Hz"
        yield Row(f"{title}: drops with a wrong fix", int(np.count_nonzero(wrong_counts)), "of 12")
        yield Row(f"{title}: the most wrong fixes after one", max(wrong_counts), "")
