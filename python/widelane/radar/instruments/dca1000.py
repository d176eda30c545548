"""Captures of TI's DCA1000, as application note SWRA581 lays them out."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from widelane.errors import InputError, check_count
from widelane.radar.common.files import reading
from widelane.radar.instruments.sweeps import Sweeps

_log = logging.getLogger("widelane")

_ADC_BITS = {0: 12, 1: 14, 2: 16}  # by their code
_LANES = 4  # of the xWR12xx and xWR14xx, which are all in the file even if some are unused
_MOST_COUNT = 1 << 16


@dataclass(frozen=True, kw_only=True)
class _Setup:
    """What matters of mmWave Studio's configuration, in its own units."""

    start_ghz: float
    slope_mhz_per_us: float
    adc_start_us: float
    idle_us: float
    ramp_end_us: float
    rate_ksps: float
    samples: int
    receivers: int
    chirps_per_loop: int
    loops: int
    frames: int
    frame_ms: float
    bits: int
    is_complex: bool
    has_q_first: bool
    is_interleaved: bool

    def __post_init__(self) -> None:
        for name in ("samples", "chirps_per_loop", "loops"):
            check_count(f"its {name.replace('_', ' ')}", getattr(self, name), 1, _MOST_COUNT)
        check_count("its receivers", self.receivers, 1, _LANES)
        if not self.rate_ksps > 0:
            raise InputError("its sample rate must be positive")

    @property
    def frame_words(self) -> int:
        rows = _LANES if self.is_interleaved else self.receivers
        return self.loops * self.chirps_per_loop * rows * self.samples * (1 + self.is_complex)


def _ones(mask: object) -> int:
    return int(str(mask), 0).bit_count()


def _from_json(path: Path) -> _Setup:
    device, *others = json.loads(path.read_text(encoding="utf-8-sig"))["mmWaveDevices"]
    radio, capture = device["rfConfig"], device["rawDataCaptureConfig"]
    if others or "rlFrameCfg_t" not in radio:
        raise InputError("only one device with plain frames is read, not a cascade or subframes")
    frame, adc = radio["rlFrameCfg_t"], radio["rlAdcOutCfg_t"]["fmt"]
    first, last = frame["chirpStartIdx"], frame["chirpEndIdx"]
    chirps = [each["rlChirpCfg_t"] for each in radio["rlChirps"]]
    chirps = [c for c in chirps if c["chirpStartIdx"] <= last and c["chirpEndIdx"] >= first]
    variations = [value for chirp in chirps for key, value in chirp.items() if "Var_" in key]
    if len({chirp["profileId"] for chirp in chirps}) != 1 or any(variations):
        raise InputError("all chirps of a frame must have one profile, without variations")
    profiles = {each["rlProfileCfg_t"]["profileId"]: each for each in radio["rlProfiles"]}
    profile = profiles[chirps[0]["profileId"]]["rlProfileCfg_t"]
    return _Setup(
        start_ghz=float(profile["startFreqConst_GHz"]),
        slope_mhz_per_us=float(profile["freqSlopeConst_MHz_usec"]),
        adc_start_us=float(profile["adcStartTimeConst_usec"]),
        idle_us=float(profile["idleTimeConst_usec"]),
        ramp_end_us=float(profile["rampEndTime_usec"]),
        rate_ksps=float(profile["digOutSampleRate"]),
        samples=int(profile["numAdcSamples"]),
        receivers=_ones(radio["rlChanCfg_t"]["rxChannelEn"]),
        chirps_per_loop=last - first + 1,
        loops=int(frame["numLoops"]),
        frames=int(frame["numFrames"]),
        frame_ms=float(frame["framePeriodicity_msec"]),
        bits=_ADC_BITS[adc["b2AdcBits"]],
        is_complex=adc["b2AdcOutFmt"] in (1, 2),
        has_q_first=capture["rlDevDataFmtCfg_t"]["iqSwapSel"] == 1,
        is_interleaved=capture["rlDevDataFmtCfg_t"]["chInterleave"] == 0,
    )


def _from_xml(path: Path) -> _Setup:
    root = ElementTree.parse(path).getroot()

    def section(name: str) -> dict[str, str]:
        found = root.iterfind(f"apiname_{name}_cfg/param")
        return {each.attrib["name"]: each.attrib["value"].replace(",", ".") for each in found}

    profile, frame, adc = section("profile"), section("frame"), section("adc")
    lanes = sum(int(section("lvdslane")[f"lane{lane + 1}En"]) for lane in range(_LANES))
    return _Setup(
        start_ghz=float(profile["startFreqConst"]),
        slope_mhz_per_us=float(profile["freqSlopeConst"]),
        adc_start_us=float(profile["adcStartTimeConst"]),
        idle_us=float(profile["idleTimeConst"]),
        ramp_end_us=float(profile["rampEndTime"]),
        rate_ksps=float(profile["digOutSampleRate"]),
        samples=int(profile["numAdcSamples"]),
        receivers=sum(int(section("channel")[f"rx{each}En"]) for each in range(_LANES)),
        chirps_per_loop=int(frame["fchirpEndIdx"]) - int(frame["fchirpStartIdx"]) + 1,
        loops=int(frame["loopCount"]),
        frames=int(frame["frameCount"]),
        frame_ms=float(frame["periodicity"]),
        bits=_ADC_BITS[int(adc["bitsVal"])],
        is_complex=int(adc["formatVal"]) in (1, 2),
        has_q_first=int(adc.get("IQSwap", 0)) == 1,
        is_interleaved=lanes > 2,
    )


def _read_setup(capture: Path, config: Path | None) -> _Setup:
    if config is None:
        beside = [*capture.parent.glob("*.mmwave.json")] or [*capture.parent.glob("*.xml")]
        if len(beside) != 1:
            raise InputError(
                f"{capture} needs mmWave Studio's configuration, and {len(beside)} .mmwave.json or "
                ".xml files lie beside it: name one"
            )
        (config,) = beside
    with reading(config):
        try:
            return _from_xml(config) if config.suffix.lower() == ".xml" else _from_json(config)
        except (KeyError, TypeError, AttributeError, ElementTree.ParseError) as error:
            raise InputError(f"it is no configuration of mmWave Studio: {error!r}") from error


def _decoded(words: np.ndarray, setup: _Setup) -> np.ndarray:
    """One frame as [loop, channel, sample]."""
    spare_bits = 16 - setup.bits
    values = (words << spare_bits >> spare_bits).astype(np.float32)  # which extends the sign
    if setup.is_complex:
        # Four lanes send four I and then four Q. Two lanes send two of each.
        first, second = values.reshape(-1, 2, _LANES if setup.is_interleaved else 2).swapaxes(0, 1)
        values = second + 1j * first if setup.has_q_first else first + 1j * second
    if setup.is_interleaved:
        values = values.reshape(-1, setup.samples, _LANES).swapaxes(1, 2)[:, : setup.receivers]
    return values.reshape(setup.loops, -1, setup.samples)


def read_dca1000(paths: Sequence[Path], config: Path | None, *, is_moving: bool) -> Sweeps:
    """Each loop is a sweep if the radar moves, and else the mean of each frame's loops is.

    Each chirp of a loop has a channel for each receiver.
    """
    setup, parts = _read_setup(paths[0], config), []
    for path in paths:
        with reading(path):
            parts.append(np.fromfile(path, "<i2"))
    words = parts[0] if len(parts) == 1 else np.concatenate(parts)
    frames, spare_words = divmod(len(words), setup.frame_words)
    if not frames or (spare_words and 0 < setup.frames <= frames):
        raise InputError(
            f"{paths[0]} has {2 * len(words)} bytes, and the configuration's frames have "
            f"{2 * setup.frame_words} each: it is another capture's, or packet headers are left in"
        )
    if spare_words:
        _log.warning("%s is cut short, after %d whole frames", paths[-1], frames)
    kept_loops = setup.loops if is_moving else 1
    shape = frames, kept_loops, setup.chirps_per_loop * setup.receivers, setup.samples
    samples = np.empty(shape, np.complex64 if setup.is_complex else np.float32)
    with reading(paths[0]):
        for frame, own in zip(samples, words[: len(words) - spare_words].reshape(frames, -1)):
            loops = _decoded(own, setup)
            frame[:] = loops if is_moving else loops.mean(axis=0)
    in_ramp_us = setup.adc_start_us + np.arange(setup.samples) * 1e3 / setup.rate_ksps
    loop_us = setup.chirps_per_loop * (setup.idle_us + setup.ramp_end_us)
    starts_us = np.add.outer(
        np.arange(frames) * 1e3 * setup.frame_ms, np.arange(kept_loops) * loop_us
    )
    return Sweeps(
        samples.reshape(-1, *shape[2:]),
        frequencies_hz=1e9 * setup.start_ghz + 1e6 * setup.slope_mhz_per_us * in_ramp_us,
        rate_hz=1e3 * setup.rate_ksps,
        times_s=1e-6 * (starts_us.ravel() + setup.idle_us + in_ramp_us.mean()),
    )
