"""The SAR blocks in flowgraphs."""

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, widelane
from gnuradio.widelane.radar.messages import image_pdu, read_image, reals, waveform_pmt

from flowgraphs import JUNK, Listener, Sender, run, tag
from scenes import GOTCHA_SPAN, RAIL_HZ, clutter, command_json, form, rail, ser_db, side_looking
from support import as_pairs, complex_noise
from widelane import InputError
from widelane.earth.position import Position
from widelane.radar import Fmcw, Grid, Image, PhaseHistory, Track, write_history

HISTORY, SPAN = clutter(side_looking(90), samples=64), (-9, 9, 0.3)
EXACT = form(HISTORY, Grid(SPAN, SPAN), method="gbp").values
PLACES = [
    {"position": reals(p), "reference_m": pmt.from_double(r)}
    for p, r in zip(HISTORY.positions_m, HISTORY.reference_m)
]


def as_dict(values):
    message = pmt.make_dict()
    for key, value in values.items():
        message = pmt.dict_add(message, pmt.intern(key), value)
    return message


def pdu(metadata, pulse):
    return pmt.cons(as_dict(metadata), pmt.init_c32vector(len(pulse), pulse.tolist()))


def vectors(samples=HISTORY.samples, places=PLACES):
    tags = [tag(n, key, value) for n, place in enumerate(places) for key, value in place.items()]
    return blocks.vector_source_c(samples.ravel(), False, samples.shape[1], tags)


def imager(**changes):
    settings = {"samples": 64, "x": SPAN, "y": SPAN, "method": "gbp", "waveform": HISTORY.waveform}
    return widelane.sar_backprojection(**settings | {"device": "cpu"} | changes)


def images(graph, block):
    listener = Listener(graph, block, "image")
    run(graph)
    return [read_image(message) for message in listener.raw]


def chain(*stages):
    graph = gr.top_block()
    graph.connect(*stages)
    return images(graph, stages[-1])


def test_simulator_to_sink_gives_the_commands_image(tmp_path, device):
    command_json("sar", "simulate", tmp_path / "six.npz")
    command_json(
        "sar", "form", tmp_path / "six.npz", "-o", tmp_path / "command.npz", "--device", device
    )
    graph, sink = gr.top_block(), widelane.image_sink(tmp_path / "$graph$.png")
    block = widelane.sar_backprojection(
        samples=2002, x=(1150, 2151, 1), y=(-384, 384, 0.75), device=device
    )
    graph.connect(
        widelane.sar_simulator(), widelane.range_compression(samples=1001, device=device), block
    )
    graph.msg_connect(block, "image", sink, "image")
    run(graph)
    ours, theirs = np.load(tmp_path / "$graph$.npz"), np.load(tmp_path / "command.npz")
    assert ser_db(ours["image"], theirs["image"]) > (100 if device == "cpu" else 60)
    assert all(np.array_equal(ours[axis], theirs[axis]) for axis in "xy")
    assert sink.images == 1 and (tmp_path / "$graph$.png").stat().st_size > 5000


def test_real_files_with_autofocus(gotcha):
    source = widelane.phase_history_source(str(gotcha[0][0].with_name("data_3dsar*.mat")))
    block = widelane.sar_backprojection(
        samples=424, x=GOTCHA_SPAN, y=GOTCHA_SPAN, autofocus=True, update_pulses=200, device="cpu"
    )
    (running, _), (final, fields) = chain(source, block)
    assert running.correction is None and final.correction.path_m.shape == (352, 3)
    assert final.entropy < 9.17 < running.entropy and fields.integer("pulses") == 352


def test_a_file_with_tuning_through_compression_twice(tmp_path):
    tuning = np.linspace([-1e6, 0.99], [1e6, 1.01], 90)
    arrays = HISTORY.samples, HISTORY.positions_m, HISTORY.waveform
    history = PhaseHistory(*arrays, reference_m=HISTORY.reference_m, tuning=tuning)
    write_history(tmp_path / "a.npz", history)
    with pytest.raises(InputError, match="have 64 samples, not 65"):
        widelane.phase_history_source(tmp_path / "a.npz", samples=65)
    graph, block = gr.top_block(), imager(samples=192, waveform=None)
    compression = widelane.range_compression(samples=64, oversampling=3, window="hann")
    source = widelane.phase_history_source(tmp_path / "a.npz")
    graph.connect(source, compression, block)
    listener = Listener(graph, block, "image")
    run(graph)
    run(graph)
    expected = form(history, Grid(SPAN, SPAN), method="gbp", window="hann").values
    assert [ser_db(read_image(m)[0].values, expected) > 100 for m in listener.raw] == [True, True]


def test_running_images_and_frames(device):
    results = chain(vectors(), imager(frame_pulses=50, update_pulses=20, device=device))
    marks = [(f.integer("frame"), f.integer("pulses"), f.value("final")) for _, f in results]
    assert marks == [
        *((0, 20, False), (0, 40, False), (0, 50, True)),
        *((1, 20, False), (1, 40, False), (1, 40, True)),
    ]
    assert ser_db(results[2][0].values + results[5][0].values, EXACT) > 60
    first = clutter(HISTORY.positions_m[:20], samples=64)
    assert ser_db(results[0][0].values, form(first, Grid(SPAN, SPAN), method="gbp").values) > 60


def test_a_frame_longer_than_the_memory(caplog):
    samples, places = np.tile(HISTORY.samples, (10, 1)), PLACES * 10
    ((image, _),) = chain(vectors(samples, places), imager(memory_bytes=2e6))
    assert ser_db(image.values, 10 * EXACT) > 100
    assert not chain(vectors(samples, places), imager(memory_bytes=2e6, autofocus=True))
    assert "need shorter frames or a higher memory cap" in caplog.text


def test_pdus_through_compression_with_junk_between(caplog):
    named = {"waveform": waveform_pmt(HISTORY.waveform)}
    messages = [pdu(place | named, pulse) for place, pulse in zip(PLACES, HISTORY.samples)]
    lost = [pdu(named, HISTORY.samples[0]), pdu(PLACES[0] | named, np.nan * HISTORY.samples[0])]
    graph, block = gr.top_block(), imager(samples=0, waveform=None)
    compression = widelane.range_compression(samples=0)
    Sender(graph, compression, "pulses", messages[:9] + JUNK + lost + messages[9:])
    graph.msg_connect(compression, "pulses", block, "pulses")
    ((image, _),) = images(graph, block)
    assert ser_db(image.values, EXACT) > 100
    assert "lacks the key 'position'" in caplog.text and "not finite" in caplog.text


@pytest.mark.parametrize("count", [90, 87])
def test_positions_as_messages(caplog, count):
    graph, block = gr.top_block(), imager(positions="messages")
    graph.connect(vectors(places=[]), block)
    messages = [as_dict(place) for place in PLACES[:count]]
    messages[5] = pmt.PMT_T  # which costs its own pulse, and shifts no other
    for message in messages:
        block._inlet.to_basic_block()._post(pmt.intern("position"), message)
    ((image, _),) = images(graph, block)
    kept = clutter(HISTORY.positions_m, samples=64)
    kept.samples[5] = kept.samples[count:] = 0
    assert ser_db(image.values, form(kept, Grid(SPAN, SPAN), method="gbp").values) > 100
    assert ("90 pulses but 87 positions" in caplog.text) == (count == 87)


@pytest.mark.parametrize(
    ("places", "changes", "words"),
    [
        (PLACES[:70], {}, "pulse 70 has no position tag"),
        (
            [*PLACES[:3], {"position": reals([1, 2])}],
            {},
            "on pulse 3, the tag 'position' must be 3",
        ),
        (PLACES, {"waveform": None}, "name no waveform"),
        (PLACES, {"x": (900, 910, 1)}, "outside the range swath"),
    ],
)
def test_what_ends_the_imager(places, changes, words):
    block = imager(**changes)
    assert not chain(vectors(places=places), block)
    with pytest.raises(InputError, match=words):
        block.raise_error()


@pytest.mark.parametrize("sample_type", ["fc32", "sc16"])
def test_framer_across_an_overflow(sample_type):
    """A stand-in for a USRP, which loses samples 1230 to 1499 and tags the time again."""
    pairs = as_pairs(1000 * complex_noise(0, 3000))
    stream = (pairs / np.float32(32768)).view(np.complex64)[:, 0]
    kept = np.r_[:1230, 1500:3000]
    tags = [
        tag(index, "rx_time", pmt.make_tuple(pmt.from_uint64(whole_s), pmt.from_double(fraction_s)))
        for index, whole_s, fraction_s in ((0, 50, 0.75), (1230, 52, 0.25))
    ]
    if sample_type == "sc16":
        source = blocks.vector_source_s(pairs[kept].ravel(), False, 2, tags)
    else:
        source = blocks.vector_source_c(stream[kept], False, 1, tags)
    framer = widelane.pulse_framer(
        Track([0, 10], [(0, 0, 5), (0, 100, 5)]),
        rate_hz=1e3,
        interval=100,
        samples=41,
        offset=10,
        time_offset_s=-50,
        waveform=HISTORY.waveform,
        sample_type=sample_type,
    )
    graph, sink = gr.top_block(), blocks.vector_sink_c(41)
    graph.connect(source, framer, sink)
    run(graph)
    starts = np.r_[10:1200:100, 1510:3000:100]
    assert np.array_equal(sink.data(), stream[starts[:, None] + np.arange(41)].ravel())
    found = [(t.offset, pmt.to_python(t.value)[1]) for t in sink.tags() if str(t.key) == "position"]
    assert np.allclose(found, np.c_[:27, 7.5 + (starts + 20) / 100])
    assert framer.framer.dropped == 3 and sum(str(t.key) == "waveform" for t in sink.tags()) == 1


def test_image_sink(tmp_path, caplog):
    axes = {"y": np.arange(3.0), "x": np.arange(4.0)}
    values = complex_noise(0, 3, 3, 4)
    messages = [image_pdu(Image(one, axes), final=n > 0) for n, one in enumerate(values)]
    cut = pmt.cons(pmt.car(messages[0]), pmt.make_c32vector(5, 0))
    graph, sink = gr.top_block(), widelane.image_sink(tmp_path / "a", formats="npz", numbered=True)
    Sender(graph, sink, "image", [*JUNK, cut, *messages])
    run(graph)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a_0000.npz", "a_0001.npz"]
    assert np.array_equal(np.load(tmp_path / "a_0000.npz")["image"], values[1])
    assert "5 values for axes of [3, 4]" in caplog.text
    with pytest.raises(InputError, match="folder is missing"):
        widelane.image_sink(tmp_path / "none" / "a")


def test_a_rails_echo_and_delay_in_the_block(tmp_path):
    history = rail([(0.1, 0.5, 1)], echo=4)
    history.samples *= np.exp(-2j * np.pi * RAIL_HZ * 2e-9)
    write_history(tmp_path / "rail.npz", history)
    np.save(tmp_path / "empty.npy", 4 * np.exp(-2j * np.pi * RAIL_HZ * 2e-9))
    grid = {"x": (-0.3, 0.3, 0.01), "y": (0.2, 0.8, 0.02), "waveform": None}
    for background in "auto", str(tmp_path / "empty.npy"):
        block = imager(samples=128, **grid, delay_s=2e-9, background=background)
        ((image, fields),) = chain(widelane.phase_history_source(tmp_path / "rail.npz"), block)
        assert image.peak_m == pytest.approx({"x": 0.1, "y": 0.5})
        assert ("removed_echo_db" in fields) == (background == "auto")
        assert fields.number("squint_deg") == pytest.approx(0, abs=1)


@pytest.mark.parametrize("name", ["map.tif", "map.nitf", "map.vti"])
@pytest.mark.parametrize("update_pulses", [0, 150])
def test_a_drones_image_keeps_its_place_and_its_motion(tmp_path, name, update_pulses):
    if name.endswith("nitf"):
        pytest.importorskip("sarkit")
    origin, times_s = Position(48.0, 11.0, 0.0), np.arange(400 * 256) / 256e3
    rows = []
    for time_s in np.linspace(0, 0.4, 5):
        place = Position.from_ecef(origin.ecef_m() + [10 * time_s, 0, 10] @ origin.enu_axes())
        rows.append(f"{time_s},{place.lat_deg:.12f},{place.lon_deg:.12f},{place.height_m:.6f}")
    (tmp_path / "track.csv").write_text("\n".join(["time,lat,lon,height", *rows]))
    delays_s = 2 * np.sqrt((30 - 10 * times_s) ** 2 + 51**2 + 10**2) / 299_792_458
    sent_hz = 24e9 + 250e9 * (np.arange(len(times_s)) % 256 / 256e3 - delays_s / 2)
    framer = widelane.pulse_framer(
        tmp_path / "track.csv",
        rate_hz=256e3,
        interval=256,
        samples=256,
        waveform=Fmcw(24e9, 250e9, 256e3),
    )
    imager = widelane.sar_backprojection(
        samples=256,
        x=(29, 31, 0.05),
        y=(50, 52, 0.05),
        beamwidth_deg=180,
        update_pulses=update_pulses,
    )
    graph, sink = gr.top_block(), widelane.image_sink(tmp_path / name)
    graph.connect(blocks.vector_source_c(np.exp(2j * np.pi * delays_s * sent_hz)), framer, imager)
    graph.msg_connect(imager, "image", sink, "image")
    listener = Listener(graph, imager, "image")
    run(graph)
    image, _ = read_image(listener.raw[-1])
    assert image.peak_m == pytest.approx({"x": 30, "y": 51})
    assert image.provenance.origin.lat_deg == pytest.approx(48, abs=1e-9)
    assert sink.error is None and (tmp_path / name).stat().st_size > 40 * 40 * 8
    assert np.ptp(image.collection.times_s) == pytest.approx(0.399)
