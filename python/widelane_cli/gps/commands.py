"""The options of the `gps` commands.

Each command imports its module only when it runs, so that --help needs neither NumPy nor GNU Radio.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from widelane.settings import gnss as settings
from widelane.settings import gnss_simulator as simulated
from widelane.settings.common import BAUD
from widelane.settings.kinds import Setting
from widelane_cli.common.options import (
    DESTINATION,
    FILE,
    FREQUENCY,
    NUMBER,
    NUMBERS,
    POSITION,
    TIME,
    Parsed,
    common_options,
    device_option,
    grouped,
    json_option,
    numbers,
    overwrite_option,
    sample_options,
    setting_option,
)


def _jammer(text: str) -> Any:
    """Read the value of --jammer."""
    from widelane.gnss import Jammer

    kind, _, rest = text.partition(",")
    if rest.count(",") not in (2, 3):
        raise ValueError("give KIND,JS_DB,AZ,EL[,START_S], such as noise,60,120,10,35")
    band, _, kind = kind.strip().lower().rpartition(":")
    values: list[Any] = numbers(rest)
    return replace(Jammer(kind, *values), band=band or None)


def _spoofer(text: str) -> Any:
    """Read the value of --spoofer."""
    from widelane.gnss import Spoofer

    if text.count(",") not in (4, 5, 6):
        raise ValueError("give DB,AZ,EL,EAST,NORTH[,START_S[,DRAG_MPS]], such as 6,200,10,2000,0")
    values: list[Any] = numbers(text)
    return Spoofer(*values)


def _turn(text: str) -> Any:
    """Read the value of --turn."""
    from widelane.gnss import Turn

    if text.count(",") not in (1, 2, 3):
        raise ValueError("give MPS,DPS[,START_S[,HEADING]], such as 25,90,5")
    return Turn(*numbers(text))


def _optional(flag: str, setting: Setting, **overrides: Any) -> Callable[[Any], Any]:
    """The option of a setting that has another source too, so it is None unless it is given."""
    text = setting.description
    if setting.default is not None:
        text += f"  [default: {setting.default:g}]"
    return setting_option(flag, setting, **{"default": None, "help": text, **overrides})


_nav_option = click.option(
    "--nav", type=FILE, metavar="RINEX", help="Take the orbits from this file."
)
_array_option = click.option(
    "--array", type=FILE, help="A table of the elements' positions: east, north and up."
)
_search_options = grouped(
    sample_options,
    setting_option("--signal", settings.SIGNAL),
    click.option(
        "--l5",
        "l5_inputs",
        metavar="INPUT",
        multiple=True,
        help="The samples of a second band, L5, if no metadata tell it; once for each file.",
    ),
    _optional("--l5-rate", settings.L5_RATE_HZ, help="Its sample rate, if that is not --rate."),
    click.option("--l5-if", "l5_if_hz", type=FREQUENCY, help="Its intermediate frequency."),
    setting_option("--taps", settings.TAPS),
    click.option(
        "--blanking/--no-blanking", default=None, help="Silence pulses (by default, if any come)."
    ),
    setting_option("--max-doppler", settings.MAX_DOPPLER_HZ),
    _nav_option,
    click.option(
        "--time", type=TIME, help="UTC at the first sample, if the recording does not give it."
    ),
    click.option("--near", type=POSITION, help="Roughly where; within 100 km for a snapshot."),
)
_USUAL_RATES = ", ".join(
    f"{rate_hz / 1e6:g}M for {signal}" for signal, rate_hz in simulated.SIMULATED_RATES_HZ.items()
)


@click.group()
def gps() -> None:
    """GPS, Galileo, BeiDou and QZSS on 1 to 24 antenna elements."""


@gps.command()
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--duration", type=NUMBER, metavar="S", required=True, help="Seconds to write.")
@click.option("--rate", "rate_hz", type=FREQUENCY, help=f"Sample rate ({_USUAL_RATES}).")
@_optional("--l5-rate", settings.L5_RATE_HZ, help="That of L5, if there are two bands.")
@setting_option("--signal", simulated.SIMULATED_SIGNAL)
@_optional(
    "--elements",
    settings.ELEMENTS,
    help=f"The number of elements ({settings.ELEMENTS.default}, or those of --array).",
)
@click.option("--position", type=POSITION, help="Where the array is; height is ellipsoidal.")
@click.option("--path", type=FILE, help="Move along this CSV or NMEA path, in place of --position.")
@click.option(
    "--turn",
    type=Parsed("MPS,DPS[,START_S[,HEADING]]", _turn),
    help="Move from --position at this speed, and turn at this many degrees a second.",
)
@click.option(
    "--jammer",
    "jammers",
    type=Parsed("KIND,JS_DB,AZ,EL[,START_S]", _jammer),
    multiple=True,
    help="A cw, chirp, wide_chirp, cdma, noise or pulsed jammer; may be repeated. With l1: or l5: "
    "before its kind, it is in that band alone.",
)
@click.option(
    "--spoofer",
    "spoofers",
    type=Parsed("DB,AZ,EL,EAST,NORTH[,START_S[,DRAG_MPS]]", _spoofer),
    multiple=True,
    help="False signals this much stronger, of a place so many metres away; may be repeated.",
)
@_nav_option
@click.option("--time", type=TIME, help="UTC at the first sample.")
@_array_option
@click.option(
    "--scenario", type=FILE, help="TOML: the radio's faults, interference, echoes, fades, gaps."
)
@_optional("--cn0", simulated.CN0_DBHZ, type=NUMBERS)
@_optional("--gain-errors-db", simulated.GAIN_ERRORS_DB, type=NUMBERS)
@_optional("--phase-errors-deg", simulated.PHASE_ERRORS_DEG, type=NUMBERS)
@click.option("--delay-errors-ns", type=NUMBERS, help=simulated.DELAY_ERRORS_S.description)
@_optional("--adc-bits", simulated.ADC_BITS)
@_optional("--noise-counts", simulated.NOISE_COUNTS, metavar="STEPS")
@setting_option("--seed", simulated.SEED)
@overwrite_option
@common_options
def simulate(**options: Any) -> int:
    """Write an array's recording as OUT.sigmf-meta and OUT.sigmf-data.

    Two bands go to OUT-l1 and OUT-l5.
    """
    from widelane_cli.gps.simulate import run

    return run(options)


@gps.command()
@_search_options
@click.option("--duration", type=NUMBER, metavar="S", help="Read no more than this.")
@common_options
def acquire(**options: Any) -> int:
    """Find the satellites at the start of a recording; with --nav and --near, a snapshot fix."""
    from widelane_cli.gps.acquire import run

    return run(options)


@gps.command()
@_search_options
@setting_option("--beamformer", settings.BEAMFORMER)
@_array_option
@click.option("--learn-steering", type=FILE, help="Add steering vectors to this table.")
@click.option("--steering-table", type=FILE, help="Guide the beams by this table, if it fits.")
@click.option(
    "--nmea",
    type=DESTINATION,
    help="Write NMEA here while running: a file, a serial port, - for standard output, or "
    "tcp://HOST:PORT to serve it. Without HOST, only this computer can connect.",
)
@click.option("--rtcm", type=DESTINATION, help="The same for RTCM 3, as a station for RTK rovers.")
@_optional("--baud", BAUD)
@_optional("--survey", settings.SURVEY_S)
@_optional("--station-id", settings.STATION_ID)
@click.option(
    "--rinex",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write RINEX observation and navigation files here while running.",
)
@click.option(
    "--marker", metavar="NAME", help=f"The station's name in RINEX ({settings.RINEX_MARKER})."
)
@click.option("--antenna", metavar="TYPE", help="The antenna's type in RINEX.")
@_optional("--rinex-version", settings.RINEX_VERSION)
@_optional(
    "--rinex-interval",
    settings.RINEX_INTERVAL_S,
    help="The time between RINEX epochs: a multiple of --fix-interval, and by default the same.",
)
@click.option(
    "--fixed-position", type=POSITION, help="Solve for the time alone, from one satellite or more."
)
@setting_option("--fix-interval", settings.FIX_INTERVAL_S)
@overwrite_option
@common_options
def receive(**options: Any) -> int:
    """Track the satellites in a recording, and solve for position, velocity and time."""
    from widelane_cli.gps.receive import run

    return run(options)


@gps.command()
@json_option
@device_option
@click.option(
    "--plot",
    type=FILE,
    metavar="FILE.png",
    default="demo.png",
    show_default=True,
    help="Where the picture goes.",
)
def demo(**options: Any) -> int:
    """Jam a simulated array, and compare one of its antennas with all four."""
    from widelane_cli.gps.demo import run

    return run(options)
