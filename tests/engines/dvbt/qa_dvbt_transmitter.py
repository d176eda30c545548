"""The DVB-T transmitter, against the tests' own modulator and gr-dtv's receiver."""

import subprocess
import sys

import numpy as np
import pytest

from television import modulate, random_packets, receive
from trellis import chunks, whole
from widelane import InputError
from widelane.dvbt import Parameters, Transmitter

CASES = [
    ("2k", "1/4", "qpsk", "7/8"),
    ("2k", "1/8", "16qam", "3/4"),
    ("2k", "1/16", "64qam", "5/6"),
    ("8k", "1/32", "16qam", "1/2"),
]


def transmitter(case=CASES[1], **settings):
    return Transmitter(
        **dict(zip(("mode", "guard", "constellation", "code_rate"), case)), **settings
    )


@pytest.mark.parametrize("case", CASES)
def test_the_signal_is_the_standard_s_however_the_input_is_cut(case):
    expected, (sent,) = modulate(Parameters(*case), 280, cell_id=0x1234)
    ours = whole(transmitter(case, cell_id=0x1234), sent)
    assert np.array_equal(
        whole(transmitter(case, cell_id=0x1234), *chunks(sent.ravel(), 0, 9000)), ours
    )
    interleavers_are_full = slice(len(expected) // 10, len(expected))
    error = ours[interleavers_are_full] - 0.2 * expected[interleavers_are_full]
    assert np.abs(error).max() < 0.01 and np.abs(ours).max() < 1


@pytest.mark.parametrize("count", [1, 700])
def test_every_packet_is_received(count):
    sent = random_packets(count)
    packets, statuses = receive(whole(transmitter(), sent))
    assert np.array_equal(packets[:count], sent) and not statuses[-1].decoder.uncorrectable


def test_gr_dtv_receives_it(data, tmp_path):
    pytest.importorskip("gnuradio.dtv")
    sent, tool = random_packets(9000), data.parent.parent / "tools" / "dvbt_reference.py"
    whole(Transmitter(), sent).tofile(tmp_path / "air")
    subprocess.run([sys.executable, tool, "rx", tmp_path / "air", tmp_path / "out.ts"], check=True)
    assert sent[4500:8000].tobytes() in (tmp_path / "out.ts").read_bytes()


def test_bytes_outside_packets_are_left_out(caplog):
    sent = random_packets(300)
    data = np.r_[sent[0, 70:], sent[1:100].ravel(), np.zeros(9, np.uint8), sent[100:].ravel()]
    assert np.array_equal(
        whole(transmitter(), *chunks(data, 1, 500)), whole(transmitter(), sent[1:])
    )
    assert "118 bytes" in caplog.text and "9 bytes" in caplog.text


@pytest.mark.parametrize("extra_bytes", [4, 16])
def test_longer_packets_are_refused(extra_bytes):
    with pytest.raises(InputError, match="188-byte"):
        transmitter().process(np.pad(random_packets(400), [(0, 0), (0, extra_bytes)]))
