"""The options of the `gps` commands."""

from pathlib import Path
from typing import Any

import click

from widelane_cli.common.options import (
    FILE,
    FREQUENCY,
    NUMBER,
    NUMBERS,
    POSITION,
    STREAM,
    TIME,
    Parsed,
    choice,
    common_options,
    device_option,
    grouped,
    json_option,
    numbers,
    overwrite_option,
    sample_options,
)


def _jammer(text: str) -> Any:
    from widelane.gnss import Jammer

    kind, _, rest = text.partition(",")
    if rest.count(",") not in (2, 3):
        raise ValueError("give KIND,JS_DB,AZ,EL[,START_S], such as noise,60,120,10,35")
    return Jammer(kind.strip().lower(), *numbers(rest))


_signal_option = click.option(
    "--signal", type=choice("l1ca", "l5"), default="l1ca", help="The GPS signal (l1ca)."
)
_search_options = grouped(
    sample_options,
    _signal_option,
    click.option(
        "--taps", type=int, default=1, help="Of the space-time filter; 5 for wideband jammers (1)."
    ),
    click.option(
        "--blanking/--no-blanking", default=None, help="Silence pulses (on if --taps is over 1)."
    ),
    click.option(
        "--max-doppler",
        type=FREQUENCY,
        default=5000.0,
        help="Search this far either side of the carrier (5k); allow 1.6k more for each ppm of "
        "oscillator error.",
    ),
    click.option("--nav", type=FILE, metavar="RINEX", help="Take the orbits from this file."),
    click.option(
        "--time", type=TIME, help="UTC at the first sample, if the recording does not give it."
    ),
    click.option("--near", type=POSITION, help="Roughly where; within 100 km for a snapshot."),
)
_array_option = click.option(
    "--array", type=FILE, help="A table of the elements' positions: east, north and up."
)


@click.group()
def gps() -> None:
    """GPS L1 C/A and L5 on 1 to 24 antenna elements."""


@gps.command()
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--duration", type=NUMBER, metavar="S", required=True, help="Seconds to write.")
@click.option("--rate", type=FREQUENCY, help="Sample rate (4M; 20M for L5).")
@_signal_option
@click.option("--elements", type=int, help="Number of elements (4, or those of --array).")
@click.option("--position", type=POSITION, required=True, help="Height is above the ellipsoid.")
@click.option(
    "--jammer",
    "jammers",
    type=Parsed("KIND,JS_DB,AZ,EL[,START_S]", _jammer),
    multiple=True,
    help="A cw, chirp, cdma, noise or pulsed jammer; may be repeated.",
)
@click.option("--nav", type=FILE, metavar="RINEX", help="Take the orbits from this file.")
@click.option("--time", type=TIME, help="UTC at the first sample.")
@_array_option
@click.option(
    "--scenario", type=FILE, help="TOML: jammers that stop or move, element errors, echoes, gaps."
)
@click.option("--cn0", type=NUMBERS, help="dB-Hz, for all satellites or each (45).")
@click.option("--gain-errors-db", type=NUMBERS, help="For each element.")
@click.option("--phase-errors-deg", type=NUMBERS, help="For each element.")
@click.option("--delay-errors-ns", type=NUMBERS, help="For each element.")
@click.option("--adc-bits", type=int, help="The converter clips at this size (16).")
@click.option("--noise-counts", type=NUMBER, help="Noise RMS in converter steps (automatic).")
@click.option("--seed", type=int, default=0, help="Chooses the constellation and the noise.")
@overwrite_option
@common_options
def simulate(**options: Any) -> int:
    """Write an array's recording as OUT.sigmf-meta and OUT.sigmf-data."""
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
@click.option(
    "--beamformer",
    type=choice("mvdr", "applebaum", "power-inversion", "none"),
    default="mvdr",
    help="none uses the first element.",
)
@_array_option
@click.option("--learn-steering", type=FILE, help="Add steering vectors to this table.")
@click.option("--steering-table", type=FILE, help="Guide the beams by this table, if it fits.")
@click.option("--nmea", type=STREAM, help="Write NMEA here while running; - is standard output.")
@click.option(
    "--rinex",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write RINEX 3 observation and navigation files here while running.",
)
@click.option("--marker", metavar="NAME", help="The station's name in RINEX (WIDE).")
@click.option("--antenna", metavar="TYPE", help="The antenna's type in RINEX.")
@click.option(
    "--rinex-interval", type=NUMBER, metavar="S", help="A multiple of --fix-interval (the same)."
)
@click.option(
    "--fixed-position", type=POSITION, help="Solve for the time alone, from one satellite or more."
)
@click.option("--fix-interval", type=NUMBER, metavar="S", default=1.0, help="Between fixes (1).")
@overwrite_option
@common_options
def receive(**options: Any) -> int:
    """Track the satellites in a recording, and solve for position, velocity and time."""
    from widelane_cli.gps.receive import run

    return run(options)


@gps.command()
@json_option
@device_option
@click.option("--plot", type=FILE, metavar="FILE.png", default="demo.png", help="(demo.png)")
def demo(**options: Any) -> int:
    """Jam a simulated array, and compare one of its antennas with all four."""
    from widelane_cli.gps.demo import run

    return run(options)
