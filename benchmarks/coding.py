"""The Viterbi decoder and the scramblers, beside GNU Radio's own."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import digital, fec, widelane  # type: ignore[attr-defined]

import _widelane
from measure import Row, bus_s, flow, median_s, require
from widelane.device import choose_device, gpu_problem
from widelane.device.transfer import page_locked
from widelane.fec import ConvolutionalCode, ConvolutionalEncoder, Scrambler, ViterbiDecoder
from widelane.fec.stream import StreamDecoder
from widelane.fec.windows import WindowDecoder

CODE = "802.11-1/2"  # gr-fec's [109, 79]
BITS = 21 << 20
GPU_REPEATS = 24


def _signal(code: Any) -> tuple[np.ndarray, np.ndarray]:
    """Random bits, and their int8 soft values at an Es/N0 of 5 dB. They can be repeated."""
    random = np.random.default_rng(0)
    bits = random.integers(0, 2, BITS, np.uint8)
    bits[-8:] = 0
    coded = ConvolutionalEncoder(code).process(bits)
    noisy = coded * np.float32(64) - 32 + 12.7 * random.standard_normal(len(coded), np.float32)
    return bits, noisy.round().clip(-127, 127).astype(np.int8)


def _check(decoded: np.ndarray, sent: np.ndarray, what: str) -> None:
    count = min(len(decoded), len(sent))
    require(count > 1000 and np.mean(decoded[:count] != sent[:count]) < 1e-3, what)


def _engine_mbps(code: Any, values: np.ndarray, sent: np.ndarray, **settings: Any) -> float:
    decoder = ViterbiDecoder(code, **{"device": "cpu", **settings})
    _check(decoder.process(values), sent, f"the decoder with {settings}")
    bits = float(len(values) * decoder.code.rate)
    return bits / median_s(lambda: decoder.process(values)) / 1e6


def _gr_fec(frame_bits: int) -> Any:
    return fec.decoder(fec.cc_decoder.make(frame_bits, 7, 2, [109, 79]), 1, 1)


def viterbi(folder: Path) -> Iterator[Row]:
    """One stream. The peer's figure is its best over three frame sizes, per CPU second."""
    bits, soft = _signal(CODE)
    offset = soft.view(np.uint8) ^ 128
    offset[: 4 << 20].tofile(path := folder / "soft")
    peer = 0.0
    for frame_bits in (512, 2048, 8192):
        run = flow(partial(_gr_fec, frame_bits), path)
        _check(np.frombuffer(run.output, np.uint8), bits, "cc_decoder")
        peer = max(peer, 1e-6 / run.cpu_s)
    yield Row("gr-fec cc_decoder", peer, "Mbit/s")

    best, *others = _widelane.targets()
    for target in (best, *(t for t in others if t == "AVX2")):
        _widelane.choose_target(target)
        ours = _engine_mbps(CODE, offset, bits, input_type="uint8")
        yield Row(f"Engine, {target}, the same input and output", ours, "Mbit/s")
        yield Row("  over cc_decoder", ours / peer, "x", at_least=5 if target == best else None)
    _widelane.choose_target("")
    make = partial(widelane.viterbi_decoder, code=CODE, input_type="uint8", device="cpu")
    run = flow(make, path)
    _check(np.frombuffer(run.output, np.uint8), bits, "the block")
    yield Row("Flowgraph, per CPU second", 1e-6 / run.cpu_s, "Mbit/s")
    yield Row("  over cc_decoder", 1e-6 / run.cpu_s / peer, "x", at_least=4)

    packed = {"input_type": "int8", "output_type": "packed"}
    yield Row("Engine, float in", _engine_mbps(CODE, soft.astype(np.float32), bits), "Mbit/s")
    k9 = ConvolutionalCode(constraint=9, polynomials=[0o561, 0o753])
    speeds = {}
    for name, code in {
        CODE: CODE,
        "dvbt-3/4": "dvbt-3/4",
        "lte-1/3": "lte-1/3",
        "K = 9": k9,
    }.items():
        mbps = speeds[name] = _engine_mbps(code, _signal(code)[1], np.packbits(bits), **packed)
        yield Row(f"Engine, int8 in, packed out, {name}", mbps, "Mbit/s")
    yield Row("  LTE's over the first", speeds["lte-1/3"] / speeds[CODE], "x", at_least=0.5)
    if not gpu_problem():
        yield from _viterbi_on_gpu(np.packbits(bits), soft)


def _viterbi_on_gpu(sent: np.ndarray, soft: np.ndarray) -> Iterator[Row]:
    gpu, sent = choose_device("cuda", gpu_is_faster=True), np.tile(sent, GPU_REPEATS)
    locked = page_locked(GPU_REPEATS * len(soft), np.int8)
    locked.reshape(GPU_REPEATS, -1)[:] = soft
    resident = gpu.xp.asarray(locked)
    stream = StreamDecoder(WindowDecoder(ConvolutionalCode.preset(CODE), gpu, 0, 1))
    _check(stream.process(resident).get()[0], sent, "the GPU")
    gbps = GPU_REPEATS * BITS / median_s(lambda: stream.process(resident)) / 1e9
    yield Row("GPU, on the device", gbps, "Gbit/s", at_least=120)
    mbps = _engine_mbps(CODE, locked, sent, input_type="int8", output_type="packed", device="cuda")
    yield Row("GPU, between page-locked buffers", mbps / 1e3, "Gbit/s", at_least=15)
    seconds = bus_s(locked, page_locked(len(sent), np.uint8))
    yield Row("  the copies alone", GPU_REPEATS * BITS / seconds / 1e9, "Gbit/s")


def scrambler(folder: Path) -> Iterator[Row]:
    """Packed bytes, per CPU second of the whole flowgraph."""
    data = np.random.default_rng(0).integers(0, 256, 4 << 20, np.uint8)
    data.tofile(path := folder / "bytes")
    register = 0x8A, 0x7F, 7
    theirs = flow(partial(digital.additive_scrambler_bb, *register, 0, 8), path)
    make = partial(widelane.scrambler, gnuradio=register, packing="packed-lsb")
    ours = flow(make, path)
    require(ours.output == theirs.output and len(ours.output) == len(data), "the scrambler")
    yield Row("additive_scrambler_bb flowgraph", 8e-9 / theirs.cpu_s, "Gbit/s")
    yield Row("Scrambler flowgraph", 8e-9 / ours.cpu_s, "Gbit/s")
    yield Row("  over additive_scrambler_bb", theirs.cpu_s / ours.cpu_s, "x", at_least=15)
    out = np.empty_like(data)
    for kind in ("additive", "self-synchronising"):
        settings: dict[str, Any] = {"polynomial": (17, 12), "seed": 1, "packing": "packed"}
        settings["self_synchronising"] = kind != "additive"
        engine, inverse = Scrambler(**settings), Scrambler(descramble=True, **settings)
        require(np.array_equal(inverse.process(engine.process(data)), data), kind)
        seconds = median_s(partial(engine.process, data, out))
        yield Row(f"Engine, {kind}, high bit first", 8e-9 * len(data) / seconds, "Gbit/s")
