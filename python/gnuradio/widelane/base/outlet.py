"""The inner source through which a block's streams leave."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from gnuradio.widelane.base.control import WORK_DONE
from gnuradio.widelane.base.source import Source

from widelane.dsp.rows import Rows

_WAIT_S = 0.05
_QUEUE_BYTES = 16 << 20


class Outlet(Source):
    """Plays out queued [port, sample] arrays, and tags at their given indices on every port."""

    def __init__(self, title: str, dtype: np.dtype, ports: int) -> None:
        super().__init__(title, dtype, ports)
        self._changed = threading.Condition()
        self._queue: deque[np.ndarray] = deque()
        self._tags: deque[tuple[int, Any]] = deque()
        self._position = 0
        self._finished = self._running = self._stopped = False
        self.refused = False  # downstream ended first
        self.on_stop: Callable[[], None] | None = None

    def put(self, samples: np.ndarray) -> None:
        """Queue samples, waiting for room unless the flowgraph is stopping."""
        with self._changed:
            self._changed.wait_for(
                lambda: not self._running or sum(a.nbytes for a in self._queue) < _QUEUE_BYTES
            )
            if samples.size:
                self._queue.append(samples)
                self._changed.notify_all()

    @property
    def is_open(self) -> bool:
        return not (self._stopped or self.refused)

    def put_tag(self, index: int, tag: Any) -> None:
        self._tags.append((index, tag))

    def finish(self) -> None:
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def start(self) -> bool:
        self._running, self._stopped, self.refused = True, False, False
        return super().start()

    def stop(self) -> bool:
        with self._changed:
            self._running, self._stopped = False, True
            self._changed.notify_all()
        if self.on_stop:
            self.on_stop()
        return super().stop()

    def _close(self) -> None:
        self.refused = True

    def reset(self) -> None:
        with self._changed:
            self._queue.clear()
            self._tags.clear()
            self._finished, self._position = False, 0

    def _produce(self, rows: Rows) -> int:
        with self._changed:
            if not self._changed.wait_for(lambda: self._queue or self._finished, _WAIT_S):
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
        while self._tags and self._tags[0][0] < self._position + count:
            index, tag = self._tags.popleft()
            offset = self.nitems_written(0) + max(index - self._position, 0)
            for port in range(len(rows)):
                self.add_item_tag(port, offset, tag.key, tag.value, tag.srcid)
        self._position += count
        return count
