"""`gps simulate`."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np

from widelane import InputError
from widelane._errors import check_range
from widelane.array import read_array
from widelane.array._geometry import check_elements
from widelane.gnss import L1CA, Simulator, read_navigation
from widelane.gnss._ephemeris import VALID_S
from widelane.recording import write_sigmf
from widelane.recording._writer import replacing
from widelane_cli._output import Output, progress, table


def run(options: dict[str, Any]) -> int:
    output = Output(options["as_json"], options["jsonl"])
    duration_s = check_range("the duration in seconds", options["duration"], 0.001, VALID_S)
    elements = options["elements"]
    array: Any = check_elements(4 if elements is None else elements)
    if options["array"]:
        array = read_array(options["array"])
        if elements not in (None, len(array)):
            raise InputError(f"{options['array']} has {len(array)} elements, not {elements}")
    simulator = Simulator(
        rate_hz=options["rate"],
        position=options["position"],
        array=array,
        jammers=options["jammers"],
        start=options["time"],
        navigation=options["nav"] and read_navigation(options["nav"]),
        cn0_dbhz=options["cn0"],
        gain_errors_db=options["gain_errors_db"],
        phase_errors_deg=options["phase_errors_deg"],
        delay_errors_s=np.array(options["delay_errors_ns"]) * 1e-9,
        adc_bits=options["adc_bits"],
        noise_counts=options["noise_counts"],
        seed=options["seed"],
        device=options["device"],
        threads=options["threads"],
    )

    def pieces() -> Iterator[np.ndarray]:
        with progress("simulating", duration_s) as bar:
            for piece in simulator.pieces(round(duration_s * simulator.rate_hz)):
                yield piece
                bar.update(min(piece.shape[1] / simulator.rate_hz, duration_s - bar.n))

    with replacing(options["plot"]) if options["plot"] else nullcontext() as picture:
        began_s = time.perf_counter()
        samples = write_sigmf(
            options["out"],
            pieces(),
            rate_hz=simulator.rate_hz,
            frequency_hz=L1CA.carrier_hz,
            start=simulator.start,
            description="Simulated GPS L1 C/A",
        )
        elapsed_s = time.perf_counter() - began_s
        if picture:
            from widelane_cli._gps_plots import draw_simulation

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
