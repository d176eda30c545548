"""The space-time filter's kernels against NumPy."""

from functools import cache

import numpy as np
import pytest

from support import as_complex, as_pairs, complex_noise, relative_error
from widelane.gnss import L1CA
from widelane.gnss.frontend.band import Band
from widelane.gnss.frontend.spacetime import HISTORY, CpuFilter, SpaceTime

RATE_HZ, LENGTH, BLOCKS = 5e6, 5003, 3


def filtered(device, state, rows, blocks_a_call=BLOCKS):
    """The output, and the last block's statistics."""
    out, step = [], blocks_a_call * LENGTH
    engine = CpuFilter(state.setup, step, 2)
    if device.is_gpu:
        from widelane.gnss.frontend.spacetime_gpu import GpuFilter

        engine = GpuFilter(state, blocks_a_call, LENGTH)
        statistics = device.xp.zeros((HISTORY + blocks_a_call, state.window.shape[1]), complex)
    for first in range(0, BLOCKS * LENGTH, step):
        piece = np.ascontiguousarray(rows[:, first : first + step])
        if device.is_gpu:
            arguments = piece.ndim == 3, blocks_a_call, LENGTH, statistics
            out.append(engine.process(device.xp.asarray(piece), *arguments).get())
        else:
            out.append(np.array(engine.process(list(piece), LENGTH)))
    return np.hstack(out), (statistics.get() if device.is_gpu else engine.statistics)[-1]


def make(elements, taps, blanking=False):
    return SpaceTime(Band(L1CA.carrier_hz, RATE_HZ, elements), L1CA, taps=taps, blanking=blanking)


def jammed(elements):
    jammer = complex_noise(1, BLOCKS * LENGTH + 1)
    mix = complex_noise(2, 2, elements, 1)
    wave = 300 * mix[0] * jammer[1:] + 30 * mix[1] * jammer[:-1]
    return as_pairs(wave + 10 * complex_noise(3, elements, BLOCKS * LENGTH) + 40)


def reference(x, state):
    """The last block's output and its sum of products, straight from the definition."""
    n, taps, box = state.elements, state.taps, 5
    stride, sums = max(box, -(-LENGTH // 512)), []
    for block in x.reshape(n, BLOCKS, LENGTH).swapaxes(0, 1):
        block = block - block.mean(axis=1, keepdims=True)
        boxes = np.lib.stride_tricks.sliding_window_view(block, box, axis=1).sum(axis=2)
        views = np.lib.stride_tricks.sliding_window_view(boxes, taps, axis=1)[:, ::stride]
        snapshots = views.swapaxes(1, 2).reshape(n * taps, -1)
        sums.append(snapshots @ snapshots.conj().T)

    def columns(shape):
        return (np.eye(n)[:, None] * np.broadcast_to(shape, (n, taps))[..., None]).reshape(-1, n)

    def triangle(lag):
        return np.maximum(1 - np.abs(lag) / box, 0)

    r, lags = sum(sums), np.arange(taps) - (taps - 1) // 2
    offsets = lags - state.setup["delays"][:n, None]
    prompt, slope = (
        columns(triangle(offsets)),
        columns(triangle(offsets - 2.5) - triangle(offsets + 2.5)),
    )
    tone = columns(np.ones(taps))
    noise = np.diag((1 + 0.5 * (taps - 1) / box) / np.diag(tone.T @ np.linalg.solve(r, tone)).real)
    r = r + 0.25 * np.kron(noise, triangle(lags - lags[:, None])) + 300 * slope @ noise @ slope.T
    solved = np.linalg.solve(r, prompt)
    weights = np.linalg.solve(prompt.T @ solved, solved.conj().T)
    last = x[:, -LENGTH - taps + 1 :] - x[:, -LENGTH:].mean(axis=1, keepdims=True)
    delayed = np.lib.stride_tricks.sliding_window_view(last, taps, axis=1).swapaxes(1, 2)
    return weights @ delayed.reshape(n * taps, -1), sums[-1]


@cache
def worked_example(elements, taps):
    """The filter, its input in both types, and what reference() makes of them."""
    state, pairs = make(elements, taps), jammed(elements)
    if state.aligns:
        state.setup["delays"][:elements] = np.linspace(-0.2, 0.3, elements)
    floats = as_complex(pairs) / np.float32(32768)
    return state, pairs, floats, *reference(floats.astype(complex), state)


@pytest.mark.parametrize("sc16", [True, False])
@pytest.mark.parametrize(("elements", "taps"), [(1, 15), (2, 1), (3, 4), (4, 5), (7, 3), (24, 5)])
def test_output_matches_the_definition(backend, elements, taps, sc16):
    state, pairs, floats, expected, products = worked_example(elements, taps)
    out, statistics = filtered(backend, state, pairs if sc16 else floats)
    assert relative_error(statistics[:-2], products.ravel()) < 1e-6
    assert relative_error(out[:, -LENGTH:], expected) < 1e-4


def test_batches_change_nothing(backend):
    state, pairs = make(4, 5, True), jammed(4)
    assert np.array_equal(filtered(backend, state, pairs)[0], filtered(backend, state, pairs, 1)[0])


def test_pulses_are_blanked_and_nothing_else(backend):
    x = complex_noise(4, 4, BLOCKS * LENGTH)
    first = 2 * LENGTH + 1000
    x[:, first : first + 500] *= 1000
    out, statistics = filtered(backend, make(4, 5, True), x)
    silent = np.flatnonzero(~out.any(axis=0))
    assert first - 64 <= silent[0] <= first and first + 504 <= silent[-1] <= first + 564
    assert statistics[-1].real == len(silent) == silent[-1] - silent[0] + 1
    assert np.abs(out).max() < 5


def test_silence_damage_and_dead_elements(backend):
    x = complex_noise(5, 4, BLOCKS * LENGTH)
    x[1], x[3], x[:, LENGTH : 2 * LENGTH], x[2, -9] = 0, x[0], 0, complex(np.nan, np.inf)
    out, statistics = filtered(backend, make(4, 5, True), x)
    assert not out[[1, 3]].any() and not out[:, LENGTH : 2 * LENGTH].any()
    assert statistics[-2].imag == 2
    assert relative_error(out[[0, 2], -1000:-20], x[[0, 2], -1002:-22]) < 0.15
