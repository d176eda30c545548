"""Plain references for convolutional codes: a shift register, and a whole-block Viterbi decoder."""

import ctypes
import re
from functools import cache
from pathlib import Path

import numpy as np


@cache
def output_table(code):
    """[register contents, output], with the newest input in the top bit."""
    contents = range(1 << code.constraint)
    return np.array(
        [[(c & abs(p)).bit_count() & 1 ^ (p < 0) for p in code.polynomials] for c in contents]
    )


def sent_mask(code, steps):
    return np.resize(code.puncture, steps * code.outputs).astype(bool)


def encode(code, bits, mode="streaming"):
    memory = code.constraint - 1
    before = [0] * memory
    if mode == "tail-biting":
        before = np.take(bits, range(-memory, 0), mode="wrap")
    tail = [0] * memory if mode == "terminated" else []
    padded = np.concatenate([before, bits, tail]).astype(int)
    contents = np.correlate(padded, 1 << np.arange(memory + 1), "valid")
    return output_table(code)[contents].ravel()[sent_mask(code, len(contents))].astype(np.uint8)


def depuncture(code, values, steps):
    """[row, step, output] from [row, value]."""
    full = np.zeros((len(values), steps * code.outputs))
    full[:, sent_mask(code, steps)] = values
    return full.reshape(len(values), steps, -1)


def viterbi(code, soft, *, known_start=False, known_end=False):
    """The most likely bits for [row, step, output], in float64. Ties go to the older bit's zero."""
    rows, steps, _ = soft.shape
    states = 1 << (code.constraint - 1)
    # A label is one of the patterns of outputs that a branch can send.
    labels, label_of = np.unique(output_table(code), axis=0, return_inverse=True)
    costs = -np.einsum("lo,rso->slr", labels.astype(float), soft, order="C")  # [step, label, row]
    # The two branches into each state, by the oldest bit of the register's contents.
    contents = 2 * np.arange(states) + [[0], [1]]
    from_state, label = contents % states, label_of.ravel()[contents]
    metrics = np.zeros((states, rows))
    metrics[1:] = np.inf if known_start else 0
    choices = np.empty((steps, states, rows), bool)
    for step in range(steps):
        paths = metrics.take(from_state, axis=0)
        paths += costs[step].take(label, axis=0)
        np.less(paths[1], paths[0], out=choices[step])
        np.minimum(paths[0], paths[1], out=metrics)
    state = np.zeros(rows, int) if known_end else metrics.argmin(axis=0)
    bits = np.empty((rows, steps), np.uint8)
    for step in reversed(range(steps)):
        bits[:, step] = state >= states // 2
        state = 2 * state % states + choices[step, state, np.arange(rows)]
    return bits


def random_bits(seed, *shape):
    return np.random.default_rng(seed).integers(0, 2, shape, np.uint8)


def through_noise(coded, sigma, seed=0):
    noise = np.random.default_rng(seed).standard_normal(coded.shape, np.float32)
    return coded.astype(np.float32) * 2 - 1 + np.float32(sigma) * noise


def chunks(items, seed, most):
    cuts = np.cumsum(np.random.default_rng(seed).integers(0, most, 4 * len(items) // most + 4))
    return np.split(items, cuts[cuts < len(items)])


def whole(engine, *pieces):
    return np.concatenate([*map(engine.process, pieces), engine.flush()])


@cache
def gr_fec_library():
    """gr-fec's Reed-Solomon encoders are Phil Karn's, and only in C."""
    from gnuradio import fec  # noqa: F401

    maps = Path("/proc/self/maps").read_text()
    return ctypes.CDLL(re.search(r"/\S*libgnuradio-fec\S*", maps)[0])


def ccsds_words(data, is_dual=True):
    """[word, byte], each followed by gr-fec's parity. Short words have zeros in front for that.

    gr-fec has only the conventional basis. The matrix to the dual one is that of CCSDS 131.0-B.
    """
    table, words = np.arange(256, dtype=np.uint8), []
    if is_dual:
        matrix = np.unpackbits(bytearray.fromhex("8d ef ec 86 fa 99 af 7b")).reshape(8, 8)
        table = np.packbits(np.unpackbits(table).reshape(256, 8) @ matrix % 2)
    for word in np.argsort(table).astype(np.uint8)[data]:
        parity = ctypes.create_string_buffer(32)
        gr_fec_library().encode_rs_8(word.tobytes().rjust(223, b"\0"), parity, 0)
        words.append(np.r_[word, np.frombuffer(parity.raw, np.uint8)])
    return table[np.array(words)]


def ccsds_symbols(frames):
    """Frames of five words through gr-fec's encoders, as plus and minus ones."""
    from gnuradio import blocks, fec, gr

    sequence = [1] * 8
    while len(sequence) < 255:
        sequence.append(sequence[-1] ^ sequence[-3] ^ sequence[-5] ^ sequence[-8])
    mask = np.packbits(np.resize(sequence, 8 * 5 * 255))
    coded = [ccsds_words(frame.reshape(-1, 5).T).T.ravel() ^ mask for frame in frames]
    line = b"".join(bytes.fromhex("1ACFFC1D") + each.tobytes() for each in coded)
    graph, sink = gr.top_block(), blocks.vector_sink_b()
    graph.connect(
        blocks.vector_source_b([0] * 20 + list(line) + [0] * 20), fec.encode_ccsds_27_bb(), sink
    )
    graph.run()
    # That encoder sends the outputs in the other order than CCSDS, and inverts neither.
    return ((2.0 * np.reshape(sink.data(), (-1, 2))[:, ::-1] - 1) * [1, -1]).ravel()
