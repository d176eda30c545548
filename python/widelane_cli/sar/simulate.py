"""`sar simulate`."""

import time
from typing import Any

import numpy as np

from widelane.radar import Compressed, Image, SarSimulator
from widelane.radar.common.npz import write_npz
from widelane.radar.common.picture import draw
from widelane.radar.sar.files.opening import with_npz
from widelane_cli.common.imaging import output_files, reporting
from widelane_cli.common.output import Output, table


def run(options: dict[str, Any]) -> int:
    output, path = Output(options["as_json"], options["jsonl"]), with_npz(options["out"])
    simulator = SarSimulator(
        path_error_m=options["path_error"],
        **{name: options[name] for name in ("noise", "seed", "device", "threads")},
    )
    history = simulator.history
    with output_files(path, options["plot"], []) as (file, picture):
        began_s = time.perf_counter()
        with reporting("simulating", output) as progress:
            write_npz(file, history, progress)
        elapsed_s = time.perf_counter() - began_s
        if picture:
            assert isinstance(history.waveform, Compressed)
            ranges_m = history.waveform.nearest_m + history.waveform.step_m * np.arange(
                history.length
            )
            axes = {"along the path": history.positions_m[:, 1], "range": ranges_m}
            draw(
                picture, Image(history.read(0, history.pulses), axes), "Range-compressed pulses", 30
            )
    result = {
        "device": str(simulator.device),
        "elapsed_s": elapsed_s,
        "path": str(path),
        "pulses": history.pulses,
        "samples": history.pulses * history.length,
        "targets": [vars(target) for target in simulator.targets],
    }
    text = table(("x m", "y m", "z m"), ((t.x_m, t.y_m, t.z_m) for t in simulator.targets))
    output.result(result, f"{text}\n{history.pulses} pulses of {history.length} bins in {path}")
    return 0
