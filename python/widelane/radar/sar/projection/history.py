"""Pulses, and where each was taken."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widelane.errors import InputError, check_count
from widelane.radar.common.provenance import Provenance
from widelane.radar.common.values import (
    COMPLEX64_BYTES,
    LARGEST_SAMPLE,
    NUMBER_KINDS,
    REAL_KINDS,
    is_on_gpu,
)
from widelane.radar.sar.projection.grid import Grid
from widelane.radar.sar.projection.waveform import Fmcw, Waveform, check_pulse_length

LARGEST_REAL = 1e15  # a position, time or frequency beyond this counts as not finite
_MOST_PULSES = 1 << 30
# Samples are checked in pieces that stay in the CPU's cache, or that keep a GPU busy.
_CPU_CHECK_BYTES, _GPU_CHECK_BYTES = 1 << 20, 256 << 20


def check_tuning(tuning: np.ndarray) -> None:
    step_ratios = tuning[..., 1]
    if not (np.abs(step_ratios - 1) < 0.5).all():
        raise InputError("a pulse's frequency step must be within half of the waveform's")


def per_pulse(name: str, values: ArrayLike, pulses: int, width: int | None = None) -> np.ndarray:
    """A checked float64 copy of one finite value for each pulse, or of a row of `width` values.

    Single values may come as a row, as a column, or as one number for all pulses.
    """
    array = np.asarray(values)
    if array.dtype.kind not in REAL_KINDS:
        raise InputError(f"the {name} must be real numbers")
    is_row_or_column = array.size in array.shape
    if width is None and array.ndim == 0:
        array = np.full(pulses, array)
    elif width is None and is_row_or_column:
        array = array.ravel()
    if width is None and array.ndim != 1:
        raise InputError(f"the {name} must be [pulse], not {array.shape}")
    if width is not None and array.shape[1:] != (width,):
        raise InputError(f"the {name} must be [pulse, {width}], not {array.shape}")
    if len(array) != pulses:
        raise InputError(f"there are {pulses} pulses but {len(array)} {name}")
    is_finite = (np.abs(array.astype(float)) < LARGEST_REAL).reshape(pulses, -1).all(axis=1)
    if not is_finite.all():
        raise InputError(f"the {name} are not finite at pulse {is_finite.argmin()}")
    return np.array(array, np.float64, order="C")


def check_finite(samples: Any, first_pulse: int) -> None:
    """Refuse samples [pulse, sample] that are not finite. The error counts from `first_pulse`."""
    is_finite = (abs(samples) < LARGEST_SAMPLE).all(axis=1)
    if not is_finite.all():
        pulse = first_pulse + int(is_finite.argmin())
        raise InputError(f"pulse {pulse} has a sample that is not finite")


def _kind_of(samples: Any) -> str:
    """NumPy's kind of number. Samples that are read on demand and do not say are complex."""
    return samples.dtype.kind if hasattr(samples, "dtype") else "c"


class PhaseHistory:
    """The input of SAR imaging: a run of pulses, and where the antenna was for each.

    `pulses` is their number, and `length` the samples in each.

    Args:
        samples: The pulses as [pulse, sample]. This is a NumPy or CuPy array, or anything that has
            a `shape` and can be sliced by pulse; it is read in pieces.
        positions_m: The antenna's positions as [pulse, 3], with z up.
        waveform: What the samples are.
        reference_m: The range to which each pulse was deramped, or one for all.
        tuning: For a band that differs between pulses, [pulse, 2]: the offset of each one's middle
            frequency in hertz, and its frequency step over the waveform's.
        grid: The grid to image onto when none is chosen.
        receivers_m: For a bistatic radar, where the receiving antenna was: [pulse, 3], or one
            place for all. `positions_m` are then the transmitter's.
        times_s: The time at the middle of each pulse, rising.
        velocities_mps: How both antennas moved during each pulse, as [pulse, 3] or one for all. By
            default that follows from the times, and without those they stand still.
        provenance: The origin's place on Earth, and the like.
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
        receivers_m: ArrayLike | None = None,
        times_s: ArrayLike | None = None,
        velocities_mps: ArrayLike | None = None,
        provenance: Provenance | None = None,
    ) -> None:
        if not hasattr(samples, "shape"):
            samples = np.asarray(samples)
        if len(samples.shape) != 2 or _kind_of(samples) not in NUMBER_KINDS:
            raise InputError(f"samples must be numbers [pulse, sample], not {samples.shape}")
        self.pulses = check_count("the number of pulses", samples.shape[0], 1, _MOST_PULSES)
        self.length = check_pulse_length(samples.shape[1])
        if np.shape(positions_m) == (self.length, 3) and self.length != self.pulses:
            raise InputError(
                f"there are {self.pulses} pulses but {self.length} positions: "
                "the samples must be [pulse, sample], and look transposed"
            )
        self.samples, self.waveform, self.grid = samples, waveform, grid
        self.positions_m = per_pulse("positions", positions_m, self.pulses, width=3)
        self.reference_m = per_pulse("reference ranges", reference_m, self.pulses)
        self.tuning: np.ndarray | None = None
        if tuning is not None:
            self.tuning = per_pulse("tunings", tuning, self.pulses, width=2)
            check_tuning(self.tuning)
        self.receivers_m = self._vectors("receivers' positions", receivers_m)
        self.velocities_mps = self._vectors("velocities", velocities_mps)
        self.times_s = None if times_s is None else per_pulse("times", times_s, self.pulses)
        if self.times_s is not None and not (np.diff(self.times_s) > 0).all():
            raise InputError("the pulses' times must rise")
        if velocities_mps is None and self.times_s is not None and self.pulses > 1:
            self.velocities_mps = np.gradient(self.positions_m, self.times_s, axis=0)
        self.provenance = provenance or Provenance()
        self.is_conjugated = False
        self._is_checked = False

    def _vectors(self, name: str, given: ArrayLike | None) -> np.ndarray | None:
        if given is None:
            return None
        if np.shape(given) in ((3,), (1, 3)):
            given = np.broadcast_to(given, (self.pulses, 3))
        return per_pulse(name, given, self.pulses, width=3)

    @property
    def is_mirrored(self) -> bool:
        """Whether each echo shows again in the swath's other half, as in real samples of a beat."""
        is_real = _kind_of(self.samples) != "c"
        return is_real and isinstance(self.waveform, Fmcw) and self.waveform.nearest_m == 0

    def conjugated(self) -> "PhaseHistory":
        """The same pulses, read as those of a radar with the opposite sign of phase."""
        other = copy.copy(self)
        other.is_conjugated = not self.is_conjugated
        return other

    def read(self, first: int, stop: int) -> Any:
        """Some of the pulses as [pulse, sample], in the usual sign of phase.

        Args:
            first: The index of the first pulse.
            stop: The index after the last.
        """
        return self.in_usual_sign(self.samples[first:stop])

    def in_usual_sign(self, pulses: Any) -> Any:
        """Conjugate samples from the same radar, if conjugated() asked for that.

        Args:
            pulses: Samples as they were recorded.
        """
        return pulses.conj() if self.is_conjugated else pulses

    def check(self) -> None:
        """Read everything once, and raise InputError if a sample is not finite."""
        if self._is_checked:
            return
        if hasattr(self.samples, "check"):
            self.samples.check()
        else:
            piece_bytes = _GPU_CHECK_BYTES if is_on_gpu(self.samples) else _CPU_CHECK_BYTES
            step = max(piece_bytes // (COMPLEX64_BYTES * self.length), 1)
            for first in range(0, self.pulses, step):
                check_finite(self.samples[first : first + step], first)
        self._is_checked = True
