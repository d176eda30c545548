"""RTKLIB judges our RINEX files and our filter."""

import json
import lzma
import shutil
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from itertools import product

import numpy as np
import pytest

from support import HERE, PAPER_START, error_m, json_here, receive, widelane_here
from truth import assistance
from widelane.array.geometry import LIGHT_MPS
from widelane.gnss import (
    L1CA,
    Jammer,
    NavigationFile,
    Position,
    RinexWriter,
    RtcmEncoder,
    Simulator,
    read_navigation,
)
from widelane.gnss.formats.rtcm_orbits import ephemeris_frame
from widelane.gnss.navigation.bands import Combiner
from widelane.gnss.navigation.epoch import Epoch, Measurement, Reading
from widelane.gnss.navigation.kalman import KalmanFilter
from widelane.gnss.orbits.ephemeris import best_ephemerides
from widelane.gnss.orbits.time import EPOCH, WEEK_S, gps_seconds
from widelane.utc import parse_utc

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("rnx2rtkp"), reason="RTKLIB is not installed"),
]


def rnx2rtkp(folder, *arguments, first_column=2, systems="G"):
    """Rows of x, y, z, quality and the number of satellites, after the time of week."""
    mask = sum({"G": 1, "E": 8, "J": 16}[each] for each in systems)
    models = "pos1-ionoopt=brdc\npos1-tropopt=saas\nout-timeform=tow\nant2-postype=rinexhead\n"
    (folder / "models.conf").write_text(f"{models}pos1-navsys={mask}\n")
    command = ["rnx2rtkp", "-k", folder / "models.conf", "-e", "-m", 10, "-f", 1, *arguments]
    printed = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    return np.loadtxt(
        printed.stdout.splitlines(), comments="%", usecols=range(first_column, 7), ndmin=2
    )


def test_a_single_point_solution(paper, tmp_path):
    folder = tmp_path / "my station"
    done = widelane_here(
        "gps", "receive", paper[0], "--jsonl", "--rinex", folder, "--marker", "Roof 2"
    )
    assert done.returncode == 0, done.stderr
    fixes = [e for e in map(json.loads, done.stdout.splitlines()) if e["event"] == "fix"]
    observations, orbits = sorted(folder.iterdir())
    assert observations.name == "ROOF00XXX_R_20261521200_01D_01S_GO.rnx"
    assert len(read_navigation(orbits).ephemerides) == 12
    theirs = rnx2rtkp(tmp_path, "-p", 0, observations, orbits)
    assert (len(theirs), len(fixes)) == (30, 14)  # it also solves the epochs before our first fix
    theirs = theirs[-14:]
    header = next(line for line in observations.open() if "APPROX POSITION" in line)
    assert np.linalg.norm(np.array(header.split()[:3], float) - theirs[0, :3]) < 10
    apart_m = [
        np.linalg.norm(Position(f["lat_deg"], f["lon_deg"], f["height_m"]).ecef_m() - row[:3])
        for f, row in zip(fixes, theirs)
        if f["ionosphere_corrected"]
    ]
    print(f"RTKLIB is within {max(apart_m):.2f} m of our fixes")
    assert max(apart_m) < 2


def from_rtcm(path, start=PAPER_START):
    """The observation and navigation files that RTKLIB makes of a stream."""
    files = path.with_suffix(".obs"), path.with_suffix(".nav")
    when = start.replace("-", "/").split("T")
    command = ["convbin", "-r", "rtcm3", "-tr", *when, "-v", "3.03", "-od", "-os"]
    subprocess.run(
        [*command, "-o", files[0], "-n", files[1], path], capture_output=True, check=True
    )
    return files


def test_three_systems_on_two_bands(tmp_path):
    """Through both commands, from an assisted start in Japan."""
    tokyo, start = Position(35.7, 139.7, 50), parse_utc(PAPER_START)
    sky = Simulator(rate_hz=4e6, position=tokyo, start=start, signal="l1ca,e1", device="cpu")
    with closing(RinexWriter(tmp_path, marker="help")) as writer:
        writer.add(round(1000 * gps_seconds(start)), tokyo, [], assistance(sky))
    shared = "--signal=l1ca,e1,l5,e5a", "--nav", writer.paths[1], "--device=cpu"
    made = "--duration=5.2", "--elements=1", "--l5-rate=12.5M", "--position=35.7,139.7,50"
    json_here("gps", "simulate", tmp_path / "sky", *shared, *made, "--time", PAPER_START)
    bands = sorted(tmp_path.glob("sky-l?.sigmf-meta"))
    outputs = "--rinex", tmp_path / "out", "--rtcm", tmp_path / "base.rtcm3"
    last = json_here("gps", "receive", *bands, *shared, *outputs)["fixes"][-1]
    assert last["systems"].keys() == set("GEJ") and error_m(last, tokyo) < 3

    observations, orbits = sorted((tmp_path / "out").iterdir())
    assert (observations.name[-6:], orbits.name[-6:]) == ("MO.rnx", "MN.rnx")
    types = [line[:60].split() for line in observations.open() if "OBS TYPES" in line]
    assert {each[0]: each[2::4] for each in types} == {
        "G": ["C1C", "C5Q"], "E": ["C1C", "C5Q"], "J": ["C1C", "C5Q"]
    }  # fmt: skip
    # With L5 under the name of L1, RTKLIB judges those ranges too. Its ionosphere is then too weak.
    text = observations.read_text()
    (tmp_path / "l5.obs").write_text(text.replace("C1C", "C2X").replace("C5Q", "C1C"))
    for path, systems, most_m in (
        *((observations, each, 3) for each in ("GEJ", "G", "E")),
        (tmp_path / "l5.obs", "GEJ", 12),
    ):
        theirs = rnx2rtkp(tmp_path, "-p", 0, path, orbits, systems=systems)
        assert theirs[-1, 4] == sum(last["systems"][each] for each in systems)
        off_m = np.linalg.norm(theirs[-1, :3] - tokyo.ecef_m())
        print(f"{path.suffix} {systems}: {len(theirs)} fixes, the last {off_m:.2f} m off")
        assert off_m < most_m

    # Our RTCM holds the same. RTKLIB takes the ionosphere's terms, which it lacks, from a header.
    streamed, streamed_orbits = from_rtcm(tmp_path / "base.rtcm3")
    by_rinex, by_rtcm = (
        rnx2rtkp(tmp_path, "-p", 0, each, orbits, systems="GEJ")
        for each in (observations, streamed)
    )
    assert np.allclose(by_rinex[-1], by_rtcm[-1], rtol=0, atol=0.01)
    sent = {(e.satellite_id, e.message): e for e in read_navigation(orbits).ephemerides}
    for theirs in (read := read_navigation(streamed_orbits).ephemerides):
        assert_same_orbit(theirs, sent[theirs.satellite_id, theirs.message])
    assert {each.system for each in read} == set("GEJ")


def assert_same_orbit(theirs, ours):
    """RTKLIB writes accuracies and fit intervals in ways of its own."""
    for name, value in vars(ours).items():
        if name not in ("accuracy_m", "fit_s", "extras", "system", "message"):
            assert getattr(theirs, name) == pytest.approx(value, rel=1e-10, abs=0), name


def test_real_ephemerides_come_through_rtcm(data, tmp_path):
    packed = data.parent / "multi" / "SEPT2650.21P.xz"
    (tmp_path / "real.21P").write_bytes(lzma.decompress(packed.read_bytes()))
    real = read_navigation(tmp_path / "real.21P").ephemerides
    sent = {(e.satellite_id, e.message): e for e in real if e.system != "C"}
    (tmp_path / "real.rtcm3").write_bytes(b"".join(map(ephemeris_frame, sent.values())))
    _, orbits = from_rtcm(tmp_path / "real.rtcm3", "2021-09-22T06:30:00")
    read = {(e.satellite_id, e.message): e for e in read_navigation(orbits).ephemerides}
    assert read.keys() == sent.keys() and {key[1] for key in read} == {"LNAV", "INAV", "FNAV"}
    for key, ours in sent.items():
        assert_same_orbit(read[key], ours)
    print(f"{len(read)} ephemerides")


def test_a_baseline_with_a_jammer_on_the_base(tmp_path):
    """Ten seconds from an assisted start, of which the last 18 epochs are jammed."""
    shared = {"rate_hz": 2.5e6, "start": parse_utc(PAPER_START), "device": "cpu"}
    sky = Simulator(position=HERE, **shared).sky
    shared["navigation"] = NavigationFile(sky.ephemerides, sky.ionosphere)
    rover = Position.from_ecef(HERE.ecef_m() + np.array([60, 80, 0.5]) @ HERE.enu_axes())
    ends = {
        "rover": Simulator(
            position=rover,
            seed=1,
            clock_drift=3e-7,
            phase_errors_deg=[70, 50, -120, 170],
            **shared,
        ),
        "base": Simulator(
            position=HERE,
            seed=2,
            clock_drift=-1e-7,
            jammers=[Jammer("noise", 60, 120, 5, start_s=5.6)],
            **shared,
        ),
    }
    paths = {}
    for name, simulator in ends.items():
        fixes, _ = receive(simulator.pieces(25_100_000), fix_interval_s=0.25, **shared)
        with closing(RinexWriter(tmp_path, marker=name, interval_s=0.25)) as writer:
            for fix in fixes:
                writer.add(fix.epoch_ms, fix.position, fix.observations, fix.navigation)
        paths[name] = writer.paths
    encoder = RtcmEncoder(interval_s=0.25)
    (tmp_path / "base.rtcm3").write_bytes(
        b"".join(encoder.encode(f.epoch_ms, HERE, f.observations, f.navigation) for f in fixes)
    )
    # Static, then a position for each epoch. The base's own position is in its RTCM.
    for mode, base in product(
        (3, 2), (["-r", *HERE.ecef_m(), *paths["base"]], from_rtcm(tmp_path / "base.rtcm3"))
    ):
        rows = rnx2rtkp(tmp_path, "-p", mode, paths["rover"][0], *base)
        jammed = rows[-18:]
        errors_m = np.linalg.norm(jammed[:, :3] - rover.ecef_m(), axis=1)
        print(f"mode {mode}: within {1000 * errors_m.max():.1f} mm, last {1000 * errors_m[-1]:.1f}")
        assert (jammed[:, 3] == 1).all() and errors_m.max() < 0.02


def read_rover(text, orbits):
    """The GPS L1 epochs of a RINEX file. It has no Dopplers, so the carriers' changes give them."""
    rows, combiner = [], Combiner()
    for block in text.partition("END OF HEADER")[2].split("\n> ")[1:]:
        head, *lines = block.splitlines()
        time = datetime(*(int(float(part)) for part in head.split()[:6]), tzinfo=UTC)
        fields = {
            int(s[1:3]): [s[n : n + 14].strip() for n in (3, 19, 35)] for s in lines if s[0] == "G"
        }
        values = {prn: [*map(float, each)] for prn, each in fields.items() if all(each)}
        rows.append((round((time - EPOCH).total_seconds()), values))
    for n, (before, (gps_s, now), after) in enumerate(zip(rows, rows[1:], rows[2:]), 1):
        measurements = {}
        for ephemeris in best_ephemerides(orbits.ephemerides, gps_s):
            if ephemeris.system == "G" and all(
                ephemeris.prn in each for each in (before[1], now, after[1])
            ):
                range_m, cycles, cn0_dbhz = now[ephemeris.prn]
                reading = Reading(
                    period=0,
                    into_period_s=-range_m / LIGHT_MPS,
                    doppler_hz=(before[1][ephemeris.prn][1] - after[1][ephemeris.prn][1]) / 2,
                    carrier_cycles=-cycles,
                    cn0_dbhz=cn0_dbhz,
                    lock_s=n,
                )
                measurements[ephemeris.satellite_id] = Measurement(reading, 1000 * gps_s, ephemeris)
        when = {"time_s": n, "clock_ms": 1000 * gps_s}
        ranges = combiner.combine(
            {L1CA.carrier_hz: measurements}, break_s=-1, modelled_m={}, **when
        )
        yield Epoch(n, 1000 * gps_s, ranges, orbits.ionosphere, is_combined=False)


def test_the_filter_on_a_real_moving_receiver(data, tmp_path):
    files = [tmp_path / name for name in ("SEPT265G.21O", "SEPT2650.21P")]
    for file in files:
        file.write_bytes(lzma.decompress((data.parent / "multi" / f"{file.name}.xz").read_bytes()))
    kalman = KalmanFilter()
    epochs = read_rover(files[0].read_text(), read_navigation(files[1]))
    by_tow = {e.clock_ms // 1000 % WEEK_S: kalman.estimate(e).position.ecef_m() for e in epochs}
    solved = rnx2rtkp(tmp_path, "-p", 0, "-sys", "G", *files, first_column=1)
    solved = solved[np.isin(solved[:, 0].round(), list(by_tow))]
    ours, theirs = np.array([by_tow[round(tow_s)] for tow_s in solved[:, 0]]), solved[:, 1:4]
    apart_m = np.linalg.norm(ours - theirs, axis=1)
    # The vehicle stays level, and RTKLIB's height jumps by metres now and then.
    ours_m, theirs_m = (np.ptp([Position.from_ecef(p).height_m for p in x]) for x in (ours, theirs))
    print(f"a median of {np.median(apart_m):.2f} m from RTKLIB over {len(ours)} epochs")
    print(f"our heights span {ours_m:.1f} m, and RTKLIB's {theirs_m:.1f} m")
    assert np.ptp(ours, axis=0).max() > 50 and np.median(apart_m) < 1.2 and ours_m < theirs_m / 2
