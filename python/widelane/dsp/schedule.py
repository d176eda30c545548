"""Changes that name the sample they apply at."""

from bisect import insort
from typing import Generic, TypeVar

from widelane.errors import InputError

_MAX_WAITING = 10_000  # bounds the memory that a sender can take with changes for the far future
Change = TypeVar("Change")


class Schedule(Generic[Change]):
    """Changes in order of sample, and of arrival within a sample."""

    def __init__(self) -> None:
        self._waiting: list[tuple[int, Change]] = []

    def add(self, sample: int, change: Change) -> None:
        """Keep a change until the stream reaches `sample`."""
        if len(self._waiting) >= _MAX_WAITING:
            raise InputError(f"{_MAX_WAITING} changes are already waiting for their samples")
        insort(self._waiting, (sample, change), key=lambda entry: entry[0])

    def due(self, position: int) -> list[Change]:
        """Remove and return the changes for `position` and before."""
        changes = []
        while self._waiting and self._waiting[0][0] <= position:
            changes.append(self._waiting.pop(0)[1])
        return changes

    def quiet_for(self, position: int, most: int) -> int:
        """How many samples from `position` on, up to `most`, come before the next change."""
        return min(self._waiting[0][0] - position, most) if self._waiting else most
