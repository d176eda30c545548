"""Scrambler and Descrambler."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pmt
from gnuradio.widelane.base.messages import Fields, Pmt, symbol
from gnuradio.widelane.base.transform import Transform

from widelane import InputError
from widelane.errors import check_count
from widelane.fec import Scrambler

_CALL_BYTES = 1 << 20
_BYTE = np.dtype(np.uint8)


class scrambler(Transform):
    """Bytes in, as many out. The settings are those of widelane.fec.Scrambler.

    `gnuradio` takes the mask, seed and length of GNU Radio's scramblers, in place of a polynomial,
    seed and delay.
    """

    _DESCRAMBLES = False

    def __init__(
        self,
        *,
        preset: str | None = None,
        polynomial: str | Sequence[int] | None = None,
        seed: int | None = None,
        delay: int = 0,
        gnuradio: Sequence[int] | None = None,
        self_synchronising: bool = False,
        packing: str = "unpacked",
        period_bits: int = 0,
        reset_tag: str = "",
    ) -> None:
        register: dict[str, Any] = {"polynomial": polynomial, "seed": seed, "delay": delay}
        if gnuradio is not None:
            if len(gnuradio) != 3 or polynomial is not None or seed is not None or delay:
                raise InputError(
                    "gnuradio is (mask, seed, length), and takes no polynomial, seed or delay"
                )
            register = Scrambler.gnuradio_settings(*gnuradio)
        self._make = partial(
            Scrambler,
            preset,
            self_synchronising=self_synchronising,
            descramble=self._DESCRAMBLES,
            packing=packing,
            period_bits=period_bits,
            **register,
        )
        self._begin()
        self._tag = reset_tag and symbol(reset_tag)
        title = "Descrambler" if self._DESCRAMBLES else "Scrambler"
        super().__init__(title, _BYTE, _BYTE, {"reset": self._on_reset}, _CALL_BYTES)

    def set_period_bits(self, period_bits: int) -> None:
        self._later("period", lambda: self._engine.set_period(period_bits))

    def _begin(self) -> None:
        self._engine = self._make()

    def _on_reset(self, message: Pmt) -> None:
        fields = Fields(message)
        self._reset(fields.integer("bit", self._engine.position), fields)

    def _reset(self, bit: int, fields: Fields) -> None:
        self._engine.reset(bit=bit, seed=fields.integer("seed") if "seed" in fields else None)

    def _convert(self, items: np.ndarray, out: np.ndarray) -> None:
        engine, done = self._engine, 0
        tags = self.get_tags_in_window(0, 0, len(items), self._tag) if self._tag else []
        first = self.nitems_read(0)
        for tag in sorted(tags, key=lambda tag: tag.offset):
            item = tag.offset - first
            engine.process(items[done:item], out[done:item])
            done = item
            try:
                # Other values, such as a packet's length, mean nothing here.
                described = pmt.is_pair(tag.value) and pmt.is_dict(tag.value)
                fields = Fields(tag.value if described else pmt.PMT_NIL)
                within = check_count("'bit'", fields.integer("bit", 0), 0, engine._item_bits - 1)
                self._reset(engine.position + within, fields)
            except InputError as error:
                self._drop("a reset tag", error)
        engine.process(items[done:], out[done:])


class descrambler(scrambler):
    """Undoes a scrambler with the same settings."""

    _DESCRAMBLES = True
