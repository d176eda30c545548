"""Sample files as other programs write them."""

import struct
import zlib
from contextlib import closing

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
