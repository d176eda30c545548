"""The NMEA and the RTCM of `gps receive`, which other programs read as they come."""

import os
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from widelane import InputError
from widelane.address import Address
from widelane.files import STANDARD_OUTPUT, STANDARD_OUTPUT_FD
from widelane.gnss import Fix, NoFix, Observed, RtcmEncoder, nmea_sentences, void_sentences
from widelane.logs import FileLog, Log, is_serial_port, open_log
from widelane_cli.common.destinations import may_write
from widelane_cli.common.output import Output

_KINDS = {"nmea": "NMEA", "rtcm": "RTCM"}  # by their options
# The options that only RTCM uses, by the RtcmEncoder's argument that each gives.
_RTCM_OPTIONS = {"survey_s": "--survey", "station_id": "--station-id"}
_OUTPUTS = ("nmea", "rtcm", "rinex", "learn_steering", "plot")


def check_feed_options(options: dict[str, Any], output: Output) -> None:
    """Refuse options that do not go together, and leave standard output to a feed that wants it."""
    for name, flag in _RTCM_OPTIONS.items():
        if options[name] is not None and options["rtcm"] is None:
            raise InputError(f"{flag} is used only with --rtcm")
    if options["survey_s"] and options["fixed_position"]:
        raise InputError("--survey finds the position that --fixed-position gives: use one")
    if options["baud"] and not feed_files(options):
        raise InputError("--baud is used only with a serial port as --nmea or --rtcm")
    if options["nmea"] == options["rtcm"] == STANDARD_OUTPUT:
        raise InputError("--nmea and --rtcm cannot both go to standard output")
    for name in _KINDS:
        if options[name] == STANDARD_OUTPUT:
            output.take_standard_output(f"--{name}")
    is_terminal = os.isatty(STANDARD_OUTPUT_FD) and not is_serial_port(STANDARD_OUTPUT_FD)
    if options["rtcm"] == STANDARD_OUTPUT and is_terminal:
        raise InputError("standard output is a terminal: pipe --rtcm - into a program")


def feed_files(options: dict[str, Any]) -> dict[str, Path]:
    """The feeds that do not go to a server, by their kind."""
    return {kind: options[name] for name, kind in _KINDS.items() if isinstance(options[name], Path)}


class Feeds:
    """Sends each event to the feeds that were asked for.

    Args:
        options: The command's.
        files: Closes the feeds.
        is_from_file: A file's log can be made again, so it is replaced. That of a stream cannot,
            and is added to.
    """

    def __init__(self, options: dict[str, Any], files: ExitStack, *, is_from_file: bool) -> None:
        given = {name: options[name] for name in _RTCM_OPTIONS if options[name] is not None}
        self._encoder = RtcmEncoder(interval_s=options["fix_interval_s"], **given)
        self._options, self._overwrite = options, options["overwrite"] or is_from_file
        self._logs = {
            name: files.enter_context(closing(self._open(name))) for name in _KINDS if options[name]
        }
        self._with_results: set[str] = set()

    def add(self, event: Fix | NoFix | Observed) -> None:
        if "nmea" in self._logs and isinstance(event, Fix):
            self._write("nmea", nmea_sentences(event))
        if "nmea" in self._logs and isinstance(event, NoFix):
            self._logs["nmea"].write_filler(void_sentences())
        if "rtcm" in self._logs and not isinstance(event, NoFix):
            position = event.position if isinstance(event, Fix) else None
            epoch = event.epoch_ms, position, event.observations, event.navigation
            self._write("rtcm", self._encoder.encode(*epoch))

    def finish(self) -> dict[str, Any]:
        """End the feeds, and return what they add to the command's result."""
        result = {}
        if "rtcm" in self._logs:
            self._write("rtcm", self._encoder.flush())
            survey = self._encoder.survey
            result["station"] = survey.position and vars(survey.position) | {"fixes": survey.fixes}
        for name, log in self._logs.items():
            where, has_result = self._options[name], name in self._with_results
            if isinstance(where, Address) or may_write(where, has_result=has_result):
                log.finish()
        return result

    def _write(self, name: str, records: bytes) -> None:
        if records:
            self._with_results.add(name)
            self._logs[name].write(records)

    def _open(self, name: str) -> Log:
        options, where = self._options, self._options[name]
        is_only_output = not any(options[other] for other in _OUTPUTS if other != name)
        if where == STANDARD_OUTPUT and is_only_output and not is_serial_port(STANDARD_OUTPUT_FD):
            # There is nothing else to work for, so we wait for the reader and end when it does.
            return FileLog(where, _KINDS[name], overwrite=False)
        return open_log(where, _KINDS[name], overwrite=self._overwrite, baud=options["baud"] or 0)
