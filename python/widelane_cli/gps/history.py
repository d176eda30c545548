"""Keeps enough of a receiver's events to draw them, however long the recording is."""

from typing import Generic, TypeVar

from widelane.gnss import Fix, NoFix, Observed, Status

_MOST_KEPT = 1000  # of each kind: about one for each pixel across a picture
_Event = TypeVar("_Event")


class _Thinned(Generic[_Event]):
    """Every so-manyth event, and the latest. The stride doubles whenever there are too many."""

    def __init__(self) -> None:
        self.kept: list[_Event] = []
        self._count = 0
        self._stride = 1

    def add(self, event: _Event) -> None:
        previous_is_off_stride = (self._count - 1) % self._stride != 0
        if previous_is_off_stride:
            self.kept.pop()  # It was kept only for being the latest.
        self.kept.append(event)
        self._count += 1
        if len(self.kept) > _MOST_KEPT:
            del self.kept[1::2]
            self._stride *= 2


class History:
    """A receiver's fixes and statuses, evenly thinned out. The last of each is always kept."""

    def __init__(self) -> None:
        self._fixes: _Thinned[Fix] = _Thinned()
        self._withheld: _Thinned[NoFix] = _Thinned()
        self._statuses: _Thinned[Status] = _Thinned()

    @property
    def fixes(self) -> list[Fix]:
        return self._fixes.kept

    @property
    def statuses(self) -> list[Status]:
        return self._statuses.kept

    @property
    def withheld(self) -> list[NoFix]:
        """The fixes that failed a test."""
        return self._withheld.kept

    def add(self, event: Fix | NoFix | Observed | Status) -> None:
        if isinstance(event, Fix):
            self._fixes.add(event)
        elif isinstance(event, Status):
            self._statuses.add(event)
        elif isinstance(event, NoFix) and event.reason.withholds:
            self._withheld.add(event)
