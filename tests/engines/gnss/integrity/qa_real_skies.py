"""No real recording is taken for a spoofer."""

import numpy as np
import pytest

from support import manifest_case
from widelane.gnss import Acquisition, CorrelatorBank
from widelane.gnss.integrity.guard import Guard
from widelane.gnss.scouting.scout import Scout
from widelane.gnss.tracking.supervisor import Outlook, SearchPlan
from widelane.recording import Reader, open_recording

pytestmark = pytest.mark.slow
L1_HZ, L5_HZ = 1575.42e6, 1176.45e6
TART = {"sample_format": "ri1_msb", "rate_hz": 16.368e6, "if_hz": 4.092e6}
ONE_ANTENNA = {
    "pocketsdr_p12": {"sample_format": "ri8", "rate_hz": 12e6, "if_hz": 3e6},
    "pocketsdr_p4": {"sample_format": "ci8", "rate_hz": 4e6, "conjugate": True},
    "bladerf_int16": {"sample_format": "sc16", "rate_hz": 5e6},
    "flight": {"sample_format": "ri2", "rate_hz": 20.48e6, "if_hz": 5499998.474},
}


def read(path, count=1 << 24, **settings):
    """The samples, and their rate."""
    recording = open_recording(path, **settings)
    reader = Reader(recording)
    rows = reader.read(count)
    reader.close()
    return rows, recording.rate_hz


def satellites_without_alarm(rows, rate_hz, signal="l1ca"):
    """Search and track as the receiver does, but judge at the end, which it would not reach."""
    shape = {"rate_hz": rate_hz, "elements": len(rows), "signal": signal, "device": "cpu"}
    bank, scout = CorrelatorBank(**shape), Scout(Acquisition(**shape))
    guard = Guard(bank)
    plan = SearchPlan(bank.signals, is_live=False)
    searches = plan.due(0, [], lambda: Outlook({}, set()), has_changed=False, is_led=False)
    found = scout.look(rows, searches, [], 0)
    assert [each.prn for each in found if each.is_false or each.twins] == []
    bank.set_repairs(scout.repairs)
    guard.admit(found, 0, lambda each: each.steering)
    guard.take(bank.process(rows) + bank.flush())
    guard.review()
    assert guard.nulls == [] and not guard.is_suspect and not guard.trust.is_spoofed
    return len(found)


@pytest.mark.parametrize("name", ONE_ANTENNA)
def test_one_antenna(data, name):
    path = data / manifest_case(data, name)["files"][0]["file"]
    assert satellites_without_alarm(*read(path, **ONE_ANTENNA[name])) >= 6


@pytest.mark.parametrize("name", ["SX3_AltBOC_DualRF.smfx", "150408_125245_UTC.xml"])
@pytest.mark.parametrize(("signal", "carrier_hz"), [("l1ca", L1_HZ), ("l5", L5_HZ)])
def test_two_bands(ion, name, signal, carrier_hz):
    rows, rate_hz = read(ion / name, carrier_hz=carrier_hz)
    start = round(0.025 * rate_hz) if name.endswith(".xml") else 0  # behind its dropped samples
    assert satellites_without_alarm([row[start:] for row in rows], rate_hz, signal) >= 2


def test_snapshots(data):
    settings = {"sample_format": "ri1", "rate_hz": 4.092e6, "if_hz": 4.092e6}
    counts = [
        satellites_without_alarm(
            *read(data / "snapper_w00.u1", 8 * 6138, skip_bytes=6138 * n, **settings)
        )
        for n in range(40)
    ]
    assert np.median(counts) >= 4


def test_five_elements(data, tmp_path):
    counts = []
    for path in sorted(data.glob("tart5_*.u1")):
        files = [tmp_path / f"element{n}" for n in range(5)]
        for file, row in zip(files, np.fromfile(path, np.uint8).reshape(5, -1)):
            row.tofile(file)
        counts.append(satellites_without_alarm(*read(files, **TART)))
    assert len(counts) == 8 and min(counts) >= 4


@pytest.mark.parametrize("elements", [1, 2, 3, 4, 8, 24])
def test_parts_of_an_array(tart, elements):
    """On a short baseline, many satellites have nearly the same signature."""
    rows, rate_hz = read(tart("--elements", *range(24)))
    for first in range(0, 24, elements):
        assert satellites_without_alarm(rows[first : first + elements], rate_hz) >= 5


@pytest.mark.parametrize("elements", [(0, 5, 10, 15), (1, 2, 3, 4), (7, 12, 18, 23)])
@pytest.mark.parametrize("target", [8, 27])
def test_a_jammer_with_a_code(tart, elements, target):
    path = tart("--elements", *elements, "--jam-from", target, "--js", 40)
    assert satellites_without_alarm(*read(path)) >= 8
