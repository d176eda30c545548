"""The stream language's compiler, with each pass and without it, and an AX.25 receiver."""

import binascii
import os
import runpy
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blocks, digital, gr, widelane  # type: ignore[attr-defined]

from measure import Row, median_s, require
from widelane.stream import Program, Stage, map, uint8

_EXAMPLES = Path(__file__).parent.parent / "examples"
_PACKETS = runpy.run_path(str(_EXAMPLES / "packets.py"))
_AX25_FRAMES = 2000
_HDLC_RESIDUE = 0x1D0F  # of a good frame, with the first bit of each byte highest


def _times_in_field(x: uint8) -> uint8:
    """By 0x53 in GF(256), a bit at a time."""
    product, power = 0, int(x)
    for i in range(8):
        if 0x53 >> i & 1:
            product ^= power
        power <<= 1
        if power & 0x100:
            power ^= 0x11D
    return product


def _rate(stage: Stage, items: np.ndarray, **passes: bool) -> float:
    """Items a nanosecond."""
    program, reference = Program(stage, **passes), Program(stage, interpret=True)
    ours, theirs = (one.process(items[:3000]).output for one in (program, reference))
    require(len(ours) and np.array_equal(ours, theirs), stage.name)
    return len(items) / median_s(partial(program.process, items), 21) / 1e9


class _PythonDeframer(gr.sync_block):
    """HDLC a bit at a time, as it is usually written. It counts the good frames."""

    def __init__(self) -> None:
        gr.sync_block.__init__(self, "deframer", [np.uint8], None)
        self.frames, self._ones, self._bits = 0, 0, list[int]()

    def work(self, inputs: Any, _: Any) -> int:
        for x in inputs[0]:
            if x == 0 and self._ones == 6:
                data = np.packbits(np.array(self._bits[:-7], np.uint8)).tobytes()
                self.frames += len(data) > 2 and binascii.crc_hqx(data, 0xFFFF) == _HDLC_RESIDUE
                self._bits = []
            elif x or self._ones != 5:
                self._bits.append(x)
            self._ones = self._ones + 1 if x else 0
        return len(inputs[0])


def _ax25_audio(frames: int) -> np.ndarray:
    """Frames of 200 bytes at five samples a symbol, in noise."""
    rng, line = np.random.default_rng(0), "01111110" * 40
    for _ in range(frames):
        data = rng.bytes(200)
        data += (binascii.crc_hqx(data, 0xFFFF) ^ 0xFFFF).to_bytes(2, "big")
        line += "".join(f"{byte:08b}" for byte in data).replace("11111", "111110") + "01111110" * 4
    levels = (np.cumsum([digit == "0" for digit in line]) % 2).tolist()
    for n in range(17, len(levels)):
        levels[n] ^= levels[n - 12] ^ levels[n - 17]
    return rng.normal(np.repeat(levels, 5) * 2.0 - 1, 0.3).astype(np.float32)


def ax25(folder: Path) -> Iterator[Row]:
    """The example's flowgraph, beside GNU Radio's blocks with a deframer in Python."""
    _ax25_audio(_AX25_FRAMES).tofile(path := folder / "audio")

    def cpu_s(graph: Any, *chain: Any) -> float:
        graph.connect(blocks.file_source(4, str(path)), *chain)
        began_s = time.process_time()
        graph.run()
        return time.process_time() - began_s

    graph, frames = gr.top_block(), blocks.message_debug()
    ours = widelane.stream_program(
        _EXAMPLES / "ax25.py", name="receiver", arguments=[48_000, 9600], output_type="pdu"
    )
    graph.msg_connect(ours, "pdus", frames, "store")
    ours_s = cpu_s(graph, ours)
    deframer = _PythonDeframer()
    theirs_s = cpu_s(
        gr.top_block(),
        blocks.moving_average_ff(5, 0.2),
        digital.symbol_sync_ff(digital.TED_GARDNER, 5, 0.01, 1, 1, 0.01),
        digital.binary_slicer_fb(),
        digital.descrambler_bb(0x21, 0, 16),
        digital.diff_decoder_bb(2, digital.DIFF_NRZI),
        deframer,
    )
    least = min(frames.num_messages(), deframer.frames)
    require(least >= 0.99 * _AX25_FRAMES, f"AX.25, where one chain got {least} frames")
    yield Row("AX.25 flowgraph", path.stat().st_size / 4e6 / ours_s, "Msps")
    yield Row("  over the chain with a Python deframer", theirs_s / ours_s, "x", at_least=10)


def language(folder: Path) -> Iterator[Row]:
    os.environ["XDG_CACHE_HOME"] = str(folder)
    for name in ("cold", "cached"):
        began_s = time.perf_counter()
        Program(_PACKETS["receiver"])
        yield Row(f"Compiling the packet receiver, {name}", time.perf_counter() - began_s, "s")
    data = np.random.default_rng(0).integers(0, 256, 1 << 20, np.uint8)
    packets = Program(_PACKETS["sender"](200)).process(data[:130_000]).output
    for name, stage, items, unit, least in (
        ("Scrambler", _PACKETS["scrambler"](), data & 1, "Gbit/s", 2),
        ("Packet receiver", _PACKETS["receiver"], packets, "Gbit/s", None),
        ("Product in GF(256)", map(_times_in_field), data, "GB/s", None),
    ):
        yield Row(name, _rate(stage, items), unit, at_least=least)
        yield Row("  without the vectorizer", _rate(stage, items, vectorize=False), unit)
        yield Row("  without tables", _rate(stage, items, tables=False), unit)
