"""L1 and L5 in one receiver."""

from datetime import datetime

import numpy as np
import pytest

from support import HERE, error_m, ordinary_sky, split
from truth import assistance, true_records
from widelane.gnss import (
    Ionosphere,
    Jammer,
    NavigationFile,
    Navigator,
    Receiver,
    Simulator,
)
from widelane.gnss.scouting.scout import Scout

START = datetime.fromisoformat("2026-06-01T12:00:10Z")
RATES_HZ = 4e6, 12.5e6
SIGNALS = "l1ca,e1", "l5,e5a"
ALL = ",".join(SIGNALS)


def skies(make=ordinary_sky, **settings):
    return [
        make(rate_hz=rate_hz, signal=signal, **{"start": START, "position": HERE} | settings)
        for rate_hz, signal in zip(RATES_HZ, SIGNALS)
    ]


def receiver_for(bands, **settings):
    shared = {"rate_hz": RATES_HZ[0], "l5_rate_hz": RATES_HZ[1], "signal": ALL, "device": "cpu"}
    return Receiver(elements=bands[0].elements, **shared | settings)


def run(bands, seconds, **settings):
    receiver = receiver_for(bands, start=START, navigation=assistance(bands[0]), **settings)
    events = []
    for _ in range(round(10 * seconds)):
        for band, sky in enumerate(bands):
            events += receiver.process(sky.read(round(sky.rate_hz / 10)), band=band)
    return split(events + receiver.flush())


def held(status, names):
    return {s.satellite_id for s in status.satellites if s.locked and s.signal in names.split(",")}


def test_the_ionosphere_is_measured_where_the_model_is_wrong():
    """The sky has a storm, the file tells of a quiet day, and the radio delays L5 by 120 m."""
    calm = assistance(skies(Simulator)[0])
    storm = Ionosphere((9e-8, 0, 0, 0), (2.6e5, 0, 0, 0))
    bands = skies(Simulator, navigation=NavigationFile(calm.ephemerides, storm))
    records = [np.sort(np.concatenate(true_records(sky, 15)), order="sample") for sky in bands]
    records[1]["sample"] += 5

    def last_fix(count, **settings):
        navigator = Navigator(rate_hz=RATES_HZ[0], navigation=calm, start=START, **settings)
        fixes = []
        for second in range(15):
            for band in range(count):
                own, rate_hz = records[band], round(RATES_HZ[band])
                batch = own[own["sample"] // rate_hz == second]
                batch = batch[np.argsort(batch["prn"], kind="stable")]
                fixes += navigator.process(batch, (second + 1) * rate_hz, band=band)
        return fixes[-1]

    one, two = last_fix(1, signal=SIGNALS[0]), last_fix(2, signal=ALL, l5_rate_hz=RATES_HZ[1])
    print(f"{error_m(one):.1f} m with one band, and {error_m(two):.1f} m with two")
    assert error_m(one) > 10 and error_m(two) < 1.5 and two.ionosphere_corrected


@pytest.mark.slow
@pytest.mark.parametrize("jammed", [0, 1])
def test_it_carries_on_while_either_band_is_jammed(device, jammed, monkeypatch):
    """One antenna has no defence. The band comes back by hand-over, as searches are blinded."""
    jammer = Jammer("noise", 70, 120, 10, start_s=8.5, stop_s=12, band=("l1", "l5")[jammed])
    bands = skies(array=1, satellites=6, jammers=[jammer], noise_counts=20)
    look = Scout.look

    def blind_later(self, rows, searches, tracked, time_s, nulls):
        return look(self, rows, searches, tracked, time_s, nulls) if time_s < 8 else []

    monkeypatch.setattr(Scout, "look", blind_later)
    fixes, statuses = run(bands, 17, device=device)
    during = next(status for status in statuses if status.time_s >= 11.5)
    assert not held(during, SIGNALS[jammed]) and len(held(during, SIGNALS[1 - jammed])) == 12
    assert len(held(statuses[-1], SIGNALS[jammed])) == 12
    times_s = [fix.time_s for fix in fixes]
    print([round(error_m(fix), 1) for fix in fixes], times_s)
    assert times_s[0] < 8.5 and times_s[-1] > 15.9 and max(np.diff(times_s)) < 1.01
    assert max(map(error_m, fixes)) < 10


@pytest.mark.slow
def test_each_band_nulls_its_own_jammer(device):
    jammers = [Jammer("noise", 60, 120, 5, band="l1"), Jammer("noise", 50, 300, 5, band="l5")]
    fixes, statuses = run(skies(satellites=5, jammers=jammers), 9, device=device)
    assert {each.band for each in statuses[-1].jammers} == {"L1", "L5"}
    assert [len(held(statuses[-1], names)) for names in SIGNALS] == [10, 10]
    assert error_m(fixes[-1]) < 5 and len(fixes[-1].observations) == 20


@pytest.mark.slow
def test_the_order_of_feeding_does_not_matter():
    bands = skies(array=1, satellites=3)
    samples = [sky.read(round(1.2 * sky.rate_hz)) for sky in bands]

    def dopplers(order, count):
        receiver, pieces = receiver_for(bands), [np.array_split(x, count, axis=1) for x in samples]
        for index in range(count):
            for band in order:
                receiver.process(pieces[band][index], band=band)
        return [each.doppler_hz for each in receiver.flush()[-1].satellites]

    first = dopplers((0, 1), 1)
    assert len(first) == 12 and first == dopplers((1, 0), 37)
