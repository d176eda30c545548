"""`mmwave simulate`."""

import time
from typing import Any, BinaryIO

import numpy as np

from widelane.radar import Image, NearFieldSimulator
from widelane.radar.common.files import with_npz
from widelane.radar.common.picture import draw
from widelane.radar.mmwave.files import write_scan
from widelane.radar.mmwave.geometry import centred
from widelane.settings.mmwave import SIMULATED_DISTANCE
from widelane_cli.common.imaging import ECHO_RANGE_DB, output_files, target_table
from widelane_cli.common.output import Output


def _draw_first_frequency(picture: BinaryIO, scan: np.ndarray, steps_m: tuple[float, ...]) -> None:
    axes = {"y": centred(scan.shape[1], steps_m[1]), "x": centred(scan.shape[0], steps_m[0])}
    first = Image(scan[..., 0].T.real, axes)
    draw(picture, first, "The real part at the first frequency", ECHO_RANGE_DB)


def run(options: dict[str, Any]) -> int:
    output = Output(options["as_json"], options["jsonl"])
    path = with_npz(options["out"])
    names = "beamwidth_deg", "noise", "seed", "device", "threads"
    settings = {name: options[name] for name in names}
    if options["target"]:
        settings["targets"] = options["target"]
    simulator = NearFieldSimulator(**settings)

    with output_files(path, options["plot"], []) as (file, picture):
        began_s = time.perf_counter()
        scan = simulator.scan()
        write_scan(
            file,
            scan,
            conjugate=False,
            distance_m=SIMULATED_DISTANCE.default,
            step_m=simulator.step_m,
            frequencies_hz=simulator.frequencies_hz,
        )
        elapsed_s = time.perf_counter() - began_s
        if picture:
            _draw_first_frequency(picture, scan, simulator.step_m)

    result = {
        "device": str(simulator.device),
        "elapsed_s": elapsed_s,
        "path": str(path),
        "samples": scan.size,
        "targets": [vars(target) for target in simulator.targets],
    }
    x_points, y_points, frequencies = scan.shape
    summary = f"{x_points} × {y_points} points at {frequencies} frequencies in {path}"
    output.result(result, f"{target_table(simulator.targets)}\n{summary}")
    return 0
