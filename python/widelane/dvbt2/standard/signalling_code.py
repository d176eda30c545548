"""The shortened and punctured codes that protect the L1 signalling (clause 7.3)."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from widelane.dvbt2.standard.cells import USUAL_DEMULTIPLEXING, ldpc_code, through_columns
from widelane.dvbt2.standard.signalling import CRC_BITS, PRE_BITS
from widelane.fec import LdpcCode
from widelane.fec.ldpc.code import GROUP_BITS

PRE_CELLS = 1840
_BCH_PARITY_BITS = 168
_MOST_POST_BITS, _POST_PARITY_BITS = 7032, 9000  # of one word
# The order in which groups are left out: of the information, and of the parity.
_PRE_ORDERS = (
    (7, 3, 6, 5, 2, 4, 1, 8, 0),
    (27, 13, 29, 32, 5, 0, 11, 21, 33, 20, 25, 28, 18, 35, 8, 3, 9, 31,
     22, 24, 7, 14, 17, 4, 2, 26, 16, 34, 19, 10, 12, 23, 1, 6, 30, 15),
)  # fmt: skip
_POST_ORDERS = {  # by the bits of a cell; BPSK has QPSK's
    2: (
        (18, 17, 16, 15, 14, 13, 12, 11, 4, 10, 9, 8, 3, 2, 7, 6, 5, 1, 19, 0),
        (6, 4, 18, 9, 13, 8, 15, 20, 5, 17, 2, 24, 10, 22, 12, 3, 16, 23, 1, 14, 0, 21, 19, 7, 11),
    ),
    4: (
        (18, 17, 16, 15, 14, 13, 12, 11, 4, 10, 9, 8, 7, 3, 2, 1, 6, 5, 19, 0),
        (6, 4, 13, 9, 18, 8, 15, 20, 5, 17, 2, 22, 24, 7, 12, 1, 16, 23, 14, 0, 21, 10, 19, 11, 3),
    ),
    6: (
        (18, 17, 16, 4, 15, 14, 13, 12, 3, 11, 10, 9, 2, 8, 7, 1, 6, 5, 19, 0),
        (6, 15, 13, 10, 3, 17, 21, 8, 5, 19, 2, 23, 16, 24, 7, 18, 1, 12, 20, 0, 4, 14, 9, 11, 22),
    ),
}


@dataclass(frozen=True, eq=False)
class ShortCode:
    """Which bits of a code's word are used. All other information bits are zeros.

    Attributes:
        code: The whole code.
        message: The places of the signalling's bits.
        sent: The place in the word of each bit that is sent, in order.
    """

    code: LdpcCode
    message: np.ndarray
    sent: np.ndarray

    @cached_property
    def message_as_sent(self) -> np.ndarray:
        """Where the signalling's bits are among those that are sent."""
        return np.argsort(self.sent)[: len(self.message)]


def _shortened(code: LdpcCode, message_bits: int, sent_bits: int, orders: tuple) -> ShortCode:
    groups, parity_groups = orders
    information = np.arange(code.information_bits)
    usable, outer_parity = np.split(information, [-_BCH_PARITY_BITS])
    padded_first = [usable[group * GROUP_BITS :][:GROUP_BITS][::-1] for group in groups]
    message = np.sort(np.concatenate(padded_first)[-message_bits:])
    parity = np.arange(code.information_bits, code.bits)
    punctured_first = np.concatenate([parity[group :: code.layers] for group in parity_groups])
    kept = np.sort(punctured_first[message_bits + _BCH_PARITY_BITS - sent_bits :])
    return ShortCode(code, message, np.r_[message, outer_parity, kept])


@cache
def pre_code() -> ShortCode:
    return _shortened(ldpc_code("short", "1/4"), PRE_BITS, PRE_CELLS, _PRE_ORDERS)


def post_words(post_bits: int) -> tuple[int, int]:
    """The words that L1-post takes, and the message bits of each."""
    words = math.ceil((post_bits + CRC_BITS) / _MOST_POST_BITS)
    return words, math.ceil((post_bits + CRC_BITS) / words)


def post_cells(post_bits: int, cell_bits: int, p2_symbols: int) -> int:
    words, message_bits = post_words(post_bits)
    multiple = cell_bits * max(p2_symbols, 2)
    punctured = max(multiple - 1, 6 * (_MOST_POST_BITS - message_bits) // 5)
    bits = message_bits + _BCH_PARITY_BITS + _POST_PARITY_BITS - punctured
    return words * math.ceil(bits / multiple) * multiple // cell_bits


@cache
def post_code(post_bits: int, cells: int, cell_bits: int) -> ShortCode | None:
    """None if the sizes that L1-pre gives do not fit together."""
    words, message_bits = post_words(post_bits)
    sent_bits, rest = divmod(cells * cell_bits, words)
    parity_bits = sent_bits - message_bits - _BCH_PARITY_BITS
    if rest or sent_bits % (2 * cell_bits) or not 0 < parity_bits <= _POST_PARITY_BITS:
        return None
    orders = _POST_ORDERS[max(cell_bits, 2)]
    plain = _shortened(ldpc_code("short", "1/2"), message_bits, sent_bits, orders)
    if cell_bits not in USUAL_DEMULTIPLEXING:
        return plain
    places = through_columns(sent_bits, (0,) * 2 * cell_bits, USUAL_DEMULTIPLEXING[cell_bits])
    return ShortCode(plain.code, plain.message, plain.sent[np.argsort(places)])
