"""`gps demo`: one antenna and the whole array, side by side under a jammer and a spoofer."""

import time
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from gnuradio import widelane as blocks

from widelane.gnss import Fix, Jammer, Position, Spoofer
from widelane_cli.common import flowgraph
from widelane_cli.common.destinations import check_outputs, picture_file
from widelane_cli.common.output import Output, progress, table
from widelane_cli.gps.history import History
from widelane_cli.gps.plots import draw_reception

_RATE_HZ = 4e6
_ELEMENTS = 4
_DURATION_S = 62.0
_POSITION = (37.4275, -122.1697, 30.0)
_START = "2026-06-01T12:00:10"  # two seconds before a frame, for an early first fix
_JAMMER = Jammer("noise", js_db=60, azimuth_deg=20, elevation_deg=5, start_s=32.25, stop_s=50.25)
_SPOOFER = Spoofer(6, azimuth_deg=230, elevation_deg=10, east_m=2000, start_s=_JAMMER.stop_s)
_HEADINGS = ("", "first fix", "fixes when jammed", "3-D RMS", "when spoofed", "3-D RMS", "withheld")


@dataclass(frozen=True)
class _Outcome:
    """How one receiver fared. The fields are the keys of the JSON result."""

    first_fix_s: float | None
    jammed_fixes: int
    jammed_rms_error_m: float | None
    spoofed_fixes: int
    spoofed_rms_error_m: float | None
    withheld_fixes: int
    locked_satellites: int


def run(options: dict[str, Any]) -> int:
    """Run the command, and return its exit status."""
    check_outputs([], {"a picture": options["plot"]})
    shared = {
        "rate_hz": _RATE_HZ,
        "signal": "l1ca",
        "sample_type": "sc16",
        "start": _START,
        "device": options["device"],
    }
    source = blocks.gps_array_simulator(
        position=_POSITION,
        elements=_ELEMENTS,
        duration_s=_DURATION_S,
        jammers=[_JAMMER],
        spoofers=[_SPOOFER],
        **shared,
    )
    one_antenna, array = History(), History()
    antenna_receiver = blocks.antijam_gps_receiver(
        elements=1, on_event=one_antenna.add, on_no_fix=one_antenna.add, **shared
    )
    array_receiver = blocks.antijam_gps_receiver(
        elements=_ELEMENTS, on_event=array.add, on_no_fix=array.add, **shared
    )
    receivers = [(antenna_receiver, 1), (array_receiver, _ELEMENTS)]
    truth = source.simulator

    with picture_file(options["plot"]) as picture:
        assert picture is not None
        began_s = time.perf_counter()
        bar = progress("simulating and receiving", _DURATION_S, always=True)
        if not flowgraph.run(source, receivers, _RATE_HZ, bar):
            raise KeyboardInterrupt
        elapsed_s = time.perf_counter() - began_s
        draw_reception(
            picture,
            array,
            positions_m=truth.positions_m,
            truth=truth.position,
            jammers=[_JAMMER],
            spoofers=[_SPOOFER],
            one_antenna=one_antenna,
        )

    outcomes = {
        "one_antenna": _outcome(one_antenna, truth.position),
        "array": _outcome(array, truth.position),
    }
    result = {"device": array_receiver.device, "elapsed_s": elapsed_s, "samples": source.samples}
    result |= {name: asdict(outcome) for name, outcome in outcomes.items()}
    text = (
        f"A {_JAMMER.js_db:g} dB J/S noise jammer starts {_JAMMER.start_s:g} s into "
        f"{_DURATION_S:g} s of simulated sky.\n"
        f"At {_SPOOFER.start_s:g} s a spoofer takes over from it, {_SPOOFER.gain_db:g} dB "
        f"stronger than the sky and {_SPOOFER.east_m:g} m off.\n\n"
        f"{_table(outcomes)}\n\n"
        f"The picture is in {options['plot']}."
    )
    Output(options["as_json"]).result(result, text)
    return 0


def _outcome(history: History, truth: Position) -> _Outcome:
    def rms_error_m(fixes: list[Fix]) -> float | None:
        errors_m = [np.linalg.norm(truth.offset_enu_m(fix.position)) for fix in fixes]
        return float(np.sqrt(np.mean(np.square(errors_m)))) if fixes else None

    jammed = [fix for fix in history.fixes if _JAMMER.start_s < fix.time_s < _JAMMER.stop_s]
    spoofed = [fix for fix in history.fixes if fix.time_s > _SPOOFER.start_s]
    return _Outcome(
        first_fix_s=history.fixes[0].time_s if history.fixes else None,
        jammed_fixes=len(jammed),
        jammed_rms_error_m=rms_error_m(jammed),
        spoofed_fixes=len(spoofed),
        spoofed_rms_error_m=rms_error_m(spoofed),
        withheld_fixes=len(history.withheld),
        locked_satellites=sum(each.locked for each in history.statuses[-1].satellites),
    )


def _table(outcomes: dict[str, _Outcome]) -> str:
    def error_text(error_m: float | None) -> str:
        return "no position" if error_m is None else f"{error_m:.1f} m"

    # Fixes fall on whole seconds.
    jammed_epochs = int(_JAMMER.stop_s) - int(_JAMMER.start_s)
    spoofed_epochs = int(_DURATION_S) - int(_SPOOFER.start_s)
    rows = [
        (
            name.replace("_", " "),
            f"{outcome.first_fix_s:g} s" if outcome.first_fix_s else "none",
            f"{outcome.jammed_fixes} of {jammed_epochs}",
            error_text(outcome.jammed_rms_error_m),
            f"{outcome.spoofed_fixes} of {spoofed_epochs}",
            error_text(outcome.spoofed_rms_error_m),
            outcome.withheld_fixes,
        )
        for name, outcome in outcomes.items()
    ]
    return table(_HEADINGS, rows)
