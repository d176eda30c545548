"""Channels on one time line, and files that grow."""

import random
import resource
import signal
from fractions import Fraction

import numpy as np
import pytest

from widelane import InputError
from widelane.files import Appender
from widelane.recording import open_recording
from widelane.recording.recorder import Recorder
from widelane.recording.timeline import Timeline

RATE_HZ = 1_000_000
ORIGIN_S = 1_800_000_000 + Fraction(1, 3)


def stretches(channels, rng):
    """Each sample's value is its true index. It is stamped wherever it does not follow on."""
    timeline = Timeline(rate_hz=RATE_HZ, channels=len(channels))
    count, done = min(map(len, channels)), 0
    while done < count:
        end = min(done + rng.randint(1, 300), count)
        rows = [each[done:end].astype(np.complex64) for each in channels]
        marks = [
            [
                (at - done, ORIGIN_S + Fraction(int(each[at]), RATE_HZ))
                for at in range(done, end)
                if at == 0 or each[at] != each[at - 1] + 1
            ]
            for each in channels
        ]
        yield from timeline.split(rows, marks)
        for row in rows:
            row[:] = -1  # as GNU Radio reuses its buffers
        done = end


@pytest.mark.parametrize("seed", range(20))
def test_channels_that_drop_differently_never_slip(seed):
    rng, channels = random.Random(seed), []
    for _ in range(3):
        kept = np.ones(3000, bool)
        for first in rng.sample(range(3000), 4):
            kept[first : first + rng.randint(1, 200)] = False
        channels.append(np.flatnonzero(kept)[:2000])
    given = []
    for stretch in stretches(channels, rng):
        indices = stretch.rows[0].real.astype(int).tolist()
        assert all(row.tolist() == indices for row in stretch.rows)
        assert stretch.missing == (indices[0] - given[-1] - 1 if given else 0)
        if stretch.missing or not given:
            assert stretch.clock_s == ORIGIN_S + Fraction(indices[0], RATE_HZ)
        given += indices
    assert given == sorted(set.intersection(*(set(each.tolist()) for each in channels)))


def test_clocks_that_were_not_set_together_are_refused():
    marks = [[(0, ORIGIN_S)], [(0, Fraction(3))]]
    with pytest.raises(InputError, match="one PPS edge"):
        list(Timeline(rate_hz=RATE_HZ, channels=2).split([np.zeros(9, np.complex64)] * 2, marks))


def test_a_clock_that_is_set_back_is_no_gap(caplog):
    marks = [[(0, ORIGIN_S), (5, ORIGIN_S - 100)]]
    parts = list(Timeline(rate_hz=RATE_HZ, channels=1).split([np.zeros(9, np.complex64)], marks))
    assert [(p.missing, p.clock_s) for p in parts] == [(0, ORIGIN_S), (0, ORIGIN_S - 100)]
    assert "clock was set" in caplog.text


def test_a_recording_keeps_its_gaps_and_its_time(tmp_path):
    kept = np.r_[0:500, 501:900, 2_000_000:2_000_100]
    recorder = Recorder(tmp_path / "air", rate_hz=RATE_HZ, frequency_hz=1e9)
    for stretch in stretches([kept, kept], random.Random(0)):
        recorder.add(stretch)
    recorder.close()
    recording = open_recording(tmp_path / "air.sigmf-meta")
    assert (recording.channels, recording.samples) == (2, len(kept))
    assert list(recording.gaps) == [(500, 1), (899, 1_999_100)]
    assert abs(recording.clock_s - ORIGIN_S) < 1e-12


def test_a_full_disk_leaves_whole_records(tmp_path):
    file, limits = Appender(tmp_path / "records"), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="records"):
            file.write(bytes(188 * 9), 188)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    file.close()
    assert file.path.stat().st_size == 188 * 5
