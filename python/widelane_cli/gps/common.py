"""What `gps acquire` and `gps receive` share."""

from datetime import timedelta
from typing import Any

from widelane import InputError
from widelane.gnss import L1CA, SIGNALS, Fix
from widelane.recording import Recording
from widelane_cli.common.options import open_input
from widelane_cli.common.output import NO_SIGNAL, note

# A fix may fall just short of the whole second that it should be printed as.
_ROUND_UP = timedelta(milliseconds=5)


def report_no_signal(recording: Recording, samples: int, cause: str | None = None) -> int:
    """Tell the user why no satellite was found, or what to check, and return the exit status."""
    cause = cause or "the antenna may have no sky, no power, or a wideband jammer on it"
    note(
        f"no satellite found in {samples / recording.rate_hz:.3g} s at {recording.rate_hz / 1e6:g} "
        f"Msps with an IF of {recording.if_hz / 1e6:g} MHz: {cause}. Otherwise "
        "check --rate, --format, --channels, --signal and --if"
    )
    return NO_SIGNAL


def check_length(recording: Recording, samples: int | None) -> None:
    """Refuse an input that is too short to search. A stream's length is None until it ends."""
    if samples is not None and samples < recording.rate_hz * L1CA.period_s:
        raise InputError(f"the input's {samples} samples are less than one code period of 1 ms")


def open_gps_input(options: dict[str, Any]) -> Recording:
    """The recording that the options name, at the baseband of the chosen signal."""
    if options["near"] and not options["nav"]:
        raise InputError("--near is used only with --nav")
    recording = open_input(options, carrier_hz=SIGNALS[options["signal"]].carrier_hz)
    check_length(recording, recording.samples)
    return recording.starting_at(options["time"]) if options["time"] else recording


def shared_settings(options: dict[str, Any], recording: Recording) -> dict[str, Any]:
    """The arguments that the acquisition and receiver blocks both take."""
    return {
        "rate_hz": recording.rate_hz,
        "elements": recording.channels,
        "sample_type": recording.sample_type,
        "start": recording.start,
        "signal": options["signal"],
        "taps": options["taps"],
        "blanking": options["blanking"],
        "max_doppler_hz": options["max_doppler_hz"],
        "navigation_file": options["nav"] or "",
        "near": options["near"] or (),
        "threads": options["threads"],
    }


def fix_line(fix: Fix) -> str:
    """A fix as one line of text."""
    utc = fix.utc + _ROUND_UP
    return (
        f"{fix.time_s:8.2f} s  {utc:%Y-%m-%d %H:%M:%S}Z  {fix.lat_deg:11.7f} "
        f"{fix.lon_deg:12.7f} {fix.height_m:8.1f} m  {fix.satellites:2d} satellites"
    )
