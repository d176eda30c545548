"""`sar form`."""

import time
from dataclasses import fields
from typing import Any

import numpy as np

from widelane import InputError
from widelane.radar import Grid, PhaseHistory, SarImager, SarSettings, open_history
from widelane.radar._files import on_heights, with_npz
from widelane.radar._job import check_image_size
from widelane_cli._imaging import image_files, reporting
from widelane_cli._output import NO_SIGNAL, Output, note


def _grid(options: dict[str, Any], history: PhaseHistory) -> Grid:
    spans = options["grid"] or (history.grid and history.grid.spans)
    if not spans:
        raise InputError("this input needs --grid=X0:X1:DX,Y0:Y1:DY")
    if options["heights"] and options["height"] is not None:
        raise InputError("--height and --heights cannot be used together")
    grid = Grid(spans[0], spans[1], options["height"] or 0.0)
    check_image_size(grid, options["memory_bytes"])
    return on_heights(grid, options["heights"]) if options["heights"] else grid


def run(options: dict[str, Any]) -> int:
    output = Output(options["as_json"], options["jsonl"])
    settings = {setting.name: options[setting.name] for setting in fields(SarSettings)}
    imager = SarImager(scheduler=options["scheduler"], **settings)
    inputs = [with_npz(name) for name in options["inputs"]]
    with image_files(options, [*inputs, options["heights"]]) as write:
        began_s = time.perf_counter()
        history = open_history(inputs, channel=options["channel"])
        history = history.conjugated() if options["conjugate"] else history
        imager.grid = _grid(options, history)
        with reporting("imaging", output) as progress:
            image = imager.form(history, progress)
        elapsed_s = time.perf_counter() - began_s
        write(image, f"{inputs[0].name}: {history.pulses} pulses, {options['method'].upper()}")

    entropy, peak_m = image.entropy, image.peak_m
    result = {
        "device": str(imager.device),
        "elapsed_s": elapsed_s,
        "method": options["method"],
        "pulses": history.pulses,
        "samples": history.pulses * history.length,
        "shape": list(image.values.shape),
        "entropy": entropy,
        "peak_m": [peak_m["x"], peak_m["y"]],
    }
    text = (
        "{2} × {1} pixels from {0} pulses".format(history.pulses, *image.values.shape)
        + f" in {elapsed_s:.2f} s; entropy {entropy:.3f}; "
        + "brightest at x = {x:.6g} m, y = {y:.6g} m".format(**peak_m)
    )
    if image.correction:
        result["autofocus"] = found = image.correction.summary()
        text += (
            "\nautofocus: entropy was {entropy_before:.3f}; path moved by up to "
            "{path_peak_m:.3g} m ({path_rms_m:.3g} m RMS); phase by {phase_rms_rad:.2f} rad RMS"
        ).format(**found)
    output.result(result, text)
    if np.isnan(entropy):
        note("the image is all zeros: check the samples, and that the grid lies in the swath")
        return NO_SIGNAL
    return 0
