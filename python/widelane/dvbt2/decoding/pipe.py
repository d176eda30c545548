"""Follows one PLP from frame to frame."""

from typing import Any

import numpy as np

from widelane.device import Device
from widelane.dvbt2.decoding.packets import NO_PACKETS, Unpacker
from widelane.dvbt2.decoding.words import WordDecoder
from widelane.dvbt2.standard.frame import Frame
from widelane.dvbt2.standard.signalling import Plp, Post, Pre
from widelane.dvbt2.standard.signalling_code import PRE_CELLS
from widelane.dvbt2.symbols.equaliser import Equalised


class PipeDecoder:
    """Its `unpacker` has the counts of packets."""

    def __init__(self, device: Device, threads: int) -> None:
        self._device, self._threads = device, threads
        self.unpacker = Unpacker()
        self._cells: Any = None  # of the latest frame
        self._decoder: WordDecoder | None = None
        self._addresses: tuple[Any, Any, Any] = None, None, None  # what for, places and partners
        self._parts: list[Any] = []  # of the interleaving frame so far

    def miss(self, plp: Plp, frames: float) -> None:
        """So many T2 frames were not received."""
        visits = frames / max(plp.frame_interval, 1) + len(self._parts)
        self.unpacker.miss(visits * plp.blocks / plp.frames_spanned)
        self._parts = []

    def some_cells(self, count: int) -> np.ndarray | None:
        """Equalised ones of the latest frame, for drawing."""
        if self._cells is None:
            return None
        real, imaginary, weights = self._device.to_host(self._cells[:count]).T
        return (real + np.complex64(1j) * imaginary) * (1 / (weights + np.finfo(np.float32).tiny))

    def _places(self, frame: Frame, pre: Pre) -> tuple[Any, Any]:
        """Where each address lies, and for MISO its partner."""
        skipped = (PRE_CELLS + pre.post_cells) // frame.p2_symbols
        if self._addresses[0] != (frame, skipped):
            xp = self._device.xp
            places = partners = xp.asarray(np.concatenate(frame.places(skipped)))
            if frame.is_miso:
                partners = xp.asarray(np.concatenate(frame.places(skipped, of_partners=True)))
            self._addresses = (frame, skipped), places, partners
        return self._addresses[1:]

    def take(
        self, equalised: Equalised, frame: Frame, pre: Pre, post: Post, plp: Plp
    ) -> np.ndarray:
        """The packets [packet, byte] that a frame completes."""
        coding, part, xp = plp.coding, plp.part_in(post.frame_number), self._device.xp
        if coding is None or part is None or not plp.blocks:
            return NO_PACKETS
        count = plp.blocks * coding.cells // plp.frames_spanned
        runs = post.runs_of(plp, count)
        places, partners = (
            table[runs[0]] if len(runs) == 1 else xp.concatenate([table[run] for run in runs])
            for table in self._places(frame, pre)
        )
        if (
            part != len(self._parts)
            or len(places) * plp.frames_spanned != plp.blocks * coding.cells
        ):
            self.miss(plp, max(plp.frame_interval, 1))
            return NO_PACKETS
        self._cells = equalised.cells(places, partners)
        self._parts.append(self._cells)
        if len(self._parts) < plp.frames_spanned:
            return NO_PACKETS
        parts, self._parts = self._parts, []
        if self._decoder is None or self._decoder.coding != coding:
            self._decoder = WordDecoder(coding, self._device, self._threads)
        cells = parts[0] if len(parts) == 1 else xp.concatenate(parts)
        return self.unpacker.take(self._decoder.decode(cells, plp.interleavings))
