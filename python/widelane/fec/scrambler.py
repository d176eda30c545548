"""Additive and self-synchronising scramblers."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import _widelane
from widelane.dsp.schedule import Schedule
from widelane.errors import InputError, check_choice, check_count
from widelane.fec.bits import PACKINGS, as_bytes, bits_per_item

_MAX_DEGREE = 32
_DVB = {"polynomial": (15, 14), "seed": 0xA9}
_PRESETS: dict[str, dict[str, Any]] = {
    "802.11": {"polynomial": (7, 4), "seed": 0x7F},
    "dvb": _DVB,
    "dvb-ts": _DVB,
    # The standard writes its polynomial the other way round, and sends the register's ones first.
    "ccsds": {"polynomial": (8, 5, 3, 1), "seed": 0xFF, "delay": 8},
}
SCRAMBLERS = tuple(_PRESETS)
_native = _widelane.fec
_PACKINGS = dict(
    zip(PACKINGS, (_native.Packing.unpacked, _native.Packing.high_first, _native.Packing.low_first))
)
_PACKET_BYTES, _GROUP_PACKETS = 188, 8


class Scrambler:
    """Scrambles or, with `descramble`, undoes it. Give a `preset`, or a polynomial and a seed.

    A term x^t of the polynomial taps the bit that entered the register t steps ago, and bit t - 1
    of the seed starts there. The polynomial is text ("x^7 + x^4 + 1") or the exponents (7, 4).
    The output is taken `delay` stages after the feedback. The register returns to its seed
    `period_bits` after each reset, or never if that is zero.
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        polynomial: str | Sequence[int] | None = None,
        seed: int | None = None,
        self_synchronising: bool = False,
        descramble: bool = False,
        delay: int = 0,
        period_bits: int = 0,
        packing: str = "unpacked",
    ) -> None:
        if preset is not None:
            preset = check_choice("the preset", str(preset).strip().lower(), SCRAMBLERS)
            if polynomial is not None or self_synchronising or delay:
                raise InputError("a preset takes no polynomial or delay, and is additive")
            polynomial, delay = _PRESETS[preset]["polynomial"], _PRESETS[preset].get("delay", 0)
            seed = _PRESETS[preset]["seed"] if seed is None else seed
        exponents = _read_exponents(polynomial)
        self._degree = max(exponents)
        self._stages = max(self._degree, check_count("delay", delay, 0, _MAX_DEGREE))
        self._additive, self._transport = not self_synchronising, preset == "dvb-ts"
        self._item_bits = bits_per_item(packing)
        action = "additive" if self._additive else "descramble" if descramble else "scramble"
        self._register = _native.Scrambler(
            _native.Action.__members__["pattern" if self._transport else action],
            _PACKINGS[packing],
            sum(1 << (t - 1) for t in exponents),
            int(delay),
            _energy_dispersal() if self._transport else [],
        )
        self.seed = self._check_seed(seed or 0)
        self._register.reset(self.seed)
        self.set_period(period_bits)
        self.position = 0  # bits so far
        self._resets: Schedule[tuple[int, int | None]] = Schedule()

    @staticmethod
    def gnuradio_settings(mask: int, seed: int, length: int) -> dict[str, Any]:
        """The polynomial, seed and delay of GNU Radio's scramblers with those arguments."""
        stages = check_count("length", length, 0, _MAX_DEGREE - 1) + 1
        mask = check_count("mask", mask, 1, (1 << stages) - 1)
        seed = check_count("seed", seed, 0, (1 << stages) - 1)
        exponents = [stages - i for i in range(stages) if mask >> i & 1]
        return {
            "polynomial": exponents,
            "seed": int(f"{seed:0{stages}b}"[::-1], 2),
            "delay": stages,
        }

    def set_period(self, period_bits: int) -> None:
        period_bits = check_count("period_bits", period_bits, 0, 2**62)
        if self._transport and period_bits:
            raise InputError("dvb-ts restarts every eight packets, and takes no other period")
        self._register.set_period(period_bits)

    def reset(self, *, bit: int | None = None, seed: int | None = None) -> None:
        """Load the seed just before that bit of the stream, or at once. A new seed stays."""
        bit = self.position if bit is None else check_count("bit", bit, 0, 2**62)
        self._resets.add(bit, (bit, None if seed is None else self._check_seed(seed)))

    def process(self, items: ArrayLike | bytes, out: np.ndarray | None = None) -> np.ndarray:
        """As many bytes as it is given, in `out` if that is given."""
        items = as_bytes(items)
        out = np.empty_like(items) if out is None else out
        start, self.position = self.position, self.position + len(items) * self._item_bits
        resets = []
        for bit, seed in self._resets.due(self.position - 1) if len(items) else []:
            self.seed = self.seed if seed is None else seed
            resets.append((max(bit - start, 0), self.seed))
        self._register.process(items, out, resets)
        return out

    def _check_seed(self, seed: int) -> int:
        seed = check_count("the seed", seed, 0, (1 << self._stages) - 1)
        if self._additive and not seed % (1 << self._degree):
            raise InputError("an additive scrambler needs a seed that is not all zeros")
        if self._transport and seed != _DVB["seed"]:
            raise InputError("dvb-ts has a fixed seed")
        return seed


def _energy_dispersal() -> list[int]:
    """EN 300 744 clause 4.3.1: the first sync byte of eight is inverted, and the rest pass."""
    sequence = Scrambler("dvb", packing="packed").process(bytes(_GROUP_PACKETS * _PACKET_BYTES))
    pattern = np.roll(sequence, 1)
    pattern[::_PACKET_BYTES] = 0
    pattern[0] = 0xFF
    return np.unpackbits(pattern).tolist()


def _read_exponents(polynomial: Any) -> list[int]:
    exponents: list[Any] = []
    if isinstance(polynomial, str):
        terms = "".join(polynomial.lower().split()).split("+")
        found = [re.fullmatch(r"1|[xd](?:(?:\^|\*\*)?(\d{1,9}))?", term) for term in terms]
        if all(found):
            exponents = [0 if m[0] == "1" else int(m[1] or 1) for m in found if m]
    elif isinstance(polynomial, list | tuple | np.ndarray):
        exponents = list(polynomial)
    if not all(isinstance(t, Integral) for t in exponents) or not any(exponents):
        raise InputError(
            f"the polynomial must be like 'x^7 + x^4 + 1' or (7, 4), not {polynomial!r}"
        )
    if len(set(exponents)) < len(exponents):
        raise InputError(f"the polynomial {polynomial!r} repeats an exponent")
    return [check_count("an exponent", t, 1, _MAX_DEGREE) for t in exponents if t]
