"""The inner source through which a block's streams leave."""

import threading
from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import numpy as np
from gnuradio.widelane.base.control import WORK_DONE
from gnuradio.widelane.base.source import Source

from widelane.dsp.rows import Rows

_WAIT_S = 0.05  # the scheduler can stop a block only between its calls, so none waits longer
_QUEUE_BYTES = 16 << 20  # put() waits while this much is queued, which holds back the input


class _State(Enum):
    NEW = auto()
    RUNNING = auto()
    STOPPED = auto()  # by stop() or lock(), after which it may go on
    ENDED = auto()  # it has played everything, or downstream wants no more


class Outlet(Source):
    """Plays out queued [port, sample] arrays, and tags at their given indices.

    The inlet's thread fills the queue, and the outlet's own thread empties it.

    Attributes:
        on_stop: If set, it is called on the outlet's thread when the outlet stops.
    """

    def __init__(self, title: str, dtype: np.dtype, ports: int) -> None:
        super().__init__(title, dtype, ports)
        self.on_stop: Callable[[], None] | None = None
        self._state = _State.NEW
        self._changed = threading.Condition()
        self._queue: deque[np.ndarray] = deque()
        self._tags: deque[tuple[int, Any, int | None]] = deque()
        self._items_played = 0
        self._has_all_samples = False

    @property
    def is_open(self) -> bool:
        """Whether what is queued now will be played in this run."""
        return self._state in (_State.NEW, _State.RUNNING)

    @property
    def has_ended(self) -> bool:
        return self._state is _State.ENDED

    def put(self, samples: np.ndarray) -> None:
        """Queue samples, waiting for room unless the flowgraph is stopping."""
        with self._changed:
            self._changed.wait_for(lambda: self._state is not _State.RUNNING or self._has_room())
            if samples.size:
                self._queue.append(samples)
                self._changed.notify_all()

    def put_tag(self, index: int, tag: Any, port: int | None = None) -> None:
        """Tag the item `index` of one port or all. Tags must come in order, before their items."""
        self._tags.append((index, tag, port))

    def finish(self) -> None:
        """End the stream once the queue has been played."""
        with self._changed:
            self._has_all_samples = True
            self._changed.notify_all()

    def reset(self) -> None:
        """Forget the last run."""
        with self._changed:
            self._queue.clear()
            self._tags.clear()
            self._has_all_samples, self._items_played = False, 0

    def start(self) -> bool:
        self._state = _State.RUNNING
        return super().start()

    def stop(self) -> bool:
        with self._changed:
            self._state = _State.STOPPED
            self._changed.notify_all()
        if self.on_stop:
            self.on_stop()
        return super().stop()

    def _close(self) -> None:
        self._state = _State.ENDED

    def _has_room(self) -> bool:
        return sum(samples.nbytes for samples in self._queue) < _QUEUE_BYTES

    def _produce(self, rows: Rows) -> int:
        with self._changed:
            if not self._changed.wait_for(lambda: self._queue or self._has_all_samples, _WAIT_S):
                return 0
            if not self._queue:
                return WORK_DONE
            samples = self._queue.popleft()
            count = min(samples.shape[1], len(rows[0]))
            if count < samples.shape[1]:
                self._queue.appendleft(samples[:, count:])
            self._changed.notify_all()
        for row, port_samples in zip(rows, samples):
            row[:count] = port_samples[:count]
        self._play_tags(count)
        self._items_played += count
        return count

    def _play_tags(self, count: int) -> None:
        """Add the tags of the next `count` items. One that came late goes on the first of them."""
        while self._tags and self._tags[0][0] < self._items_played + count:
            index, tag, only_port = self._tags.popleft()
            offset = self.nitems_written(0) + max(index - self._items_played, 0)
            for port in range(self._ports) if only_port is None else [only_port]:
                self.add_item_tag(port, offset, tag.key, tag.value, tag.srcid)
