"""Compensated Phase History Data (NGA.STND.0068), through sarkit."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from widelane.errors import InputError, check_choice
from widelane.radar.common.files import reading
from widelane.radar.sar.projection.history import PhaseHistory, check_finite
from widelane.radar.sar.projection.waveform import SteppedFrequency

_CHECKED_SAMPLES = 1 << 17  # at a time


@contextmanager
def _reader(path: Path) -> Iterator[Any]:
    """sarkit's reader, with whatever it raises for a damaged file turned into ValueError."""
    try:
        import sarkit.cphd
    except ImportError:
        raise InputError(
            "CPHD needs the cphd extra (sarkit), with Python 3.12 and NumPy 2"
        ) from None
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
    if _text(reader, "CollectionID CollectType") != "MONOSTATIC":
        raise InputError("only monostatic collections are imaged")
    if _text(reader, "Data SignalCompressionID"):
        raise InputError("its signal is compressed")


def _east_north_up(origin_m: np.ndarray) -> np.ndarray:
    """The matrix whose columns are the local axes at an Earth-fixed point."""
    from sarkit import wgs84

    place = wgs84.cartesian_to_geodetic(origin_m)
    return np.transpose([wgs84.east(place), wgs84.north(place), wgs84.up(place)])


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
        origin_m = np.array(
            [float(_text(reader, f"SceneCoordinates IARP ECF {axis}")) for axis in "XYZ"]
        )
        is_conjugate = int(_text(reader, "Global SGN")) > 0
    # Half the way there and back differs from the midpoint's range alike for all the scene.
    antenna_m = (parameters["TxPos"] + parameters["RcvPos"]) / 2

    # Each pulse has its own first frequency (SC0) and step (SCSS). The waveform has the usual ones.
    firsts_hz, steps_hz = parameters["SC0"], parameters["SCSS"]
    first_hz, step_hz = float(np.median(firsts_hz)), float(np.median(steps_hz))
    waveform = SteppedFrequency.centred(first_hz, step_hz)
    offsets_hz = firsts_hz - first_hz + (steps_hz - step_hz) * (length // 2)
    history = PhaseHistory(
        _Samples(path, channel, _gains(parameters), length),
        (antenna_m - origin_m) @ _east_north_up(origin_m),
        waveform,
        reference_m=np.linalg.norm(antenna_m - parameters["SRPPos"], axis=1),
        tuning=np.c_[offsets_hz, steps_hz / step_hz] if offsets_hz.any() else None,
    )
    return history.conjugated() if is_conjugate else history
