"""The navigation message, orbits and the solver, mostly against real data."""

import json
from dataclasses import asdict
from datetime import UTC, datetime

import numpy as np
import pytest

from support import HERE, manifest_case
from widelane import InputError
from widelane.gnss import (
    L1CA,
    Position,
    Simulator,
    best_ephemerides,
    read_navigation,
    solve_position,
)
from widelane.gnss.messages.era import in_era_of
from widelane.gnss.messages.lnav import read_ephemeris, read_subframe, words_to_bits, write_subframe
from widelane.gnss.messages.lnav_framer import LnavFramer
from widelane.gnss.orbits.time import EPOCH, WEEK_MS, WEEK_S, gps_seconds, utc_of
from widelane.utc import parse_utc

SKY = Simulator(rate_hz=4e6, position=HERE).sky
# IS-GPS-200, table 3-Ia: the first ten chips of each code, in octal.
FIRST_CHIPS = """1440 1620 1710 1744 1133 1455 1131 1454 1626 1504 1642 1750 1764 1772 1775 1776
    1156 1467 1633 1715 1746 1763 1063 1706 1743 1761 1770 1774 1127 1453 1625 1712"""


def test_codes_start_as_the_standard_says():
    for prn, octal in enumerate(FIRST_CHIPS.split(), 1):
        assert int("".join("01"[int(chip < 0)] for chip in L1CA.code(prn)[:10]), 2) == int(octal, 8)


def test_real_words_decode_to_the_rinex_ephemerides(data):
    filed = read_navigation(data / "ublox_20211122_v303.nav").ephemerides
    theirs = {(e.prn, e.iode): e for e in filed if e.system == "G"}
    frames, ours = {}, {}
    for logged in json.loads((data / "lnav_2021.json").read_text())["subframes"]:
        frame = read_subframe([int(word, 16) for word in logged["air30"]])
        if logged["parity_equals_received"]:
            assert (frame.id, frame.count) == (logged["subframe_id"], logged["next_tow_s"] // 6 - 1)
            assert frame.data == int("".join(logged["data24"]), 16)
            frames.setdefault(logged["prn"], {})[frame.id] = frame
            if ephemeris := read_ephemeris(logged["prn"], frames[logged["prn"]]):
                dated = in_era_of(ephemeris, gps_seconds(parse_utc("2025-01-01")))
                ours[ephemeris.prn, ephemeris.iode] = dated
    assert len(ours) == 10 and ours.keys() == theirs.keys()
    for key, ephemeris in ours.items():
        terms, expected = asdict(ephemeris), asdict(theirs[key])
        assert all(
            terms.pop(name) == expected.pop(name) for name in ("system", "message", "extras")
        )
        assert terms == pytest.approx(expected, rel=1e-10, abs=1e-25)


def station_epochs(path):
    """The time and C1 pseudoranges of each epoch of this one RINEX 2 file."""
    lines = iter(path.read_text().partition("END OF HEADER\n")[2].splitlines())
    for line in lines:
        body = [next(lines) for _ in range(int(line[29:32]))]
        if line[28] == "0":
            year, *rest = map(int, line[:15].split())
            gps_s = (datetime(2000 + year, *rest, tzinfo=UTC) - EPOCH).total_seconds()
            prns = [int(line[33 + 3 * i : 35 + 3 * i]) for i in range(len(body))]
            yield gps_s + float(line[15:26]), {p: float(row[16:30]) for p, row in zip(prns, body)}


def test_station_0759(data):
    navigation = read_navigation(data / "07590920.05n")
    surveyed = np.array(manifest_case(data, "pvt_0759")["truth"]["header_ecef_m"])
    errors = []
    for gps_s, ranges in station_epochs(data / "07590920.05o"):
        orbits = [e for e in best_ephemerides(navigation.ephemerides, gps_s) if e.prn in ranges]
        solution = solve_position(
            orbits,
            [ranges[e.prn] for e in orbits],
            receiver_gps_s=gps_s,
            ionosphere=navigation.ionosphere,
        )
        errors.append(solution.position.ecef_m() - surveyed)
    mean_m, most_m = (
        np.linalg.norm(np.mean(errors, 0)),
        np.percentile(np.linalg.norm(errors, axis=1), 95),
    )
    print(
        f"{len(errors)} epochs: the mean is {mean_m:.2f} m off, and 95% are within {most_m:.2f} m"
    )
    assert len(errors) == 120 and mean_m < 1 and most_m < 3


@pytest.mark.parametrize(
    ("name", "count"), [("brdc0010.22n", 422), ("ELKO00USA_R_20182100000_01D_MN.rnx.gz", 225)]
)
def test_real_navigation_files(data, name, count):
    navigation = read_navigation(data / name)
    assert (
        sum(each.system == "G" for each in navigation.ephemerides) == count
        and navigation.ionosphere
    )


def test_navigation_files_from_windows_or_cut_short(data, tmp_path):
    text = (data / "brdc0010.22n").read_text()
    (tmp_path / "crlf").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n")
    assert read_navigation(tmp_path / "crlf") == read_navigation(data / "brdc0010.22n")
    (tmp_path / "cut").write_text(text[:1000])
    with pytest.raises(InputError, match="damaged at line"):
        read_navigation(tmp_path / "cut")
    with pytest.raises(InputError, match="not a RINEX GPS or mixed navigation file"):
        read_navigation(data / "07590920.05o")


def perfect_epoch(count=12):
    gps_s = SKY.ephemerides[0].toe + 100
    ranges = (SKY.paths(np.array([gps_s]))[0][0, :count] + 1e-3) * 299_792_458
    return (
        SKY.ephemerides[:count],
        ranges,
        {"receiver_gps_s": gps_s + 1e-3, "ionosphere": SKY.ionosphere},
    )


def test_outliers_are_dropped():
    orbits, ranges, settings = perfect_epoch()
    ranges[[2, 7]] += [80, -299_792.458]
    solution = solve_position(orbits, ranges, **settings)
    assert np.flatnonzero(~solution.used).tolist() == [2, 7]
    assert np.linalg.norm(HERE.offset_enu_m(solution.position)) < 0.02
    assert solution.clock_bias_s == pytest.approx(1e-3, abs=1e-10)


def test_a_fault_that_cannot_be_isolated_gives_no_fix():
    orbits, ranges, settings = perfect_epoch(5)
    assert solve_position(orbits, ranges, **settings)
    assert solve_position(orbits, ranges + np.array([0, 0, 0, 0, 3000]), **settings) is None
    assert solve_position(orbits[:3], ranges[:3], **settings) is None


def test_any_flipped_bit_fails_a_subframe():
    words = write_subframe(12345, SKY.ephemerides[0], SKY.ionosphere, SKY.leap)
    assert read_subframe(words).count == 12345
    for word in range(10):
        for bit in range(30):
            assert read_subframe([w ^ (i == word) << bit for i, w in enumerate(words)]) is None


@pytest.mark.parametrize("seed", range(12))
def test_framing_from_any_start_across_the_end_of_a_week(seed):
    rng = np.random.default_rng(seed)
    first = 2422 * WEEK_S // 6 - 2
    words = [
        w
        for i in range(5)
        for w in write_subframe(first + i, SKY.ephemerides[0], SKY.ionosphere, SKY.leap)
    ]
    skipped, polarity = int(rng.integers(1, 5900)), rng.choice([-1, 1])
    signs = np.repeat(1 - 2 * words_to_bits(words), 20)[skipped:]
    prompts = (polarity * 1.3 * signs + rng.normal(0, 0.5**0.5, len(signs))).astype(
        np.float32
    )  # 32 dB-Hz
    framer = LnavFramer(L1CA, prn=1, first_period=77)
    frames = [
        f
        for piece in np.split(prompts, np.sort(rng.integers(0, len(prompts), 40)))
        for f in framer.process(piece)
    ]
    assert [frame.count for frame in frames] == [100_799, 0, 1, 2]
    assert framer.transmit_ms(77) == (6000 * first + skipped) % WEEK_MS
    assert framer.inverted == (polarity < 0)


def test_leap_seconds():
    assert gps_seconds(parse_utc("2019-04-06 23:59:42Z")) == 2048 * WEEK_S
    for text in ("2005-04-02T00:00:00", "2016-12-31T23:59:59", "2017-01-01T01:00:00+01:00"):
        assert utc_of(gps_seconds(parse_utc(text))) == parse_utc(text)


def test_coordinates_round_trip():
    rng = np.random.default_rng(0)
    places = [(90, 0, 0), (-90, 0, 10), *rng.uniform([-90, -180, -500], [90, 180, 1e5], (50, 3))]
    for place in places:
        ecef = Position(*place).ecef_m()
        np.testing.assert_allclose(Position.from_ecef(ecef).ecef_m(), ecef, atol=1e-4, rtol=0)
