"""`dvbt transmit`, DVB-T2 and services, with a real video that ffmpeg makes and ffprobe reads."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from support import widelane, widelane_json
from t2_signals import Mode, transmit
from television import RATE_HZ, noisy

RAW = ["--format", "fc32", "--rate", RATE_HZ]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Two programmes of 25 pictures."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    path = tmp_path_factory.mktemp("video") / "two.ts"
    sources = "-f lavfi -i testsrc=d=1 -f lavfi -i sine=d=1 -f lavfi -i smptebars=d=1"
    programmes = "-map 0 -map 1 -map 2 -program title=Één:st=0:st=1 -program title=Two:st=2"
    subprocess.run(
        ["ffmpeg", "-v", "error", *sources.split(), *programmes.split(), path], check=True
    )
    return path


@pytest.fixture(scope="module")
def t2_recording(video):
    packets = np.fromfile(video, np.uint8).reshape(-1, 188)
    nulls = np.tile(np.uint8([0x47, 0x1F, 0xFF, 0x10] + [0xFF] * 184), (5000, 1))
    mode = replace(Mode(), data_symbols=19).filled()
    noisy(transmit(mode, np.r_[packets, nulls], 2, video.parent), 25).tofile(video.parent / "t2")
    return video.parent / "t2"


def programmes_in(path):
    """Each one's name, and the pictures that can be decoded."""
    probe = ["ffprobe", "-v", "error", "-count_frames", "-show_programs", "-of", "json", path]
    result = subprocess.run(probe, capture_output=True, check=True)
    assert not result.stderr
    return [
        (each["tags"]["service_name"], int(each["streams"][0]["nb_read_frames"]))
        for each in json.loads(result.stdout)["programs"]
    ]


def test_a_video_goes_through_dvb_t2(video, t2_recording, tmp_path, device):
    out, picture = tmp_path / "out.ts", tmp_path / "out.png"
    options = "-o", out, "--plot", picture, "--device", device
    result = widelane_json("dvbt", "receive", t2_recording, *RAW, *options)
    assert out.read_bytes().startswith(video.read_bytes()) and picture.stat().st_size > 10_000
    assert programmes_in(out) == [("Één", 25), ("Two", 25)]
    assert (result["standard"], result["mode"], result["plp"], result["lost"]) == (
        "dvbt2",
        "32k",
        0,
        0,
    )
    assert [(each["name"], each["kind"]) for each in result["services"]] == [
        ("Één", "tv"),
        ("Two", "tv"),
    ]


def test_a_video_goes_through_our_transmitter_and_one_service_is_kept(video, tmp_path):
    options = "--mode", "2k", "--code-rate", "3/4", "--bandwidth", "7M", "--cell-id", "77"
    sent = widelane_json("dvbt", "transmit", video, "-o", tmp_path / "air", *options)
    assert (sent["packets"], sent["rate_hz"]) == (video.stat().st_size // 188, 8e6)
    out = tmp_path / "out.ts"
    result = widelane("dvbt", "receive", tmp_path / "air.sigmf-meta", "-o", out, "--service", "two")
    assert "7 MHz, 2K, guard 1/32, 64QAM 3/4" in result.stdout and "service 1: Één" in result.stdout
    assert programmes_in(out) == [("Two", 25)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--service", "Three"], "list Één, Two"),
        (["--plp", "4"], "stream are 0"),
        (["--standard", "dvbt"], "no DVB-T signal"),
    ],
)
def test_a_choice_that_is_not_there_is_explained_and_keeps_the_old_file(
    t2_recording, tmp_path, options, cause
):
    (tmp_path / "out.ts").write_bytes(b"old")
    result = widelane("dvbt", "receive", t2_recording, *RAW, "-o", tmp_path / "out.ts", *options)
    assert result.returncode == 1 and cause in result.stderr
    assert (tmp_path / "out.ts").read_bytes() == b"old"


def test_without_a_file_a_test_stream_is_sent(tmp_path):
    options = "--duration", "0.2", "--plot", tmp_path / "air.png"
    sent = widelane_json("dvbt", "transmit", "-o", tmp_path / "air", *options)
    result = widelane_json(
        "dvbt", "receive", tmp_path / "air.sigmf-meta", "-o", tmp_path / "out.ts"
    )
    assert sent["bits_per_s"] == pytest.approx(24.13e6, rel=1e-3)
    assert result["packets"] >= sent["packets"] and result["services"][0]["name"] == "Widelane test"


@pytest.mark.parametrize("content", [b"", b"Good morning", b"not a video\n" * 10_000], ids=len)
def test_what_is_no_transport_stream_is_refused_and_leaves_nothing(tmp_path, content):
    (tmp_path / "in.ts").write_bytes(content)
    result = widelane("dvbt", "transmit", tmp_path / "in.ts", "-o", tmp_path / "air")
    assert result.returncode == 2 and "188" in result.stderr
    assert [each.name for each in tmp_path.iterdir()] == ["in.ts"]
