"""Compensated Phase History Data (NGA.STND.0068), through sarkit."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from widelane.earth.position import Position
from widelane.errors import InputError, check_choice
from widelane.radar.common.files import import_sarkit, reading
from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.common.provenance import Collection, Provenance, outline
from widelane.radar.sar.projection.grid import Grid
from widelane.radar.sar.projection.history import PhaseHistory, check_finite
from widelane.radar.sar.projection.waveform import SteppedFrequency
from widelane.utc import as_utc

_CHECKED_SAMPLES = 1 << 17  # at a time
_PIXELS_PER_CELL = 1.5  # of the default grid; SICD asks for 1.1 to 2.2


@contextmanager
def _reader(path: Path) -> Iterator[Any]:
    """sarkit's reader, with whatever it raises for a damaged file turned into ValueError."""
    import_sarkit("CPHD")
    import sarkit.cphd

    try:
        with path.open("rb") as file, sarkit.cphd.Reader(file) as reader:
            yield reader
    except (KeyError, AttributeError, TypeError, SyntaxError, RuntimeError) as error:
        raise ValueError(f"{type(error).__name__} {error}") from error


class _Samples:
    """One channel's signal, which is read in pieces and scaled by a gain for each pulse."""

    def __init__(self, path: Path, channel: str, gains: np.ndarray, length: int) -> None:
        self._path, self._channel, self._gains = path.absolute(), channel, gains
        self.shape = len(gains), length

    def __getitem__(self, pulses: slice) -> np.ndarray:
        with reading(self._path), _reader(self._path) as reader:
            return self._read(reader, pulses)

    def _read(self, reader: Any, pulses: slice) -> np.ndarray:
        first, stop, _ = pulses.indices(self.shape[0])
        signal = reader.read_signal(self._channel, start_vector=first, stop_vector=stop)
        is_integer_pairs = bool(signal.dtype.names)
        if is_integer_pairs:
            signal = signal.view(signal.dtype[0]).astype(np.float32).view(np.complex64)
        return signal * self._gains[pulses, None]

    def check(self) -> None:
        step = max(_CHECKED_SAMPLES // self.shape[1], 1)
        with reading(self._path), _reader(self._path) as reader:
            for first in range(0, self.shape[0], step):
                check_finite(self._read(reader, slice(first, first + step)), first)


def _text(reader: Any, where: str) -> Any:
    """The text of an element of the XML metadata, given as names with spaces between, or None."""
    return reader.metadata.xmltree.findtext("/".join(f"{{*}}{name}" for name in where.split()))


def _check_supported(reader: Any) -> None:
    if _text(reader, "Global DomainType") != "FX":
        raise InputError("only the FX domain of CPHD is read, not TOA")
    if _text(reader, "Data SignalCompressionID"):
        raise InputError("its signal is compressed")


def _provenance(reader: Any) -> Provenance:
    origin_m = [float(_text(reader, f"SceneCoordinates IARP ECF {axis}")) for axis in "XYZ"]
    start = _text(reader, "Global Timeline CollectionStart")
    return Provenance(
        origin=Position.from_ecef(np.array(origin_m)),
        start_s=as_utc(datetime.fromisoformat(start)).timestamp() if start else 0.0,
        collector=_text(reader, "CollectionID CollectorName") or "",
        classification=(_text(reader, "CollectionID Classification") or "").strip(),
    )


def _area_corners_m(reader: Any) -> np.ndarray | None:
    """The corners of the image area, as Earth-fixed points."""
    import sarkit.cphd

    if _text(reader, "SceneCoordinates ImageArea") is None:
        return None
    xs, ys = (
        [
            float(_text(reader, f"SceneCoordinates ImageArea {end} {axis}"))
            for end in ("X1Y1", "X2Y2")
        ]
        for axis in "XY"
    )
    return sarkit.cphd.iac_to_ecf(reader.metadata.xmltree, [[x, y] for x in xs for y in ys])


def _grid_over(corners_m: np.ndarray, collection: Collection) -> Grid:
    """Pixels that cover the corners, at whole steps from the origin, and suit the resolution."""
    _, low, high = collection.support(corners_m.mean(axis=0))
    steps_m = 1 / (_PIXELS_PER_CELL * (high - low))
    starts_m = np.floor(corners_m[:, :2].min(axis=0) / steps_m) * steps_m
    return Grid(*zip(starts_m, corners_m[:, :2].max(axis=0) + steps_m, steps_m))


def _atmosphere(parameters: np.ndarray, ranges_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much longer than in a vacuum each metre is, by an echo's phase and by its delay.

    The signal is already compensated for both delays at the scene's reference point. Through level
    layers, those of other points differ in proportion to their ranges.
    """
    names = parameters.dtype.names or ()
    troposphere, ionosphere = (
        np.nan_to_num(parameters[name]) * LIGHT_MPS / (2 * ranges_m)
        if name in names
        else 0 * ranges_m
        for name in ("TDTropoSRP", "TDIonoSRP")
    )
    return 1 + troposphere - ionosphere, 1 + troposphere + ionosphere


def _gains(parameters: np.ndarray) -> np.ndarray:
    """Each pulse's scale factor, or zero where the file says that it holds no signal."""
    names = parameters.dtype.names or ()
    gains = np.ones(len(parameters), np.float32)
    if "AmpSF" in names:
        gains *= parameters["AmpSF"]
    if "SIGNAL" in names:
        gains[parameters["SIGNAL"] == 0] = 0
    return gains


def read_cphd(path: Path, channel: str) -> PhaseHistory:
    """Open one channel. Positions are east, north and up from the image area's reference point."""
    with _reader(path) as reader:
        _check_supported(reader)
        identifiers = reader.metadata.xmltree.findall("{*}Data/{*}Channel/{*}Identifier")
        channel = channel or _text(reader, "Channel RefChId")
        check_choice("the channel", channel, [each.text for each in identifiers])
        parameters = reader.read_pvps(channel)  # a record for each pulse
        # Reading the last pulse also shows whether the file was cut short.
        length = reader.read_signal(channel, start_vector=len(parameters) - 1).shape[1]
        provenance, corners_m = _provenance(reader), _area_corners_m(reader)
        is_conjugate = int(_text(reader, "Global SGN")) > 0
    assert provenance.origin
    origin_m, to_local = provenance.origin.ecef_m(), provenance.origin.enu_axes().T
    senders_m, receivers_m, centres_m = (
        (parameters[name] - origin_m) @ to_local for name in ("TxPos", "RcvPos", "SRPPos")
    )
    ranges_m = np.linalg.norm([senders_m - centres_m, receivers_m - centres_m], axis=2).mean(axis=0)

    # Each pulse has its own first frequency (SC0) and step (SCSS). The waveform has the usual ones.
    firsts_hz, steps_hz = parameters["SC0"], parameters["SCSS"]
    first_hz, step_hz = float(np.median(firsts_hz)), float(np.median(steps_hz))
    by_phase, by_delay = _atmosphere(parameters, ranges_m)
    middles_hz = (firsts_hz + steps_hz * (length // 2)) * by_phase
    offsets_hz = middles_hz - (first_hz + step_hz * (length // 2))
    has_times = {"TxTime", "RcvTime"} <= set(parameters.dtype.names)
    history = PhaseHistory(
        _Samples(path, channel, _gains(parameters), length),
        senders_m,
        SteppedFrequency.centred(first_hz, step_hz),
        reference_m=ranges_m,
        tuning=np.c_[offsets_hz, steps_hz * by_delay / step_hz],
        receivers_m=receivers_m,
        times_s=(parameters["TxTime"] + parameters["RcvTime"]) / 2 if has_times else None,
        provenance=provenance,
    )
    if corners_m is not None:
        band_hz = first_hz, first_hz + length * step_hz
        collection = Collection(*outline(None, (senders_m + receivers_m) / 2), band_hz)
        history.grid = _grid_over((corners_m - origin_m) @ to_local, collection)
    return history.conjugated() if is_conjugate else history
