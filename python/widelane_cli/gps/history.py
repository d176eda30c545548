"""What is kept of a receiver's events for drawing."""

from widelane.gnss import Fix, Status

_MOST = 1000


class History:
    """Thins itself out as it grows, so that memory does not grow with the recording."""

    def __init__(self) -> None:
        self.statuses: list[Status] = []
        self.fixes: list[Fix] = []
        self._counts = {Status: 0, Fix: 0}
        self._strides = {Status: 1, Fix: 1}

    def add(self, event: Fix | Status) -> None:
        kind = type(event)
        kept: list = self.fixes if kind is Fix else self.statuses
        if (self._counts[kind] - 1) % self._strides[kind]:
            kept.pop()  # it stayed only while it was the latest
        kept.append(event)
        self._counts[kind] += 1
        if len(kept) > _MOST:
            del kept[1::2]
            self._strides[kind] *= 2
