"""`gps simulate`: writes what an array would receive as a SigMF recording."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from widelane import InputError
from widelane.array import read_array
from widelane.errors import check_range
from widelane.files import check_room
from widelane.gnss import (
    SatelliteTruth,
    Simulator,
    Waypoints,
    read_navigation,
    read_path,
    read_scenario,
)
from widelane.gnss.signals.catalogue import BAND_NAMES, carriers_of, named_signals
from widelane.recording import write_sigmf
from widelane.recording.writer import sigmf_paths
from widelane.settings.gnss import AUTO, ELEMENTS
from widelane.settings.gnss_simulator import SIMULATED_RATES_HZ
from widelane_cli.common.destinations import check_outputs, check_recording_output, picture_file
from widelane_cli.common.output import Output, progress, table
from widelane_cli.gps.common import label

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
    signals = _signals_by_band(options)
    bases = dict.fromkeys(signals, options["out"])
    if len(signals) > 1:
        name = sigmf_paths(options["out"])[0].with_suffix("")
        bases = {band: name.with_name(f"{name.name}-{band.lower()}") for band in signals}
    pairs = [
        check_recording_output(base, overwrite=options["overwrite"]) for base in bases.values()
    ]
    pictures, recording = {"a picture": options["plot"]}, [path for pair in pairs for path in pair]
    check_outputs([options["nav"], options["array"], options["scenario"]], pictures, recording)
    scenario = _scenario(options)
    if isinstance(path := scenario.get("path"), Waypoints):
        check_outputs([path.file], pictures, recording)
    simulators = _make_simulators(options, scenario, signals)
    first = simulators[0]
    values = sum(round(duration_s * each.rate_hz) * each.elements for each in simulators)
    check_room(pairs[0][1], values * _SAMPLE_BYTES)

    with picture_file(options["plot"]) as picture:
        began_s = time.perf_counter()
        samples, *_ = [
            write_sigmf(
                bases[simulator.band],
                _gaps_and_pieces(simulator, duration_s),
                rate_hz=simulator.rate_hz,
                frequency_hz=simulator.signals.carrier_hz,
                start=simulator.start,
                description=f"Simulated GPS {simulator.signals.name.upper()}",
            )
            for simulator in simulators
        ]
        elapsed_s = time.perf_counter() - began_s
        if picture:
            from widelane_cli.gps.plots import draw_simulation

            draw_simulation(picture, first)

    satellites = [each for simulator in simulators for each in simulator.satellites]
    result = {
        "device": str(first.device),
        "elapsed_s": elapsed_s,
        "samples": samples,
        "elements": first.elements,
        "utc": first.start,
        "position": vars(first.position),
        "satellites": [vars(satellite) for satellite in satellites],
        "files": [str(meta_path) for meta_path, _ in pairs],
    }
    output.result(
        result, f"{_table(satellites)}\n{samples} samples on each of {first.elements} elements"
    )
    return 0


def _signals_by_band(options: dict[str, Any]) -> dict[str, str]:
    """By the band's name. "auto" is L1, and L5 too if that has been given a rate."""
    if options["signal"] == AUTO:
        return {"L1": AUTO, "L5": "l5,e5a"} if options["l5_rate_hz"] else {"L1": AUTO}
    named = named_signals(options["signal"])
    signals = {
        BAND_NAMES[hz]: ",".join(each.name for each in named if each.carrier_hz == hz)
        for hz in carriers_of(named)
    }
    if options["l5_rate_hz"] and len(signals) == 1:
        raise InputError("--l5-rate is for a second band; one band has --rate")
    return signals


def _make_simulators(
    options: dict[str, Any], scenario: dict[str, Any], signals: dict[str, str]
) -> list[Simulator]:
    """One for each band, with one array, one sky and one clock."""
    array = _array(options)
    if options["position"] is None and not isinstance(scenario.get("path"), Waypoints):
        raise InputError("give --position, or a --path")
    navigation = read_navigation(options["nav"]) if options["nav"] else None
    simulators: list[Simulator] = []
    for (band, signal), rate_hz in zip(
        signals.items(), (options["rate_hz"], options["l5_rate_hz"])
    ):
        simulators.append(
            Simulator(
                rate_hz=SIMULATED_RATES_HZ[band] if rate_hz is None else rate_hz,
                position=options["position"],
                array=simulators[0].positions_m if simulators else array,
                signal=signal,
                start=options["time"],
                navigation=navigation,
                seed=options["seed"],
                device=options["device"],
                threads=options["threads"],
                **scenario,
            )
        )
    return simulators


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


def _table(satellites: list[SatelliteTruth]) -> str:
    rows = (
        (
            label(each),
            f"{each.azimuth_deg:.1f}",
            f"{each.elevation_deg:.1f}",
            f"{each.doppler_hz:.0f}",
        )
        for each in satellites
    )
    return table(("PRN", "azimuth", "elevation", "Doppler Hz"), rows)
