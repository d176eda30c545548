"""`mmwave form` and `mmwave simulate`."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from widelane import InputError
from widelane.radar import Image, NearFieldSimulator, RangeMigration, read_scan
from widelane.radar.common.grid import points_of
from widelane.radar.common.picture import draw
from widelane.radar.mmwave.migration_plan import centred
from widelane.radar.mmwave.near_field import DISTANCE_M
from widelane.radar.mmwave.scan_files import write_scan
from widelane.radar.sar.files.opening import with_npz
from widelane.radar.sar.projection.settings import BACKGROUNDS
from widelane_cli.common.imaging import image_files, output_files
from widelane_cli.common.output import NO_SIGNAL, Output, note, table

_NEEDED = {"step_m": "--step", "frequencies_hz": "--frequencies", "distance_m": "--distance"}


def _geometry(options: dict[str, Any], scan: np.ndarray, stored: dict[str, Any]) -> dict[str, Any]:
    """The options, and where they are silent what the file says."""
    if scan.ndim not in (2, 3):
        raise InputError(f"the scan must be [x, y, frequency] or [x, y], not {scan.shape}")
    count, band = (*scan.shape, 1)[2], options["frequencies"]
    given = {key: options[key] for key in ("step_m", "distance_m", "depths_m")}
    settings = stored | {key: value for key, value in given.items() if value is not None}
    if band:
        if (len(set(band)) == 1) != (count == 1):
            raise InputError(
                f"the scan's shape {scan.shape} has "
                + ("one frequency" if count == 1 else f"{count} frequencies")
                + f", so --frequencies must be {'F0' if count == 1 else 'F0:F1'}"
            )
        settings["frequencies_hz"] = np.linspace(band[0], band[-1], count)
    if "distance_m" not in settings and "depths_m" in settings:
        settings["distance_m"] = float(points_of("the depths", settings["depths_m"]).mean())
    if lacking := [option for key, option in _NEEDED.items() if key not in settings]:
        raise InputError(f"this input needs {' and '.join(lacking)}")
    if len(settings["frequencies_hz"]) != count:
        raise InputError(
            f"there are {len(settings['frequencies_hz'])} frequencies, but the scan's "
            f"[x, y, frequency] is {scan.shape}"
        )
    return settings | {"points": scan.shape[:2]}


def form(options: dict[str, Any]) -> int:
    output, path = Output(options["as_json"], options["jsonl"]), with_npz(options["input"])
    word = options["background"].lower()
    extras = {} if word in BACKGROUNDS else {"background": Path(options["background"])}
    if options["calibration"]:
        extras["calibration"] = options["calibration"]
    with image_files(options, [path, *extras.values()]) as write:
        began_s = time.perf_counter()
        scan, stored = read_scan(path, options["variable"])
        passed = (
            "conjugate",
            "serpentine",
            "window",
            "aperture_window",
            "padding",
            "device",
            "threads",
        )
        settings = {name: options[name] for name in passed} | _geometry(options, scan, stored)
        settings |= {"background": word} | {
            name: read_scan(file)[0] for name, file in extras.items()
        }
        engine = RangeMigration(delay_s=options["delay_ns"] * 1e-9, **settings)
        image = engine.form(scan)
        elapsed_s = time.perf_counter() - began_s
        write(image, path.name)
    peak_m = list(image.peak_m.values())
    result = {
        "device": str(engine.device),
        "elapsed_s": elapsed_s,
        "samples": scan.size,
        "shape": list(engine.shape),
        "peak_m": peak_m,
        "padded": list(engine.padded),
        "serpentine": engine.serpentine,
        "removed_echo": image.removed_echo and vars(image.removed_echo),
    }
    text = "{} × {} × {} voxels".format(*engine.shape) + f" in {elapsed_s:.2f} s; brightest at "
    text += "({:.1f}, {:.1f}, {:.1f}) mm".format(*(1e3 * v for v in peak_m))
    if engine.serpentine != "none":
        text += f"\nevery other line along {engine.serpentine} ran backwards"
    if image.removed_echo:
        text += f"\n{image.removed_echo}"
    output.result(result, text)
    if not image.values.any():
        note("the volume is all zeros: check the scan, and that the background is not the scan")
        return NO_SIGNAL
    return 0


def simulate(options: dict[str, Any]) -> int:
    output, path = Output(options["as_json"], options["jsonl"]), with_npz(options["out"])
    simulator = NearFieldSimulator(
        targets=options["target"] or [(0, 0, DISTANCE_M)],
        beamwidth_deg=options["beamwidth"],
        **{name: options[name] for name in ("noise", "seed", "device", "threads")},
    )
    with output_files(path, options["plot"], []) as (file, picture):
        began_s = time.perf_counter()
        scan = simulator.scan()
        geometry = {"step_m": simulator.step_m, "frequencies_hz": simulator.frequencies_hz}
        write_scan(file, scan, distance_m=DISTANCE_M, **geometry)
        elapsed_s = time.perf_counter() - began_s
        if picture:
            x, y = (centred(*axis) for axis in zip(scan.shape, simulator.step_m))
            first = Image(scan[..., 0].T.real, {"y": y, "x": x})
            draw(picture, first, "The real part at the first frequency", 30)
    result = {
        "device": str(simulator.device),
        "elapsed_s": elapsed_s,
        "path": str(path),
        "samples": scan.size,
        "targets": [vars(target) for target in simulator.targets],
    }
    text = table(("x m", "y m", "z m"), ((t.x_m, t.y_m, t.z_m) for t in simulator.targets))
    output.result(
        result, text + "\n{} × {} points at {} frequencies in ".format(*scan.shape) + str(path)
    )
    return 0
