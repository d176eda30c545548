"""What the signalling says of a DVB-T2 signal, in words."""

from dataclasses import dataclass

from widelane.dvbt2.standard.p1 import Preamble
from widelane.dvbt2.standard.signalling import COMMON_PLP, TRANSPORT_STREAM, Plp, Pre


@dataclass(frozen=True, kw_only=True)
class T2Parameters:
    """How a DVB-T2 signal is modulated, and the physical layer pipe (PLP) that is taken.

    Attributes:
        mode: The FFT's size, from `1k` to `32k`.
        guard: The guard interval as a share of the useful symbol.
        extended: Whether it has extended carriers.
        pilot_pattern: From 1 to 8.
        miso: Whether two groups of transmitters send it.
        lite: Whether it is T2-Lite.
        network_id: That of the network.
        plp: The PLP's number. It is None, like the rest, if the signal has not the one wanted.
        constellation: `qpsk`, `16qam`, `64qam` or `256qam`.
        code_rate: The LDPC code's rate.
        fec_frame: `normal` or `short`.
        rotated: Whether the constellation is.
    """

    mode: str
    guard: str
    extended: bool
    pilot_pattern: int
    miso: bool
    lite: bool
    network_id: int
    plp: int | None = None
    constellation: str | None = None
    code_rate: str | None = None
    fec_frame: str | None = None
    rotated: bool | None = None


@dataclass(frozen=True)
class ListedPlp:
    """One of a signal's physical layer pipes.

    Attributes:
        plp: Its number.
        kind: `data` for a transport stream, `common` for tables that several share, or `other`.
        constellation: As in T2Parameters. It is None if the signalling names an unknown one.
        code_rate: Likewise.
    """

    plp: int
    kind: str
    constellation: str | None
    code_rate: str | None


def listed(plp: Plp) -> ListedPlp:
    coding, kind = plp.coding, "common" if plp.type == COMMON_PLP else "data"
    if coding is None:
        return ListedPlp(plp.number, "other", None, None)
    kind = kind if plp.payload == TRANSPORT_STREAM else "other"
    return ListedPlp(plp.number, kind, coding.constellation, coding.rate)


def parameters_of(pre: Pre, plp: Plp | None) -> T2Parameters:
    shape, coding = pre.shape, plp.coding if plp else None
    return T2Parameters(
        mode=f"{shape.fft_size // 1024}k",
        guard=shape.guard,
        extended=shape.is_extended,
        pilot_pattern=shape.pilot_pattern,
        miso=shape.is_miso,
        lite=Preamble(pre.s1, pre.s2).is_lite,
        network_id=pre.network_id,
        plp=plp.number if plp else None,
        constellation=coding.constellation if coding else None,
        code_rate=coding.rate if coding else None,
        fec_frame=coding.frame if coding else None,
        rotated=coding.is_rotated if coding else None,
    )
