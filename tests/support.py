"""What tests of several layers share."""

import gc
import io
import json
import logging
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from datetime import datetime
from pathlib import Path

import click
import numpy as np

from widelane import InputError
from widelane.gnss import Fix, Oscillator, Position, Receiver, Simulator, Status
from widelane_cli.common.output import LogHandler
from widelane_cli.entry import BAD_INPUT, widelane_command

ROOT = Path(__file__).resolve().parent.parent
HERE = Position(37.4275, -122.1697, 30.0)
COMMAND = [sys.executable, "-m", "widelane_cli"]

# The sky and the radio that tests have, unless they measure against the theory of ideal ones.
ORDINARY = {
    "oscillator": Oscillator(h0=2e-21, h_minus2=2e-20),
    "horizon_loss_db": 3,
    "pattern_ripple_db": 0.5,
    "coupling_db": -25,
    "dc_offsets": 0.1,
    "iq_gain_errors_db": 0.02,
    "iq_phase_errors_deg": 0.1,
}
BALANCED = {"iq_gain_errors_db": 0, "iq_phase_errors_deg": 0}  # a jammer then has no image to null
IDEAL = {
    **BALANCED,
    **{"oscillator": Oscillator(), "horizon_loss_db": 0, "pattern_ripple_db": 0},
    **{"coupling_db": None, "dc_offsets": 0, "bandwidth_hz": None},
}


def ordinary_sky(**settings):
    filtered = {"position": HERE, "bandwidth_hz": 0.9 * settings["rate_hz"], "device": "cpu"}
    return Simulator(**ORDINARY | filtered | settings)


# A 40 dB CDMA jammer starts after the first fix, from the direction of PRN 8. The recording starts
# two seconds before a frame.
PAPER_START = "2026-06-01T12:00:10"
PAPER_JAMMER_S = 28.0
_SKY = Simulator(rate_hz=4e6, position=HERE, start=datetime.fromisoformat(PAPER_START))
_TARGET = next(s for s in _SKY.satellites if s.prn == 8)
PAPER_ARGUMENTS = [
    *("--duration", "34.0007", "--rate", "2.5M", "--time", PAPER_START),
    "--position={},{},{}".format(*vars(HERE).values()),
    f"--jammer=cdma,40,{_TARGET.azimuth_deg},{_TARGET.elevation_deg},{PAPER_JAMMER_S}",
]


def widelane(*arguments, **options):
    options = {"capture_output": True, "text": True, "timeout": 300, **options}
    return subprocess.run([*COMMAND, *map(str, arguments)], check=False, **options)


def patient_command(*statements):
    """COMMAND without its deadline after Ctrl-C, which a busy machine could miss."""
    imports = "from widelane_cli import entry; from widelane_cli.common import flowgraph"
    program = [imports, "entry._GRACE_S = 300", *statements, "entry.main()"]
    return [sys.executable, "-c", "; ".join(program)]


def widelane_json(*arguments, status=0, **options):
    done = widelane(*arguments, "--json", **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def widelane_here(*arguments, cwd="."):
    """As widelane(), but in this process, which saves half a second of imports.

    It suits any test that is not about signals, standard input or how the process ends.
    """
    arguments, errors = list(map(str, arguments)), io.StringIO()
    log, handler = logging.getLogger("widelane"), LogHandler()
    with tempfile.TemporaryFile("w+") as printed:
        with ExitStack() as undo:
            undo.enter_context(chdir(cwd))
            original = os.dup(1)
            undo.callback(os.close, original)
            undo.callback(os.dup2, original, 1)
            os.dup2(printed.fileno(), 1)
            undo.enter_context(redirect_stdout(undo.enter_context(os.fdopen(os.dup(1), "w"))))
            undo.enter_context(redirect_stderr(errors))
            undo.callback(log.setLevel, log.level)
            undo.callback(log.removeHandler, handler)
            log.setLevel(logging.INFO)
            log.addHandler(handler)
            try:
                status = widelane_command.main(arguments, "widelane", standalone_mode=False) or 0
            except (InputError, click.ClickException) as error:
                cause = error if isinstance(error, InputError) else error.format_message()
                status = BAD_INPUT
                print(f"widelane: {cause}", file=errors)
        gc.collect()  # Files count as inputs for as long as the blocks that read them live.
        printed.seek(0)
        return subprocess.CompletedProcess(arguments, status, printed.read(), errors.getvalue())


def json_here(*arguments, status=0, **options):
    """As widelane_json(), but in this process."""
    done = widelane_here(*arguments, "--json", **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def manifest_case(data, name):
    cases = json.loads((data / "MANIFEST.json").read_text())["cases"]
    return next(case for case in cases if case["id"] == name)


def complex_noise(seed, *shape):
    pairs = np.random.default_rng(seed).normal(0, 0.5**0.5, (*shape, 2))
    return pairs.astype(np.float32).view(np.complex64)[..., 0]


def as_complex(pairs):
    return pairs.astype(np.float32).view(np.complex64)[..., 0]


def as_pairs(samples):
    return np.stack([samples.real, samples.imag], axis=-1).round().astype(np.int16)


def error_m(fix, truth=HERE):
    fields = fix if isinstance(fix, dict) else vars(fix)
    where = Position(fields["lat_deg"], fields["lon_deg"], fields["height_m"])
    return float(np.linalg.norm(truth.offset_enu_m(where)))


def rms(values):
    return float(np.sqrt(np.mean(np.abs(values) ** 2)))


def relative_error(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def code_error_chips(a, b):
    return abs((a - b + 511.5) % 1023 - 511.5)


def receive(pieces, **settings):
    """The fixes and the statuses of a receiver that is given all the pieces.

    Unless it is told otherwise it seeks only L1 C/A, as the other searches take seconds.
    """
    receiver = Receiver(**{"elements": 4, "device": "cpu", "signal": "l1ca", **settings})
    events = [event for piece in pieces for event in receiver.process(piece)] + receiver.flush()
    return split(events)


def split(events):
    return [e for e in events if isinstance(e, Fix)], [e for e in events if isinstance(e, Status)]


def locked(status):
    return {satellite.prn for satellite in status.satellites if satellite.locked}
