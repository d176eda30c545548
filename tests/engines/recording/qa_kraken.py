"""A KrakenSDR's frames, from files and from a server of our own."""

from contextlib import closing
from fractions import Fraction

import numpy as np
import pytest

from sample_files import KRAKEN_START_S, heimdall_frames, iq_server, read
from support import complex_noise
from widelane import InputError
from widelane.recording import Reader, open_recording
from widelane.recording.kinds import heimdall

BLOCK = 256
X = complex_noise(0, 5, 60 * BLOCK)
PLAN = "cc-udd-ccc-dxxdd"
KEPT = np.hstack([X[:, a * BLOCK : b * BLOCK] for a, b in ((7, 15), (20, 24), (32, 40))])
GAPS = ((8 * BLOCK, 5 * BLOCK), (12 * BLOCK, 8 * BLOCK))
FRAMES = heimdall_frames(X, PLAN, block=BLOCK)


@pytest.fixture
def stored(tmp_path):
    def write(*frames, name="air.iqf"):
        (tmp_path / name).write_bytes(b"".join(frames))
        return tmp_path / name

    return write


def test_a_file_gives_the_antennas_and_the_gaps(stored):
    recording = open_recording(stored(*FRAMES), carrier_hz=1575.42e6)
    assert (recording.rate_hz, recording.channels, recording.if_hz) == (2.4e6, 5, 0)
    assert recording.gaps == GAPS and recording.samples == KEPT.shape[1]
    assert recording.start.timestamp() == pytest.approx(KRAKEN_START_S, abs=0.03)
    assert np.array_equal(read(stored(*FRAMES), step=1000), KEPT)


def test_a_file_for_each_frame_in_the_order_of_a_shell(stored):
    frames = heimdall_frames(X, PLAN, block=BLOCK, rate_hz=2400)  # whose stamps lie apart
    paths = sorted(stored(frame, name=f"VEGAM_{n}.iqf") for n, frame in enumerate(frames))
    assert open_recording(paths).gaps == GAPS and set(open_recording(paths).files) == set(paths)
    assert np.array_equal(read(paths), KEPT)


def test_a_file_that_ends_within_a_frame(stored, caplog):
    assert np.array_equal(read(stored(*FRAMES[:-1], FRAMES[-1][:-9])), KEPT[:, : -4 * BLOCK])
    assert "ends within a frame" in caplog.text


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (FRAMES[:4], "only calibration frames"),
        ([*FRAMES[:5], bytes(2000)], r"byte \d+ of .* is not a frame"),
        ([*FRAMES, *heimdall_frames(X, "d", block=BLOCK, frequency_hz=10**9)], "its frequency_hz"),
    ],
)
def test_bad_frames_are_named(stored, frames, cause):
    with pytest.raises(InputError, match=cause):
        read(stored(*frames))
    with iq_server(frames) as address, pytest.raises(InputError, match=cause.split(".* ")[-1]):
        read(address)


def test_a_stream_gives_the_same_and_tells_the_time_after_each_gap():
    with iq_server(FRAMES) as address, closing(Reader(open_recording(address))) as reader:
        assert np.array_equal(reader.read(10**5), KEPT) and reader.ended
        (_, first_s), *later = reader.take_times()
    assert first_s == reader.recording.clock_s
    assert [(at, (time_s - first_s) * 2_400_000) for at, time_s in later] == [
        (8 * BLOCK, Fraction(13 * BLOCK)),
        (12 * BLOCK, Fraction(25 * BLOCK)),
    ]


def test_a_radio_that_falls_silent_is_a_failure_after_its_last_samples(monkeypatch):
    monkeypatch.setattr(heimdall, "_SILENT_S", 1.0)
    with (
        iq_server(FRAMES, hangs_up=False) as address,
        closing(Reader(open_recording(address))) as reader,
    ):
        assert np.array_equal(reader.read(KEPT.shape[1]), KEPT)
        with pytest.raises(OSError, match="has sent nothing"):
            reader.read(1)


def test_an_address_where_nothing_listens():
    with iq_server(FRAMES) as address:
        read(address)
    with pytest.raises(InputError, match="no KrakenSDR answers"):
        open_recording(address)
