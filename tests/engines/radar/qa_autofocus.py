"""Autofocus, on real data with injected errors and on simulated paths.

The six-target scene is focused through the command, in qa_sar_command.py.
"""

import numpy as np
import pytest

from scenes import (
    GOTCHA_SPAN,
    LIGHT_MPS,
    clutter,
    corrected,
    form,
    in_memory,
    peak_near,
    scatterer_errors_m,
    side_looking,
)
from widelane.radar import (
    Grid,
    SarImager,
    SarSimulator,
    SteppedFrequency,
    open_history,
)
from widelane.radar.sar.simulator import straight_path

GRID = Grid(GOTCHA_SPAN, GOTCHA_SPAN)
T = np.linspace(-1, 1, 352)


def disturbed(paths, phase_rad=0 * T, range_m=0 * T):
    history = open_history(paths)
    frequencies_hz = history.waveform.first_hz + history.waveform.step_hz * np.arange(424)
    angles = phase_rad[:, None] - 4 * np.pi / LIGHT_MPS * np.outer(range_m, frequencies_hz)
    return in_memory(history, history.read(0, 352) * np.exp(1j * angles))


@pytest.mark.parametrize(
    "settings", [pytest.param({"method": "gbp"}, marks=pytest.mark.slow), {"memory_bytes": 16e6}]
)
def test_the_manifests_phase_error(gotcha, device, settings):
    paths, truth = gotcha
    history, shares = disturbed(paths, 8 * T**2 + 3 * np.sin(3 * np.pi * T)), []
    image = SarImager(GRID, autofocus=True, device=device, **settings).form(history, shares.append)
    assert image.correction.entropy_before == pytest.approx(
        truth["autofocus_case"]["entropy"], abs=0.01
    )
    assert image.entropy <= 9.19 and sum(shares) == pytest.approx(1)
    assert scatterer_errors_m(image.values, GRID.x, GRID.y, truth).max() < 0.5
    again = form(corrected(history, image.correction), GRID, device)
    assert again.entropy == pytest.approx(image.entropy, abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("errors", "most"),
    [
        ({"range_m": 0.75 * T**2 - 0.25}, 9.19),
        ({"range_m": 0.5 * (T > 0.1) - 0.25}, 9.35),
        ({"phase_rad": np.random.default_rng(1).normal(size=352)}, 9.25),
    ],
    ids=["three cells of bend", "a jump", "white phase"],
)
def test_other_errors_on_real_data(gotcha, errors, most):
    """qa_sar_blocks.py focuses the same data with no error."""
    assert form(disturbed(gotcha[0], **errors), GRID, autofocus=True).entropy < most


def test_stripmap(device):
    rng = np.random.default_rng(0)
    targets = [(rng.uniform(300, 340), y, 0) for y in np.linspace(-45, 45, 13)]
    simulator = SarSimulator(
        targets=targets,
        positions_m=straight_path((0, -70, 150), (0, 0.28, 0), 500),
        waveform=SteppedFrequency(2.3e9, 2e6, 320),
        samples=100,
        beamwidth_deg=10,
        path_error_m=2,
        noise=0.5,
    )
    history, grid = in_memory(simulator.history), Grid((290, 350, 0.5), (-50, 50, 0.3))
    image = form(history, grid, device, autofocus=True, beamwidth_deg=10)
    ideal = in_memory(history, positions_m=simulator.true_positions_m)
    focused = corrected(history, image.correction)
    for x_m, y_m, _ in targets[1::5]:
        ours, best = (peak_near(one, x_m, y_m, 2, beamwidth_deg=10)[0] for one in (focused, ideal))
        assert 20 * np.log10(ours / best) > -1


def test_noise_and_silence_come_to_no_harm(device):
    history, grid = clutter(side_looking(64)), Grid((-9, 9, 0.3), (-9, 9, 0.3))
    image = form(history, grid, device, autofocus=True)
    assert image.entropy <= image.correction.entropy_before
    image = form(in_memory(history, 0 * history.samples), grid, device, autofocus=True)
    assert not image.values.any() and not image.correction.path_m.any()
    one = form(history, Grid((0, 1, 1), (0, 1, 1)), device, autofocus=True)
    assert np.isfinite(one.values).all()
