"""`gps simulate`."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from widelane import InputError
from widelane.array import read_array
from widelane.array.geometry import check_elements
from widelane.errors import check_range
from widelane.files import check_room
from widelane.gnss import Simulator, read_navigation, read_scenario
from widelane.gnss.orbits.ephemeris import VALID_S
from widelane.recording import write_sigmf
from widelane_cli.common.destinations import check_outputs, check_recording_output, picture_file
from widelane_cli.common.output import Output, progress, table

_RATES_HZ = {"l1ca": 4e6, "l5": 20e6}
_SAMPLE_BYTES = 4  # ci16_le
_OVERRIDES = (
    "cn0_dbhz",
    "gain_errors_db",
    "phase_errors_deg",
    "delay_errors_s",
    "adc_bits",
    "noise_counts",
)


def run(options: dict[str, Any]) -> int:
    output = Output(options["as_json"], options["jsonl"])
    duration_s = check_range("the duration in seconds", options["duration"], 0.001, VALID_S)
    meta, data = check_recording_output(options["out"], overwrite=options["overwrite"])
    inputs = [options[name] for name in ("nav", "array", "scenario")]
    check_outputs(inputs, {"a picture": options["plot"]}, [meta, data])
    elements = options["elements"]
    array: Any = check_elements(4 if elements is None else elements)
    if options["array"]:
        array = read_array(options["array"])
        if elements not in (None, len(array)):
            raise InputError(f"{options['array']} has {len(array)} elements, not {elements}")
    settings = read_scenario(options["scenario"]) if options["scenario"] else {}
    settings["jammers"] = [*options["jammers"], *settings.get("jammers", [])]
    options["cn0_dbhz"], delays_ns = options["cn0"], options["delay_errors_ns"]
    options["delay_errors_s"] = delays_ns and np.array(delays_ns) * 1e-9
    settings |= {name: options[name] for name in _OVERRIDES if options[name] is not None}
    simulator = Simulator(
        rate_hz=_RATES_HZ[options["signal"]] if options["rate"] is None else options["rate"],
        position=options["position"],
        array=array,
        signal=options["signal"],
        start=options["time"],
        navigation=options["nav"] and read_navigation(options["nav"]),
        seed=options["seed"],
        device=options["device"],
        threads=options["threads"],
        **settings,
    )
    count = round(duration_s * simulator.rate_hz)
    check_room(data, count * simulator.elements * _SAMPLE_BYTES)

    def pieces() -> Iterator[np.ndarray | int]:
        end = 0
        with progress("simulating", duration_s) as bar:
            for first, piece in simulator.timed_pieces(count):
                yield from (first - end, piece)
                end = first + piece.shape[1]
                bar.update(min(end / simulator.rate_hz, duration_s) - bar.n)

    with picture_file(options["plot"]) as picture:
        began_s = time.perf_counter()
        samples = write_sigmf(
            options["out"],
            pieces(),
            rate_hz=simulator.rate_hz,
            frequency_hz=simulator.signal.carrier_hz,
            start=simulator.start,
            description=f"Simulated GPS {options['signal'].upper()}",
        )
        elapsed_s = time.perf_counter() - began_s
        if picture:
            from widelane_cli.gps.plots import draw_simulation

            draw_simulation(picture, simulator)

    result = {
        "device": str(simulator.device),
        "elapsed_s": elapsed_s,
        "samples": samples,
        "elements": simulator.elements,
        "utc": simulator.start,
        "position": vars(simulator.position),
        "satellites": [vars(satellite) for satellite in simulator.satellites],
    }
    rows = (
        (s.prn, f"{s.azimuth_deg:.1f}", f"{s.elevation_deg:.1f}", f"{s.doppler_hz:.0f}")
        for s in simulator.satellites
    )
    text = table(("PRN", "azimuth", "elevation", "Doppler Hz"), rows)
    output.result(result, f"{text}\n{samples} samples on each of {simulator.elements} elements")
    return 0
