"""`widelane dvbt receive`, as users run it."""

import json
import shutil
import subprocess

import click
import numpy as np
import pytest

from support import COMMAND, as_pairs, complex_noise, widelane, widelane_json
from television import (
    RATE_HZ,
    assert_whole,
    gr_dtv,
    modulate,
    noisy,
    numbers,
    placed,
    resampled,
    turned,
)
from widelane import InputError
from widelane.dvbt import Parameters
from widelane.recording import write_sigmf
from widelane_cli.dvbt.commands import dvbt

RAW = ["--format", "sc16", "--rate", "10M"]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    signal, (sent,) = modulate(Parameters("8k", "1/4", "16qam", "2/3"), 280, cell_id=0x3001)
    path = tmp_path_factory.mktemp("dvbt") / "on air.ci16"
    as_pairs(2000 * turned(resampled(noisy(signal, 15), 10e6 / RATE_HZ), -41e3, 10e6)).tofile(path)
    return path, sent


@pytest.fixture(scope="module")
def short_recording(tmp_path_factory):
    """Just enough signal to give packets."""
    signal, _ = modulate(Parameters("2k", "1/32", "64qam", "2/3"), 76)
    path = tmp_path_factory.mktemp("dvbt") / "short.ci16"
    as_pairs(2000 * resampled(noisy(signal, 25), 10e6 / RATE_HZ)).tofile(path)
    return path


def packets_of(content):
    return np.frombuffer(content, np.uint8).reshape(-1, 188)


def test_a_file_gives_packets_a_report_and_a_picture(recording, tmp_path, device):
    (tmp_path / "out.ts").write_bytes(bytes(10_000_001))
    result = widelane_json(
        "dvbt",
        "receive",
        recording[0],
        *RAW,
        "-o",
        tmp_path / "out.ts",
        "--plot",
        tmp_path / "a.png",
        "--device",
        device,
    )
    packets = packets_of((tmp_path / "out.ts").read_bytes())
    assert_whole(packets, recording[1])
    expected = {
        "mode": "8k",
        "guard": "1/4",
        "constellation": "16qam",
        "code_rate": "2/3",
        "cell_id": 0x3001,
    }
    expected |= {
        "packets": len(packets),
        "uncorrectable": 0,
        "lost": 0,
        "other_channels": [],
        "samples": recording[0].stat().st_size // 4,
    }
    assert expected.items() <= result.items() and result["device"].startswith(device)
    assert result["mer_db"] == pytest.approx(15, abs=1) and result["offset_hz"] == pytest.approx(
        -41e3, abs=5
    )
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_a_pipe_carries_nothing_but_packets(recording):
    done = widelane(
        "dvbt", "receive", "-", *RAW, "-o", "-", input=recording[0].read_bytes(), text=False
    )
    assert done.returncode == 0 and b"8 MHz, 8K, guard 1/4, 16QAM 2/3, cell 0x3001" in done.stderr
    assert_whole(packets_of(done.stdout), recording[1])


@pytest.mark.slow
def test_the_strongest_channel_is_taken_and_if_takes_another(tmp_path):
    parameters = Parameters("2k", "1/8", "qpsk", "1/2")
    (strong, (sent,)), (weak, (other,)) = (modulate(parameters, 272, seed=n) for n in (0, 1))
    samples = placed(strong, 7e6, 20e6, 4.5e6) + placed(weak, 7e6, 20e6, -3.5e6) / 2
    samples = noisy(np.delete(samples, slice(450_000, 560_000)), 20, 20e6)
    write_sigmf(tmp_path / "air", [[as_pairs(4000 * samples)]], rate_hz=20e6, frequency_hz=200e6)
    command = "dvbt", "receive", tmp_path / "air.sigmf-meta", "-o"

    done = widelane(*command, tmp_path / "a.ts")
    packets = packets_of((tmp_path / "a.ts").read_bytes())
    assert len(numbers(packets, sent)) > 200 and "--if=-3.500M takes it" in done.stdout

    done = widelane(*command, tmp_path / "b.ts", "--if=-3.500M", "--bandwidth", "7 MHz", "--jsonl")
    first, *_, result = map(json.loads, done.stdout.splitlines())
    assert (first["event"], first["locked"], result["event"]) == ("status", True, "result")
    found = numbers(packets_of((tmp_path / "b.ts").read_bytes()), other)
    assert done.returncode == 0 and found[0] == 0 and found[-1] >= len(other) - 15
    assert result["lost"] > 10 and result["packets"] + result["lost"] == found[-1] + 1


@pytest.mark.slow
def test_noise_says_what_to_check_and_keeps_the_old_file(tmp_path):
    as_pairs(100 * complex_noise(0, 200_000)).tofile(tmp_path / "noise")
    (tmp_path / "out.ts").write_text("precious")
    done = widelane(
        "dvbt",
        "receive",
        tmp_path / "noise",
        *RAW,
        "-o",
        tmp_path / "out.ts",
        "--json",
        "--plot",
        tmp_path / "a.png",
    )
    assert (
        done.returncode == 1
        and "no DVB-T or DVB-T2 signal" in done.stderr
        and "--rate" in done.stderr
    )
    assert (json.loads(done.stdout)["mode"], json.loads(done.stdout)["packets"]) == (None, 0)
    assert (tmp_path / "out.ts").read_text() == "precious" and (tmp_path / "a.png").exists()


def receive_here(path, *options):
    """The command's exit status, from this process. Bad input, which is status 2, is raised."""
    arguments = ["receive", str(path), *RAW, "-o", "out.ts", *options]
    return dvbt.main(arguments, standalone_mode=False)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--rate=6M", "--bandwidth=8M"], "too low for a channel of 8 MHz"),
        (["--channels=2"], "one channel"),
        (["-o", "-", "--json"], "cannot be used with"),
        (["-o", "missing/out.ts"], "cannot write"),
    ],
)
def test_bad_options_name_their_cause(short_recording, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((InputError, click.UsageError), match=cause):
        receive_here(short_recording, *options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--format=cs8"], "no DVB-T or DVB-T2 signal of 0.0391 to 10.2 MHz"),
        (["--bandwidth=5M", "--if=1M"], "no DVB-T or DVB-T2 signal of 5 MHz at --if 1M"),
        (["--stream=lp"], "not hierarchical"),
    ],
)
def test_options_that_give_no_packets_name_their_cause(
    short_recording, tmp_path, monkeypatch, capsys, caplog, options, cause
):
    monkeypatch.chdir(tmp_path)
    assert receive_here(short_recording, *options) == 1
    assert cause in capsys.readouterr().err + caplog.text


def test_a_full_disk_is_named(short_recording):
    done = widelane("dvbt", "receive", short_recording, *RAW, "-o", "/dev/full")
    assert done.returncode == 3 and "No space left" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_input_is_never_the_output(short_recording):
    done = widelane("dvbt", "receive", short_recording, *RAW, "-o", short_recording)
    assert done.returncode == 2 and "already an input" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_closed_player_ends_it(recording):
    command = [*COMMAND, "dvbt", "receive", recording[0], *RAW, "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(1) == b"\x47"
        process.stdout.close()
        assert process.wait(20) == 3 and b"standard output" in process.stderr.read()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("ffprobe"), reason="ffprobe is not installed")
def test_a_real_video_comes_through_gr_dtv(data, tmp_path):
    film = "-f lavfi -i testsrc=duration=0.48:size=320x240:rate=25 -f lavfi -i sine=duration=0.48 "
    film += "-g 10 -muxrate 4976471 -f mpegts -"
    sent = subprocess.check_output(["ffmpeg", "-v", "error", *film.split()])
    padding = (b"\x47\x1f\xff\x10" + bytes(184)) * 64
    noisy(gr_dtv(data, sent + padding, Parameters("8k", "1/4", "qpsk", "1/2")), 6).tofile(
        tmp_path / "air"
    )
    widelane_json(
        "dvbt",
        "receive",
        tmp_path / "air",
        "--format=fc32",
        f"--rate={RATE_HZ}",
        "-o",
        tmp_path / "tv.ts",
    )
    assert (tmp_path / "tv.ts").read_bytes().startswith(sent)
    probe = [
        "ffprobe",
        "-v",
        "error",
        "-count_frames",
        "-show_streams",
        "-of",
        "json",
        tmp_path / "tv.ts",
    ]
    video, audio = json.loads(subprocess.check_output(probe))["streams"]
    assert (video["codec_name"], video["width"], video["nb_read_frames"], audio["codec_name"]) == (
        "mpeg2video",
        320,
        "12",
        "mp2",
    )
