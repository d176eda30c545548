"""The MATLAB files of AFRL's Gotcha data sets, a degree of azimuth each."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from widelane.errors import InputError
from widelane.radar.common.history import PhaseHistory, check_finite, per_pulse
from widelane.radar.common.matlab import checked_matlab
from widelane.radar.common.npz import reading
from widelane.radar.common.waveform import SteppedFrequency, even_steps


def _load(path: Path) -> dict[str, Any]:
    """The fields of `data`, with `fp` as [pulse, frequency]."""
    try:
        with checked_matlab(path):
            data = scipy.io.loadmat(path, variable_names=["data"], appendmat=False).get("data")
    except NotImplementedError:
        raise InputError("a Gotcha file must be saved with MATLAB's -v7, not -v7.3") from None
    names = getattr(getattr(data, "dtype", None), "names", None) or ()
    missing = [name for name in ("fp", "freq", "x", "y", "z") if name not in names]
    if missing or data.size != 1:
        raise InputError(
            f"it lacks a Gotcha file's one struct 'data' with {', '.join(missing) or 'fp'}"
        )
    fields = {name: data[name].item() for name in names}
    if fields["fp"].dtype.kind not in "fc" or fields["fp"].shape[:-1] != (fields["freq"].size,):
        raise InputError(
            f"fp must be [{fields['freq'].size} frequencies, pulse], not {fields['fp'].shape}"
        )
    return fields | {"fp": fields["fp"].T}


class _Samples:
    """Loads only the files that a piece lies in."""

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
        """That was done as each file was opened."""


def read_gotcha(paths: Sequence[Path]) -> PhaseHistory:
    """The `af` corrections are not applied, as they move the scene."""
    positions, references, bands = [], [], []
    for path in paths:
        with reading(path):
            data = _load(path)
            check_finite(data["fp"], 0)
            count, length = data["fp"].shape
            bands.append((*even_steps(data["freq"]), length))
            (first_hz, step_hz, usual), (own_hz, own_step_hz, _) = bands[0], bands[-1]
            off_hz = abs(own_hz - first_hz) + abs(own_step_hz - step_hz) * length
            if length != usual or off_hz > 0.01 * abs(step_hz):
                raise InputError(f"its frequencies differ from those of {paths[0]}")
            positions.append(np.transpose([per_pulse("positions", data[c], count) for c in "xyz"]))
            ranges_m = np.linalg.norm(positions[-1], axis=1)
            stored_m = per_pulse("ranges r0", data.get("r0", ranges_m), count)
            # Stored as float32, r0 is a third of a radian off the range that the positions give.
            references.append(
                np.where(abs(stored_m - ranges_m) < 3e-7 * ranges_m, ranges_m, stored_m)
            )
    return PhaseHistory(
        _Samples(paths, [len(one) for one in positions], length),
        np.concatenate(positions),
        SteppedFrequency.centred(first_hz, step_hz),
        reference_m=np.concatenate(references),
    )
