"""`mmwave form`."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from widelane import InputError
from widelane.radar import Image, RangeMigration, read_scan
from widelane.radar.common.files import with_npz
from widelane.radar.common.spans import points_of
from widelane.settings.radar import BACKGROUND
from widelane_cli.common.imaging import image_files
from widelane_cli.common.output import NO_SIGNAL, Output, note

# What must come from the options or from the file, and the option that gives each.
_NEEDED = {"step_m": "--step", "frequencies_hz": "--frequencies", "distance_m": "--distance"}
# The options that are the engine's arguments as they stand.
_PASSED_ON = (
    *("conjugate", "delay_s", "serpentine", "window", "aperture_window", "padding"),
    *("device", "threads"),
)


def _frequencies_hz(band_hz: list[float], count: int, shape: tuple[int, ...]) -> np.ndarray:
    """The scan's frequencies, from the one or two that --frequencies gives."""
    is_one_given = len(set(band_hz)) == 1
    if count == 1 and not is_one_given:
        raise InputError(f"the scan's shape {shape} has one frequency, so --frequencies must be F0")
    if count != 1 and is_one_given:
        raise InputError(
            f"the scan's shape {shape} has {count} frequencies, so --frequencies must be F0:F1"
        )
    return np.linspace(band_hz[0], band_hz[-1], count)


def _geometry(options: dict[str, Any], scan: np.ndarray, stored: dict[str, Any]) -> dict[str, Any]:
    """The settings that describe the scan: the options, and where they are silent the file's."""
    if scan.ndim not in (2, 3):
        raise InputError(f"the scan must be [x, y, frequency] or [x, y], not {scan.shape}")
    count = scan.shape[2] if scan.ndim == 3 else 1
    settings = stored | {"points": scan.shape[:2]}
    for name in ("step_m", "distance_m", "depths_m"):
        if options[name] is not None:
            settings[name] = options[name]
    if options["frequencies"]:
        settings["frequencies_hz"] = _frequencies_hz(options["frequencies"], count, scan.shape)
    if "distance_m" not in settings and "depths_m" in settings:
        settings["distance_m"] = float(points_of("the depths", settings["depths_m"]).mean())
    if lacking := [option for name, option in _NEEDED.items() if name not in settings]:
        raise InputError(f"this input needs {' and '.join(lacking)}")
    if len(settings["frequencies_hz"]) != count:
        raise InputError(
            f"there are {len(settings['frequencies_hz'])} frequencies, but the scan's "
            f"[x, y, frequency] is {scan.shape}"
        )
    return settings


def _report(
    output: Output, engine: RangeMigration, image: Image, *, samples: int, elapsed_s: float
) -> None:
    peak_m = list(image.peak_m.values())
    result = {
        "device": str(engine.device),
        "elapsed_s": elapsed_s,
        "samples": samples,
        "shape": list(engine.shape),
        "peak_m": peak_m,
        "padded": list(engine.padded),
        "serpentine": engine.serpentine,
        "removed_echo": vars(image.removed_echo) if image.removed_echo else None,
    }
    size = " × ".join(map(str, engine.shape))
    peak_mm = ", ".join(f"{1e3 * value_m:.1f}" for value_m in peak_m)
    lines = [f"{size} voxels in {elapsed_s:.2f} s; brightest at ({peak_mm}) mm"]
    if engine.serpentine != "none":
        lines.append(f"every other line along {engine.serpentine} ran backwards")
    if image.removed_echo:
        lines.append(str(image.removed_echo))
    output.result(result, "\n".join(lines))


def run(options: dict[str, Any]) -> int:
    output = Output(options["as_json"], options["jsonl"])
    path = with_npz(options["input"])
    settings = {name: options[name] for name in _PASSED_ON}
    setting_files = {}
    if options["background"].lower() in BACKGROUND.choices:
        settings["background"] = options["background"].lower()
    else:
        setting_files["background"] = Path(options["background"])
    if options["calibration"]:
        setting_files["calibration"] = options["calibration"]

    with image_files(options, [path, *setting_files.values()]) as write:
        began_s = time.perf_counter()
        scan, stored = read_scan(path, options["variable"])
        settings |= _geometry(options, scan, stored)
        for name, file in setting_files.items():
            settings[name], _ = read_scan(file)
        engine = RangeMigration(**settings)
        image = engine.form(scan)
        elapsed_s = time.perf_counter() - began_s
        write(image, path.name)

    _report(output, engine, image, samples=scan.size, elapsed_s=elapsed_s)
    if not image.values.any():
        note("the volume is all zeros: check the scan, and that the background is not the scan")
        return NO_SIGNAL
    return 0
