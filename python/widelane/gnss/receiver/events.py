"""Fixes and statuses as the plain values that JSON output holds."""

from collections.abc import Mapping
from typing import Any

_SATELLITE = ("system", "prn", "signal", "locked", "doppler_hz", "cn0_dbhz", "element_cn0_dbhz")
_OF_BAND = (
    *("clipped", "blanked", "excised", "taps", "sample_offsets"),
    *("spectrum_inverted", "level_dbfs", "channel_delays_s", "steering_table"),
)


def _fields(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else vars(value)


def status_fields(status: Any) -> dict[str, Any]:
    """Of a Status, or of its message, which leaves out what is None."""
    fields, direction = _fields(status), {"azimuth_deg": None, "elevation_deg": None, "band": None}
    return {
        "satellites": [{n: _fields(each)[n] for n in _SATELLITE} for each in fields["satellites"]],
        "jammers": [{**direction, **_fields(jammer)} for jammer in fields["jammers"]],
        "spoofers": [direction | dict(_fields(each)) for each in fields.get("spoofers", ())],
        "withheld_fixes": fields.get("withheld_fixes", 0),
        **{name: fields.get(name) for name in ("spoofed_prns", "no_fix")},
        **_of_band(fields),
        "l5": fields.get("l5") and _of_band(_fields(fields["l5"])),
    }


def _of_band(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "calibration": fields.get("calibration") and dict(_fields(fields["calibration"])),
        **{name: fields.get(name) for name in _OF_BAND},
    }
