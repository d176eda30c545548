"""The dsp, recording and array kernels against float64 NumPy, at ragged lengths."""

import numpy as np
import pytest

import _widelane
from support import as_complex, as_pairs, complex_noise
from widelane.array.kernels import beamform, sum_covariance
from widelane.array.weights import invert
from widelane.dsp.filters import lowpass
from widelane.dsp.streams import add_filtered, fill_noise, quantise

LENGTHS = [*range(1, 20), 31, 33, 63, 65, 127, 255, 257, 511, 513, 1025, 4099]


def test_mix(cpu_target):
    for length in LENGTHS:
        x = complex_noise(length, length)
        expected = x * np.exp(2j * np.pi * (0.3 - 0.217 * np.arange(length)))
        _widelane.dsp.mix(x, 0.3, -0.217)
        np.testing.assert_allclose(x, expected, atol=2e-6)


def test_add_filtered(backend):
    xp = backend.xp
    for length in LENGTHS:
        taps = complex_noise(1, 1 + length % 11).real.copy()
        x, before = complex_noise(2, length + len(taps) - 1), complex_noise(3, length)
        out = xp.array(before)
        add_filtered(xp.asarray(x), xp.asarray(taps), 0.5 - 2j, out)
        expected = before + (0.5 - 2j) * np.correlate(x.astype(complex), taps)
        np.testing.assert_allclose(backend.to_host(out), expected, atol=2e-5)


@pytest.mark.parametrize("delay", [-2.6, 0, 0.001, 0.5])
def test_lowpass_delays_a_tone_exactly(delay):
    taps = lowpass(0.44, 24, delay, 3)
    tone = np.exp(2j * np.pi * 0.3 * np.arange(-27, 28))
    assert abs(taps @ tone - np.exp(-2j * np.pi * 0.3 * delay)) < 1e-3


def mix_bits(x):
    x = (x ^ x >> 16) * np.uint32(0x7FEB352D)
    x = (x ^ x >> 15) * np.uint32(0x846CA68B)
    return x ^ x >> 16


def test_noise_is_box_muller_of_the_counter(backend):
    keys = np.random.SeedSequence((5, 6)).generate_state(2)
    for length in LENGTHS:
        out = backend.xp.empty(length, np.complex64)
        fill_noise(out, 3.0, 5, 6)
        first = mix_bits(mix_bits(np.arange(length, dtype=np.uint32)) + keys[0])
        radius, turn = (((bits >> 9) + 0.5) / 2**23 for bits in (first, mix_bits(first ^ keys[1])))
        expected = 3 * np.sqrt(-np.log(radius)) * np.exp(2j * np.pi * turn)
        np.testing.assert_allclose(backend.to_host(out), expected, atol=1e-4)


def test_noise_is_white_and_gaussian():
    a, b = np.empty((2, 1 << 20), np.complex64)
    fill_noise(a, 1.0, 0, 0)
    fill_noise(b, 1.0, 0, 1)
    assert np.mean(np.abs(a) ** 2) == pytest.approx(1, abs=0.005)
    assert np.mean(np.abs(a) ** 4) == pytest.approx(2, abs=0.02)
    spectrum = np.fft.fft(a)
    assert np.abs(np.fft.ifft(np.abs(spectrum) ** 2)[1:]).max() / len(a) < 0.005
    assert np.abs(np.fft.ifft(spectrum * np.fft.fft(b).conj())).max() / len(a) < 0.005


def test_quantise_rounds_and_clips(backend):
    for length in LENGTHS:
        x = 100 * complex_noise(length, length)
        out = backend.xp.empty((length, 2), np.int16)
        quantise(backend.xp.asarray(x), 8, out)
        np.testing.assert_array_equal(backend.to_host(out), as_pairs(x).clip(-128, 127))


@pytest.mark.parametrize("step", [0.999, 1.0, 2.44, 24.41])
def test_integrate(cpu_target, step):
    for length in LENGTHS[19:]:
        pairs = as_pairs(1000 * complex_noise(length, 2, length))
        x, count = as_complex(pairs) / 32768, int(length / step)
        area = np.pad(np.cumsum(x.astype(complex), axis=1), ((0, 0), (1, 0)))
        edges = [np.interp(step * np.arange(count + 1), np.arange(length + 1), a) for a in area]
        for rows in (pairs, x):
            result = _widelane.dsp.integrate(list(rows), step, count, 2)
            np.testing.assert_allclose(result, np.diff(edges), atol=1e-6)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 24])
def test_deinterleave(cpu_target, channels):
    for length in LENGTHS:
        x = 1000 * complex_noise(length, length, channels)
        for frames in (x, as_pairs(x)):
            out = np.empty_like(frames.swapaxes(0, 1), order="C")
            _widelane.recording.deinterleave(frames, list(out))
            np.testing.assert_array_equal(out, frames.swapaxes(0, 1))


@pytest.mark.parametrize("elements", [1, 3, 4, 24])
def test_covariance_and_beams(backend, elements):
    weights = complex_noise(0, 3, elements)
    for length in LENGTHS:
        pairs = as_pairs(5000 * complex_noise(length, elements, length))
        x = as_complex(pairs) / 32768
        exact = x.astype(complex)
        for rows in (pairs, x):
            total = sum_covariance(backend, list(rows))
            np.testing.assert_allclose(total, exact @ exact.conj().T, atol=1e-7 * length)
            beams = np.empty((3, length), np.complex64)
            beamform(backend, list(rows), weights, list(beams))
            np.testing.assert_allclose(beams, weights.conj() @ exact, atol=2e-6)


def test_damaged_samples_count_as_zero(backend):
    x = complex_noise(0, 2, 99)
    clean = x.copy()
    x[0, 5], x[1, 98], clean[0, 5], clean[1, 98] = np.nan, np.inf, 0, 0
    np.testing.assert_allclose(sum_covariance(backend, list(x)), clean @ clean.conj().T, atol=1e-4)


def test_invert_matches_numpy_and_drops_dependent_elements():
    for n in range(1, 25):
        x = complex_noise(n, n, 100) + 3000 * complex_noise(1, n, 1) * complex_noise(2, 100)
        r = x.astype(complex) @ x.conj().T
        expected = np.linalg.inv(r + 2 * np.eye(n))
        np.testing.assert_allclose(invert(r, 2), expected, atol=1e-6 * np.abs(expected).max())
    x = complex_noise(0, 5, 100).astype(complex)
    x[1], x[4] = 0, 2j * x[2]
    r, kept = x @ x.conj().T, np.ix_([0, 2, 3], [0, 2, 3])
    expected = np.zeros((5, 5), complex)
    expected[kept] = np.linalg.inv(r[kept])
    np.testing.assert_allclose(invert(r), expected, atol=1e-12)


def test_bindings_refuse_arrays_they_would_overrun():
    x = complex_noise(0, 10)
    with pytest.raises(ValueError, match="too small"):
        _widelane.dsp.add_filtered(x, np.ones(3, np.float32), 1, x.copy())
    with pytest.raises(ValueError, match="contiguous"):
        _widelane.dsp.mix(x[::2], 0, 0)
    with pytest.raises(ValueError, match="differ in length"):
        _widelane.array.covariance([x, x[1:]])
