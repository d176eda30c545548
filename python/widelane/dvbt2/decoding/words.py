"""From the cells of one interleaving frame to its decoded words."""

import math
import struct
from functools import lru_cache
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import by_value, launch
from widelane.dvbt2.standard.cells import Coding, unit_of
from widelane.fec import DecodedWords, LdpcDecoder

_ITERATIONS = 50  # more would gain about 0.1 dB at best, and slow a weak signal down
_CPU_WORDS_PER_THREAD = 8  # at a time, whose soft bits then stay in the cache


class WordDecoder:
    """Has the tables for one coding."""

    def __init__(self, coding: Coding, device: Device, threads: int) -> None:
        self.coding, self._device, self._threads = coding, device, threads
        self._ldpc = LdpcDecoder(
            coding.code, iterations=_ITERATIONS, device=device.kind, threads=threads
        )
        point, bit = np.divmod(coding.bit_places, coding.cell_bits)
        self._sources = device.xp.asarray((bit * coding.cells + point).astype(np.uint16))
        self._order = device.xp.asarray(coding.cell_order.astype(np.int32))
        self._layout = lru_cache(4)(lambda *sizes: device.xp.asarray(coding.block_layout(*sizes)))
        unit, angle = unit_of(coding.cell_bits), coding.rotation_rad
        numbers = coding.cells, coding.cell_bits, coding.is_rotated
        self._mapping = struct.pack(
            "3i2f", *numbers, unit * math.cos(angle), unit * math.sin(angle)
        )

    def soft_bits(self, cells: Any, blocks: Any) -> Any:
        """The decoder's steps [word, bit] for some rows of Coding.block_layout()."""
        xp, bits = self._device.xp, self.coding.code.bits
        soft = xp.empty((len(blocks), bits), np.int8)
        if self._device.is_gpu:
            planes = xp.empty(soft.shape, np.int8)
            arguments = by_value(self._mapping), cells, blocks, self._order, planes
            launch("dvbt2/demap.cu", "demap_points", self.coding.cells, *arguments, rows=len(soft))
            launch(
                "dvbt2/demap.cu", "order_bits", bits, planes, self._sources, soft, rows=len(soft)
            )
        else:
            orders = self._order, self._sources
            _widelane.dvbt2.demap_blocks(self._mapping, cells, blocks, *orders, soft, self._threads)
        return soft

    def decode(self, cells: Any, interleavings: int) -> DecodedWords:
        """`cells` are whole blocks, as Equalised.cells() gives them."""
        blocks = self._layout(len(cells) // self.coding.cells, interleavings)
        step = len(blocks) if self._device.is_gpu else _CPU_WORDS_PER_THREAD * self._threads
        parts = [
            self._ldpc.decode_steps(self.soft_bits(cells, blocks[at : at + step]), is_grouped=True)
            for at in range(0, len(blocks), step)
        ]
        if len(parts) == 1:
            return parts[0]
        return DecodedWords(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))
