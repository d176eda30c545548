"""Galileo, BeiDou and QZSS in recordings of the real sky."""

import json
from collections import defaultdict

import numpy as np
import pytest

from support import json_here, manifest_case
from widelane.gnss import SIGNALS, Position, read_navigation
from widelane.gnss.orbits.ephemeris import Orbits
from widelane.gnss.orbits.time import gps_seconds
from widelane.utc import parse_utc

pytestmark = pytest.mark.slow
LISTS = {
    "Galileo E1-B": "e1",
    "BeiDou B1C pilot": "b1c",
    "QZSS L1 C/A": "l1ca",
    "Galileo E5a-Q": "e5a",
    "GPS L5-Q": "l5",
    "GPS L1 C/A": "l1ca",
}
SINGLE_ANTENNAS = {
    "pocketsdr_p12": "--format ri8 --rate 12M --if 3M",
    "pocketsdr_p4": "--format ci8 --rate 4e6 --conjugate",
    "bladerf_int16": "--format sc16 --rate 5000000",
}
UNLISTED = {"jrc_l1_l5": [("l1ca", 193), ("l5", 193)]}
TIMES = {"pocketsdr_p12": "2021-11-25T00:40:00Z", "pocketsdr_p4": "2021-12-02T08:47:00Z"}


def over_japan_deg(data, result, time):
    """The elevations of those found that have an orbit of that autumn, good to a degree or two."""
    files = data.parent / "multi" / "SEPT2650.21P.xz", data / "ublox_20211122_v303.nav"
    orbits = {e.satellite_id: e for file in files for e in read_navigation(file).ephemerides}
    found = [(each["system"], each["prn"]) for each in result["satellites"]]
    known = [orbits[each] for each in found if each in orbits]
    places_m = Orbits(known).at(np.array(gps_seconds(parse_utc(time))))[0]
    japan = Position(35.9, 138.4, 1000)
    elevations = japan.look_angles(places_m - japan.ecef_m())[1]
    return {each.satellite_id: up for each, up in zip(known, np.degrees(elevations))}


def expected(data, name):
    manifest = json.loads((data.parent / "multi" / "MANIFEST.json").read_text())
    if name == "ifen_sx3":
        return manifest["sets"][0]["expected"]
    lists = manifest["satellites_in_the_gnss_folder"]
    return next(each for key, each in lists.items() if key.startswith(name))


def listed(lists, least_dbhz):
    """By signal and PRN."""
    return {
        (LISTS[name], each["prn"]): each
        for name in lists.keys() & LISTS.keys()
        for each in lists[name]["present"]
        if each["cn0_dbhz"] >= least_dbhz
    }


def check(result, lists, unlisted=()):
    """All the strong ones are held, and nothing else but what the lists allow."""
    found = {(each["signal"], each["prn"]): each for each in result["satellites"]}
    strong = listed(lists, 38)
    print(f"{len(strong)} listed; held: {[key for key in found if found[key]['locked']]}")
    assert [key for key in strong if not found.get(key, {}).get("locked")] == []
    for key, truth in strong.items():
        assert abs(found[key]["doppler_hz"] - truth["doppler_hz"]) < truth["doppler_step_hz"] + 30
    marginal = {(LISTS[n], prn) for n in LISTS if n in lists for prn in lists[n]["marginal_prns"]}
    others = {(s, prn) for s, prn in found if s in ("e1", "e5a", "b1c") or prn > 32}
    assert others - listed(lists, 0).keys() - marginal <= set(unlisted)


@pytest.mark.parametrize("name", SINGLE_ANTENNAS)
def test_single_antennas(data, device, name, tmp_path):
    path, whole = tmp_path / "samples", data / manifest_case(data, name)["files"][0]["file"]
    path.write_bytes(
        whole.read_bytes()[: 1_020_000 if name == "pocketsdr_p12" else None]
    )  # its signals end there
    result = json_here("gps", "receive", path, *SINGLE_ANTENNAS[name].split(), "--device", device)
    check(result, expected(data, name), UNLISTED.get(name, ()))
    if name in TIMES:
        elevations_deg = over_japan_deg(data, result, TIMES[name])
        print({str(key): round(value) for key, value in elevations_deg.items()})
        assert len(elevations_deg) >= 15 and min(elevations_deg.values()) > 0


@pytest.mark.parametrize(
    ("file", "name"),
    [("SX3_AltBOC_DualRF.smfx", "ifen_sx3"), ("150408_125245_UTC.xml", "jrc_l1_l5")],
)
def test_two_bands_from_their_metadata_alone(data, ion, device, file, name):
    result = json_here("gps", "receive", ion / file, "--device", device)
    check(result, expected(data, name), UNLISTED.get(name, ()))
    # Each band was searched by itself, so a satellite whose two Dopplers agree is surely there.
    dopplers_hz = defaultdict(list)
    for each in result["satellites"]:
        share = SIGNALS[each["signal"]].carrier_hz / SIGNALS["l1ca"].carrier_hz
        dopplers_hz[each["system"], each["prn"]].append(each["doppler_hz"] / share)
    apart_hz = [np.diff(each)[0] for each in dopplers_hz.values() if len(each) == 2]
    assert len(apart_hz) == sum(each["signal"] in ("l5", "e5a") for each in result["satellites"])
    assert len(apart_hz) >= 7 and np.ptp(apart_hz) < 30


def galileo_of_tart(data, path, device):
    satellites = json_here("gps", "receive", path, "--device", device)["satellites"]
    lists = expected(data, "tart_24_element")["Galileo E1-B"]
    known = {each["prn"] for each in lists["present"]} | set(lists["marginal_prns"])
    galileo = {each["prn"]: each for each in satellites if each["system"] == "E"}
    assert galileo.keys() - known <= {11}  # it is too weak for the list, which is of one element
    return {prn: each for prn, each in galileo.items() if each["locked"]}


@pytest.mark.parametrize("elements", [(0, 5, 10, 15), (1, 2, 3, 4), (7, 12, 18, 23)])
def test_array_gain(data, tart, device, elements):
    locked = galileo_of_tart(data, tart("--elements", *elements), device)
    gains = [
        s["cn0_dbhz"] - 10 * np.log10(np.mean(10 ** (np.array(s["element_cn0_dbhz"]) / 10)))
        for s in locked.values()
    ]
    print(f"{sorted(locked)} locked, median gain {np.median(gains):.2f} dB")
    assert locked.keys() >= {2, 3, 5, 8} and 5 <= np.median(gains) <= 7


@pytest.mark.parametrize(
    ("elements", "target"), [((0, 5, 10, 15), 27), ((1, 2, 3, 4), 8), ((7, 12, 18, 23), 31)]
)
def test_array_under_a_jammer(data, tart, device, elements, target):
    path = tart("--elements", *elements, "--jam-from", target, "--js", 40)
    locked = galileo_of_tart(data, path, device)
    print(f"{sorted(locked)} locked")
    assert len(locked) >= 8
