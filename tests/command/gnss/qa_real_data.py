"""The commands on GPS in recordings of the real sky."""

import json

import numpy as np
import pytest

from support import code_error_chips, json_here, manifest_case, widelane_here

pytestmark = pytest.mark.slow
GPS = "--signal=l1ca"
SINGLE_ANTENNAS = {
    "pocketsdr_p12": "--format ri8 --rate 12M --if 3M",
    "pocketsdr_p4": "--format ci8 --rate 4e6 --conjugate",
    "bladerf_int16": "--format sc16 --rate 5000000",
}


def tart_prns(data):
    return {s["prn"] for s in manifest_case(data, "tart_24_element")["truth"]["present"]}


def receive(path, device):
    satellites = json_here("gps", "receive", path, GPS, "--device", device)["satellites"]
    satellites = [each for each in satellites if each["system"] == "G"]
    return satellites, {s["prn"] for s in satellites if s["locked"]}


@pytest.mark.parametrize("elements", [(0, 5, 10, 15), (1, 2, 3, 4), (7, 12, 18, 23)])
def test_array_gain(data, tart, device, elements):
    satellites, locked = receive(tart("--elements", *elements), device)
    gains = [
        s["cn0_dbhz"] - 10 * np.log10(np.mean(10 ** (np.array(s["element_cn0_dbhz"]) / 10)))
        for s in satellites
        if s["locked"]
    ]
    print(f"{len(locked)} locked, median gain {np.median(gains):.2f} dB")
    assert len(locked) >= 10 and {s["prn"] for s in satellites} <= tart_prns(data)
    assert 5 <= np.median(gains) <= 7


@pytest.mark.parametrize(
    ("elements", "target"),
    [
        ((0, 5, 10, 15), 27),
        ((0, 5, 10, 15), 16),
        ((1, 2, 3, 4), 8),
        ((7, 12, 18, 23), 31),
        (range(24), 27),
    ],
)
def test_array_under_a_jammer(data, tart, device, elements, target):
    satellites, locked = receive(
        tart("--elements", *elements, "--jam-from", target, "--js", 40), device
    )
    print(f"{len(locked & tart_prns(data) - {target})} of the other 10 locked")
    assert len(locked & tart_prns(data) - {target}) >= 9
    assert {s["prn"] for s in satellites} <= tart_prns(data)


def test_one_jammed_element_gives_nothing(tart):
    result = json_here("gps", "receive", tart("--jam-from", 27), "--beamformer", "none", status=1)
    assert result["satellites"] == []


@pytest.mark.parametrize("name", SINGLE_ANTENNAS)
def test_single_antennas(data, device, name):
    case = manifest_case(data, name)
    arguments = (
        data / case["files"][0]["file"],
        *SINGLE_ANTENNAS[name].split(),
        GPS,
        "--device",
        device,
    )
    found, tracked = (
        {s["prn"]: s for s in json_here("gps", command, *arguments)["satellites"]}
        for command in ("acquire", "receive")
    )
    truths = case["truth"]["present"]
    code = max(
        code_error_chips(found[t["prn"]]["code_phase_chips"], t["code_phase_chips"]) for t in truths
    )
    doppler = max(
        abs(each[t["prn"]]["doppler_hz"] - t["doppler_hz"])
        for t in truths
        for each in (found, tracked)
    )
    print(f"{len(truths)} satellites within {code:.2f} chip and {doppler:.0f} Hz")
    assert code < 0.2 and doppler < 50
    assert all(tracked[t["prn"]]["locked"] for t in truths)
    assert found.keys() - set(range(193, 203)) <= {t["prn"] for t in truths} | set(
        case["truth"]["marginal_prns"]
    )


def ion_truth(data, name, signal):
    if name.startswith("SX3"):
        sets = json.loads((data.parent / "multi" / "MANIFEST.json").read_text())["sets"]
        return sets[0]["expected"]["GPS L5-Q" if signal == "l5" else "GPS L1 C/A"]["present"]
    case = manifest_case(data, "bladerf_int16" if name.endswith(".sdrx") else "jrc_l1_l5")
    return case["truth"]["l5q_present" if signal == "l5" else "present"]


def test_a_search_is_tried_again_behind_a_bad_start(data, ion):
    """The first 25 ms of this recording have dropped samples."""
    name = "150408_125245_UTC.xml"
    found = {each["prn"] for each in json_here("gps", "acquire", ion / name, GPS)["satellites"]}
    assert found >= {truth["prn"] for truth in ion_truth(data, name, "l1ca")}


@pytest.mark.parametrize(
    ("name", "signal", "stream"),
    [
        ("20170911_1118Z.sdrx", "l1ca", "L1"),
        ("SX3_AltBOC_DualRF.smfx", "l1ca", "ANT0-E1L1"),
        ("SX3_AltBOC_DualRF.smfx", "l5", "ANT0-E5L5"),
        ("150408_125245_UTC.xml", "l1ca", "L1"),
        ("150408_125245_UTC.xml", "l5", "L5"),
    ],
)
def test_only_an_ion_metadata_file(data, ion, name, signal, stream):
    done = widelane_here("gps", "receive", ion / name, "--signal", signal, "--json")
    assert done.returncode == 0 and f"reading stream {stream}," in done.stderr, done.stderr
    locked = {s["prn"]: s for s in json.loads(done.stdout)["satellites"] if s["locked"]}
    truths = ion_truth(data, name, signal)
    print(f"{sum(t['prn'] in locked for t in truths)} of {len(truths)} locked")
    for truth in (truth for truth in truths if truth["cn0_dbhz"] > 41):
        assert abs(locked[truth["prn"]]["doppler_hz"] - truth["doppler_hz"]) < 300


def test_a_recording_with_drops_at_its_start_gives_all_its_satellites(ion):
    result = json_here("gps", "receive", ion / "150408_125245_UTC.xml", GPS)
    locked = {each["prn"] for each in result["satellites"] if each["locked"]}
    assert locked - {9, 19} == {1, 3, 4, 7, 11, 17, 28, 30, 193}  # those two are marginal
