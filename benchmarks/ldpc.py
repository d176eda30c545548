"""The LDPC decoder, beside xdsopl/LDPC and float belief propagation.

WIDELANE_XDSOPL names that project's `testbench` program.
"""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ldpc_reference import belief_propagation, noisy_words
from measure import Row, median_s, require
from widelane.device import gpu_problem
from widelane.fec import LdpcCode, LdpcDecoder
from widelane.fec.ldpc.levels import as_steps

_NEAR_DB, _ABOVE_DB = 3.1, 5.1  # the first is where the peer has just ceased to make errors
_WORDS = 320


def _bits_per_s(snr_db: float, device: str, repeats: int = 1) -> float:
    code = LdpcCode("dvbt2", "normal", "2/3")
    decoder = LdpcDecoder(code, bch=False, device=device)
    words, ratios = noisy_words(code, snr_db, _WORDS)
    steps = decoder.device.xp.tile(decoder.device.xp.asarray(as_steps(ratios)), (repeats, 1))
    found = np.unpackbits(decoder.decode_steps(steps).data[-_WORDS:], axis=1)
    require(np.array_equal(found, words[:, : code.information_bits]), "LDPC decoding")
    return len(steps) * code.information_bits / median_s(partial(decoder.decode_steps, steps))


def cpu(_: Path) -> Iterator[Row]:
    for snr_db in (_NEAR_DB, _ABOVE_DB):
        ours = _bits_per_s(snr_db, "cpu")
        yield Row(f"LDPC 2/3 at {snr_db} dB, one core", ours / 1e6, "Mbit/s")
        if peer := os.environ.get("WIDELANE_XDSOPL"):
            command = [peer, str(snr_db), "T2", "A3", "QPSK", str(_WORDS)]
            texts = [
                subprocess.run(command, capture_output=True, text=True).stderr for _ in range(3)
            ]
            theirs = 1e3 * max(map(float, re.findall(r"([\d.]+) kilobit", "".join(texts))))
            yield Row("  xdsopl/LDPC, the best of three", theirs / 1e6, "Mbit/s")
            yield Row("  ours over that", ours / theirs, "x", at_least=2)


def gpu(_: Path) -> Iterator[Row]:
    if not gpu_problem():
        for snr_db, least in (_NEAR_DB, None), (_ABOVE_DB, 5):
            rate = _bits_per_s(snr_db, "cuda", repeats=15) / 1e9
            yield Row(f"LDPC 2/3 at {snr_db} dB, GPU", rate, "Gbit/s", at_least=least)


def _threshold_db(code: LdpcCode, decodes: Callable[[np.ndarray], bool]) -> float:
    """The mean, over a few words, of the least Es/N0 at which each is decoded."""
    thresholds_db = []
    for word in range(4):
        snr_db = 10 * np.log10(4 ** (code.information_bits / code.bits) - 1) + 1.2
        for step_db in 0.8 / 2.0 ** np.arange(7):
            snr_db += -step_db if decodes(noisy_words(code, snr_db, 4)[1][word]) else step_db
        thresholds_db.append(snr_db)
    return float(np.mean(thresholds_db))


def _decodes(decoder: LdpcDecoder, ratios: np.ndarray) -> bool:
    return bool(decoder.decode(ratios, are_ratios=True).is_good[0])


def loss(_: Path) -> Iterator[Row]:
    for frame, rates in ("normal", ("1/4", "1/2", "2/3", "5/6", "9/10")), ("short", ("1/4", "3/4")):
        for rate in rates:
            code = LdpcCode("dvbs2", frame, rate)
            ours = partial(_decodes, LdpcDecoder(code, bch=False, device="cpu"))
            lost_db = _threshold_db(code, ours) - _threshold_db(
                code, partial(belief_propagation, code)
            )
            yield Row(f"LDPC {frame} {rate}, behind belief propagation", lost_db, "dB", at_most=0.2)
