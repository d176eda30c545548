"""Cuts an endless stream of soft values into windows, at places fixed by their index."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from widelane.fec.windows import LANES, Job, Layout, WindowDecoder, round_up


class StreamDecoder:
    """int8 in and packed bits out, as NumPy arrays or, on the GPU, as CuPy arrays throughout."""

    def __init__(self, windows: WindowDecoder) -> None:
        self._windows, self._code = windows, windows.code
        self.position = 0  # bits decoded
        self._held: Any = None  # the values from `overlap` steps before that

    def process(self, values: Any, *, lock_pages: bool = False) -> Any:
        """[1, byte]: every whole segment whose overlap has arrived."""
        code, segment, overlap = self._code, self._windows.segment, self._windows.overlap
        if self._held is None:
            self._held = np.zeros_like(values, shape=-code.coded_bits(-overlap))
        arrived = code.coded_bits(self.position - overlap) + len(self._held) + len(values)
        complete = code._steps_reaching(arrived + 1) - 1
        steps = max(complete - overlap - self.position, 0) // segment * segment
        bits = self._windows.allocate((1, steps // 8), values)
        if steps:
            self._windows.run(self._jobs(values, steps, bits), lock_pages=lock_pages)
        self._held = self._slice(values, steps - overlap, None)[0].copy()
        self.position += steps
        return bits

    def flush(self) -> tuple[Any, int]:
        """[1, byte] and the number of bits in it: the rest, with no knowledge of the end."""
        code, overlap = self._code, self._windows.overlap
        held = np.empty(0, np.int8) if self._held is None else self._held
        before = code.coded_bits(self.position - overlap)
        steps = max(code._steps_reaching(max(before + len(held), 0)) - self.position, 0)
        bits = self._windows.allocate((1, round_up(steps, self._windows.segment) // 8), held)
        if steps:
            values = np.pad(held, (0, code.coded_bits(self.position + steps) - before - len(held)))
            layout = Layout(
                self._windows.segment, overlap, steps, -overlap, overlap + steps, self.position
            )
            self._windows.run([(values[None], layout, bits)])
        self.position, self._held = 0, None
        return bits, steps

    def _jobs(self, values: Any, steps: int, bits: Any) -> Iterator[Job]:
        segment, overlap = self._windows.segment, self._windows.overlap
        # The first piece is short, since it has to be copied to join it to the held values.
        done, most = 0, LANES * segment
        while count := min(most, steps - done):
            layout = Layout(
                segment, overlap, count, -overlap, count + 2 * overlap, self.position + done
            )
            piece = self._slice(values, done - overlap, done + count + overlap)
            yield piece, layout, bits[:, done // 8 : (done + count) // 8]
            done, most = done + count, round_up(self._windows.piece_steps, LANES * segment)

    def _slice(self, values: Any, first: int, last: int | None) -> Any:
        """[1, value] for those steps from `position`: a view of `values` where that is possible."""
        code, held = self._code, self._held
        origin = code.coded_bits(self.position - self._windows.overlap) + len(held)
        start = code.coded_bits(self.position + first) - origin
        stop = len(values) if last is None else code.coded_bits(self.position + last) - origin
        if start >= 0:
            return values[None, start:stop]
        parts = held[None, start : stop if stop < 0 else None], values[None, : max(stop, 0)]
        return np.concatenate(parts, axis=1)
