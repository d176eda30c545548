"""The command's interface: output, exit statuses and bad input."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from pynmeagps import NMEAReader

from support import (
    PAPER_JAMMER_S,
    ROOT,
    code_error_chips,
    error_m,
    json_here,
    patient_command,
    rms,
    widelane,
    widelane_here,
    widelane_json,
)
from widelane.device import gpu_problem

RAW = "--format", "sc16", "--rate", "4M"
PLACE = "--position=-33.9,151.2,40"
PNG = b"\x89PNG"


def pairs(short):
    return np.fromfile(short[0].with_suffix(".sigmf-data"), "<i2").reshape(-1, 4, 2)


def locked(result):
    return [s["prn"] for s in result["satellites"] if s["locked"]]


def prns(result):
    return [s["prn"] for s in result["satellites"]]


def test_simulate_and_acquire_agree(short, tmp_path, device):
    path, truth = short
    assert truth["position"] == {"lat_deg": -33.9, "lon_deg": 151.2, "height_m": 40}
    assert truth["samples"] == len(pairs(short)) == 801_200 and len(truth["satellites"]) == 12
    result = json_here("gps", "acquire", path, "--plot", tmp_path / "a.png", "--device", device)
    assert prns(result) == prns(truth) and result["device"].startswith(f"{device}:")
    for found, satellite in zip(result["satellites"], truth["satellites"]):
        assert code_error_chips(found["code_phase_chips"], satellite["code_phase_chips"]) < 0.1
        assert found["doppler_hz"] == pytest.approx(satellite["doppler_hz"], abs=10)
    assert (tmp_path / "a.png").read_bytes().startswith(PNG)


def test_receive_writes_everything(paper, tmp_path):
    (tmp_path / "array.csv").write_text(
        "east,north,up\n.05,.05,0\n-.05,.05,0\n-.05,-.05,0\n.05,-.05,0\n"
    )
    outputs = (
        "--nmea",
        tmp_path / "n m.nmea",
        "--plot",
        tmp_path / "r.png",
        "--array",
        tmp_path / "array.csv",
    )
    result = json_here("gps", "receive", paper[0], *outputs)
    assert result["samples"] == paper[1]["samples"] and result["elapsed_s"] > 0
    assert len(locked(result)) == 11 and len(result["jammers"]) == 1
    assert rms([error_m(fix) for fix in result["fixes"] if fix["time_s"] > PAPER_JAMMER_S]) < 2
    fix = result["fixes"][-1]
    assert (fix["time_s"], fix["gps_week"], fix["satellites"]) == (34, 2421, 11)
    assert (
        fix["tow_s"] == pytest.approx(129_662, abs=1e-7)
        and fix["utc"] == "2026-06-01T12:00:44.000000Z"
    )
    assert abs(fix["clock_bias_s"]) < 2e-8 and abs(fix["clock_drift"]) < 1e-9
    assert len(fix["velocity_enu_mps"]) == 3
    with (tmp_path / "n m.nmea").open("rb") as file:
        qualities = [parsed.quality for _, parsed in NMEAReader(file) if parsed.msgID == "GGA"]
    assert qualities == [0] * 20 + [1] * len(result["fixes"])
    assert (tmp_path / "r.png").read_bytes().startswith(PNG)


def test_every_kind_of_input_gives_the_same_result(short, tmp_path):
    samples = pairs(short)
    files = [tmp_path / f"element {n}" for n in range(4)]
    for n, file in enumerate(files):
        samples[:, n].tofile(file)
    expected = json_here("gps", "receive", short[0])
    assert locked(expected) == prns(short[1]) and expected["fixes"] == []
    with short[0].with_suffix(".sigmf-data").open("rb") as stream:
        piped = widelane_json("gps", "receive", "-", *RAW, "--channels", 4, stdin=stream)
    separate = json_here(
        "gps", "receive", *files, "--format", "CI16_LE", "--rate", "4 Msps", "--threads", 2
    )
    for result in (piped, separate):
        assert (result["satellites"], result["samples"]) == (expected["satellites"], 801_200)


def test_text_and_jsonl(short, tmp_path):
    text = widelane_here(
        "gps", "receive", short[0], "--plot", tmp_path / "r.png"
    ).stdout.splitlines()
    assert text[0].split()[:2] == ["PRN", "locked"] and len(text) == 13
    events = [
        json.loads(line)
        for line in widelane_here("gps", "receive", short[0], "--jsonl").stdout.splitlines()
    ]
    assert [event["event"] for event in events] == ["status", "result"]


@pytest.mark.parametrize(
    ("run", "wrong"),
    [
        (widelane, "--format cf32_le"),
        *(
            pytest.param(widelane_here, wrong, marks=pytest.mark.slow)
            for wrong in ("--rate 5M", "--if 1M", "--channels 3")
        ),
    ],
)
def test_a_wrong_setting_finds_nothing_and_says_what_to_check(short, run, wrong):
    done = run("gps", "receive", short[0], *wrong.split(), "--json")
    assert done.returncode == 1 and json.loads(done.stdout)["satellites"] == []
    assert "check --rate, --format" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_wrong_format_that_halves_the_rate_says_what_to_check(short):
    """One of this sky's codes then truly correlates with that of PRN 200."""
    done = widelane_here("gps", "receive", short[0], "--format=cu8", "--signal=l1ca", "--json")
    assert {each["prn"] for each in json.loads(done.stdout)["satellites"]} <= {200}
    assert "check --rate, --format" in done.stderr


def test_truncated_unequal_and_nan_files_still_give_the_satellites(short, tmp_path):
    floats = pairs(short).astype(np.float32)
    floats[::5000] = np.nan
    (tmp_path / "a").write_bytes(floats[:, 0].tobytes())
    (tmp_path / "b").write_bytes(floats[:700_001, 1].tobytes()[:-3])
    done = widelane_here(
        "gps",
        "receive",
        tmp_path / "a",
        tmp_path / "b",
        "--format",
        "fc32",
        "--rate",
        "4e6",
        "--json",
    )
    result = json.loads(done.stdout)
    assert locked(result) == prns(short[1]) and result["samples"] == 700_000
    assert all(word in done.stderr for word in ("truncated", "differ in length", "NaN"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("receive", "missing"), "does not exist"),
        (("receive", "empty", *RAW), "no samples"),
        (("receive", "-", *RAW), "no samples"),
        (("acquire", "tiny", *RAW), "less than one code period"),
        (("receive", "zeros"), "--format"),
        (("receive", "zeros", *RAW, "--rate", "1M"), "2 to 100 Msps"),
        (("receive", "zeros", *RAW, "--rate", "fast"), "not a frequency"),
        (("receive", "zeros", *RAW, "--channels", "25"), "1 to 24"),
        (("receive", "zeros", *RAW, "--taps", "16"), "0 to 15"),
        (("receive", "zeros", *RAW, "--max-doppler", "0.2M"), "0 to 100000"),
        (("receive", "zeros", *RAW, "--rinex-interval", "5"), "--rinex-interval is used only"),
        (("receive", "zeros", *RAW, "--json", "--jsonl"), "together"),
        (("receive", "zeros", *RAW, "--nmea", "zeros"), "already an input"),
        (("receive", "zeros", *RAW, "--plot", "no/such.png"), "cannot write"),
        (("receive", "zeros", *RAW, "--array", "array"), "2 elements"),
        (("simulate", "out", "--duration", "1", "--position", "95,0,0"), "latitude"),
        (("simulate", "out", "--duration", "-1", PLACE), "duration"),
        (("simulate", "out", "--duration", "1", PLACE, "--jammer", "laser,1,2,3"), "jammer kind"),
        (("simulate", "out", "--duration", "1", PLACE, "--time", "noon"), "ISO time"),
        (("simulate", "out", "--duration", "1", PLACE, "--nav", "array"), "not a RINEX"),
        (("simulate", "no/out", "--duration", "1", PLACE), "cannot write"),
    ],
)
def test_bad_input_is_one_sentence(tmp_path, arguments, cause):
    files = {"empty": b"", "tiny": bytes(400), "zeros": bytes(10**6), "array": b"0 0 0\n1 0 0\n"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    # One error of the engine's and one of click's go through a whole process.
    if {"-", "fast"} & set(arguments):
        done = widelane("gps", *arguments, cwd=tmp_path, input="")
    else:
        done = widelane_here("gps", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    (error,) = (line for line in done.stderr.splitlines() if "widelane: using c" not in line)
    assert cause in error
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


@pytest.mark.skipif(not gpu_problem(), reason="this machine has a GPU")
def test_cuda_without_a_gpu_says_why(short):
    done = widelane_here("gps", "receive", short[0], "--device", "cuda")
    assert done.returncode == 2 and gpu_problem() in done.stderr


def test_ctrl_c_on_a_silent_pipe_reports_what_it_has(short):
    command = patient_command("flowgraph._DRAIN_S = 300")
    command += "gps", "receive", "-", *RAW, "--channels=4", "--json", "--device=cpu"
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(pairs(short).tobytes())
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
        assert locked(json.loads(process.stdout.read())) == prns(short[1])


def test_a_full_disk_is_status_3(short):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = widelane(
            "gps",
            "receive",
            short[0],
            "--jsonl",
            capture_output=False,
            stdout=full,
            stderr=subprocess.PIPE,
        )
    assert (done.returncode, done.stderr) == (3, "widelane: No space left on device\n")


@pytest.mark.slow
def test_demo(tmp_path):
    result = widelane_json("gps", "demo", cwd=tmp_path)
    assert result["one_antenna"]["first_fix_s"] == result["array"]["first_fix_s"] == 21
    assert result["one_antenna"]["jammed_fixes"] == result["one_antenna"]["spoofed_fixes"] == 0
    assert result["one_antenna"]["withheld_fixes"] >= 10
    assert result["array"]["spoofed_fixes"] == 12 and result["array"]["spoofed_rms_error_m"] < 2
    assert result["array"]["jammed_fixes"] == 18 and result["array"]["jammed_rms_error_m"] < 2
    assert (tmp_path / "demo.png").read_bytes().startswith(PNG)


def test_doctor_names_a_broken_gnuradio(tmp_path):
    assert widelane_json("doctor")["versions"]["gnuradio"].lstrip("v").startswith("3.10")
    (tmp_path / "gnuradio").mkdir()
    (tmp_path / "gnuradio" / "__init__.py").write_text("import os; os._exit(9)")
    result = widelane_json("doctor", status=3, cwd=tmp_path)
    assert result["vector_target"] and result["problems"] == [
        "GNU Radio does not load: it crashed (9)"
    ]


@pytest.mark.slow
def test_doctor_fix_links_the_blocks(tmp_path):
    if subprocess.call([sys.executable, "-c", "import gnuradio.grc"], stderr=subprocess.DEVNULL):
        pytest.skip("this GNU Radio has no Companion")
    environment = {k: v for k, v in os.environ.items() if k != "GRC_BLOCKS_PATH"} | {
        "HOME": str(tmp_path)
    }
    seen = [
        widelane_json("doctor", *fix, env=environment)["grc_sees_blocks"]
        for fix in ([], ["--fix"], [])
    ]
    assert seen == [False, True, True]
    assert {path.resolve() for path in tmp_path.rglob("*.yml")} == set((ROOT / "grc").iterdir())
