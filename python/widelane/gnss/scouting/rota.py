"""Decides when to search for a band's further signals, whose long codes make that costly."""

import math
from collections.abc import Collection

from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import Signal

# Of the satellites, which are sought in turn: all within four minutes, a degree or two of rising.
_PARTS = 8


class Rota:
    """All their satellites are sought at the start. After that, a part goes with each sweep.

    A radio cannot wait, so `is_live` leaves the first search to the first signal, and then takes
    the parts one after the other.
    """

    def __init__(self, signals: Collection[Signal], *, is_live: bool) -> None:
        everyone = [satellite for signal in signals for satellite in signal.satellites]
        size = math.ceil(len(everyone) / _PARTS)
        self._parts = [everyone[size * part : size * (part + 1)] for part in range(_PARTS)]
        self._is_live, self._next, self._has_begun = is_live, 0, False
        self.hurry()

    def hurry(self) -> None:
        """Seek them all again soon."""
        self._owed = _PARTS

    def due(self, *, is_sweeping: bool) -> list[SatelliteId]:
        """Those to seek now. `is_sweeping` says that the first signal's are all being sought."""
        if self._is_live and not self._has_begun:
            count = 0
        else:
            count = max(min(self._owed, 1) if self._is_live else self._owed, int(is_sweeping))
        self._has_begun, self._owed = True, max(self._owed - count, 0)
        parts = [self._parts[(self._next + step) % _PARTS] for step in range(count)]
        self._next += count
        return [satellite for part in parts for satellite in part]
