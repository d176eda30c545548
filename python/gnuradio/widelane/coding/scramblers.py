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
from widelane.fec.bits import bits_per_item
from widelane.settings.fec import DELAY, PACKING, PERIOD_BITS, SCRAMBLER_PRESET

_CALL_BYTES = 1 << 20  # enough to make the cost of a call from GNU Radio negligible
_BYTE = np.dtype(np.uint8)


class scrambler(Transform):
    """Scrambles a stream of bytes. Give a preset, a polynomial, or GNU Radio's three numbers.

    A message on the port `reset` loads the seed at the bit that it names.

    Args:
        preset: The additive scrambler of a standard: "802.11", "dvb", "dvb-ts" or "ccsds".
        polynomial: Text ("x^7 + x^4 + 1") or the exponents (7, 4). A term x^t taps the bit that
            entered the register t steps ago.
        seed: The register's first content, with bit t - 1 in stage t. None takes the preset's.
        delay: The output is taken this many stages after the feedback.
        gnuradio: The mask, seed and length of GNU Radio's scramblers, in place of a polynomial,
            seed and delay.
        self_synchronising: Feed the data through the register, instead of adding the register's
            own sequence to it.
        packing: How the bytes hold their bits: "unpacked", "packed" or "packed-lsb".
        period_bits: The register returns to its seed this long after each reset. 0 is never.
        reset_tag: The key of the tags at which the seed is loaded, or "" for none.
    """

    _DESCRAMBLES = False

    def __init__(
        self,
        *,
        preset: str | None = SCRAMBLER_PRESET.default,
        polynomial: str | Sequence[int] | None = None,
        seed: int | None = None,
        delay: int = DELAY.default,
        gnuradio: Sequence[int] | None = None,
        self_synchronising: bool = False,
        packing: str = PACKING.default,
        period_bits: int = PERIOD_BITS.default,
        reset_tag: str = "",
    ) -> None:
        register: dict[str, Any] = {"polynomial": polynomial, "seed": seed, "delay": delay}
        if gnuradio is not None:
            if len(gnuradio) != 3 or polynomial is not None or seed is not None or delay:
                raise InputError(
                    "gnuradio is (mask, seed, length), and takes no polynomial, seed or delay"
                )
            register = Scrambler.gnuradio_settings(*gnuradio)
        self._make_engine = partial(
            Scrambler,
            preset,
            self_synchronising=self_synchronising,
            descramble=self._DESCRAMBLES,
            packing=packing,
            period_bits=period_bits,
            **register,
        )
        self._begin()
        self._item_bits = bits_per_item(packing)
        self._reset_key = symbol(reset_tag) if reset_tag else None
        super().__init__(
            "Descrambler" if self._DESCRAMBLES else "Scrambler",
            source=_BYTE,
            target=_BYTE,
            handlers={"reset": self._on_reset},
            call_bytes=_CALL_BYTES,
        )

    def set_period_bits(self, period_bits: int) -> None:
        """Change how often the register returns to its seed, from any thread.

        Args:
            period_bits: As for the constructor.
        """
        self._later("period", lambda: self._engine.set_period(period_bits))

    def _begin(self) -> None:
        self._engine = self._make_engine()

    def _on_reset(self, message: Pmt) -> None:
        fields = Fields(message)
        self._reset(fields.integer("bit", self._engine.position), fields)

    def _reset(self, bit: int, fields: Fields) -> None:
        self._engine.reset(bit=bit, seed=fields.integer("seed") if "seed" in fields else None)

    def _convert(self, items: np.ndarray, out: np.ndarray) -> None:
        tags = []
        if self._reset_key is not None:
            tags = self.get_tags_in_window(0, 0, len(items), self._reset_key)
        done = 0
        for tag in sorted(tags, key=lambda tag: tag.offset):
            tagged = tag.offset - self.nitems_read(0)
            self._engine.process(items[done:tagged], out[done:tagged])
            done = tagged
            try:
                self._reset_in_next_item(tag.value)
            except InputError as error:
                self._drop("a reset tag", error)
        self._engine.process(items[done:], out[done:])

    def _reset_in_next_item(self, tag_value: Pmt) -> None:
        # A dict may give a bit and a seed. Any other value, such as a packet's length, is ignored.
        is_dict = pmt.is_pair(tag_value) and pmt.is_dict(tag_value)
        fields = Fields(tag_value if is_dict else pmt.PMT_NIL)
        bit_in_item = check_count("'bit'", fields.integer("bit", 0), 0, self._item_bits - 1)
        self._reset(self._engine.position + bit_in_item, fields)


class descrambler(scrambler):
    """Undoes a scrambler that has the same settings.

    Args:
        preset: The additive scrambler of a standard: "802.11", "dvb", "dvb-ts" or "ccsds".
        polynomial: Text ("x^7 + x^4 + 1") or the exponents (7, 4).
        seed: The register's first content. A self-synchronising descrambler needs none.
        delay: The scrambler's delay.
        gnuradio: The mask, seed and length of GNU Radio's scramblers, in place of a polynomial,
            seed and delay.
        self_synchronising: Whether the scrambler feeds the data through its register.
        packing: How the bytes hold their bits: "unpacked", "packed" or "packed-lsb".
        period_bits: The register returns to its seed this long after each reset. 0 is never.
        reset_tag: The key of the tags at which the seed is loaded, or "" for none.
    """

    _DESCRAMBLES = True
