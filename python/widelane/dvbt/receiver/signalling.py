"""Decides from TPS which parameters hold for each symbol."""

from collections.abc import Callable

import numpy as np

from widelane.dvbt.standard.frame import PILOT_PHASES
from widelane.dvbt.standard.parameters import Parameters
from widelane.dvbt.standard.tps import FRAME_SYMBOLS, SUPERFRAME_SYMBOLS, TpsReader


class Signalling:
    """Follows the TPS of a signal, for as long as its mode and guard stay the same.

    EN 300 744 clause 4.6.2 has a change announced a superframe ahead, but some modulators make it
    at once. The two are told apart by whether the old parameters still decode.

    Args:
        reader: It outlives this, so as to keep the cell id across a gap.
        mode: The signal's. A frame that names another is ignored, as that change ends the lock.
        guard: The signal's, likewise.
        parameters: They serve if the signal ends before a TPS frame does.

    Attributes:
        parameters: Those of the next symbol, or None if they are not known.
        symbol_number: The next symbol's place in its superframe, or None if it is not known.
    """

    def __init__(
        self, reader: TpsReader, *, mode: str, guard: str, parameters: Parameters | None
    ) -> None:
        self._reader = reader
        self._mode, self._guard = mode, guard
        self.parameters = parameters
        self.symbol_number: int | None = None
        self._announced: Parameters | None = None  # for the next superframe

    @property
    def cell_id(self) -> int | None:
        return self._reader.cell_id

    def read(
        self,
        bits: np.ndarray,
        count: int,
        *,
        is_first_batch: bool,
        decodes: Callable[[Parameters], bool],
    ) -> int:
        """Take up a batch's parameters, and return how many symbols they hold for.

        Args:
            bits: The TPS bit of each symbol from the next one on.
            count: The most symbols that the batch may have.
            is_first_batch: If so, the first frame's parameters hold for the symbols before it too.
            decodes: Tells whether the batch decodes with given parameters.
        """
        if self._announced and self.symbol_number == 0:
            self.parameters, self._announced = self._announced, None
        frames = self._reader.frames(bits)
        if frames:
            number = frames[0].number * FRAME_SYMBOLS - frames[0].start
            self.symbol_number = number % SUPERFRAME_SYMBOLS
        frames = [each for each in frames if self._is_same_signal(each.parameters)]
        if frames and is_first_batch:
            self.parameters = frames[0].parameters

        for frame in frames:
            if frame.parameters in (self.parameters, self._announced):
                continue
            if frame.start >= PILOT_PHASES:
                # The batch ends here, so that the next one starts with the frame that changes.
                count = min(count, frame.start)
                break
            assert self.parameters is not None
            if decodes(self.parameters):
                self._announced = frame.parameters
            else:
                self.parameters, self._announced = frame.parameters, None
        if self._announced and self.symbol_number is not None:
            count = min(count, SUPERFRAME_SYMBOLS - self.symbol_number)
        self._reader.advance(bits[:count])
        return count

    def advance(self, count: int) -> None:
        """Move on, once `count` symbols have been demodulated."""
        if self.symbol_number is not None:
            self.symbol_number = (self.symbol_number + count) % SUPERFRAME_SYMBOLS

    def _is_same_signal(self, parameters: Parameters) -> bool:
        return parameters.mode == self._mode and parameters.guard == self._guard
