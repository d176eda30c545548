"""Cuts an endless stream of soft values into windows, at places fixed by their index."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from widelane.fec.bits import round_up
from widelane.fec.windows import LANES, Job, Layout, WindowDecoder


class StreamDecoder:
    """Decodes a stream of int8 soft values to packed bits, with the high bit first.

    It takes and returns NumPy arrays or, on the GPU, CuPy arrays throughout.

    Args:
        windows: The decoder of the windows, which has the code and the device.

    Attributes:
        position: How many bits have been decoded.
    """

    def __init__(self, windows: WindowDecoder) -> None:
        self._windows = windows
        self._code = windows.code
        self.position = 0
        self._held: Any = None  # the values so far, from one overlap before `position`

    def process(self, values: Any, *, lock_pages: bool = False) -> Any:
        """Decode every whole segment whose overlap has arrived, and return [1, byte]."""
        code, segment, overlap = self._code, self._windows.segment, self._windows.overlap
        if self._held is None:
            # The overlap before the stream's first step is unknown. coded_bits() is negative there.
            self._held = np.zeros_like(values, shape=-code.coded_bits(-overlap))
        values_arrived = self._held_from() + len(self._held) + len(values)
        steps_arrived = code.steps_reaching(values_arrived + 1) - 1
        steps = max(steps_arrived - overlap - self.position, 0) // segment * segment
        bits = self._windows.allocate((1, steps // 8), values)
        if steps:
            self._windows.run(self._jobs(values, steps, bits), lock_pages=lock_pages)
        self._held = self._slice(values, steps - overlap, None)[0].copy()
        self.position += steps
        return bits

    def flush(self) -> tuple[Any, int]:
        """Decode the rest, not knowing its last state. Returns [1, byte] and the number of bits."""
        code, segment, overlap = self._code, self._windows.segment, self._windows.overlap
        held = np.empty(0, np.int8) if self._held is None else self._held
        values_arrived = self._held_from() + len(held)
        steps = max(code.steps_reaching(max(values_arrived, 0)) - self.position, 0)
        bits = self._windows.allocate((1, round_up(steps, segment) // 8), held)
        if steps:
            lacking = code.coded_bits(self.position + steps) - values_arrived  # in the last step
            layout = Layout(
                segment=segment,
                overlap=overlap,
                steps=steps,
                first_received=-overlap,
                received=overlap + steps,
                stream_step=self.position,
            )
            self._windows.run([(np.pad(held, (0, lacking))[None], layout, bits)])
        self.position = 0
        self._held = None
        return bits, steps

    def _held_from(self) -> int:
        """The index in the stream of the first value that is held."""
        return self._code.coded_bits(self.position - self._windows.overlap)

    def _jobs(self, values: Any, steps: int, bits: Any) -> Iterator[Job]:
        """The next `steps`, in pieces that fill every vector lane."""
        segment, overlap = self._windows.segment, self._windows.overlap
        # The first piece is short, since it has to be copied to join it to the held values.
        piece_steps = LANES * segment
        done = 0
        while done < steps:
            count = min(piece_steps, steps - done)
            layout = Layout(
                segment=segment,
                overlap=overlap,
                steps=count,
                first_received=-overlap,
                received=count + 2 * overlap,
                stream_step=self.position + done,
            )
            piece = self._slice(values, done - overlap, done + count + overlap)
            yield piece, layout, bits[:, done // 8 : (done + count) // 8]
            done += count
            piece_steps = round_up(self._windows.piece_steps, LANES * segment)

    def _slice(self, values: Any, first_step: int, end_step: int | None) -> Any:
        """[1, value] for a range of steps, out of the held values and the new `values` after them.

        Steps count from `position`. The result is a view of `values` where that is possible.
        """
        code, held = self._code, self._held
        # `start` and `stop` index the new values, so they are negative within the held ones.
        new_from = self._held_from() + len(held)
        start = code.coded_bits(self.position + first_step) - new_from
        stop = len(values)
        if end_step is not None:
            stop = code.coded_bits(self.position + end_step) - new_from
        if start >= 0:
            return values[None, start:stop]
        old = held[None, start:stop] if stop < 0 else held[None, start:]
        return np.concatenate((old, values[None, : max(stop, 0)]), axis=1)
