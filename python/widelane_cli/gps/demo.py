"""`gps demo`: one antenna and the whole array, side by side under a jammer."""

import time
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from gnuradio import widelane as blocks

from widelane.gnss import Jammer, Position
from widelane_cli.common import flowgraph
from widelane_cli.common.destinations import check_outputs, picture_file
from widelane_cli.common.output import Output, progress, table
from widelane_cli.gps.history import History
from widelane_cli.gps.plots import draw_reception

_RATE_HZ = 4e6
_ELEMENTS = 4
_DURATION_S = 50.0
_POSITION = (37.4275, -122.1697, 30.0)
_START = "2026-06-01T12:00:10"  # two seconds before a frame, for an early first fix
_JAMMER = Jammer("noise", js_db=60, azimuth_deg=20, elevation_deg=5, start_s=32.25)
_HEADINGS = ("", "first fix", "fixes when jammed", "their 3-D RMS error", "satellites at the end")


@dataclass(frozen=True)
class _Outcome:
    """How one receiver fared. The fields are the keys of the JSON result."""

    first_fix_s: float | None
    jammed_fixes: int
    jammed_rms_error_m: float | None
    locked_satellites: int


def run(options: dict[str, Any]) -> int:
    """Run the command, and return its exit status."""
    check_outputs([], {"a picture": options["plot"]})
    shared = {
        "rate_hz": _RATE_HZ,
        "sample_type": "sc16",
        "start": _START,
        "device": options["device"],
    }
    source = blocks.gps_array_simulator(
        position=_POSITION, elements=_ELEMENTS, duration_s=_DURATION_S, jammers=[_JAMMER], **shared
    )
    one_antenna, array = History(), History()
    antenna_receiver = blocks.antijam_gps_receiver(elements=1, on_event=one_antenna.add, **shared)
    array_receiver = blocks.antijam_gps_receiver(elements=_ELEMENTS, on_event=array.add, **shared)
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
        f"{_DURATION_S:g} s of simulated sky.\n\n"
        f"{_table(outcomes, satellites=len(truth.satellites))}\n\n"
        f"The picture is in {options['plot']}."
    )
    Output(options["as_json"]).result(result, text)
    return 0


def _outcome(history: History, truth: Position) -> _Outcome:
    jammed = [fix for fix in history.fixes if fix.time_s > _JAMMER.start_s]
    errors_m = [np.linalg.norm(truth.offset_enu_m(fix.position)) for fix in jammed]
    return _Outcome(
        first_fix_s=history.fixes[0].time_s if history.fixes else None,
        jammed_fixes=len(jammed),
        jammed_rms_error_m=float(np.sqrt(np.mean(np.square(errors_m)))) if jammed else None,
        locked_satellites=sum(each.locked for each in history.statuses[-1].satellites),
    )


def _table(outcomes: dict[str, _Outcome], *, satellites: int) -> str:
    jammed_epochs = int(_DURATION_S) - int(_JAMMER.start_s)  # Fixes fall on whole seconds.
    rows = [
        (
            name.replace("_", " "),
            f"{outcome.first_fix_s:g} s" if outcome.first_fix_s else "none",
            f"{outcome.jammed_fixes} of {jammed_epochs}",
            f"{outcome.jammed_rms_error_m:.1f} m" if outcome.jammed_fixes else "no position",
            f"{outcome.locked_satellites} of {satellites}",
        )
        for name, outcome in outcomes.items()
    ]
    return table(_HEADINGS, rows)
