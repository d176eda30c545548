"""Phase histories, height maps and tracks as files, and the pulse framer."""

import pickle
from dataclasses import astuple
from itertools import pairwise

import numpy as np
import pytest
import scipy.io

from damage import SEED, damaged_bytes
from scenes import GOTCHA_SPAN, LIGHT_MPS, clutter, form, ser_db, side_looking
from support import complex_noise
from widelane import InputError
from widelane.radar import (
    Fmcw,
    Grid,
    MatchedFilter,
    PhaseHistory,
    PulseFramer,
    Track,
    open_history,
    read_track,
    write_history,
    write_image,
)
from widelane.radar.sar.files.opening import on_heights

GOOD, GRID = clutter(side_looking(50)), Grid((-9, 9, 0.5), (-9, 9, 0.5))
ARRAYS = {
    "samples": GOOD.samples,
    "positions_m": GOOD.positions_m,
    "reference_m": GOOD.reference_m,
    "frequencies_hz": 9.3e9 + 3e6 * np.arange(100),
}


@pytest.mark.parametrize(
    "waveform", [GOOD.waveform, Fmcw(1e9, -1e11, 1e6, 3), MatchedFilter(1e9, 1e6, 2e6, [1, 1j])]
)
def test_round_trip(tmp_path, waveform):
    tuning = np.c_[np.arange(50), np.ones(50)]
    history = PhaseHistory(GOOD.samples, GOOD.positions_m, waveform, tuning=tuning, grid=GRID)
    write_history(tmp_path / "a.npz", history)
    back = pickle.loads(pickle.dumps(open_history(tmp_path / "a")))
    assert back.waveform == waveform and back.grid.spans == GRID.spans
    assert np.array_equal(back.read(7, 31), GOOD.samples[7:31])
    assert np.array_equal(back.tuning, tuning)
    assert np.array_equal(np.load(tmp_path / "a.npz")["samples"], GOOD.samples)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"samples": np.asfortranarray(GOOD.samples), "reference_m": GOOD.reference_m[:, None]},
        {"samples": GOOD.samples.astype(">c16"), "frequencies_hz": ARRAYS["frequencies_hz"][None]},
        {"samples": GOOD.samples[:, ::-1], "frequencies_hz": ARRAYS["frequencies_hz"][::-1]},
        {"notes": np.array([{"any": "object"}])},
    ],
)
def test_npz_as_people_save_it(tmp_path, save, changes):
    save(tmp_path / "a.npz", **ARRAYS | changes)
    history = open_history(tmp_path / "a.npz")
    values = form(history, GRID, method="gbp", memory_bytes=1e6).values
    assert ser_db(values, form(GOOD, GRID, method="gbp").values) > 90


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"samples": None}, "lacks the array 'samples'"),
        ({"frequencies_hz": None}, "'waveform' is missing"),
        ({"frequencies_hz": None, "waveform": "FMCW", "first_hz": 1e9}, "needs 'slope_hz_per_s'"),
        ({"frequencies_hz": 9.3e9 + 3e6 * np.arange(100) ** 1.01}, "steps are uneven"),
        ({"samples": GOOD.samples.T}, "100 frequencies, but"),
        ({"positions_m": GOOD.positions_m[1:]}, "50 pulses but 49 positions"),
        ({"samples": np.where(np.arange(50)[:, None] == 33, np.nan, GOOD.samples)}, "pulse 33"),
        ({"samples": GOOD.samples.astype(object)}, "not a whole array of numbers"),
        ({"version": 2}, "version is 2"),
    ],
)
def test_bad_npz(tmp_path, changes, words):
    np.savez(tmp_path / "a.npz", **{k: v for k, v in (ARRAYS | changes).items() if v is not None})
    with pytest.raises(InputError, match=f"a.npz.*{words}"):
        form(open_history(tmp_path / "a.npz"), GRID)


def save_gotcha(path, **changes):
    x, y, z = GOOD.positions_m.T
    fields = {"fp": GOOD.samples.T, "freq": ARRAYS["frequencies_hz"], "x": x, "y": y, "z": z}
    scipy.io.savemat(path, {"data": fields | changes})
    return path


def test_damaged_files_never_give_a_wrong_image(tmp_path):
    np.savez(tmp_path / "a.npz", **ARRAYS)
    rng, expected = np.random.default_rng(0), form(GOOD, GRID).values
    whole = (tmp_path / "a.npz").read_bytes()
    for place in [*rng.integers(0, len(whole), 30), *range(4, 160, 7), *range(-260, 0, 5)]:
        data = bytearray(whole)
        data[place] ^= 0x55
        (tmp_path / "b.npz").write_bytes(data)
        try:
            assert ser_db(form(open_history(tmp_path / "b.npz"), GRID).values, expected) > 90
        except InputError as error:
            assert "b.npz" in str(error) or "swath" in str(error)
    for path in (tmp_path / "a.npz", save_gotcha(tmp_path / "a.mat")):
        for size in (0, 3, 100, 150, 20_000):
            (tmp_path / "cut.bin").write_bytes(path.read_bytes()[:size])
            with pytest.raises(InputError, match=r"cut\.bin"):
                open_history(tmp_path / "cut.bin")


def test_gotcha_files(tmp_path):
    first = save_gotcha(tmp_path / "a.mat")
    history = open_history([first, save_gotcha(tmp_path / "b.mat", r0=GOOD.reference_m + 1)])
    assert np.array_equal(history.read(40, 60), np.roll(GOOD.samples, 10, 0)[:20])
    assert history.reference_m == pytest.approx(np.r_[GOOD.reference_m, GOOD.reference_m + 1])
    scipy.io.savemat(tmp_path / "other.mat", {"data": np.zeros(3)})
    for second, words in (
        (first, "given twice"),
        (
            save_gotcha(tmp_path / "c.mat", freq=ARRAYS["frequencies_hz"] + 1e6),
            "frequencies differ",
        ),
        (save_gotcha(tmp_path / "d.mat", x=np.zeros(49)), "50 pulses but 49 positions"),
        (tmp_path / "other.mat", "lacks a Gotcha file's"),
        (tmp_path / "missing.mat", "cannot read"),
    ):
        with pytest.raises(InputError, match=words):
            open_history([first, second])


def save_cphd(
    path,
    history,
    sweeps_hz,
    *,
    sign=-1,
    integers=False,
    domain="FX",
    delays_s=(0, 0),
    receivers_m=None,
):
    """With sarkit's writer, as if the scene lay at 40° N, 84° W."""
    cphd, wgs84 = pytest.importorskip("sarkit.cphd"), pytest.importorskip("sarkit.wgs84")
    import lxml.etree

    place = (40, -84, 250)
    origin = wgs84.geodetic_to_cartesian(place)
    axes = [f(place) for f in (wgs84.east, wgs84.north, wgs84.up)]
    antenna = origin + history.positions_m @ axes

    def xyz(vector):
        return "".join(f"<{name}>{value}</{name}>" for name, value in zip("XYZ", vector))

    sizes = {"TxPos": 3, "RcvPos": 3, "SRPPos": 3, "SC0": 1, "SCSS": 1, "AmpSF": 1}
    sizes |= {"TDTropoSRP": 1, "TDIonoSRP": 1, "TxTime": 1, "RcvTime": 1}
    layout = "".join(
        f"<{name}><Offset>{offset}</Offset><Size>{size}</Size>"
        f"<Format>{'X=F8;Y=F8;Z=F8;' if size == 3 else 'F8'}</Format></{name}>"
        for (name, size), offset in zip(sizes.items(), np.cumsum([0, *sizes.values()]))
    )
    tree = lxml.etree.fromstring(f"""
        <CPHD xmlns="http://api.nsgreg.nga.mil/schema/cphd/1.1.0">
        <CollectionID><CollectType>MONOSTATIC</CollectType><Classification>U</Classification>
        <ReleaseInfo>U</ReleaseInfo></CollectionID>
        <Global><DomainType>{domain}</DomainType><SGN>{sign:+}</SGN></Global>
        <SceneCoordinates><IARP><ECF>{xyz(origin)}</ECF></IARP><ReferenceSurface><Planar>
        <uIAX>{xyz(axes[1])}</uIAX><uIAY>{xyz(-axes[0])}</uIAY></Planar></ReferenceSurface>
        <ImageArea><X1Y1>{xyz((-9, -12))}</X1Y1><X2Y2>{xyz((9, 6))}</X2Y2></ImageArea>
        </SceneCoordinates>
        <Data><SignalArrayFormat>{"CI4" if integers else "CF8"}</SignalArrayFormat>
        <NumBytesPVP>128</NumBytesPVP><Channel><Identifier>HH</Identifier>
        <NumVectors>{history.pulses}</NumVectors><NumSamples>{history.length}</NumSamples>
        <SignalArrayByteOffset>0</SignalArrayByteOffset><PVPArrayByteOffset>0</PVPArrayByteOffset>
        </Channel></Data><Channel><RefChId>HH</RefChId></Channel><PVP>{layout}</PVP></CPHD>
    """).getroottree()
    samples = history.read(0, history.pulses)
    vectors = np.zeros(history.pulses, cphd.get_pvp_dtype(tree))
    vectors["TxPos"], vectors["RcvPos"], vectors["SRPPos"] = (
        antenna - 0.004,
        antenna + 0.004,
        origin,
    )
    if receivers_m is not None:
        vectors["TxPos"], vectors["RcvPos"] = antenna, origin + np.dot(receivers_m, axes)
    vectors["TDTropoSRP"], vectors["TDIonoSRP"] = delays_s
    vectors["TxTime"] = vectors["RcvTime"] = 0.01 * np.arange(history.pulses)
    vectors["SC0"], vectors["SCSS"] = np.transpose(sweeps_hz)
    vectors["AmpSF"] = np.abs(samples).max(axis=1) / 30_000
    signal = ((samples if sign < 0 else samples.conj()) / vectors["AmpSF"][:, None]).astype("F")
    if integers:
        signal = signal.view("f").round().astype("i2").view([("real", "i2"), ("imag", "i2")])
    with path.open("wb") as file, cphd.Writer(file, cphd.Metadata(xmltree=tree)) as writer:
        writer.write_signal("HH", signal)
        writer.write_pvp("HH", vectors)
    return path


@pytest.mark.parametrize("options", [{}, {"sign": 1, "integers": True}])
def test_gotcha_as_cphd(gotcha, tmp_path, options):
    history, grid = open_history(gotcha[0]), Grid(GOTCHA_SPAN, GOTCHA_SPAN)
    sweep = history.waveform.first_hz, history.waveform.step_hz
    path = save_cphd(tmp_path / "a.cphd", history, sweep, **options)
    assert ser_db(form(open_history(path), grid).values, form(history, grid).values) > 55


def test_cphd_whose_sweeps_differ(tmp_path):
    sweeps_hz = np.array([9.3e9, 3e6]) * np.linspace([0.99, 0.97], [1.01, 1.02], 50)
    ranges_m = np.linalg.norm(GOOD.positions_m - (8, -4, 0), axis=1) - GOOD.reference_m
    frequencies_hz = sweeps_hz[:, :1] + sweeps_hz[:, 1:] * np.arange(100)
    samples = np.exp(-4j * np.pi / LIGHT_MPS * frequencies_hz * ranges_m[:, None])
    history = PhaseHistory(samples, GOOD.positions_m, GOOD.waveform)
    path = save_cphd(tmp_path / "a.cphd", history, sweeps_hz)
    assert form(open_history(path), GRID).values[10, 34] == pytest.approx(5000, rel=0.01)
    with pytest.raises(InputError, match="channel must be one of HH"):
        open_history(path, channel="VV")
    with pytest.raises(InputError, match="not TOA"):
        open_history(save_cphd(tmp_path / "b.cphd", history, sweeps_hz, domain="TOA"))
    for size in (30, 900, 5000, 30_000):
        (tmp_path / "cut.cphd").write_bytes(path.read_bytes()[:size])
        with pytest.raises(InputError, match="damaged or cut short"):
            open_history(tmp_path / "cut.cphd")


@pytest.mark.parametrize("receiver_m", [None, (-900, 2000, 700)])
def test_cphd_through_the_atmosphere_onto_its_own_area(tmp_path, receiver_m):
    """The delays are far beyond the Earth's, so that they show in a small scene."""
    path_m, troposphere, ionosphere = side_looking(200), 0.05, 0.02
    ends_m = np.array([path_m, np.broadcast_to(receiver_m or path_m, path_m.shape)])
    reference_m = np.linalg.norm(ends_m, axis=2).mean(axis=0)
    ranges_m = np.linalg.norm(ends_m - (8, -4, 0), axis=2).mean(axis=0) - reference_m
    frequencies_hz = 9.3e9 + 3e6 * np.arange(100)
    slowed_hz = frequencies_hz * (1 + troposphere) - ionosphere * 9.45e9**2 / frequencies_hz
    samples = np.exp(-4j * np.pi / LIGHT_MPS * np.outer(ranges_m, slowed_hz))
    delays_s = np.outer([troposphere, ionosphere], 2 * reference_m / LIGHT_MPS)
    history = PhaseHistory(samples, path_m, GOOD.waveform)
    path = save_cphd(
        tmp_path / "a.cphd", history, (9.3e9, 3e6), delays_s=delays_s, receivers_m=receiver_m
    )
    history = open_history(path)
    assert abs(form(history, GRID).values[10, 34]) == pytest.approx(20_000, rel=0.01)
    image = form(history)
    assert image.axes["x"][[0, -1]] == pytest.approx([-6, 12], abs=image.step_m("x"))
    assert astuple(image.provenance.origin) == pytest.approx((40, -84, 250))
    if receiver_m is None:
        from sarkit.verification import SicdConsistency

        write_image(tmp_path / "a.nitf", image)
        with (tmp_path / "a.nitf").open("rb") as file:
            checker = SicdConsistency.from_file(file)
            checker.check()
        assert not checker.failures()


@pytest.mark.skipif(np.__version__ >= "2", reason="sarkit runs on this NumPy")
def test_cphd_is_refused_with_the_reason(tmp_path):
    (tmp_path / "a.cphd").write_bytes(b"CPHD/1.1.0\n")
    with pytest.raises(InputError, match="sarkit, which needs NumPy 2"):
        open_history(tmp_path / "a.cphd")


@pytest.mark.filterwarnings("ignore")
def test_damaged_cphd(tmp_path):
    path, refused = save_cphd(tmp_path / "a.cphd", GOOD, (9.3e9, 3e6)), 0
    for content in damaged_bytes(path.read_bytes(), SEED, 300):
        path.write_bytes(content)
        try:
            history = open_history(path)
            history.read(0, history.pulses)
        except InputError:
            refused += 1
    assert refused > 30


def test_height_maps(tmp_path):
    x, y = np.linspace(-10, 10, 5), np.linspace(12, -9, 4)
    np.savez(tmp_path / "map.npz", heights_m=x + 2 * y[:, None], x=x, y=y)
    heights_m = on_heights(GRID, tmp_path / "map.npz").heights_m
    assert heights_m == pytest.approx(GRID.x + 2 * GRID.y[:, None], abs=1e-5)
    np.save(tmp_path / "map.npy", heights_m)
    assert np.array_equal(on_heights(GRID, tmp_path / "map.npy").heights_m, heights_m)
    with pytest.raises(InputError, match="covers x from -10 to 10 m only"):
        on_heights(Grid((0, 20, 1), (0, 1, 1)), tmp_path / "map.npz")


@pytest.mark.parametrize(
    "text",
    [
        "time_s,x_m,y_m,z_m\n0,1,2,3\n0.5,-1.5,2,4\n",
        "\ufeffFlight 3\r\n\r\nTime (s), East [m], North [m], Up [m]\r\n"
        "0, 1, 2, 3\r\n,,,\r\n.5,−1.5,2,4",
        "z;t;y;x;fix\n3;0;2;1;RTK\n4;0,5;2;-1,5;RTK\n",
        "# t x y z\n0  1  2  3\n# turn\n5e-1 -1.5 2 4\n",
        '"0"\t"1"\t"2"\t"3"\t\n0.5\t-1.5\t2\t4\t\n',
    ],
)
def test_tracks_as_people_save_them(tmp_path, text):
    (tmp_path / "track.csv").write_text(text, newline="")
    assert read_track(tmp_path / "track.csv").at([0, 0.5]).tolist() == [[1, 2, 3], [-1.5, 2, 4]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time,lat,lon,alt\n0,140,-84,9\n1,40,-84,9\n", "latitude must be"),
        ("time,lat,lon,alt_ft\n0,40,-84,9\n1,40,-84,9\n", "'ft' of the column 'alt_ft'"),
        ("time_min,x,y,z\n0,1,2,3\n1,1,2,3\n", "'min' of the column 'time_min'"),
        ("0,1,2,3\n1,1,2\n", "line 2 is not"),
        ("0,1,2,3\n1,1,5,2,3\n", "line 2 is not"),
        ("0,1,2,3\n1,nan,2,3\n", "line 2 is not"),
        ("0,nan,nan,nan\n1,1,2,3\n2,1,2,3\n", "line 1 is not"),
        ("0,1,2,3\n#DIV/0!,1,2,3\n", "line 2 is not"),
        ("0,1,2,3\n0,1,2,3\n", "must rise"),
        ("", "two points or more"),
    ],
)
def test_bad_tracks(tmp_path, text, words):
    (tmp_path / "track.csv").write_text(text)
    with pytest.raises(InputError, match=f"track.csv: .*{words}"):
        read_track(tmp_path / "track.csv")


@pytest.mark.parametrize("seed", range(8))
def test_framer_for_any_chunks_and_gaps(seed):
    rng = np.random.default_rng(seed)
    stream, interval, offset = complex_noise(seed, 5000), rng.integers(20, 90), rng.integers(0, 200)
    samples = interval if seed == 0 else rng.integers(2, interval)
    times_s = np.linspace(0.2, 4.5, 9)
    track = Track(times_s + 1.8e9, np.c_[times_s**3, times_s, 0 * times_s])
    framer = PulseFramer(
        track,
        rate_hz=1e3,
        interval=interval,
        samples=samples,
        offset=offset,
        time_offset_s=1.8e9 - 7,
    )
    cuts = np.unique(np.r_[0, rng.integers(0, 5000, 60), 5000])
    kept, parts = np.ones(5000, bool), []
    for index, (start, stop) in enumerate(pairwise(cuts)):
        if index % 7 == 3:
            kept[start:stop] = False
            continue
        if index % 7 in (0, 4):
            framer.set_time(7 + start // 1000, start % 1000 / 1e3)
        parts.append(framer.process(stream[start:stop]))
    starts = np.arange(offset, 5001 - samples, interval)
    middles_s = (starts + (samples - 1) / 2) / 1e3
    whole = [kept[s : s + samples].all() for s in starts] & (abs(middles_s - 2.35) <= 2.15)
    expected = stream[starts[whole, None] + np.arange(samples)]
    assert np.array_equal(np.concatenate([part.samples for part in parts]), expected)
    x_m = np.concatenate([part.positions_m[:, 0] for part in parts])
    assert x_m == pytest.approx(middles_s[whole] ** 3, abs=1e-4)
