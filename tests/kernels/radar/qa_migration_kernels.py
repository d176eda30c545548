"""Range migration against a float64 CubicSpline for each row, on every back end."""

from functools import cache

import numpy as np
import pytest

import _widelane
from migration_peer import LIGHT_MPS, by_rows
from support import complex_noise, relative_error
from widelane.radar import RangeMigration
from widelane.settings.mmwave import FREQUENCIES


@cache
def reference(shape, steps_m, band_hz, z, padded):
    """Made once for all back ends."""
    frequencies_hz = np.linspace(*band_hz, shape[2])
    return by_rows(complex_noise(0, *shape), steps_m, frequencies_hz, 0.3, np.array(z), padded)


def test_the_declared_limit_is_the_kernels():
    assert FREQUENCIES.high == _widelane.migration.MOST_FREQUENCIES


@pytest.mark.parametrize(
    ("shape", "steps_m", "band_hz", "depths_m"),
    [
        ((5, 9, 4), (2e-3, 3e-3), (70e9, 71e9), (0.28, 0.32, 0.01)),
        ((7, 3, 5), (2e-3, 2e-3), (70e9, 72e9), (0.28, 0.32, 0.003)),
        ((13, 6, 67), (0.7e-3, 1.1e-3), (75e9, 110e9), (0.25, 0.35, 0.0011)),  # evanescent corners
        ((1, 21, 130), (1e-3, 4e-3), (12e9, 40e9), (0.1, 0.5, 0.05)),  # many bins fold into one
        ((6, 5, 256), (1e-3, 2e-3), (77e9, 77.4e9), None),
        ((2, 3, 6001), (5e-3, 5e-3), (20e9, 40e9), (0.2, 0.4, 0.02)),
    ],
)
def test_stolt(backend, shape, steps_m, band_hz, depths_m):
    scan, frequencies_hz = complex_noise(0, *shape), np.linspace(*band_hz, shape[2])
    engine = RangeMigration(
        points=shape[:2],
        step_m=steps_m,
        frequencies_hz=frequencies_hz,
        distance_m=0.3,
        depths_m=depths_m,
        padding=1,
        background="none",
        device=backend.kind,
    )
    expected = reference(shape, steps_m, band_hz, tuple(engine.axes["z"]), engine.padded)
    assert relative_error(engine.form(scan).values, expected) < 1e-5


@pytest.mark.parametrize(("frequencies", "depths"), [(1, 1), (1, 77), (3, 5)])
def test_too_few_frequencies_to_interpolate(backend, frequencies, depths):
    scan, frequencies_hz = (
        complex_noise(0, 11, 14, frequencies),
        44e9 + 1e9 * np.arange(frequencies),
    )
    engine = RangeMigration(
        points=(11, 14),
        step_m=2e-3,
        frequencies_hz=frequencies_hz,
        distance_m=1,
        depths_m=(0.9, 0.9 + 0.01 * depths, 0.01),
        padding=2,
        background="none",
        device=backend.kind,
    )
    assert engine.padded == (24, 32)
    lateral = np.add.outer(np.fft.fftfreq(24, 2e-3) ** 2, np.fft.fftfreq(32, 2e-3) ** 2)
    squares = (2 * frequencies_hz / LIGHT_MPS) ** 2 - lateral[..., None]
    waves = np.exp(2j * np.pi * np.sqrt(abs(squares))[..., None] * engine.axes["z"])
    spectra = np.fft.fft2(scan, (24, 32), (0, 1)) * (squares > 0)
    expected = np.fft.ifft2((spectra[..., None] * waves).mean(axis=2), axes=(0, 1))[:11, :14]
    assert relative_error(engine.form(scan).values, expected) < 1e-5
