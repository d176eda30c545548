"""`widelane wifi`."""

import shutil
import subprocess
from datetime import UTC, datetime

import dpkt
import numpy as np
import pytest

from support import widelane, widelane_json
from widelane import InputError
from widelane.recording import write_sigmf
from widelane.wifi import Transmitter
from widelane.wifi.capture import read_psdus, with_fcs
from wifi_air import aggregate, air, ht_frame

FRAMES = [bytes.fromhex("d4000000e4907e152a16"), bytes(range(200))]


def save(path, packets, link=105, writer=dpkt.pcap.Writer):
    with path.open("wb") as file:
        capture = writer(file, snaplen=300, linktype=link)
        for packet in packets:
            capture.writepkt(packet, 0)
    return path


@pytest.mark.slow
def test_a_real_capture_to_pcap_and_on_the_air_again(data, tmp_path):
    samples = data.parent / "wifi" / "openofdm" / "conducted_dot11a_48mbps.ci16"
    options = (
        "--format=ci16_le",
        "--rate=20M",
        "-o",
        tmp_path / "a.pcap",
        "--plot",
        tmp_path / "a.png",
    )
    frames = widelane_json("wifi", "receive", samples, *options)["frames"]
    assert sum(frame["fcs_ok"] for frame in frames) == 17 and frames[1]["rate_mbps"] == 24
    options = "-o", tmp_path / "air", "--mbps=9", "--rate=40M"
    assert widelane_json("wifi", "transmit", tmp_path / "a.pcap", *options)["frames"] == len(frames)
    piped = widelane("wifi", "receive", tmp_path / "air.sigmf-meta", "-o", "-", text=False)
    (tmp_path / "b.pcap").write_bytes(piped.stdout)
    assert [psdu.hex() for psdu in read_psdus(tmp_path / "b.pcap")] == [
        f["psdu_hex"] for f in frames
    ]
    if not shutil.which("tshark"):
        pytest.skip("tshark is not installed")
    fields = "-eradiotap.datarate", "-ewlan.fcs.status", "-ewlan.ra", "-eradiotap.mactime"
    command = [
        "tshark",
        "-n",
        "-r",
        tmp_path / "a.pcap",
        "-owlan.check_checksum:TRUE",
        "-Tfields",
        *fields,
    ]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert len(lines) == len(frames) and lines[1].split() == ["24", "1", "e4:90:7e:15:2a:16", "51"]


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer])
@pytest.mark.parametrize(
    ("link", "header", "has_fcs"),
    [
        (105, "", False),
        (127, "0000080000000000", False),
        (127, "00001900030000800000000000000000112233445566778810", True),
    ],
)
def test_captures_as_tools_save_them(tmp_path, writer, link, header, has_fcs):
    packets = [bytes.fromhex(header) + (with_fcs(f) if has_fcs else f) for f in FRAMES]
    path = save(tmp_path / "a.pcap", packets, link, writer)
    assert list(read_psdus(path)) == [with_fcs(frame) for frame in FRAMES]
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="damaged after frame 1"):
        list(read_psdus(path))


@pytest.mark.parametrize("size", [0, 300])
def test_a_frame_cut_by_the_snapshot_length(tmp_path, size):
    with pytest.raises(InputError, match="frame 2 was cut short"):
        list(read_psdus(save(tmp_path / "a.pcap", [FRAMES[0], bytes(size)])))


def test_the_pcap_has_the_recordings_date_gaps_and_channel(tmp_path):
    burst = np.pad(Transmitter().modulate(with_fcs(FRAMES[0]), 6), 1000)[None]
    start = datetime(2026, 6, 1, 12, 0, 0, 250_000, UTC)
    pieces = [burst, 20_000_000 - burst.size, burst]
    write_sigmf(tmp_path / "air", pieces, rate_hz=20e6, frequency_hz=2437e6, start=start)
    result = widelane_json("wifi", "receive", tmp_path / "air", "-o", tmp_path / "a.pcap")
    assert [frame["time_s"] for frame in result["frames"]] == [50e-6, 1.00005]
    assert list(read_psdus(tmp_path / "a.pcap")) == [with_fcs(FRAMES[0])] * 2
    fields = "frame.time_epoch", "radiotap.mactime", "wlan_radio.channel", "radiotap.channel.freq"
    second = int(start.timestamp())
    assert tshark(tmp_path / "a.pcap", *fields) == [
        [f"{second}.250050000", "50", "6", "2437"],
        [f"{second + 1}.250050000", "1000050", "6", "2437"],
    ]


def tshark(path, *fields):
    if not shutil.which("tshark"):
        pytest.skip("tshark is not installed")
    command = ["tshark", "-n", "-r", path, "-Tfields", *(f"-e{field}" for field in fields)]
    return [line.split("\t") for line in subprocess.check_output(command, text=True).splitlines()]


def test_802_11n_and_wrong_frames_in_the_pcap(tmp_path):
    ack, wrong = with_fcs(FRAMES[0]), FRAMES[0] + bytes(4)
    bursts = [
        ht_frame(ack, 2),
        ht_frame(aggregate([ack, wrong, ack]), 7, short_guard=True, is_aggregate=True),
        ht_frame(ack, 0, flags=1 << 30),
    ]
    write_sigmf(tmp_path / "air", [air(bursts)[None]], rate_hz=20e6, frequency_hz=2437e6)
    arguments = "wifi", "receive", tmp_path / "air", "-o", tmp_path / "a.pcap"
    widelane_json(*arguments, "--keep-bad")
    assert list(read_psdus(tmp_path / "a.pcap")) == [ack, ack, wrong, ack]
    result = widelane_json(*arguments)
    assert (result["good"], result["bad"], result["passed_over"]) == (3, 1, 1)
    fields = "mcs.index", "mcs.gi", "ampdu.reference", "channel.freq"
    second = str(result["frames"][1]["start_sample"])
    assert tshark(tmp_path / "a.pcap", *(f"radiotap.{f}" for f in fields), "wlan.ra") == [
        ["2", "0", "", "2437", "e4:90:7e:15:2a:16"],
        *2 * [["7", "1", second, "2437", "e4:90:7e:15:2a:16"]],
    ]


def test_802_11p_there_and_back(tmp_path):
    options = "-o", tmp_path / "air", "--mbps=4.5", "--bandwidth=10M", "--frequency=5.9G"
    widelane_json("wifi", "transmit", save(tmp_path / "a.pcap", FRAMES), *options)
    options = "--bandwidth=10M", "-o", tmp_path / "b.pcap"
    widelane_json("wifi", "receive", tmp_path / "air", *options)
    assert list(read_psdus(tmp_path / "b.pcap")) == [with_fcs(frame) for frame in FRAMES]
    fields = "radiotap.datarate", "radiotap.channel.freq"
    assert tshark(tmp_path / "b.pcap", *fields) == 2 * [["4.5", "5900"]]


def test_refusals_and_silence(tmp_path):
    ethernet = save(tmp_path / "a.pcap", FRAMES, 1)
    done = widelane("wifi", "transmit", ethernet, "-o", tmp_path / "air", "--mbps=6")
    assert done.returncode == 2 and "link type is 1" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.pcap"]
    np.zeros(5000, "F").tofile(tmp_path / "quiet")
    result = widelane_json(
        "wifi", "receive", tmp_path / "quiet", "--format=fc32", "--rate=20M", status=1
    )
    assert result["frames"] == [] and result["samples"] == 5000
