"""The stream language's compiler, with each pass and without it."""

import os
import runpy
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from measure import Row, median_s, require
from widelane.stream import Program, Stage, map, uint8

_PACKETS = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "packets.py"))


def _times_in_field(x: uint8) -> uint8:
    """By 0x53 in GF(256), a bit at a time."""
    product, power = 0, int(x)
    for i in range(8):
        if 0x53 >> i & 1:
            product ^= power
        power <<= 1
        if power & 0x100:
            power ^= 0x11D
    return product


def _rate(stage: Stage, items: np.ndarray, **passes: bool) -> float:
    """Items a nanosecond."""
    program, reference = Program(stage, **passes), Program(stage, interpret=True)
    ours, theirs = (one.process(items[:3000]).output for one in (program, reference))
    require(len(ours) and np.array_equal(ours, theirs), stage.name)
    return len(items) / median_s(partial(program.process, items), 21) / 1e9


def language(folder: Path) -> Iterator[Row]:
    os.environ["XDG_CACHE_HOME"] = str(folder)
    for name in ("cold", "cached"):
        began_s = time.perf_counter()
        Program(_PACKETS["receiver"])
        yield Row(f"Compiling the packet receiver, {name}", time.perf_counter() - began_s, "s")
    data = np.random.default_rng(0).integers(0, 256, 1 << 20, np.uint8)
    packets = Program(_PACKETS["sender"](200)).process(data[:130_000]).output
    for name, stage, items, unit, least in (
        ("Scrambler", _PACKETS["scrambler"](), data & 1, "Gbit/s", 2),
        ("Packet receiver", _PACKETS["receiver"], packets, "Gbit/s", None),
        ("Product in GF(256)", map(_times_in_field), data, "GB/s", None),
    ):
        yield Row(name, _rate(stage, items), unit, at_least=least)
        yield Row("  without the vectorizer", _rate(stage, items, vectorize=False), unit)
        yield Row("  without tables", _rate(stage, items, tables=False), unit)
