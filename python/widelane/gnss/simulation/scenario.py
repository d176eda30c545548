"""What a simulation can hold beyond its options, and the TOML file that describes it."""

import os
import tomllib
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any

from widelane.errors import InputError, check_range
from widelane.gnss.signals.identity import check_prn
from widelane.gnss.simulation.jammers import Jammer

MAX_ECHO_M = 3e5


@dataclass(frozen=True, kw_only=True)
class Echo:
    """A late copy of one satellite from another direction. Without `prn`, a repeater of all."""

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
            check_prn(self.prn)


@dataclass(frozen=True)
class Gap:
    """Samples that the radio drops."""

    start_s: float
    duration_s: float

    def __post_init__(self) -> None:
        check_range("a gap's start_s", self.start_s, 0, 1e6)
        check_range("a gap's duration_s", self.duration_s, 0, 1e6)


_TABLES: dict[str, tuple[str, Any]] = {
    "jammer": ("jammers", Jammer),
    "echo": ("echoes", Echo),
    "gap": ("gaps", Gap),
}
_LISTS = ("cn0_dbhz", "gain_errors_db", "phase_errors_deg", "delay_errors_ns")
_NUMBERS = ("satellites", "horizon_deg", "clock_drift", "adc_bits", "noise_counts")


def read_scenario(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Keyword arguments for Simulator; docs/gps-simulator.md gives the format."""
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        return dict(_setting(name, value) for name, value in document.items())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML: {error}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _setting(name: str, value: Any) -> tuple[str, Any]:
    values = value if isinstance(value, list) else [value]
    if name in _TABLES:
        keyword, kind = _TABLES[name]
        return keyword, [_entry(name, kind, each) for each in values]
    if name == "delay_errors_ns":
        return "delay_errors_s", [_number(name, each) * 1e-9 for each in values]
    if name in _LISTS:
        return name, [_number(name, each) for each in values]
    if name in _NUMBERS:
        return name, _number(name, value)
    raise InputError(f"{name!r} is none of {', '.join([*_LISTS, *_NUMBERS, *_TABLES])}")


def _number(name: str, value: Any) -> Any:
    if type(value) not in (int, float):
        raise InputError(f"{name} must be a number, not {value!r}")
    return value


def _entry(name: str, kind: Any, table: Any) -> Any:
    if not isinstance(table, dict):
        raise InputError(f"each {name} needs a [[{name}]] table")
    required = {field.name: field.default is MISSING for field in fields(kind)}
    if unknown := sorted(table.keys() - required.keys()):
        raise InputError(f"[[{name}]] has no {unknown[0]!r}; it takes {', '.join(required)}")
    if missing := [key for key, needed in required.items() if needed and key not in table]:
        raise InputError(f"[[{name}]] needs {', '.join(missing)}")
    return kind(**{k: str(v).lower() if k == "kind" else _number(k, v) for k, v in table.items()})
