"""Image formation: real data, every waveform and path, and what is refused."""

import numpy as np
import pytest

from scenes import (
    GOTCHA_SPAN,
    LIGHT_MPS,
    clutter,
    form,
    in_memory,
    matched_sum,
    peak_near,
    scatterer_errors_m,
    ser_db,
    side_looking,
    some_pixels,
)
from widelane import InputError
from widelane.radar import (
    Compressed,
    Fmcw,
    Grid,
    MatchedFilter,
    PhaseHistory,
    RangeCompressor,
    SarImager,
    SarSettings,
    SarSimulator,
    SteppedFrequency,
    open_history,
)
from widelane.radar.sar.projection.job import Job
from widelane.radar.sar.simulator import straight_path

SMALL = Grid((-15, 15, 0.15), (-15, 15, 0.15))


def test_gotcha(gotcha, device):
    paths, truth = gotcha
    history, grid = open_history(paths), Grid(GOTCHA_SPAN, GOTCHA_SPAN)
    images = {method: form(history, grid, device, method=method) for method in ("gbp", "ffbp")}
    for image in images.values():
        assert abs(image.entropy - truth["entropy"]) < 0.03
        assert scatterer_errors_m(image.values, grid.x, grid.y, truth).max() < 0.2
    exact = images["gbp"].values
    pixels = some_pixels(grid, 100)
    assert ser_db(exact[pixels], matched_sum(history, grid.points(*pixels))) > 50
    assert ser_db(images["ffbp"].values, exact) > 40
    sums = truth["exact_matched_filter_sum"]
    ours = [exact[round(s["y_m"] / 0.2) + 256, round(s["x_m"] / 0.2) + 256] for s in sums]
    assert ser_db(np.array(ours), np.array([s["re"] + 1j * s["im"] for s in sums])) > 60


@pytest.mark.parametrize("merge_base", [2, 3, 8, 64])
def test_merge_bases(device, merge_base):
    history = clutter(side_looking(517))
    exact = form(history, SMALL, device, method="gbp").values
    assert 40 < ser_db(form(history, SMALL, device, merge_base=merge_base).values, exact) < 55


def _paths():
    t, rng = np.linspace(-1, 1, 400), np.random.default_rng(0)
    line = np.c_[0 * t - 150, 30 * t, 0 * t + 80]
    return {
        "circle": np.c_[120 * np.cos(np.pi * t), 120 * np.sin(np.pi * t), 0 * t + 90],
        "diving squint": np.c_[-120 + 15 * t, -90 + 30 * t, 100 - 12 * t],
        "head on": np.c_[-150 + 30 * t, 0 * t, 0 * t + 60],
        "overhead": np.c_[0 * t + 2, 40 * t, 0 * t + 60],
        "vertical": np.c_[0 * t - 100, 0 * t, 80 + 20 * t],
        "still": line[:1].repeat(400, 0),
        "back and forth": np.c_[0 * t - 150, 20 * np.sin(5 * t), 80 + 3 * t],
        "wobble": line + np.c_[np.sin(9 * t), 0 * t, np.cos(7 * t)],
        "shuffled": rng.permutation(line) + rng.normal(0, 0.3, (400, 3)),
        "rail": np.c_[0 * t - 17, 3 * t, 0 * t + 1],
        "orbit": np.c_[0 * t - 5e5, 1e5 * t, 6e5 - 700 * t * t],
    }


@pytest.mark.parametrize("name", _paths())
def test_any_path(device, name):
    history = clutter(_paths()[name], first_hz=0.9e9, step_hz=2e6)
    exact = form(history, SMALL, device, method="gbp").values
    pixels = some_pixels(SMALL, 20)
    assert ser_db(exact[pixels], matched_sum(history, SMALL.points(*pixels))) > 49
    assert ser_db(form(history, SMALL, device).values, exact) > 40


@pytest.mark.parametrize("seed", range(12))
def test_random_scenes(device, seed):
    """Any band, path, ground, grid and settings: FFBP follows GBP, in the corners too."""
    rng = np.random.default_rng(seed)
    first_hz = 10 ** rng.uniform(8, 10)
    band_hz = first_hz * 10 ** rng.uniform(-1.3, 0.2)
    cell_m, t = LIGHT_MPS / (2 * band_hz), np.linspace(-1, 1, rng.integers(150, 400))[:, None]
    way = rng.uniform(0, 2 * np.pi)
    range_m = cell_m * 10 ** rng.uniform(2, 4)
    centre = range_m * np.array([np.cos(way), np.sin(way), rng.uniform(0.1, 1.2)])
    length_m = range_m * band_hz / first_hz * rng.uniform(0.1, 0.5)
    moves = rng.normal(size=(3, 3)) * [[1], [0.05], [0.02]] * [1, 1, 0.2] * length_m
    path = centre + t * moves[0] + t**2 * moves[1] + np.sin(6 * t) * moves[2]
    spans = [(-25 * cell_m, 25 * cell_m, cell_m * rng.uniform(0.2, 0.4)) for _ in "xy"]
    heights_m = rng.normal(0, cell_m, Grid(*spans).shape) if seed % 2 else 3 * cell_m
    grid = Grid(*spans, heights_m)
    history = clutter(path, first_hz=first_hz, step_hz=band_hz / 120, samples=120, seed=seed)
    settings = {"merge_base": rng.integers(2, 7), "interpolation": rng.choice(["sinc", "cubic"])}
    fast, exact = (
        form(history, grid, device, method=m, **settings).values for m in ("ffbp", "gbp")
    )
    assert ser_db(fast, exact) > 39
    assert np.abs(fast - exact).max() < 0.08 * np.sqrt(np.mean(np.abs(exact) ** 2))


@pytest.mark.parametrize("name", ["wobble", "diving squint"])
def test_buildings_stay_fast_and_right(device, name):
    history = clutter(_paths()[name], first_hz=0.9e9, step_hz=2e6)
    heights_m = np.kron(np.random.default_rng(0).uniform(0, 6, (10, 10)), np.ones((20, 20)))
    grid = Grid(*SMALL.spans, heights_m)
    job = Job(history, grid, SarSettings(), is_gpu=False)
    assert sum(p.cost for _, p in job.plans(job.pulses, job.whole, job.whole)) < 0.75 * 400 * 200**2
    pixels = some_pixels(grid, 60)
    values = form(history, grid, device).values[pixels]
    assert ser_db(values, matched_sum(history, grid.points(*pixels))) > 40


def chirp(count, share):
    t = np.arange(count) - count / 2
    return np.exp(1j * np.pi * share * t * t / count)


WAVEFORMS = {
    "stepped": (SteppedFrequency(2.3e9, 0.5e6, 250), 201, 201),
    "falling": (SteppedFrequency(2.4e9, -0.5e6, 250), 200, 200),
    "fmcw": (Fmcw(2.3e9, 1e12, 4e6), 400, 400),
    "falling fmcw": (Fmcw(2.4e9, -1e12, 4e6), 401, 401),
    "matched": (MatchedFilter(2.35e9, 100e6, 125e6, chirp(100, 0.8), 300), 300, 100),
    "compressed": (Compressed(2.35e9, 100e6, 1.1, 300), 151, 1),
}


@pytest.mark.parametrize("name", WAVEFORMS)
def test_waveforms(device, name):
    """A target comes back in its place, with the gain of the matched filter and a phase of zero."""
    waveform, samples, gain = WAVEFORMS[name]
    path = straight_path((0, -10, 100), (0, 0.2, 0), 100)
    arguments = {"positions_m": path, "waveform": waveform, "samples": samples, "device": device}
    history = SarSimulator(targets=[(360, 2, 0, 0.5)], **arguments).history
    grid = Grid((350, 370, 0.25), (-3, 7, 0.25))
    image = form(history, grid, device, method="gbp")
    assert image.peak_m == {"x": 360, "y": 2}
    assert image.values[20, 40] == pytest.approx(0.5 * 100 * gain, rel=0.01)
    compressor = RangeCompressor(waveform, samples, device=device)
    profiles = PhaseHistory(compressor.compress(history.read(0, 100)), path, compressor.profile)
    assert profiles.length == compressor.bins == 2 * samples
    assert ser_db(form(profiles, grid, device).values, image.values) > 40


def test_fmcw_and_pulses_from_first_principles():
    """The signs and the video phase, from delayed chirps and not from our simulator."""
    path, target = straight_path((0, -10, 100), (0, 0.2, 0), 100), np.array([360, 2, 0])
    delays_s = 2 * np.linalg.norm(target - path, axis=1)[:, None] / LIGHT_MPS
    t = np.arange(400) / 4e6

    def cycles(t):
        return 2.3e9 * t + 1e12 * t * t / 2

    beats = np.exp(2j * np.pi * (cycles(t) - cycles(t - delays_s)))
    late = np.arange(300) - (delays_s - 600 / LIGHT_MPS) * 125e6
    echoes = np.exp(1j * np.pi * 0.8 * (late - 50) ** 2 / 100 - 2j * np.pi * 2.35e9 * delays_s)
    pixel = Grid((360, 361, 1), (2, 3, 1))
    for name, samples, gain in (
        ("fmcw", beats, 400),
        ("fmcw", beats.real, 200),
        ("matched", echoes * (abs(late - 49.5) < 50), 100),
    ):
        value = form(PhaseHistory(samples, path, WAVEFORMS[name][0]), pixel).values.item()
        assert value == pytest.approx(100 * gain, rel=0.02)


@pytest.mark.parametrize(
    ("name", "sidelobe_db"), [("none", -13.3), ("taylor", -35), ("hann", -31.5)]
)
def test_windows(name, sidelobe_db):
    path = side_looking(128)
    history = SarSimulator(
        targets=[(0, 0, 0)],
        positions_m=path,
        waveform=SteppedFrequency.centred(9.3e9, 1e6),
        samples=128,
        reference_m=np.linalg.norm(path, axis=1),
    ).history
    for grid in (Grid((0, 12, 0.02), (0, 1, 1)), Grid((0, 1, 1), (0, 12, 0.02))):
        cut = np.abs(
            form(history, grid, method="gbp", window=name, aperture_window=name).values
        ).ravel()
        assert cut[0] == pytest.approx(128 * 128, rel=0.005)
        null = np.argmax(np.diff(cut) > 0)
        assert 20 * np.log10(cut[null:].max() / cut[0]) == pytest.approx(sidelobe_db, abs=0.7)


def test_a_long_strip_in_pieces_and_tiles(device):
    path = straight_path((0, -300, 150), (0, 0.15, 0), 4000)
    targets = [(300, -250, 0), (330, 0.3, 0), (310, 240, 0)]
    simulator = SarSimulator(
        targets=targets,
        positions_m=path,
        waveform=SteppedFrequency(2.3e9, 1.5e6, 310),
        samples=64,
        beamwidth_deg=8,
    )
    history, grid = in_memory(simulator.history), Grid((290, 340, 0.5), (-270, 270, 0.3))
    settings = {"beamwidth_deg": 8, "memory_bytes": 12e6, "tile_pixels": 256}
    assert len(Job(history, grid, SarSettings(**settings), is_gpu=False).pieces) > 3
    shares = []
    fast = SarImager(grid, device=device, **settings).form(history, shares.append).values
    assert sum(shares) == pytest.approx(1)
    assert ser_db(fast, form(history, grid, device, method="gbp", beamwidth_deg=8).values) > 40
    assert np.array_equal(fast, form(history, grid, device, threads=2, **settings).values)
    for x_m, y_m, _ in targets:
        height, place = peak_near(history, x_m, y_m, 1, beamwidth_deg=8)
        lit = 2 * np.hypot(x_m, 150) * np.tan(np.radians(4)) / 0.15
        assert np.abs(place - (x_m, y_m)).max() < 0.06 and 0.93 < height / (64 * lit) < 1


@pytest.mark.gpu
def test_the_back_ends_agree_and_data_may_stay_on_the_gpu():
    import cupy

    history = clutter(side_looking(300))
    for method, least_db in (("gbp", 65), ("ffbp", 52)):
        cpu = form(history, SMALL, method=method).values
        image = cupy.zeros(SMALL.shape, np.complex64)
        SarImager(SMALL, method=method).add(
            in_memory(history, cupy.asarray(history.samples)), image
        )
        assert ser_db(image.get(), cpu) > least_db


@pytest.mark.gpu
def test_the_memory_cap_holds_on_the_gpu():
    import cupy

    history = clutter(side_looking(4096, step_m=0.02), step_hz=100e3, samples=4096)
    grid, pool = Grid((-80, 80, 0.25), (-80, 80, 0.5)), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        values = form(history, grid, "cuda", memory_bytes=32e6).values
    assert pool.total_bytes() < 32e6 and ser_db(values, form(history, grid, "cuda").values) > 38


def test_images_add_up(device):
    history, total = clutter(side_looking(90)), np.zeros(SMALL.shape, np.complex64)
    imager = SarImager(SMALL, method="gbp", device=device)
    for part in (slice(0, 1), slice(1, 90)):
        arrays = history.samples[part], history.positions_m[part]
        imager.add(
            PhaseHistory(*arrays, history.waveform, reference_m=history.reference_m[part]), total
        )
    assert ser_db(total, imager.form(history).values) > 100


def test_part_of_the_grid_outside_the_swath(caplog):
    form(clutter(side_looking(8)), Grid((-56, 56, 1), (-5, 5, 1)))
    assert "about 50% of the grid lies outside the range swath" in caplog.text
    caplog.clear()
    form(clutter(side_looking(8)), SMALL)
    assert not caplog.text


def _with(array, index, value):
    array = array.copy()
    array[index] = value
    return array


GOOD = clutter(side_looking(40))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: in_memory(GOOD, positions_m=GOOD.positions_m[:39]), "40 pulses but 39 positions"),
        (lambda: in_memory(GOOD, GOOD.samples.T), "look transposed"),
        (lambda: in_memory(GOOD, positions_m=GOOD.positions_m.T), r"must be \[pulse, 3\]"),
        (
            lambda: in_memory(GOOD, positions_m=_with(GOOD.positions_m, 7, np.inf)),
            "not finite at pulse 7",
        ),
        (
            lambda: form(in_memory(GOOD, _with(GOOD.samples, (9, 3), np.nan)), SMALL),
            "pulse 9 has a sample",
        ),
        (lambda: form(GOOD, Grid((500, 510, 1), (0, 1, 1))), "outside the range swath"),
        (lambda: form(GOOD, SMALL, beamwidth_deg=2, squint_deg=30), "outside the antenna's beam"),
        (lambda: form(GOOD, Grid((0, 1e5, 1), (0, 1e5, 1))), "80,000 MB, and the memory cap"),
        (
            lambda: form(clutter(side_looking(2), samples=99_999), SMALL, memory_bytes=5e6),
            "too small",
        ),
        (lambda: form(GOOD), "a grid is needed"),
        (lambda: form(clutter(side_looking(9)), SMALL, autofocus=True), "32 pulses or more"),
        (lambda: Grid((0, 1, 0), (0, 1, 1)), "positive step"),
        (lambda: Grid((0, np.nan, 1), (0, 1, 1)), "finite"),
        (lambda: Grid((0, 2, 1), (0, 3, 1), np.zeros((2, 3))), r"grid's \[y, x\] is \(3, 2\)"),
        (lambda: Grid((0, 2, 1), (0, 1, 1), [[0, np.nan]]), "not finite"),
        (lambda: SarImager(merge_base=1), "merge_base"),
        (lambda: SarImager(squint_deg=3), "needs a beamwidth"),
        (lambda: SteppedFrequency(1e9, 0), "step_hz"),
        (lambda: Compressed(1e9, 200e6, 1), "bandwidth_hz"),
        (lambda: MatchedFilter(1e9, 1e6, 1e6, [0, 0]), "not all zeros"),
        (lambda: RangeCompressor(SteppedFrequency(1e6, -1e5), 20), "end below zero"),
    ],
)
def test_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()
