"""OFDM FFT."""

from functools import partial

import numpy as np
from gnuradio.widelane.base.messages import Fields, Pmt
from gnuradio.widelane.base.transform import Transform
from numpy.typing import ArrayLike

from widelane.dsp.schedule import Schedule
from widelane.errors import check_count
from widelane.ofdm import OfdmTransform
from widelane.settings.common import DEVICE
from widelane.settings.ofdm import GUARD, NTHREADS, OFFSET

# The most for one call of work(). The GPU needs more, to overlap its copies with its kernels.
_CPU_CALL_BYTES, _GPU_CALL_BYTES = 2 << 20, 32 << 20
_LAST_SYMBOL = 2**62  # that a message may name


def _vector(length: int) -> np.dtype:
    return np.dtype((np.complex64, (length,)))


class ofdm_fft(Transform):
    """An FFT with the steps that OFDM puts around it. It takes and gives a vector for each symbol.

    The first five arguments are those of GNU Radio's fft.fft_vcc, which it can replace.

    Args:
        fft_size: The FFT's size.
        forward: Whether the input is in time.
        window: A factor for each input value after any guard. None or empty is no window.
        shift: Whether all the bins are ordered from the lowest frequency up, and not from DC.
        nthreads: Threads for the CPU.
        guard: The samples of cyclic prefix, which it drops going forward and otherwise adds.
        offset: The frequency error to remove, in carrier spacings. Only a forward transform does.
        carriers: The bins to keep or fill, in order, with 0 at DC. None or empty is all.
        device: `auto`, `cpu` or `cuda`. `auto` takes a GPU if there is one.
    """

    def __init__(
        self,
        fft_size: int,
        forward: bool = True,
        window: ArrayLike | None = None,
        shift: bool = False,
        nthreads: int = NTHREADS.default,
        *,
        guard: int = GUARD.default,
        offset: float = OFFSET.default,
        carriers: ArrayLike | None = None,
        device: str = DEVICE.default,
    ) -> None:
        self._make_engine = partial(
            OfdmTransform,
            fft_size,
            forward=forward,
            window=window,
            shift=shift,
            guard=guard,
            offset=offset,
            carriers=carriers,
            device=device,
            threads=nthreads,
        )
        self._begin()
        engine = self._engine
        self.device = str(engine.device)
        super().__init__(
            "OFDM FFT",
            _vector(engine.input_size),
            _vector(engine.output_size),
            handlers={"offset": self._on_offset},
            call_bytes=_GPU_CALL_BYTES if engine.device.is_gpu else _CPU_CALL_BYTES,
        )

    def set_window(self, window: ArrayLike | None) -> None:
        """Change the window while the flowgraph runs.

        Args:
            window: As for the constructor.
        """
        self._later("window", lambda: self._engine.set_window(window))

    def set_offset(self, offset: float) -> None:
        """Change the derotation while the flowgraph runs, with no jump in phase.

        Args:
            offset: The frequency error to remove, in carrier spacings.
        """
        self._later("offset", lambda: self._engine.set_offset(offset))

    def _begin(self) -> None:
        self._engine = self._make_engine()
        self._offsets: Schedule[float] = Schedule()

    def _on_offset(self, message: Pmt) -> None:
        fields = Fields(message)
        symbol = check_count("'symbol'", fields.integer("symbol", 0), 0, _LAST_SYMBOL)
        self._offsets.add(symbol, self._engine.check_offset(fields.number("offset")))

    def _convert(self, items: np.ndarray, out: np.ndarray) -> None:
        engine = self._engine
        items, out = items.reshape(len(items), -1), out.reshape(len(out), -1)
        # The symbols are cut wherever a message changes the offset.
        while len(items):
            if due := self._offsets.due(engine.position):
                engine.set_offset(due[-1])
            count = self._offsets.quiet_for(engine.position, len(items))
            engine.process(items[:count], out[:count], lock_pages=True)
            items, out = items[count:], out[count:]

    def _pause(self) -> None:
        self._engine.release()
