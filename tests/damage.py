"""Seeded damage to bytes and messages."""

import math
import os
import random
import re

import numpy as np
import pmt
from gnuradio import blocks, gr

from flowgraphs import Sender, run

SEED = int(os.environ.get("WIDELANE_SEED", 0))
NUMBERS = [0, -1, 1, 3, 2**31, 2**63 - 1, -(2**63), 0.5, 1e-300, 1e12, 1e300, math.inf, math.nan]
WORDS = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"9" * 25,
    b"nan",
    b"[]",
    b"{}",
    b"null",
    b'"x"',
    b"\xff",
    b"\n",
]


def damaged_bytes(content, seed, count):
    rng, words = random.Random(seed), list(re.finditer(rb'[-+.\w]+|"[^"\n]*"', content))
    for _ in range(count):
        result, kind = bytearray(content), rng.randrange(6)
        at = rng.randrange(min(len(content), rng.choice([300, len(content)])))
        if kind == 0:
            del result[at:]
        elif kind == 1:
            del result[at : at + rng.randint(1, 40)]
        elif kind == 2 or not words:
            result[at] ^= 1 << rng.randrange(8)
        elif kind == 3:
            result[at : at + 4] = rng.randbytes(4)
        else:
            word = rng.choice(words)
            result[word.start() : word.end()] = rng.choice(WORDS).rjust(len(word[0]) * (kind == 4))
        yield bytes(result)


def _anything(rng):
    number = rng.choice(NUMBERS)
    same = pmt.from_long(number) if isinstance(number, int) else pmt.from_double(number)
    others = [
        *(
            pmt.PMT_NIL,
            pmt.PMT_T,
            pmt.intern("x"),
            pmt.from_complex(1j),
            pmt.from_uint64(2**64 - 1),
        ),
        *(pmt.make_vector(rng.randrange(5), same), pmt.make_tuple(same, pmt.PMT_NIL)),
        *(pmt.make_f64vector(rng.randrange(5), number), pmt.cons(same, same)),
    ]
    return same if rng.random() < 0.6 else rng.choice(others)


def _damaged(message, rng):
    if rng.random() < 0.05:
        return _anything(rng)
    if pmt.is_uniform_vector(message):
        values = np.array(pmt.to_python(message))
        if rng.random() < 0.3 or not values.size:
            values = np.resize(values, rng.choice([0, 1, len(values) // 2, len(values) + 1]))
        elif values.dtype.kind in "fc":
            with np.errstate(over="ignore"):
                values[rng.choice([slice(None), rng.randrange(len(values))])] = rng.choice(NUMBERS)
        else:
            for _ in range(1 + len(values) // 300):
                values[rng.randrange(len(values))] = (
                    rng.choice([0, 127, rng.randrange(128), -1]) % 256
                )
        kind = values.dtype.kind.replace("i", "s") + str(8 * values.real.itemsize)
        return getattr(pmt, f"init_{kind}vector")(len(values), values.tolist())
    if pmt.is_vector(message) and pmt.length(message):
        items = [pmt.vector_ref(message, i) for i in range(pmt.length(message))]
        at = rng.randrange(len(items))
        items[at : at + 1] = [_damaged(items[at], rng)] * rng.choice([0, 1, 1, 1, 1, 2])
        vector = pmt.make_vector(len(items), pmt.PMT_NIL)
        for index, item in enumerate(items):
            pmt.vector_set(vector, index, item)
        return vector
    if pmt.is_pair(message) and pmt.is_uniform_vector(pmt.cdr(message)):
        parts = [pmt.car(message), pmt.cdr(message)]
        at = rng.randrange(2)
        parts[at] = _damaged(parts[at], rng)
        return pmt.cons(*parts)
    if pmt.is_pair(message):
        keys = pmt.dict_keys(message)
        key = pmt.nth(rng.randrange(pmt.length(keys)), keys)
        if rng.random() < 0.1:
            return pmt.dict_delete(message, key)
        return pmt.dict_add(message, key, _damaged(pmt.dict_ref(message, key, pmt.PMT_NIL), rng))
    return _anything(rng)


def damaged_messages(good, seed, count):
    """Good messages, each with one part changed, however deep it lies."""
    rng = random.Random(seed)
    return [_damaged(rng.choice(good), rng) for _ in range(count)]


def assert_survives(block, port, good, count=300):
    graph = gr.top_block()
    Sender(graph, block, port, [*good, *damaged_messages(good, SEED, count), *good])
    inputs, outputs = block.input_signature(), block.output_signature()
    for index in range(inputs.min_streams()):
        size = inputs.sizeof_stream_item(index)
        graph.connect(blocks.null_source(size), blocks.head(size, 400_000 // size), (block, index))
    for index in range(outputs.min_streams()):
        graph.connect((block, index), blocks.null_sink(outputs.sizeof_stream_item(index)))
    run(graph)
    block.raise_error()
    assert 0 < block._drops <= count
