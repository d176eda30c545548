"""OFDM FFT."""

from functools import partial

import numpy as np
from gnuradio.widelane.base.messages import Fields, Pmt
from gnuradio.widelane.base.transform import Transform
from numpy.typing import ArrayLike

from widelane.dsp.schedule import Schedule
from widelane.errors import check_count
from widelane.ofdm import OfdmTransform

_CPU_CALL_BYTES, _GPU_CALL_BYTES = 2 << 20, 32 << 20


def _vector(length: int) -> np.dtype:
    return np.dtype((np.complex64, (length,)))


class ofdm_fft(Transform):
    """A vector for each symbol in and out. The first five arguments are those of fft.fft_vcc."""

    def __init__(
        self,
        fft_size: int,
        forward: bool = True,
        window: ArrayLike | None = None,
        shift: bool = False,
        nthreads: int = 1,
        *,
        guard: int = 0,
        offset: float = 0.0,
        carriers: ArrayLike | None = None,
        device: str = "auto",
    ) -> None:
        self._make = partial(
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
            {"offset": self._on_offset},
            _GPU_CALL_BYTES if engine.device.is_gpu else _CPU_CALL_BYTES,
        )

    def set_window(self, window: ArrayLike | None) -> None:
        self._later("window", lambda: self._engine.set_window(window))

    def set_offset(self, offset: float) -> None:
        self._later("offset", lambda: self._engine.set_offset(offset))

    def _begin(self) -> None:
        self._engine = self._make()
        self._offsets: Schedule[float] = Schedule()

    def _on_offset(self, message: Pmt) -> None:
        fields = Fields(message)
        symbol = check_count("'symbol'", fields.integer("symbol", 0), 0, 2**62)
        self._offsets.add(symbol, self._engine._check_offset(fields.number("offset")))

    def _convert(self, items: np.ndarray, out: np.ndarray) -> None:
        engine = self._engine
        items, out = items.reshape(len(items), -1), out.reshape(len(out), -1)
        while len(items):
            for offset in self._offsets.due(engine.position)[-1:]:
                engine.set_offset(offset)
            count = self._offsets.quiet_for(engine.position, len(items))
            engine.process(items[:count], out[:count], lock_pages=True)
            items, out = items[count:], out[count:]

    def _pause(self) -> None:
        self._engine.release()
