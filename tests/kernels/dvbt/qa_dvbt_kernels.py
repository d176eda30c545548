"""The DVB-T kernels against plain float64 NumPy, on every back end."""

from types import SimpleNamespace

import numpy as np
import pytest

from support import as_pairs, complex_noise
from television import interleave, outer_code, random_packets, tps_signs
from widelane.dsp.resample import Mixer, Resampler
from widelane.dsp.stopwatch import Stopwatch
from widelane.dvbt import Parameters
from widelane.dvbt.decoding.outer import OuterDecoder
from widelane.dvbt.standard.frame import frame_of
from widelane.dvbt.standard.tps import TpsReader
from widelane.dvbt.symbols.bursts import BLOCK_SAMPLES, RUN_LIMITS, screen
from widelane.dvbt.symbols.cells import Demapper
from widelane.dvbt.symbols.channel import Channel, interpolate_in_time
from widelane.dvbt.symbols.front import FrontEnd
from widelane.dvbt.symbols.pilots import Symbols
from widelane.dvbt.symbols.tuning import Tuning


@pytest.mark.parametrize("step", [0.9, 0.99995, 1.0, 1.0001, 1.001, 2.1875, 41.3])
@pytest.mark.parametrize("integers", [False, True])
def test_resampling_keeps_the_band_and_drops_the_rest(backend, step, integers):
    resampler = Resampler(step, 0.41 / step, min(0.53 / step, 1 - 0.41 / step), backend, 2)
    tones, offset = np.array([-0.41, -0.1, 0.05, 0.41]) / step, 0.013 / step

    def band(positions):
        return np.exp(2j * np.pi * positions[..., None] * tones).sum(axis=-1)

    n = np.arange(int(9000 * step) + 2 * resampler.reach + 1)
    outside = np.exp(2j * np.pi * 0.55 / step * n) if step > 2 else 0
    samples = (3000 * (band(n) + outside) * np.exp(2j * np.pi * offset * n)).conj() + (500 - 70j)
    row = as_pairs(samples) if integers else (samples / 32768).astype(np.complex64)
    out, start = backend.xp.empty((3, 2500), np.complex64), resampler.reach + 0.3
    mixer = Mixer(offset, True, (500 - 70j) / 32768, 32768 / 3000)
    resampler.run(backend.xp.asarray(row), mixer, start=start, step=step, period=3001, out=out)
    expected = band(start + step * (3001 * np.arange(3)[:, None] + np.arange(2500)))
    assert np.abs(backend.to_host(out) - expected).max() < 0.02


@pytest.mark.parametrize("mode", ["2k", "8k"])
def test_inspecting_pilots(backend, mode):
    frame = frame_of(mode)
    spectra, noise = complex_noise(0, 9, frame.carriers), np.linspace(1, 5, frame.carriers)
    tuning = Tuning(
        bandwidth_hz=8e6,
        mode=mode,
        guard="1/4",
        start=0,
        step=1,
        pilot_phase=1,
        power=0.5,
        noise=noise,
    )
    symbols = FrontEnd(10e6, backend, 1, Stopwatch(backend)).inspect(
        backend.xp.asarray(spectra), tuning, -2
    )
    for row in range(4, 9):
        scattered = np.arange((row - 1) % 4 * 3, frame.carriers, 12)
        pilots = backend.to_host(symbols.pilots)[row]
        np.testing.assert_allclose(
            pilots[: len(scattered)], (spectra[row] / frame.pilot_values)[scattered], rtol=1e-6
        )
        one, four = (spectra[row] * spectra[row - back].conj().astype(complex) for back in (1, 4))
        one, four = (p / (np.abs(p) + 0.5 * 16 / 9) / noise for p in (one, four))
        compared = scattered[:: len(scattered) // 142][:142]
        expected = {
            "rotation": one[frame.continual].sum(),
            "slope": one[frame.continual] @ (frame.continual - frame.carriers // 2),
            "tps": one[frame.tps].sum(),
            "continual": four[frame.continual].sum(),
            "scattered": four[compared].sum(),
            "scattered_size": np.abs(four[compared]).sum(),
            "thirds": [four[frame.tps[frame.tps % 3 == rest]].sum() for rest in (1, 2)],
        }
        for name, value in expected.items():
            np.testing.assert_allclose(symbols.products[name][row], value, rtol=1e-3)


def test_interpolation_in_time_is_cubic_and_follows_the_common_phase(backend):
    rows, random = np.arange(23), np.random.default_rng(0)
    turns = random.uniform(-3, 3, 23)
    truth = np.polynomial.polynomial.polyval(rows / 10, complex_noise(0, 4, 640)).T
    truth *= np.exp(1j * np.cumsum(turns))[:, None]
    pilots = np.array([truth[row, (row + 3) % 4 :: 4] for row in rows], np.complex64)
    products = np.array(np.exp(1j * turns), [("rotation", "c8")])
    front = FrontEnd(10e6, backend, 1, Stopwatch(backend))
    symbols = Symbols(
        spectra=None, pilots=backend.xp.asarray(pilots), products=products, pilot_phase=3
    )
    grid = backend.to_host(interpolate_in_time(front, symbols, range(7, 15)))
    np.testing.assert_allclose(grid[:, 0] + 1j * grid[:, 1], truth[7:15], atol=1e-4)


@pytest.fixture(
    scope="module",
    params=[
        Parameters("2k", "1/4", "qpsk", "1/2"),
        Parameters("8k", "1/4", "16qam", "1/2"),
        Parameters("2k", "1/4", "16qam", "1/2", 4, "1/2"),
        Parameters("8k", "1/4", "64qam", "1/2"),
        Parameters("2k", "1/4", "64qam", "1/2", 2, "1/2"),
    ],
    ids=lambda p: f"{p.mode}-{p.constellation}-{p.hierarchy}",
)
def demapping(request):
    """Random cells through a random channel, and what the demapper should make of them.

    The first row has pilot phase 2. There are more rows than one group of jobs takes.
    """
    parameters = request.param
    frame, rows = frame_of(parameters.mode), 67
    grid = complex_noise(0, rows, 4 * frame.pilot_width)
    taps = complex_noise(1, 70, 24) / np.float32(5)
    k = np.arange(frame.carriers)
    first = np.clip(k // 3 - 11, 0, frame.carriers // 3 - 23)
    h = sum(taps[k - 3 * first, t].astype(complex) * grid[:, first + t] for t in range(24))
    cells, noise = complex_noise(2, rows, frame.carriers), np.linspace(0.1, 0.3, frame.carriers)
    phases = (2 + np.arange(rows)) % 4

    count, alpha, unit = parameters.lattice
    gray = np.arange(2 * count) ^ np.arange(2 * count) >> 1
    levels = unit * (alpha + 2 * np.arange(count))
    levels = np.r_[levels[::-1], -levels]
    distances = [(axis - levels[:, None, None]) ** 2 for axis in (cells.real, cells.imag)]
    scale = min(6, 48 * 0.1 / (4 * unit**2)) * np.abs(h) ** 2 / noise
    bits = np.zeros((rows, parameters.cell_bits, frame.padded))
    for bit in range(parameters.cell_bits):
        ones, squares = gray & count >> bit // 2 > 0, distances[bit % 2]
        ratios = scale * (squares[~ones].min(axis=0) - squares[ones].min(axis=0))
        bits[:, bit, : frame.carriers] = ratios.clip(-127, 127)
    order = frame.bit_order(parameters.cell_bits, bool(parameters.hierarchy)).astype(int)

    nearest = levels[distances[0].argmin(axis=0)] + 1j * levels[distances[1].argmin(axis=0)]
    sent = np.where(frame.is_pilot[phases], frame.pilot_values, nearest)
    sent[:, frame.tps] = cells[:, frame.tps].real
    return SimpleNamespace(
        parameters=parameters,
        grid=np.stack([grid.real, grid.imag], axis=1),
        taps=taps,
        noise=noise,
        spectra=(h * cells).astype(np.complex64),
        soft_bits=np.take_along_axis(bits.reshape(rows, -1), order[phases], axis=1),
        first_cells=cells[0, frame.is_data[2]],
        powers=np.abs(h) ** 2,
        residuals=h * (cells - sent),
    )


def test_soft_bits_are_max_log_distances(backend, demapping):
    xp, expected = backend.xp, demapping
    result = Demapper(backend, 2).demap(
        xp.asarray(expected.spectra),
        pilot_phase=2,
        channel=Channel(grid=xp.asarray(expected.grid), filter=expected.taps, power=1.0),
        noise=expected.noise,
        parameters=expected.parameters,
    )
    assert np.abs(backend.to_host(result.soft_bits) - expected.soft_bits).max() < 0.51
    np.testing.assert_allclose(result.first_cells, expected.first_cells, atol=1e-3)
    errors = np.abs(expected.residuals[::4]) ** 2
    np.testing.assert_allclose(result.error_sums[2], errors.sum(axis=0), rtol=1e-3)
    np.testing.assert_allclose(result.power_sums[2], expected.powers[::4].sum(axis=0), rtol=1e-3)


def test_residuals_are_the_distances_from_the_cells_most_likely_sent(backend, demapping):
    xp, expected = backend.xp, demapping
    rows, reliability = np.array([66, 0, 4]), np.linspace(1, 0.2, len(expected.noise))
    residuals = Demapper(backend, 2).residuals(
        xp.asarray(expected.spectra[rows]),
        rows=rows,
        pilot_phase=2,
        channel=Channel(grid=xp.asarray(expected.grid), filter=expected.taps, power=1.0),
        reliability=reliability,
        parameters=expected.parameters,
    )
    np.testing.assert_allclose(
        backend.to_host(residuals), reliability * expected.residuals[rows], atol=1e-4
    )


@pytest.mark.parametrize("size", [2048, 8192])
def test_screening_for_bursts(backend, size):
    windows, random = complex_noise(0, 120, size), np.random.default_rng(0)
    for row, (length, gain) in enumerate(30 * [(1, 6), (30, 1.6), (100, 1.3)]):
        first = [0, size - length, random.integers(size - length)][min(row // 3, 2)]
        windows[row, first : first + length] *= gain
    expected = (np.abs(windows.astype(complex)) ** 2).reshape(120, -1, BLOCK_SAMPLES).sum(axis=2)
    hit = [
        any(
            np.convolve(row, np.ones(n)).max() > limit * n * row.mean()
            for n, limit in RUN_LIMITS.items()
        )
        for row in expected
    ]
    rows, energies = screen(backend, backend.xp.asarray(windows))
    np.testing.assert_allclose(backend.to_host(energies), expected, rtol=1e-5)
    assert rows.tolist() == np.flatnonzero(hit).tolist() and 20 < len(rows) < 80


@pytest.mark.parametrize("shift", range(8))
def test_reed_solomon_corrects_eight_bytes_and_flags_more(backend, shift):
    sent, random = random_packets(400), np.random.default_rng(shift)
    words, counts, flipped = outer_code(sent), np.arange(400) // 2 % 12 * (np.arange(400) % 2), 0
    for word, count in zip(words[:389], counts):
        errors = random.integers(1, 256, count, np.uint8)
        word[random.choice(204, count, replace=False)] ^= errors
        if count <= 8:
            flipped += int(np.unpackbits(errors).sum())
    bits = np.unpackbits(interleave(words))
    stream = backend.xp.asarray(np.packbits(np.r_[np.ones(800 + shift, np.uint8), bits]))
    decoder = OuterDecoder(backend)
    packets = np.concatenate(
        [decoder.process(stream[:30_001]), decoder.process(stream[30_001:], last=True)]
    )
    bad = counts[:389] > 8
    np.testing.assert_array_equal(packets[:, 1] >> 7, bad)
    np.testing.assert_array_equal(packets[~bad], sent[:389][~bad])
    assert (decoder.uncorrectable, decoder.corrected_bits) == (bad.sum(), flipped)


@pytest.mark.parametrize("lost", range(1, 9))
def test_a_cut_of_whole_packets_never_descrambles_wrongly(backend, lost):
    sent = random_packets(200)
    stream = np.delete(interleave(outer_code(sent)), slice(204 * 91 + 50, 204 * (91 + lost) + 50))
    packets = OuterDecoder(backend).process(backend.xp.asarray(stream), last=True)
    good = packets[packets[:, 1] < 0x80]
    np.testing.assert_array_equal(good, sent[good[:, 7]])
    assert len(good) >= 189 - lost - 12


def test_any_flipped_bit_fails_a_tps_frame():
    parameters = Parameters("8k", "1/8", "64qam", "3/4", 2, "7/8")
    signs = tps_signs(parameters, 1, None)
    bits = np.r_[False, signs[1:] != signs[:-1]]
    assert TpsReader().frames(bits) == [(0, 1, parameters)]
    assert not any(TpsReader().frames(bits ^ (np.arange(68) == n)) for n in range(1, 68))
