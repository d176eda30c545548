"""Files that GNU Radio's own File Meta Sink writes."""

from contextlib import suppress

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr

from damage import SEED, damaged_bytes
from sample_files import read
from support import complex_noise
from widelane import InputError
from widelane.recording import open_recording

SAMPLES = complex_noise(0, 1, 250)


def tag(offset, key, value):
    return gr.tag_utils.python_to_tag((offset, pmt.intern(key), value))


def rx_time(offset, fraction_s):
    time = pmt.make_tuple(pmt.from_uint64(1_714_557_600), pmt.from_double(fraction_s))
    return tag(offset, "rx_time", time)


@pytest.fixture(params=[False, True], ids=["attached", "detached"])
def path(tmp_path, request):
    tags = [rx_time(0, 0.25), tag(0, "rx_freq", pmt.from_double(1e9)), rx_time(150, 0.251)]
    source = blocks.vector_source_c(SAMPLES[0], tags=tags)
    sink = blocks.file_meta_sink(
        8, str(tmp_path / "air"), 1e6, 1, blocks.GR_FILE_FLOAT, True, 100, pmt.make_dict(),
        request.param,
    )  # fmt: skip
    graph = gr.top_block()
    graph.connect(source, sink)
    graph.run()
    sink.close()
    return tmp_path / "air"


def test_samples_time_and_gaps(path):
    for name in path.parent.iterdir():
        np.testing.assert_array_equal(read(name, step=33), SAMPLES)
    np.testing.assert_array_equal(read(path, sample_format="fc32", rate_hz=1e6), SAMPLES)
    recording = open_recording(path)
    assert (recording.rate_hz, recording.frequency_hz, recording.gaps) == (1e6, 1e9, ((150, 850),))
    assert recording.clock_s == 1_714_557_600.25
    assert sorted(recording.files) == sorted(path.parent.iterdir())


def test_a_sink_that_was_killed_left_no_last_size(path):
    headers = max(path.parent.iterdir())
    content, size = headers.read_bytes(), b"bytes\x0b" + (800).to_bytes(8, "big")
    at, end = content.rindex(size), content.rindex(b"\x09\x07\x02\x00\x04strt")
    end = end if end > at else len(content)
    headers.write_bytes(content[: at + 6] + bytes(8) + content[at + len(size) : end])
    np.testing.assert_array_equal(read(path), SAMPLES)


def test_damaged_headers(path):
    headers = max(path.parent.iterdir())
    for content in damaged_bytes(headers.read_bytes(), SEED, 150):
        headers.write_bytes(content)
        with suppress(InputError):
            read(path)
