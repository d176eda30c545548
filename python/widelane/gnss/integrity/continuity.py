"""Holds each fix against the last trusted one, to notice a jump of the position or the time."""

from dataclasses import dataclass, replace

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.integrity.reasons import Reason

_ACCELERATION_MPS2 = 5.0  # kept up for all the time between two fixes, beyond their speeds
_UNCHECKED_FOR_S = 60.0  # a fix that may itself be wrong is held against others for no longer
_CLOCK_STEP_S = 2e-6  # a few samples
_CLOCK_WANDER = 2e-7  # a plain crystal's, beyond the change of drift that is measured
_LARGEST_SLIP = 5e-5
_SLIP_TIME_S = 2.0  # over which it is averaged
_GAP_ERROR_S = 1.0  # a gap that was timed by the computer's clock may be this much too long


@dataclass(frozen=True, kw_only=True)
class Waypoint:
    """A fix, as far as its continuity goes.

    Attributes:
        time_s: From the first sample.
        place_m: Earth-centred.
        velocity_mps: Likewise.
        error_m: A bound on the place's error, if no satellite is faulty.
        is_checked: Whether a fault would have shown.
        ahead_ms: That time less GPS time, in whole milliseconds.
        ahead_s: The rest of it.
        drift: Its rate, by the Dopplers.
        slip: What that rate was short of the true one, as it is with a tuner that is off.
    """

    time_s: float
    place_m: np.ndarray
    velocity_mps: np.ndarray
    error_m: float
    is_checked: bool
    ahead_ms: int
    ahead_s: float
    drift: float
    slip: float | None = None


class Continuity:
    """A track that began with a jump stays rejected, however long it goes on."""

    def __init__(self) -> None:
        self._trusted: Waypoint | None = None
        self._rejected: tuple[Waypoint, Reason] | None = None

    def forget(self) -> None:
        """Let the next fix start a new track."""
        self._trusted = self._rejected = None

    def judge(self, now: Waypoint, *, gap_s: float) -> Reason | None:
        """The jump that a fix shows, if any. `gap_s` is when the samples last had a known gap."""
        trusted, jump = self._trusted, None
        if (
            trusted
            and not trusted.is_checked
            and (now.is_checked or now.time_s > trusted.time_s + _UNCHECKED_FOR_S)
        ):
            trusted = None
        if trusted:
            jump = _jump(trusted, now, has_gap=gap_s >= trusted.time_s)
        if trusted and self._rejected and not jump:
            rejected, first_jump = self._rejected
            if _distance_m(rejected, now) < _distance_m(trusted, now):
                jump = first_jump
        now = replace(now, slip=_slip(trusted, now) if trusted else None)
        if jump and trusted:
            self._rejected = replace(now, slip=trusted.slip), jump
        else:
            self._trusted, self._rejected = now, None
        return jump


def _jump(before: Waypoint, now: Waypoint, *, has_gap: bool) -> Reason | None:
    """Samples that are dropped unseen make the time jump forward, so that proves nothing."""
    since_s, back_s = now.time_s - before.time_s, _gone_back_s(before, now)
    allowed_s = _CLOCK_STEP_S + (abs(now.drift - before.drift) + _CLOCK_WANDER) * since_s
    if before.slip is None or has_gap:
        allowed_s += _GAP_ERROR_S
    if back_s > allowed_s:
        return Reason.CLOCK_JUMP
    elapsed_s = since_s + max(-back_s, 0)
    speed_mps = max(np.linalg.norm(each.velocity_mps) for each in (before, now))
    reach_m = (speed_mps + _ACCELERATION_MPS2 * elapsed_s / 2) * elapsed_s
    reach_m += before.error_m + now.error_m
    return Reason.POSITION_JUMP if np.linalg.norm(now.place_m - before.place_m) > reach_m else None


def _gone_back_s(before: Waypoint, now: Waypoint) -> float:
    """How much less GPS time has passed than the receiver's clock leads us to expect."""
    gained_s = (now.ahead_ms - before.ahead_ms) / 1000 + now.ahead_s - before.ahead_s
    rate = (before.drift + now.drift) / 2 + (before.slip or 0.0)
    return gained_s - rate * (now.time_s - before.time_s)


def _slip(before: Waypoint, now: Waypoint) -> float | None:
    """A step of the clock is no slip, so the last one is kept across it."""
    since_s, back_s = now.time_s - before.time_s, _gone_back_s(before, now)
    if before.slip is None:
        return back_s / since_s if abs(back_s) < _LARGEST_SLIP * since_s else None
    is_step = abs(back_s) > _CLOCK_STEP_S
    return before.slip if is_step else before.slip + back_s / (since_s + _SLIP_TIME_S)


def _distance_m(before: Waypoint, now: Waypoint) -> float:
    """From where and when an earlier fix would have come to."""
    expected_m = before.place_m + before.velocity_mps * (now.time_s - before.time_s)
    back_m = LIGHT_MPS * max(_gone_back_s(before, now), 0)
    return float(np.linalg.norm(now.place_m - expected_m)) + back_m
