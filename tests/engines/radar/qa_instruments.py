"""Instruments' own files, made here as their makers' documents describe them."""

import json

import numpy as np
import pytest
import scipy.io
import scipy.io.wavfile
import scipy.signal

from scenes import LIGHT_MPS, command_json
from widelane import InputError
from widelane.radar import open_scan, open_sweeps

TI_HZ = 77e9 + 60e12 * (6e-6 + np.arange(32) / 0.6e6)


def save_json(
    path, *, lanes, is_complex=True, bits=2, swap=0, receivers=4, chirps=2, loops=2, frames=3
):
    profile = {
        "profileId": 0,
        "startFreqConst_GHz": 77.0,
        "idleTimeConst_usec": 100.0,
        "adcStartTimeConst_usec": 6.0,
        "rampEndTime_usec": 60.0,
        "freqSlopeConst_MHz_usec": 60.0,
        "numAdcSamples": 32,
        "digOutSampleRate": 600.0,
    }
    radio = {
        "rlChanCfg_t": {"rxChannelEn": hex(2**receivers - 1)},
        "rlAdcOutCfg_t": {"fmt": {"b2AdcBits": bits, "b2AdcOutFmt": int(is_complex)}},
        "rlProfiles": [{"rlProfileCfg_t": profile}],
        "rlChirps": [
            {
                "rlChirpCfg_t": {
                    "chirpStartIdx": 0,
                    "chirpEndIdx": chirps - 1,
                    "profileId": 0,
                    "startFreqVar_MHz": 0.0,
                }
            }
        ],
        "rlFrameCfg_t": {
            "chirpStartIdx": 0,
            "chirpEndIdx": chirps - 1,
            "numLoops": loops,
            "numFrames": frames,
            "framePeriodicity_msec": 10.0,
        },
    }
    capture = {"rlDevDataFmtCfg_t": {"iqSwapSel": swap, "chInterleave": int(lanes == 2)}}
    device = {"rfConfig": radio, "rawDataCaptureConfig": capture}
    path.write_text(json.dumps({"mmWaveDevices": [device]}), encoding="utf-8-sig")


def words_of(chirps, lanes):
    """[chirp, receiver, sample], word by word as the note's figures show them."""
    words = []
    for chirp in chirps:
        if lanes == 4:
            for sample in np.pad(chirp, [(0, 4 - len(chirp)), (0, 0)]).T:
                words += [*sample.real, *sample.imag]
        else:
            for first, second in chirp.reshape(-1, 2):
                words += [first.real, second.real, first.imag, second.imag]
    return np.round(words).astype("<i2")


@pytest.mark.parametrize(
    ("lanes", "receivers", "bits", "swap"), [(4, 4, 2, 0), (4, 2, 0, 1), (2, 4, 1, 0), (2, 1, 2, 1)]
)
def test_the_layouts_of_a_dca1000(tmp_path, lanes, receivers, bits, swap):
    parts = np.random.default_rng(0).integers(-2000, 2000, (2, 12, receivers, 32))
    words = words_of(parts[swap] + 1j * parts[1 - swap], lanes)
    words = words.view("u2") % (1 << 12 + 2 * bits) if bits < 2 else words
    words[:100].tofile(tmp_path / "adc_data_9.bin")
    words[100:].tofile(tmp_path / "adc_data_10.bin")
    save_json(tmp_path / "a.mmwave.json", lanes=lanes, bits=bits, swap=swap, receivers=receivers)
    scan, stored = open_scan(sorted(tmp_path.glob("*.bin")))
    expected = (parts[0] + 1j * parts[1]).reshape(3, 1, 2, 2 * receivers, 32).mean(axis=2)
    assert np.array_equal(scan, expected)
    assert stored["conjugate"] and stored["frequencies_hz"] == pytest.approx(TI_HZ)


def test_a_dca1000_scan_with_its_xml(tmp_path):
    sections = {
        "profile": {
            "startFreqConst": 77,
            "freqSlopeConst": "60,000",
            "adcStartTimeConst": 6,
            "idleTimeConst": 100,
            "rampEndTime": 60,
            "digOutSampleRate": 600,
            "numAdcSamples": 32,
        },
        "frame": {
            "fchirpStartIdx": 0,
            "fchirpEndIdx": 0,
            "loopCount": 1,
            "frameCount": 600,
            "periodicity": 10,
        },
        "adc": {"bitsVal": 2, "formatVal": 1, "IQSwap": 0},
        "channel": {f"rx{n}En": int(n < 2) for n in range(4)},
        "lvdslane": {f"lane{n}En": int(n < 3) for n in range(1, 5)},
    }
    text = "".join(
        f"<apiname_{name}_cfg>"
        + "".join(f'<param name="{k}" value="{v}" />' for k, v in values.items())
        + f"</apiname_{name}_cfg>"
        for name, values in sections.items()
    )
    (tmp_path / "setup.xml").write_text(f"<sections>{text}</sections>")
    y, x = np.mgrid[-9.5:10, -14.5:15].reshape(2, -1, 1) * 0.002
    out_m = np.sqrt((x - 0.008) ** 2 + (y + 0.01 + 0.003) ** 2 + 0.15**2)
    back_m = np.sqrt((x - 0.008) ** 2 + (y + [0, 0.002] + 0.003) ** 2 + 0.15**2)
    beats = 1000 * np.exp(2j * np.pi / LIGHT_MPS * (out_m + back_m)[..., None] * TI_HZ)
    path = tmp_path / "adc_data.bin"
    words_of(beats, 2).tofile(path)
    command = [
        "mmwave",
        "form",
        path,
        "-o",
        tmp_path / "out.vti",
        "--points",
        "30,20",
        "--axes",
        "y,x",
    ]
    command += ["--step", 0.002, "--depths", "0.11:0.2:0.005"]
    result = command_json(*command, "--tx", "0,0.01", "--rx", "0,0", "--rx", "0,0.002")
    assert (
        np.abs(np.subtract(result["peak_m"], [0.008, -0.003, 0.15])) < [0.002, 0.001, 0.006]
    ).all()
    with pytest.raises(InputError, match="2 channels, and needs --tx and --rx"):
        command_json(*command)
    path.write_bytes(path.read_bytes() + bytes(10))
    with pytest.raises(InputError, match="packet headers are left in"):
        open_scan(path)
    (tmp_path / "setup.xml").write_text("<sections/>")
    with pytest.raises(InputError, match="no configuration of mmWave Studio"):
        open_scan(path)


def test_touchstone_files_that_scikit_rf_wrote(tmp_path):
    skrf = pytest.importorskip("skrf")
    band = skrf.Frequency(26.5, 40, 41, "GHz")
    (tmp_path / "rail").mkdir()
    for n in range(41):
        matrices = np.full((41, 2, 2), 0.1 + 0j)
        matrices[:, 1, 0] = np.exp(
            -4j * np.pi / LIGHT_MPS * band.f * np.hypot(0.003 * (n - 20) - 0.012, 0.2)
        )
        network = skrf.Network(frequency=band, s=matrices)
        network.write_touchstone(
            str(tmp_path / "rail" / f"stop{n}"), form=("db", "ri", "ma")[n % 3]
        )
    common = [
        tmp_path / "rail",
        "-o",
        tmp_path / "out.npz",
        "--step",
        0.003,
        "--plot",
        tmp_path / "a.png",
    ]
    near = command_json("mmwave", "form", *common, "--channel", "S21", "--distance", 0.2)
    assert near["peak_m"] == pytest.approx([0.012, 0, 0.2], abs=0.002)
    sar = command_json(
        "sar", "form", *common, "--channel", "s21", "--grid=-0.05:0.05:0.002,0.1:0.3:0.002"
    )
    assert sar["peak_m"] == pytest.approx([0.012, 0.2])
    with pytest.raises(InputError, match="name a channel, such as S11 or S21"):
        open_scan(tmp_path / "rail")
    (tmp_path / "rail" / "stop7.s2p").write_text("# GHz S RI R 50\n1 2 3\n")
    with pytest.raises(InputError, match=r"stop7\.s2p"):
        open_scan(tmp_path / "rail", channel="S21")


@pytest.mark.parametrize(("polarity", "sync_channel"), [(1, 0), (-1, 0), (-1, 1)])
def test_a_coffee_can_radar_on_a_rail(tmp_path, polarity, sync_channel):
    """The sync is muted while the radar is moved, and the sound card blocks DC."""
    rng, rate_hz, ramp_s = np.random.default_rng(0), 44_100, 0.020_13
    times_s = np.arange(40 * 26_460) / rate_hz
    stops = times_s // 0.6
    phases = times_s / ramp_s % 2
    frequencies_hz = 2260e6 + 330e6 * np.minimum(phases, 2 - phases)
    beat = rng.normal(0, 0.3, len(times_s))
    for x_m, y_m, size in (3, 12, 1), (-6, 25, 0.5), (0.0508 * (stops - 19.5), 0.5, 5):
        ranges_m = np.hypot(0.0508 * (stops - 19.5) - x_m, y_m)
        beat += size * np.cos(4 * np.pi / LIGHT_MPS * frequencies_hz * ranges_m)
    sync = np.clip(200 * np.sin(np.pi * phases), -1, 1) * (times_s % 0.6 < 0.3) * 8
    sound = np.roll(np.c_[sync + rng.normal(0, 0.02, len(sync)), beat], sync_channel, axis=1)
    sound = scipy.signal.lfilter([1, -1], [1, -0.998], polarity * sound, axis=0)
    scipy.io.wavfile.write(tmp_path / "a.wav", rate_hz, (1500 * sound).astype(np.int16))
    result = command_json(
        "sar",
        "form",
        tmp_path / "a.wav",
        "-o",
        tmp_path / "out.tif",
        "--step",
        0.0508,
        "--frequencies",
        "2260M:2590M",
        "--grid=-15:15:0.1,3:35:0.1",
    )
    assert result["pulses"] == 40 and result["peak_m"] == pytest.approx([3, 12], abs=0.11)


def test_a_wav_without_sync(tmp_path):
    noise = np.random.default_rng(0).normal(size=(50_000, 2)).astype(np.float32)
    scipy.io.wavfile.write(tmp_path / "a.wav", 44_100, noise)
    with pytest.raises(InputError, match="square wave"):
        open_sweeps(tmp_path / "a.wav", step_m=0.05, frequencies_hz=(2e9, 3e9))


def test_real_beats_in_any_variable_and_order(tmp_path):
    ranges_m = np.hypot(0.01 * (np.arange(101) - 50) - 1, 8)
    beats = np.cos(4 * np.pi / LIGHT_MPS * np.outer(np.linspace(5.7e9, 6e9, 200), ranges_m))
    scipy.io.savemat(tmp_path / "a.mat", {"sif": beats, "other": 1j * beats})
    command = [
        "sar",
        "form",
        tmp_path / "a.mat",
        "-o",
        tmp_path / "out.npz",
        "--variable",
        "sif",
        "--axes",
        "sample,pulse",
        "--step",
        0.01,
        "--frequencies",
        "5.7G:6G",
        "--grid=-3:3:0.05,5:12:0.05",
    ]
    assert command_json(*command, "--sweep-time", 0.001)["peak_m"] == pytest.approx([1, 8])
    with pytest.raises(InputError, match="need the sweep's time"):
        command_json(*command)
