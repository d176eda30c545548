"""Recordings that ION metadata describes."""

import logging
from datetime import UTC, datetime

import numpy as np
import pytest

from sample_files import ion_metadata, ion_stream, read, tags
from widelane import InputError
from widelane.recording import open_recording

L1_HZ, L5_HZ = 1575.42e6, 1176.45e6


@pytest.fixture
def saved(tmp_path):
    def save(metadata, data):
        (tmp_path / "a.bin").write_bytes(bytes.fromhex(data) if isinstance(data, str) else data)
        (tmp_path / "a.sdrx").write_text(metadata)
        return tmp_path / "a.sdrx"

    return save


def values(path, scale=8, **settings):
    """Of each element. A scale of 8 gives back the integers of four bits."""
    samples = read(path, sample_type="fc32", **{"carrier_hz": L1_HZ, "step": 3} | settings)
    return (scale * samples).tolist()


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [  # of the codes 0 to 3, from the standard's appendix
        ("OB", [-2, -1, 0, 1]), ("OBA", [-3, -1, 1, 3]), ("SM", [0, 1, 0, -1]),
        ("SMA", [1, 3, -1, -3]), ("MS", [0, 0, 1, -1]), ("MSA", [1, -1, 3, -3]),
        ("TC", [0, 1, -2, -1]), ("TCA", [1, 3, -3, -1]), ("OG", [-2, -1, 1, 0]),
        ("OGA", [-3, -1, 3, 1]),
    ],
)  # fmt: skip
def test_encodings(saved, encoding, levels):
    path = saved(ion_metadata(ion_stream(quantization=2, packedbits=4, encoding=encoding)), "1b")
    scale = 4 if encoding.endswith("A") else 2
    assert values(path, scale) == [[complex(*levels[:2]), complex(*levels[2:])]]


@pytest.mark.parametrize(
    ("name", "sample"),
    [
        ("IQ", 1 + 2j), ("IQn", 1 - 2j), ("InQ", -1 + 2j), ("InQn", -1 - 2j),
        ("QI", 2 + 1j), ("QIn", -2 + 1j), ("QnI", 2 - 1j), ("QnIn", -2 - 1j),
    ],
)  # fmt: skip
def test_sample_formats(saved, name, sample):
    assert values(saved(ion_metadata(ion_stream(format=name)), "12")) == [[sample]]


A, B, C, D = 0 + 1j, 2 + 3j, 4 + 5j, 6 + 7j
FOUR = {"ratefactor": 4, "packedbits": 32}
OTHER = ion_stream("L5", 1176.45)


@pytest.mark.parametrize(
    ("lump", "chunk", "samples"),
    [
        (ion_stream(), {"sizeword": 4}, [D, C, B, A]),
        (ion_stream(), {"sizeword": 4, "endian": "Big"}, [A, B, C, D]),
        (ion_stream(), {"sizeword": 2, "countwords": 2}, [B, A, D, C]),
        (ion_stream(), {"sizeword": 2, "countwords": 2, "wordshift": "Right"}, [D, C, B, A]),
        (tags(shift="Right") + ion_stream(), {"sizeword": 4, "endian": "L"}, [A, B, C, D]),
        (ion_stream(**FOUR, shift="Right"), {"sizeword": 4}, [A, B, C, D]),
        (ion_stream(packedbits=16, alignment="Right"), {"countwords": 2}, [B, D]),
        (ion_stream(packedbits=16, alignment="Left"), {"countwords": 2}, [A, C]),
        (ion_stream(ratefactor=3, packedbits=24), {"countwords": 4, "padding": "Head"}, [B, C, D]),
        (ion_stream(ratefactor=3, packedbits=24), {"countwords": 4, "padding": "Tail"}, [A, B, C]),
        (OTHER + ion_stream(), {"countwords": 2}, [B, D]),
        (ion_stream() + "</lump><lump>" + OTHER, {"countwords": 4}, [A, C]),
    ],
)
def test_where_the_bits_lie(saved, lump, chunk, samples):
    assert values(saved(ion_metadata(lump, **chunk), "01234567")) == [samples]


@pytest.mark.parametrize(
    ("stream", "chunk", "data", "scale"),
    [
        ({"quantization": 12, "packedbits": 24}, {"countwords": 3}, "123ffe", 2**11),
        (
            {"quantization": 16, "packedbits": 32},
            {"sizeword": 2, "countwords": 2},
            "2301feff",
            2**15,
        ),
        ({"quantization": 16, "packedbits": 32}, {"sizeword": 4}, "feff2301", 2**15),
        (
            {"quantization": 32, "packedbits": 64, "encoding": "FP", "format": "QI"},
            {"sizeword": 4, "countwords": 2},
            np.array([-2, 291], "<f4").tobytes(),
            1,
        ),
    ],
)
def test_wide_values(saved, stream, chunk, data, scale):
    assert values(saved(ion_metadata(ion_stream(**stream), **chunk), data), scale) == [[291 - 2j]]


@pytest.mark.parametrize("step", [1, 5, 1000])
def test_headers_footers_and_an_offset(saved, step):
    metadata = ion_metadata(ion_stream(), cycles=2, sizeheader=3, sizefooter=1, offset=2)
    path = saved(metadata, "eeee" + 5 * "ffffff0123dd" + "ffffff45")
    assert values(path, step=step) == [5 * [A, B] + [C]]
    assert values(path, step=step, skip_bytes=3) == [(5 * [A, B] + [C])[3:]]


def test_antennas_on_one_band_are_elements(saved, caplog):
    caplog.set_level(logging.INFO)
    path = saved(ion_metadata(ion_stream("A") + OTHER + ion_stream("B"), countwords=3), "012345")
    assert values(path) == [[A], [C]] and "streams A, B," in caplog.text
    assert values(path, carrier_hz=L5_HZ) == [[B]] and "stream L5," in caplog.text
    assert "more than once" not in caplog.text
    recording = open_recording(path, carrier_hz=L1_HZ)
    assert recording.files == [path, path.with_suffix(".bin")]
    assert recording.start == datetime(2024, 5, 1, 10, 0, 0, 500_000, UTC)


@pytest.mark.parametrize(
    ("band", "if_hz"),
    [
        ({"centre_mhz": 1575, "translated_mhz": -1}, -580e3),
        ({"centre_mhz": 1575, "translated_mhz": -1, "inverted": "true"}, 1420e3),
        ({"centre_mhz": 1575, "translated_mhz": 0.42}, 420e3),  # the tuner's frequency
        ({"translated_mhz": 5}, 1e6),
        ({"translated_mhz": 3, "format": "IF", "packedbits": 4}, 3e6),
    ],
)
def test_the_carriers_offset(saved, band, if_hz):
    path = saved(ion_metadata(ion_stream(**band)), "12")
    assert open_recording(path, carrier_hz=L1_HZ).if_hz == if_hz


def test_an_inverted_band_is_turned_back(saved):
    assert values(saved(ion_metadata(ion_stream(inverted="true")), "12")) == [[1 - 2j]]


GOOD = ion_metadata(ion_stream())


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        (GOOD.replace("a.bin", "b.bin"), r"b\.bin, which holds the samples of .*does not exist"),
        (ion_metadata(OTHER), "holds 1575.42 MHz: it has 1176.45 MHz"),
        (ion_metadata(ion_stream(encoding="BCD")), "encoding BCD"),
        (ion_metadata(ion_stream(format="IQQ")), "IQQ"),
        (ion_metadata(ion_stream(packedbits=16)), "do not fit"),
        (ion_metadata(ion_stream(packedbits=16), sizeword=2), "alignment"),
        (GOOD.replace('<lane id="a"/>', '<lane id="b"/>'), "lane 'b' is not defined"),
        (GOOD[:200], "XML is damaged"),
        ("<svg/>", "not <metadata>"),
    ],
    ids=range(9),
)
def test_bad_metadata_is_named(saved, metadata, cause):
    with pytest.raises(InputError, match=cause):
        open_recording(saved(metadata, "12"), carrier_hz=L1_HZ)


def test_real_metadata_gives_the_samples_of_the_manifest(data, tmp_path):
    for name in ("150408_125245_UTC.xml", "20170911_1118Z.sdrx"):
        (tmp_path / name).symlink_to(data.parent / "multi" / name)
        samples = (data / name).with_suffix(".dat")
        (tmp_path / samples.name).symlink_to(samples)
    bladerf = np.fromfile(data / "20170911_1118Z.dat", "<i2").reshape(1, -1, 2)
    np.testing.assert_array_equal(read(tmp_path / "20170911_1118Z.sdrx"), bladerf)

    words = np.fromfile(data / "150408_125245_UTC.dat", "<u2").astype(">u2")
    signs = 1 - 2.0 * np.unpackbits(words.view(np.uint8)).reshape(-1, 8, 2)
    jrc, path = signs @ [1, -1j], tmp_path / "150408_125245_UTC.xml"
    for carrier_hz, if_hz, held in ((L1_HZ, -48_750, jrc[:, 0]), (L5_HZ, 121_875, jrc[:, 2:])):
        assert open_recording(path, carrier_hz=carrier_hz).if_hz == if_hz
        samples = read(path, carrier_hz=carrier_hz, if_hz=0, sample_type="fc32")
        np.testing.assert_array_equal(4 * samples[0], held.ravel())


@pytest.mark.parametrize("step", [7, 10**6])
def test_a_stream_too_fast_for_the_receiver_is_decimated(saved, step):
    time_s = np.arange(4001) / 100e6
    stored = np.exp(2j * np.pi * 1e6 * time_s) + np.exp(2j * np.pi * 45e6 * time_s)
    stream = ion_stream(quantization=32, packedbits=64, encoding="FP")
    metadata = ion_metadata(stream, sizeword=4, countwords=2).replace(">4</freq", ">100</freq")
    path = saved(metadata, stored.astype("<c8").tobytes())
    recording, (samples,) = open_recording(path), read(path, step=step)
    assert (recording.rate_hz, recording.samples, len(samples)) == (50e6, 2001, 2001)
    wanted = np.exp(2j * np.pi * 1e6 * time_s[::2])
    np.testing.assert_allclose(samples[30:-30], wanted[30:-30], atol=1e-3)
