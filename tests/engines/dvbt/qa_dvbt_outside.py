"""The DVB-T receiver against other people's transmitters, and the standard's figures."""

import itertools
import json

import numpy as np
import pytest

from television import (
    FULL_SWEEP,
    assert_whole,
    gr_dtv,
    modulate,
    noisy,
    random_packets,
    receive,
    symbol_samples,
    with_paths,
)
from widelane.dvbt import Parameters
from widelane.fec import ConvolutionalCode

RATES = ["1/2", "2/3", "3/4", "5/6", "7/8"]
CONSTELLATIONS = ["qpsk", "16qam", "64qam"]
GUARDS = ["1/32", "1/16", "1/8", "1/4"]
CODINGS = list(itertools.product(CONSTELLATIONS, RATES))  # in the order of table A.1
ALL_COMBINATIONS = [
    Parameters(mode, GUARDS[n % 4], *coding)
    for n, (mode, coding) in enumerate(itertools.product(["2k", "8k"], CODINGS))
]
PAIRWISE = [
    Parameters(["2k", "8k"][n % 2], GUARDS[n // 2 % 4], *coding) for n, coding in enumerate(CODINGS)
]
each_combination = pytest.mark.parametrize(
    "parameters",
    ALL_COMBINATIONS if FULL_SWEEP else PAIRWISE,
    ids=lambda p: f"{p.mode}-{p.constellation}-{p.code_rate}",
)


def test_the_pairwise_cases_meet_every_pair():
    """The guard is gone before the cells are demapped, so it is paired only with the mode."""
    names = "mode", "constellation", "code_rate"
    for pair in [*itertools.combinations(names, 2), ("mode", "guard")]:
        met, possible = (
            {tuple(getattr(p, name) for name in pair) for p in cases}
            for cases in (PAIRWISE, ALL_COMBINATIONS)
        )
        assert met == possible, pair


def packets_per_symbol(p):
    return p.symbol_bits * ConvolutionalCode.preset(f"dvbt-{p.code_rate}").rate / 1632


def packets_for(p, symbols):
    """With some to spare, as gr-dtv never sends its last few."""
    return random_packets(int(symbols * packets_per_symbol(p)) + 64)


@each_combination
def test_signals_from_gr_dtv(data, device, parameters):
    sent, cut = packets_for(parameters, 210), 12_345
    signal = gr_dtv(data, sent, parameters, cell_id=0xBEEF)
    packets, statuses = receive(noisy(signal[cut:], 25), device=device)
    period, per_symbol = symbol_samples(parameters), packets_per_symbol(parameters)
    whole = sent[: int(len(signal) / period * per_symbol)]
    assert_whole(packets, whole, first=(cut / period + 2) * per_symbol + 2)
    assert (statuses[-1].signal.parameters, statuses[-1].signal.cell_id) == (parameters, 0xBEEF)


@pytest.mark.parametrize("parameters", ALL_COMBINATIONS[12::8], ids=lambda p: p.constellation)
def test_the_tests_modulator_is_gr_dtv_s(data, parameters):
    sent = packets_for(parameters, 100)
    ours = modulate(parameters, 80, packets=sent, cell_id=5)[0]
    theirs = gr_dtv(data, sent, parameters, cell_id=5)
    interleavers_are_full = slice(len(ours) // 4, len(ours))
    ours, theirs = ours[interleavers_are_full], theirs[interleavers_are_full]
    assert abs(np.vdot(ours, theirs)) > 0.9999 * np.linalg.norm(ours) * np.linalg.norm(theirs)


@pytest.mark.parametrize("index", [0, 1])
def test_recordings_of_two_other_modulators(data, device, index):
    folder = data.parent / "dvbt"
    case = json.loads((folder / "MANIFEST.json").read_text())[index]
    pairs = np.fromfile(folder / case["file"], np.int8).astype(np.int16).reshape(-1, 2)
    packets, statuses = receive(pairs, device=device)
    truth = case["truth"]
    start = (folder / truth["ts"]).read_bytes().find(packets.tobytes())
    print(f"{len(packets)} packets from number {start // 188}")
    assert start >= 0 and len(packets) > 2 * case["checks"]["gr_dtv_3_10_12"]["intact"]
    names = ("mode", "guard", "constellation", "code_rate")
    assert statuses[-1].signal.parameters == Parameters(*(truth[name] for name in names))


def viterbi_ber(signal, cn_db, device):
    statuses = receive(noisy(signal, cn_db), device=device)[1]
    counts = np.diff([0, *(status.decoder.packets for status in statuses)])
    return np.dot(counts, [status.decoder.viterbi_ber or 0 for status in statuses]) / counts.sum()


def check_sensitivity(signal, table_db, margin_db, device):
    assert viterbi_ber(signal, table_db + margin_db, device) < 2e-4
    if FULL_SWEEP:
        cn_db = table_db + margin_db / 3
        for _ in range(3):  # the rate falls about 1.3 decades a dB
            cn_db += np.log10(max(viterbi_ber(signal, cn_db, device), 1e-5) / 2e-4) / 1.3
        print(f"BER 2e-4 at {cn_db - table_db:+.2f} dB from the table's {table_db} dB")


@pytest.mark.slow
@each_combination
def test_sensitivity(data, device, parameters):
    """A BER of 2e-4 within 1 dB of table A.1 in noise, and 1.5 dB in the Rayleigh channel."""
    tables = json.loads((data.parent / "dvbt" / "annex_tables.json").read_text())
    row = CODINGS.index((parameters.constellation, parameters.code_rate))
    figures = tables["required_cn_db_for_ber_2e_4_after_viterbi"][row]
    assert figures["code_rate"] == parameters.code_rate
    signal = modulate(parameters, 6_000_000 // parameters.symbol_bits)[0]
    check_sensitivity(signal, figures["gaussian"], 1.0, device)
    if parameters.code_rate in RATES[:2]:
        paths = [
            (p["rho"] * np.exp(-1j * p["phase_rad"]), p["delay_us"] * 1e-6) for p in tables["paths"]
        ]
        check_sensitivity(with_paths(signal, paths), figures["rayleigh"], 1.5, device)
