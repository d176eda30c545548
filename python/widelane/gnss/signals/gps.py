"""L1 C/A (IS-GPS-200) and L5 (IS-GPS-705), which QZSS sends too (IS-QZSS-PNT)."""

from functools import cache, partial

import numpy as np

from widelane.gnss.signals.identity import PRNS_OF, System
from widelane.gnss.signals.signal import L1_HZ, L5_HZ, Component, Signal, as_chips, same_for_all

# IS-GPS-200, table 3-Ia: the delay of the G2 sequence for PRN 1 to 37, in chips.
_G2_DELAYS = (
    5, 6, 7, 8, 17, 18, 139, 140, 141, 251, 252, 254, 255, 256, 257, 258, 469, 470, 471,
    472, 473, 474, 509, 512, 513, 514, 515, 516, 859, 860, 861, 862, 863, 950, 947, 948, 950,
)  # fmt: skip
# IS-GPS-705, table 3-Ia: the advance of the XB sequence for the same PRNs.
_I5_ADVANCES = (
    266, 365, 804, 1138, 1509, 1559, 1756, 2084, 2170, 2303, 2527, 2687, 2930, 3471, 3940, 4132,
    4332, 4924, 5343, 5443, 5641, 5816, 5898, 5918, 5955, 6243, 6345, 6477, 6518, 6875, 7168, 7187,
    7329, 7577, 7720, 7777, 8057,
)  # fmt: skip
_Q5_ADVANCES = (
    1701, 323, 5292, 2020, 5429, 7136, 1041, 5947, 4315, 148, 535, 1939, 5206, 5910, 3595, 5135,
    6082, 6990, 3546, 1523, 4548, 4484, 1893, 3961, 7106, 5299, 4660, 276, 4389, 3783, 1591, 1601,
    749, 1387, 1661, 3210, 708,
)  # fmt: skip
# IS-QZSS-PNT, tables 3.2.2-1 and 3.2.5-1: the same three for PRN 193 to 202.
_QZSS_G2_DELAYS = (339, 208, 711, 189, 263, 537, 663, 942, 173, 900)
_QZSS_I5_ADVANCES = (5836, 926, 6086, 950, 5905, 3240, 6675, 3197, 1555, 3589)
_QZSS_Q5_ADVANCES = (4757, 427, 5452, 5182, 6606, 6531, 4268, 3115, 6835, 862)
_L5_CHIPS = 10230


def _entry(of_gps: tuple[int, ...], of_qzss: tuple[int, ...], prn: int) -> int:
    qzss_prns = PRNS_OF[System.QZSS]
    return of_qzss[qzss_prns.index(prn)] if prn in qzss_prns else of_gps[prn - 1]


@cache
def _maximal_sequence(*taps: int) -> np.ndarray:
    """One period of a shift register that starts with ones and feeds back the stages `taps`."""
    stages = taps[-1]
    bits = [1] * stages
    while len(bits) < 2**stages - 1:
        bits.append(sum(bits[-tap] for tap in taps) % 2)
    return np.array(bits)


@cache
def _ca_code(prn: int) -> np.ndarray:
    """IS-GPS-200, 3.3.2.3."""
    g1 = _maximal_sequence(3, 10)
    g2 = np.roll(_maximal_sequence(2, 3, 6, 8, 9, 10), _entry(_G2_DELAYS, _QZSS_G2_DELAYS, prn))
    return as_chips(g1 ^ g2)


@cache
def _l5_code(advances: tuple[int, ...], qzss_advances: tuple[int, ...], prn: int) -> np.ndarray:
    """IS-GPS-705, 3.3.2.2. XA is restarted one chip before the end of its natural period."""
    xa = _maximal_sequence(9, 10, 12, 13)[:-1]
    xb = np.roll(_maximal_sequence(1, 3, 4, 6, 7, 8, 12, 13), -_entry(advances, qzss_advances, prn))
    return as_chips(np.resize(xa, _L5_CHIPS) ^ np.resize(xb, _L5_CHIPS))


L1CA = Signal(
    name="l1ca",
    systems=(System.GPS, System.QZSS),
    carrier_hz=L1_HZ,
    chip_rate_hz=1.023e6,
    code_chips=1023,
    data=Component(code=_ca_code, periods_per_symbol=20),
    message="LNAV",
    rinex_code="1C",
    least_samples_per_chip=2 / 1.023,  # 2 Msps, the lowest rate of many cheap radios
    least_spacing_chips=0.2,
)
L5 = Signal(
    name="l5",
    systems=(System.GPS, System.QZSS),
    carrier_hz=L5_HZ,
    chip_rate_hz=10.23e6,
    code_chips=_L5_CHIPS,
    # The secondary codes are the Neuman-Hofman codes of IS-GPS-705.
    data=Component(
        code=partial(_l5_code, _I5_ADVANCES, _QZSS_I5_ADVANCES),
        secondary_code=same_for_all("0000110101"),
        phase=1j,
        periods_per_symbol=10,
    ),
    pilot=Component(
        code=partial(_l5_code, _Q5_ADVANCES, _QZSS_Q5_ADVANCES),
        secondary_code=same_for_all("00000100110101001110"),
    ),
    message="CNAV",
    rinex_code="5Q",
    least_samples_per_chip=1.2,
    least_spacing_chips=0.0,
)
