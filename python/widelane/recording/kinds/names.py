"""What recording programs write into their files' names."""

import re
from datetime import UTC, datetime
from pathlib import Path

from widelane.recording.captures import Capture, unix_seconds
from widelane.recording.dataset import Dataset

_GQRX = re.compile(r"gqrx_\d{8}_\d{6}_(?P<centre_hz>\d+)_(?P<rate_hz>\d+)_fc(?![a-z])")
# Only these programs' names are trusted: elsewhere "4MHz" may be a rate, or a rounded frequency.
_BEFORE_FREQUENCY = (
    r"\d{8}_\d{6}Z_",  # SDR#, HDSDR and SDRuno
    r"(?:SDRSharp|HDSDR|SDRuno|SDRconnect_IQ)_\d{8}_\d{6}_",  # the same, in local time
    r"\d\d-\d\d-\d\d_",  # later versions of SDR#
    r"baseband_",  # SDR++
    r"\d\d-[a-z]{3}-\d{4} \d{6}\.\d{3} ",  # SDR Console
)
_FREQUENCY = re.compile(rf"(?:{'|'.join(_BEFORE_FREQUENCY)})(\d+(?:\.\d+)?)([kM]?)Hz", re.I)
_PREFIXES = {"": "", "k": "e3", "m": "e6"}
# Only times that are known to be UTC. SDR++ and others write the local time.
_UTC_TIMES = {
    r"gqrx_(\d{8}_\d{6})_": "%Y%m%d_%H%M%S",
    r"(\d{8}_\d{6})Z": "%Y%m%d_%H%M%S",  # SDR#, HDSDR and SDRuno
    r"(\d{4}-\d\d-\d\dT\d\d_\d\d_\d\d_\d{3})": "%Y-%m-%dT%H_%M_%S_%f",  # SDRangel
}


def described_by_name(path: Path) -> Dataset:
    """A raw file, with what its name says if gqrx gave it."""
    match = _GQRX.search(path.name)
    if not match:
        return Dataset(path)
    return Dataset(
        path,
        datatype="cf32_le",
        rate_hz=float(match["rate_hz"]),
        frequency_hz=float(match["centre_hz"]),
        captures=start_in_name(path),
    )


def frequency_in_name(path: Path) -> float | None:
    """The centre frequency in hertz, if a known program wrote it into the name."""
    match = _FREQUENCY.search(path.name)
    return float(match[1] + _PREFIXES[match[2].lower()]) if match else None


def start_in_name(path: Path) -> tuple[Capture, ...]:
    """The capture of the first sample if the name gives its time in UTC, and otherwise none."""
    for pattern, layout in _UTC_TIMES.items():
        if match := re.search(pattern, path.name):
            try:
                start = datetime.strptime(match[1], layout).replace(tzinfo=UTC)
            except ValueError:  # digits that only look like a date
                continue
            return (Capture(0, unix_s=unix_seconds(start)),)
    return ()
