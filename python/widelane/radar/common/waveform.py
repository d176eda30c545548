"""What the samples of a pulse are. Ranges count from the pulse's reference range."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from widelane.errors import InputError, check_choice, check_range

LIGHT_MPS = 299_792_458.0
MOST_SAMPLES = 1 << 22
_FARTHEST_M = 1e9


def _check_frequency(name: str, value_hz: float) -> None:
    check_range(name, value_hz, 1e-3, 1e15)


@dataclass(frozen=True)
class SteppedFrequency:
    """Sample m is exp(−j4π f d/c) for a target at d, where f = first_hz + m·step_hz.

    Ranges repeat every c/(2·step_hz); the swath is the one period that starts at `nearest_m`.
    """

    kind: ClassVar[str] = "stepped"
    first_hz: float
    step_hz: float
    nearest_m: float = 0.0

    def __post_init__(self) -> None:
        _check_frequency("first_hz", self.first_hz)
        _check_frequency("the size of step_hz", abs(self.step_hz))
        check_range("nearest_m", self.nearest_m, -_FARTHEST_M, _FARTHEST_M)

    @classmethod
    def centred(cls, first_hz: float, step_hz: float) -> "SteppedFrequency":
        """With the swath centred on the reference range."""
        _check_frequency("the size of step_hz", abs(step_hz))
        return cls(first_hz, step_hz, -LIGHT_MPS / (4 * abs(step_hz)))


@dataclass(frozen=True)
class Fmcw:
    """A dechirped sweep: transmitted times conjugate echo, so a rising sweep beats positive."""

    kind: ClassVar[str] = "fmcw"
    first_hz: float
    slope_hz_per_s: float
    rate_hz: float
    nearest_m: float = 0.0

    def __post_init__(self) -> None:
        _check_frequency("rate_hz", self.rate_hz)
        check_range("the size of slope_hz_per_s", abs(self.slope_hz_per_s), 1e-3, 1e20)
        SteppedFrequency(self.first_hz, self.step_hz, self.nearest_m)

    @property
    def step_hz(self) -> float:
        return self.slope_hz_per_s / self.rate_hz


@dataclass(frozen=True)
class MatchedFilter:
    """Baseband echoes of `replica`, which starts in sample 0 for a target at `nearest_m`."""

    kind: ClassVar[str] = "matched"
    carrier_hz: float
    bandwidth_hz: float
    rate_hz: float
    replica: Any = field(repr=False, compare=False)
    nearest_m: float = 0.0

    def __post_init__(self) -> None:
        _check_frequency("carrier_hz", self.carrier_hz)
        _check_frequency("rate_hz", self.rate_hz)
        check_range("bandwidth_hz", self.bandwidth_hz, self.rate_hz / 1e3, self.rate_hz)
        check_range("nearest_m", self.nearest_m, -_FARTHEST_M, _FARTHEST_M)
        replica = np.asarray(self.replica)
        if replica.dtype.kind not in "iufc" or replica.ndim != 1 or len(replica) > MOST_SAMPLES:
            raise InputError("the replica must be one row of numbers")
        if not (np.isfinite(replica).all() and replica.any()):
            raise InputError("the replica must be finite, and not all zeros")
        object.__setattr__(self, "replica", replica.astype(np.complex64))


@dataclass(frozen=True)
class Compressed:
    """A range profile: bin i lies at nearest_m + i·step_m, and a target at d has the phase
    −4π·carrier_hz·d/c."""

    kind: ClassVar[str] = "compressed"
    carrier_hz: float
    bandwidth_hz: float
    step_m: float
    nearest_m: float = 0.0

    def __post_init__(self) -> None:
        _check_frequency("carrier_hz", self.carrier_hz)
        check_range("step_m", self.step_m, 1e-9, 1e9)
        check_range("bandwidth_hz", self.bandwidth_hz, self.rate_hz / 1e3, self.rate_hz * 1.001)
        check_range("nearest_m", self.nearest_m, -_FARTHEST_M, _FARTHEST_M)

    @property
    def rate_hz(self) -> float:
        return LIGHT_MPS / (2 * self.step_m)


Waveform = SteppedFrequency | Fmcw | MatchedFilter | Compressed
WAVEFORMS: dict[str, Any] = {c.kind: c for c in (SteppedFrequency, Fmcw, MatchedFilter, Compressed)}


def describe(waveform: Waveform) -> dict[str, Any]:
    """Its keys in a file, tag or message."""
    values = {name: v if name == "replica" else float(v) for name, v in vars(waveform).items()}
    return {"waveform": waveform.kind, **values}


def waveform_from(values: Mapping[str, Any]) -> Waveform:
    """The inverse of describe(). Other keys are ignored."""
    if "waveform" not in values:
        raise InputError(f"'waveform' is missing: it must be one of {', '.join(WAVEFORMS)}")
    kind = check_choice("waveform", str(values["waveform"]).strip().lower(), WAVEFORMS)
    arguments = {}
    for setting in fields(WAVEFORMS[kind]):
        if setting.name in values:
            value = values[setting.name]
            arguments[setting.name] = (
                value if setting.name == "replica" else _real(setting.name, value)
            )
        elif setting.default is MISSING:
            raise InputError(f"a {kind} waveform needs {setting.name!r}")
    return WAVEFORMS[kind](**arguments)


def _real(name: str, value: Any) -> float:
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "iuf":
        raise InputError(f"{name} must be one real number")
    return float(array.item())


def even_steps(frequencies_hz: np.ndarray) -> tuple[float, float]:
    """The first frequency and the step. Rounding, as to float32, is not unevenness."""
    given = np.asarray(frequencies_hz).ravel()
    if given.dtype.kind not in "iuf" or len(given) < 2 or not np.isfinite(given).all():
        raise InputError("the frequencies must be two or more finite numbers")
    values = given.astype(np.float64)
    step_hz = (values[-1] - values[0]) / (len(values) - 1)
    off_hz = np.abs(values - np.linspace(values[0], values[-1], len(values)))
    if off_hz.max() > 0.002 * abs(step_hz) + 1.2e-7 * np.abs(values).max():
        worst = int(off_hz.argmax())
        raise InputError(
            f"the frequency steps are uneven: number {worst} is {off_hz[worst]:g} Hz off"
        )
    return float(values[0]), float(step_hz)
