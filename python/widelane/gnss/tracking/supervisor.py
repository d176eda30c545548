"""Decides which channels to give up, and what to search for next."""

from widelane.gnss.acquisition.acquisition import Search
from widelane.gnss.signals.signal import PRNS
from widelane.gnss.tracking.bank import Satellite

_COAST_S = 2.0
_DOUBT_S = 0.1
_PULL_IN_S = 0.9
_REMEMBER_S = 60.0
_SWEEP_S = 30.0
_FIRST_RETRY_S = 1.0
_LONGEST_RETRY_S = 4.0
_ENOUGH_SATELLITES = 5


def is_lost(satellite: Satellite) -> bool:
    never_locked = satellite.unlocked_s == satellite.tracked_s
    return satellite.unlocked_s >= (_PULL_IN_S if never_locked else _COAST_S)


def is_coasting(satellite: Satellite) -> bool:
    """Whether to seek it already, as its signal may have moved rather than faded."""
    return _DOUBT_S <= satellite.unlocked_s < satellite.tracked_s


class SearchPlan:
    """A lost satellite is sought often, near its last Doppler, which is cheap.

    The whole sky is swept every 30 s, and sooner while there are too few satellites.
    """

    def __init__(self) -> None:
        self._seen: dict[int, tuple[float, float]] = {}  # when last locked, and the Doppler then
        self._swept_s = -_SWEEP_S
        self._retry_s = _FIRST_RETRY_S / 2

    def sweep_soon(self) -> None:
        self._swept_s = -_SWEEP_S

    def due(self, time_s: float, tracked: list[Satellite]) -> list[Search]:
        locked = {s.prn: (time_s, s.doppler_hz) for s in tracked if s.locked}
        self._seen.update(locked)
        missing = sorted(set(PRNS) - {s.prn for s in tracked if not is_coasting(s)})
        short = len(locked) < _ENOUGH_SATELLITES
        if not short:
            self._retry_s = _FIRST_RETRY_S
        if missing and time_s - self._swept_s >= (self._retry_s if short else _SWEEP_S):
            self._swept_s = time_s
            self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)
            return [Search(missing)]
        recent = [p for p in missing if p in self._seen and time_s - self._seen[p][0] < _REMEMBER_S]
        return [Search([prn], self._seen[prn][1]) for prn in recent]
