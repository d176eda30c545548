"""Many stops and starts leak nothing, and a full GPU is a clear error."""

import ctypes
import gc
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from gnuradio import blocks, gr, widelane

from flowgraphs import feed, run
from support import HERE, complex_noise
from television import RATE_HZ, modulate
from widelane.dvbt import Parameters
from widelane.gnss import Simulator
from widelane.wifi import Transmitter

BAND = {"points": (32, 32), "frequencies": 16, "step_m": 1.5e-3, "first_hz": 75e9, "last_hz": 80e9}


@cache
def samples(name):
    if name == "gps":
        return Simulator(rate_hz=2.5e6, position=HERE, array=2, device="cpu").read(60_000)
    if name == "dvbt":
        return modulate(Parameters("2k", "1/4", "qpsk", "1/2"), 100)[0][None]
    return np.tile(Transmitter().modulate(bytes(100), 6), (1, 10))


def gps(graph, device):
    settings = {"rate_hz": 2.5e6, "elements": 2, "sample_type": "sc16", "max_doppler_hz": 500}
    block = widelane.antijam_gps_receiver(**settings, device=device)
    return block, feed(graph, samples("gps"), block)


def dvbt(graph, device):
    block = widelane.dvbt_receiver(rate_hz=RATE_HZ, bandwidth_hz=8e6, device=device)
    graph.connect(block, blocks.null_sink(block.output_signature().sizeof_stream_item(0)))
    return block, feed(graph, samples("dvbt"), block)


def wifi(graph, device):
    block = widelane.wifi_receiver()
    return block, feed(graph, samples("wifi"), block)


def viterbi(graph, device):
    block = widelane.viterbi_decoder(
        code=widelane.convolutional_code(preset="ccsds-1/2"), device=device
    )
    source = blocks.vector_source_f(complex_noise(0, 50_000).real)
    graph.connect(source, block, blocks.null_sink(1))
    return block, [source]


def fft(graph, device):
    block = widelane.ofdm_fft(2048, device=device)
    source = blocks.vector_source_c(complex_noise(0, 2048 * 20), False, 2048)
    graph.connect(source, block, blocks.null_sink(8 * 2048))
    return block, [source]


def sar(graph, device):
    block = widelane.sar_backprojection(
        samples=1001, x=(1200, 1264, 1), y=(0, 64, 1), device=device
    )
    graph.connect(widelane.sar_simulator(pulses=16), block)
    return block, []


def mmwave(graph, device):
    block = widelane.range_migration_imager(**BAND, distance_m=0.3, device=device)
    assembler = widelane.scan_assembler(points=BAND["points"], frequencies=BAND["frequencies"])
    graph.connect(widelane.near_field_simulator(**BAND), assembler)
    graph.msg_connect(assembler, "scan", block, "scan")
    return block, []


class Heap(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def in_use(device):
    """Megabytes allocated on the host and the GPU, open files, threads and shared mappings."""
    gc.collect()
    (ask := ctypes.CDLL(None).mallinfo2).restype = Heap
    host = sum(ask().counts[i] for i in (4, 7)) + 64 * sys.getallocatedblocks()
    process, gpu = Path("/proc/self"), 0
    if device == "cuda":
        import cupy

        gpu = cupy.get_default_memory_pool().total_bytes()
    counts = [len(list((process / name).iterdir())) for name in ("fd", "task")]
    return np.array(
        [host / 1e6, gpu / 1e6, *counts, (process / "maps").read_text().count(" rw-s ")]
    )


@pytest.fixture
def quick_collections():
    """The collector passes over all that pytest and earlier tests have made."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.mark.slow
@pytest.mark.usefixtures("quick_collections")
@pytest.mark.parametrize("anew", [False, True], ids=["restarted", "rebuilt"])
@pytest.mark.parametrize("build", [gps, dvbt, wifi, viterbi, fft, sar, mmwave])
def test_nothing_leaks(build, anew, device):
    """Every other run is stopped early, and the rest run to their end.

    Two whole runs come before each count, so that the engine has seen the same input both times.
    The host's memory is steady enough for fewer rounds, with its bound cut in proportion.
    """
    most_rounds = 10 if anew else 100
    graph, rounds, warm_up = None, most_rounds, 4
    if device == "cpu":
        rounds = 4 if anew else 20
    elif not anew:
        warm_up = 60  # the GPU's pool grows until each stream has been lent for each purpose
    for count in range(-warm_up, rounds):
        if count == 0:
            before = in_use(device)
        if anew or graph is None:
            # The pool keeps memory for each GPU stream, so the old flowgraph must free its own.
            graph = block = sources = None
            gc.collect()
            block, sources = build(graph := gr.top_block(), device)
        for source in sources:
            source.rewind()
        if count % 2 or count in (-2, rounds - 2):
            run(graph)
        else:
            graph.start()
            time.sleep(0.003)
            graph.stop()
            graph.wait()
        block.raise_error()
    grown = in_use(device) - before
    print(grown)
    assert (grown < [3 * rounds / most_rounds, 4, 1, 3, 4]).all()


@pytest.mark.usefixtures("quick_collections")
@pytest.mark.parametrize("build", [gps, dvbt, wifi, viterbi, fft, sar, mmwave])
def test_an_old_engine_goes_without_the_garbage_collector(build):
    """The collector does not see how much GPU memory a cycle holds, and may wait long."""
    _, sources = build(graph := gr.top_block(), "cpu")
    counts = []
    gc.collect()
    gc.disable()
    try:
        for _ in range(3):
            for source in sources:
                source.rewind()
            run(graph)
            modules = (str(type(each).__module__) for each in gc.get_objects())
            counts.append(sum(module.startswith("widelane.") for module in modules))
    finally:
        gc.enable()
    assert counts[2] <= counts[1]


@pytest.mark.gpu
@pytest.mark.parametrize("build", [gps, dvbt, viterbi, fft, sar, mmwave])
def test_a_full_gpu_is_named(build):
    import cupy

    from widelane.errors import explain

    pool = cupy.get_default_memory_pool()
    gc.collect()
    pool.free_all_blocks()
    pool.set_limit(pool.total_bytes() + 512)
    try:
        with pytest.raises(Exception, match="memory") as caught:
            block, _ = build(graph := gr.top_block(), "cuda")
            run(graph)
            block.raise_error()
    finally:
        pool.set_limit(0)
    assert "GPU is out of memory" in explain(caught.value)
