"""The recent samples of one channel, by their index in the stream, in a back end's memory."""

from typing import Any

import numpy as np

from widelane.device import Device
from widelane.device.transfer import Copier
from widelane.dsp.rows import as_complex
from widelane.errors import InputError


class History:
    """A window on a stream, which grows by append() and shrinks by forget().

    Attributes:
        first: The index of the oldest sample that is held.
        end: The index after the newest.
    """

    def __init__(self, device: Device) -> None:
        self.first = self.end = 0
        self._device, self._xp = device, device.xp
        self._copier = Copier() if device.is_gpu else None
        self._memory: Any = None
        self._origin = 0  # the index in the stream of the memory's start

    def append(self, row: np.ndarray, *, room_until: int, lock_pages: bool = False) -> None:
        """Copy in the next samples.

        Args:
            row: The samples, which must be of the same type each time.
            room_until: How far the stream will go before forget() is next called. Room is made
                for that at once, so that what is held is seldom moved.
            lock_pages: On the GPU, page-lock the row's memory until release().
        """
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
            self._xp.cuda.get_current_stream().synchronize()  # it may still be moving the memory
            self._copier.upload(row, target.data.ptr, lock=lock_pages)
            self._copier.stream.synchronize()

    def forget(self, before: int) -> None:
        """Give up the samples before that index."""
        self.first = min(max(self.first, before), self.end)

    def span(self, start: int, stop: int) -> Any:
        """Samples `start` to `stop`, with zeros for any that are not held. It may be a view."""
        low, high = max(start, self.first), min(stop, self.end)
        held = self._memory[low - self._origin : max(low, high) - self._origin]
        if (low, high) == (start, stop):
            return held
        padded = self._xp.zeros((stop - start, *held.shape[1:]), held.dtype)
        padded[low - start :][: len(held)] = held
        return padded

    def recent(self, most: int) -> np.ndarray:
        """The latest samples that are held, as complex values on the host."""
        return as_complex(
            self._device.to_host(self.span(max(self.first, self.end - most), self.end))
        )

    def release(self) -> None:
        """Undo the page locks."""
        if self._copier:
            self._copier.release()

    def _make_room(self, size: int) -> None:
        """Move what is held to the start of a memory of at least `size` samples.

        The memory grows when less than an eighth would be spare, and then to a quarter more, so
        that small changes of `size` do not make it grow again.
        """
        kept = self.span(self.first, self.end)
        would_overlap = len(kept) > self.first - self._origin
        if size + size // 8 > len(self._memory):
            self._memory = self._xp.empty((size + size // 4, *kept.shape[1:]), kept.dtype)
        elif would_overlap:
            kept = kept.copy()
        self._memory[: len(kept)] = kept
        self._origin = self.first
