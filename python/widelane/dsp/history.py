"""The recent samples of one channel, by their index in the stream, in a back end's memory."""

from typing import Any

import numpy as np

from widelane.device import Device
from widelane.device.transfer import Copier
from widelane.errors import InputError


class History:
    """Holds samples `first` to `end`. Those outside read as zero."""

    def __init__(self, device: Device) -> None:
        self._xp = device.xp
        self._copier = Copier() if device.is_gpu else None
        self._memory: Any = None
        self._origin = self.first = self.end = 0  # `_origin` is the index of the memory's start

    def append(self, row: np.ndarray, *, room_until: int, lock_pages: bool = False) -> None:
        """`room_until` is how far the stream will go before forget() is next called."""
        if self._memory is None:
            self._memory = self._xp.empty((0, *row.shape[1:]), row.dtype)
        elif row.dtype != self._memory.dtype:
            raise InputError("the sample type changed between fc32 and sc16 in mid-stream")
        if self.end + len(row) - self._origin > len(self._memory):
            self._make_room(max(room_until, self.end + len(row)) - self.first)
        target = self._memory[self.end - self._origin :][: len(row)]
        self.end += len(row)
        if self._copier is None:
            target[:] = row
        elif len(row):
            self._xp.cuda.get_current_stream().synchronize()
            self._copier.upload(row, target.data.ptr, lock=lock_pages)
            self._copier.stream.synchronize()

    def forget(self, before: int) -> None:
        self.first = min(max(self.first, before), self.end)

    def span(self, start: int, stop: int) -> Any:
        low, high = max(start, self.first), min(stop, self.end)
        held = self._memory[low - self._origin : max(low, high) - self._origin]
        if (low, high) == (start, stop):
            return held
        padded = self._xp.zeros((stop - start, *held.shape[1:]), held.dtype)
        padded[low - start :][: len(held)] = held
        return padded

    def release(self) -> None:
        """Undo the page locks."""
        if self._copier:
            self._copier.release()

    def _make_room(self, size: int) -> None:
        kept = self.span(self.first, self.end)
        if size + size // 8 > len(self._memory):
            self._memory = self._xp.empty((size + size // 4, *kept.shape[1:]), kept.dtype)
        elif len(kept) > self.first - self._origin:
            kept = kept.copy()
        self._memory[: len(kept)] = kept
        self._origin = self.first
