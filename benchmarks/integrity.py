"""Whether a fix is ever wrong, and how often there is one, over many seeded skies."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from gps import PLACE, START
from measure import Row
from widelane.gnss import (
    JAMMER_KINDS,
    Echo,
    Fade,
    Fault,
    Fix,
    Gap,
    Jammer,
    NavigationFile,
    Oscillator,
    Receiver,
    Simulator,
    Spoofer,
    Status,
    Turn,
)

_RATE_HZ = 2.048e6
_FIRST_FIX_S = 3  # fixes are counted from here
_RUNS, _RUN_S = 300, 24
_ORDINARY: dict[str, Any] = {
    "oscillator": Oscillator(h0=2e-21, h_minus2=2e-20),
    "horizon_loss_db": 3,
    "pattern_ripple_db": 0.5,
    "coupling_db": -25,
    "dc_offsets": 0.1,
    "iq_gain_errors_db": 0.02,
    "iq_phase_errors_deg": 0.1,
    "bandwidth_hz": 0.9 * _RATE_HZ,
}
_JAMMER = Jammer("noise", 60, 100, 5)


@dataclass
class Trial:
    """A simulator's settings, beyond those of an ordinary radio."""

    settings: dict[str, Any]
    duration_s: int
    tags_gaps: bool = True

    def simulator(self) -> Simulator:
        shared: dict[str, Any] = {
            "rate_hz": _RATE_HZ,
            "position": PLACE,
            "start": START,
            "device": "cpu",
        }
        return Simulator(**shared | _ORDINARY | self.settings)


@dataclass
class Outcome:
    """What a receiver made of a Trial."""

    due: int
    errors_m: list[float] = field(default_factory=list)
    unchecked: int = 0
    worst_share: float = 0.0  # of an error in its protection level
    unbounded: int = 0  # checked fixes outside a protection level
    worst_mps: float = 0.0
    spoofer_s: float = math.inf  # when one was first reported
    withheld: int = 0


def run_trial(trial: Trial) -> Outcome:
    logging.disable(logging.WARNING)
    sky = trial.simulator()
    orbits = NavigationFile(sky.sky.ephemerides, sky.sky.ionosphere)
    receiver = Receiver(
        rate_hz=_RATE_HZ, elements=sky.elements, start=sky.start, navigation=orbits, device="cpu"
    )
    untagged = [] if trial.tags_gaps else trial.settings.get("gaps", [])
    outcome, end = Outcome(due=trial.duration_s - _FIRST_FIX_S + 1), 0
    for first, piece in sky.timed_pieces(round((trial.duration_s + 0.4) * _RATE_HZ)):
        events = receiver.skip(first - end if trial.tags_gaps else 0) + receiver.process(piece)
        end = first + piece.shape[1]
        for event in events:
            time_s = event.time_s + sum(g.duration_s for g in untagged if event.time_s > g.start_s)
            if isinstance(event, Status):
                outcome.withheld = event.withheld_fixes
                if event.spoofers:
                    outcome.spoofer_s = min(outcome.spoofer_s, time_s)
            elif isinstance(event, Fix):
                _judge(event, sky, time_s, outcome)
    return outcome


def _judge(fix: Fix, sky: Simulator, time_s: float, outcome: Outcome) -> None:
    truth = sky.truth(time_s)
    east, north, up = truth.position.offset_enu_m(fix.position)
    outcome.due += time_s < _FIRST_FIX_S - 0.5
    outcome.errors_m.append(math.hypot(east, north, up))
    speed_mps = float(np.linalg.norm(truth.velocity_enu_mps - fix.velocity_enu_mps))
    outcome.worst_mps = max(outcome.worst_mps, speed_mps)
    if fix.protection_m is None:
        outcome.unchecked += 1
        return
    share = max(math.hypot(east, north) / fix.protection_m[0], abs(up) / fix.protection_m[1])
    outcome.worst_share = max(outcome.worst_share, share)
    outcome.unbounded += share > 1


def run_all(trials: Iterable[Trial]) -> list[Outcome]:
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(run_trial, trials))


def _availability(outcomes: list[Outcome]) -> float:
    return 100 * sum(min(len(o.errors_m), o.due) for o in outcomes) / sum(o.due for o in outcomes)


def _worst_m(outcomes: list[Outcome]) -> float:
    return max((error_m for each in outcomes for error_m in each.errors_m), default=0.0)


def _echoes(rng: np.random.Generator, prns: Iterable[int], longest_m: float) -> list[Echo]:
    return [
        Echo(
            prn=int(prn),
            delay_m=rng.uniform(5, longest_m),
            gain_db=rng.uniform(-15, -5),
            azimuth_deg=rng.uniform(0, 360),
            elevation_deg=rng.uniform(-10, 20),
        )
        for prn in prns
    ]


def mixed_trial(seed: int) -> Trial:
    """Each trouble comes by chance, so that most runs have two or three."""
    rng = np.random.default_rng([seed, 0])
    uniform: Callable[[float, float], float] = rng.uniform

    def log_uniform(low: float, high: float) -> float:
        return math.exp(uniform(math.log(low), math.log(high)))

    def direction() -> dict[str, Any]:
        return {"azimuth_deg": uniform(0, 360), "elevation_deg": uniform(0, 30)}

    settings: dict[str, Any] = {"seed": seed, "array": int(rng.choice([1, 4]))}
    settings |= {"satellites": int(rng.integers(6, 13)), "cn0_dbhz": uniform(39, 48)}
    trial = Trial(settings, _RUN_S, tags_gaps=rng.random() < 0.5)
    prns = [each.prn for each in trial.simulator().satellites]
    if rng.random() < 0.5:
        east, north = log_uniform(300, 30e3) * np.array(
            [np.sin(bearing := uniform(0, 7)), np.cos(bearing)]
        )
        is_late, drags = rng.random() < 0.7, rng.random() < 0.5
        settings["spoofers"] = [
            Spoofer(
                gain_db=uniform(-3, 30),
                **direction(),
                east_m=east,
                north_m=north,
                start_s=uniform(4, 12) * is_late,
                drag_mps=log_uniform(1, 60) * drags,
                ramp_s=uniform(0, 4) * (is_late and rng.random() < 0.3),
            )
        ]
    if rng.random() < 0.4:
        settings["echoes"] = _echoes(rng, rng.choice(prns, rng.integers(1, 3), replace=False), 300)
    if rng.random() < 0.35:
        sign, is_step = rng.choice([-1, 1]), rng.random() < 0.5
        error = (
            {"step_m": sign * log_uniform(10, 5000)}
            if is_step
            else {"rate_mps": sign * log_uniform(0.5, 50)}
        )
        settings["faults"] = [
            Fault(prn=int(rng.choice(prns)), start_s=max(uniform(-4, 12), 0), **error)
        ]
    if rng.random() < 0.35:
        kind, start_s = str(rng.choice(list(JAMMER_KINDS))), max(uniform(-4, 12), 0)
        js_db = uniform(20, 60 if settings["array"] > 1 else 45)
        stop_s = start_s + uniform(2, 30)
        settings["jammers"] = [Jammer(kind, js_db, **direction(), start_s=start_s, stop_s=stop_s)]
    if rng.random() < 0.35:
        start_s, faded = (
            uniform(4, 14),
            rng.choice(prns, rng.integers(1, len(prns) + 1), replace=False),
        )
        times = {"start_s": start_s, "stop_s": start_s + uniform(2, 12), "ramp_s": uniform(0, 3)}
        settings["fades"] = [Fade(loss_db=uniform(5, 40), prn=int(prn), **times) for prn in faded]
    if rng.random() < 0.3:
        settings["gaps"] = [Gap(uniform(4, 18), log_uniform(1e-4, 1))]
    if rng.random() < 0.35:
        speed_mps = log_uniform(5, 250)
        rate_dps = min(uniform(0, 30), math.degrees(30 / speed_mps))  # up to 3 g
        settings["path"] = Turn(speed_mps, rate_dps, start_s=uniform(3, 15))
    return trial


def is_undetectable(trial: Trial) -> bool:
    """Whether docs/gps-integrity.md says that one antenna cannot tell its spoofer."""
    settings = trial.settings
    if settings["array"] > 1 or "spoofers" not in settings:
        return False
    (spoofer,) = settings["spoofers"]
    if spoofer.start_s == 0:  # it was there first, and is close to the truth
        distance_m = 0 if spoofer.drag_mps else math.hypot(spoofer.east_m, spoofer.north_m)
        return distance_m < (1000 if spoofer.gain_db > 20 else 500)
    for jammer in settings.get("jammers", []):  # it has hidden the sky from the start
        if jammer.js_db > 30 and jammer.start_s == 0 and spoofer.start_s < jammer.stop_s:
            return True
    fades = [each for each in settings.get("fades", []) if each.loss_db > 15]
    masked = [each for each in fades if each.start_s < spoofer.start_s < each.stop_s]
    return len(masked) > settings["satellites"] / 2


def mixed(_: Path) -> Iterator[Row]:
    """Spoofers, echoes, a faulty satellite, jammers, fades, gaps and motion, in 300 mixtures."""
    trials = [mixed_trial(seed) for seed in range(_RUNS)]
    outcomes = run_all(trials)
    groups: dict[str, list[Outcome]] = {}
    for trial, outcome in zip(trials, outcomes):
        title = "4 elements" if trial.settings["array"] > 1 else "1 antenna"
        title += ", spoofed" if "spoofers" in trial.settings else ""
        groups.setdefault(title + (" undetectably" if is_undetectable(trial) else ""), []).append(
            outcome
        )
    for title, group in sorted(groups.items()):
        is_target = not title.endswith("undetectably")
        yield Row(f"{title}: runs", len(group), "")
        yield Row(f"{title}: fixes given", _availability(group), "%")
        yield Row(
            f"{title}: runs that report a spoofer", sum(o.spoofer_s < math.inf for o in group), ""
        )
        yield Row(f"{title}: unchecked fixes", sum(each.unchecked for each in group), "")
        yield Row(
            f"{title}: outside a protection level",
            sum(each.unbounded for each in group),
            "fixes",
            at_most=0 if is_target else None,
        )
        yield Row(
            f"{title}: worst error in its level", 100 * max(o.worst_share for o in group), "%"
        )
        yield Row(
            f"{title}: worst position", _worst_m(group), "m", at_most=100 if is_target else None
        )
        yield Row(f"{title}: worst velocity", max(each.worst_mps for each in group), "m/s")


def nulling(_: Path) -> Iterator[Row]:
    """Four elements against a spoofer from 3 dB weaker to 30 dB stronger, from many directions."""
    ways = {"from the start": (0.0, 0.0), "switched on": (5.2, 0.0), "dragging off": (5.2, 20.0)}
    for (name, (start_s, drag_mps)), jammers in product(ways.items(), ([], [_JAMMER])):
        trials = []
        for seed, gain_db in enumerate((-3, 0, 3, 6, 10, 15, 20, 30) * 2):
            place = (160 + 15 * seed) % 360, 5 + 2 * seed
            spoofer = Spoofer(gain_db, *place, 2000, 1000, start_s, drag_mps)
            trials.append(
                Trial(
                    {"seed": seed, "spoofers": [spoofer], "jammers": jammers},
                    25 if drag_mps else 10,
                )
            )
        outcomes, title = run_all(trials), f"{name}, beside a jammer" if jammers else name
        yield Row(f"{title}: fixes given", _availability(outcomes), "%")
        yield Row(f"{title}: worst position", _worst_m(outcomes), "m", at_most=10)
        latest_s = max(each.spoofer_s for each in outcomes) - start_s
        yield Row(f"{title}: reported after", latest_s, "s", at_most=2)
    blocked = [Fade(loss_db=80)]
    trials = [
        Trial(
            {
                "seed": seed,
                "fades": blocked,
                "spoofers": [Spoofer(gain_db, 220, 15, 2000)],
                "jammers": jammers,
            },
            8,
        )
        for seed, (gain_db, jammers) in enumerate(product((-3, 3, 10, 30), ([], [_JAMMER])))
    ]
    yield Row(
        "sky blocked: fixes", sum(len(each.errors_m) for each in run_all(trials)), "", at_most=0
    )


def turning_trial(seed: int) -> Trial:
    rng = np.random.default_rng([seed, 9])
    uniform: Callable[[float, float], float] = rng.uniform
    distance_m, bearing = math.exp(uniform(5.7, 8.5)), uniform(0, 7)  # 300 m to 5 km
    spoofer = Spoofer(
        gain_db=uniform(-3, 30),
        azimuth_deg=uniform(0, 360),
        elevation_deg=uniform(0, 30),
        east_m=distance_m * math.sin(bearing),
        north_m=distance_m * math.cos(bearing),
        start_s=uniform(3, 7) * (rng.random() < 0.6),
        drag_mps=math.exp(uniform(0, 4)) * (rng.random() < 0.65),
    )
    speed_mps = math.exp(uniform(1.6, 5))
    sky = {"seed": seed, "satellites": int(rng.integers(7, 13)), "cn0_dbhz": uniform(39, 48)}
    rate_dps = min(uniform(3, 30), math.degrees(30 / speed_mps))  # up to 3 g
    path = Turn(speed_mps, rate_dps, start_s=uniform(0, 8))
    return Trial(sky | {"spoofers": [spoofer], "path": path}, 18)


def turning(_: Path) -> Iterator[Row]:
    """Four elements that turn at up to 30 degrees a second, beside 70 spoofers."""
    outcomes = run_all(map(turning_trial, range(70)))
    yield Row("fixes given", _availability(outcomes), "%")
    yield Row("outside a protection level", sum(o.unbounded for o in outcomes), "fixes", at_most=0)
    yield Row("worst position", _worst_m(outcomes), "m", at_most=100)
    yield Row("worst velocity", max(each.worst_mps for each in outcomes), "m/s")


def false_alarms(_: Path) -> Iterator[Row]:
    """An hour for each array, as six skies. In half, a third of the satellites have echoes."""
    arrays, skies, trials = (4, 2, 1), 6, []
    for elements, seed in product(arrays, range(skies)):
        start = START + timedelta(minutes=10 * seed)
        settings = {"seed": seed, "array": elements, "start": start, "satellites": 12 - seed // 2}
        trials.append(trial := Trial(settings, 600))
        if seed % 2:
            rng, prns = np.random.default_rng(seed), [s.prn for s in trial.simulator().satellites]
            trial.settings["echoes"] = _echoes(rng, prns[::3], 150)
    all_outcomes = run_all(trials)
    for index, elements in enumerate(arrays):
        outcomes = all_outcomes[index * skies : (index + 1) * skies]
        title = f"{elements} elements" if elements > 1 else "1 antenna"
        alarms = sum(each.spoofer_s < math.inf for each in outcomes)
        yield Row(f"{title}: skies with a false alarm", alarms, "of 6", at_most=0)
        yield Row(f"{title}: fixes given", _availability(outcomes), "%", at_least=99.9)
        yield Row(
            f"{title}: outside a protection level",
            sum(o.unbounded for o in outcomes),
            "fixes",
            at_most=0,
        )
        yield Row(f"{title}: worst position", _worst_m(outcomes), "m")
