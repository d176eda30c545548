import json
import os
import threading
from datetime import UTC, datetime
from fractions import Fraction

import numpy as np
import pytest
import sigmf

from sample_files import read
from support import as_complex, as_pairs, complex_noise, rms
from widelane import InputError
from widelane.recording import open_recording, write_sigmf

PAIRS = as_pairs(3000 * complex_noise(0, 3, 1001))
RAW = {"sample_format": "ci16_le", "rate_hz": 1e6}


@pytest.fixture
def meta(tmp_path):
    write_sigmf(tmp_path / "a b.1", [PAIRS[:, :500], PAIRS[:, 500:]], rate_hz=1e6, frequency_hz=1e9)
    return tmp_path / "a b.1.sigmf-meta"


def edit(meta, change):
    metadata = json.loads(meta.read_text())
    change(metadata)
    meta.write_text(json.dumps(metadata))


def test_the_sigmf_library_reads_what_we_write(meta):
    theirs = sigmf.sigmffile.fromfile(meta)
    theirs.validate()
    np.testing.assert_allclose(theirs.read_samples().T, as_complex(PAIRS) / 32768)


def test_every_way_to_name_a_sigmf_recording(meta, tmp_path):
    sigmf.sigmffile.fromfile(meta).archive(str(tmp_path / "packed.sigmf"))
    for row in range(3):
        write_sigmf(tmp_path / f"e{row}", [PAIRS[row : row + 1]], rate_hz=1e6, frequency_hz=1e9)
    metas = [f"e{row}.sigmf-meta" for row in range(3)]
    sigmf.sigmffile.SigMFCollection(metas, base_path=tmp_path).tofile(tmp_path / "all")
    for name in (
        "a b.1.sigmf-meta",
        "a b.1.sigmf-data",
        "a b.1",
        "packed.sigmf",
        "all.sigmf-collection",
    ):
        np.testing.assert_array_equal(read(tmp_path / name), PAIRS)
    np.testing.assert_array_equal(read([tmp_path / name for name in metas]), PAIRS)


def test_metadata_saved_by_a_windows_editor(meta):
    meta.write_bytes(meta.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    np.testing.assert_array_equal(read(meta), PAIRS)


def test_options_override_metadata(meta):
    recording = open_recording(meta, rate_hz=2e6, channels=1, carrier_hz=1.0001e9)
    assert (recording.rate_hz, recording.samples, recording.if_hz) == (2e6, 3003, 1e5)
    assert open_recording(meta, carrier_hz=1.0001e9, if_hz=0).if_hz == 0


@pytest.mark.parametrize(
    ("name", "dtype", "scale", "zero"),
    [
        ("cf32_le", "<f4", 1, 0),
        ("FC32", "<f4", 1, 0),
        ("gr_complex", "<f4", 1, 0),
        ("cf64_be", ">f8", 1, 0),
        ("sc16", "<i2", 2**15, 0),
        ("ci16_be", ">i2", 2**15, 0),
        ("ci32_le", "<i4", 2**31, 0),
        ("cs8", "i1", 128, 0),
        ("cu8", "u1", 128, 127.5),
        ("cu16_le", "<u2", 2**15, 32767.5),
    ],
)
@pytest.mark.parametrize("sample_type", ["fc32", "sc16"])
def test_formats(tmp_path, name, dtype, scale, zero, sample_type):
    values = np.random.default_rng(0).uniform(-0.99, 0.99, (501, 2, 2))
    stored = (values * scale + zero).astype(dtype)
    (tmp_path / "raw").write_bytes(b"head" + stored.tobytes())
    settings = {"sample_format": name, "rate_hz": 1, "channels": 2, "skip_bytes": 4}
    result = read(tmp_path / "raw", sample_type=sample_type, conjugate=True, **settings)
    expected = ((stored - np.float64(zero)) / scale) @ [1, -1j]
    result = as_complex(result) / 32768 if sample_type == "sc16" else result
    np.testing.assert_allclose(result, expected.T, atol=3e-5)


@pytest.mark.parametrize("step", [7, 1000, 10**6])
@pytest.mark.parametrize("if_hz", [0.25e6, -0.2e6, 1.25e6])
def test_real_if_loses_its_image_and_no_sample(tmp_path, step, if_hz):
    time_s = np.arange(3001) / 1e6
    np.cos(2 * np.pi * (if_hz + 1e4) * time_s).astype("<f4").tofile(tmp_path / "raw")
    (result,) = read(tmp_path / "raw", sample_format="rf32_le", rate_hz=1e6, if_hz=if_hz, step=step)
    assert len(result) == 3001
    assert rms((result - 0.5 * np.exp(2j * np.pi * 1e4 * time_s))[40:-40]) < 1e-4


def test_complex_if(tmp_path):
    np.exp(-2j * np.pi * 0.123 * np.arange(10**6)).astype(np.complex64).tofile(tmp_path / "raw")
    result = read(tmp_path / "raw", sample_format="fc32", rate_hz=1e6, if_hz=123e3, conjugate=True)
    np.testing.assert_allclose(result, 1, atol=1e-5)


def test_a_pipe_that_splits_samples(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    def write():
        with (tmp_path / "pipe").open("wb", buffering=0) as pipe:
            payload = b"xyz" + PAIRS.swapaxes(0, 1).tobytes()
            for first in range(0, len(payload), 1001):
                pipe.write(payload[first : first + 1001])

    threading.Thread(target=write).start()
    np.testing.assert_array_equal(read(tmp_path / "pipe", channels=3, skip_bytes=3, **RAW), PAIRS)


def test_truncated_and_unequal_files_warn_and_give_whole_samples(tmp_path, caplog):
    (tmp_path / "a").write_bytes(PAIRS[0].tobytes())
    (tmp_path / "b").write_bytes(PAIRS[1].tobytes()[:-5])
    np.testing.assert_array_equal(read([tmp_path / "a", tmp_path / "b"], **RAW), PAIRS[:2, :999])
    assert "truncated" in caplog.text and "differ in length (999 to 1001" in caplog.text


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rate_hz": 1e6}, "--format"),
        ({"sample_format": "sc16"}, "--rate"),
        ({**RAW, "sample_format": "int12"}, "unknown sample format"),
        ({**RAW, "sample_format": "ri8"}, "--if"),
        ({**RAW, "if_hz": 6e5}, "outside"),
        ({**RAW, "rate_hz": float("nan")}, "sample rate"),
        ({**RAW, "channels": 0}, "channels"),
        ({**RAW, "skip_bytes": 10**6}, "no samples after"),
    ],
)
def test_bad_settings_are_named(tmp_path, settings, cause):
    PAIRS.tofile(tmp_path / "raw")
    with pytest.raises(InputError, match=cause):
        open_recording(tmp_path / "raw", **settings)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda meta: meta.write_text("{"), "not valid SigMF"),
        (lambda meta: meta.write_text("[]"), "not valid SigMF"),
        (lambda meta: meta.with_suffix(".sigmf-data").unlink(), "does not exist"),
        (lambda meta: meta.with_suffix(".sigmf-data").write_bytes(b""), "no samples"),
        (
            lambda meta: edit(meta, lambda m: m["captures"].append({"core:frequency": 1})),
            "frequency",
        ),
        (
            lambda meta: edit(meta, lambda m: m["global"].update({"core:num_channels": "x"})),
            "channels",
        ),
    ],
)
def test_damaged_sigmf_is_named(meta, damage, cause):
    damage(meta)
    with pytest.raises(InputError, match=cause):
        open_recording(meta)


def test_metadata_in_capitals_is_not_read_as_samples(meta):
    with pytest.raises(InputError, match="lower case"):
        open_recording(meta.rename(meta.with_suffix(".SIGMF-META")))


def test_a_failed_write_leaves_the_old_recording(meta, tmp_path):
    def failing():
        yield PAIRS[:, :9]
        raise OSError("full")

    with pytest.raises(OSError, match="full"):
        write_sigmf(meta, failing(), rate_hz=1, frequency_hz=1)
    np.testing.assert_array_equal(read(meta), PAIRS)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("ci1", [1, 1, -1, 1, 1, -1, -1, -1]),
        ("cu1_msb", [1, 1, 1, -1, -1, 1, -1, -1]),
        ("ci2", [1, 3, -3, -1]),
        ("cu2", [-3, -1, 1, 3]),
        ("CS2_MSB", [-3, -1, 3, 1]),
    ],
)
@pytest.mark.parametrize("step", [1, 3, 1000])
def test_packed_samples(tmp_path, name, levels, step):
    (tmp_path / "packed").write_bytes(bytes([0b11100100] * 5))
    samples = read(
        tmp_path / "packed", sample_format=name, rate_hz=1e6, sample_type="fc32", step=step
    )
    assert (4 * samples.view(np.float32)).tolist() == [5 * levels]


@pytest.mark.parametrize(
    ("name", "levels"),
    [("ci4", [-1, 5, 15, -15]), ("cu4_msb", [-11, 15, 1, -1]), ("cs4", [-15, 5, 15, -1])],
)
def test_four_bits(tmp_path, name, levels):
    (tmp_path / "packed").write_bytes(bytes([0x2F, 0x87]))
    samples = read(tmp_path / "packed", sample_format=name, rate_hz=1e6, sample_type="fc32")
    assert (16 * samples.view(np.float32)).tolist() == [levels]


def test_a_collection_of_name_and_hash_pairs(tmp_path):
    for row in range(3):
        write_sigmf(tmp_path / f"e.{row}", [PAIRS[row : row + 1]], rate_hz=1e6, frequency_hz=1e9)
    collection = tmp_path / "all.sigmf-collection"
    streams = [[f"e.{row}", 128 * "0"] for row in range(3)]
    collection.write_text(json.dumps({"collection": {"core:streams": streams}}))
    np.testing.assert_array_equal(read(collection), PAIRS)
    recording = open_recording(collection)
    assert sorted(recording.files) == sorted(tmp_path.iterdir()) and recording.frequency_hz == 1e9


def test_samples_in_a_file_that_the_metadata_names(meta):
    data = meta.with_suffix(".sigmf-data").rename(meta.with_name("other.bin"))
    edit(meta, lambda metadata: metadata["global"].update({"core:dataset": data.name}))
    np.testing.assert_array_equal(read(meta), PAIRS)


def capture(sample, index=None, seconds=None):
    fields = {"core:sample_start": sample}
    if index is not None:
        fields["core:global_index"] = index
    if seconds is not None:
        fields["core:datetime"] = f"2024-05-01T10:00:{seconds}Z"
    return fields


@pytest.mark.parametrize(
    ("captures", "gaps"),
    [
        ([capture(0), capture(500, 700)], [(500, 200)]),
        ([capture(0), capture(500)], []),
        ([capture(0), capture(200), capture(500, 700), capture(800)], [(500, 200)]),
        ([capture(0, 9000), capture(500, 9700)], [(500, 200)]),
        ([capture(0, None, "00"), capture(500, 700, "00")], [(500, 200)]),
        ([capture(0, None, "00.000000"), capture(500, None, "00.000700")], [(500, 200)]),
        ([capture(0, None, "00.000000"), capture(500, 10**9, "00.000700")], [(500, 200)]),
        ([capture(0, None, "00.000"), capture(500, None, "00.001")], []),
    ],
)
def test_gaps_with_and_without_a_global_index(meta, caplog, captures, gaps):
    edit(meta, lambda metadata: metadata.update(captures=captures))
    assert list(open_recording(meta).gaps) == gaps and not caplog.text


def test_an_omitted_global_index_counts_from_the_offset(meta):
    edit(meta, lambda metadata: metadata["global"].update({"core:offset": 5000}))
    edit(meta, lambda metadata: metadata.update(captures=[capture(5000), capture(5500, 5700)]))
    assert open_recording(meta).gaps == ((500, 200),)


def test_the_gap_in_a_released_recording(data):
    assert open_recording(data.parent / "released" / "gap").gaps == ((81_920, 25_190),)


def elements(folder, *spans):
    """An element's file for each list of (first, end): the samples of PAIRS that it holds."""
    for row, held in enumerate(spans):
        pieces = [PAIRS[row : row + 1, first:end] for first, end in held]
        if len(held) == 2:
            pieces.insert(1, held[1][0] - held[0][1])
        start = datetime(2024, 5, 1, microsecond=held[0][0], tzinfo=UTC)
        write_sigmf(folder / f"e{row}", pieces, rate_hz=1e6, frequency_hz=1e9, start=start)
    return [folder / f"e{row}" for row in range(len(spans))]


@pytest.mark.parametrize(
    ("spans", "common", "gaps"),
    [
        ([[(0, 900)], [(37, 1001)], [(5, 1001)]], np.r_[37:900], ()),
        ([[(9, 400), (450, 999)], [(0, 400), (450, 999)]], np.r_[9:400, 450:999], ((391, 50),)),
        ([[(0, 100), (200, 999)], [(150, 999)]], np.r_[200:999], ()),
    ],
)
def test_elements_that_start_apart_are_aligned(tmp_path, spans, common, gaps):
    paths = elements(tmp_path, *spans)
    np.testing.assert_array_equal(read(paths), PAIRS[: len(spans), common])
    recording = open_recording(paths)
    assert (recording.clock_s % 1, recording.gaps) == (Fraction(int(common[0]), 10**6), gaps)


def test_packed_elements_are_aligned_within_a_byte(tmp_path):
    paths = elements(tmp_path, [(0, 100)], [(3, 100)])
    alone = [read(path, sample_format="ci1")[0] for path in paths]
    together = read(paths, sample_format="ci1")
    np.testing.assert_array_equal(together, [alone[0][3 : 3 + len(alone[1])], alone[1]])


def test_elements_that_share_no_time_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"e0\.sigmf-data ends before"):
        open_recording(elements(tmp_path, [(0, 100)], [(100, 200)]))
