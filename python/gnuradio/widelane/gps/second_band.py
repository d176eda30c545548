"""The L5 input of the Anti-Jam GPS Receiver, and how its two inputs take turns at one engine."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
from gnuradio.widelane.base.timed_block import TimedBlock
from gnuradio.widelane.base.tuning import TuningCheck

from widelane import InputError
from widelane.dsp.rows import cut
from widelane.gnss.signals.signal import L5_HZ
from widelane.recording.timeline import Stretch

_MOST_APART_S = 60.0  # that the bands' first samples may be


class Turns:
    """Each band comes on a thread of its own. This is what the two know of each other.

    Attributes:
        changed: Held while the engine is in use, and notified when a band has come further.
        running: Whether each band's input still delivers.
    """

    def __init__(self, rates_hz: Sequence[float]) -> None:
        self.changed = threading.Condition()
        self._rates_hz = rates_hz
        self.restart()

    def restart(self) -> None:
        self.running = [True, len(self._rates_hz) > 1]
        self._first_clocks_s: dict[int, Fraction | None] = {}
        self._early_samples: dict[int, int] = {}  # that are still to be passed over

    def set_running(self, band: int, is_running: bool) -> None:
        with self.changed:
            self.running[band] = is_running
            self.changed.notify_all()

    def wait_for_other(
        self, band: int, is_enough: Callable[[], bool], timeout_s: float | None = None
    ) -> bool:
        """Wait until that holds or the other band has stopped, and say whether it came to that."""
        return self.changed.wait_for(lambda: not self.running[1 - band] or is_enough(), timeout_s)

    def from_common_start(self, band: int, stretch: Stretch) -> Stretch | None:
        """What is left of a stretch once the band that starts first has waited for the other."""
        if band not in self._early_samples:
            self._first_clocks_s[band] = stretch.clock_s
            self.changed.notify_all()
            self.wait_for_other(band, lambda: 1 - band in self._first_clocks_s)
            own_s, other_s = stretch.clock_s, self._first_clocks_s.get(1 - band)
            early_s = Fraction() if own_s is None or other_s is None else other_s - own_s
            if abs(early_s) > _MOST_APART_S:
                raise InputError(f"the two bands start {abs(float(early_s)):.0f} s apart")
            self._early_samples[band] = max(round(early_s * Fraction(self._rates_hz[band])), 0)
        if not (early := self._early_samples[band]):
            return stretch
        passed = min(max(early - stretch.missing, 0), len(stretch.rows[0]))
        if passed == len(stretch.rows[0]):
            self._early_samples[band] = max(early - stretch.missing - passed, 1)
            return None
        self._early_samples[band] = 0
        clock_s = stretch.clock_s and stretch.clock_s + passed / Fraction(self._rates_hz[band])
        return replace(stretch, rows=cut(stretch.rows, passed), missing=0, clock_s=clock_s)


class SecondBand(TimedBlock):
    """The inner block that takes L5, and hands all that happens to the receiver around it."""

    def __init__(
        self,
        *,
        inputs: Sequence[np.dtype],
        rate_hz: float,
        buffer_s: float,
        buffer_bytes: int,
        on_begin: Callable[[], None],
        on_stretch: Callable[[Stretch], bool],
        on_end: Callable[[], None],
        on_running: Callable[[bool], None],
    ) -> None:
        """`on_stretch` returns False if no more is wanted."""
        self._on_begin, self._on_stretch = on_begin, on_stretch
        self._on_end, self._on_running = on_end, on_running
        super().__init__(
            "L5 input",
            inputs=inputs,
            rate_hz=rate_hz,
            tuning=TuningCheck(L5_HZ, rate_hz),
            buffer_s=buffer_s,
            buffer_bytes=buffer_bytes,
        )

    def _begin(self) -> None:
        self._on_begin()

    def _on_inlet_start(self) -> None:
        super()._on_inlet_start()
        self._on_running(True)

    def _take_stretch(self, stretch: Stretch) -> None:
        self._is_done = not self._on_stretch(stretch)

    def _flush(self) -> None:
        self._on_end()

    def _pause(self) -> None:
        super()._pause()
        self._on_running(False)
