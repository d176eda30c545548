"""Samples that come by themselves, from a pipe or a radio, and are read ahead on a thread."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing
from fractions import Fraction
from typing import NamedTuple

import numpy as np

WAIT_S = 0.1  # the longest that a silent stream holds up a flowgraph that is stopping
_LEAST_AHEAD_BYTES, _MOST_AHEAD_BYTES = 1 << 20, 256 << 20
# The pace is measured between these times after the first bytes. Before that, a radio sends at
# once what piled up while we started.
_SETTLED_S, _MEASURED_S = 0.5, 1.5
_LIVE_PACES = 0.7, 1.4  # in seconds of signal a second


class Chunk(NamedTuple):
    """The next bytes of a stream, or none after WAIT_S of silence.

    Attributes:
        data: The bytes.
        clock_s: Their time, if they are the first or follow a gap, and the stream tells it.
    """

    data: bytes | memoryview = b""
    clock_s: Fraction | None = None


Chunks = Generator[Chunk, None, None]


class _Pace:
    """Finds out whether bytes come as fast as a radio would make them.

    Attributes:
        is_live: The answer, or None until there is one.
    """

    def __init__(self, bytes_per_s: float) -> None:
        self._bytes_per_s = bytes_per_s
        self._first_s, self._from_s, self._count = math.inf, 0.0, 0
        self.is_live: bool | None = None

    def note(self, count: int, *, is_full: bool) -> None:
        """So many have just come. `is_full` says that no more can be taken for now."""
        now_s = time.monotonic()
        if count:
            self._first_s = min(self._first_s, now_s)
        if self.is_live is not None or now_s < self._first_s:
            return
        self._count += count
        if count and now_s < self._first_s + _SETTLED_S:
            self._from_s, self._count = now_s, 0
        if is_full or now_s > self._first_s + _MEASURED_S:
            least, most = (pace * self._bytes_per_s for pace in _LIVE_PACES)
            elapsed_s = now_s - self._from_s
            self.is_live = least * elapsed_s < self._count < most * elapsed_s


class StreamBytes:
    """A source of bytes, as those of sources.py, whose writer need not wait for its reader.

    Args:
        chunks: The stream, which is iterated on the thread.
        bytes_per_s: Those in a second of its signal.
        ahead_s: How much signal may be held, within limits of 1 and 256 MB.

    Attributes:
        times: The place in the stream and the time of each chunk that has one.
    """

    def __init__(self, chunks: Chunks, bytes_per_s: float, ahead_s: float) -> None:
        self._most = min(max(ahead_s * bytes_per_s, _LEAST_AHEAD_BYTES), _MOST_AHEAD_BYTES)
        self._pace = _Pace(bytes_per_s)
        self._changed = threading.Condition()
        self._held: deque[memoryview] = deque()
        self._count = 0  # of the bytes held
        self._left = 0  # those that the reader has seen and could not use, such as half a sample
        self._to_skip = 0
        self._is_closed = False
        self._has_run_out = False
        self._error: Exception | None = None
        self.times: deque[tuple[int, Fraction]] = deque()
        self.ended = False
        self._thread = threading.Thread(target=self._fill, args=(chunks,), daemon=True)
        self._thread.start()

    def is_live(self) -> bool | None:
        """Whether it comes at a radio's pace. Until that is known, this waits a little for None."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._has_run_out or self._pace.is_live is not None, WAIT_S
            )
            return False if self._has_run_out else self._pace.is_live

    def available(self, wanted: int) -> int:
        with self._changed:
            self._changed.wait_for(lambda: self._count > self._left or self._has_run_out, WAIT_S)
            skipped = min(self._to_skip, self._count)
            self._take(skipped)
            self._to_skip -= skipped
            if self._error and self._count == self._left:
                raise self._error
            self.ended = self._has_run_out and not self._error
            self._left = self._count if self._count < wanted else 0
            return min(wanted, self._count)

    def skip(self, count: int) -> None:
        self._to_skip += count

    def read(self, out: np.ndarray) -> None:
        with self._changed:
            pieces = self._take(out.nbytes)
            self._left = 0
        target = out.view(np.uint8).reshape(-1)
        np.concatenate(
            [target[:0], *(np.frombuffer(each, np.uint8) for each in pieces)], out=target
        )

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._thread.join()

    def _take(self, count: int) -> list[memoryview]:
        self._count -= count
        pieces = []
        while count:
            piece = self._held.popleft()
            if len(piece) > count:
                self._held.appendleft(piece[count:])
            pieces.append(piece[:count])
            count -= len(pieces[-1])
        self._changed.notify_all()
        return pieces

    def _fill(self, chunks: Chunks) -> None:
        position, error = 0, None
        try:
            with closing(chunks):
                for chunk in chunks:
                    if chunk.clock_s is not None:
                        self.times.append((position, chunk.clock_s))
                    position += len(chunk.data)
                    if not self._hold(memoryview(chunk.data)):
                        break
        except Exception as caught:  # the reader raises it, once it has what came before
            error = caught
        with self._changed:
            self._has_run_out, self._error = True, error
            self._changed.notify_all()

    def _hold(self, data: memoryview) -> bool:
        """Keep the bytes and wait for room. Returns whether more are wanted."""
        with self._changed:
            if data:
                self._held.append(data)
                self._count += len(data)
            self._pace.note(len(data), is_full=self._count >= self._most)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._count < self._most or self._is_closed)
            return not self._is_closed
