"""What a simulation can hold beyond its options, and the TOML file that describes it."""

import math
import os
import tomllib
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from widelane.errors import InputError, check_range
from widelane.gnss.signals.identity import satellite_of
from widelane.gnss.simulation.jammers import Jammer
from widelane.gnss.simulation.motion.path_file import read_path
from widelane.gnss.simulation.motion.turn import Turn
from widelane.gnss.simulation.radio.oscillator import Oscillator
from widelane.gnss.simulation.spoofers import Spoofer

MAX_ECHO_M = 3e5  # a millisecond of flight, after which the codes repeat


@dataclass(frozen=True, kw_only=True)
class Echo:
    """A late copy of the satellites' signals from another direction: a reflection or a repeater.

    Attributes:
        delay_m: How much longer its path is than the direct one.
        gain_db: Its power over that of the direct signal.
        azimuth_deg: Where it comes from, clockwise from north.
        elevation_deg: Where it comes from, above the horizon.
        prn: The one satellite that is reflected, which must be in view at the start. With None,
            all are repeated. Here and below it is an extended PRN, such as 311 for Galileo's 11.
    """

    delay_m: float
    gain_db: float
    azimuth_deg: float
    elevation_deg: float
    prn: int | None = None

    def __post_init__(self) -> None:
        check_range("an echo's delay_m", self.delay_m, 0, MAX_ECHO_M)
        check_range("an echo's gain_db", self.gain_db, -100, 60)
        check_range("an echo's azimuth_deg", self.azimuth_deg, -360, 360)
        check_range("an echo's elevation_deg", self.elevation_deg, -90, 90)
        if self.prn is not None:
            satellite_of(self.prn)


@dataclass(frozen=True, kw_only=True)
class Fade:
    """A loss of signal for a time, as under trees or behind a building. Fades add up in dB.

    Attributes:
        loss_db: How much weaker the signal and its echoes become. A blockage is 60 or more.
        start_s: When the loss starts to grow, from the first sample.
        stop_s: When it starts to go away.
        ramp_s: How long it takes to grow, and to go away, at a steady rate in dB.
        prn: The one satellite that fades. With None, all do.
    """

    loss_db: float
    start_s: float = 0.0
    stop_s: float = math.inf
    ramp_s: float = 0.0
    prn: int | None = None

    def __post_init__(self) -> None:
        check_range("a fade's loss_db", self.loss_db, 0, 200)
        check_range("a fade's start_s", self.start_s, 0, 1e6)
        check_range("a fade's stop_s", self.stop_s, self.start_s, math.inf)
        check_range("a fade's ramp_s", self.ramp_s, 0, 1e6)
        if self.prn is not None:
            satellite_of(self.prn)

    def losses_db(self, time_s: np.ndarray) -> np.ndarray:
        """The loss at each of some times.

        Args:
            time_s: The times from the first sample.
        """
        if not self.ramp_s:
            return self.loss_db * ((self.start_s <= time_s) & (time_s < self.stop_s))
        growing_s = np.clip(np.minimum(time_s, self.stop_s) - self.start_s, 0, self.ramp_s)
        shrinking_s = np.maximum(time_s - self.stop_s, 0)
        return self.loss_db * np.maximum(growing_s - shrinking_s, 0) / self.ramp_s


@dataclass(frozen=True, kw_only=True)
class Fault:
    """An error of one satellite's clock that its message does not tell of.

    Attributes:
        prn: The satellite, which must be in view at the start.
        step_m: What its range gains at once.
        rate_mps: How fast that then grows.
        start_s: When, from the first sample.
    """

    prn: int
    step_m: float = 0.0
    rate_mps: float = 0.0
    start_s: float = 0.0

    def __post_init__(self) -> None:
        satellite_of(self.prn)
        check_range("a fault's step_m", self.step_m, -1e6, 1e6)
        check_range("a fault's rate_mps", self.rate_mps, -1e3, 1e3)
        check_range("a fault's start_s", self.start_s, 0, 1e6)

    def errors_m(self, time_s: np.ndarray) -> np.ndarray:
        """The range's error at each of some times.

        Args:
            time_s: The times from the first sample.
        """
        since_s = time_s - self.start_s
        return np.where(since_s >= 0, self.step_m + self.rate_mps * since_s, 0.0)


@dataclass(frozen=True)
class Gap:
    """Samples that the radio drops.

    Attributes:
        start_s: The time of the first that is dropped, from the recording's first sample.
        duration_s: How long the gap lasts.
    """

    start_s: float
    duration_s: float

    def __post_init__(self) -> None:
        check_range("a gap's start_s", self.start_s, 0, 1e6)
        check_range("a gap's duration_s", self.duration_s, 0, 1e6)

    def samples(self, rate_hz: float) -> range:
        """The indices of the dropped samples.

        Args:
            rate_hz: The sample rate.
        """
        end_s = self.start_s + self.duration_s
        return range(round(self.start_s * rate_hz), round(end_s * rate_hz))


# The keys of a file: those that take one number or a list, those that take one number, and those
# of one table or of many, each with the Simulator's argument and the class of its entries.
_LIST_KEYS = (
    *("cn0_dbhz", "gain_errors_db", "phase_errors_deg", "delay_errors_ns", "sample_offsets"),
    *("dc_offsets", "iq_gain_errors_db", "iq_phase_errors_deg"),
)
_NUMBER_KEYS = (
    *("satellites", "horizon_deg", "horizon_loss_db", "pattern_ripple_db", "coupling_db"),
    *("bandwidth_hz", "clock_drift", "adc_bits", "noise_counts"),
)
_SINGLE_TABLE_KEYS: dict[str, tuple[str, Any]] = {
    "turn": ("path", Turn),
    "oscillator": ("oscillator", Oscillator),
}
_TABLE_KEYS: dict[str, tuple[str, Any]] = {
    "jammer": ("jammers", Jammer),
    "echo": ("echoes", Echo),
    "fade": ("fades", Fade),
    "fault": ("faults", Fault),
    "spoofer": ("spoofers", Spoofer),
    "gap": ("gaps", Gap),
}
_KEYS = (*_LIST_KEYS, *_NUMBER_KEYS, "path", *_SINGLE_TABLE_KEYS, *_TABLE_KEYS)


def read_scenario(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read a scenario, and return it as keyword arguments for Simulator.

    Args:
        path: A TOML file, with the keys that docs/gps-simulator.md lists.
    """
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        if "path" in document and "turn" in document:
            raise InputError("give a path or a [turn], not both")
        folder = Path(path).parent
        return dict(_as_argument(key, value, folder) for key, value in document.items())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML: {error}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _as_argument(key: str, value: Any, folder: Path) -> tuple[str, Any]:
    """The name and value of the Simulator's argument that a key of a file in `folder` sets."""
    values = value if isinstance(value, list) else [value]
    if key in _TABLE_KEYS:
        argument, entry_class = _TABLE_KEYS[key]
        return argument, [_read_table(key, entry_class, table) for table in values]
    if key in _SINGLE_TABLE_KEYS:
        argument, entry_class = _SINGLE_TABLE_KEYS[key]
        if not isinstance(value, dict):
            raise InputError(f"{key} needs one [{key}] table")
        return argument, _read_table(key, entry_class, value)
    if key == "path":
        if not isinstance(value, str):
            raise InputError(f"path must be a file's name in quotes, not {value!r}")
        return key, read_path(folder / value)
    if key == "delay_errors_ns":
        return "delay_errors_s", [_number(key, each) * 1e-9 for each in values]
    if key in _LIST_KEYS:
        return key, [_number(key, each) for each in values]
    if key in _NUMBER_KEYS:
        return key, _number(key, value)
    raise InputError(f"{key!r} is none of {', '.join(_KEYS)}")


def _number(key: str, value: Any) -> Any:
    if type(value) not in (int, float):  # isinstance() would take true and false too
        raise InputError(f"{key} must be a number, not {value!r}")
    return value


def _read_table(name: str, entry_class: Any, table: Any) -> Any:
    """A Jammer, an Echo or the like, from a table that has its fields as keys."""
    if not isinstance(table, dict):
        raise InputError(f"each {name} needs a [[{name}]] table")
    title = f"[{name}]" if name in _SINGLE_TABLE_KEYS else f"[[{name}]]"
    known = [field.name for field in fields(entry_class)]
    required = [field.name for field in fields(entry_class) if field.default is MISSING]
    if unknown := sorted(table.keys() - known):
        raise InputError(f"{title} has no {unknown[0]!r}; it takes {', '.join(known)}")
    if missing := [key for key in required if key not in table]:
        raise InputError(f"{title} needs {', '.join(missing)}")
    values = {
        key: str(value).lower() if key in ("kind", "band", "signal") else _number(key, value)
        for key, value in table.items()
    }
    return entry_class(**values)
