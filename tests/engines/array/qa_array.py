import numpy as np
import pytest

import _widelane
from support import complex_noise, rms
from widelane import InputError
from widelane.array import (
    AdaptiveBeamformer,
    Beamformer,
    CovarianceEstimator,
    WeightSolver,
    default_array,
    read_array,
    steering_vectors,
)
from widelane.settings.gnss import ELEMENTS, TAPS

L1_HZ = 1575.42e6
SQUARE = default_array(4, carrier_hz=L1_HZ)
WANTED, JAMMER, SECOND = steering_vectors(SQUARE, [10, 120, 250], [60, 5, 20], carrier_hz=L1_HZ)
R = np.eye(4) + 1e4 * np.outer(JAMMER, JAMMER.conj())


def test_the_declared_limits_are_those_of_the_kernels():
    assert (ELEMENTS.high, TAPS.high) == (_widelane.MAX_ELEMENTS, _widelane.gnss.MAX_TAPS)


def test_the_default_array_is_a_half_wavelength_square():
    np.testing.assert_allclose(np.abs(SQUARE[:, :2]), 299_792_458 / L1_HZ / 4)


def test_the_element_nearer_the_source_leads():
    east = steering_vectors([[0, 0, 0], [0.01, 0, 0]], 90, 0, carrier_hz=L1_HZ)
    assert np.angle(east[1]) == pytest.approx(2 * np.pi * 0.01 * L1_HZ / 299_792_458)


def test_mvdr_is_the_closed_form():
    solved = np.linalg.solve(R, WANTED)
    weights = WeightSolver(elements=4, loading=0).solve(R, WANTED)
    np.testing.assert_allclose(weights[0], solved / (WANTED.conj() @ solved), atol=1e-9)


def test_power_inversion_keeps_the_first_live_element():
    dead = R.copy()
    dead[0] = dead[:, 0] = 0
    (weights,) = WeightSolver(elements=4, method="power-inversion").solve(dead)
    assert weights[0] == 0 and weights[1] == pytest.approx(1)
    assert abs(weights.conj() @ JAMMER) < 1e-3


def test_applebaum_survives_a_jammer_starting_and_reaches_mvdr():
    solver = WeightSolver(elements=4, method="applebaum", loading=0, iterations=500)
    solver.solve(np.eye(4), WANTED)
    strong = R + 1e4 * np.outer(SECOND, SECOND.conj())
    expected = WeightSolver(elements=4, loading=0).solve(strong, WANTED)
    np.testing.assert_allclose(solver.solve(strong, WANTED), expected, atol=1e-3)


@pytest.mark.parametrize("method", ["mvdr", "applebaum", "power-inversion"])
@pytest.mark.parametrize("matrix", [np.zeros((4, 4)), np.ones((4, 4))])
def test_singular_covariances_give_finite_weights(method, matrix):
    weights = WeightSolver(elements=4, method=method).solve(matrix, WANTED)
    assert np.isfinite(weights).all() and weights.any()


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [(-R, "semidefinite"), (np.triu(R), "Hermitian"), (R[:2], "16 values"), (R * np.nan, "finite")],
)
def test_bad_covariances_are_named(matrix, cause):
    with pytest.raises(InputError, match=cause):
        WeightSolver(elements=4).solve(matrix)


def test_covariance_windows_are_fixed_by_sample_index(device):
    x = complex_noise(0, 4, 2500)
    estimator = CovarianceEstimator(elements=4, window=1000, device=device)
    windows = [w for piece in np.array_split(x, 7, axis=1) for w in estimator.process(piece)]
    windows += estimator.flush()
    assert [(w.sample, w.samples) for w in windows] == [(0, 1000), (1000, 1000), (2000, 500)]
    np.testing.assert_allclose(
        windows[2].matrix, x[:, 2000:] @ x[:, 2000:].conj().T / 500, atol=1e-5
    )


def test_weights_apply_at_their_sample_or_at_once(device):
    x = complex_noise(0, 4, 100)
    former = Beamformer(elements=4, beams=2, device=device)
    former.set_weights([[0, 1j, 0, 0]], sample=33)
    first = former.process(x[:, :60])
    former.set_weights(np.eye(4)[2:], sample=5)
    np.testing.assert_allclose(first[0], np.concatenate([x[0, :33], -1j * x[1, 33:60]]))
    assert not first[1, 33:].any()
    np.testing.assert_allclose(former.process(x[:, 60:]), x[2:, 60:])


@pytest.mark.parametrize("method", ["mvdr", "applebaum", "power-inversion"])
def test_adaptive_beams_null_a_jammer_from_its_first_sample(device, method):
    jamming = 1000 * complex_noise(1, 20_001) * (np.arange(20_001) > 7000)
    x = (complex_noise(0, 4, 20_001) + np.outer(JAMMER, jamming)).astype(np.complex64)

    def beams(pieces):
        former = AdaptiveBeamformer(elements=4, method=method, window=4096, device=device)
        former.set_steering(WANTED)
        out = [former.process(piece) for piece in np.array_split(x, pieces, axis=1)]
        return np.concatenate([*out, former.flush()], axis=1)

    out = beams(1)
    assert out.shape == (1, 20_001)
    assert rms(out) < (1.2 if method == "power-inversion" else 0.6) and np.abs(out).max() < 5
    np.testing.assert_array_equal(beams(13), out)


@pytest.mark.parametrize(
    "text",
    [
        "0 0 0\n0.5 -1 2e0\n",
        "\ufeffEast,North,Up\r\n0,0,0\r\n\r\n0.5,-1,2\r\n,,\r\n",
        "Roof array 2\neast (m);north (m);up (m)\n0;0;0\n0,5;-1;2\n",
        '# survey\n"0"\t"0"\t"0"\n.5\t−1\t+2  # mast',
        "[[0, 0, 0], [0.5, -1, 2]]",
    ],
)
def test_array_files_as_people_save_them(tmp_path, text):
    (tmp_path / "array").write_bytes(text.encode())
    np.testing.assert_array_equal(read_array(tmp_path / "array"), [[0, 0, 0], [0.5, -1, 2]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "three numbers"),
        ("0 0\n", "line 1"),
        ("0 0 x\n1 1 1\n", "line 1"),
        ("0 0 0\n#N/A,#N/A,#N/A\n", "line 2"),
        ("0 0 0\n0,5 1,5 0\n", "line 2"),
        ("north,east\n0,0\n", "no column is headed up"),
        ("e_ft,n_ft,u_ft\n0,0,0\n", "'ft' of the column 'e_ft'"),
        ("4e6 0 0", "within"),
        ("0 0 0\n" * 25, "1 to 24"),
    ],
)
def test_bad_array_files_are_named(tmp_path, text, cause):
    (tmp_path / "array").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_array(tmp_path / "array")
