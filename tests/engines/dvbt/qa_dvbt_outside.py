"""The DVB-T receiver against other people's transmitters, and the standard's figures."""

import itertools
import json

import numpy as np
import pytest

from television import (
    assert_whole,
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
COMBINATIONS = [
    Parameters(mode, ["1/32", "1/16", "1/8", "1/4"][n % 4], constellation, rate)
    for n, (mode, constellation, rate) in enumerate(
        itertools.product(["2k", "8k"], CONSTELLATIONS, RATES)
    )
]


def label(p):
    return f"{p.mode}-{p.constellation}-{p.code_rate}"


def packets_for(p, symbols):
    rate = ConvolutionalCode.preset(f"dvbt-{p.code_rate}").rate
    return random_packets(int(symbols * p.symbol_bits * rate / 1632) + 64)


@pytest.mark.parametrize("parameters", COMBINATIONS, ids=label)
def test_every_combination_from_gr_dtv(device, gr_dtv, parameters):
    sent, cut = packets_for(parameters, 210), 12_345
    signal = gr_dtv(sent, parameters, cell_id=0xBEEF)
    packets, statuses = receive(noisy(signal[cut:], 25), device=device)
    per_symbol = len(packets_for(parameters, 1000)[64:]) / 1000
    whole = sent[: int(len(signal) / symbol_samples(parameters) * per_symbol)]
    assert_whole(packets, whole, first=(cut / symbol_samples(parameters) + 2) * per_symbol + 2)
    assert (statuses[-1].signal.parameters, statuses[-1].signal.cell_id) == (parameters, 0xBEEF)


@pytest.mark.parametrize("parameters", COMBINATIONS[12::8], ids=label)
def test_the_tests_modulator_is_gr_dtv_s(gr_dtv, parameters):
    sent = packets_for(parameters, 100)
    ours = modulate(parameters, 80, packets=sent, cell_id=5)[0]
    theirs = gr_dtv(sent, parameters, cell_id=5)[: len(ours)]
    ours, theirs = (
        each[len(each) // 4 :] for each in (ours, theirs)
    )  # the interleavers have filled
    assert abs(np.vdot(ours, theirs)) > 0.9999 * np.linalg.norm(ours) * np.linalg.norm(theirs)


@pytest.mark.parametrize("index", [0, 1])
def test_recordings_of_two_other_modulators(data, device, index):
    case = json.loads((data.parent / "dvbt" / "MANIFEST.json").read_text())[index]
    pairs = (
        np.fromfile(data.parent / "dvbt" / case["file"], np.int8).astype(np.int16).reshape(-1, 2)
    )
    packets, statuses = receive(pairs, device=device)
    truth = case["truth"]
    start = (data.parent / "dvbt" / truth["ts"]).read_bytes().find(packets.tobytes())
    print(f"{len(packets)} packets from number {start // 188}")
    assert start >= 0 and len(packets) > 2 * case["checks"]["gr_dtv_3_10_12"]["intact"]
    names = ("mode", "guard", "constellation", "code_rate")
    assert statuses[-1].signal.parameters == Parameters(*(truth[name] for name in names))


def viterbi_ber(signal, cn_db, device="cpu"):
    statuses = receive(noisy(signal, cn_db), device=device)[1]
    counts = np.diff([0, *(status.decoder.packets for status in statuses)])
    return np.dot(counts, [status.decoder.viterbi_ber or 0 for status in statuses]) / counts.sum()


def check_sensitivity(signal, table_db, margin_db, device):
    assert viterbi_ber(signal, table_db + margin_db, device) < 2e-4
    cn_db = table_db + margin_db / 3
    for _ in range(3):  # the rate falls about 1.3 decades a dB
        cn_db += np.log10(max(viterbi_ber(signal, cn_db, device), 1e-5) / 2e-4) / 1.3
    print(f"BER 2e-4 at {cn_db - table_db:+.2f} dB from the table's {table_db} dB")


@pytest.mark.slow
@pytest.mark.parametrize("parameters", COMBINATIONS, ids=label)
def test_sensitivity(data, device, parameters):
    """A BER of 2e-4 within 1 dB of table A.1 in noise, and 1.5 dB in the Rayleigh channel."""
    tables = json.loads((data.parent / "dvbt" / "annex_tables.json").read_text())
    figures = tables["required_cn_db_for_ber_2e_4_after_viterbi"][
        COMBINATIONS.index(parameters) % 15
    ]
    assert figures["code_rate"] == parameters.code_rate
    signal = modulate(parameters, 6_000_000 // parameters.symbol_bits)[0]
    check_sensitivity(signal, figures["gaussian"], 1.0, device)
    if parameters.code_rate in RATES[:2]:
        paths = [
            (p["rho"] * np.exp(-1j * p["phase_rad"]), p["delay_us"] * 1e-6) for p in tables["paths"]
        ]
        check_sensitivity(with_paths(signal, paths), figures["rayleigh"], 1.5, device)
