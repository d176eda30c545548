"""The messages that carry a GPS receiver's results, both ways."""

import math
from dataclasses import MISSING, fields
from typing import Any, TypeVar

import numpy as np
from gnuradio.widelane.base.block import Publish
from gnuradio.widelane.base.messages import Fields, Pmt, to_pdu, to_pmt

from widelane import InputError
from widelane.errors import check_count
from widelane.gnss import (
    Ephemeris,
    Fix,
    Ionosphere,
    NavigationFile,
    Observation,
    Position,
    Status,
    nmea_sentences,
)
from widelane.gnss.navigation.fix import solution_fields
from widelane.gnss.signals.signal import check_prn

FIX_PORTS = ("fix", "observations", "nmea")
_LAST_MS = 7 * 10**12  # of GPS time, in about 2200
_LARGEST = 1e13
_Record = TypeVar("_Record")


def publish_fix(publish: Publish, fix: Fix) -> None:
    publish("fix", fix, fix_to_pmt)
    publish("observations", fix, _observations_to_pmt)
    publish("nmea", fix, _nmea_to_pmt)


def publish_status(publish: Publish, status: Status) -> None:
    publish("status", status)
    names = ("sample", "time_s", "jammers", "spoofed_prns")
    publish("jammers", {name: getattr(status, name) for name in names})


def fix_to_pmt(fix: Fix) -> Pmt:
    values = solution_fields(fix)
    # PMT text is never freed, so the time goes as a number.
    return to_pmt({"unix_s": values.pop("utc").timestamp(), **values})


def _observations_to_pmt(fix: Fix) -> Pmt:
    names = ("time_s", "gps_week", "tow_s", "epoch_ms", "position", "observations", "navigation")
    return to_pmt({name: getattr(fix, name) for name in names})


def _nmea_to_pmt(fix: Fix) -> Pmt:
    return to_pdu({"time_s": fix.time_s}, np.frombuffer(nmea_sentences(fix), np.uint8))


def read_record(kind: type[_Record], message: Fields) -> _Record:
    """A dataclass of finite numbers and flags."""
    values: dict[str, Any] = {}
    readers: dict[Any, Any] = {int: message.integer, bool: message.flag}
    for field in fields(kind):  # type: ignore[arg-type]
        if field.name in message or field.default is MISSING:
            values[field.name] = readers.get(field.type, message.number)(field.name)
            if not abs(values[field.name]) < _LARGEST:
                raise InputError(f"{field.name!r} is out of range")
    if "prn" in values:
        check_prn(values["prn"])
    return kind(**values)


def read_observations(
    message: Pmt,
) -> tuple[int, Position, list[Observation], NavigationFile | None]:
    """The arguments of RinexWriter.add()."""
    epoch, navigation = Fields(message), None
    if "navigation" in epoch:
        news, ionosphere = Fields(epoch.raw("navigation")), None
        if "ionosphere" in news:
            model = Fields(news.raw("ionosphere"))
            alpha, beta = (tuple(model.numbers(name, 4)) for name in ("alpha", "beta"))
            ionosphere = Ionosphere(alpha, beta)
        ephemerides = [read_record(Ephemeris, each) for each in news.dicts("ephemerides")]
        for each in ephemerides:
            check_count("toc", math.floor(each.toc), 0, _LAST_MS // 1000)
        leap_s = check_count("leap_s", news.integer("leap_s"), 0, 999) if "leap_s" in news else None
        navigation = NavigationFile(ephemerides, ionosphere, leap_s)
    return (
        check_count("epoch_ms", epoch.integer("epoch_ms"), 0, _LAST_MS),
        read_record(Position, Fields(epoch.raw("position"))),
        [read_record(Observation, each) for each in epoch.dicts("observations")],
        navigation,
    )
