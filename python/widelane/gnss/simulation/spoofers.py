"""A transmitter that sends the satellites' signals as they would be at another place or time."""

import math
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.errors import InputError, check_range
from widelane.gnss.signals.catalogue import named_signals
from widelane.gnss.signals.signal import Signal
from widelane.gnss.simulation.delays import Delays, Geometry
from widelane.gnss.simulation.motion.platform import Platform
from widelane.gnss.simulation.sky import Displacement, Sky
from widelane.settings.gnss import SIGNAL

_FARTHEST_M = 5e5  # it sends the satellites that are truly in view
_MOST_AHEAD_S = 3600.0
_RAMP_DB = 30.0  # below its full power, from where it comes up
_OFF_DB = 400.0


@dataclass(frozen=True)
class Spoofer:
    """False signals of every satellite in view, all from one direction.

    Attributes:
        gain_db: Each one's power over that of the true signal. Fades do not weaken them.
        azimuth_deg: Where they come from, clockwise from north.
        elevation_deg: Where they come from, above the horizon.
        east_m: How far the false position lies from the true one.
        north_m: Likewise.
        start_s: When they are switched on, from the first sample.
        drag_mps: With 0 they are false at once. Otherwise they start on the true signals, and draw
            away at this speed.
        up_m: As `east_m`.
        ahead_s: How far the false time is ahead of the true one.
        stop_s: When they are switched off.
        ramp_s: How long their power takes to come up by 30 dB. The drag starts after that.
        signal: The signals that it sends, joined by commas, or "auto" for all.
    """

    gain_db: float
    azimuth_deg: float
    elevation_deg: float
    east_m: float = 0.0
    north_m: float = 0.0
    start_s: float = 0.0
    drag_mps: float = 0.0
    up_m: float = 0.0
    ahead_s: float = 0.0
    stop_s: float = math.inf
    ramp_s: float = 0.0
    signal: str = SIGNAL.default

    def __post_init__(self) -> None:
        check_range("a spoofer's gain_db", self.gain_db, -100, 60)
        check_range("a spoofer's azimuth_deg", self.azimuth_deg, -360, 360)
        check_range("a spoofer's elevation_deg", self.elevation_deg, -90, 90)
        for name in ("east_m", "north_m", "up_m"):
            check_range(f"a spoofer's {name}", getattr(self, name), -_FARTHEST_M, _FARTHEST_M)
        check_range("a spoofer's ahead_s", self.ahead_s, -_MOST_AHEAD_S, _MOST_AHEAD_S)
        check_range("a spoofer's start_s", self.start_s, 0, 1e6)
        check_range("a spoofer's stop_s", self.stop_s, self.start_s, math.inf)
        check_range("a spoofer's ramp_s", self.ramp_s, 0, 1e6)
        check_range("a spoofer's drag_mps", self.drag_mps, 0, 1e4)
        SIGNAL.check(self.signal)
        if not self._distance_m():
            raise InputError("a spoofer needs a false position or time, such as east_m = 2000")

    def sends(self, signal: Signal) -> bool:
        """Whether it sends a signal.

        Args:
            signal: Which one.
        """
        return signal in named_signals(self.signal)

    def is_on(self, time_s: np.ndarray) -> np.ndarray:
        """Whether it sends at each of some times.

        Args:
            time_s: The times from the first sample.
        """
        return (self.start_s <= time_s) & (time_s < self.stop_s)

    def losses_db(self, time_s: np.ndarray) -> np.ndarray:
        """How far it is below its full power at each of some times.

        Args:
            time_s: The times from the first sample.
        """
        risen = np.clip((time_s - self.start_s) / self.ramp_s, 0, 1) if self.ramp_s else 1.0
        return np.where(self.is_on(time_s), _RAMP_DB * (1 - risen), _OFF_DB)

    def shares(self, time_s: np.ndarray) -> np.ndarray:
        """How much of the way from the truth it has come at each of some times, from 0 to 1.

        Args:
            time_s: The times from the first sample.
        """
        if not self.drag_mps:
            return np.ones_like(time_s)
        dragged_m = self.drag_mps * (time_s - self.start_s - self.ramp_s)
        return np.clip(dragged_m / self._distance_m(), 0, 1)

    def _distance_m(self) -> float:
        return math.hypot(self.east_m, self.north_m, self.up_m, LIGHT_MPS * self.ahead_s)


class FalseDelays(Delays):
    """The delays of a spoofer's signals. Each carrier has a phase of its own."""

    def __init__(
        self,
        spoofer: Spoofer,
        sky: Sky,
        start: datetime,
        platform: Platform,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(sky, start, platform)
        self._spoofer = spoofer
        offset_enu_m = np.array([spoofer.east_m, spoofer.north_m, spoofer.up_m])
        self._false = Delays(sky, start, platform, Displacement(offset_enu_m, spoofer.ahead_s))
        self._phases_s = rng.random(len(sky.prns)) / sky.signal.carrier_hz

    def at(self, time_s: np.ndarray, segment_s: float) -> Geometry:
        true, false = super().at(time_s, segment_s), self._false.at(time_s, segment_s)
        share = self._spoofer.shares(time_s)[:, None]
        share_rate = (self._spoofer.shares(time_s + segment_s)[:, None] - share) / segment_s
        code_s, carrier_s = false.code_s - true.code_s, false.carrier_s - true.carrier_s
        code_rate = share * (false.code_rate - true.code_rate) + share_rate * code_s
        carrier_rate = share * (false.carrier_rate - true.carrier_rate) + share_rate * carrier_s
        return replace(
            true,
            code_s=true.code_s + share * code_s,
            code_rate=true.code_rate + code_rate,
            carrier_s=true.carrier_s + share * carrier_s + self._phases_s,
            carrier_rate=true.carrier_rate + carrier_rate,
        )
