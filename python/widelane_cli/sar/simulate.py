"""`sar simulate`."""

import time
from typing import Any, BinaryIO

import numpy as np

from widelane.radar import Compressed, Image, PhaseHistory, SarSimulator
from widelane.radar.common.files import with_npz
from widelane.radar.common.picture import draw
from widelane.radar.sar.files.npz import write_npz
from widelane_cli.common.imaging import ECHO_RANGE_DB, output_files, reporting, target_table
from widelane_cli.common.output import Output


def _draw_pulses(picture: BinaryIO, history: PhaseHistory) -> None:
    waveform = history.waveform
    assert isinstance(waveform, Compressed)
    axes = {
        "along the path": history.positions_m[:, 1],
        "range": waveform.nearest_m + waveform.step_m * np.arange(history.length),
    }
    pulses = Image(history.read(0, history.pulses), axes)
    draw(picture, pulses, "Range-compressed pulses", ECHO_RANGE_DB)


def run(options: dict[str, Any]) -> int:
    output = Output(options["as_json"], options["jsonl"])
    path = with_npz(options["out"])
    names = "path_error_m", "noise", "seed", "device", "threads"
    simulator = SarSimulator(**{name: options[name] for name in names})
    history = simulator.history

    with output_files(path, options["plot"], []) as (file, picture):
        began_s = time.perf_counter()
        with reporting("simulating", output) as progress:
            write_npz(file, history, progress)
        elapsed_s = time.perf_counter() - began_s
        if picture:
            _draw_pulses(picture, history)

    result = {
        "device": str(simulator.device),
        "elapsed_s": elapsed_s,
        "path": str(path),
        "pulses": history.pulses,
        "samples": history.pulses * history.length,
        "targets": [vars(target) for target in simulator.targets],
    }
    summary = f"{history.pulses} pulses of {history.length} bins in {path}"
    output.result(result, f"{target_table(simulator.targets)}\n{summary}")
    return 0
