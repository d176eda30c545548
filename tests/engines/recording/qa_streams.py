"""Pipes are read ahead, and a radio's is told from a file's."""

import os
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from widelane.recording import Reader, open_recording, streams
from widelane.recording.streams import Chunk, StreamBytes

RATE = 100_000  # bytes a second


@pytest.mark.timeout(60)
def test_a_pipe_is_not_held_up_while_the_reader_is_busy(tmp_path):
    os.mkfifo(path := tmp_path / "radio")
    sent = np.random.default_rng(0).integers(-99, 99, (3_000_000, 2), np.int16)
    with closing(Reader(open_recording(path, sample_format="sc16", rate_hz=2e6))) as reader:
        path.write_bytes(sent.tobytes())  # this would never end if nothing were read ahead
        assert np.array_equal(reader.read(10**7)[0], sent)


@pytest.mark.parametrize(
    ("step_s", "pace", "backlog_s", "seconds", "is_live"),
    [
        (0.05, 1, 0, 3, True),
        (0.05, 1, 2, 3, True),  # a radio that was started first
        (0.44, 1, 0.88, 3, True),  # a KrakenSDR's frames
        (0.05, 3, 0, 3, False),  # a file that is being unpacked
        (0.05, 0.3, 0, 3, False),
        (0.05, 1000, 0, 3, False),
        (0.05, 1, 0, 1, False),  # it has ended
    ],
)
def test_a_radio_is_known_by_its_pace(monkeypatch, step_s, pace, backlog_s, seconds, is_live):
    clock = SimpleNamespace(now_s=0.0, monotonic=lambda: clock.now_s)
    monkeypatch.setattr(streams, "time", clock)

    def chunks():
        clock.now_s += 5
        yield Chunk()
        yield Chunk(bytes(round(backlog_s * RATE) + 1))
        for _ in range(round(seconds / step_s)):
            clock.now_s += step_s
            yield Chunk(bytes(round(pace * step_s * RATE)))
        while seconds > 1:
            yield Chunk()

    with closing(StreamBytes(chunks(), RATE, ahead_s=8)) as stream:
        while (answer := stream.is_live()) is None:
            pass
    assert answer is is_live
