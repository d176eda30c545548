"""The MATLAB files of AFRL's Gotcha data sets, a degree of azimuth each."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.io

from widelane.errors import InputError
from widelane.radar.common.files import reading
from widelane.radar.common.frequencies import even_steps
from widelane.radar.common.matlab import checked_matlab
from widelane.radar.sar.projection.history import PhaseHistory, check_finite, per_pulse
from widelane.radar.sar.projection.waveform import SteppedFrequency

# The samples [frequency, pulse], their frequencies, and the antenna's positions.
_NEEDED_FIELDS = "fp", "freq", "x", "y", "z"
_SAME_BAND_STEPS = 0.01  # how far apart the frequencies of two files may lie
_FLOAT32_ERROR = 3e-7  # a few roundings, as a share of the value


class _Band(NamedTuple):
    first_hz: float
    step_hz: float
    length: int

    def matches(self, other: "_Band") -> bool:
        off_hz = (
            abs(other.first_hz - self.first_hz) + abs(other.step_hz - self.step_hz) * self.length
        )
        return other.length == self.length and off_hz <= _SAME_BAND_STEPS * abs(self.step_hz)


def _load(path: Path) -> dict[str, Any]:
    """The fields of the file's struct `data`, with `fp` turned to [pulse, frequency]."""
    try:
        with checked_matlab(path):
            data = scipy.io.loadmat(path, variable_names=["data"], appendmat=False).get("data")
    except NotImplementedError:
        raise InputError("a Gotcha file must be saved with MATLAB's -v7, not -v7.3") from None
    is_a_struct = hasattr(data, "dtype") and data.dtype.names is not None
    names = data.dtype.names if is_a_struct else ()
    missing = [name for name in _NEEDED_FIELDS if name not in names]
    if missing or data.size != 1:
        raise InputError(
            f"it lacks a Gotcha file's one struct 'data' with {', '.join(missing) or 'fp'}"
        )
    fields = {name: data[name].item() for name in names}
    samples, frequencies = fields["fp"], fields["freq"].size
    if samples.dtype.kind not in "fc" or samples.shape[:-1] != (frequencies,):
        raise InputError(f"fp must be [{frequencies} frequencies, pulse], not {samples.shape}")
    return fields | {"fp": samples.T}


class _Samples:
    """The samples of several files, of which only those that a piece lies in are loaded."""

    def __init__(self, paths: Sequence[Path], counts: list[int], length: int) -> None:
        self._paths, self._edges = [path.absolute() for path in paths], np.cumsum([0, *counts])
        self.shape = int(self._edges[-1]), length

    def __getitem__(self, pulses: slice) -> np.ndarray:
        first, stop, _ = pulses.indices(self.shape[0])
        out = np.empty((stop - first, self.shape[1]), np.complex64)
        for path, start, end in zip(self._paths, self._edges, self._edges[1:]):
            low, high = max(first, start), min(stop, end)
            if low < high:
                with reading(path):
                    out[low - first : high - first] = _load(path)["fp"][low - start : high - start]
        return out

    def check(self) -> None:
        """Nothing is left to check, since read_gotcha() checks each file as it opens it."""


def _references_m(fields: dict[str, Any], positions_m: np.ndarray) -> np.ndarray:
    """The range `r0` to which each pulse was deramped, which is normally that to the origin."""
    to_origin_m = np.linalg.norm(positions_m, axis=1)
    stored_m = per_pulse("ranges r0", fields.get("r0", to_origin_m), len(positions_m))
    # Stored as float32, r0 is a third of a radian off the range that the positions give.
    is_only_rounded = abs(stored_m - to_origin_m) < _FLOAT32_ERROR * to_origin_m
    return np.where(is_only_rounded, to_origin_m, stored_m)


def read_gotcha(paths: Sequence[Path]) -> PhaseHistory:
    """Join the files. Their `af` corrections are not applied, as they would move the scene."""
    positions_m, references_m, bands = [], [], []
    for path in paths:
        with reading(path):
            fields = _load(path)
            check_finite(fields["fp"], first_pulse=0)
            pulses, length = fields["fp"].shape
            bands.append(_Band(*even_steps(fields["freq"]), length))
            if not bands[0].matches(bands[-1]):
                raise InputError(f"its frequencies differ from those of {paths[0]}")
            coordinates_m = [per_pulse("positions", fields[axis], pulses) for axis in "xyz"]
            positions_m.append(np.transpose(coordinates_m))
            references_m.append(_references_m(fields, positions_m[-1]))
    band = bands[0]
    return PhaseHistory(
        _Samples(paths, [len(each) for each in positions_m], band.length),
        np.concatenate(positions_m),
        SteppedFrequency.centred(band.first_hz, band.step_hz),
        reference_m=np.concatenate(references_m),
    )
