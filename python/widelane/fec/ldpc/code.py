"""The codes' matrices, and encoding."""

import re
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from widelane.errors import InputError
from widelane.settings.fec import LDPC_FRAME, LDPC_RATE, LDPC_STANDARD

GROUP_BITS = 360
_BITS = {"normal": 64_800, "short": 16_200}
_DVBT2_RATES = {
    "normal": ("1/2", "3/5", "2/3", "3/4", "4/5", "5/6"),
    "short": ("1/4", "1/3", "2/5", "1/2", "3/5", "2/3", "3/4", "4/5", "5/6"),
}


@cache
def _tables() -> dict[str, str]:
    text = Path(__file__).with_name("dvb_codes.txt").read_text()
    return dict(re.findall(r"\[(.*)\]([^[]*)", text))


class LdpcCode:
    """One of the codes. A word has `bits`, of which the first `information_bits` are as given.

    Its checks form `layers` of 360, and its bits groups of 360. The parity is in groups once it is
    interleaved as DVB-T2 does it.

    Args:
        standard: "dvbt2" or "dvbs2".
        frame: "normal" for 64,800 bits, or "short" for 16,200.
        rate: The code's name in the standard, such as "2/3". A short one's true rate may be lower.
    """

    def __init__(self, standard: str, frame: str, rate: str) -> None:
        self.frame, self.rate = LDPC_FRAME.check(frame), LDPC_RATE.check(rate)
        shared = _tables().get(f"dvbs2 {frame} {rate}")
        is_missing = LDPC_STANDARD.check(standard) == "dvbt2" and rate not in _DVBT2_RATES[frame]
        if shared is None or is_missing:
            raise InputError(f"{standard} has no code of rate {rate} for a {frame} frame")
        text = _tables().get(f"{standard} {frame} {rate}", shared)
        self._addresses = [[int(each) for each in row.split()] for row in text.split(";")]
        self.bits, self.information_bits = _BITS[frame], GROUP_BITS * len(self._addresses)
        self.layers = (self.bits - self.information_bits) // GROUP_BITS

    @cached_property
    def matrix(self) -> tuple[np.ndarray, np.ndarray]:
        """The `edges` and the `starts` of the kernels' struct Matrix, in ldpc.h."""
        by_layer: list[list[tuple[int, int, bool]]] = [[] for _ in range(self.layers)]
        for group, addresses in enumerate(self._addresses):
            for address in addresses:
                first_check, layer = divmod(address, self.layers)
                is_repeat = any(edge[0] == group for edge in by_layer[layer])
                by_layer[layer].append((group, -first_check % GROUP_BITS, is_repeat))
        first_parity, last = len(self._addresses), len(self._addresses) + self.layers - 1
        for layer, edges in enumerate(by_layer):
            earlier = (first_parity + layer - 1, 0) if layer else (last, GROUP_BITS - 1)
            edges += [(*earlier, False), (first_parity + layer, 0, False)]
            edges.sort(key=lambda edge: edge[2])
        starts = np.cumsum([0, *map(len, by_layer)], dtype=np.int32)
        return np.array([edge for edges in by_layer for edge in edges], np.int32), starts

    def encode(self, information: np.ndarray) -> np.ndarray:
        """The code words, as [word, bit].

        Args:
            information: Bits, one to a byte, as [word, `information_bits`].
        """
        groups = np.asarray(information, np.uint8).reshape(-1, len(self._addresses), GROUP_BITS)
        sums = np.zeros((len(groups), self.layers, GROUP_BITS), np.uint8)
        for group, addresses in enumerate(self._addresses):
            for address in addresses:
                first_check, layer = divmod(address, self.layers)
                sums[:, layer] ^= np.roll(groups[:, group], first_check, axis=1)
        parity = np.bitwise_xor.accumulate(sums.swapaxes(1, 2).reshape(len(groups), -1), axis=1)
        return np.hstack([groups.reshape(len(groups), -1), parity])
