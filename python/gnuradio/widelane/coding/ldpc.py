"""LDPC Decoder."""

from typing import Any

import numpy as np
import pmt
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import make_tag

from widelane.dsp.rows import Rows
from widelane.fec import LdpcCode, LdpcDecoder
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.fec import LDPC_FRAME, LDPC_ITERATIONS, LDPC_RATE, LDPC_STANDARD


class ldpc_decoder(Block):
    """Decodes the LDPC and BCH codes of DVB-T2 or DVB-S2, from floats in which a one is positive.

    The input must start with a word. The first item of each decoded word has the tag `ldpc_ok`,
    and any tags of its soft bits. `words` and `failures` count them.

    Args:
        standard: "dvbt2" or "dvbs2".
        frame: "normal" for words of 64,800 bits, or "short" for 16,200.
        rate: The code's name in the standard, such as "2/3".
        bch: Whether to go on through the BCH code, and give the baseband frame.
        packed: Whether to give bytes with the high bit first, and not one bit to a byte.
        are_ratios: Whether the input is true log-likelihood ratios. Otherwise any level will do.
        iterations: The most that a word may take.
        device: "cpu", "cuda", or "auto", which takes the CPU.
        threads: The CPU's threads.
    """

    def __init__(
        self,
        *,
        standard: str = LDPC_STANDARD.default,
        frame: str = LDPC_FRAME.default,
        rate: str = LDPC_RATE.default,
        bch: bool = True,
        packed: bool = False,
        are_ratios: bool = False,
        iterations: int = LDPC_ITERATIONS.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        code = LdpcCode(standard, frame, rate)
        self._engine = LdpcDecoder(
            code, bch=bch, iterations=iterations, device=device, threads=threads
        )
        self._packed, self._are_ratios = packed, are_ratios
        self._begin()
        super().__init__(
            "LDPC Decoder", inputs=[np.dtype(np.float32)], outputs=[np.dtype(np.uint8)]
        )

    def _begin(self) -> None:
        self._unfinished = np.empty(0, np.float32)
        self._tags: dict[int, list[Any]] = {}  # by their words
        self.words = self.failures = 0

    def _take_tag(self, index: int, tag: Any) -> None:
        self._tags.setdefault(index // self._engine.code.bits, []).append(tag)

    def _consume(self, rows: Rows) -> None:
        assert self._outlet is not None
        soft = np.concatenate([self._unfinished, rows[0]])
        whole = len(soft) - len(soft) % self._engine.code.bits
        self._unfinished = soft[whole:]
        decoded = self._engine.decode(soft[:whole], are_ratios=self._are_ratios)
        items = decoded.data if self._packed else np.unpackbits(decoded.data, axis=1)
        for is_good in decoded.is_good.tolist():
            verdict = make_tag("ldpc_ok", pmt.from_bool(is_good))
            for tag in (verdict, *self._tags.pop(self.words, [])):
                self._outlet.put_tag(self.words * items.shape[1], tag)
            self.words += 1
            self.failures += not is_good
        self._emit(items.reshape(1, -1))
