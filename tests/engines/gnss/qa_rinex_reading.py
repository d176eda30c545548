"""RINEX 4, and navigation files that a crash or a broken download has damaged."""

import gzip
import lzma
from collections import Counter

import pytest

from widelane.gnss import read_navigation

IONOSPHERE = """> ION G29 LNAV
    2025 08 21 07 00 00 1.000000000000E-08 2.000000000000E-08-3.000000000000E-08
    -4.000000000000E-08 5.000000000000E+04 6.000000000000E+04-7.000000000000E+04
    -8.000000000000E+04 0.000000000000E+00
> ION J02 LNAV
    2025 08 21 07 00 00 9.000000000000E-08 9.000000000000E-08-9.000000000000E-08
    -9.000000000000E-08 9.000000000000E+04 9.000000000000E+04-9.000000000000E+04
    -9.000000000000E+04 0.000000000000E+00
> STO G29 LNAV
    2025 08 21 07 00 00 GPUT                                  UTC(USNO)
     3.672060000000E+05 9.313225746155E-10 2.664535259100E-15 0.000000000000E+00
"""


def test_version_4(data, tmp_path, caplog):
    path = data.parent / "multi" / "233h_rnx.nav.xz"
    navigation = read_navigation(path)
    counts = Counter(f"{each.system} {each.message}" for each in navigation.ephemerides)
    assert navigation.leap_s == 18 and counts == {
        **{"G LNAV": 26, "G CNAV": 20, "J LNAV": 10, "J CNAV": 10},
        **{"E INAV": 103, "E FNAV": 101, "C CNV1": 17},
    }
    first = next(e for e in navigation.ephemerides if (e.system, e.message) == ("G", "LNAV"))
    assert (first.prn, first.iodc, first.sqrt_a) == (24, 91, 5153.671875)
    assert first.toe == first.toc == 2380 * 604_800 + 374_400
    (tmp_path / "ion").write_text(lzma.decompress(path.read_bytes()).decode() + IONOSPHERE)
    ionosphere = read_navigation(tmp_path / "ion").ionosphere
    assert ionosphere.alpha == (1e-8, 2e-8, -3e-8, -4e-8)
    assert ionosphere.beta == (5e4, 6e4, -7e4, -8e4)
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("gnss/brdc0010.22n", " 2 22  1  1  0"),
        ("multi/SEPT2650.21P.xz", "G06 2021 09 22 02"),
        ("multi/233h_rnx.nav.xz", "G24 2025 08 21 08"),
    ],
)
@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: lines[:4],
        lambda lines: [*lines[:2], lines[2][:-6] + "\n", *lines[3:]],
        lambda lines: ["\0" * sum(map(len, lines))],
        lambda lines: [*lines[:3], "\0" * 100, lines[5][30:], *lines[6:]],
        lambda lines: [lines[0], *7 * [lines[1][:-77] + 4 * " 0.000000000000E+00" + "\n"]],
    ],
    ids=["cut", "line cut", "zero bytes", "some zero bytes", "zero numbers"],
)
def test_a_damaged_record_costs_only_itself(data, tmp_path, caplog, name, start, damage):
    path = data.parent / name
    content = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    lines = content.decode().splitlines(keepends=True)
    at = next(index for index, line in enumerate(lines) if line.startswith(start))
    lines[at : at + 8] = damage(lines[at : at + 8])
    (tmp_path / "nav").write_text("".join(lines))
    whole, rest = read_navigation(path).ephemerides, read_navigation(tmp_path / "nav").ephemerides
    assert len(rest) == len(whole) - 1 and all(ephemeris in whole for ephemeris in rest)
    assert f"at line {at + 1}:" in caplog.text and len(caplog.records) == 1


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_download_that_stopped(data, tmp_path, caplog, pack):
    content = pack((data / "brdc0010.22n").read_bytes())
    (tmp_path / "nav").write_bytes(content[: len(content) * 5 // 8])
    whole, rest = (
        read_navigation(p).ephemerides for p in (data / "brdc0010.22n", tmp_path / "nav")
    )
    assert len(rest) > 240 and rest == whole[: len(rest)] and "skipped" in caplog.text
