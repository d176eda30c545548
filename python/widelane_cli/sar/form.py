"""`sar form`."""

import time
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from widelane import InputError
from widelane.radar import (
    Grid,
    Image,
    PhaseHistory,
    SarImager,
    SarSettings,
    open_history,
    open_sweeps,
    read_track,
)
from widelane.radar.common.files import with_npz
from widelane.radar.formats.sicd import check_sicd
from widelane.radar.formats.writing import format_of
from widelane.radar.instruments.opening import instrument_files
from widelane.radar.sar.files.opening import on_heights, read_background
from widelane.radar.sar.projection.memory import check_image_size
from widelane.settings.radar import BACKGROUND
from widelane_cli.common.imaging import image_files, reporting
from widelane_cli.common.output import NO_SIGNAL, Output, note

_OF_SWEEPS = (
    "step_m",
    "track",
    "time_offset",
    "frequencies",
    "sweep_time",
    "variable",
    "axes",
    "config",
)


def _grid(options: dict[str, Any], history: PhaseHistory) -> Grid:
    """The grid that the options give, or else the file, on the ground that the options give."""
    if options["grid"]:
        x_span, y_span = options["grid"]
    elif history.grid:
        x_span, y_span = history.grid.spans
    else:
        raise InputError("this input needs --grid=X0:X1:DX,Y0:Y1:DY")
    if options["heights"] and options["height"] is not None:
        raise InputError("--height and --heights cannot be used together")
    grid = Grid(x_span, y_span, options["height"] or 0.0)
    check_image_size(grid, options["memory_bytes"])
    if options["heights"]:
        return on_heights(grid, options["heights"], history.provenance.origin)
    return grid


def _history(options: dict[str, Any], inputs: list[Path]) -> PhaseHistory:
    """A phase history's file has its own positions, and any other input is given them."""
    origin, sweep_options = options["origin"], [name for name in _OF_SWEEPS if options[name]]
    if sweep_options or instrument_files(inputs):
        history = open_sweeps(
            inputs,
            step_m=options["step_m"],
            track=read_track(options["track"], origin) if options["track"] else None,
            time_offset_s=options["time_offset"],
            frequencies_hz=options["frequencies"] or (),
            sweep_s=options["sweep_time"],
            **{name: options[name] for name in ("variable", "axes", "config", "channel")},
        )
    else:
        history = open_history(inputs, channel=options["channel"])
    if origin:
        if history.provenance.origin not in (None, origin):
            raise InputError("this input has an origin of its own, so --origin cannot be used")
        history.provenance = replace(history.provenance, origin=origin)
    return history.conjugated() if options["conjugate"] else history


def _autofocus_line(summary: dict[str, float]) -> str:
    if not (summary["path_peak_m"] or summary["phase_rms_rad"]):
        return "autofocus: the scene shows no error, so the path is left as it is"
    return (
        "autofocus: entropy was {entropy_before:.3f}; path moved by up to "
        "{path_peak_m:.3g} m ({path_rms_m:.3g} m RMS); phase by {phase_rms_rad:.2f} rad RMS"
    ).format(**summary)


def _text(result: dict[str, Any], image: Image) -> str:
    """The result in words."""
    rows, columns = result["shape"]
    x_m, y_m = result["peak_m"]
    lines = [
        f"{columns} × {rows} pixels from {result['pulses']} pulses in {result['elapsed_s']:.2f} s; "
        f"entropy {result['entropy']:.3f}; brightest at x = {x_m:.6g} m, y = {y_m:.6g} m"
    ]
    if image.removed_echo:
        lines.append(str(image.removed_echo))
    if beam := result["stripmap"]:
        lines.append(
            f"a stripmap: each pixel takes the pulses within {beam['beamwidth_deg']:.3g}°, "
            f"about {beam['squint_deg']:.1f}° ahead of broadside"
        )
    if "autofocus" in result:
        lines.append(_autofocus_line(result["autofocus"]))
    return "\n".join(lines)


def run(options: dict[str, Any]) -> int:
    output = Output(options["as_json"], options["jsonl"])
    settings = {setting.name: options[setting.name] for setting in fields(SarSettings)}
    background_file = None
    if options["background"].lower() in BACKGROUND.choices:
        settings["background"] = options["background"].lower()
    else:
        background_file = with_npz(options["background"])
        settings["background"] = read_background(background_file)
    imager = SarImager(scheduler=options["scheduler"], **settings)
    inputs = [with_npz(name) for name in options["inputs"]]

    others = options["heights"], options["track"], options["config"], background_file
    with image_files(options, [*inputs, *others]) as write:
        began_s = time.perf_counter()
        history = _history(options, inputs)
        imager.grid = _grid(options, history)
        if format_of(options["output"]) == "sicd":
            check_sicd(imager.blank(history).multilooked(options["looks"]))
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
        "removed_echo": vars(image.removed_echo) if image.removed_echo else None,
        "stripmap": image.beam.summary() if image.beam else None,
    }
    if origin := image.provenance.origin:
        result["origin"] = vars(origin)
    if image.correction:
        result["autofocus"] = image.correction.summary()
    output.result(result, _text(result, image))
    if np.isnan(entropy):
        note("the image is all zeros: check the samples, and that the grid lies in the swath")
        return NO_SIGNAL
    return 0
