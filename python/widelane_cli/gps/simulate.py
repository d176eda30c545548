"""`gps simulate`: writes what an array would receive as a SigMF recording."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from widelane import InputError
from widelane.array import read_array
from widelane.errors import check_range
from widelane.files import check_room
from widelane.gnss import Simulator, Waypoints, read_navigation, read_path, read_scenario
from widelane.recording import write_sigmf
from widelane.settings.gnss import ELEMENTS
from widelane.settings.gnss_simulator import SIMULATED_RATES_HZ
from widelane_cli.common.destinations import check_outputs, check_recording_output, picture_file
from widelane_cli.common.output import Output, progress, table

_SAMPLE_BYTES = 4  # ci16_le
_SHORTEST_S = 0.001  # one code period
_LONGEST_S = 4 * 3600.0
# The options that a scenario file can set too. They are None unless they are given.
_SCENARIO_OPTIONS = ("cn0_dbhz", "gain_errors_db", "phase_errors_deg", "adc_bits", "noise_counts")


def run(options: dict[str, Any]) -> int:
    """Run the command, and return its exit status."""
    output = Output(options["as_json"], options["jsonl"])
    duration_s = check_range(
        "the duration in seconds", options["duration"], _SHORTEST_S, _LONGEST_S
    )
    meta_path, data_path = check_recording_output(options["out"], overwrite=options["overwrite"])
    pictures, recording = {"a picture": options["plot"]}, [meta_path, data_path]
    check_outputs([options["nav"], options["array"], options["scenario"]], pictures, recording)
    scenario = _scenario(options)
    if isinstance(path := scenario.get("path"), Waypoints):
        check_outputs([path.file], pictures, recording)
    simulator = _make_simulator(options, scenario)
    check_room(
        data_path, round(duration_s * simulator.rate_hz) * simulator.elements * _SAMPLE_BYTES
    )

    with picture_file(options["plot"]) as picture:
        began_s = time.perf_counter()
        samples = write_sigmf(
            options["out"],
            _gaps_and_pieces(simulator, duration_s),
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
    output.result(result, _summary(simulator, samples))
    return 0


def _make_simulator(options: dict[str, Any], scenario: dict[str, Any]) -> Simulator:
    array = _array(options)
    if options["position"] is None and not isinstance(scenario.get("path"), Waypoints):
        raise InputError("give --position, or a --path")
    rate_hz = options["rate_hz"]
    return Simulator(
        rate_hz=SIMULATED_RATES_HZ[options["signal"]] if rate_hz is None else rate_hz,
        position=options["position"],
        array=array,
        signal=options["signal"],
        start=options["time"],
        navigation=read_navigation(options["nav"]) if options["nav"] else None,
        seed=options["seed"],
        device=options["device"],
        threads=options["threads"],
        **scenario,
    )


def _array(options: dict[str, Any]) -> int | np.ndarray:
    """The elements' positions if --array gives them, and otherwise their number."""
    elements = options["elements"]
    if not options["array"]:
        return ELEMENTS.default if elements is None else elements
    positions_m = read_array(options["array"])
    if elements not in (None, len(positions_m)):
        raise InputError(f"{options['array']} has {len(positions_m)} elements, not {elements}")
    return positions_m


def _scenario(options: dict[str, Any]) -> dict[str, Any]:
    """The Simulator's arguments from --scenario. Options replace them, but interference adds."""
    scenario = read_scenario(options["scenario"]) if options["scenario"] else {}
    for name in ("jammers", "spoofers"):
        scenario[name] = [*options[name], *scenario.get(name, [])]
    scenario |= {name: options[name] for name in _SCENARIO_OPTIONS if options[name] is not None}
    if options["path"] and options["turn"]:
        raise InputError("give --path or --turn, not both")
    if options["path"]:
        scenario["path"] = read_path(options["path"])
    if options["turn"]:
        scenario["path"] = options["turn"]
    if options["delay_errors_ns"] is not None:
        scenario["delay_errors_s"] = np.array(options["delay_errors_ns"]) * 1e-9
    return scenario


def _gaps_and_pieces(simulator: Simulator, duration_s: float) -> Iterator[np.ndarray | int]:
    """Each piece of samples, after the number of samples that are missing before it."""
    next_sample = 0
    with progress("simulating", duration_s) as bar:
        for first, piece in simulator.timed_pieces(round(duration_s * simulator.rate_hz)):
            yield first - next_sample
            yield piece
            next_sample = first + piece.shape[1]
            bar.update(min(next_sample / simulator.rate_hz, duration_s) - bar.n)


def _summary(simulator: Simulator, samples: int) -> str:
    rows = (
        (each.prn, f"{each.azimuth_deg:.1f}", f"{each.elevation_deg:.1f}", f"{each.doppler_hz:.0f}")
        for each in simulator.satellites
    )
    satellites = table(("PRN", "azimuth", "elevation", "Doppler Hz"), rows)
    return f"{satellites}\n{samples} samples on each of {simulator.elements} elements"
