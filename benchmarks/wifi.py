"""The 802.11 receiver and transmitter, with each of the compiler's passes and without it."""

import os
import statistics
import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blocks, fft, gr, widelane  # type: ignore[attr-defined]

from measure import Row, median_s, require
from widelane.stream import Program, repeat
from widelane.wifi import Receiver, Transmitter
from widelane.wifi.capture import with_fcs
from widelane.wifi.receive import receiver
from widelane.wifi.standard import FFT_SIZE, RATES, USED_CARRIERS
from widelane.wifi.transmit import frame_at, frame_input

_SIFS = 320  # samples between frames
_POWER = USED_CARRIERS / FFT_SIZE**2  # of a Transmitter's samples
_FRAMES = 100
_FADED_FRAMES = 1000
_PASSES = {"without the vectorizer": {"vectorize": False}, "without tables": {"tables": False}}


def frames_on_air(mbps: int, size: int, snr_db: float, count: int = _FRAMES) -> np.ndarray:
    """Frames a SIFS apart, 50 kHz off tune."""
    rng, transmitter = np.random.default_rng(0), Transmitter()
    frames = (transmitter.modulate(with_fcs(rng.bytes(size - 4)), mbps) for _ in range(count))
    samples = np.concatenate([np.pad(frame, (0, _SIFS)) for frame in frames])
    return _off_tune_in_noise(samples, snr_db, rng)


def _off_tune_in_noise(samples: np.ndarray, snr_db: float, rng: np.random.Generator) -> np.ndarray:
    samples *= np.exp(2j * np.pi * 50e3 / 20e6 * np.arange(len(samples)))
    sigma = (_POWER / 2 / 10 ** (snr_db / 10)) ** 0.5
    samples += rng.normal(size=2 * len(samples)).view(complex) * sigma
    return samples


class _Paced(gr.sync_block):
    """Hands over one frame and its gap at a time, and notes when."""

    def __init__(self, burst: np.ndarray) -> None:
        gr.sync_block.__init__(self, "paced", None, [np.complex64])
        self.set_output_multiple(len(burst))
        self._burst, self.sent_s = burst, [0.0]

    def work(self, _: Any, rows: Any) -> int:
        if len(self.sent_s) > _FRAMES:
            return -1
        time.sleep(0.005)
        rows[0][: len(self._burst)] = self._burst
        self.sent_s.append(time.perf_counter())
        return len(self._burst)


def _latency_s(burst: np.ndarray) -> float:
    graph, source, delays = gr.top_block(), _Paced(burst), []
    block = widelane.wifi_receiver(
        on_frame=lambda _: delays.append(time.perf_counter() - source.sent_s[-1])
    )
    graph.connect(source, block)
    graph.run()
    require(len(delays) == _FRAMES, "the receiver block")
    return statistics.median(delays)


def _peer(samples: np.ndarray, folder: Path) -> tuple[float, int]:
    """gr-ieee802-11's receiver with its usual settings: CPU seconds, and frames received."""
    import ieee802_11 as peer

    samples.tofile(folder / "air")
    graph, source = gr.top_block(), blocks.file_source(8, str(folder / "air"))
    late, products, ratio = blocks.delay(8, 16), blocks.multiply_conjugate_cc(), blocks.divide_ff()
    sums, short = blocks.moving_average_cc(48, 1, 4000), peer.sync_short(0.56, 2, False, False)
    long, mac, frames = (
        peer.sync_long(320, False, False),
        peer.decode_mac(False, False),
        blocks.message_debug(),
    )
    graph.connect(source, products, sums, blocks.complex_to_mag(), ratio, (short, 2))
    graph.connect(
        source, blocks.complex_to_mag_squared(), blocks.moving_average_ff(64, 1, 4000), (ratio, 1)
    )
    graph.connect(source, late, (products, 1))
    graph.connect(sums, (short, 1))
    graph.connect(late, short, blocks.delay(8, 320), (long, 1))
    spectra = blocks.stream_to_vector(8, 64), fft.fft_vcc(64, True, [], True)
    graph.connect(
        short, long, *spectra, peer.frame_equalizer(peer.LS, 5.18e9, 20e6, False, False), mac
    )
    graph.msg_connect(mac, "out", frames, "store")
    began_s = time.process_time()
    graph.run()
    return time.process_time() - began_s, frames.num_messages()


def multipath(_: Path) -> Iterator[Row]:
    """A new Rayleigh channel for each frame of 1000 bytes, scaled to unit power."""
    rng, transmitter, engine = np.random.default_rng(0), Transmitter(), Receiver()
    for spread_ns, (mbps, snr_db) in product((50, 150), ((6, 10), (24, 20), (54, 28), (54, 35))):
        delays_ns = np.arange(0, 10 * spread_ns + 1, 50)
        bursts = []
        for _frame in range(_FADED_FRAMES):
            taps = rng.normal(size=2 * len(delays_ns)).view(complex)
            taps *= np.exp(-delays_ns / spread_ns / 2)
            burst = np.pad(transmitter.modulate(with_fcs(rng.bytes(996)), mbps), (0, _SIFS))
            bursts.append(np.convolve(burst, taps / np.linalg.norm(taps)))
        frames = engine.process(_off_tune_in_noise(np.concatenate(bursts), snr_db, rng))
        lost = 100 * (1 - sum(frame.fcs_ok for frame in frames) / _FADED_FRAMES)
        yield Row(f"Loss at {spread_ns} ns RMS, {mbps} Mbit/s, {snr_db} dB", lost, "%")


def phy(folder: Path) -> Iterator[Row]:
    os.environ["XDG_CACHE_HOME"] = str(folder)
    for name, most in (("cold", 15), ("cached", 0.5)):
        began_s = time.perf_counter()
        Program(receiver())
        yield Row(
            f"Compiling the receiver, {name}", time.perf_counter() - began_s, "s", at_most=most
        )
    engine = Receiver()
    for mbps, least in ((6, 60), (54, 48)):
        samples = frames_on_air(mbps, 1500, 30)
        require(sum(frame.fcs_ok for frame in engine.process(samples)) == _FRAMES, "the receiver")
        rate = len(samples) / median_s(partial(engine.process, samples)) / 1e6
        yield Row(f"Receiver, {mbps} Mbit/s", rate, "Msps", at_least=least)
        for name, passes in _PASSES.items():
            work = partial(Program(receiver(), **passes).process, samples)
            yield Row(f"  {name}", len(samples) / median_s(work) / 1e6, "Msps")
        if find_spec("ieee802_11"):
            seconds, received = _peer(np.pad(samples, (500, 4000)), folder)
            require(received > _FRAMES / 2, "our transmitter, or gr-ieee802-11")
            yield Row(
                f"  gr-ieee802-11, which gets {received}%", len(samples) / seconds / 1e6, "Msps"
            )
        burst = samples[: len(samples) // _FRAMES]
        yield Row("  last sample to frame, in a flowgraph", _latency_s(burst) * 1e6, "us")

    psdu, transmitter = bytes(range(250)) * 6, Transmitter()
    seconds = median_s(partial(transmitter.modulate, psdu, 54), 1001)
    yield Row("Transmitter, 54 Mbit/s", 8e-6 * len(psdu) / seconds, "Mbit/s", at_least=250)
    items = frame_input(psdu, seed=1)
    for name, passes in {"its program alone": {}, **_PASSES}.items():
        work = partial(
            Program(repeat(frame_at(RATES[-1])), interruptible=False, **passes).process, items
        )
        yield Row(f"  {name}", 8e-6 * len(psdu) / median_s(work, 1001), "Mbit/s")

    for mbps, start_db, most in ((6, 1.0, 4.5), (54, 18.0, 21)):
        for snr_db in np.arange(start_db, most + 3, 0.25):
            if (
                sum(
                    frame.fcs_ok for frame in engine.process(frames_on_air(mbps, 1000, snr_db, 400))
                )
                >= 360
            ):
                break
        yield Row(f"SNR for 10% frame loss, {mbps} Mbit/s", snr_db, "dB", at_most=most)
