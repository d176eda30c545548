"""What `gps acquire` and `gps receive` share."""

from datetime import timedelta
from typing import TYPE_CHECKING, Any

from widelane.gnss import SIGNALS, Detection, Fix, Satellite
from widelane.gnss.signals.catalogue import choose_signals
from widelane.gnss.signals.signal import L1_HZ
from widelane.recording import Recording
from widelane_cli.common.output import NO_SIGNAL, note
from widelane_cli.gps.inputs import BandFile, sample_type_of

if TYPE_CHECKING:  # a receiver has no need of the simulator
    from widelane.gnss import SatelliteTruth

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


def shared_settings(options: dict[str, Any], bands: list[BandFile]) -> dict[str, Any]:
    """The arguments that the acquisition and receiver blocks both take."""
    recording, signal = bands[0].recording, options["signal"]
    if len(bands) == 1:
        signal = choose_signals(signal, recording.rate_hz, bands[0].carrier_hz).name
    return {
        "rate_hz": recording.rate_hz,
        "elements": recording.channels,
        "sample_type": sample_type_of(bands),
        "start": recording.start,
        "signal": signal,
        "taps": options["taps"],
        "blanking": options["blanking"],
        "max_doppler_hz": options["max_doppler_hz"],
        "navigation_file": options["nav"] or "",
        "near": options["near"] or (),
        "threads": options["threads"],
    }


def label(found: "Detection | Satellite | SatelliteTruth") -> str:
    """A satellite and its signal, for a table: such as 5, E11, or E11 e5a."""
    is_l1 = SIGNALS[found.signal].carrier_hz == L1_HZ
    return found.satellite_id.label + ("" if is_l1 else f" {found.signal}")


def fix_line(fix: Fix) -> str:
    """A fix as one line of text."""
    utc = fix.utc + _ROUND_UP
    return (
        f"{fix.time_s:8.2f} s  {utc:%Y-%m-%d %H:%M:%S}Z  {fix.lat_deg:11.7f} "
        f"{fix.lon_deg:12.7f} {fix.height_m:8.1f} m  {fix.satellites:2d} satellites"
    )
