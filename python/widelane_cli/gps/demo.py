"""`gps demo`: one antenna and the whole array, side by side under a jammer."""

import time
from typing import Any

import numpy as np
from gnuradio import widelane as blocks

from widelane.gnss import Jammer
from widelane_cli.common import flowgraph
from widelane_cli.common.destinations import check_outputs, picture_file
from widelane_cli.common.output import Output, progress, table
from widelane_cli.gps.history import History
from widelane_cli.gps.plots import draw_reception

_RATE_HZ = 4e6
_DURATION_S = 50.0
_POSITION = (37.4275, -122.1697, 30.0)
_START = "2026-06-01T12:00:10"  # two seconds before a frame, for an early first fix
_JAMMER = Jammer("noise", js_db=60, azimuth_deg=20, elevation_deg=5, start_s=32.25)


def run(options: dict[str, Any]) -> int:
    check_outputs([], {"a picture": options["plot"]})
    source = blocks.gps_array_simulator(
        rate_hz=_RATE_HZ,
        position=_POSITION,
        sample_type="sc16",
        duration_s=_DURATION_S,
        start=_START,
        jammers=[_JAMMER],
        device=options["device"],
    )
    histories = {1: History(), 4: History()}
    taps = [
        (
            blocks.antijam_gps_receiver(
                rate_hz=_RATE_HZ,
                elements=elements,
                sample_type="sc16",
                start=_START,
                device=options["device"],
                on_event=history.add,
            ),
            elements,
        )
        for elements, history in histories.items()
    ]
    simulator = source.simulator
    with picture_file(options["plot"]) as picture:
        assert picture is not None
        began_s = time.perf_counter()
        bar = progress("simulating and receiving", _DURATION_S, always=True)
        if not flowgraph.run(source, taps, _RATE_HZ, bar):
            raise KeyboardInterrupt
        elapsed_s = time.perf_counter() - began_s
        draw_reception(
            picture,
            histories[4],
            positions_m=simulator.positions_m,
            truth=simulator.position,
            jammers=[_JAMMER],
            one_antenna=histories[1],
        )

    def outcome(history: History) -> dict[str, Any]:
        jammed = [fix for fix in history.fixes if fix.time_s > _JAMMER.start_s]
        errors_m = [np.linalg.norm(simulator.position.offset_enu_m(fix.position)) for fix in jammed]
        return {
            "first_fix_s": history.fixes[0].time_s if history.fixes else None,
            "jammed_fixes": len(jammed),
            "jammed_rms_error_m": float(np.sqrt(np.mean(np.square(errors_m)))) if jammed else None,
            "locked_satellites": sum(s.locked for s in history.statuses[-1].satellites),
        }

    outcomes = {"one_antenna": outcome(histories[1]), "array": outcome(histories[4])}
    epochs = int(_DURATION_S) - int(_JAMMER.start_s)
    rows = [
        (
            name.replace("_", " "),
            f"{each['first_fix_s']:g} s" if each["first_fix_s"] else "none",
            f"{each['jammed_fixes']} of {epochs}",
            f"{each['jammed_rms_error_m']:.1f} m" if each["jammed_fixes"] else "no position",
            f"{each['locked_satellites']} of {len(simulator.satellites)}",
        )
        for name, each in outcomes.items()
    ]
    headings = (
        "",
        "first fix",
        "fixes when jammed",
        "their 3-D RMS error",
        "satellites at the end",
    )
    text = (
        f"A {_JAMMER.js_db:g} dB J/S noise jammer starts {_JAMMER.start_s:g} s into "
        f"{_DURATION_S:g} s of simulated sky.\n\n{table(headings, rows)}\n\n"
        f"The picture is in {options['plot']}."
    )
    result = {"device": taps[1][0].device, "elapsed_s": elapsed_s, "samples": source.samples}
    Output(options["as_json"]).result(result | outcomes, text)
    return 0
