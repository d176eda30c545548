"""A plain DVB-T2 modulator for one antenna, to test what gr-dtv does not send.

That is several PLPs, sub-slices, interleaving over several frames, deleted null packets and future
extension frames. It leaves unused cells empty, and so is not for the air.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from widelane.dvbt2.standard import p1
from widelane.dvbt2.standard.baseband import (
    HEADER_BYTES,
    NULL_PACKET,
    PACKET_BYTES,
    Header,
    Packing,
    crc8,
    scrambling,
    write_header,
)
from widelane.dvbt2.standard.cells import COLUMNS_PER_BLOCK, Coding, grouped_order, to_cells
from widelane.dvbt2.standard.sequences import scrambler_bits
from widelane.dvbt2.standard.signalling import CRC_BITS, Plp, Post, Pre, write_post, write_pre
from widelane.dvbt2.standard.signalling_code import (
    ShortCode,
    post_cells,
    post_code,
    post_words,
    pre_code,
)
from widelane.fec import BchCode

_MOST_DELETED = 255
_NOT_T2 = p1.Preamble(2, 1)


@dataclass(frozen=True, eq=False)
class Pipe:
    """A PLP with its `start` and `blocks`, and the packets [packet, byte] that it is to carry."""

    plp: Plp
    packing: Packing
    packets: np.ndarray


def _units(pipe: Pipe) -> np.ndarray:
    packing, units, deleted, check = pipe.packing, [], 0, 0
    for packet in pipe.packets:
        if (
            packing.deletes_nulls
            and deleted < _MOST_DELETED
            and np.array_equal(packet, NULL_PACKET)
        ):
            deleted += 1
            continue
        unit = packet[1:].tobytes()
        if not packing.is_efficient:
            unit += bytes(packing.unit_bytes - PACKET_BYTES - packing.deletes_nulls)
        unit += bytes([deleted] if packing.deletes_nulls else [])
        units.append(unit if packing.is_efficient else bytes([check]) + unit)
        deleted, check = 0, crc8(unit)
    return np.frombuffer(b"".join(units), np.uint8)


def _blocks(pipe: Pipe, coding: Coding) -> Iterator[np.ndarray]:
    """The cells of each word, for ever. Once the packets have run out, the words are empty."""
    outer, stream, sent = BchCode(coding.code), _units(pipe), 0
    while True:
        data = stream[sent : sent + outer.message_bytes - HEADER_BYTES]
        first_unit = -sent % pipe.packing.unit_bytes
        header = Header(pipe.packing, len(data), first_unit if first_unit < len(data) else None)
        frame = np.zeros(outer.message_bytes, np.uint8)
        frame[: HEADER_BYTES + len(data)] = np.r_[write_header(header), data]
        word = coding.code.encode(
            np.unpackbits(outer.encode(frame[None] ^ scrambling(len(frame))))
        )[0]
        bits = np.empty_like(word)
        bits[coding.bit_places] = word[grouped_order(coding.code)]
        cells = to_cells(bits, coding.cell_bits) * np.exp(1j * coding.rotation_rad)
        yield cells.real + 1j * np.roll(cells.imag, int(coding.is_rotated))
        sent += len(data)


def _parts(pipe: Pipe) -> Iterator[np.ndarray]:
    """The PLP's cells for each frame that it is in."""
    plp, coding = pipe.plp, pipe.plp.coding
    assert coding
    blocks = _blocks(pipe, coding)
    while True:
        cells = np.empty(plp.blocks * coding.cells, complex)
        for first, shift, per_row, per_column in coding.block_layout(plp.blocks, plp.interleavings):
            mixed = (coding.cell_order + shift) % coding.cells
            column, row = np.divmod(mixed, coding.cells // COLUMNS_PER_BLOCK)
            cells[first + row * per_row + column * per_column] = next(blocks)
        yield from np.split(cells, plp.frames_spanned)


def _protected(message: np.ndarray, short: ShortCode, cell_bits: int) -> np.ndarray:
    outer = BchCode(short.code)
    padded = np.zeros(8 * outer.message_bytes, np.uint8)
    padded[short.message] = message
    word = short.code.encode(np.unpackbits(outer.encode(np.packbits(padded)[None])))[0]
    return to_cells(word[short.sent], cell_bits)


def _signalling(pre: Pre, post: Post) -> np.ndarray:
    """The cells at the start of the P2 symbols, as [symbol, cell]."""
    bits, symbols = write_post(post), pre.shape.p2_symbols
    cells = post_cells(len(bits) - CRC_BITS, pre.post_cell_bits, symbols)
    pre = replace(pre, post_bits=len(bits) - CRC_BITS, post_cells=cells)
    words, message_bits = post_words(pre.post_bits)
    messages = np.pad(bits, (0, words * message_bits - len(bits))).reshape(words, -1)
    if pre.post_is_scrambled:
        messages ^= scrambler_bits()[:message_bits]
    short = post_code(pre.post_bits, cells, pre.post_cell_bits)
    assert short
    parts = [_protected(write_pre(pre), pre_code(), 1)]
    parts.append(np.concatenate([_protected(each, short, pre.post_cell_bits) for each in messages]))
    return np.hstack([part.reshape(-1, symbols).T for part in parts])


def modulate(pre: Pre, post: Post, pipes: Sequence[Pipe], frames: int) -> np.ndarray:
    """So many frames at the standard's rate. The signalling's sizes and PLPs are filled in."""
    shape, sources, pieces = pre.shape, [_parts(pipe) for pipe in pipes], []
    for count in range(frames):
        post = replace(
            post, plps=tuple(pipe.plp for pipe in pipes), frame_number=count % pre.frames
        )
        signalling = _signalling(pre, post)
        grid = np.array([kind.pilots for kind in shape.kinds], complex) * shape.signs[:, None]
        for places, cells in zip(shape.places(), signalling):
            grid.flat[places[: len(cells)]] = cells
        addresses = np.concatenate(shape.places(signalling.shape[1]))
        for plp, source in zip(post.plps, sources):
            if plp.part_in(post.frame_number) is not None:
                cells = next(source)
                runs = post.runs_of(plp, len(cells))
                grid.flat[np.concatenate([addresses[run] for run in runs])] = cells
        spectra = np.zeros((shape.symbols, shape.fft_size), complex)
        spectra[:, np.arange(shape.carriers) - shape.carriers // 2] = grid
        symbols = np.fft.ifft(spectra) * shape.fft_size * 5 / (27 * shape.carriers) ** 0.5
        pieces += [p1.waveform(p1.Preamble(pre.s1, pre.s2))]
        pieces += [np.hstack([symbols[:, -shape.guard_samples :], symbols]).ravel()]
        if post.fef_interval and (post.frame_number + 1) % post.fef_interval == 0:
            noise = np.random.default_rng(count).normal(0, 0.7, (post.fef_samples - p1.SAMPLES, 2))
            pieces += [p1.waveform(_NOT_T2), noise.view(complex).ravel()]
    return np.concatenate(pieces).astype(np.complex64)
