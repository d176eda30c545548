"""The receiver works from descriptions of signals, a pool of channels, and epochs."""

import ast
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from support import HERE, ROOT, error_m
from widelane import InputError
from widelane.gnss import (
    L1CA,
    SIGNALS,
    Component,
    CorrelatorBank,
    Fix,
    NavigationFile,
    Receiver,
    SatelliteId,
    Simulator,
    System,
    solve_position,
)
from widelane.gnss.messages.formats import FORMATS
from widelane.gnss.signals.catalogue import BAND_NAMES
from widelane.gnss.simulation.senders import SENDERS
from widelane.gnss.tracking.pool import ChannelPool
from widelane.settings.gnss import SIGNAL
from widelane.settings.gnss_simulator import SIMULATED_RATES_HZ

G05, G07 = SatelliteId(System.GPS, 5), SatelliteId(System.GPS, 7)

SECONDARY = np.array([1 - 2 * int(bit) for bit in "000100110101111"], np.float32)
# No satellite sends this: LNAV in antiphase to a pilot with a secondary code of 15 periods.
MADE_UP = replace(
    L1CA,
    name="made-up",
    data=replace(L1CA.data, phase=-1),
    pilot=Component(code=lambda prn: L1CA.code(prn)[::-1], secondary_code=lambda prn: SECONDARY),
)


def test_a_new_signal_needs_only_its_description(device):
    start = datetime.fromisoformat("2026-06-01T12:00:04Z")
    shared = {"rate_hz": 2.5e6, "signal": MADE_UP, "start": start, "device": device}
    sky = Simulator(position=HERE, array=1, satellites=6, **shared)
    navigation = NavigationFile(sky.sky.ephemerides, sky.sky.ionosphere)
    receiver = Receiver(elements=1, navigation=navigation, **shared)
    events = [event for piece in sky.pieces(12_600_000) for event in receiver.process(piece)]
    fixes = [event for event in events + receiver.flush() if isinstance(event, Fix)]
    assert fixes and fixes[-1].satellites == 6 and error_m(fixes[-1]) < 10
    assert abs((fixes[-1].utc - start).total_seconds() - fixes[-1].time_s) < 1e-5


def test_nothing_but_the_descriptions_names_a_signal():
    named = set()
    for path in (ROOT / "python" / "widelane" / "gnss").glob("*/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Compare):
                words = {ast.unparse(each).strip("'") for each in (node.left, *node.comparators)}
                named |= {(path.name, word) for word in words & {"L1CA", "L5", *SIGNALS, *FORMATS}}
    assert named == set()


def test_every_signal_can_be_chosen_read_and_simulated():
    assert set(SIGNALS) == set(SIGNAL.choices)
    assert {BAND_NAMES[each.carrier_hz] for each in SIGNALS.values()} == set(SIMULATED_RATES_HZ)
    assert {signal.message for signal in SIGNALS.values()} == set(FORMATS) == set(SENDERS)


def test_satellites_print_and_sort_as_in_rinex():
    assert [str(each) for each in sorted([G07, G05])] == ["G05", "G07"]
    assert L1CA.satellite_id(5) == G05
    with pytest.raises(InputError, match="prn must be from 1 to 32 or 193 to 202"):
        L1CA.satellite_id(33)


def test_any_slot_holds_any_satellite_and_two_may_hold_one():
    pool = ChannelPool(3)
    assert [pool.take(G07), pool.take(G05), pool.take(G07)] == [0, 1, 2]
    assert pool.slots_of(G07) == [0, 2] and pool.in_use() == [1, 0, 2]
    with pytest.raises(InputError, match="all 3 channels are in use"):
        pool.take(G05)
    pool.free(0)
    assert pool.take(G05) == 0 and pool.slots_of(G05) == [0, 1]


def test_records_do_not_depend_on_which_slot_a_satellite_has(device):
    sky = Simulator(rate_hz=2.5e6, position=HERE, array=2, satellites=4)
    samples = sky.read(100_000)

    def records(satellites):
        bank = CorrelatorBank(rate_hz=2.5e6, elements=2, device=device)
        for each in satellites:
            bank.add(each.prn, doppler_hz=each.doppler_hz, code_phase_chips=each.code_phase_chips)
        batches = bank.process(samples) + bank.flush()
        return np.concatenate([batch.records for batch in batches])

    in_order = records(sky.satellites)
    assert len(in_order) > 150
    # The last four restart channels that are open already.
    assert records([*sky.satellites[::-1], *sky.satellites]).tobytes() == in_order.tobytes()


def test_the_covariance_matches_the_scatter_of_noisy_solutions():
    sky = Simulator(rate_hz=4e6, position=HERE).sky
    gps_s = sky.ephemerides[0].toe + 100
    ranges_m = sky.paths(np.array([gps_s])).code_s[0, : len(sky.ephemerides)] * 299_792_458
    # At 25 dB-Hz the thermal noise, 5.6 m, is nearly all of the error that the solver assumes.
    settings = {"receiver_gps_s": gps_s, "ionosphere": sky.ionosphere, "cn0_dbhz": 25, "near": HERE}
    errors_m = []
    for noise_m in np.random.default_rng(0).normal(0, 5.9, (400, len(ranges_m))):
        solution = solve_position(sky.ephemerides, ranges_m + noise_m, **settings)
        bias_m = solution.clock_bias_s * 299_792_458
        errors_m.append([*HERE.offset_enu_m(solution.position), bias_m])
    claimed_m = np.sqrt(solution.covariance_m2.diagonal())
    assert np.std(errors_m, axis=0) == pytest.approx(claimed_m, rel=0.15)
