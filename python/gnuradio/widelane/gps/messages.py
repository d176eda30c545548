"""Writes and reads the messages that carry a GPS receiver's results."""

import math
from dataclasses import MISSING, fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from gnuradio.widelane.base.block import Publish
from gnuradio.widelane.base.messages import Fields, Pmt, to_pdu, to_pmt

from widelane import InputError
from widelane.errors import check_choice, check_count, check_range
from widelane.gnss import (
    Ephemeris,
    Fix,
    Ionosphere,
    NavigationFile,
    NoFix,
    Observation,
    Observed,
    Position,
    Reason,
    Repairs,
    Status,
    Trust,
    nmea_sentences,
    void_sentences,
)
from widelane.gnss.formats.rinex_records import MESSAGES_OF
from widelane.gnss.navigation.fix import solution_fields
from widelane.gnss.signals.catalogue import SIGNALS
from widelane.gnss.signals.identity import SatelliteId, System, check_prn, satellite_of

FIX_PORTS = ("fix", "observations", "nmea")
STATUS_PORTS = ("status", "jammers")

# Any block may send a message, so values that would overflow a date or a format are refused.
_LAST_GPS_MS = 7 * 10**12  # in about the year 2200
_LAST_UNIX_S = 2**33  # in 2242
_MOST_LEAP_S = 999
_LARGEST_VALUE = 1e13
_KLOBUCHAR_TERMS = 4  # of alpha, and of beta

_TEXTS = {  # the fields that hold a name, and those that they may hold
    "signal": list(SIGNALS),
    "message": [name for names in MESSAGES_OF.values() for name in names],
    "band": ["L1", "L5"],
}

_Record = TypeVar("_Record")


class ObservedEpoch(NamedTuple):
    """What an `observations` message holds, in the order that RinexWriter.add() takes it."""

    epoch_ms: int
    position: Position | None
    observations: list[Observation]
    navigation: NavigationFile | None


def publish_fix(publish: Publish, fix: Fix | NoFix | Observed) -> None:
    """Send a fix on each of FIX_PORTS, or else void NMEA or the observations alone."""
    if isinstance(fix, NoFix):
        publish("nmea", fix, _void_to_pmt)
        return
    if isinstance(fix, Observed):
        publish("observations", fix, _observed_to_pmt)
        return
    publish("fix", fix, fix_to_pmt)
    publish("observations", fix, _observations_to_pmt)
    publish("nmea", fix, _nmea_to_pmt)


def publish_status(publish: Publish, status: Status) -> None:
    """Send a status on each of STATUS_PORTS."""
    publish("status", status)
    names = ("sample", "time_s", "jammers", "spoofers", "spoofed_prns")
    publish("jammers", {name: getattr(status, name) for name in names})


def fix_to_pmt(fix: Fix) -> Pmt:
    """A `fix` message."""
    values = solution_fields(fix)
    # PMT text is never freed, so the time goes as a number.
    utc = values.pop("utc")
    return to_pmt({"unix_s": utc.timestamp(), **values})


def _observations_to_pmt(fix: Fix) -> Pmt:
    names = ("time_s", "gps_week", "tow_s", "epoch_ms", "position", "observations", "navigation")
    return to_pmt({name: getattr(fix, name) for name in names})


def _observed_to_pmt(observed: Observed) -> Pmt:
    """What only a fix tells is left out."""
    unknown = dict.fromkeys(("azimuth_deg", "elevation_deg", "residual_m"))
    observations = [vars(each) | unknown for each in observed.observations]
    return to_pmt(vars(observed) | {"observations": observations})


def _nmea_to_pmt(fix: Fix) -> Pmt:
    return to_pdu({"time_s": fix.time_s}, np.frombuffer(nmea_sentences(fix), np.uint8))


def _void_to_pmt(no_fix: NoFix) -> Pmt:
    metadata = {"time_s": no_fix.time_s, "no_fix": no_fix.reason}
    return to_pdu(metadata, np.frombuffer(void_sentences(), np.uint8))


def trust_fields(trust: Trust) -> dict[str, Any]:
    """The keys of a `correlations` message that say what navigation may use."""
    lists = {"vouched_for": trust.vouched_for, "pulled": trust.pulled}
    prns = {
        name: sorted(each.extended_prn for each in listed) or None for name, listed in lists.items()
    }
    return vars(trust) | prns


def read_trust(message: Fields) -> Trust:
    """That of a `correlations` message. One that does not speak of it allows everything."""

    def satellites(name: str) -> frozenset[SatelliteId]:
        prns = message.numbers(name) if name in message else []
        return frozenset(satellite_of(round(prn)) for prn in prns)

    def flag(name: str) -> bool:
        return name in message and message.flag(name)

    doubt = None
    if "doubt" in message:
        doubt = Reason(check_choice("doubt", message.text("doubt"), [*Reason]))
    return Trust(
        doubt=doubt,
        vouched_for=satellites("vouched_for"),
        is_from_sky=flag("is_from_sky"),
        is_spoofed=flag("is_spoofed"),
        may_leak=flag("may_leak"),
        pulled=satellites("pulled"),
    )


def repair_fields(repairs: Repairs) -> dict[str, Any]:
    """The keys of a `channels` message that say what is wrong with the radio."""
    return vars(repairs) | {"sample_offsets": list(repairs.sample_offsets) or None}


def read_repairs(message: Fields, elements: int) -> Repairs | None:
    """Those of a `channels` message, or None if it does not speak of them."""
    if "inverted" not in message:
        return None
    offsets = message.numbers("sample_offsets", elements) if "sample_offsets" in message else []
    return Repairs(
        sample_offsets=tuple(
            round(check_range("an offset", n, 0, _LARGEST_VALUE)) for n in offsets
        ),
        inverted=message.flag("inverted"),
        tuning_error_hz=message.number("tuning_error_hz", 0.0),
        one_antenna="one_antenna" in message and message.flag("one_antenna"),
    )


def check_unix_s(unix_s: float) -> float:
    """Return the time of a `fix` message, or raise InputError if it is no date."""
    return check_range("unix_s", unix_s, 0, _LAST_UNIX_S)


def read_record(kind: type[_Record], message: Fields) -> _Record:
    """Read a dataclass of numbers and flags from a dict. Fields with defaults may be missing."""
    values: dict[str, Any] = {}
    for field in fields(kind):  # type: ignore[arg-type]
        has_default = field.default is not MISSING or field.default_factory is not MISSING
        if field.name not in message and has_default:
            continue
        if field.name in _TEXTS:
            values[field.name] = check_choice(
                field.name, message.text(field.name), _TEXTS[field.name]
            )
            continue
        if field.name == "extras":
            values["extras"] = _read_extras(Fields(message.raw("extras")))
            continue
        if field.type is System:
            values[field.name] = System(check_choice("system", message.text("system"), [*System]))
            continue
        value: float
        if field.type is bool:
            value = message.flag(field.name)
        elif field.type is int:
            value = message.integer(field.name)
        else:
            value = message.number(field.name)
        if not abs(value) < _LARGEST_VALUE:  # This refuses NaN too.
            raise InputError(f"{field.name!r} is out of range")
        values[field.name] = value
    if "prn" in values:
        check_prn(values["prn"], values.get("system", System.GPS))
    return kind(**values)


def _read_extras(extras: Fields) -> dict[str, float]:
    largest = _LARGEST_VALUE
    return {name: check_range(name, extras.number(name), -largest, largest) for name in extras}


def read_observations(message: Pmt, signal: str = "l1ca") -> ObservedEpoch:
    """Read an `observations` message, or raise InputError. `signal` is for those that name none."""
    epoch = Fields(message)
    position = navigation = None
    if "position" in epoch:
        position = read_record(Position, Fields(epoch.raw("position")))
    if "navigation" in epoch:
        navigation = _read_navigation(Fields(epoch.raw("navigation")))
    return ObservedEpoch(
        epoch_ms=check_count("epoch_ms", epoch.integer("epoch_ms"), 0, _LAST_GPS_MS),
        position=position,
        observations=[_read_observation(each, signal) for each in epoch.dicts("observations")],
        navigation=navigation,
    )


def _read_observation(message: Fields, signal: str) -> Observation:
    observation = read_record(Observation, message)
    observation = observation if "signal" in message else replace(observation, signal=signal)
    if observation.system not in SIGNALS[observation.signal].systems:
        raise InputError(f"{observation.satellite_id} does not send {observation.signal}")
    return observation


def _read_navigation(navigation: Fields) -> NavigationFile:
    ionosphere = None
    if "ionosphere" in navigation:
        model = Fields(navigation.raw("ionosphere"))
        ionosphere = Ionosphere(
            alpha=tuple(model.numbers("alpha", _KLOBUCHAR_TERMS)),
            beta=tuple(model.numbers("beta", _KLOBUCHAR_TERMS)),
        )
    ephemerides = [read_record(Ephemeris, each) for each in navigation.dicts("ephemerides")]
    for ephemeris in ephemerides:
        check_count("toc", math.floor(ephemeris.toc), 0, _LAST_GPS_MS // 1000)
    leap_s = None
    if "leap_s" in navigation:
        leap_s = check_count("leap_s", navigation.integer("leap_s"), 0, _MOST_LEAP_S)
    return NavigationFile(ephemerides, ionosphere, leap_s)
