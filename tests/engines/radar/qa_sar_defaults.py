"""What a phase history must give with no options: stripmaps, rails, and a path that is right."""

import numpy as np
import pytest

from scenes import (
    LIGHT_MPS,
    RAIL,
    RAIL_HZ,
    broad_objects,
    form,
    in_memory,
    rail,
    ser_db,
    strip,
)
from support import complex_noise
from widelane import InputError
from widelane.radar import (
    Fmcw,
    Grid,
    PhaseHistory,
    RangeCompressor,
    SarImager,
    SarSimulator,
    SteppedFrequency,
)
from widelane.radar.sar.simulator import straight_path
from widelane.radar.sar.stream import SarStream

STRIP = Grid((-40, 40, 0.05), (99, 101.1, 0.5))
BENCH = Grid((-0.5, 0.5, 0.005), (0.2, 0.8, 0.01))
ONE = [(0, 100, 1)]
FEW = [(-21, 97, 1), (3, 100, 0.7), (17, 104, 1), (26, 95, 0.5)]


def echo_from(range_m):
    return np.exp(-4j * np.pi * RAIL_HZ * range_m / LIGHT_MPS)


def ghost_db(image):
    peaks = np.abs(image.values).max(axis=0)
    return 20 * np.log10(peaks[np.abs(image.axes["x"]) > 8].max() / peaks.max())


@pytest.mark.parametrize(("beam_deg", "squint_deg"), [(4, 0), (10, 0), (12, 0), (10, 3), (6, -14)])
def test_a_stripmap_has_no_ghosts(device, beam_deg, squint_deg):
    history = strip(beam_deg, ONE, squint_deg=squint_deg)
    image, every = (form(history, STRIP, device, beamwidth_deg=width) for width in (0, 180))
    assert ghost_db(image) < -24 < ghost_db(every) and every.beam is None
    assert image.peak_m == pytest.approx({"x": 0, "y": 100}, abs=1e-6)
    assert np.abs(image.values).max() > 0.65 * np.abs(every.values).max()
    assert image.beam.summary()["squint_deg"] == pytest.approx(squint_deg, abs=0.3)


@pytest.mark.parametrize("squint_deg", [0, -14])
def test_the_beam_of_noisy_clutter_in_any_form(squint_deg):
    rng = np.random.default_rng(0)
    ground = zip(rng.uniform(-110, 110, 60), rng.uniform(85, 115, 60), complex_noise(0, 60))
    history = strip(5, ground, squint_deg=squint_deg, noise=1)
    compressor = RangeCompressor(history.waveform, history.length)
    profiles = compressor.compress(history.samples)
    for each in history, PhaseHistory(profiles, history.positions_m, compressor.profile):
        beam = SarImager(STRIP, device="cpu", memory_bytes=4e6).survey(each).beam
        assert beam.summary()["squint_deg"] == pytest.approx(squint_deg, abs=0.5)


@pytest.mark.parametrize("half_m", [4, 8, 15, 60])
@pytest.mark.parametrize("targets", [ONE, FEW])
def test_a_spotlight_keeps_every_pulse(targets, half_m):
    history = strip(10, targets, steered=True, half_m=half_m)
    image = form(history, STRIP)
    assert image.beam is None and image.removed_echo is None
    plain = form(history, STRIP, beamwidth_deg=180, background="none")
    assert np.array_equal(image.values, plain.values)


@pytest.mark.parametrize(
    ("echo", "range_m"),
    [(8 * echo_from(0.35), 0.35), (0.5 * echo_from(0.6), 0.6), (9 * complex_noise(0, 128), None)],
)
def test_a_rails_own_echo_is_removed(device, echo, range_m):
    clean = rail(broad_objects(1))
    expected, image = form(clean, BENCH), form(rail(broad_objects(1), echo=echo), BENCH, device)
    assert expected.removed_echo is None and ser_db(image.values, expected.values) > 20
    level_db = 10 * np.log10(np.mean(np.abs(echo) ** 2) / np.mean(np.abs(clean.samples) ** 2))
    assert image.removed_echo.level_db == pytest.approx(level_db, abs=0.5)
    assert range_m is None or image.removed_echo.range_m == pytest.approx(range_m, abs=0.06)


def test_a_plate_along_the_rail_keeps_its_gap():
    plate = [(x_m, 0.6, 0.2) for x_m in np.arange(-0.28, 0.28, 0.003) if abs(x_m - 0.05) > 0.025]
    assert form(rail(plate), BENCH).removed_echo is None
    image = form(rail(plate, echo=8 * echo_from(0.05)), BENCH)
    row = np.abs(image.values[40])
    assert row[abs(BENCH.x - 0.05) < 0.012].mean() < 0.25 * row[abs(BENCH.x + 0.1) < 0.1].mean()
    assert image.removed_echo.range_m < 0.12


@pytest.mark.parametrize("name", ["far from a short rail", "the middle of a circle"])
def test_a_scatterer_whose_echo_is_constant_stays(name):
    angles = np.linspace(0, 1, 150)
    path, y_m = RAIL / 10, 9.0
    if name == "the middle of a circle":
        path, y_m = 2 * np.c_[np.cos(angles), np.sin(angles), 0 * angles], 0.0
    pulses = echo_from(np.linalg.norm(path - (0, y_m, 0), axis=1)[:, None]) + 20 * echo_from(0.1)
    history = PhaseHistory(pulses, path, rail([]).waveform)
    image = form(history, Grid((-0.2, 0.2, 0.05), (y_m - 0.2, y_m + 0.2, 0.05)))
    assert abs(image.values[4, 4]) == pytest.approx(150 * 128, rel=0.03)
    assert image.removed_echo.level_db == pytest.approx(26, abs=1.5)


@pytest.mark.parametrize("delay_ns", [3.3, 140])
def test_an_instruments_delay(device, delay_ns):
    """The longer one is more than the swath."""
    history = rail([(0.1, 0.5, 1)], echo=4)
    late = in_memory(history, history.samples * np.exp(-2e-9j * np.pi * RAIL_HZ * delay_ns))
    image = form(late, BENCH, device, delay_s=delay_ns * 1e-9)
    assert image.peak_m == pytest.approx({"x": 0.1, "y": 0.5})
    assert ser_db(image.values, form(history, BENCH).values) > 40


def test_a_background_as_given():
    echo, clean = 8 * echo_from(0.4), rail(broad_objects(0))
    history = in_memory(clean, (clean.samples + echo).conj()).conjugated()
    image = form(history, BENCH, background=echo.conj())
    assert ser_db(image.values, form(clean, BENCH).values) > 80
    with pytest.raises(InputError, match="has 5 samples, and a pulse has 128"):
        form(history, BENCH, background=np.ones(5))


def test_real_samples_show_no_mirror_image():
    path, waveform = straight_path((0, -2, 0), (0, 0.05, 0), 80), Fmcw(2.3e9, 1e12, 1e6)
    beats = SarSimulator(targets=[(60, 0, 0)], positions_m=path, waveform=waveform, samples=100)[:]
    grid = Grid((40, 100, 0.5), (-1, 1, 0.5))
    image = form(PhaseHistory(beats.real, path, waveform), grid)
    assert image.peak_m["x"] == 60
    assert np.abs(image.values[:, grid.x > 76]).max() < 0.01 * np.abs(image.values).max()


@pytest.mark.parametrize("settings", [{}, {"update_pulses": 40}, {"update_pulses": 1000}])
def test_a_stream_finds_the_same(settings):
    history = strip(10, ONE)
    history.samples += 3
    stream = SarStream(STRIP, device="cpu", **settings)
    places = np.c_[
        history.positions_m, np.tile([0, 0, 1, *[np.nan] * 3, 0, 0, 0, np.nan], (history.pulses, 1))
    ]
    stream.push(history.samples, places, history.waveform)
    image, whole = stream.flush()[0].image, form(history, STRIP)
    assert ser_db(image.values, whole.values) > 40 and ghost_db(image) < -24
    assert image.removed_echo.level_db == pytest.approx(whole.removed_echo.level_db, abs=0.01)


@pytest.mark.parametrize(
    ("targets", "beam_rad"),
    [
        (broad_objects(1), 0.3),
        (broad_objects(2), 0.7),
        (broad_objects(0, half_m=0.06, count=30), 0.4),
        (broad_objects(3, [(-0.1, 0.3, 1), (0, 0.52, 1), (0.12, 0.75, 1)]), 0.5),
        (broad_objects(0, [(0.05, 0.5, 1)]), 1.0),
    ],
)
def test_autofocus_leaves_a_true_rail_alone(device, targets, beam_rad):
    history = rail(targets, beam_rad=beam_rad, echo=8 * echo_from(0.05))
    image = form(history, BENCH, device, autofocus=True)
    assert not image.correction.path_m.any() and not image.correction.phase_rad.any()
    assert np.array_equal(image.values, form(history, BENCH, device).values)


def test_autofocus_mends_a_bent_rail(device):
    rng = np.random.default_rng(0)
    targets = [(rng.uniform(-0.35, 0.35), rng.uniform(0.3, 0.78), 1) for _ in range(8)]
    bent = RAIL + np.outer(0.003 * np.sin(5 * np.linspace(-1, 1, len(RAIL))), [0, 1, 0])
    history = rail(targets, beam_rad=0.5, true_positions_m=bent)
    best, blurred, mended = (
        np.abs(form(each, BENCH, device, autofocus=focus).values).max()
        for each, focus in ((rail(targets, beam_rad=0.5), False), (history, False), (history, True))
    )
    assert blurred < 0.6 * best and mended == pytest.approx(best, rel=0.1)


@pytest.mark.parametrize("corner", [(11.5, 48.1), (48.1, 11.5), (-122.3, 37.8), (151.2, -33.9)])
@pytest.mark.parametrize("step_m", [0.005, 1.0])
def test_degrees_are_refused(corner, step_m):
    history = rail([])
    positions = straight_path((*corner, 520), (step_m / 74e3, step_m / 333e3, 0.001), len(RAIL))
    with pytest.raises(InputError, match=r"evidently degrees.*positions_m must be metres"):
        form(in_memory(history, positions_m=positions), BENCH)


def test_a_short_rail_away_from_the_origin_is_not_degrees():
    history = in_memory(rail([(0, 0.5, 1)]), positions_m=RAIL / 10 + (11.5, 48.1, 0))
    assert form(history, Grid((11, 12, 0.1), (48.5, 49, 0.1))).values.any()


@pytest.mark.parametrize("bands", [0.5, 0.9, 1.2])
def test_a_flat_beam_that_nearly_fills_the_band_or_more(bands):
    step_m = bands * LIGHT_MPS / 9.6e9 / (4 * np.sin(np.radians(5)))
    simulator = SarSimulator(
        targets=[(0, 100, 0)],
        positions_m=straight_path((-60, 0, 50), (step_m, 0, 0), int(120 / step_m)),
        waveform=SteppedFrequency(9.5e9, 1.5e6, 90),
        samples=128,
        beamwidth_deg=10,
    )
    image = form(in_memory(simulator.history), STRIP)
    assert image.beam.summary()["squint_deg"] == pytest.approx(0, abs=0.2)
    assert ghost_db(image) < -24


def test_two_close_scatterers_that_beat_are_still_a_spotlight():
    history = strip(10, [(0, 100, 1), (0.06, 100, 1)], steered=True, half_m=15)
    power = np.mean(np.abs(history.samples) ** 2, axis=1)
    assert power.min() < 0.05 * power.max() and form(history, STRIP).beam is None


@pytest.mark.parametrize(
    ("half_m", "targets"),
    [
        (15, [(-0.181, 100.289, 0.98 - 0.19j), (-0.109, 99.938, -0.86 + 0.51j)]),
        (30, [(5.255, 94.389, -0.9 - 0.43j), (-5.825, 103.025, 0.92 - 0.38j)]),
    ],
)
def test_scatterers_whose_phases_cancel_are_still_a_spotlight(half_m, targets):
    history = strip(10, targets, steered=True, half_m=half_m, samples=64)
    assert SarImager(STRIP, device="cpu").survey(history).beam is None
