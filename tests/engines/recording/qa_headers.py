"""Files that describe themselves, by a header or by their name."""

import bz2
import gzip
import io
import lzma
import os
import threading
import wave
import zipfile
from contextlib import contextmanager
from datetime import UTC, datetime

import numpy as np
import pytest

from sample_files import chunk, read, sdriq, wav
from support import as_complex, as_pairs, complex_noise
from widelane import InputError
from widelane.recording import open_recording

PAIRS = as_pairs(3000 * complex_noise(0, 1, 1001))
DATA = PAIRS.tobytes()
RAW = {"sample_format": "sc16", "rate_hz": 4e6}
L1_HZ = 1_575_420_000
START = datetime(2024, 5, 1, 10, tzinfo=UTC)
TRAILER = chunk(b"LIST", b"INFOabc") + chunk(b"id3 ", bytes(10))


@pytest.fixture
def saved(tmp_path):
    def save(content, name="air"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def test_a_wav_of_the_standard_library(tmp_path):
    with wave.open(str(tmp_path / "air"), "wb") as file:
        file.setparams((2, 2, 4_000_000, 0, "NONE", ""))
        file.writeframes(DATA)
    for settings in ({}, RAW, {**RAW, "skip_bytes": 44}):
        np.testing.assert_array_equal(read(tmp_path / "air", **settings), PAIRS)
    np.testing.assert_array_equal(read(tmp_path / "air", skip_bytes=84), PAIRS[:, 10:])
    assert open_recording(tmp_path / "air").rate_hz == 4e6
    assert open_recording(tmp_path / "air", rate_hz=5e6).rate_hz == 5e6


@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize(
    ("bits", "coding", "data"),
    [
        (8, 1, ((PAIRS >> 8) + 128).astype("u1")),
        (24, 1, (PAIRS.astype("<i4")[..., None] << 8).view("u1")[..., :3]),
        (32, 1, PAIRS.astype("<i4") << 16),
        (32, 3, (PAIRS / 32768).astype("<f4")),
        (64, 3, PAIRS / 32768),
    ],
)
def test_wav_sample_sizes(saved, bits, coding, data, extensible):
    path = saved(wav(data.tobytes(), bits=bits, coding=coding, extensible=extensible))
    samples = read(path, sample_type="fc32", step=77)
    np.testing.assert_allclose(samples, as_complex(PAIRS) / 32768, atol=0.006 if bits == 8 else 0)


@pytest.mark.parametrize(
    "form",
    [
        {"rf64": True, "after": TRAILER},
        {"rf64": True, "size": 0},
        {"before": chunk(b"JUNK", b"odd"), "after": TRAILER},
        {"size": 0},
        {"size": 2**32 - 1},
        {"size": 400},
        {"size": 10**6},
    ],
)
def test_where_the_samples_of_a_wav_end(saved, caplog, form):
    np.testing.assert_array_equal(read(saved(wav(DATA, **form))), PAIRS)
    assert not caplog.text


@pytest.mark.parametrize("form", [{"size": 400}, {"size": 2**32 + 400, "rf64": True}])
def test_a_wav_of_more_than_four_gibibytes(saved, form):
    path = saved(wav(b"", **form))
    with path.open("r+b") as file:  # a sparse file
        file.seek(2**32 + 400, os.SEEK_END)
        file.write(TRAILER)
    assert open_recording(path).samples == 2**30 + 100


def test_pairs_of_wav_channels_are_elements(saved):
    assert read(saved(wav(DATA[:4000], channels=4))).shape == (2, 500, 2)
    with pytest.raises(InputError, match="--if"):
        open_recording(saved(wav(DATA, channels=1)))


CONSOLE = '<?xml version="1.0"?><Definition RadioCenterFreq="1575000000" UTCSeconds="1714557600"/>'


@pytest.mark.parametrize(
    ("name", "form", "centre_hz", "start"),
    [
        ("SDRSharp_20240501_100000Z_1575000000Hz_IQ.wav", {}, 1575e6, START),
        ("12-00-00_1575000000Hz.wav", {}, 1575e6, None),
        ("SDRuno_20240501_100000Z_1575000kHz.wav", {}, 1575e6, START),
        ("HDSDR_20240501_100000Z_1575000kHz_RF.wav", {"centre_hz": 1575000123}, 1575000123, START),
        ("rec0_2024-05-01T10_00_00_000.wav", {"centre_hz": 1575000000}, 1575e6, START),
        ("renamed.wav", {"centre_hz": 1575000000}, 1575e6, None),
        ("baseband_1575000000Hz_12-00-00_01-05-2024.wav", {}, 1575e6, None),
        ("a.wav", {"before": chunk(b"auxi", CONSOLE.encode("utf-16-le"))}, 1575e6, START),
        ("L1_1575MHz_4MHz.wav", {}, None, None),
    ],
)
def test_frequency_and_time_of_a_wav(saved, name, form, centre_hz, start):
    recording = open_recording(saved(wav(DATA, **form), name), carrier_hz=L1_HZ)
    assert (recording.frequency_hz, recording.start) == (centre_hz, start)
    assert recording.if_hz == L1_HZ - (centre_hz or L1_HZ)


def test_a_frequency_too_high_for_auxi(saved):
    path = saved(wav(DATA, centre_hz=5_180_000_000 % 2**32))
    assert open_recording(path, carrier_hz=5.181e9).if_hz == 1e6


def test_a_wav_that_is_not_read_is_named(saved):
    with pytest.raises(InputError, match="WAV file in coding 85"):
        open_recording(saved(wav(DATA, coding=85)), **RAW)
    np.testing.assert_array_equal(read(saved(wav(DATA, coding=85)), skip_bytes=44, **RAW), PAIRS)
    with pytest.raises(InputError, match="damaged WAV"):
        open_recording(saved(wav(DATA)[:30]), **RAW)


def test_the_name_that_gqrx_gives(saved):
    samples = complex_noise(0, 1, 100)
    path = saved(samples.tobytes(), "gqrx_20240501_100000_1575000000_4000000_fc.raw")
    recording = open_recording(path, carrier_hz=L1_HZ)
    assert (recording.rate_hz, recording.if_hz, recording.start) == (4e6, 420e3, START)
    np.testing.assert_array_equal(read(path), samples)


@pytest.mark.parametrize(
    ("data", "bits", "time"),
    [(PAIRS, 16, 1_714_557_600), (PAIRS.astype("<i4") << 8, 24, 1_714_557_600_000)],
)
def test_sdriq(saved, data, bits, time):
    path = saved(sdriq(data.tobytes(), bits, time))
    recording = open_recording(path)
    assert (recording.rate_hz, recording.frequency_hz, recording.start) == (4e6, L1_HZ, START)
    np.testing.assert_array_equal(read(path, sample_type="fc32"), as_complex(PAIRS) / 32768)
    with pytest.raises(InputError, match="fails its check"):
        open_recording(saved(b"x" + path.read_bytes()[1:], "a.sdriq"), **RAW)


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("air", data)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("gzip", gzip.compress),
        ("xz", lzma.compress),
        ("bzip2", bz2.compress),
        ("zip", zipped),
        ("zstd", lambda data: bytes.fromhex("28b52ffd0058") + data),
        ("NumPy", lambda data: b"\x93NUMPY" + data),
    ],
)
def test_compression_is_named(saved, name, pack):
    with pytest.raises(InputError, match=f" {name}"):
        open_recording(saved(pack(DATA)), **RAW)


@pytest.mark.parametrize("start", [b"\x1f\x8b\x08\x00", b"BZh9", b"PK\x00\x00", b"RIFF", b"<?\0\0"])
def test_samples_that_start_like_a_header(saved, start):
    np.testing.assert_array_equal(read(saved(start + DATA), **RAW)[:, 1:], PAIRS)


@contextmanager
def standard_input(content):
    def write():
        with os.fdopen(writing, "wb", buffering=0) as pipe:
            for first in range(0, len(content), 7):
                pipe.write(content[first : first + 7])

    (reading, writing), before = os.pipe(), os.dup(0)
    os.dup2(reading, 0)
    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield "-"
    finally:
        writer.join()
        os.dup2(before, 0)
        os.close(before)
        os.close(reading)


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (wav(DATA, before=chunk(b"JUNK", bytes(2000))), {}),
        (wav(DATA, centre_hz=L1_HZ, size=2**32 - 1), RAW),
        (wav(DATA), {**RAW, "skip_bytes": 44}),
        (sdriq(DATA, 16, 0), {}),
        (sdriq(DATA, 16, 0), RAW),
    ],
    ids=range(5),
)
def test_headers_on_standard_input(content, settings):
    with standard_input(content) as path:
        np.testing.assert_array_equal(read(path, **settings), PAIRS)


def test_bad_standard_input_is_named():
    with standard_input(gzip.compress(DATA)) as path, pytest.raises(InputError, match="gzip"):
        read(path, **RAW)
    with standard_input(DATA) as path, pytest.raises(InputError, match="--format"):
        read(path)
