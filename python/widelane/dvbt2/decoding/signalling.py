"""Decodes the L1 signalling in a frame's P2 symbols. There is little of it, so the host does."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import numpy as np

from widelane.dvbt2.standard.cells import to_cells
from widelane.dvbt2.standard.frame import Frame
from widelane.dvbt2.standard.sequences import scrambler_bits
from widelane.dvbt2.standard.signalling import Post, Pre, read_post, read_pre
from widelane.dvbt2.standard.signalling_code import PRE_CELLS, ShortCode, post_code, pre_code
from widelane.dvbt2.symbols.equaliser import Equalised
from widelane.fec import LdpcCode, LdpcDecoder
from widelane.fec.ldpc.levels import as_steps

_CERTAIN_ZERO = -127


@cache
def _axis(cell_bits: int) -> tuple[np.ndarray, np.ndarray]:
    """The levels of one axis, and their labels as [level, bit]."""
    axis_bits = cell_bits // 2
    labels = np.arange(1 << axis_bits)[:, None] >> np.arange(axis_bits)[::-1] & 1
    return to_cells(np.repeat(labels.ravel(), 2), cell_bits).real.astype(np.float32), labels


def _ratios(cells: np.ndarray, cell_bits: int) -> np.ndarray:
    """The soft bits of cells that are not rotated, in the order in which they are sent."""
    if cell_bits == 1:
        return -4 * cells[:, 0]
    levels, labels = _axis(cell_bits)
    levels = levels[:, None, None]
    costs = levels * (levels * cells[:, 2:] - 2 * cells[:, :2])  # [level, cell, axis]
    ratios = [costs[bit == 0].min(axis=0) - costs[bit == 1].min(axis=0) for bit in labels.T]
    return np.stack(ratios, axis=1).ravel()


@lru_cache(8)
def _places(frame: Frame, first: int, count: int, xp: Any) -> tuple[Any, Any] | None:
    """Those of some signalling cells, which the P2 symbols take in turn, and of their partners."""
    own = slice(first // frame.p2_symbols, (first + count) // frame.p2_symbols)
    kinds = frame.kinds[: frame.p2_symbols]
    if count % frame.p2_symbols or own.stop > len(kinds[0].data):
        return None
    starts = frame.carriers * np.arange(frame.p2_symbols)
    places = np.transpose([kind.data[own] for kind in kinds]) + starts
    partners = np.transpose([kind.partners[own] for kind in kinds]) + starts
    return xp.asarray(places.ravel(), np.int32), xp.asarray(partners.ravel(), np.int32)


def _cells(equalised: Equalised, frame: Frame, first: int, count: int) -> np.ndarray | None:
    places = _places(frame, first, count, equalised.device.xp)
    return None if places is None else equalised.device.to_host(equalised.cells(*places))


class SignallingDecoder:
    def __init__(self) -> None:
        self._decoders: dict[LdpcCode, LdpcDecoder] = {}

    def _messages(self, ratios: np.ndarray, short: ShortCode) -> Iterator[np.ndarray]:
        """Guesses [word, bit]: first the bits as they came, which in a good signal are right."""
        ratios = ratios.reshape(-1, len(short.sent))
        yield (ratios[:, short.message_as_sent] > 0).astype(np.uint8)
        code = short.code
        if code not in self._decoders:
            self._decoders[code] = LdpcDecoder(code, device="cpu")
        steps = np.zeros((len(ratios), code.bits), np.int8)
        steps[:, : code.information_bits] = _CERTAIN_ZERO
        steps[:, short.sent] = as_steps(ratios)
        decoded = self._decoders[code].decode_steps(steps)
        if decoded.is_good.all():
            yield np.unpackbits(decoded.data, axis=1)[:, short.message]

    def pre(self, equalised: Equalised, frame: Frame) -> Pre | None:
        cells = _cells(equalised, frame, 0, PRE_CELLS)
        assert cells is not None
        for messages in self._messages(_ratios(cells, 1), pre_code()):
            if pre := read_pre(messages.tobytes()):
                return pre if pre.is_known else None
        return None

    def post(self, equalised: Equalised, frame: Frame, pre: Pre) -> Post | None:
        short = post_code(pre.post_bits, pre.post_cells, pre.post_cell_bits)
        cells = _cells(equalised, frame, PRE_CELLS, pre.post_cells)
        if short is None or cells is None:
            return None
        for messages in self._messages(_ratios(cells, pre.post_cell_bits), short):
            if pre.post_is_scrambled:
                messages ^= scrambler_bits()[: messages.shape[1]]
            if post := read_post(messages.tobytes(), pre):
                return post
        return None
