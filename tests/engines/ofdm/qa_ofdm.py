"""The OFDM transform against float64 NumPy, on every back end."""

import numpy as np
import pytest

from support import complex_noise
from widelane import InputError
from widelane.ofdm import OfdmTransform

SIZES = [1, 7, 64, 128, 256, 512, 1000, 1024, 2048, 4096, 8192, 32768]


def transform(size, **settings):
    """Timing FFTW's plans would take most of these tests' time, so only one size has it done."""
    return OfdmTransform(size, repeatable=size != 2048, **settings)


def relative_error(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


def some_carriers(size):
    carriers = np.arange(-(size * 2 // 5), size * 2 // 5 + 1)
    return np.r_[carriers[carriers % 12 != 1], size // 2 if size > 8 else []].astype(int)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("forward", [True, False])
def test_plain(device, size, forward):
    symbols = complex_noise(0, 37, size)
    truth = (
        np.fft.fft(symbols.astype(complex))
        if forward
        else np.fft.ifft(symbols.astype(complex)) * size
    )
    error = relative_error(transform(size, forward=forward, device=device).process(symbols), truth)
    print(f"relative error {error:.1e}")
    assert error < 1e-6


@pytest.mark.parametrize("size", SIZES[1:])
def test_every_forward_step(backend, size):
    guard, window, carriers = size // 4, np.hamming(size), some_carriers(size)
    symbols = complex_noise(0, 41, guard + size)
    engine = transform(
        size,
        guard=guard,
        window=window,
        offset=-2.37,
        carriers=carriers,
        device=backend.kind,
        threads=2,
    )
    parts = [
        engine.process(symbols[:1]),
        engine.process(symbols[1:1]),
        engine.process(symbols[1:36]),
    ]
    engine.set_offset(0)
    parts.append(engine.process(symbols[36:]))
    sample = np.minimum(np.arange(symbols.size), 36 * (guard + size)).reshape(symbols.shape)
    derotated = symbols * np.exp(2j * np.pi * 2.37 / size * sample)
    assert (
        relative_error(
            np.concatenate(parts), np.fft.fft(derotated[:, guard:] * window)[:, carriers]
        )
        < 1e-6
    )


@pytest.mark.parametrize("size", SIZES[1:])
def test_every_inverse_step(device, size):
    guard, carriers = size // 4, some_carriers(size)
    cells, window = complex_noise(0, 41, len(carriers)), np.linspace(1, 2, len(carriers))
    spectra = np.zeros((41, size), complex)
    spectra[:, carriers] = cells * window
    truth = (np.fft.ifft(spectra) * size)[:, np.arange(-guard, size)]
    engine = transform(
        size, forward=False, guard=guard, window=window, carriers=carriers, device=device
    )
    assert max(relative_error(engine.process(cells), truth) for _ in range(2)) < 1e-6


def test_arrays_that_are_unaligned_strided_or_read_only(device):
    engine, memory = OfdmTransform(2048, device=device), complex_noise(0, 700 * 2048 + 1)
    frozen = memory[:-1].reshape(-1, 2048)
    frozen.flags.writeable = False
    for symbols in (memory[1:].reshape(-1, 2048), frozen, frozen[::2]):
        before, out = symbols.copy(), np.empty(symbols.size + 1, np.complex64)[1:].reshape(-1, 2048)
        assert engine.process(symbols, out) is out
        assert relative_error(out, np.fft.fft(before)) < 1e-6 and np.array_equal(symbols, before)


def test_the_phase_stays_exact_over_many_symbols(device):
    engine = OfdmTransform(64, guard=16, offset=17.123, carriers=[0], device=device)
    tone = np.exp(2j * np.pi * 17.123 / 64 * np.arange(80 * 50_000)).reshape(-1, 80)
    assert (
        np.abs(
            np.concatenate([engine.process(part) for part in np.array_split(tone, 3)]) / 64 - 1
        ).max()
        < 1e-5
    )


@pytest.mark.gpu
@pytest.mark.parametrize("size", [2048, 1000])
def test_device_arrays_stay_on_the_device(size):
    engine, symbols = OfdmTransform(size, shift=True, device="cuda"), complex_noise(0, 5, size)
    spectra = engine.process(engine.device.xp.asarray(symbols)).get()
    assert relative_error(spectra, np.fft.fftshift(np.fft.fft(symbols), axes=1)) < 1e-6
    there, back = (OfdmTransform(size, forward=forward, device="cuda") for forward in (True, False))
    spectra = there.process(engine.device.xp.asarray(symbols))
    assert relative_error(spectra.get(), np.fft.fft(symbols)) < 1e-6
    assert relative_error(back.process(spectra).get() / size, symbols) < 1e-6


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"guard": 65}, "0 to 64"),
        ({"guard": 0.25}, "whole number"),
        ({"window": [1, 2]}, "64 finite"),
        ({"window": [np.nan] * 64}, "64 finite"),
        ({"carriers": [64]}, "-63 to 63"),
        ({"carriers": [0.5]}, "integers"),
        ({"carriers": [-1, 63]}, "twice"),
        ({"offset": 1, "forward": False}, "only the forward"),
        ({"offset": np.nan}, "offset"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        OfdmTransform(64, **settings)


def test_bad_arrays_are_refused():
    engine, symbols = OfdmTransform(64, device="cpu"), complex_noise(0, 2, 64)
    with pytest.raises(InputError, match="shape"):
        engine.process(symbols.ravel())
    with pytest.raises(InputError, match="separate"):
        engine.process(symbols, symbols)
