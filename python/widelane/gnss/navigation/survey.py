"""A station's own position, as the mean of its fixes."""

import logging

import numpy as np

from widelane.earth.position import Position
from widelane.settings.gnss import SURVEY_S

# Fixes this far off, so many times in a row, are not noise.
_MOVED_M, _MOVED_FIXES = 50.0, 5
_log = logging.getLogger("widelane")


class Survey:
    """Averages fixes for a time, and then holds the result: rovers would follow any change of it.

    If the antenna is moved, it starts again.

    Attributes:
        position: The result, or None until there is one.
        fixes: How many went into it.
    """

    def __init__(self, duration_s: float) -> None:
        self._duration_ms = 1000 * SURVEY_S.check(duration_s)
        self._has_moved = False
        self._restart()

    def _restart(self) -> None:
        self.position: Position | None = None
        self.fixes, self._far_fixes, self._first_ms = 0, 0, 0
        self._mean_m = np.zeros(3)

    def add(self, epoch_ms: int, position: Position) -> None:
        """Take a fix."""
        ecef_m = position.ecef_m()
        is_far = self.fixes > 0 and np.linalg.norm(ecef_m - self._mean_m) > _MOVED_M
        self._far_fixes = self._far_fixes + 1 if is_far else 0
        if self._far_fixes == _MOVED_FIXES:
            if not self._has_moved:
                _log.warning("the station has moved, so its position is surveyed again")
            self._has_moved = True
            self._restart()
        if self.position or self._far_fixes:
            return
        if self.fixes == 0:
            self._first_ms = epoch_ms
        self.fixes += 1
        self._mean_m += (ecef_m - self._mean_m) / self.fixes
        if epoch_ms - self._first_ms >= self._duration_ms:
            self.finish()

    def finish(self) -> None:
        """Settle on the mean so far."""
        if self.position or not self.fixes:
            return
        self.position = Position.from_ecef(self._mean_m)
        if not self._has_moved:
            where = "{:.9f},{:.9f},{:.3f}".format(*vars(self.position).values())
            source = "its first fix" if self.fixes == 1 else f"the mean of {self.fixes} fixes"
            _log.info("the station's position is %s: %s", where, source)
