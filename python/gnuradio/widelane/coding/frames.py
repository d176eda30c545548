"""Frame Finder, PDU Descrambler and Reed-Solomon Decoder: from a link's bits to its frames."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pmt
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Pmt, join_pdu, split_pdu

from widelane.dsp.rows import Rows
from widelane.fec import FoundFrame, FrameFinder, ReedSolomonDecoder, Scrambler
from widelane.settings.fec import DELAY, INTERLEAVING, PDU_PACKING, SYNC_ERRORS, SYNC_WORD

_BYTE = np.dtype(np.uint8)


class frame_finder(Block):
    """Takes one bit a byte, and sends what follows each sync word as a PDU on the port `pdus`.

    Args:
        frame_bytes: The length of a frame, without its sync word.
        sync_word: Its bytes in hexadecimal. It is found inverted too, and the frame then put right.
        sync_errors: How many of its bits may be wrong, up to an eighth of them.
    """

    def __init__(
        self,
        *,
        frame_bytes: int,
        sync_word: str = SYNC_WORD,
        sync_errors: int = SYNC_ERRORS.default,
    ) -> None:
        self._make_engine = partial(
            FrameFinder, frame_bytes, sync_word=sync_word, sync_errors=sync_errors
        )
        self._begin()
        super().__init__("Frame Finder", inputs=[_BYTE], message_outputs=["pdus"])

    def _begin(self) -> None:
        self._engine = self._make_engine()

    def _consume(self, rows: Rows) -> None:
        for frame in self._engine.process(rows[0]):
            self._publish("pdus", frame, _frame_pdu)


def _frame_pdu(frame: FoundFrame) -> Pmt:
    fields = frame._asdict()
    return join_pdu(pmt.make_dict(), fields.pop("data"), **fields)


class _PduBlock(Block):
    """Turns each PDU on the port `pdus` into another, and keeps nothing between them."""

    def __init__(self, title: str) -> None:
        super().__init__(title, handlers={"pdus": self._on_pdu}, message_outputs=["pdus"])

    def _begin(self) -> None:
        pass

    def _on_pdu(self, message: Pmt) -> None:
        if (result := self._convert(*split_pdu(message, _BYTE))) is not None:
            self._publish("pdus", result, lambda pdu: pdu)

    def _convert(self, metadata: Pmt, payload: np.ndarray) -> Pmt | None:
        raise NotImplementedError


class pdu_descrambler(_PduBlock):
    """Adds a scrambler's sequence to each PDU, from its seed on. It therefore also scrambles.

    Args:
        sequence: The name of a preset, or a polynomial such as "x^9 + x^5 + 1".
        seed: The register's first content, with bit t - 1 in stage t. None takes the preset's.
        delay: For a polynomial, the output is taken this many stages after the feedback.
        packing: How the bytes hold their bits: "unpacked", "packed" or "packed-lsb".
    """

    def __init__(
        self,
        *,
        sequence: str,
        seed: int | None = None,
        delay: int = DELAY.default,
        packing: str = PDU_PACKING.default,
    ) -> None:
        preset, polynomial = (None, sequence) if "x" in sequence.lower() else (sequence, None)
        self._engine = Scrambler(
            preset, polynomial=polynomial, seed=seed, delay=delay, packing=packing
        )
        super().__init__("PDU Descrambler")

    def _convert(self, metadata: Pmt, payload: np.ndarray) -> Pmt:
        self._engine.reset()
        return join_pdu(metadata, self._engine.process(payload))


class reed_solomon_decoder(_PduBlock):
    """Corrects each PDU on the port `pdus`, and sends it on without its parity.

    Args:
        code: The name of a preset, or four numbers: the field's polynomial, the number of parity
            bytes, the first root, and the step between roots.
        interleaving: The number of words in a frame.
        keep_bad: Also send the frames that could not be corrected.
    """

    def __init__(
        self,
        *,
        code: str | Sequence[int],
        interleaving: int = INTERLEAVING.default,
        keep_bad: bool = False,
    ) -> None:
        self._engine = ReedSolomonDecoder(code, interleaving=interleaving)
        self._keep_bad = keep_bad
        super().__init__("Reed-Solomon Decoder")

    def _convert(self, metadata: Pmt, payload: np.ndarray) -> Pmt | None:
        data, corrected = self._engine.decode(payload)
        if corrected is not None:
            return join_pdu(metadata, data, rs_ok=True, rs_corrected=corrected)
        return join_pdu(metadata, data, rs_ok=False) if self._keep_bad else None
