"""`mmwave form`."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from widelane import InputError
from widelane.radar import Image, ScanImager, open_scan, read_scan
from widelane.radar.common.files import with_npz
from widelane.radar.common.spans import points_of
from widelane.radar.instruments.opening import band_hz, instrument_files
from widelane.settings.radar import BACKGROUND
from widelane_cli.common.imaging import image_files
from widelane_cli.common.output import NO_SIGNAL, Output, note

# What must come from the options or from the file, and the option that gives each.
_NEEDED = {"step_m": "--step", "frequencies_hz": "--frequencies", "distance_m": "--distance"}
_SIGNS = {
    True: "by the focus, the samples follow exp(+j2kR), as an FMCW radar's do",
    False: "by the focus, the samples follow exp(−j2kR), as a network analyser's do",
    None: "neither sign focuses better: exp(−j2kR) is assumed, and --conjugate is the other",
}
# The options that are the engine's arguments as they stand.
_PASSED_ON = (
    *("delay_s", "serpentine", "window", "aperture_window", "padding"),
    *("permittivity", "surface_m", "pattern_deg", "device", "threads"),
)


def _frequency_count(scan: np.ndarray, settings: dict[str, Any]) -> int:
    """The frequencies come last, after the positions and any channels. One needs no axis."""
    positions = (
        math.prod(np.shape(settings["positions_m"])[:-1]) if "positions_m" in settings else 0
    )
    if not positions and scan.ndim not in (2, 3, 4):
        raise InputError(f"the scan must be [x, y, frequency] or [x, y], not {scan.shape}")
    channels = 1
    for name in ("transmitters_m", "receivers_m"):
        offsets_m = settings.get(name, [])
        is_a_list = isinstance(offsets_m, tuple) or np.ndim(offsets_m) > 1
        channels *= len(settings[name]) if is_a_list else 1
    sweeps = (positions or scan.shape[0] * scan.shape[1]) * channels
    return 1 if scan.size == sweeps else scan.shape[-1]


def _geometry(options: dict[str, Any], scan: np.ndarray, stored: dict[str, Any]) -> dict[str, Any]:
    """The settings that describe the scan: the options, and where they are silent the file's."""
    settings = stored | {"points": scan.shape[:2]}
    for name in ("step_m", "distance_m", "depths_m", "conjugate"):
        if options[name] is not None:
            settings[name] = options[name]
    for name, option in ("transmitters_m", "tx"), ("receivers_m", "rx"):
        if options[option]:
            settings[name] = options[option]
    count = _frequency_count(scan, settings)
    if options["frequencies"]:
        settings["frequencies_hz"] = band_hz(options["frequencies"], count)
    if "distance_m" not in settings and "depths_m" in settings:
        settings["distance_m"] = float(points_of("the depths", settings["depths_m"]).mean())
    if "positions_m" in settings:
        settings.setdefault("step_m", None)
    elif scan.ndim == 4 and scan.shape[2] > 1 and "transmitters_m" not in settings:
        raise InputError(
            f"a scan of {scan.shape} has {scan.shape[2]} channels, and needs --tx and --rx"
        )
    if lacking := [option for name, option in _NEEDED.items() if name not in settings]:
        raise InputError(f"this input needs {' and '.join(lacking)}")
    if len(settings["frequencies_hz"]) != count:
        raise InputError(
            f"there are {len(settings['frequencies_hz'])} frequencies, but the scan's "
            f"[x, y, frequency] is {scan.shape}: --axes names another order"
        )
    return settings


def _report(
    output: Output,
    engine: ScanImager,
    image: Image,
    *,
    samples: int,
    elapsed_s: float,
    sign_was_open: bool,
) -> None:
    peak_m = list(image.peak_m.values())
    result = {
        "device": str(engine.device),
        "elapsed_s": elapsed_s,
        "samples": samples,
        "shape": list(image.values.shape),
        "method": engine.method,
        "conjugate": engine.conjugate,
        "peak_m": peak_m,
        "padded": list(engine.engine.padded) if engine.engine else None,
        "serpentine": engine.serpentine,
        "removed_echo": vars(image.removed_echo) if image.removed_echo else None,
    }
    size = " × ".join(map(str, image.values.shape))
    peak_mm = ", ".join(f"{1e3 * value_m:.1f}" for value_m in peak_m)
    lines = [f"{size} voxels in {elapsed_s:.2f} s; brightest at ({peak_mm}) mm"]
    if sign_was_open:
        lines.append(_SIGNS[engine.conjugate])
    if engine.serpentine != "none":
        lines.append(f"every other line along {engine.serpentine} ran backwards")
    if image.removed_echo:
        lines.append(str(image.removed_echo))
    output.result(result, "\n".join(lines))


def _read_beside(file: Path, scan: np.ndarray, reading: dict[str, Any]) -> np.ndarray:
    """A background or a calibration. If it is a whole scan, it is read as the scan was."""
    if files := instrument_files([file]):
        values, _ = open_scan(files, config=reading["config"], channel=reading["channel"])
        return open_scan(files, **reading)[0] if values.size == scan.size else values.mean(axis=0)
    values, _ = read_scan(file)
    is_whole = reading["axes"] and values.size == scan.size
    return open_scan(file, axes=reading["axes"])[0] if is_whole else values


def run(options: dict[str, Any]) -> int:
    output = Output(options["as_json"], options["jsonl"])
    paths = [with_npz(name) for name in options["inputs"]]
    settings = {name: options[name] for name in _PASSED_ON}
    setting_files = {}
    if options["background"].lower() in BACKGROUND.choices:
        settings["background"] = options["background"].lower()
    else:
        setting_files["background"] = Path(options["background"])
    if options["calibration"]:
        setting_files["calibration"] = options["calibration"]

    with image_files(options, [*paths, options["config"], *setting_files.values()]) as write:
        began_s = time.perf_counter()
        reading = {name: options[name] for name in ("axes", "config", "channel")}
        reading["points"] = options["points"] or ()
        scan, stored = open_scan(paths, variable=options["variable"], **reading)
        settings |= _geometry(options, scan, stored)
        for name, file in setting_files.items():
            settings[name] = _read_beside(file, scan, reading)
        engine = ScanImager(**settings)
        image = engine.form(scan)
        elapsed_s = time.perf_counter() - began_s
        write(image, paths[0].name)

    _report(
        output,
        engine,
        image,
        samples=scan.size,
        elapsed_s=elapsed_s,
        sign_was_open="conjugate" not in settings,
    )
    if not image.values.any():
        note("the volume is all zeros: check the scan, and that the background is not the scan")
        return NO_SIGNAL
    return 0
