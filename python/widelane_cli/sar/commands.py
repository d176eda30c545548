"""The options of the `sar` commands."""

import re
from typing import Any

import click

from widelane.settings import sar as declared
from widelane.settings.radar import RANGE_DB
from widelane_cli.common.imaging_options import (
    automatic_option,
    input_options,
    instrument_options,
    medium_options,
    noise_options,
    output_options,
    window_options,
)
from widelane_cli.common.options import (
    FILE,
    NUMBER,
    NUMBERS,
    POSITION,
    Parsed,
    common_options,
    number,
    setting_option,
    span,
)

_POWER_OF_PREFIX = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def _grid(text: str) -> tuple[tuple[float, ...], ...]:
    if text.count(",") != 1:
        raise ValueError("give X0:X1:DX,Y0:Y1:DY in metres, such as -50:50:0.2,-50:50:0.2")
    return tuple(span(part) for part in text.split(","))


def _size_bytes(text: str) -> float:
    match = re.fullmatch(r"([\d.e+]+)\s*([kmgt]?)(i?)b?", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 500M, 4G or 4GiB")
    digits, prefix, binary_mark = match.groups()
    base = 1024 if binary_mark else 1000
    return number(digits) * base ** _POWER_OF_PREFIX[prefix]


@click.group()
def sar() -> None:
    """Synthetic-aperture radar."""


@sar.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@output_options
@input_options
@click.option("--step", "step_m", type=NUMBER, help="Of a rail along x, in metres.")
@click.option("--track", type=FILE, help="Where the antenna was, by time.")
@click.option("--time-offset", type=NUMBER, help="The track's time at the recording's start.")
@click.option("--sweep-time", type=NUMBER, help="Seconds, for an array of FMCW beats.")
@click.option("--origin", type=POSITION, help="Where on Earth x, y and z start.")
@click.option("--grid", type=Parsed("X0:X1:DX,Y0:Y1:DY", _grid), help="Metres; X1, Y1 excluded.")
@click.option("--height", type=NUMBER, help="The z of level ground in metres (0).")
@click.option("--heights", type=FILE, help="A height map, as .npy, .npz or GeoTIFF.")
@setting_option("--method", declared.METHOD)
@setting_option("--merge-base", declared.MERGE_BASE)
@setting_option("--interpolation", declared.INTERPOLATION)
@click.option("--autofocus", is_flag=True, help="Find and correct errors of path and phase.")
@window_options
@setting_option("--beamwidth", declared.BEAMWIDTH)
@setting_option("--squint", declared.SQUINT)
@instrument_options
@click.option("--conjugate", is_flag=True, help="The radar has the opposite sign of phase.")
@medium_options
@click.option(
    "--pattern",
    "pattern_deg",
    type=NUMBERS,
    metavar="ALONG,ACROSS,DOWN",
    callback=lambda _context, _option, given: given or (),
    help="Evens out an antenna with these widths and this depression, in degrees.",
)
@setting_option(
    "--memory",
    declared.MEMORY,
    type=Parsed("SIZE", _size_bytes),
    default=f"{declared.MEMORY.default / 1e9:g}G",
)
@automatic_option("--tile", declared.TILE_PIXELS)
@click.option(
    "--scheduler", metavar="ADDRESS", default="", help="Form the tiles on a Dask cluster."
)
@setting_option("--range-db", RANGE_DB)
@common_options
def form(**options: Any) -> int:
    """Form an image from an .npz, CPHD or Gotcha .mat files, or from an instrument's sweeps."""
    from widelane_cli.sar.form import run

    return run(options)


@sar.command()
@click.argument("out", type=FILE)
@setting_option("--path-error", declared.PATH_ERROR)
@noise_options
@common_options
def simulate(**options: Any) -> int:
    """Write six point targets, as 1024 pulses of 1001 range bins, to an .npz file."""
    from widelane_cli.sar.simulate import run

    return run(options)
