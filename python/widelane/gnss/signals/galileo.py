"""The Galileo signals: E1 and E5a, from the OS SIS ICD, issue 1.3.

The codes are © European Union 2016, and are used under the terms in galileo_terms.txt.
"""

from functools import cache, partial
from importlib.resources import files

import numpy as np

from widelane.gnss.signals.identity import System
from widelane.gnss.signals.signal import L1_HZ, L5_HZ, Component, Signal, as_chips, same_for_all

_E1_CHIPS, _E5A_CHIPS = 4092, 10230
_STAGES = 14
_E5A_FEEDBACK = 0o40503, 0o50661  # table 14
# Tables 15 and 16: what the second register starts with, for satellites 1 to 36.
_E5A_I_STARTS = (
    0o30305, 0o14234, 0o27213, 0o20577, 0o23312, 0o33463, 0o15614, 0o12537, 0o01527, 0o30236,
    0o27344, 0o07272, 0o36377, 0o17046, 0o06434, 0o15405, 0o24252, 0o11631, 0o24776, 0o00630,
    0o11560, 0o17272, 0o27445, 0o31702, 0o13012, 0o14401, 0o34727, 0o22627, 0o30623, 0o27256,
    0o01520, 0o14211, 0o31465, 0o22164, 0o33516, 0o02737,
)  # fmt: skip
_E5A_Q_STARTS = (
    0o25652, 0o05142, 0o24723, 0o31751, 0o27366, 0o24660, 0o33655, 0o27450, 0o07626, 0o01705,
    0o12717, 0o32122, 0o16075, 0o16644, 0o37556, 0o02477, 0o02265, 0o06430, 0o25046, 0o12735,
    0o04262, 0o11230, 0o00037, 0o06137, 0o04312, 0o20606, 0o11162, 0o22252, 0o30533, 0o24614,
    0o07767, 0o32705, 0o05052, 0o27553, 0o03711, 0o02041,
)  # fmt: skip
# Table 19: the secondary codes of E5a-Q, of 100 chips each.
_E5A_Q_SECONDARY = (
    "83F6F69D8F6E15411FB8C9B1C", "66558BD3CE0C7792E83350525", "59A025A9C1AF0651B779A8381",
    "D3A32640782F7B18E4DF754B7", "B91FCAD7760C218FA59348A93", "BAC77E933A779140F094FBF98",
    "537785DE280927C6B58BA6776", "EFCAB4B65F38531ECA22257E2", "79F8CAE838475EA5584BEFC9B",
    "CA5170FEA3A810EC606B66494", "1FC32410652A2C49BD845E567", "FE0A9A7AFDAC44E42CB95D261",
    "B03062DC2B71995D5AD8B7DBE", "F6C398993F598E2DF4235D3D5", "1BB2FB8B5BF24395C2EF3C5A1",
    "2F920687D238CC7046EF6AFC9", "34163886FC4ED7F2A92EFDBB8", "66A872CE47833FB2DFD5625AD",
    "99D5A70162C920A4BB9DE1CA8", "81D71BD6E069A7ACCBEDC66CA", "A654524074A9E6780DB9D3EC6",
    "C3396A101BEDAF623CFC5BB37", "C3D4AB211DF36F2111F2141CD", "3DFF25EAE761739265AF145C1",
    "994909E0757D70CDE389102B5", "B938535522D119F40C25FDAEC", "C71AB549C0491537026B390B7",
    "0CDB8C9E7B53F55F5B0A0597B", "61C5FA252F1AF81144766494F", "626027778FD3C6BB4BAA7A59D",
    "E745412FF53DEBD03F1C9A633", "3592AC083F3175FA724639098", "52284D941C3DCAF2721DDB1FD",
    "73B3D8F0AD55DF4FE814ED890", "94BF16C83BD7462F6498E0282", "A8C3DE1AC668089B0B45B3579",
)  # fmt: skip


def _from_hex(digits: str) -> np.ndarray:
    return as_chips(np.array([int(bit) for bit in f"{int(digits, 16):0{4 * len(digits)}b}"]))


@cache
def _e1_codes() -> dict[str, str]:
    """E1's codes have no generator. The file has a name and a code in hexadecimal on each line."""
    text = files(__package__).joinpath("galileo_e1_codes.txt").read_text(encoding="utf-8")
    return dict(line.split() for line in text.splitlines() if not line.startswith("#"))


@cache
def _e1_code(component: str, prn: int) -> np.ndarray:
    return _from_hex(_e1_codes()[f"{component}{prn:02d}"])


@cache
def _register(feedback: int, start: int) -> np.ndarray:
    """Section 3.3. The first stage is the lowest bit of `start`, and the last is the output."""
    taps, state, bits = feedback >> 1, start, []
    for _ in range(_E5A_CHIPS):
        bits.append(state >> (_STAGES - 1))
        state = (state << 1 | (state & taps).bit_count() & 1) % (1 << _STAGES)
    return np.array(bits, np.uint8)


@cache
def _e5a_code(starts: tuple[int, ...], prn: int) -> np.ndarray:
    first = _register(_E5A_FEEDBACK[0], (1 << _STAGES) - 1)
    return as_chips(first ^ _register(_E5A_FEEDBACK[1], starts[prn - 1]))


@cache
def _e5a_secondary(prn: int) -> np.ndarray:
    return _from_hex(_E5A_Q_SECONDARY[prn - 1])


E1 = Signal(
    name="e1",
    systems=(System.GALILEO,),
    carrier_hz=L1_HZ,
    chip_rate_hz=1.023e6,
    code_chips=_E1_CHIPS,
    is_boc=True,
    data=Component(code=partial(_e1_code, "B"), phase=-1),
    pilot=Component(
        code=partial(_e1_code, "C"), secondary_code=same_for_all("0011100000001010110110010")
    ),
    message="INAV",
    rinex_code="1C",
    least_samples_per_chip=4 / 1.023,  # 4 Msps, about the width of the two main lobes
    least_spacing_chips=0.2,
)
E5A = Signal(
    name="e5a",
    systems=(System.GALILEO,),
    carrier_hz=L5_HZ,
    chip_rate_hz=10.23e6,
    code_chips=_E5A_CHIPS,
    data=Component(
        code=partial(_e5a_code, _E5A_I_STARTS),
        secondary_code=same_for_all("10000100001011101001"),
        phase=-1j,
        periods_per_symbol=20,
    ),
    pilot=Component(code=partial(_e5a_code, _E5A_Q_STARTS), secondary_code=_e5a_secondary),
    message="FNAV",
    rinex_code="5Q",
    least_samples_per_chip=1.2,
    least_spacing_chips=0.0,
)
