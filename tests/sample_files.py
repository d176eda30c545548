"""Sample files as other programs write them."""

import socket
import struct
import threading
import zlib
from contextlib import closing, contextmanager, suppress

import numpy as np

from widelane.recording import Reader, open_recording


def read(*arguments, sample_type=None, step=10**6, **settings):
    with closing(Reader(open_recording(*arguments, **settings), sample_type=sample_type)) as reader:
        pieces = []
        while not reader.ended:
            pieces.append(reader.read(step))
    return np.concatenate(pieces, axis=1)


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def wav(
    data, *, bits=16, coding=1, channels=2, extensible=False, rf64=False, centre_hz=None,
    size=None, before=b"", after=b"",
):  # fmt: skip
    """At 4 Msps. With a centre frequency it has an `auxi` chunk, with a local time of noon."""
    frame = channels * bits // 8
    layout = struct.pack(
        "<HHIIHH", 0xFFFE if extensible else coding, channels, 4 * 10**6, 0, frame, bits
    )
    if extensible:
        layout += struct.pack("<HHIH14x", 22, bits, 3, coding)
    body = chunk(b"fmt ", layout) + before
    if centre_hz is not None:
        body += chunk(b"auxi", struct.pack("<8H16xI128x", 2024, 5, 3, 1, 12, 0, 0, 0, centre_hz))
    size = len(data) if size is None else size
    if rf64:
        body, size = chunk(b"ds64", struct.pack("<3QI", 0, size, 0, 0)) + body, 2**32 - 1
    body += b"data" + struct.pack("<I", size) + data + after
    return (b"RF64" if rf64 else b"RIFF") + struct.pack("<I", len(body) + 4) + b"WAVE" + body


def sdriq(data, bits, time):
    header = struct.pack("<IQQII", 4 * 10**6, 1_575_420_000, time, bits, 0)
    return header + struct.pack("<I", zlib.crc32(header)) + data


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def ion_stream(name="L1", centre_mhz=1575.42, translated_mhz=0, inverted="false", **values):
    band = (
        f'<band id="{name}"><centerfreq format="MHz">{centre_mhz}</centerfreq><translatedfreq '
        f'format="MHz">{translated_mhz}</translatedfreq>{tags(inverted=inverted)}</band>'
    )
    usual = {"ratefactor": 1, "quantization": 4, "packedbits": 8, "format": "IQ", "encoding": "TC"}
    return f'<stream id="{name}">{tags(**usual | values)}{band}</stream>'


def ion_metadata(lump, *, cycles=0, sizeheader=0, sizefooter=0, offset=0, **values):
    """Of a.bin, at a base rate of 4 MHz. `values` are the chunk's."""
    layout = tags(**{"sizeword": 1, "countwords": 1} | values, lump=lump)
    block = tags(cycles=cycles, sizeheader=sizeheader, sizefooter=sizefooter, chunk=layout)
    file = tags(url="C:\\data\\a.bin", timestamp="2024-05-01T10:00:0.5Z", offset=offset)
    return (
        '\t<?xml version="1.0"?><metadata xmlns="http://www.ion.org/standards/sdrwg/schema/'
        f'metadata.xsd"><lane id="a"><system id="s"/>{tags(block=block)}</lane><system id="s">'
        f'<freqbase format="MHz">4</freqbase></system><file>{file}<lane id="a"/></file></metadata>'
    )


DATA, DUMMY, CALIBRATION = 0, 1, 3
KRAKEN_START_S = 1_780_315_210  # 2026-06-01T12:00:10Z


def heimdall_frames(x, plan, *, block, rate_hz=2_400_000, frequency_hz=1_575_420_000):
    """A KrakenSDR's frames of the samples `x`, as its firmware cuts them from buffers of `block`.

    The plan has a letter for each: d for data of four buffers, u for the same before the channels
    are aligned, x for data that are lost, c for calibration, and - for a dummy.
    """
    rng, end, frames = np.random.default_rng(0), 0, []
    for index, letter in enumerate(plan):
        end += block * (4 if letter in "dux" else 1)
        samples, kind = x[:, end - 4 * block : end], DATA
        if letter == "c":  # a quarter of each buffer, of one loud noise on every channel
            samples, kind = np.tile(rng.normal(size=block // 4), (len(x), 1)), CALIBRATION
        elif letter == "-":
            samples, kind = x[:, :0], DUMMY
        unix_ms = 1000 * KRAKEN_START_S + round(1000 * end / rate_hz) + int(rng.integers(20))
        is_aligned = letter not in "u-"
        header = struct.pack(
            "II16sIIIQQQIQIIQIII32IIIII192II",
            *(0x2BF7B95A, kind, b"kraken5", 0, len(x), 0, frequency_hz, rate_hz, rate_hz),
            *(samples.shape[1], unix_ms, (2**32 - 9 + end // block) % 2**32, index, 0, 3, 32, 0),
            *(*[496] * 32, is_aligned, is_aligned, 6, kind == CALIBRATION, *[0] * 192, 7),
        )
        if letter != "x":
            frames.append(header + samples.astype(np.complex64).tobytes())
    return frames


@contextmanager
def iq_server(frames, *, hangs_up=True):
    """The address of a server as Heimdall's: one client, and a frame for each request."""
    ended = threading.Event()

    def serve():
        with suppress(OSError), listener.accept()[0] as client:
            for index, frame in enumerate(frames):
                if client.recv(1024) != (b"IQDownload" if index else b"streaming"):
                    return
                client.sendall(frame)
            client.recv(1024)
            if not hangs_up:
                ended.wait()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            ended.set()
