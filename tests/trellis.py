"""Plain references for convolutional codes: a shift register, and a whole-block Viterbi decoder."""

import numpy as np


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
    before = (
        np.take(bits, range(-memory, 0), mode="wrap") if mode == "tail-biting" else [0] * memory
    )
    padded = np.concatenate([before, bits, [0] * memory * (mode == "terminated")]).astype(int)
    contents = np.lib.stride_tricks.sliding_window_view(padded, memory + 1) @ (
        1 << np.arange(memory + 1)
    )
    return output_table(code)[contents].ravel()[sent_mask(code, len(contents))].astype(np.uint8)


def depuncture(code, values, steps):
    """[row, step, output] from [row, value]."""
    full = np.zeros((len(values), steps * code.outputs))
    full[:, sent_mask(code, steps)] = values
    return full.reshape(len(values), steps, -1)


def viterbi(code, soft, *, known_start=False, known_end=False):
    """The most likely bits for [row, step, output], in float64. Ties go to the older bit's zero."""
    rows, steps, _ = soft.shape
    states, table = 1 << (code.constraint - 1), output_table(code).T.astype(float)
    metrics = np.zeros((rows, states))
    metrics[:, 1:] = np.inf if known_start else 0
    choices = np.empty((steps, rows, states), bool)
    for step in range(steps):
        paths = np.tile(metrics, 2) - soft[:, step] @ table
        choices[step] = paths[:, 1::2] < paths[:, 0::2]
        metrics = np.minimum(paths[:, 0::2], paths[:, 1::2])
    state = np.zeros(rows, int) if known_end else metrics.argmin(axis=1)
    bits = np.empty((rows, steps), np.uint8)
    for step in reversed(range(steps)):
        bits[:, step] = state >= states // 2
        state = 2 * state % states + choices[step, np.arange(rows), state]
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
