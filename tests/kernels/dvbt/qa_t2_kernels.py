"""DVB-T2's kernels on every back end, against plain NumPy."""

import numpy as np
import pytest

from support import complex_noise
from widelane.dvbt2.decoding.words import WordDecoder
from widelane.dvbt2.standard.cells import CELL_BITS, COLUMNS_PER_BLOCK, Coding, to_cells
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
    soft = WordDecoder(coding, backend, 2).soft_bits(backend.xp.asarray(cells), layout)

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
