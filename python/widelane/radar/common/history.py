"""Pulses and where each was taken."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widelane.errors import InputError, check_count
from widelane.radar.common.grid import Grid
from widelane.radar.common.waveform import MOST_SAMPLES, Fmcw, Waveform

_CHECK_BYTES = 1 << 20
LARGEST_SAMPLE = 1e18  # above which sums of powers overflow float32


def check_tuning(tuning: np.ndarray) -> None:
    if not (np.abs(tuning[..., 1] - 1) < 0.5).all():
        raise InputError("a pulse's frequency step must be within half of the waveform's")


def per_pulse(name: str, values: ArrayLike, pulses: int, *width: int) -> np.ndarray:
    """A float64 copy, checked to be finite and to have one entry for each pulse."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf":
        raise InputError(f"the {name} must be real numbers")
    if not width and (array.ndim == 0 or array.size in array.shape):
        array = np.full(pulses, array) if array.ndim == 0 else array.ravel()
    if array.ndim == 0 or array.shape[1:] != width:
        wanted = f"[pulse, {width[0]}]" if width else "[pulse]"
        raise InputError(f"the {name} must be {wanted}, not {array.shape}")
    if len(array) != pulses:
        raise InputError(f"there are {pulses} pulses but {len(array)} {name}")
    good = (np.abs(array.astype(float)) < 1e15).reshape(pulses, -1).all(axis=1)
    if not good.all():
        raise InputError(f"the {name} are not finite at pulse {good.argmin()}")
    return np.array(array, np.float64, order="C")


def check_finite(samples: Any, first_pulse: int) -> None:
    good = (abs(samples) < LARGEST_SAMPLE).all(axis=1)
    if not good.all():
        raise InputError(
            f"pulse {first_pulse + int(good.argmin())} has a sample that is not finite"
        )


class PhaseHistory:
    """`samples` [pulse, sample] of a waveform, taken at `positions_m` [pulse, 3] with z up.

    `samples` is a NumPy or CuPy array, or anything that has its `shape` and can be sliced by pulse;
    it is read in pieces. `reference_m` is the range to which each pulse was deramped. Where the
    band differs between pulses, `tuning` [pulse, 2] has the offset of each one's middle frequency
    in hertz, and its frequency step over the waveform's. `grid` is used when none is chosen.
    """

    def __init__(
        self,
        samples: Any,
        positions_m: ArrayLike,
        waveform: Waveform,
        *,
        reference_m: ArrayLike = 0.0,
        tuning: ArrayLike | None = None,
        grid: Grid | None = None,
    ) -> None:
        samples = samples if hasattr(samples, "shape") else np.asarray(samples)
        if len(samples.shape) != 2 or getattr(samples, "dtype", np.dtype("F")).kind not in "iufc":
            raise InputError(f"samples must be numbers [pulse, sample], not {samples.shape}")
        self.pulses = check_count("the number of pulses", samples.shape[0], 1, 1 << 30)
        self.length = check_count("samples per pulse", samples.shape[1], 2, MOST_SAMPLES)
        if np.shape(positions_m) == (self.length, 3) and self.length != self.pulses:
            raise InputError(
                f"there are {self.pulses} pulses but {self.length} positions: "
                "the samples must be [pulse, sample], and look transposed"
            )
        self.samples, self.waveform, self.grid = samples, waveform, grid
        self.positions_m = per_pulse("positions", positions_m, self.pulses, 3)
        self.reference_m = per_pulse("reference ranges", reference_m, self.pulses)
        self.tuning = None if tuning is None else per_pulse("tunings", tuning, self.pulses, 2)
        if self.tuning is not None:
            check_tuning(self.tuning)
        self._conjugate = self._checked = False

    @property
    def is_mirrored(self) -> bool:
        """Real samples of a beat show each echo again in the far half of the swath."""
        is_real = getattr(self.samples, "dtype", np.dtype("F")).kind != "c"
        return is_real and isinstance(self.waveform, Fmcw) and self.waveform.nearest_m == 0

    def conjugated(self) -> "PhaseHistory":
        """For a radar with the opposite sign of phase."""
        other = copy.copy(self)
        other._conjugate = not self._conjugate
        return other

    def read(self, first: int, stop: int) -> Any:
        return self.in_usual_sign(self.samples[first:stop])

    def in_usual_sign(self, pulses: Any) -> Any:
        """Of pulses as recorded."""
        return pulses.conj() if self._conjugate else pulses

    def check(self) -> None:
        """Read everything once, and refuse it if a sample is not finite."""
        if self._checked:
            return
        if hasattr(self.samples, "check"):
            self.samples.check()
        else:
            on_gpu = hasattr(self.samples, "__cuda_array_interface__")
            step = max((_CHECK_BYTES << 8 * on_gpu) // (8 * self.length), 1)
            for first in range(0, self.pulses, step):
                check_finite(self.samples[first : first + step], first)
        self._checked = True
