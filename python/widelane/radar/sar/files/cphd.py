"""Compensated Phase History Data (NGA.STND.0068), through sarkit."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from widelane.errors import InputError, check_choice
from widelane.radar.common.history import PhaseHistory, check_finite
from widelane.radar.common.npz import reading
from widelane.radar.common.waveform import SteppedFrequency


@contextmanager
def _reader(path: Path) -> Iterator[Any]:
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
    def __init__(self, path: Path, channel: str, gains: np.ndarray, length: int) -> None:
        self._path, self._channel, self._gains = path.absolute(), channel, gains
        self.shape = len(gains), length

    def __getitem__(self, pulses: slice) -> np.ndarray:
        with reading(self._path), _reader(self._path) as reader:
            return self._read(reader, pulses)

    def _read(self, reader: Any, pulses: slice) -> np.ndarray:
        first, stop, _ = pulses.indices(self.shape[0])
        signal = reader.read_signal(self._channel, start_vector=first, stop_vector=stop)
        if signal.dtype.names:
            signal = signal.view(signal.dtype[0]).astype(np.float32).view(np.complex64)
        return signal * self._gains[pulses, None]

    def check(self) -> None:
        step = max((1 << 17) // self.shape[1], 1)
        with reading(self._path), _reader(self._path) as reader:
            for first in range(0, self.shape[0], step):
                check_finite(self._read(reader, slice(first, first + step)), first)


def read_cphd(path: Path, channel: str) -> PhaseHistory:
    """Positions are east, north and up from the image area's reference point."""
    with _reader(path) as reader:
        import sarkit.wgs84

        def text(where: str) -> Any:
            return reader.metadata.xmltree.findtext("/".join(f"{{*}}{p}" for p in where.split()))

        if text("Global DomainType") != "FX":
            raise InputError("only the FX domain of CPHD is read, not TOA")
        if text("CollectionID CollectType") != "MONOSTATIC":
            raise InputError("only monostatic collections are imaged")
        if text("Data SignalCompressionID"):
            raise InputError("its signal is compressed")
        names = reader.metadata.xmltree.findall("{*}Data/{*}Channel/{*}Identifier")
        channel = check_choice(
            "the channel", channel or text("Channel RefChId"), [n.text for n in names]
        )
        vectors = reader.read_pvps(channel)
        length = reader.read_signal(channel, start_vector=len(vectors) - 1).shape[1]
        origin = np.array([float(text(f"SceneCoordinates IARP ECF {axis}")) for axis in "XYZ"])
        is_conjugate = int(text("Global SGN")) > 0
    place = sarkit.wgs84.cartesian_to_geodetic(origin)
    axes = np.transpose([getattr(sarkit.wgs84, way)(place) for way in ("east", "north", "up")])
    # Half the way there and back differs from the midpoint's range alike for all the scene.
    antenna = (vectors["TxPos"] + vectors["RcvPos"]) / 2
    gains = np.ones(len(vectors), np.float32)
    if "AmpSF" in vectors.dtype.names:
        gains *= vectors["AmpSF"]
    if "SIGNAL" in vectors.dtype.names:
        gains *= vectors["SIGNAL"] != 0
    first_hz, step_hz = (float(np.median(vectors[name])) for name in ("SC0", "SCSS"))
    waveform = SteppedFrequency.centred(first_hz, step_hz)
    offsets_hz = vectors["SC0"] - first_hz + (vectors["SCSS"] - step_hz) * (length // 2)
    history = PhaseHistory(
        _Samples(path, channel, gains, length),
        (antenna - origin) @ axes,
        waveform,
        reference_m=np.linalg.norm(antenna - vectors["SRPPos"], axis=1),
        tuning=np.c_[offsets_hz, vectors["SCSS"] / step_hz] if offsets_hz.any() else None,
    )
    return history.conjugated() if is_conjugate else history
