"""The library's stages, and the AX.25 example on frames from GNU Radio's own framer."""

import runpy
import time
import zlib

import numpy as np
import pmt
import pytest
from gnuradio import blocks, digital, gr
from scipy.signal import resample_poly

from support import ROOT, complex_noise
from widelane.stream import Program, Stream, computer, repeat, uint8
from widelane.stream.library import costas_loop, crc_step, crc_table, find_sync, hdlc_frame

CRC_32 = crc_table(0xEDB88320)


def packets(program, items):
    result = program.process(items)
    pieces = np.split(result.output, result.ends)
    return [piece.tobytes() for piece, is_good in zip(pieces, result.controls) if is_good]


def framed(frames):
    """Each frame's bits from gr-digital, between two flags."""
    graph, framer, sink = gr.top_block(), digital.hdlc_framer_pb("length"), blocks.vector_sink_b()
    for frame in [*frames, b"further"]:
        pdu = pmt.cons(pmt.PMT_NIL, pmt.init_u8vector(len(frame), list(frame)))
        framer.to_basic_block()._post(pmt.intern("in"), pdu)
    graph.connect(framer, sink)
    graph.start()
    while len(sink.tags()) <= len(frames):  # the framer never ends by itself
        time.sleep(0.01)
    graph.stop()
    graph.wait()
    return np.split(np.uint8(sink.data()), [tag.offset for tag in sink.tags()][1:])[: len(frames)]


def test_hdlc():
    sent = [b"\xff" * 9, b"\x7e\x7e", b"a", bytes(range(60)), b"damaged", b"aborted", b"last"]
    parts = framed(sent)
    parts[1] = parts[1][8:]  # it shares a flag
    parts[4][20] ^= 1
    parts[5] = np.insert(parts[5], 16, [1] * 8)
    for interpret in (False, True):
        program = Program(repeat(hdlc_frame(most_bytes=50)), interpret=interpret)
        assert packets(program, np.concatenate(parts)) == [*sent[:3], b"last"]


@pytest.mark.parametrize(("rate_hz", "level"), [(48_000, 1), (44_100, -1e-3)])
def test_ax25_with_noise_an_offset_and_a_wrong_clock(rate_hz, level):
    rng = np.random.default_rng(0)
    sent = [rng.bytes(size) for size in range(20, 40)]
    flags = np.tile([0, 1, 1, 1, 1, 1, 1, 0], 30)
    line = (np.cumsum(1 - np.concatenate([flags, *framed(sent), flags])) % 2).tolist()
    for n in range(17, len(line)):
        line[n] ^= line[n - 12] ^ line[n - 17]
    audio = resample_poly(2.0 * np.array(line) - 1, rate_hz // 10 + 2, 960)
    audio = level * rng.normal(audio + 0.3, 0.35)
    receiver = runpy.run_path(str(ROOT / "examples" / "ax25.py"))["receiver"]
    assert packets(Program(receiver(rate_hz, 9600)), audio) == sent


@pytest.mark.parametrize("level", [1e-4, 300])
def test_costas_loop(level):
    signs = np.random.default_rng(0).choice([-1, 1], 3000)
    samples = signs * np.exp(1j * (1 + 0.02 * np.arange(3000))) + 0.3 * complex_noise(0, 3000)
    found = Program(costas_loop(0.03)).process(level * samples).output[300:] / level * signs[300:]
    assert abs(found.real.mean()) > 0.97 and len(set(np.sign(found.real))) == 1


def test_find_sync():
    bits = [int(digit) for digit in "1011" + "00001011" + "111" + "00101011" + "00111011"]
    result = Program(repeat(find_sync(0b00001011, 8, 1))).process(bits)
    assert result.controls == [0, 1]


@computer
def crc_32(io: Stream[uint8, None]) -> int:
    register = 0xFFFFFFFF
    for byte in io.takes(9):
        register = crc_step(register, byte, CRC_32)
    return register ^ 0xFFFFFFFF


def test_crc():
    assert Program(crc_32()).process(list(b"123456789")).controls == [zlib.crc32(b"123456789")]
