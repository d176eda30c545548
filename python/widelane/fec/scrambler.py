"""Additive and self-synchronising scramblers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import _widelane
from widelane.dsp.schedule import Schedule
from widelane.errors import InputError, check_count
from widelane.fec.bits import as_bytes, bits_per_item, mirrored
from widelane.fec.notation import read_exponents
from widelane.settings.fec import (
    DELAY,
    MOST_STAGES,
    MOST_STREAM_BITS,
    PACKING,
    PERIOD_BITS,
    SCRAMBLER_PRESET,
)


@dataclass(frozen=True, kw_only=True)
class _Preset:
    exponents: tuple[int, ...]
    seed: int
    delay: int = 0


_DVB = _Preset(exponents=(15, 14), seed=0xA9)  # EN 300 744 clause 4.3.1
_PRESETS = {
    "802.11": _Preset(exponents=(7, 4), seed=0x7F),
    "dvb": _DVB,
    "dvb-ts": _DVB,
    # The standard writes its polynomial the other way round, and sends the register's ones first.
    "ccsds": _Preset(exponents=(8, 5, 3, 1), seed=0xFF, delay=8),
}
_Action, _Packing = _widelane.fec.Action, _widelane.fec.Packing
_PACKINGS = {
    "unpacked": _Packing.unpacked,
    "packed": _Packing.high_first,
    "packed-lsb": _Packing.low_first,
}
_PACKET_BYTES = 188  # of an MPEG transport stream
_DISPERSAL_PACKETS = 8  # DVB's energy dispersal restarts after so many


class Scrambler:
    """Scrambles a stream of bits, or undoes that. Give a preset, or a polynomial and a seed.

    Args:
        preset: The additive scrambler of a standard; one of SCRAMBLERS.
        polynomial: Text ("x^7 + x^4 + 1") or the exponents (7, 4). A term x^t taps the bit that
            entered the register t steps ago.
        seed: The register's first content, with bit t - 1 in stage t. None takes the preset's, or
            else zero, which only a self-synchronising scrambler allows.
        self_synchronising: Feed the data through the register, instead of adding the register's
            own sequence to it.
        descramble: Undo the scrambling. An additive scrambler does the same either way.
        delay: The output is taken this many stages after the feedback.
        period_bits: The register returns to its seed this long after each reset. 0 is never.
        packing: How the bytes hold their bits; one of PACKINGS.

    Attributes:
        position: How many bits have been processed.
    """

    def __init__(
        self,
        preset: str | None = SCRAMBLER_PRESET.default,
        *,
        polynomial: str | Sequence[int] | None = None,
        seed: int | None = None,
        self_synchronising: bool = False,
        descramble: bool = False,
        delay: int = DELAY.default,
        period_bits: int = PERIOD_BITS.default,
        packing: str = PACKING.default,
    ) -> None:
        if preset is not None:
            preset = SCRAMBLER_PRESET.check(str(preset).strip().lower())
            if polynomial is not None or self_synchronising or delay:
                raise InputError("a preset takes no polynomial or delay, and is additive")
            polynomial, delay = _PRESETS[preset].exponents, _PRESETS[preset].delay
            if seed is None:
                seed = _PRESETS[preset].seed
        exponents = read_exponents(polynomial)
        delay = DELAY.check(delay)
        self._degree = max(exponents)
        self._stages = max(self._degree, delay)
        self._is_additive = not self_synchronising
        self._is_energy_dispersal = preset == "dvb-ts"
        self._item_bits = bits_per_item(PACKING.check(packing))

        pattern = []
        if self._is_energy_dispersal:
            action, pattern = _Action.pattern, _energy_dispersal()
        elif self._is_additive:
            action = _Action.additive
        else:
            action = _Action.descramble if descramble else _Action.scramble
        self._register = _widelane.fec.Scrambler(
            action=action,
            packing=_PACKINGS[packing],
            taps=sum(1 << (exponent - 1) for exponent in exponents),
            delay=delay,
            pattern=pattern,
        )
        self.seed = self._check_seed(seed or 0)
        self._register.reset(self.seed)
        self.set_period(period_bits)
        self.position = 0
        self._resets: Schedule[tuple[int, int | None]] = Schedule()  # the bit, and a new seed

    @staticmethod
    def gnuradio_settings(mask: int, seed: int, length: int) -> dict[str, Any]:
        """The polynomial, seed and delay that give the output of GNU Radio's scramblers.

        Args:
            mask: GNU Radio's mask of taps.
            seed: GNU Radio's seed.
            length: GNU Radio's length, which is one less than the number of stages.
        """
        stages = check_count("length", length, 0, MOST_STAGES - 1) + 1
        mask = check_count("mask", mask, 1, (1 << stages) - 1)
        seed = check_count("seed", seed, 0, (1 << stages) - 1)
        # GNU Radio's register shifts the other way: its bit 0 is the oldest.
        exponents = [stages - i for i in range(stages) if (mask >> i) & 1]
        return {"polynomial": exponents, "seed": mirrored(seed, stages), "delay": stages}

    def set_period(self, period_bits: int) -> None:
        """Change how often the register returns to its seed.

        Args:
            period_bits: As for the constructor.
        """
        period_bits = PERIOD_BITS.check(period_bits)
        if self._is_energy_dispersal and period_bits:
            raise InputError("dvb-ts restarts every eight packets, and takes no other period")
        self._register.set_period(period_bits)

    def reset(self, *, bit: int | None = None, seed: int | None = None) -> None:
        """Load the seed into the register, now or later.

        Args:
            bit: The seed is loaded just before this bit of the stream. None is the next bit.
            seed: A new seed, which later resets use too. None keeps the present one.
        """
        bit = self.position if bit is None else check_count("bit", bit, 0, MOST_STREAM_BITS)
        if seed is not None:
            seed = self._check_seed(seed)
        self._resets.add(bit, (bit, seed))

    def process(self, items: ArrayLike | bytes, out: np.ndarray | None = None) -> np.ndarray:
        """Scramble or descramble more of the stream, and return as many bytes as were given.

        Args:
            items: The next bytes, as `packing` says. They may be cut anywhere.
            out: An array for the result. None makes a new one.
        """
        items = as_bytes(items)
        if out is None:
            out = np.empty_like(items)
        start = self.position
        self.position += len(items) * self._item_bits
        resets = []
        if len(items):
            for bit, seed in self._resets.due(self.position - 1):
                if seed is not None:
                    self.seed = seed
                resets.append((max(bit - start, 0), self.seed))  # a late reset is made at once
        self._register.process(items, out, resets)
        return out

    def _check_seed(self, seed: int) -> int:
        seed = check_count("the seed", seed, 0, (1 << self._stages) - 1)
        fed_back = seed % (1 << self._degree)  # the stages beyond the degree only delay
        if self._is_additive and fed_back == 0:
            raise InputError("an additive scrambler needs a seed that is not all zeros")
        if self._is_energy_dispersal and seed != _DVB.seed:
            raise InputError("dvb-ts has a fixed seed")
        return seed


def _energy_dispersal() -> list[int]:
    """The bits that EN 300 744 clause 4.3.1 adds to eight transport packets."""
    zeros = bytes(_DISPERSAL_PACKETS * _PACKET_BYTES)
    sequence = Scrambler("dvb", packing="packed").process(zeros)
    pattern = np.roll(sequence, 1)  # the sequence starts after the first sync byte
    pattern[::_PACKET_BYTES] = 0  # it runs on during the other sync bytes, but leaves them alone
    pattern[0] = 0xFF  # and the first is inverted
    return np.unpackbits(pattern).tolist()
