"""The options of the `sar` commands."""

import re
from typing import Any

import click

from widelane.settings import sar as declared
from widelane.settings.radar import RANGE_DB
from widelane_cli.common.imaging_options import (
    automatic_option,
    instrument_options,
    noise_options,
    window_options,
)
from widelane_cli.common.options import (
    FILE,
    NUMBER,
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
@click.option("-o", "--output", type=FILE, metavar="OUT.npz", required=True, help="The image.")
@click.option("--grid", type=Parsed("X0:X1:DX,Y0:Y1:DY", _grid), help="Metres; X1, Y1 excluded.")
@click.option("--height", type=NUMBER, help="The z of level ground in metres (0).")
@click.option("--heights", type=FILE, help="A height map, as .npy or .npz.")
@setting_option("--method", declared.METHOD)
@setting_option("--merge-base", declared.MERGE_BASE)
@setting_option("--interpolation", declared.INTERPOLATION)
@click.option("--autofocus", is_flag=True, help="Find and correct errors of path and phase.")
@window_options
@setting_option("--beamwidth", declared.BEAMWIDTH)
@setting_option("--squint", declared.SQUINT)
@instrument_options
@click.option("--conjugate", is_flag=True, help="The radar has the opposite sign of phase.")
@click.option("--channel", default="", help="Of a CPHD file (its reference channel).")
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
    """Form an image from an .npz or CPHD file, or from Gotcha .mat files."""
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
