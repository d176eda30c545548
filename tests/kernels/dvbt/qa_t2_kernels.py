"""DVB-T2's kernels on every back end, against plain NumPy."""

import numpy as np
import pytest

from support import complex_noise
from widelane.device import choose_device
from widelane.dvbt2.decoding.words import WordDecoder
from widelane.dvbt2.standard.cells import CELL_BITS, COLUMNS_PER_BLOCK, Coding, to_cells
from widelane.dvbt2.standard.frame import Frame
from widelane.dvbt2.symbols.front import blank_bursts
from widelane.dvbt2.symbols.pilots import PilotGrid, Turning, measure_turning
from widelane.ofdm.delays import Profile, interpolate


@pytest.mark.parametrize("is_rotated", [False, True])
@pytest.mark.parametrize("constellation", CELL_BITS)
def test_soft_bits_are_those_of_a_search_of_every_point(backend, constellation, is_rotated):
    coding, rng = Coding("short", "2/3", constellation, is_rotated), np.random.default_rng(0)
    weights = rng.exponential(10, 3 * coding.cells) * (rng.random(3 * coding.cells) > 0.1)
    values = complex_noise(1, len(weights))
    cells = np.transpose([weights * values.real, weights * values.imag, weights]).astype(
        np.float32, order="C"
    )
    layout = coding.block_layout(3, 1)
    soft = WordDecoder(coding, backend, 2).soft_bits(*map(backend.xp.asarray, (cells, layout)))

    first, shift, per_row, per_column = layout[2]
    column, row = np.divmod(
        (coding.cell_order + shift) % coding.cells, coding.cells // COLUMNS_PER_BLOCK
    )
    of_real = first + row * per_row + column * per_column
    of_imaginary = np.roll(of_real, -int(is_rotated))
    labels = np.arange(1 << coding.cell_bits)[:, None] >> np.arange(coding.cell_bits) & 1
    points = to_cells(labels.ravel(), coding.cell_bits)[:, None] * np.exp(1j * coding.rotation_rad)
    costs = weights[of_real] * (values.real[of_real] - points.real) ** 2
    costs += weights[of_imaginary] * (values.imag[of_imaginary] - points.imag) ** 2
    ratios = np.transpose(
        [costs[bit == 0].min(axis=0) - costs[bit == 1].min(axis=0) for bit in labels.T]
    )
    expected = (6 * ratios).clip(-127, 127).ravel()[coding.bit_places]
    assert np.abs(backend.to_host(soft)[2] - expected).max() < 0.51


@pytest.mark.parametrize(
    ("spacing", "offset", "carriers"), [(3, 0, 853), (24, 12, 1705), (48, 0, 853)]
)
def test_two_paths_are_interpolated_to_every_carrier(backend, spacing, offset, carriers):
    powers = np.zeros(256)
    powers[[40, 90]] = 1
    profile = Profile(powers, -60, spacing, 2048, noise=1e-4)
    turns = np.exp(-2j * np.pi * np.outer(profile.delays[[40, 90]], np.arange(carriers)) / 2048)
    response = (complex_noise(0, 6).reshape(3, 2) @ turns).astype(np.complex64)
    pilots = backend.xp.asarray(response[:, offset::spacing])
    found = interpolate(pilots, profile, offset, carriers, backend.xp)
    np.testing.assert_allclose(backend.to_host(found), response, atol=2e-3)


@pytest.mark.parametrize("runs", [40, 3000])
def test_a_burst_is_blanked_with_half_a_run_either_side(device, runs):
    backend = choose_device(device, gpu_is_faster=False)
    samples = complex_noise(0, 16 * runs + 4).astype(np.complex64)
    samples[[3, 170, 16 * runs - 1]] = 30
    expected = samples.copy()
    expected[:24] = expected[152:184] = expected[-28:-4] = 0
    samples = backend.xp.asarray(samples)
    blank_bursts(samples, backend.xp)
    assert np.array_equal(backend.to_host(samples), expected)


@pytest.mark.parametrize(("is_miso", "is_difference"), [(False, False), (True, True)])
def test_a_grid_follows_a_channel_that_turns(device, is_miso, is_difference):
    backend = choose_device(device, gpu_is_faster=False)
    frame, xp = Frame(2048, "1/8", is_miso, pilot_pattern=1, data_symbols=21), backend.xp
    turning = Turning(np.random.default_rng(0).uniform(-9, 9, frame.symbols), 0, 1e-4)
    slopes = np.outer(np.arange(frame.symbols), np.arange(frame.carriers) - frame.carriers // 2)
    turns = np.exp(1j * (turning.phases_rad[:, None] + turning.slope_step_rad * slopes))
    channel = (turns * complex_noise(1, frame.carriers)).astype(np.complex64)
    sent = np.array([kind.pilots for kind in frame.kinds]) * frame.signs[:, None]
    spectra = xp.asarray(np.where(sent, sent * channel, 5), np.complex64)

    grid = PilotGrid(frame, xp, is_difference=is_difference)
    found = backend.to_host(grid.response(spectra, turning))
    np.testing.assert_allclose(found, channel[:, grid.columns], atol=1e-4)
    is_own = np.array([kind.is_inverted == is_difference for kind in frame.kinds])
    expected = np.square(0.1 * sent * is_own)[:, grid.columns].sum(axis=1)
    energies = grid.error_energies(spectra, xp.asarray(channel + np.float32(0.1)))
    np.testing.assert_allclose(backend.to_host(energies), expected, rtol=1e-3)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_turning_is_measured_at_any_scale(device, scale):
    backend = choose_device(device, gpu_is_faster=False)
    frame = Frame(8192, "1/32", False, pilot_pattern=7, data_symbols=40)
    symbols, normal = np.arange(frame.symbols), frame.normal_symbols
    phases_rad = 2.5 * symbols + np.random.default_rng(0).normal(0, 0.05, len(symbols))
    slopes_rad = 2e-4 * np.outer(symbols, np.arange(frame.carriers) - frame.carriers // 2)
    channel = np.exp(1j * (phases_rad[:, None] + slopes_rad)) * complex_noise(1, frame.carriers)
    spectra = backend.xp.asarray(scale * channel * frame.signs[:, None], np.complex64)

    found = measure_turning(spectra, frame, backend)
    assert found.phase_step_rad == pytest.approx(2.5, abs=0.005)
    assert found.slope_step_rad == pytest.approx(2e-4, rel=1e-5)
    errors = np.exp(1j * (found.phases_rad - phases_rad))[normal]
    np.testing.assert_allclose(errors, errors[0], atol=1e-4)
    assert measure_turning(0 * spectra, frame, backend).slope_step_rad == 0
