"""What the samples of a pulse are. Ranges count from the pulse's reference range."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from widelane.errors import InputError, check_choice, check_count, check_range
from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.common.values import NUMBER_KINDS, REAL_KINDS
from widelane.settings.kinds import Number
from widelane.settings.sar import (
    BIN_SPACING,
    CARRIER,
    FIRST_FREQUENCY,
    FREQUENCY_STEP,
    NEAREST_RANGE,
    SAMPLES,
    SLOPE,
    WAVEFORM_KIND,
    WAVEFORM_RATE,
)

_LEAST_SIZE = 1e-3  # of a frequency step or a slope, which may have either sign but not be zero
_MOST_COUPLING_S = 1e18  # beyond the highest carrier over the least slope
_MOST_OVERSAMPLING = 1e3  # the sample rate over the bandwidth
# A bin spacing that is rounded to a few digits may leave the rate just short of the bandwidth.
_BANDWIDTH_SLACK = 1.001


def check_pulse_length(samples: int) -> int:
    return check_count("samples per pulse", samples, SAMPLES.low, SAMPLES.high)


def _check_size(setting: Number, value: float) -> None:
    check_range(f"the size of {setting.name}", abs(value), _LEAST_SIZE, setting.high)


@dataclass(frozen=True)
class SteppedFrequency:
    """A pulse of one sample at each of many frequencies, as from a network analyser.

    Sample m is exp(−j4π f d/c) for a target at d, where f = first_hz + m·step_hz. Ranges repeat
    every c/(2·step_hz), and the swath is one such period.

    Attributes:
        first_hz: The frequency of the first sample.
        step_hz: The step to the next frequency; negative for a falling sweep.
        nearest_m: The range at which the swath starts.
    """

    kind: ClassVar[str] = "stepped"
    first_hz: float
    step_hz: float
    nearest_m: float = NEAREST_RANGE.default

    def __post_init__(self) -> None:
        FIRST_FREQUENCY.check(self.first_hz)
        _check_size(FREQUENCY_STEP, self.step_hz)
        NEAREST_RANGE.check(self.nearest_m)

    @classmethod
    def centred(cls, first_hz: float, step_hz: float) -> "SteppedFrequency":
        """The waveform whose swath is centred on the reference range.

        Args:
            first_hz: The frequency of the first sample.
            step_hz: The step to the next frequency.
        """
        _check_size(FREQUENCY_STEP, step_hz)
        return cls(first_hz, step_hz, nearest_m=-LIGHT_MPS / (4 * abs(step_hz)))


@dataclass(frozen=True)
class Fmcw:
    """A dechirped sweep: transmitted times conjugate echo, so a rising sweep beats positive.

    Attributes:
        first_hz: The transmitted frequency at the first sample.
        slope_hz_per_s: How fast that rises; negative for a falling sweep.
        rate_hz: The sample rate of the beat.
        nearest_m: The range at which the swath starts.
    """

    kind: ClassVar[str] = "fmcw"
    first_hz: float
    slope_hz_per_s: float
    rate_hz: float
    nearest_m: float = NEAREST_RANGE.default

    def __post_init__(self) -> None:
        WAVEFORM_RATE.check(self.rate_hz)
        _check_size(SLOPE, self.slope_hz_per_s)
        FIRST_FREQUENCY.check(self.first_hz)
        _check_size(FREQUENCY_STEP, self.step_hz)
        NEAREST_RANGE.check(self.nearest_m)

    @property
    def step_hz(self) -> float:
        """How far the transmitted frequency moves from one sample to the next."""
        return self.slope_hz_per_s / self.rate_hz


@dataclass(frozen=True)
class MatchedFilter:
    """Baseband echoes of a known pulse, which a matched filter compresses.

    Attributes:
        carrier_hz: The frequency that became zero at baseband.
        bandwidth_hz: The band that the pulse fills.
        rate_hz: The sample rate.
        replica: The samples of the transmitted pulse.
        nearest_m: The range whose echo starts in the first sample.
    """

    kind: ClassVar[str] = "matched"
    carrier_hz: float
    bandwidth_hz: float
    rate_hz: float
    replica: Any = field(repr=False, compare=False)
    nearest_m: float = NEAREST_RANGE.default

    def __post_init__(self) -> None:
        CARRIER.check(self.carrier_hz)
        WAVEFORM_RATE.check(self.rate_hz)
        narrowest_hz = self.rate_hz / _MOST_OVERSAMPLING
        check_range("bandwidth_hz", self.bandwidth_hz, narrowest_hz, self.rate_hz)
        NEAREST_RANGE.check(self.nearest_m)
        replica = np.asarray(self.replica)
        is_a_row = replica.ndim == 1 and len(replica) <= SAMPLES.high
        if replica.dtype.kind not in NUMBER_KINDS or not is_a_row:
            raise InputError("the replica must be one row of numbers")
        if not (np.isfinite(replica).all() and replica.any()):
            raise InputError("the replica must be finite, and not all zeros")
        object.__setattr__(self, "replica", replica.astype(np.complex64))


@dataclass(frozen=True)
class Compressed:
    """A range profile, in which a target at d has the phase −4π·carrier_hz·d/c.

    Attributes:
        carrier_hz: The middle of the band.
        bandwidth_hz: The band that the echoes fill.
        step_m: The range from one bin to the next.
        nearest_m: The range of the first bin.
        coupling_s: The carrier over the slope, if the pulse was an FMCW sweep. An echo then lies
            farther in the profile by its range rate times this.
    """

    kind: ClassVar[str] = "compressed"
    carrier_hz: float
    bandwidth_hz: float
    step_m: float
    nearest_m: float = NEAREST_RANGE.default
    coupling_s: float = 0.0

    def __post_init__(self) -> None:
        CARRIER.check(self.carrier_hz)
        BIN_SPACING.check(self.step_m)
        narrowest_hz, widest_hz = self.rate_hz / _MOST_OVERSAMPLING, self.rate_hz * _BANDWIDTH_SLACK
        check_range("bandwidth_hz", self.bandwidth_hz, narrowest_hz, widest_hz)
        check_range("coupling_s", self.coupling_s, -_MOST_COUPLING_S, _MOST_COUPLING_S)
        NEAREST_RANGE.check(self.nearest_m)

    @property
    def rate_hz(self) -> float:
        """The sample rate whose samples lie one bin apart."""
        return LIGHT_MPS / (2 * self.step_m)


Sweep = SteppedFrequency | Fmcw  # the waveforms whose samples lie in frequency, and not in time
Waveform = SteppedFrequency | Fmcw | MatchedFilter | Compressed
_CLASSES: dict[str, Any] = {
    each.kind: each for each in (SteppedFrequency, Fmcw, MatchedFilter, Compressed)
}
# Every key that describe() can give.
WAVEFORM_KEYS = {"waveform"} | {value.name for each in _CLASSES.values() for value in fields(each)}


def describe(waveform: Waveform) -> dict[str, Any]:
    """A waveform as the keys of a file, tag or message."""
    values: dict[str, Any] = {"waveform": waveform.kind}
    for name, value in vars(waveform).items():
        values[name] = value if name == "replica" else float(value)
    return values


def waveform_from(values: Mapping[str, Any]) -> Waveform:
    """The inverse of describe(). Keys that the waveform does not have are ignored."""
    kinds = WAVEFORM_KIND.choices
    if "waveform" not in values:
        raise InputError(f"'waveform' is missing: it must be one of {', '.join(kinds)}")
    kind = check_choice("waveform", str(values["waveform"]).strip().lower(), kinds)
    arguments = {}
    for attribute in fields(_CLASSES[kind]):
        name = attribute.name
        if name in values:
            arguments[name] = values[name] if name == "replica" else _one_real(name, values[name])
        elif attribute.default is MISSING:
            raise InputError(f"a {kind} waveform needs {name!r}")
    return _CLASSES[kind](**arguments)


def _one_real(name: str, value: Any) -> float:
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in REAL_KINDS:
        raise InputError(f"{name} must be one real number")
    return float(array.item())
