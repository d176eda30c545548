"""`sar form`."""

import time
from dataclasses import fields
from typing import Any

import numpy as np

from widelane import InputError
from widelane.radar import Grid, PhaseHistory, SarImager, SarSettings, open_history
from widelane.radar.sar.files.opening import on_heights, read_background, with_npz
from widelane.radar.sar.projection.job import check_image_size
from widelane.radar.sar.projection.settings import BACKGROUNDS
from widelane_cli.common.imaging import image_files, reporting
from widelane_cli.common.output import NO_SIGNAL, Output, note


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
    word = options["background"].lower()
    empty = None if word in BACKGROUNDS else with_npz(options["background"])
    options["background"] = read_background(empty) if empty else word
    options["delay_s"] = options["delay_ns"] * 1e-9
    settings = {setting.name: options[setting.name] for setting in fields(SarSettings)}
    imager = SarImager(scheduler=options["scheduler"], **settings)
    inputs = [with_npz(name) for name in options["inputs"]]
    with image_files(options, [*inputs, options["heights"], empty]) as write:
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
        "removed_echo": image.removed_echo and vars(image.removed_echo),
        "stripmap": image.beam and image.beam.summary(),
    }
    text = (
        "{2} × {1} pixels from {0} pulses".format(history.pulses, *image.values.shape)
        + f" in {elapsed_s:.2f} s; entropy {entropy:.3f}; "
        + "brightest at x = {x:.6g} m, y = {y:.6g} m".format(**peak_m)
    )
    if image.removed_echo:
        text += f"\n{image.removed_echo}"
    if image.beam:
        text += (
            "\na stripmap: each pixel takes the pulses within {beamwidth_deg:.3g}°, "
            "about {squint_deg:.1f}° ahead of broadside"
        ).format(**image.beam.summary())
    if image.correction:
        result["autofocus"] = found = image.correction.summary()
    if image.correction and not (found["path_peak_m"] or found["phase_rms_rad"]):
        text += "\nautofocus: the scene shows no error, so the path is left as it is"
    elif image.correction:
        text += (
            "\nautofocus: entropy was {entropy_before:.3f}; path moved by up to "
            "{path_peak_m:.3g} m ({path_rms_m:.3g} m RMS); phase by {phase_rms_rad:.2f} rad RMS"
        ).format(**found)
    output.result(result, text)
    if np.isnan(entropy):
        note("the image is all zeros: check the samples, and that the grid lies in the swath")
        return NO_SIGNAL
    return 0
