"""DVB-T2 signals from gr-dtv's transmitter."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml  # type: ignore[import-untyped]
from gnuradio import blocks, digital, dtv, gr  # type: ignore[attr-defined]

from widelane.dvbt2.standard.cells import Coding
from widelane.dvbt2.standard.frame import GUARDS, Frame
from widelane.fec import BchCode

# Where gr-dtv's examples are installed.
EXAMPLES = Path(gr.prefix(), "share", "gnuradio", "examples", "dtv")


@dataclass(frozen=True, kw_only=True)
class Mode:
    """A transmitter's settings. The defaults are those of Britain's 40 Mbit/s multiplexes."""

    fft: str = "32K"
    guard: str = "1/128"
    pattern: int = 7
    is_extended: bool = True
    data_symbols: int = 59
    frame: str = "normal"
    rate: str = "2/3"
    constellation: str = "256qam"
    is_rotated: bool = True
    blocks: int = 202
    interleavings: int = 3
    post_modulation: str = "64QAM"
    is_efficient: bool = False
    reserves_tones: bool = False
    preamble: str = "T2_SISO"
    version: str = "111"

    @property
    def shape(self) -> Frame:
        size, is_miso = 1024 * int(self.fft[:-1]), "MISO" in self.preamble
        return Frame(
            size,
            self.guard,
            is_miso,
            self.is_extended,
            self.pattern,
            self.data_symbols,
            self.reserves_tones,
        )

    @property
    def coding(self) -> Coding:
        return Coding(self.frame, self.rate, self.constellation, self.is_rotated)

    @property
    def packets_per_frame(self) -> float:
        return (
            self.blocks * (BchCode(self.coding.code).message_bytes - 10) / (188 - self.is_efficient)
        )

    def filled(self) -> "Mode":
        """With as many blocks as surely fit."""
        shape = self.shape
        cells = sum(len(kind.data) for kind in shape.kinds[: shape.normal_symbols.stop])
        return replace(self, blocks=(cells - 3400) // self.coding.cells)


def numbered_packets(count: int, seed: int = 0) -> np.ndarray:
    """Random packets [packet, byte], whose bytes 4 to 7 hold their number."""
    packets = np.random.default_rng(seed).integers(0, 256, (count, 188), np.uint8)
    packets[:, :4] = 0x47, 0x01, 0x00, 0x10
    packets[:, 4:8] = np.arange(count, dtype=">u4").view(np.uint8).reshape(-1, 4)
    return packets


def numbers_of(packets: np.ndarray) -> np.ndarray:
    return packets[:, 4:8].copy().view(">u4")[:, 0].astype(int)


def _chain(mode: Mode, group: int) -> list[Any]:
    def named(prefix: str, name: object) -> Any:
        return getattr(dtv, f"{prefix}{name}".upper().replace("/", "_"))

    def switch(prefix: str, is_on: bool) -> Any:
        return named(prefix, "ON" if is_on else "OFF")

    is_t2_guard = GUARDS.index(mode.guard) >= 4 and mode.fft in ("8K", "32K", "16K")
    if mode.fft == "16K" and "LITE" not in mode.preamble:
        is_t2_guard = False
    fft = named("FFTSIZE_", mode.fft + ("_T2GI" if is_t2_guard else ""))
    frame, rate = named("FECFRAME_", mode.frame), named("C", mode.rate)
    points, rotation = named("MOD_", mode.constellation), switch("ROTATION_", mode.is_rotated)
    carriers = named("CARRIERS_", "EXTENDED" if mode.is_extended else "NORMAL")
    guard, pattern = named("GI_", mode.guard), named("PILOT_PP", mode.pattern)
    papr = named("PAPR_", "TR" if mode.reserves_tones else "OFF")
    version, preamble = named("VERSION_", mode.version), named("PREAMBLE_", mode.preamble)
    packing = named("INPUTMODE_", "HIEFF" if mode.is_efficient else "NORMAL")
    code, size = (dtv.STANDARD_DVBT2, frame, rate), mode.shape.fft_size
    symbols = carriers, fft, pattern, guard, mode.data_symbols, papr
    chain = [
        dtv.dvb_bbheader_bb(*code, dtv.RO_0_35, packing, dtv.INBAND_OFF, mode.blocks, 4_000_000),
        dtv.dvb_bbscrambler_bb(*code),
        dtv.dvb_bch_bb(*code),
        dtv.dvb_ldpc_bb(*code, dtv.MOD_OTHER),
        dtv.dvbt2_interleaver_bb(frame, rate, points),
        dtv.dvbt2_modulator_bc(frame, points, rotation),
        dtv.dvbt2_cellinterleaver_cc(frame, points, mode.blocks, mode.interleavings),
        dtv.dvbt2_framemapper_cc(
            *(frame, rate, points, rotation, mode.blocks, mode.interleavings, carriers, fft, guard),
            *(named("L1_MOD_", mode.post_modulation), pattern, 2, mode.data_symbols, papr, version),
            *(preamble, packing, dtv.RESERVED_OFF, switch("L1_SCRAMBLED_", mode.version == "131")),
            dtv.INBAND_OFF,
        ),
        dtv.dvbt2_freqinterleaver_cc(*symbols, version, preamble),
    ]
    if mode.shape.is_miso:
        chain.append(dtv.dvbt2_miso_cc(*symbols))
    rest = named("MISO_TX", group), dtv.EQUALIZATION_OFF, dtv.BANDWIDTH_8_0_MHZ, size
    chain.append(dtv.dvbt2_pilotgenerator_cc(*symbols, version, preamble, *rest))
    if mode.reserves_tones:
        chain.append(dtv.dvbt2_paprtr_cc(*symbols, version, 3.3, 3, size))
    chain.append(digital.ofdm_cyclic_prefixer(size, mode.shape.symbol_samples, 0, ""))
    chain.append(
        dtv.dvbt2_p1insertion_cc(
            carriers, fft, guard, mode.data_symbols, preamble, dtv.SHOWLEVELS_OFF, 3.3
        )
    )
    return chain


def transmit(
    mode: Mode, packets: np.ndarray, frames: int, folder: Path, group: int = 1
) -> np.ndarray:
    """So many frames at the standard's rate, with a power of 1. The packets repeat if need be."""
    packets.tofile(folder / "sent.ts")
    graph, chain = gr.top_block(), _chain(mode, group)
    source = blocks.file_source(1, str(folder / "sent.ts"), True)
    sink = blocks.file_sink(8, str(folder / "sent.cf32"))
    for one, other in zip([source, *chain], chain):
        is_miso = one.name() == "dvbt2_miso_cc"
        graph.connect((one, group - 1 if is_miso else 0), other)
        if is_miso:
            graph.connect((one, 2 - group), blocks.null_sink(8))
    graph.connect(chain[-1], blocks.head(8, frames * mode.shape.samples), sink)
    graph.run()
    sink.close()
    return np.fromfile(folder / "sent.cf32", np.complex64)


def example_mode(path: Path) -> Mode:
    """The settings of one of gr-dtv's example flowgraphs."""
    parts = {
        block["id"]: block["parameters"] for block in yaml.safe_load(path.read_text())["blocks"]
    }
    own = parts["dtv_dvbt2_framemapper_cc"]
    version = own["version"].removeprefix("VERSION_")
    later = "1" if version == "111" else "2"

    def after(prefix: str, key: str) -> str:
        return (own.get(key) or own[key + later]).removeprefix(prefix)

    return Mode(
        fft=after("FFTSIZE_", "fftsize").removesuffix("_T2GI"),
        guard=after("GI_", "guardinterval").replace("_", "/"),
        pattern=int(after("PILOT_PP", "pilotpattern")),
        is_extended="EXTENDED" in own["carriermode"],
        data_symbols=int(own["numdatasyms"]),
        frame=after("FECFRAME_", "framesize").lower(),
        rate=after("C", "rate").replace("_", "/"),
        constellation=after("MOD_", "constellation").lower(),
        is_rotated=own["rotation"].endswith("ON"),
        blocks=int(own["fecblocks"]),
        interleavings=int(own["tiblocks"]),
        post_modulation=after("L1_MOD_", "l1constellation"),
        is_efficient="HIEFF" in parts["dtv_dvb_bbheader_bb"]["mode"],
        reserves_tones=after("PAPR_", "paprmode") in ("TR", "BOTH"),
        preamble=after("PREAMBLE_", "preamble"),
        version=version,
    )
